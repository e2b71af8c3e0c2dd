"""Run stored events through today's pipeline again, from the form in which they arrived.

Enrichment joins events up: a task's lineage comes from its hook queries, its neighbours from its
DAG's START. So the events around the chosen ones are processed too, in their first order and with a
memory of their own, but only the chosen ones are replaced.
"""

from __future__ import annotations

from collections.abc import Collection, Container, Iterator, Sequence
from datetime import datetime, timedelta

from sqlalchemy import func, select

from airflow_lineage_mapping.config import Config
from airflow_lineage_mapping.event.access import Event, decode, parse_time, run_facet, run_id
from airflow_lineage_mapping.event.facets import TASK
from airflow_lineage_mapping.event.gap import read_coverage
from airflow_lineage_mapping.ingest.needs import Needs
from airflow_lineage_mapping.ingest.replay import batches
from airflow_lineage_mapping.ingest.replay_memory import ReplayMemory
from airflow_lineage_mapping.pipeline.enrich import NOT_ANALYSED
from airflow_lineage_mapping.pipeline.stages import Pipeline
from airflow_lineage_mapping.store import Store
from airflow_lineage_mapping.store.db.bodies import event_bodies, raw_bodies
from airflow_lineage_mapping.store.db.statements import among
from airflow_lineage_mapping.store.db.tables import events, runs
from airflow_lineage_mapping.store.read.event_search import EventFilter
from airflow_lineage_mapping.store.write.event_log import replace_events
from airflow_lineage_mapping.store.write.kept import current_event_ids
from airflow_lineage_mapping.store.write.stored_state import StoredMemory

_CLOCK_SKEW = timedelta(hours=1)


class Rerun:
    """One pass over stored events. The caller holds the "process" lock for each batch."""

    def __init__(
        self, store: Store, pipeline: Pipeline, current: Container[int], *, anew: bool = False
    ) -> None:
        """``anew`` is for definitions that have changed: events then note their new times."""
        self._anew = anew
        self._store, self._pipeline, self._current = store, pipeline, current
        self._memory: ReplayMemory | None = None

    def process(
        self, ids: Sequence[int], stored: StoredMemory, asked_for: Container[int] = ()
    ) -> Iterator[tuple[int, Event | None, Event | None]]:
        """Each event's id, and the event as it is stored and as it would be now.

        One that crashed the relay is analysed only if it is ``asked_for``. Save ``stored`` after.
        """
        memory = self._memory = self._memory or ReplayMemory(stored)
        memory.use(stored)
        needs = Needs(stored)
        with self._store.read() as connection:
            raw, processed = raw_bodies(connection, ids), event_bodies(connection, ids)
        for id_, body in raw.items():
            arrived, before = decode(body), decode(processed.get(id_) or b"{}")
            is_end = arrived.get("eventType", "COMPLETE") == "COMPLETE"
            is_current = id_ in self._current and (is_end or self._anew)
            memory.turn_to(arrived, before, is_current=is_current, anew=self._anew)
            is_safe = id_ in asked_for or NOT_ANALYSED not in read_coverage(before).gaps
            after = self._pipeline.process(arrived, memory, analyse_sql=is_safe)
            needs.note(after, memory.asked if is_current else ())
            yield id_, before or None, after
        needs.save()


def reprocess(
    store: Store, config: Config, chosen: set[int], excluded: EventFilter | None
) -> set[int]:
    """Replace the chosen events, and those that match ``excluded`` and are only kept for the graph.

    Those that earlier rules dropped come back if they match ``excluded``. Gives their ids.
    """
    dropped = _dropped(store, excluded.since if excluded else _first_time(store, chosen))
    with store.read() as connection:
        current = current_event_ids(connection)
    expired = _expired(store, current) if excluded else set()
    pipeline = Pipeline(config)
    rerun = Rerun(store, pipeline, current)
    revived: set[int] = set()
    for batch in batches(sorted(chosen | dropped | expired | relatives(store, chosen))):
        with store.lock("process"):
            memory, replaced = StoredMemory(store, pipeline.canonical, pipeline.mapped), {}
            for id_, before, event in rerun.process(batch, memory, asked_for=chosen):
                if id_ in dropped and event and excluded and _matches(event, excluded):
                    revived.add(id_)
                is_kept = id_ in expired and before and excluded and _matches(before, excluded)
                if id_ in chosen or id_ in revived or is_kept:
                    replaced[id_] = event
            with store.write() as connection:
                memory.save(connection)
                replace_events(connection, replaced)
    return revived


def _expired(store: Store, ids: Collection[int]) -> set[int]:
    query = select(events.c.id).where(among(events.c.id, ids), events.c.expired)
    with store.read() as connection:
        return set(connection.scalars(query))


def _first_time(store: Store, ids: Collection[int]) -> datetime | None:
    with store.read() as connection:
        first: datetime | None = connection.scalar(
            select(func.min(events.c.time)).where(among(events.c.id, ids))
        )
    return first


def _dropped(store: Store, since: datetime | None) -> set[int]:
    """The store knows only when they arrived, which is after they happened."""
    query = select(events.c.id).where(events.c.dropped, events.c.expired.is_not(True))
    if since:
        query = query.where(events.c.received_at >= since - _CLOCK_SKEW)
    with store.read() as connection:
        return set(connection.scalars(query))


def _matches(event: Event, wanted: EventFilter) -> bool:
    time, task = parse_time(event["eventTime"]), run_facet(event, TASK)
    names = (
        (wanted.job, [event.get("job", {}).get("name")]),
        (wanted.dag, [task.get("dagId")]),
        (wanted.run, [run_id(event), task.get("dagRunId")]),
    )
    in_time = (wanted.since or time) <= time and (not wanted.until or time < wanted.until)
    return in_time and all(name is None or name in found for name, found in names)


def relatives(store: Store, ids: Collection[int]) -> set[int]:
    """The events of the same runs, of their parents, and of their queries."""
    with store.read() as connection:
        own = set(connection.scalars(select(events.c.run_id).where(among(events.c.id, ids))))
        own.discard(None)
        parents = select(runs.c.parent_run_id).where(among(runs.c.run_id, own))
        family = own | set(filter(None, connection.scalars(parents)))
        queries = select(runs.c.run_id).where(among(runs.c.parent_run_id, family))
        family |= set(connection.scalars(queries.where(runs.c.kind == "QUERY")))
        return set(connection.scalars(select(events.c.id).where(among(events.c.run_id, family))))
