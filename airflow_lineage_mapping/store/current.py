"""Choose the runs whose lineage is a job's current one. It depends on the runs, not their order.

They are those of the generation that holds the latest success: the map indexes of one DAG run, or
the runs of one Spark job within one application. Of a task's tries, the last success counts. A map
index that has failed, was skipped or has not finished keeps what it had.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import and_, case, or_, select
from sqlalchemy.engine import Connection

from airflow_lineage_mapping.store.statements import Row, among, fetch
from airflow_lineage_mapping.store.tables import jobs, runs


@dataclass
class Choice:
    #: Oldest first.
    run_ids: list[str] = field(default_factory=list)
    #: Runs that add no lineage, but without which the choice would be another.
    witnesses: list[str] = field(default_factory=list)
    is_task: bool = False


def choose(connection: Connection, job_keys: Collection[int]) -> dict[int, Choice]:
    latest = _latest_generations(connection, job_keys)
    # While a DAG run goes on, the map indexes that have not begun may still come.
    unfinished = {
        key: members[0]["generation"]
        for key, members in latest.items()
        if any(run["parent_status"] == "running" for run in members)
    }
    earlier = _latest_generations(connection, unfinished, unfinished.values()) if unfinished else {}
    return {key: _choose(latest.get(key, []), earlier.get(key, [])) for key in job_keys}


def _choose(members: list[Row], earlier: list[Row]) -> Choice:
    is_task = any(run["kind"] == "TASK" for run in members)
    succeeded = sorted(
        (run for run in members if run["succeeded_at"]),
        key=lambda run: (run["succeeded_at"], run["last_event_id"]),
    )
    slots = {run["map_index" if is_task else "run_id"]: run["run_id"] for run in succeeded}
    witnesses = []
    for run in (*members, *earlier):
        if run["stand_in"] and run["map_index"] not in slots:
            slots[run["map_index"]] = run["stand_in"]
            witnesses.append(run["run_id"])
    return Choice(list(slots.values()), witnesses, is_task)


def _latest_generations(
    connection: Connection, job_keys: Iterable[int], but: Collection[int] = ()
) -> dict[int, list[Row]]:
    newest, same_index, parent = runs.alias(), runs.alias(), runs.alias()
    conditions = [newest.c.job_key == jobs.c.key]
    if but:
        conditions.append(~among(newest.c.generation, but))
    generations = select(_of_last_success(newest.c.generation, *conditions)).where(
        among(jobs.c.key, job_keys)
    )
    mapped = and_(runs.c.map_index.is_not(None), runs.c.kind == "TASK")
    stand_in = _of_last_success(
        same_index.c.run_id,
        same_index.c.job_key == runs.c.job_key,
        same_index.c.map_index == runs.c.map_index,
    )
    parent_status = select(parent.c.status).where(parent.c.run_id == runs.c.parent_run_id)
    names = (
        "run_id",
        "job_key",
        "generation",
        "kind",
        "map_index",
        "succeeded_at",
        "last_event_id",
    )
    query = select(
        *(runs.c[name] for name in names),
        case((mapped, stand_in)).label("stand_in"),
        case((mapped, parent_status.scalar_subquery())).label("parent_status"),
    ).where(
        among(runs.c.generation, set(connection.scalars(generations)) - {None}),
        or_(runs.c.succeeded_at.is_not(None), mapped),
    )
    found = defaultdict(list)
    for run in fetch(connection, query):
        found[run["job_key"]].append(run)
    return found


def _of_last_success(column: Any, *conditions: Any) -> Any:
    run = column.table.c
    successes = select(column).where(*conditions, run.succeeded_at.is_not(None))
    ordered = successes.order_by(run.succeeded_at.desc(), run.last_event_id.desc())
    return ordered.limit(1).scalar_subquery()
