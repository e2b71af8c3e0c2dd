"""Which jobs use a table, and which of its columns.

Jobs that the viewer may not see are included and marked, since no answer may pass over them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from itertools import chain

from sqlalchemy import or_, select, true

from airflow_lineage_mapping.event.column_use import ColumnUse
from airflow_lineage_mapping.event.gap import Gap
from airflow_lineage_mapping.pipeline.exclusion import Exclusion
from airflow_lineage_mapping.queries.context import QueryContext
from airflow_lineage_mapping.queries.verdicts import AffectedJob
from airflow_lineage_mapping.store.db.statements import Row, among, fetch, unindexed
from airflow_lineage_mapping.store.db.tables import (
    DEFINITION,
    DROPPED,
    IS_CURRENT,
    column_edges,
    job_datasets,
    jobs,
    table_edges,
)
from airflow_lineage_mapping.store.read.records import JOB_HEADS, gaps_of, job_fields
from airflow_lineage_mapping.store.read.tasks import does_nothing, lost_tasks, task_fields
from airflow_lineage_mapping.store.read.walk import Node

REPORT_COLUMNS = (
    "Have its producer send the columnLineage facet, with its joins and filters, or import its"
    " lineage as a CSV."
)
OBSERVE_OR_DECLARE = (
    "Say what it reads and writes with airflow_lineage_mapping.declare. If its last run was not"
    ' observed, first run it again with "observe" on.'
)
BUILDS_ON_IT = "It uses something that is made from what changes."
WHOLE = ""
# Whoever still reads a dropped table will fail. Whoever dropped it is done with it.
_USES = select(*(job_datasets.c[name] for name in ("job_key", "dataset_key", "writes", "use")))
_USES = _USES.where(or_(job_datasets.c.state.is_distinct_from(DROPPED), ~job_datasets.c.writes))
_JOBS = JOB_HEADS.add_columns(jobs.c.details, jobs.c.coverage)
LOST = Gap(
    "It has run, but none of its events has arrived.",
    "See `lineage-mapping status` on its worker, and the OpenLineage lines of its log.",
)
_HIDDEN = AffectedJob(
    name="(other DAGs)",
    reason="Jobs that you may not see are concerned.",
    fix="Ask someone who may read all DAGs.",
)


@dataclass
class Usage:
    """One job's reading or writing of one dataset."""

    job: Row
    dataset_key: int
    writes: bool
    #: None if the job does not say which columns it uses.
    use: ColumnUse | None
    #: Whether it has column edges for each table that it joins to this one.
    is_traced: bool = False


def usages(
    context: QueryContext, dataset_keys: Collection[int] | None, *, writes: bool | None = None
) -> list[Usage]:
    """Of these datasets, or of all. ``writes`` keeps only the writers, or only the readers."""
    chosen = true() if dataset_keys is None else among(job_datasets.c.dataset_key, dataset_keys)
    side = true() if writes is None else job_datasets.c.writes == writes
    rows = fetch(context.connection, _USES.where(chosen, side))
    return _usages(context, rows, load_jobs(context, {row["job_key"] for row in rows}))


def usages_by(context: QueryContext, users: Mapping[int, Row]) -> list[Usage]:
    chosen = among(job_datasets.c.job_key, users)
    return _usages(context, fetch(context.connection, _USES.where(chosen)), users)


def _usages(context: QueryContext, rows: list[Row], users: Mapping[int, Row]) -> list[Usage]:
    found = [
        Usage(users[row["job_key"]], row["dataset_key"], row["writes"], row["use"])
        for row in rows
        if row["job_key"] in users
    ]
    _mark_traced(context, [usage for usage in found if usage.use is None])
    # An event that only describes a dataset does not use it.
    return [
        one for one in found if one.job["kind"] != DEFINITION or not one.writes or one.is_traced
    ]


def load_jobs(context: QueryContext, job_keys: Iterable[int]) -> dict[int, Row]:
    """Those that are current, in the order of their keys."""
    loaded, wanted = context.once(_no_jobs), sorted(job_keys)
    if new := [key for key in wanted if key not in loaded]:
        query = _JOBS.where(among(jobs.c.key, new), IS_CURRENT)
        loaded.update((row["key"], row) for row in fetch(context.connection, query))
    return {key: loaded[key] for key in wanted if key in loaded}


def _no_jobs(context: QueryContext) -> dict[int, Row]:
    return {}


