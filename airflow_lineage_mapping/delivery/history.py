"""What other stored events say about the one being sent: its run's past, parents and children."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.engine import Connection

from airflow_lineage_mapping.events import TERMINAL_TYPES, Event, Json, decode
from airflow_lineage_mapping.store.events import event_bodies
from airflow_lineage_mapping.store.keys import dataset_key
from airflow_lineage_mapping.store.statements import among
from airflow_lineage_mapping.store.tables import datasets, events, runs

# Parents that form a ring would otherwise be followed for ever.
_DEEPEST = 16
_RUNS_AT_ONCE = 200


class Ancestor(NamedTuple):
    run_id: str
    parent_run_id: str | None
    kind: str | None
    namespace: str
    name: str


def earlier_events(connection: Connection, run_id: str, before: int) -> list[Event]:
    query = select(events.c.id).where(events.c.run_id == run_id, events.c.id < before)
    return [decode(body) for body in event_bodies(connection, connection.scalars(query)).values()]


def has_started(connection: Connection, run_id: str, before: int) -> bool:
    query = select(events.c.type).where(events.c.run_id == run_id, events.c.id < before)
    return "START" in connection.scalars(query).all()


def last_ends(connection: Connection, run_ids: Collection[str]) -> dict[str, int]:
    """The id of the event that ended each of these runs, if one has."""
    query = select(events.c.run_id, events.c.type, events.c.id).where(
        among(events.c.run_id, run_ids)
    )
    rows = sorted(connection.execute(query), key=lambda row: row.id)
    return {row.run_id: row.id for row in rows if row.type in TERMINAL_TYPES}


def known_columns(connection: Connection, namespace: str, name: str) -> list[Json]:
    """From the newest schema facet that any event had for the dataset."""
    query = select(datasets.c.details).where(datasets.c.key == dataset_key(namespace, name))
    return list((connection.scalar(query) or {}).get("columns") or ())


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
        for start in range(0, len(level), _RUNS_AT_ONCE):
            yield from _events_by_run(connection, level[start : start + _RUNS_AT_ONCE])


def _events_by_run(connection: Connection, run_ids: list[str]) -> Iterator[list[Event]]:
    query = select(events.c.id, events.c.run_id).where(among(events.c.run_id, run_ids))
    owners = {row.id: row.run_id for row in connection.execute(query)}
    grouped: dict[str, list[Event]] = {run_id: [] for run_id in run_ids}
    for id_, body in event_bodies(connection, owners).items():
        grouped[owners[id_]].append(decode(body))
    yield from grouped.values()
