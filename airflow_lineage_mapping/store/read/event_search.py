"""Find stored events, in the order in which they were stored.

A page continues after an id. Ids follow the order of commits, so whatever arrives meanwhile, and
however old its eventTime, comes on a later page exactly once.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.engine import Connection

from airflow_lineage_mapping.problems import Problem
from airflow_lineage_mapping.store.db.bodies import event_bodies
from airflow_lineage_mapping.store.db.database import Store
from airflow_lineage_mapping.store.db.statements import among, is_narrow, one_of, unindexed, within
from airflow_lineage_mapping.store.db.tables import event_datasets, events, head, jobs, runs
from airflow_lineage_mapping.store.read.names import (
    NotFoundError,
    checked_words,
    find_dataset,
    job_keys,
)
from airflow_lineage_mapping.store.read.records import StoredEvent
from airflow_lineage_mapping.store.read.viewer import EVERYONE, Viewer

EVENT_TYPES = ("START", "RUNNING", "COMPLETE", "FAIL", "ABORT", "OTHER", "JOB", "DATASET")
LAST_ID = 2**63 - 1

_BATCH = 200
_HEADS = select(*(events.c[name] for name in StoredEvent.__struct_fields__ if name != "event"))


@dataclass(frozen=True)
class EventFilter:
    dag: str | None = None
    task: str | None = None
    #: An OpenLineage run id, or Airflow's id of a DAG run, which takes in its tasks.
    run: str | None = None
    #: A job's exact name, or its id.
    job: str | None = None
    types: Sequence[str] = ()
    dataset: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    #: Also those that the pipeline dropped. Only a time range can match them, by their arrival.
    dropped: bool = False


def checked_types(given: Iterable[str]) -> tuple[str, ...]:
    return checked_words(given, EVENT_TYPES, "a type of event")


def newest_id(connection: Connection) -> int:
    return int(connection.execute(select(head.c.last_event_id)).scalar_one())


def find_events(
    connection: Connection,
    viewer: Viewer,
    wanted: EventFilter,
    *,
    limit: int,
    after: int = 0,
    before: int = LAST_ID,
    newest_first: bool = False,
) -> list[StoredEvent]:
    """Events without their bodies, with ids between ``after`` and ``before``."""
    query, order = _matching(connection, viewer, wanted)
    query = query.where(order > after, order < before)
    query = query.order_by(order.desc() if newest_first else order).limit(limit)
    return [StoredEvent(*row) for row in connection.execute(query)]


def _matching(connection: Connection, viewer: Viewer, wanted: EventFilter) -> tuple[Any, Any]:
    """The query, and the id by which to order it. The filter that picks out most leads the way."""
    event = events.c
    query, order, led = _HEADS, event.id, False

    def way_in(column: Any) -> Any:
        return unindexed(column) if led else column

    if wanted.run:
        of_dag_run = select(runs.c.run_id).where(runs.c.dag_run_id == wanted.run)
        if wanted.dag:  # Every DAG on one schedule has runs of the same ids.
            of_dag_run = of_dag_run.where(runs.c.dag_id == wanted.dag)
        run_ids = [wanted.run.lower(), *connection.scalars(of_dag_run)]
        query, order, led = query.where(among(event.run_id, run_ids)), unindexed(order), True
    if (
        not led
        and not wanted.dropped
        and is_narrow(connection, event.time, wanted.since, wanted.until)
    ):
        query = query.where(*within(event.time, wanted.since, wanted.until))
        order, led = unindexed(order), True
    else:
        time = func.coalesce(event.time, event.received_at) if wanted.dropped else event.time
        query = query.where(*within(unindexed(time), wanted.since, wanted.until))
    if wanted.job:
        query, led = (
            query.where(one_of(way_in(event.job_key), job_keys(connection, wanted.job))),
            True,
        )
    if wanted.dataset:
        named = event_datasets.c
        key = find_dataset(connection, viewer, wanted.dataset)["key"]
        query = query.where(named.dataset_key == key, named.event_id == way_in(event.id))
        order, led = order if led else named.event_id, True
    places = {event.dag_id: wanted.dag, event.task_id: wanted.task}
    if given := [way_in(column) == value for column, value in places.items() if value]:
        query, led = query.where(*given), True
    seen = viewer.sees_dag(unindexed(event.dag_id)) if led else viewer.lists_dag(event.dag_id)
    query = query.where(seen)
    if wanted.types:
        query = query.where(one_of(way_in(event.type), wanted.types))
    return query.where(event.expired.is_(None) if wanted.dropped else ~event.dropped), order


def last_event_time(connection: Connection, viewer: Viewer) -> datetime | None:
    """The eventTime of the last stored event that may be seen."""
    before = LAST_ID
    if viewer.restricted:
        # Asked for all DAGs at once, PostgreSQL reads back through everyone else's events.
        dags = select(jobs.c.dag_id).where(viewer.sees_dag(jobs.c.dag_id)).distinct().subquery()
        last = select(func.max(events.c.id)).where(events.c.dag_id == dags.c.dag_id)
        of_each = select(last.scalar_subquery()).select_from(dags)
        before = max(filter(None, connection.scalars(of_each)), default=0) + 1
    found = find_events(
        connection, viewer, EventFilter(), limit=1, before=before, newest_first=True
    )
    return found[0].time if found else None


def find_event(connection: Connection, viewer: Viewer, event_id: int) -> StoredEvent:
    if 0 < event_id < LAST_ID:
        only = {"after": event_id - 1, "before": event_id + 1, "limit": 1}
        for found in find_events(connection, viewer, EventFilter(), newest_first=False, **only):
            return found
    fix = "list the events to see their ids. Delivered ones expire after `retention`."
    raise NotFoundError(Problem(f"There is no event {event_id}.", fix))


def iter_event_ids(store: Store, wanted: EventFilter) -> Iterator[list[int]]:
    """Batches of the events that are stored by now, oldest first. No transaction stays open."""
    with store.read() as connection:
        after, before = 0, newest_id(connection) + 1
    while True:
        with store.read() as connection:
            found = find_events(
                connection, EVERYONE, wanted, limit=_BATCH, after=after, before=before
            )
        if found:
            after = found[-1].id
            yield [event.id for event in found]
        if len(found) < _BATCH:
            return


def iter_events(store: Store, wanted: EventFilter) -> Iterator[tuple[int, bytes]]:
    """Each event's id and processed JSON, oldest first."""
    for ids in iter_event_ids(store, wanted):
        with store.read() as connection:
            bodies = event_bodies(connection, ids)
        yield from bodies.items()