def _mark_traced(context: QueryContext, silent: list[Usage]) -> None:
    edge = table_edges.c
    query = select(edge.job_key, edge.source_key, edge.target_key, edge.type)
    traced: dict[tuple[int, int, bool], bool] = {}
    if silent:
        of_jobs = among(edge.job_key, {usage.job["key"] for usage in silent})
        for job, source, target, type_ in context.connection.execute(query.where(of_jobs)).all():
            for end in ((job, source, False), (job, target, True)):
                traced[end] = traced.get(end, True) and type_ is not None
    for usage in silent:
        usage.is_traced = traced.get((usage.job["key"], usage.dataset_key, usage.writes), False)


def infer_uses(context: QueryContext, found: Iterable[Usage]) -> None:
    """Take the columns of another producer's job from its edges.

    They are all that it reads only if it also reports filters and joins. They are never all that
    it writes, since a constant has no edge.
    """
    silent = [usage for usage in found if usage.use is None]
    if not silent:
        return
    edge, with_filters = column_edges.c, set()
    named: dict[tuple[int, int, bool], set[str]] = defaultdict(set)
    query = select(
        edge.job_key,
        edge.type,
        edge.source_key,
        edge.source_column,
        edge.target_key,
        edge.target_column,
    )
    of_jobs = among(edge.job_key, {usage.job["key"] for usage in silent})
    has_writers = any(usage.writes for usage in silent)
    edges = context.connection.execute(query.where(of_jobs))
    for job, type_, source, read, target, written in chain.from_iterable(edges.partitions(5000)):
        named[job, source, False].add(read)
        if has_writers and written:
            named[job, target, True].add(written)
        if type_ == "INDIRECT":
            with_filters.add(job)
    for usage in silent:
        if columns := named.get((usage.job["key"], usage.dataset_key, usage.writes)):
            is_whole = usage.is_traced and usage.job["key"] in with_filters and not usage.writes
            usage.use = ColumnUse(tuple(columns), partial=not is_whole or bool(gaps_of(usage.job)))


def taking(nodes: Iterable[Node], readers: Iterable[Usage]) -> Iterator[Row]:
    """The jobs that are known to read one of these columns or tables, with or without an edge."""
    columns = columns_by_table(nodes)
    for one in readers:
        if (wanted := columns.get(one.dataset_key)) is not None:
            use = one.use or ColumnUse()
            if WHOLE in wanted or use.star or not wanted.isdisjoint(map(str.lower, use.named)):
                yield one.job


def columns_by_table(nodes: Iterable[Node]) -> dict[int, set[str]]:
    """In lower case, with ``WHOLE`` among them if the table itself is meant."""
    columns: dict[int, set[str]] = defaultdict(set)
    for key, column in nodes:
        columns[key].add(column.lower() if column else WHOLE)
    return columns


def hiders(context: QueryContext, namespaces: Collection[str]) -> list[AffectedJob]:
    """The jobs that may use tables of these namespaces without our seeing it."""
    hiding, lost_ones = context.once(_all_hiders)
    found = []
    for job in hiding:
        for gap in gaps_of(job):
            if gap.hides_tables and (gap.namespace is None or gap.namespace in namespaces):
                found.append(affected(context, job, gap.reason, gap.fix))
                break
    for task in lost_ones:
        lost = AffectedJob(**task_fields(task), kind="TASK", reason=LOST.reason, fix=LOST.fix)
        found.append(lost if may_see(context, task) else copy(_HIDDEN))
    return found


def _all_hiders(context: QueryContext) -> tuple[list[Row], list[Row]]:
    hides = jobs.c.hides_tables.is_(True), unindexed(jobs.c.retired).is_not(True)
    lost = lost_tasks(context.connection, Exclusion(context.config))
    return (
        fetch(context.connection, _JOBS.where(*hides)),
        [task for task in lost if not does_nothing(task["operator"])],
    )


def blind(context: QueryContext, job: Row, reason: str) -> AffectedJob:
    """A job that might be concerned, with its first gap for an explanation."""
    for gap in gaps_of(job):
        return affected(context, job, f"{reason} {gap.reason}", gap.fix)
    return affected(context, job, reason, usual_fix(job))


def usual_fix(job: Row) -> str:
    return OBSERVE_OR_DECLARE if job["kind"] == "TASK" else REPORT_COLUMNS


def may_see(context: QueryContext, job: Row) -> bool:
    return context.viewer.dags is None or job["dag_id"] in context.viewer.dags


def affected(context: QueryContext, job: Row, reason: str, fix: str | None = None) -> AffectedJob:
    if not may_see(context, job):
        return copy(_HIDDEN)
    return AffectedJob(**job_fields(job), owners=job["details"].owners, reason=reason, fix=fix)
