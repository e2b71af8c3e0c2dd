"""How each destination's delivery stands, read from the store."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from datetime import datetime

from airflow_lineage_mapping.config import Config
from airflow_lineage_mapping.store import Store, outbox


@dataclass(frozen=True)
class DestinationStatus:
    name: str
    pending: int = 0
    delivered: int = 0
    set_aside: int = 0
    oldest_pending_at: datetime | None = None
    last_error: str | None = None
    last_error_at: datetime | None = None
    last_success_at: datetime | None = None
    waiting_for: str | None = None
    """The Airflow connection whose secret the relay lacks."""
    is_local: bool = False
    is_configured: bool = True
    """False for a name that has left the configuration while events were queued for it."""


def destination_status(store: Store, config: Config) -> list[DestinationStatus]:
    statuses = []
    with store.read() as connection:
        counts = outbox.counts(connection)
        for name in dict.fromkeys([*config.destinations, *sorted(name for name, _ in counts)]):
            destination = config.destinations.get(name)
            delivered, progress = outbox.progress_of(connection, name)
            pending = counts.get((name, False), 0)
            if not pending:
                progress.waiting_for = None
            status = DestinationStatus(
                name,
                pending,
                delivered,
                set_aside=counts.get((name, True), 0),
                oldest_pending_at=outbox.oldest_pending_at(connection, name) if pending else None,
                is_local=destination is not None and destination.is_local,
                is_configured=destination is not None,
                **asdict(progress),
            )
            statuses.append(status)
    return statuses
