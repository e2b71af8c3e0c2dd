"""The lineage that lies in the database itself, as job events.

A view, a partition, a synonym or a generated column is fed although no task runs. Each is a job of
its own, which is stored, traced and delivered like any other. Routines and triggers are not: their
lineage belongs to the task that sets them off.
"""

from __future__ import annotations

from collections.abc import Iterator

from airflow_lineage_mapping.definitions.record import Definition, Kind, Source
from airflow_lineage_mapping.event.access import Event, Json
from airflow_lineage_mapping.event.column_edge import Basis, ColumnEdge, write_edges
from airflow_lineage_mapping.event.column_use import ColumnUse, add_use
from airflow_lineage_mapping.event.dataset_id import DatasetId
from airflow_lineage_mapping.event.facets import (
    CONTEXT,
    event_header,
    set_facet,
)
from airflow_lineage_mapping.event.gap import Gap, add_gaps
from airflow_lineage_mapping.pipeline.enrich.sql.gaps import SCAN_WITH_RIGHTS
from airflow_lineage_mapping.pipeline.enrich.sql.script import DATABASE
from airflow_lineage_mapping.pipeline.state import Memory, Records
from airflow_lineage_mapping.sql import traits_of

#: By a definition's namespace and name.
HAS_JOB = Records("definition job", bool, lasting=True)
#: The generated columns that have jobs, by their table's namespace and name.
GENERATED = Records("generated columns", list[str], lasting=True)


def job_event(
    found: Definition, dialect: str | None, memory: Memory, *, described: bool
) -> Event | None:
    """What to say of a definition that has changed, if anything.

    ``described`` says that a scan or a dump told of it. A view that a task or dbt made has its
    lineage from them.
    """
    id_, is_view = found.id, found.kind.is_view
    has_lineage = not found.dropped and (is_view or found.parent is not None)
    is_ours = not is_view or (described and found.source is not Source.DBT)
    if not ((has_lineage and is_ours) or memory.get(HAS_JOB, id_.namespace, id_.name)):
        return None
    memory.put(HAS_JOB, id_.namespace, id_.name, value=has_lineage or None)
    event = _empty_job(id_, "PARTITION" if found.kind is Kind.TABLE else found.kind.name)
    if found.dropped:
        event["outputs"] = [_gone(id_)]
    elif is_view:
        _add_view(event, found, dialect)
    elif found.parent and found.kind is Kind.SYNONYM:
        meant = memory.definitions.relation(found.parent)
        _add_copy(event, found.parent, id_, meant.column_names if meant else [])
    elif found.parent:
        whole = memory.definitions.relation(found.parent)
        # A table that inherits may have more columns than its parent.
        shared = whole if whole and (whole.complete or not found.columns) else found
        _add_copy(event, id_, found.parent, shared.column_names)
    return event


def formula_events(table: Definition, dialect: str | None, memory: Memory) -> Iterator[Event]:
    """One for each generated column of a table that has changed, and for each that it has lost.

    A partition's are left to the whole table.
    """
    id_ = table.id
    formulas = {} if table.dropped or table.parent else table.formulas
    earlier = memory.get(GENERATED, id_.namespace, id_.name) or []
    if earlier != list(formulas):
        memory.put(GENERATED, id_.namespace, id_.name, value=list(formulas) or None)
    for column in dict.fromkeys([*formulas, *earlier]):
        event = _empty_job(id_._replace(parts=(*id_.parts, column)), "GENERATED_COLUMN")
        if column in formulas:
            name = ".".join(_quoted(part, dialect) for part in id_.parts)
            sql = f"UPDATE {name} SET {_quoted(column, dialect)} = {formulas[column]}"
            _add_sql(event, sql, table, dialect)
        yield event


def _quoted(name: str, dialect: str | None) -> str:
    from sqlglot import exp

    return exp.to_identifier(name, quoted=True).sql(traits_of(dialect).parsers[0])


def _empty_job(id_: DatasetId, kind: str) -> Event:
    event = {**event_header("JobEvent"), "job": id_.reference(), "inputs": [], "outputs": []}
    job_type = {"processingType": "BATCH", "integration": DATABASE, "jobType": kind}
    set_facet(event["job"], "jobType", job_type)
    return event


def drop_event(id_: DatasetId) -> Event:
    """For a table that a scan no longer finds."""
    return {**event_header("DatasetEvent"), "dataset": _gone(id_)}


def _gone(id_: DatasetId) -> Json:
    dataset = id_.reference()
    set_facet(dataset, "lifecycleStateChange", {"lifecycleStateChange": "DROP"}, "Dataset")
    return dataset


def _add_view(event: Event, view: Definition, dialect: str | None) -> None:
    output = view.id.reference()
    event["outputs"] = [output]
    set_facet(output, "datasetType", {"datasetType": view.kind.name}, "Dataset")
    if view.complete:
        fields = [{"name": c.name} | ({"type": c.type} if c.type else {}) for c in view.columns]
        set_facet(output, "schema", {"fields": fields}, "Dataset")
    if not view.body:
        reason = f"The query of the view {view.id.name} is not known."
        add_gaps(event, [Gap(reason, SCAN_WITH_RIGHTS, None, True, view.id.namespace)])
        return
    _add_sql(event, view.body, view, dialect)


def _add_sql(event: Event, sql: str, of: Definition, dialect: str | None) -> None:
    *place, _ = of.id.parts
    connection = {
        "namespace": of.id.namespace,
        "dialect": dialect,
        **dict(zip(("schema", "database"), reversed(place), strict=False)),
        "searchPath": list(of.search_path),
    }
    set_facet(event["job"], "sql", {"query": sql})
    set_facet(event["job"], CONTEXT, {"sql": {k: v for k, v in connection.items() if v}})


def _add_copy(event: Event, source: DatasetId, target: DatasetId, columns: list[str]) -> None:
    """The same rows under another name. No column is named, so dropping one breaks nothing."""
    read, written = source.reference(), target.reference()
    event["inputs"], event["outputs"] = [read], [written]
    if columns:
        copy = ColumnEdge(source, "", target, "", subtype="IDENTITY", basis=Basis.DEFINITION)
        write_edges(written, (copy._replace(source_column=c, target_column=c) for c in columns))
        add_use(read, "inputFacets", ColumnUse())
        add_use(written, "outputFacets", ColumnUse())
