"""Events that a hub has accepted and not yet processed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from sqlalchemy import func, select
from sqlalchemy.engine import Connection

from airflow_lineage_mapping.store.db.database import Store
from airflow_lineage_mapping.store.db.statements import among, delete_among, insert
from airflow_lineage_mapping.store.db.tables import inbox

_BYTES_AT_ONCE = 16 * 1024 * 1024


def receive(store: Store, events: Sequence[bytes]) -> None:
    """Keep all of the events or none. They are on disk when this returns."""
    with store.write() as connection:
        now = datetime.now(UTC)
        insert(connection, inbox, [{"body": body, "received_at": now} for body in events])


def oldest(connection: Connection, limit: int) -> list[tuple[int, bytes]]:
    """The events that have waited longest; fewer than ``limit`` when they are large."""
    sizes = select(inbox.c.id, func.length(inbox.c.body)).order_by(inbox.c.id).limit(limit)
    ids, total = [], 0
    for id_, size in connection.execute(sizes).all():
        if total < _BYTES_AT_ONCE:
            ids.append(id_)
            total += size
    if not ids:
        return []
    rows = connection.execute(select(inbox).where(among(inbox.c.id, ids)).order_by(inbox.c.id))
    return [(row.id, row.body) for row in rows]


def remove(connection: Connection, ids: Iterable[int]) -> None:
    delete_among(connection, inbox.c.id, ids)


def oldest_time(connection: Connection) -> datetime | None:
    query = select(inbox.c.received_at).order_by(inbox.c.id).limit(1)
    return connection.execute(query).scalar()


def count(connection: Connection) -> int:
    return connection.execute(select(func.count()).select_from(inbox)).scalar_one()
