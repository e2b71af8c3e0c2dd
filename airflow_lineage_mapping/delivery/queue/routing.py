"""Decide which destinations an event is queued for, and in which lane."""

from __future__ import annotations

from collections.abc import Sequence

from sqlalchemy.engine import Connection

from airflow_lineage_mapping.config import Config
from airflow_lineage_mapping.config.destinations import Destination
from airflow_lineage_mapping.delivery.profiles import PROFILES, history
from airflow_lineage_mapping.delivery.profiles.rollup import dag_run_above
from airflow_lineage_mapping.event.access import (
    Event,
    datasets,
    decode,
    identity,
    job_type,
    parent_run_id,
    run_facet,
    run_id,
)
from airflow_lineage_mapping.event.facets import TASK
from airflow_lineage_mapping.store.db.bodies import event_bodies
from airflow_lineage_mapping.store.db.types import key_of
from airflow_lineage_mapping.store.queues import outbox

Stored = Sequence[tuple[int, Event]]


def enqueue(connection: Connection, config: Config, stored: Stored) -> None:
    """Call this in the transaction that stores the events, once they are in it."""
    for name, destination in config.destinations.items():
        enqueue_for(connection, name, destination, stored)


def enqueue_for(connection: Connection, name: str, destination: Destination, stored: Stored) -> int:
    """Queue what one destination takes of these events, and say how many that is."""
    taken = select_for(connection, destination, stored)
    if destination.level == "dag":
        # An end that is queued again replaces one that has not left yet.
        outbox.withdraw(connection, name, [id_ for id_, _ in taken])
    outbox.add(connection, [_addition(name, id_, event) for id_, event in taken])
    return len(taken)


def select_for(connection: Connection, destination: Destination, stored: Stored) -> Stored:
    if destination.level == "dag":
        stored = _dag_level(connection, stored)
    return [(id_, event) for id_, event in stored if _takes(destination, event)]


def _dag_level(connection: Connection, stored: Stored) -> Stored:
    """Leave out what runs within a DAG. Lineage that comes late brings the DAG's end back."""
    kept: dict[int, Event] = {}
    latest_lineage: dict[str, int] = {}
    for id_, event in stored:
        dag_run = dag_run_above(connection, event)
        if dag_run is None and not run_facet(event, TASK).get("taskId"):
            kept[id_] = event
        elif dag_run and _may_complete_lineage(event):
            latest_lineage[dag_run] = id_
    ends = history.last_ends(connection, latest_lineage) if latest_lineage else {}
    overtaken = [end for dag_run, end in ends.items() if end < latest_lineage[dag_run]]
    if overtaken:
        kept |= {id_: decode(body) for id_, body in event_bodies(connection, overtaken).items()}
    return sorted(kept.items())


def _may_complete_lineage(event: Event) -> bool:
    # Other producers than Airflow may have named their datasets in earlier events only.
    has_lineage = any(datasets(event)) or job_type(event) not in ("TASK", "QUERY")
    return event.get("eventType") == "COMPLETE" and has_lineage


def _takes(destination: Destination, event: Event) -> bool:
    wanted, profile = destination.filter, PROFILES[destination.profile]
    if "job" not in event and (profile.runs_only or wanted.job or wanted.namespace):
        return False
    if wanted.job and not wanted.job.fullmatch(event["job"]["name"]):
        return False
    if wanted.namespace and not wanted.namespace.fullmatch(event["job"]["namespace"]):
        return False
    if wanted.job_types is not None and (job_type(event) or "").upper() not in wanted.job_types:
        return False
    types = profile.event_types if wanted.event_types is None else wanted.event_types
    becomes_run = profile.makes_a_run_of(event)
    return types is None or ("COMPLETE" if becomes_run else event.get("eventType")) in types


def _addition(destination: str, event_id: int, event: Event) -> outbox.Addition:
    # Events without a run keep their order within their job or dataset.
    lane = run_id(event) or str(key_of(*identity(event.get("job") or event["dataset"])))
    is_start = event.get("eventType") == "START"
    return outbox.Addition(destination, event_id, lane, parent_run_id(event), is_start)
