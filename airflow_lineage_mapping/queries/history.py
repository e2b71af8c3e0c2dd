"""What came and went in the graph, when, and by which job."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from heapq import merge
from itertools import islice
from typing import Annotated, Any, Literal

from msgspec import Struct
from sqlalchemy import Table, or_, select, true

from airflow_lineage_mapping.config.technologies import Scope
from airflow_lineage_mapping.pipeline.exclusion import Exclusion
from airflow_lineage_mapping.queries import models as api
from airflow_lineage_mapping.queries.context import QueryContext
from airflow_lineage_mapping.queries.usage import may_see
from airflow_lineage_mapping.store.db import tables
from airflow_lineage_mapping.store.db.statements import Row, fetch, within
from airflow_lineage_mapping.store.read import names, records

RECENT = timedelta(days=7)
_EARLIEST = datetime.min.replace(tzinfo=UTC)


class GraphChange(Struct, kw_only=True):
    """An edge's `name` and `column` are its target's. An end that is many datasets is null."""

    at: datetime
    change: Literal["came", "went"]
    kind: Literal["edge", "column", "table"]
    namespace: str | None
    name: str | None
    column: str | None
    source_namespace: str | None
    source_name: str | None
    source_column: str | None
    type: str | None
    subtype: str | None
    #: Null if a scan or a person said so.
    job: str | None
    job_namespace: str | None
    reason: str | None


class GraphChanges(Struct):
    changes: list[GraphChange]
    truncated: bool


def changes(
    context: QueryContext,
    dataset: Annotated[str | None, api.Parameter("Only what touches this dataset.")] = None,
    since: Annotated[datetime | None, api.Parameter("From this time. Default: 7 days ago.")] = None,
    until: api.Until = None,
    limit: Annotated[int | None, api.Parameter(ge=1, le=100_000)] = 1000,
) -> GraphChanges:
    """The edges, columns and tables that came and went, newest first."""
    key = names.find_dataset(*context.scope, dataset)["key"] if dataset else None
    period = since or max(until or datetime.now(UTC), _EARLIEST + RECENT) - RECENT, until
    most = limit and limit + 1
    found = (
        fetch(context.connection, query.limit(most)) for query in _queries(context, key, period)
    )
    rows = list(islice(merge(*found, key=lambda row: row["at"], reverse=True), most))
    return GraphChanges(list(_described(context, rows[:limit])), len(rows) == most)


def _queries(context: QueryContext, key: int | None, period: tuple[Any, Any]) -> Iterator[Any]:
    """Each gives rows with their time as ``at``, newest first."""
    past, use = tables.past_edges, tables.job_datasets.c
    current = tables.table_edges, tables.bundles, tables.column_edges
    for table, time in (*((t, "first_seen") for t in (*current, past)), (past, "gone_at")):
        left_out = ("gone_at", "reason") if time == "first_seen" else ()
        query = select(*(column for column in table.c if column.name not in left_out))
        query = query.where(context.viewer.sees_job(table.c.job_key), _touches(table, key))
        if key is not None and table is not past:
            query = query.where(
                table.c.job_key.in_(select(use.job_key).where(use.dataset_key == key))
            )
        at = table.c[time]
        yield query.add_columns(at.label("at")).where(*within(at, *period)).order_by(at.desc())
    logged = tables.schema_changes
    query = select(logged).where(_touches(logged, key), *within(logged.c.at, *period))
    if context.viewer.restricted:
        users = select(use.job_key).where(use.dataset_key == logged.c.dataset_key)
        query = query.where(users.where(context.viewer.sees_job(use.job_key)).exists())
    yield query.order_by(logged.c.at.desc())


def _touches(table: Table, key: int | None) -> Any:
    ends = [table.c[end] for end in ("source_key", "target_key", "dataset_key") if end in table.c]
    return true() if key is None else or_(*(end == key for end in ends))


def _ends(row: Row) -> tuple[int | None, int | None]:
    if "dataset_key" not in row:
        return row["source_key"], row["target_key"]
    return (None, row["dataset_key"]) if row.get("writes", True) else (row["dataset_key"], None)


def _described(context: QueryContext, rows: list[Row]) -> Iterator[GraphChange]:
    assets = records.load_datasets(context.connection, {k for row in rows for k in _ends(row) if k})
    jobs = records.load_jobs(context.connection, {row["job_key"] for row in rows} - {None})
    # History keeps the names of its day, so today's rules are applied as it is read.
    exclusion = Exclusion(context.config)
    for row in rows:
        source, target = (assets.get(key or 0, {}) for key in _ends(row))
        job = jobs.get(row["job_key"], {})
        roles: tuple[tuple[Scope, Row], ...] = (
            ("job", job),
            ("dataset", source),
            ("dataset", target),
        )
        if any(one and exclusion.drops(role, one["namespace"], one["name"]) for role, one in roles):
            continue
        if job and not may_see(context, job):
            job = {}
        column = row.get("target_column") or row.get("column_name")
        yield GraphChange(
            at=row["at"],
            change="came" if row.get("came", "gone_at" not in row) else "went",
            kind="edge" if "came" not in row else "column" if column else "table",
            namespace=target.get("namespace"),
            name=target.get("name"),
            column=column,
            source_namespace=source.get("namespace"),
            source_name=source.get("name"),
            job=job.get("name"),
            job_namespace=job.get("namespace"),
            **{name: row.get(name) for name in ("source_column", "type", "subtype", "reason")},
        )
