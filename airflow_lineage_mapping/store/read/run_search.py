"""Find runs, newest first, and arrange them as DAG > task > query."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import and_, func, or_, select
from sqlalchemy.engine import Connection

from airflow_lineage_mapping.store.db.documents import Details
from airflow_lineage_mapping.store.db.instances import indexes_of
from airflow_lineage_mapping.store.db.keys import public_id
from airflow_lineage_mapping.store.db.statements import (
    Row,
    among,
    fetch,
    is_narrow,
    one_of,
    unindexed,
    within,
)
from airflow_lineage_mapping.store.db.tables import STATUSES, event_datasets, events, jobs, runs
from airflow_lineage_mapping.store.read.names import checked_words, find_dataset, job_keys
from airflow_lineage_mapping.store.read.records import Run, notes
from airflow_lineage_mapping.store.read.viewer import Viewer

#: A run's first time and its id: the place after which a page goes on.
Position = tuple[datetime, str]

_LONGEST = 2**62
_NO_DETAILS = Details()


@dataclass(frozen=True)
class RunFilter:
    dag: str | None = None
    task: str | None = None
    job: str | None = None
    #: An OpenLineage run id, or Airflow's id of a DAG run.
    run: str | None = None
    parent: str | None = None
    statuses: Sequence[str] = ()
    min_duration: float | None = None
    max_duration: float | None = None
    since: datetime | None = None
    until: datetime | None = None
    #: Only each job's latest run.
    latest: bool = False
    nested: bool = False
    #: Only the runs whose events name it.
    dataset: str | None = None

    @property
    def any_level(self) -> bool:
        """Whether it picks out tasks and queries too, and not only the runs at the top."""
        timed = self.min_duration is not None or self.max_duration is not None
        named = any((self.task, self.job, self.run, self.parent, self.statuses, self.dataset))
        return timed or self.nested or named


def checked_statuses(given: Iterable[str]) -> tuple[str, ...]:
    return checked_words(given, STATUSES, "a status of a run")


def find_runs(
    connection: Connection,
    viewer: Viewer,
    wanted: RunFilter,
    limit: int | None,
    after: Position | None = None,
) -> list[Row]:
    run = runs.c
    conditions, first_at = _conditions(connection, viewer, wanted)
    conditions += within(first_at, wanted.since, wanted.until)
    if after:
        conditions += [
            first_at <= after[0],
            or_(unindexed(run.first_at) < after[0], run.run_id < after[1]),
        ]
    if wanted.latest:
        other = runs.alias().c
        newer = select(other.run_id).where(
            other.job_key == run.job_key, other.first_at > run.first_at
        )
        conditions.append(~newer.where(viewer.sees_dag(unindexed(other.dag_id))).exists())
    query = _visible(viewer).where(*conditions).order_by(first_at.desc(), run.run_id.desc())
    return fetch(connection, query.limit(limit))


def _conditions(connection: Connection, viewer: Viewer, wanted: RunFilter) -> tuple[list[Any], Any]:
    """The filter that picks out most leads the way. Also gives the time by which to order."""
    run = runs.c
    found: list[Any] = []
    first_at: Any = run.first_at

    def way_in(column: Any) -> Any:
        return unindexed(column) if found else column

    if wanted.run:
        of_dag_run = [run.dag_run_id == wanted.run, *_of_dag(run.dag_id, wanted)]
        found.append(or_(run.run_id == wanted.run.lower(), and_(*of_dag_run)))
    if wanted.parent:
        found.append(way_in(run.parent_run_id) == wanted.parent.lower())
    if wanted.dataset:
        named, key = event_datasets.c, find_dataset(connection, viewer, wanted.dataset)["key"]
        naming = select(events.c.run_id).where(
            named.dataset_key == key, named.event_id == events.c.id
        )
        found.append(way_in(run.run_id).in_(naming))
    low, high = _microseconds(wanted.min_duration, 0), _microseconds(wanted.max_duration, 1)
    narrow = not found and is_narrow(connection, run.duration, low, high)
    if narrow:
        found += within(run.duration, low, high)
    if found:
        first_at = unindexed(first_at)
    if wanted.job:
        found.append(one_of(way_in(run.job_key), job_keys(connection, wanted.job)))
    if wanted.task:
        found.append(way_in(run.task_id) == wanted.task)
    places = _of_dag(way_in(run.dag_id), wanted)
    if wanted.statuses:
        found.append(one_of(way_in(run.status), wanted.statuses))
    found += places if wanted.any_level else [*places, run.top == True]  # noqa: E712
    return found + ([] if narrow else within(unindexed(run.duration), low, high)), first_at


def _of_dag(dag_id: Any, wanted: RunFilter) -> list[Any]:
    return [dag_id == wanted.dag] if wanted.dag else []


def _microseconds(seconds: float | None, more: int) -> int | None:
    return None if seconds is None else round(min(seconds * 1e6, _LONGEST)) + more


def _visible(viewer: Viewer) -> Any:
    return select(runs).where(runs.c.listed, viewer.sees_dag(unindexed(runs.c.dag_id)))


def of_latest_run(viewer: Viewer, column: Any) -> Any:
    """A column of each job's latest run, for a query of jobs."""
    run = runs.c
    seen = unindexed(run.listed), viewer.sees_dag(unindexed(run.dag_id))
    of_job = select(column).where(run.job_key == jobs.c.key, *seen)
    return of_job.order_by(run.first_at.desc(), run.run_id.desc()).limit(1).scalar_subquery()


