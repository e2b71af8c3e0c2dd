"""Some SQL, where it ran, and the datasets that its producer reported for it."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec

from airflow_lineage_mapping.definitions.dbt.jobs import MODEL_FACET
from airflow_lineage_mapping.event.access import Event, Json, facet, integration_of, run_facet
from airflow_lineage_mapping.event.column_edge import COLUMN_LINEAGE
from airflow_lineage_mapping.event.dataset_id import holds_files
from airflow_lineage_mapping.pipeline.enrich import airflow_facts as facts
from airflow_lineage_mapping.pipeline.enrich.sql.connection import Connection, find_connection
from airflow_lineage_mapping.pipeline.enrich.sql.sql_text import read_text
from airflow_lineage_mapping.sql import dialect_for

if TYPE_CHECKING:
    from airflow_lineage_mapping.config.model import SqlDefault

#: The integration of the jobs that stand for views, partitions and synonyms.
DATABASE = "DATABASE"
_ENGINES = frozenset({"SPARK", "FLINK", "HIVE", "TRINO", "PRESTO", "GLUE", "MATILLION", "MAIA"})


class Origin(enum.Enum):
    """Who worked out the datasets, which decides how much of them we may change."""

    #: Airflow's SQL parser. Ours replaces its datasets and its column lineage.
    PARSER = "parser"
    #: BigQuery's job statistics. The datasets stay; the column lineage is the parser's, and goes.
    STATISTICS = "statistics"
    #: dbt's manifest. As STATISTICS, but schemas list only the documented columns.
    MANIFEST = "manifest"
    #: An engine's own plan. We only add column lineage among its datasets, where it gave none.
    ENGINE = "engine"
    #: The query of a view, which is the one output.
    DEFINITION = "definition"
    #: Anything else. Nothing is removed; what the SQL adds is added.
    OTHER = "other"


class Script(msgspec.Struct, omit_defaults=True):
    sql: str
    connection: Connection
    origin: Origin = Origin.OTHER
    inputs: list[Json] = []
    outputs: list[Json] = []
    #: Whether it ran to its end, so that its DDL took effect.
    completed: bool = False
    #: The output that a bare SELECT fills.
    target: str | None = None
    #: The task's inlets and outlets as text, in lower case. What it declares is never removed.
    declared: str = ""
    #: It is not the event's own SQL, but some of what the task ran.
    from_hook: bool = False
    #: Its numbers were replaced by 0 and its strings by '', to keep data out.
    is_blanked: bool = False

    @property
    def is_child_job(self) -> bool:
        """BigQuery reports each statement that a script or a procedure ran."""
        return self.from_hook and self.origin is Origin.STATISTICS and bool(self.sql)


def read_script(event: Event, defaults: Sequence[SqlDefault], job_names: Sequence[str]) -> Script:
    """The script shares its datasets with the event. Its ``sql`` is empty if the event has none."""
    sql, origin = facts.sql_of(event) or "", origin_of(event)
    connection = find_connection(event, read_text(sql), defaults, job_names)
    target = _sole_table(event, origin)
    if target and not connection.namespace and origin is Origin.MANIFEST:
        namespace = target["namespace"]
        connection = connection.filled_from(Connection(namespace, dialect_for(namespace)))
    task = facts.task_facts(event)
    return Script(
        sql,
        connection,
        origin,
        inputs=list(event.get("inputs", ())),
        outputs=list(event.get("outputs", ())),
        completed=event.get("eventType") == "COMPLETE",
        target=target["name"] if target and target["namespace"] == connection.namespace else None,
        declared=f"{task.get('inlets', '')} {task.get('outlets', '')}".lower(),
    )


def origin_of(event: Event) -> Origin:
    integration = integration_of(event)
    # A Cosmos task has the facets of the dbt models that it ran.
    by_cosmos = integration == "AIRFLOW" and any(
        facet(output, MODEL_FACET) for output in event.get("outputs", ())
    )
    if integration == "DBT" or by_cosmos or run_facet(event, "dbt_version"):
        return Origin.MANIFEST
    if integration == "AIRFLOW":
        from_statistics = run_facet(event, "bigQueryJob") or run_facet(event, "bigQuery_job")
        return Origin.STATISTICS if from_statistics else Origin.PARSER
    if integration == DATABASE:
        return Origin.DEFINITION
    traced = any(facet(output, COLUMN_LINEAGE) for output in event.get("outputs", ()))
    return Origin.ENGINE if traced or integration in _ENGINES else Origin.OTHER


def _sole_table(event: Event, origin: Origin) -> Json | None:
    """The event's one output, if a bare SELECT may be taken to fill it."""
    outputs: list[Json] = event.get("outputs", [])
    if len(outputs) != 1 or holds_files(outputs[0]["namespace"]) or origin is Origin.ENGINE:
        return None
    task = facts.task_facts(event)
    operator = f"{task.get('operator_class_path')} {task.get('operator_class')}".lower()
    if origin is not Origin.PARSER or "dbt" in operator:
        return outputs[0]
    if facet(outputs[0], COLUMN_LINEAGE):  # the operator has said how it fills the table
        return None
    # A check's SELECT does not fill its outlet, and a transfer fills columns by position.
    has_outlets = task.get("outlets") not in (None, "[]", [])
    return None if has_outlets or "transfer" in operator else outputs[0]
