"""How much of each task's lineage is known, why the rest is not, and how to get it.

    columns  every table that it touched, down to the columns
    partial  some columns, and a gap
    tables   its tables, but no columns
    none     nothing

A task that hands its work to other jobs, such as dbt's models, is as good as they are together.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

from msgspec import Struct
from sqlalchemy import func, select

from airflow_lineage_mapping.event.gap import Gap
from airflow_lineage_mapping.ingest.needs import count_stale_jobs
from airflow_lineage_mapping.pipeline.exclusion import Exclusion
from airflow_lineage_mapping.queries import usage
from airflow_lineage_mapping.queries.context import QueryContext
from airflow_lineage_mapping.queries.usage import Usage
from airflow_lineage_mapping.spool.directory import Spool
from airflow_lineage_mapping.store import Store
from airflow_lineage_mapping.store.db.statements import Row, fetch
from airflow_lineage_mapping.store.db.tables import DEFINITION, IS_CURRENT, job_datasets, jobs
from airflow_lineage_mapping.store.queues import inbox
from airflow_lineage_mapping.store.read.event_search import newest_id
from airflow_lineage_mapping.store.read.records import dataset_names, gaps_of, job_fields
from airflow_lineage_mapping.store.read.tasks import does_nothing, task_fields, tasks_not_run

Level = Literal["columns", "partial", "tables", "none"]
LEVELS: tuple[Level, ...] = ("none", "tables", "partial", "columns")

_NOT_RUN = Gap("It has not run since its lineage was first recorded.", "Run it once.")
_NO_SUCCESS = Gap("No run of it has succeeded yet.", "Run it once with success.")
_SENDS_NOTHING = Gap(
    "Airflow sends no OpenLineage events for it.",
    'Take its operator out of "disabled_for_operators", or enable lineage for its DAG.',
)
_OUTSIDE = "Readers that send no lineage, such as dashboards and people's queries, are not seen."
_COUNTED: WeakKeyDictionary[Store, tuple[object, list[str]]] = WeakKeyDictionary()


class JobCoverage(Struct, kw_only=True):
    name: str
    level: Level
    #: Null at the level ``columns``.
    reason: str | None
    fix: str | None
    #: How many more gaps the job's details list.
    more_gaps: int = 0
    owners: list[str] = []
    #: Null for a task that has not run.
    id: str | None = None
    namespace: str
    kind: str | None = "TASK"
    dag_id: str | None
    task_id: str | None


class CoverageReport(Struct):
    #: The worst first.
    jobs: list[JobCoverage]
    #: The number of those at each level.
    totals: dict[str, int]
    #: Tasks that are known to move no data. They are neither listed nor counted.
    idle: int


class _Seen(NamedTuple):
    """What is known of a job and those below it."""

    usages: list[Usage]
    gaps: list[Gap]


def coverage(context: QueryContext, dag: str | None = None) -> CoverageReport:
    """Each task's level of lineage, with the reason and the fix, and the totals."""
    query = select(jobs).where(IS_CURRENT, context.viewer.sees_dag(jobs.c.dag_id))
    every = fetch(context.connection, query.where(jobs.c.dag_id == dag) if dag else query)
    survey, rows, idle = _Survey(context, every), [], 0
    for job in every:
        seen = survey.of(job)
        if not (seen.usages or seen.gaps) and job["coverage"] and job["coverage"].moves_no_data:
            idle += job["kind"] == "TASK"
        elif survey.is_listed(job):
            rows.append(survey.judge(job, seen))
    for task in tasks_not_run(*context.scope, Exclusion(context.config)):
        if dag in (None, task["dag_id"]):
            if does_nothing(task["operator"]):
                idle += 1
            else:
                rows.append(_not_run(task))
    rows.sort(key=lambda row: (LEVELS.index(row.level), row.name))
    counts = Counter(row.level for row in rows)
    return CoverageReport(rows, {level: counts[level] for level in reversed(LEVELS)}, idle)


def _not_run(task: Row) -> JobCoverage:
    gap = usage.LOST if task["is_lost"] else _NOT_RUN if task["emits"] else _SENDS_NOTHING
    return JobCoverage(**task_fields(task), level="none", reason=gap.reason, fix=gap.fix)


