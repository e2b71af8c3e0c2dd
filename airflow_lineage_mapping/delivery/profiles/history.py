"""What other stored events say about the one being sent: its run's past, parents and children."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.engine import Connection

from airflow_lineage_mapping.batches import batched
from airflow_lineage_mapping.definitions.record import Column
from airflow_lineage_mapping.event.access import (
    TERMINAL_TYPES,
    Event,
    Json,
    decode,
    identity,
)
from airflow_lineage_mapping.event.access import datasets as named_in
from airflow_lineage_mapping.store.db.bodies import event_bodies
from airflow_lineage_mapping.store.db.keys import dataset_key
from airflow_lineage_mapping.store.db.statements import among
from airflow_lineage_mapping.store.db.tables import datasets, events, runs
from airflow_lineage_mapping.store.read.definitions import definitions_of, stated_columns

# Parents that form a ring would otherwise be followed for ever.
_DEEPEST = 16
_RUNS_AT_ONCE = 200

# Gives an event without what is excluded, or None.
Keep = Callable[[Event], Event | None]


class Ancestor(NamedTuple):
    run_id: str
    parent_run_id: str | None
    kind: str | None
    namespace: str
    name: str


class KnownColumns(NamedTuple):
    columns: tuple[Column, ...] = ()
    complete: bool = False


class Past:
    """Answers about a batch of events. Each kind is read for all of them at the first asking."""

    def __init__(self, connection: Connection, batch: Collection[Event], keep: Keep) -> None:
        self.connection, self._batch, self._keep = connection, batch, keep

    def kept(self, stored: Iterable[Event]) -> list[Event]:
        return list(filter(None, map(self._keep, stored)))

    def earlier_events(self, run_id: str, before: int) -> list[Event]:
        ids = [id_ for id_ in self._types_by_run.get(run_id, ()) if id_ < before]
        return self.kept(map(decode, event_bodies(self.connection, ids).values())) if ids else []

    def has_started(self, run_id: str, before: int) -> bool:
        types = self._types_by_run.get(run_id, {})
        return any(id_ < before and kind == "START" for id_, kind in types.items())

    def known_columns(self, dataset: Json) -> KnownColumns:
        return self._columns.get(dataset_key(*identity(dataset)), KnownColumns())

    @cached_property
    def _types_by_run(self) -> dict[str, dict[int, str]]:
        run_ids = {event["run"]["runId"] for event in self._batch if "run" in event}
        query = select(events.c.run_id, events.c.id, events.c.type)
        found: dict[str, dict[int, str]] = {}
        for run, id_, kind in self.connection.execute(query.where(among(events.c.run_id, run_ids))):
            found.setdefault(run, {})[id_] = kind
        return found

    @cached_property
    def _columns(self) -> dict[int, KnownColumns]:
        keys = {dataset_key(*identity(d)) for event in self._batch for d in named_in(event)}
        query = select(datasets).where(among(datasets.c.key, keys))
        rows = [dict(row) for row in self.connection.execute(query).mappings()]
        defined, known = definitions_of(self.connection, rows), {}
        for row in rows:
            found = defined.get(row["key"])
            columns = tuple(stated_columns(row, found))
            known[row["key"]] = KnownColumns(columns, bool(found and found.complete))
        return known


def last_ends(connection: Connection, run_ids: Collection[str]) -> dict[str, int]:
    """The id of the event that ended each of these runs, if one has."""
    query = select(events.c.run_id, events.c.type, events.c.id).where(
        among(events.c.run_id, run_ids)
    )
    rows = sorted(connection.execute(query), key=lambda row: row.id)
    return {row.run_id: row.id for row in rows if row.type in TERMINAL_TYPES}


def ancestors(connection: Connection, parent_run_id: str | None) -> list[Ancestor]:
    """From the parent upwards, as far as the store knows them."""
    found: list[Ancestor] = []
    columns = select(*(runs.c[name] for name in Ancestor._fields))
    while parent_run_id and len(found) < _DEEPEST:
        row = connection.execute(columns.where(runs.c.run_id == parent_run_id)).first()
        if row is None:
            break
        found.append(Ancestor(*row))
        parent_run_id = row.parent_run_id
    return found


def descendants(connection: Connection, dag_run_id: str) -> Iterator[list[Event]]:
    """The events of each run below a DAG run. A DAG run that it triggered stands alone."""
    seen, level = {dag_run_id}, [dag_run_id]
    while level:
        query = select(runs.c.run_id, runs.c.kind).where(among(runs.c.parent_run_id, level))
        rows = connection.execute(query.order_by(runs.c.first_at, runs.c.run_id))
        level = [row.run_id for row in rows if row.kind != "DAG" and row.run_id not in seen]
        seen.update(level)
        for batch in batched(level, _RUNS_AT_ONCE):
            yield from _events_by_run(connection, batch)


def _events_by_run(connection: Connection, run_ids: list[str]) -> Iterator[list[Event]]:
    query = select(events.c.id, events.c.run_id).where(among(events.c.run_id, run_ids))
    owners = {row.id: row.run_id for row in connection.execute(query)}
    grouped: dict[str, list[Event]] = {run_id: [] for run_id in run_ids}
    for id_, body in event_bodies(connection, owners).items():
        grouped[owners[id_]].append(decode(body))
    yield from grouped.values()
