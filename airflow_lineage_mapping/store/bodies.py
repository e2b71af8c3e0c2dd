"""An event as it was delivered and as it was emitted, compressed together.

The second is mostly a copy of the first, so it adds little time or space.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator

from sqlalchemy import select
from sqlalchemy.engine import Connection

from airflow_lineage_mapping.store.statements import Row, among
from airflow_lineage_mapping.store.tables import bodies


def pack(event_id: int, delivered: bytes, emitted: bytes) -> Row:
    packed = zlib.compress(delivered + emitted, level=1)
    return {"id": event_id, "delivered_size": len(delivered), "packed": packed}


def event_bodies(connection: Connection, ids: Iterable[int]) -> dict[int, bytes]:
    """The processed JSON of each event that is still stored and was not dropped."""
    return {
        id_: zlib.decompressobj().decompress(packed, size)
        for id_, size, packed in _packed(connection, ids)
        if size
    }


def raw_bodies(connection: Connection, ids: Iterable[int]) -> dict[int, bytes]:
    """The JSON of each event as it arrived, with secrets masked."""
    return {id_: zlib.decompress(packed)[size:] for id_, size, packed in _packed(connection, ids)}


def _packed(connection: Connection, ids: Iterable[int]) -> Iterator[tuple[int, int, bytes]]:
    query = select(bodies).where(among(bodies.c.id, ids)).order_by(bodies.c.id)
    return ((row.id, row.delivered_size, row.packed) for row in connection.execute(query))
