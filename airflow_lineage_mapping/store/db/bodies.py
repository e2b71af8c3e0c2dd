"""An event as it was delivered and as it was emitted, compressed together.

The second is mostly a copy of the first, so it adds little time or space. A row that cannot be read
is left out of the result and named in it, so that it stops nothing else.
"""

from __future__ import annotations

import logging
import zlib
from collections.abc import Iterable, Sequence
from contextlib import closing
from itertools import accumulate
from typing import Any

import msgspec
from sqlalchemy import select
from sqlalchemy.engine import Connection

from airflow_lineage_mapping.event.access import decode, encode
from airflow_lineage_mapping.event.masking import mask_event
from airflow_lineage_mapping.problems import Problem, UserError
from airflow_lineage_mapping.store.db.statements import Row, among
from airflow_lineage_mapping.store.db.tables import bodies, events

log = logging.getLogger(__name__)

DAMAGED = "its row in the store is damaged"


class Bodies(dict[int, bytes]):
    """JSON by event id. Asking for a damaged one raises UserError."""

    def __init__(self) -> None:
        super().__init__()
        self.damaged: set[int] = set()

    def __missing__(self, id_: int) -> bytes:
        self.require(id_)
        raise KeyError(id_)

    def require(self, id_: int) -> bytes | None:
        """None for an event that is not stored."""
        if id_ in self.damaged:
            cause = f"Event {id_} cannot be read: {DAMAGED}."
            raise UserError(Problem(cause, "restore the store from a backup, or let it expire."))
        return self.get(id_)


def pack(delivered: bytes, emitted: bytes) -> Row:
    # The usual tables are eight times as large, and take longer to clear than they save.
    packer = zlib.compressobj(level=1, memLevel=5)
    packed = packer.compress(delivered + emitted) + packer.flush()
    return {"delivered_size": len(delivered), "packed": packed, "is_masked": True}


def event_bodies(connection: Connection, ids: Iterable[int]) -> Bodies:
    """The processed JSON of each event that is still stored and was not dropped."""
    return _read(connection, ids, emitted=False)


def leading_bodies(connection: Connection, ids: Sequence[int], most_bytes: int) -> Bodies:
    """Those that come first in ``ids``, until they fill ``most_bytes``."""
    query = select(bodies.c.id, bodies.c.delivered_size).where(among(bodies.c.id, ids))
    sizes = {id_: size for id_, size in connection.execute(query) if isinstance(size, int)}
    starts = accumulate((sizes.get(id_, 0) for id_ in ids), initial=0)
    fitting = [id_ for id_, start in zip(ids, starts, strict=False) if start < most_bytes]
    return event_bodies(connection, fitting)


def raw_bodies(connection: Connection, ids: Iterable[int]) -> Bodies:
    """The JSON of each event as it arrived, with secrets masked."""
    return _read(connection, ids, emitted=True)


def _read(connection: Connection, ids: Iterable[int], *, emitted: bool) -> Bodies:
    query = select(events.c.id, bodies.c.delivered_size, bodies.c.packed, bodies.c.is_masked)
    query = query.select_from(events.outerjoin(bodies, bodies.c.id == events.c.id))
    # The driver's own values: a damaged one may not even be of the column's type.
    result: Any = connection.execute(query.where(among(events.c.id, ids)).order_by(events.c.id))
    found = Bodies()
    with closing(result):
        for id_, size, packed, is_masked in result.cursor:
            try:
                # Only unpacking all of it tests the checksum.
                both = zlib.decompress(packed)
                decode(both[size:], type=msgspec.Raw)
            except (zlib.error, TypeError, ValueError, msgspec.DecodeError):
                found.damaged.add(id_)
                continue
            if emitted or size:
                body = both[size:] if emitted else both[:size]
                found[id_] = body if is_masked else _masked(body)
    if found.damaged:
        _report(connection, found.damaged)
    return found


def _masked(body: bytes) -> bytes:
    mask_event(event := decode(body))
    return encode(event)


def _report(connection: Connection, damaged: set[int]) -> None:
    known: set[int] = connection.get_execution_options().get("damaged_events", set())
    for id_ in sorted(damaged - known):
        log.warning("Event %d is left out: %s.", id_, DAMAGED)
    known |= damaged