def run_tree(
    connection: Connection, viewer: Viewer, found: Sequence[Row], *, with_children: bool
) -> list[tuple[int, Row]]:
    """The runs under their parents, each with its depth. A triggered DAG run starts a tree anew."""
    known = {run["run_id"]: run for run in found}

    def add(*conditions: Any) -> list[Row]:
        rows = fetch(connection, _visible(viewer).where(*conditions))
        new = {run["run_id"]: run for run in rows if run["run_id"] not in known}
        known.update(new)
        return list(new.values())

    level = list(found) if with_children else []
    while level:
        parents = among(runs.c.parent_run_id, (run["run_id"] for run in level))
        level = add(parents, unindexed(runs.c.top) == False)  # noqa: E712
    level = list(found)
    while level := [run for run in level if not run["top"]]:
        level = add(among(runs.c.run_id, {run["parent_run_id"] for run in level}))
    return list(_in_tree_order(known))


def _in_tree_order(known: dict[str, Row]) -> Iterator[tuple[int, Row]]:
    oldest_first = sorted(
        known.values(), key=lambda run: (run["first_at"], run["name"], run["run_id"])
    )
    children = defaultdict(list)
    for run in oldest_first:
        children[None if run["top"] else run["parent_run_id"]].append(run)
    roots = [run for run in oldest_first if run["top"] or run["parent_run_id"] not in known]
    # Runs that name each other as parents have no root, and come last.
    stack = [(0, run) for run in (*oldest_first, *roots)]
    done = set()
    while stack:
        depth, run = stack.pop()
        if run["run_id"] not in done:
            done.add(run["run_id"])
            yield depth, run
            stack += [(depth + 1, child) for child in reversed(children[run["run_id"]])]


def describe_runs(connection: Connection, viewer: Viewer, rows: Iterable[Row]) -> list[Run]:
    """With their jobs' owners, description and tags, and how many runs each has under it."""
    rows = list(rows)
    of_jobs = select(jobs.c.key, jobs.c.details).where(
        among(jobs.c.key, {run["job_key"] for run in rows}),
        viewer.sees_dag(unindexed(jobs.c.dag_id)),
    )
    details = {job.key: job.details for job in connection.execute(of_jobs)}
    parent = runs.c.parent_run_id
    counted = _visible(viewer).with_only_columns(parent, func.count()).group_by(parent)
    counted = counted.where(among(parent, (run["run_id"] for run in rows)))
    children = {row[0]: row[1] for row in connection.execute(counted)}
    rounds = _rounds(connection, viewer, rows)
    plain = set(Run.__struct_fields__).intersection(runs.c.keys()) - {"duration", "map_index"}
    return [
        Run(
            **{name: run[name] for name in plain},
            **indexes_of(run["map_index"]),
            **notes(details.get(run["job_key"], _NO_DETAILS)),
            job=public_id(run["job_key"]),
            duration=None if run["duration"] is None else run["duration"] / 1e6,
            error=run["facts"].error,
            children=children.get(run["run_id"], 0),
            has_events=not run["facts"].silent,
            earlier_rounds=[
                id_ for at, id_ in rounds[run["job_key"], run["dag_run_id"]] if at < run["first_at"]
            ],
        )
        for run in rows
    ]


def _rounds(
    connection: Connection, viewer: Viewer, rows: list[Row]
) -> dict[tuple[int, str], list[Position]]:
    """Each time that a DAG run is cleared, Airflow gives it a new OpenLineage id."""
    run, dag_runs = runs.c, [row for row in rows if row["kind"] == "DAG" and row["dag_run_id"]]
    query = _visible(viewer).with_only_columns(
        run.job_key, run.dag_run_id, run.first_at, run.run_id
    )
    query = query.where(
        among(run.dag_run_id, {row["dag_run_id"] for row in dag_runs}),
        among(run.dag_id, {row["dag_id"] or "" for row in dag_runs}),
        unindexed(run.kind) == "DAG",
    )
    found = defaultdict(list)
    for job, name, at, id_ in sorted(connection.execute(query) if dag_runs else (), reverse=True):
        found[job, name].append((at, id_))
    return found
