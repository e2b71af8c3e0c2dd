"""Decide which destinations an event is queued for, and in which lane."""

from __future__ import annotations

from collections.abc import Sequence

from sqlalchemy.engine import Connection

from airflow_lineage_mapping.config import Config
from airflow_lineage_mapping.config.destinations import Filter
from airflow_lineage_mapping.events import Event, identity, job_type, parent_run_id, run_id
from airflow_lineage_mapping.store import outbox
from airflow_lineage_mapping.store.columns import key_of


def enqueue(connection: Connection, config: Config, stored: Sequence[tuple[int, Event]]) -> None:
    """Call this in the transaction that stores the events."""
    for name, destination in config.destinations.items():
        taken = [(id_, event) for id_, event in stored if _passes(destination.filter, event)]
        outbox.add(connection, [_addition(name, *pair) for pair in taken])


def _passes(wanted: Filter, event: Event) -> bool:
    namespace, name = identity(event["job"]) if "job" in event else (None, None)
    for pattern, text in ((wanted.job, name), (wanted.namespace, namespace)):
        if pattern and (text is None or not pattern.fullmatch(text)):
            return False
    if wanted.job_types is not None and (job_type(event) or "").upper() not in wanted.job_types:
        return False
    return wanted.event_types is None or event.get("eventType") in wanted.event_types


def _addition(destination: str, event_id: int, event: Event) -> outbox.Addition:
    # Events without a run keep their order within their job or dataset.
    lane = run_id(event) or str(key_of(*identity(event.get("job") or event["dataset"])))
    is_start = event.get("eventType") == "START"
    return outbox.Addition(destination, event_id, lane, parent_run_id(event), is_start)
