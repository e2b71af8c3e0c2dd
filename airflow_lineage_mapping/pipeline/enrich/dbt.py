"""What dbt's events need beside their SQL, whether they come from us, dbt-ol or Cosmos."""

from __future__ import annotations

from msgspec.structs import replace

from airflow_lineage_mapping.definitions.dbt.jobs import ADDED_COLUMNS, MODEL_FACET, NODE_FACET
from airflow_lineage_mapping.definitions.record import Column, Definition, Kind, Source
from airflow_lineage_mapping.definitions.stored_case import StoredCase
from airflow_lineage_mapping.event.access import Event, Json, facet, job_facet
from airflow_lineage_mapping.event.column_use import ColumnUse, add_use
from airflow_lineage_mapping.event.dataset_id import DatasetId, join_name
from airflow_lineage_mapping.event.facets import is_ours
from airflow_lineage_mapping.event.gap import Gap, add_gaps
from airflow_lineage_mapping.event.unchecked import as_dict, as_text
from airflow_lineage_mapping.pipeline.enrich.airflow_facts import as_strings
from airflow_lineage_mapping.pipeline.enrich.sql.connection import Connection
from airflow_lineage_mapping.pipeline.enrich.sql.script import Script
from airflow_lineage_mapping.pipeline.enrich.sql.tracer import Tracer, add_datasets
from airflow_lineage_mapping.sql import dialect_for

_ONE_SQL = Gap(
    "The task built several dbt models, and its event has the SQL of one at most. The others have "
    "the column lineage that Cosmos reported.",
    'Turn "observe: {dbt: true}" on where the task runs.',
)


def trace_node(event: Event, script: Script, tracer: Tracer) -> None:
    """Trace a model's or a test's own SQL."""
    outputs, others = script.outputs, []
    if len(outputs) > 1:
        outputs = [one for one in outputs if _is_node_of(event, one)]
        others = [one for one in script.outputs if one not in outputs]
    script = replace(
        script,
        connection=script.connection.filled_from(_connection(event, [*outputs, *script.inputs])),
        inputs=[one for one in script.inputs if not _is_ephemeral(one, script.sql)],
        outputs=outputs,
        target=outputs[0]["name"] if len(outputs) == 1 else None,
        # A job event, from an import, describes the model as it stands.
        completed=script.completed or "run" not in event,
        is_blanked="run" in event and is_ours(job_facet(event, "sql")),
    )
    tracer.add_own(script)
    if others:
        add_datasets(event, [], others)
        add_gaps(event, [_ONE_SQL])
        for dataset in event["inputs"]:
            add_use(dataset, "inputFacets", ColumnUse(partial=True))


def add_columns_beside_sql(event: Event, tracer: Tracer, time: float) -> None:
    """After any SQL: the columns that tests use, and those of seeds and snapshots."""
    for dataset in event.get("inputs", ()):
        _add_tested_columns(dataset)
    for dataset in (one for one in event.get("outputs", ()) if facet(one, MODEL_FACET)):
        _note_view(dataset, tracer)
        added = as_strings(facet(dataset, MODEL_FACET).get(ADDED_COLUMNS))
        if not added or event.get("eventType", "COMPLETE") != "COMPLETE":
            continue
        id_ = DatasetId.of(dataset)
        added = list(map(StoredCase(id_.namespace).column, added))
        add_use(dataset, "outputFacets", ColumnUse(named=tuple(added)))
        known = tracer.registry.relation(id_, any_case=True)
        if _materialized(dataset) == "seed":
            columns = tuple(map(Column, added))
            tracer.registry.add(Definition(id_, Kind.TABLE, Source.DBT, time, columns, True))
        elif known:
            names = {name.lower() for name in known.column_names}
            missing = tuple(Column(name) for name in added if name.lower() not in names)
            tracer.registry.add(replace(known, columns=known.columns + missing))


def _note_view(dataset: Json, tracer: Tracer) -> None:
    """The model's job shows where a view leads, so those who read it miss nothing."""
    kind = _materialized(dataset)
    if kind in (Kind.VIEW, Kind.MATERIALIZED_VIEW):
        known = tracer.registry.relation(DatasetId.of(dataset), any_case=True)
        if known and known.kind is Kind.TABLE:
            tracer.registry.add(replace(known, kind=Kind(kind)))


def _add_tested_columns(dataset: Json) -> None:
    """dbt-ol sends a test's column and not its SQL."""
    facets = {**(dataset.get("facets") or {}), **(dataset.get("inputFacets") or {})}
    if assertions := as_dict(facets.get("dataQualityAssertions")).get("assertions"):
        tests = [(as_text(one.get("column")), str(one.get("assertion"))) for one in assertions]
        is_plain = ("not_null", "unique", "accepted_values")
        use = ColumnUse(
            named=tuple(sorted({column for column, _ in tests if column})),
            partial=not all(column and name.startswith(is_plain) for column, name in tests),
        )
        add_use(dataset, "inputFacets", use)


def _connection(event: Event, datasets: list[Json]) -> Connection:
    if not datasets:
        node = job_facet(event, NODE_FACET)
        return Connection(as_text(node.get("namespace")), None, as_text(node.get("database")))
    namespace, parts = DatasetId.of(datasets[0])
    return Connection(namespace, dialect_for(namespace), parts[0] if len(parts) == 3 else None)


def _is_node_of(event: Event, dataset: Json) -> bool:
    node = job_facet(event, NODE_FACET)
    parts = tuple(filter(None, (node.get(key) for key in ("database", "schema", "alias"))))
    return str(dataset["name"]).lower() == join_name(parts).lower()


def _is_ephemeral(dataset: Json, sql: str) -> bool:
    """dbt-ol and Cosmos list such a model as if it were a table."""
    is_inlined = f"__dbt__cte__{DatasetId.of(dataset).parts[-1]} ".lower() in sql.lower()
    return (_materialized(dataset) or "ephemeral" * is_inlined) == "ephemeral"


def _materialized(dataset: Json) -> str | None:
    return as_text(as_dict(facet(dataset, MODEL_FACET).get("config")).get("materialized"))