class _Survey:
    def __init__(self, context: QueryContext, every: list[Row]) -> None:
        self._context = context
        self._jobs = {job["key"]: job for job in every}
        self._usages: dict[int, list[Usage]] = defaultdict(list)
        self._children: dict[int, list[Row]] = defaultdict(list)
        for one in usage.usages_by(context, self._jobs):
            self._usages[one.job["key"]].append(one)
        for job in every:
            if job["kind"] != "DAG":  # One that a task triggers answers for itself.
                self._children[job["parent_key"]].append(job)

    def is_listed(self, job: Row) -> bool:
        """Each task, and each job with lineage that no task stands for."""
        if job["kind"] in ("TASK", "DAG"):
            return bool(job["kind"] == "TASK")
        if job["task_id"] and job["parent_key"] in self._jobs:
            return False
        if job["details"].integration == "DATABASE" or job["kind"] == DEFINITION:
            return bool(gaps_of(job))
        return bool(self._usages[job["key"]] or gaps_of(job))

    def of(self, job: Row) -> _Seen:
        family = list(self._with_descendants(job, set())) if job["kind"] == "TASK" else [job]
        found = [one for member in family for one in self._usages[member["key"]]]
        return _Seen(found, [gap for member in family for gap in gaps_of(member)])

    def _with_descendants(self, job: Row, passed: set[int]) -> Iterator[Row]:
        if job["key"] not in passed:
            passed.add(job["key"])
            yield job
            for child in self._children[job["key"]]:
                yield from self._with_descendants(child, passed)

    def judge(self, job: Row, seen: _Seen) -> JobCoverage:
        known = {one.dataset_key for one in seen.usages if _has_columns(one)}
        gaps = seen.gaps or self._unstated_gaps(job, seen, known)
        level: Level = "columns"
        if gaps:
            level = "partial" if known else "tables" if seen.usages else "none"
        return JobCoverage(
            **job_fields(job),
            level=level,
            reason=gaps[0].reason if gaps else None,
            fix=gaps[0].fix if gaps else None,
            more_gaps=max(len(gaps) - 1, 0),
            owners=job["details"].owners,
        )

    def _unstated_gaps(self, job: Row, seen: _Seen, known: set[int]) -> list[Gap]:
        if job["succeeded_at"] is None:
            return [_NO_SUCCESS]
        if not seen.usages:
            return [Gap("It reported no table or file.", usage.usual_fix(job))]
        # A task's inlet is explained by the model below it that reads the same table.
        unknown = [
            one
            for one in seen.usages
            if not _has_columns(one) and (one.job is not job or one.dataset_key not in known)
        ]
        if not unknown:
            return []
        first = unknown[0]
        key = first.dataset_key
        _, name = dataset_names(self._context.connection, [key])[key]
        more = len({one.dataset_key for one in unknown}) - 1
        tables = f"{name} and {more} more" if more else name
        return [Gap(f"Its columns of {tables} are not known.", usage.usual_fix(first.job))]


def _has_columns(one: Usage) -> bool:
    return not one.use.partial if one.use else one.is_traced


def _unseen_tasks(context: QueryContext) -> list[str]:
    """Counting passes over all tasks, so it is done again only after a new event."""
    state = newest_id(context.connection), context.viewer, context.config.exclude
    counted = _COUNTED.get(context.store)
    if counted is None or counted[0] != state:
        counted = _COUNTED[context.store] = state, _count_unseen_tasks(context)
    return counted[1]


def _count_unseen_tasks(context: QueryContext) -> list[str]:
    job, child = jobs.c, jobs.alias().c
    touches = select(job_datasets.c.job_key).where(job_datasets.c.job_key == job.key).exists()
    has_children = select(child.key).where(child.parent_key == job.key).exists()
    unseen = job.kind == "TASK", job.coverage.is_(None), ~touches, ~has_children, IS_CURRENT
    query = select(func.count()).where(*unseen, context.viewer.sees_dag(job.dag_id))
    counts = {
        "Tasks that have not run yet": sum(
            not does_nothing(t["operator"])
            for t in tasks_not_run(*context.scope, Exclusion(context.config))
        ),
        "Tasks that reported no lineage": context.connection.scalar(query),
    }
    return [f"{what}: {count:,}. `coverage` lists them." for what, count in counts.items() if count]


def assumptions(context: QueryContext) -> list[str]:
    """What an answer that found nothing rests on."""
    said = list(_unseen_tasks(context))
    waiting = inbox.count(context.connection)
    # With a store in PostgreSQL, this may run as a user who cannot enter the state directory.
    with suppress(OSError):
        waiting += Spool(context.config.state_dir).backlog().count
    if waiting:
        said.append(f"Events that are not processed yet: {waiting:,}.")
    if stale := count_stale_jobs(context.store):
        said.append(f"Jobs that are not yet traced with the newest definitions: {stale:,}.")
    if any(rule.scope != "dataset" for rule in context.config.exclude):
        said.append("Jobs that `exclude` leaves out are not counted.")
    return [*said, "Each job is judged by the runs that were recorded.", _OUTSIDE]
