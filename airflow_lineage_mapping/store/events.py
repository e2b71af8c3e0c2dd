"""Store events, and keep runs and the graph in step with them.

A batch costs a fixed number of statements, whatever its size. Ids rise in the order of commits
and are never used twice, so a reader that continues after an id skips and repeats nothing.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.engine import Connection

from airflow_lineage_mapping.events import Event, encode, parse_time, run_id
from airflow_lineage_mapping.store import tables
from airflow_lineage_mapping.store.bodies import event_bodies, pack, raw_bodies
from airflow_lineage_mapping.store.statements import among, insert, upsert

__all__ = ["Arrival", "add_events", "event_bodies", "known_digests", "raw_bodies", "replace_event"]


class Arrival(NamedTuple):
    digest: str
    raw: bytes
    event: Event | None


def known_digests(connection: Connection, digests: Iterable[str]) -> set[str]:
    digest = tables.events.c.digest
    return set(connection.scalars(select(digest).where(among(digest, digests))))


def add_events(connection: Connection, arrivals: Sequence[Arrival]) -> list[int]:
    last = tables.head.c.last_event_id
    connection.execute(tables.head.update().values(last_event_id=last + len(arrivals)))
    end = connection.execute(select(last)).scalar_one() + 1
    ids = list(range(end - len(arrivals), end))
    now = datetime.now(UTC)
    rows, bodies = [], []
    for id_, (digest, raw, event) in zip(ids, arrivals, strict=True):
        bodies.append(pack(id_, encode(event) if event else b"", raw))
        rows.append(
            {
                "id": id_,
                "digest": digest,
                "received_at": now,
                "size": len(bodies[-1]["packed"]),
                "dropped": event is None,
                "time": event and parse_time(event["eventTime"]),
                "type": event and event.get("eventType"),
                "run_id": event and run_id(event),
                "job_name": event and event.get("job", {}).get("name"),
            }
        )
    insert(connection, tables.events, rows)
    insert(connection, tables.bodies, bodies)
    return ids


def replace_event(connection: Connection, id: int, event: Event | None) -> None:
    raw = raw_bodies(connection, [id])[id]
    upsert(connection, tables.bodies, [pack(id, encode(event) if event else b"", raw)])
