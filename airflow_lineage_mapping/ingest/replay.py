"""Queue stored events again, as they are or as today's rules would make them.

Each batch is one transaction under the "process" lock, so a relay may run meanwhile, and a replay
that is interrupted has lost nothing.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from sqlalchemy import select

from airflow_lineage_mapping.batches import batched
from airflow_lineage_mapping.config import Config
from airflow_lineage_mapping.delivery.profiles.history import last_ends
from airflow_lineage_mapping.delivery.queue.routing import enqueue_for, select_for
from airflow_lineage_mapping.pipeline.exclusion import Exclusion
from airflow_lineage_mapping.store import Store
from airflow_lineage_mapping.store.db.bodies import event_bodies
from airflow_lineage_mapping.store.db.statements import among
from airflow_lineage_mapping.store.db.tables import events
from airflow_lineage_mapping.store.queues import outbox

BATCH = 200


def batches(ids: Sequence[int]) -> Iterator[Sequence[int]]:
    return batched(ids, BATCH)


def requeue(
    store: Store, config: Config, name: str, ids: Sequence[int], source: str | None = None
) -> int:
    """Queue events for a destination, in place of their entries there and in ``source``'s queue."""
    count, exclusion = 0, Exclusion(config)
    for batch in batches(ids):
        with store.lock("process"), store.write() as connection:
            bodies = event_bodies(connection, batch)
            stored = list(exclusion.of_events(bodies))
            for queue in {name, source or name}:
                outbox.withdraw(connection, queue, set(batch) - bodies.damaged)
            count += enqueue_for(connection, name, config.destinations[name], stored)
    return count


def taken(store: Store, config: Config, name: str, ids: Sequence[int]) -> list[int]:
    """The events that ``requeue`` would queue."""
    found: dict[int, None] = {}
    exclusion = Exclusion(config)
    for batch in batches(ids):
        with store.read() as connection:
            stored = list(exclusion.of_events(event_bodies(connection, batch)))
            chosen = select_for(connection, config.destinations[name], stored)
        found |= dict.fromkeys(id_ for id_, _ in chosen)
    return list(found)


def with_their_runs_ends(store: Store, name: str, ids: Sequence[int]) -> list[int]:
    """A START that arrives after its run's end would leave that run open in the catalog."""
    with store.read() as connection:
        runs = connection.scalars(select(events.c.run_id).where(among(events.c.id, ids)))
        ends = set(last_ends(connection, set(filter(None, runs))).values())
        # An end that was refused or discarded is not sent unasked.
        held = outbox.reasons(connection, name, set_aside=True)
        given_up = select(outbox.discards.c.event_id).where(outbox.discards.c.destination == name)
        return sorted({*ids, *ends.difference(held, connection.scalars(given_up))})


def discard(store: Store, name: str, ids: Collection[int]) -> int:
    with store.write() as connection:
        return outbox.discard(connection, name, ids)


def describe(store: Store, ids: Collection[int]) -> list[tuple[Any, ...]]:
    """Each event's id, time, type, job name and run id."""
    query = select(events.c.id, events.c.time, events.c.type, events.c.job_name, events.c.run_id)
    with store.read() as connection:
        rows = connection.execute(query.where(among(events.c.id, ids)).order_by(events.c.id))
        return [tuple(row) for row in rows]
