"""Recognise the events that this very store exported, which must not be stored and sent again.

The store knows an event by its form on arrival, and an export holds the form after enrichment.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.engine import Connection

from airflow_lineage_mapping.event.access import (
    Event,
    datasets,
    decode,
    facet,
    identity,
    parse_time,
    run_id,
)
from airflow_lineage_mapping.event.facets import ASSET
from airflow_lineage_mapping.ingest.incoming import Incoming
from airflow_lineage_mapping.pipeline.normalize import digest, normalize
from airflow_lineage_mapping.store.db.bodies import event_bodies, raw_bodies
from airflow_lineage_mapping.store.db.statements import among
from airflow_lineage_mapping.store.db.tables import events


def without_own_exports(connection: Connection, batch: Sequence[Incoming]) -> list[Incoming]:
    stored = _stored_at(connection, [one.event for one in batch])

    def is_export(new: Incoming) -> bool:
        return any(_is_export_of(connection, new, at) for at in stored.get(_moment(new.event), ()))

    return [one for one in batch if not is_export(one)]


_Moment = tuple[str | None, datetime]


def _moment(event: Event) -> _Moment:
    return run_id(event) or _job_name(event), parse_time(event["eventTime"])


def _job_name(event: Event) -> str | None:
    return event["job"]["name"] if "job" in event else None


def _stored_at(connection: Connection, batch: Sequence[Event]) -> dict[_Moment, list[int]]:
    row = events.c
    conditions = [among(row.run_id, set(filter(None, map(run_id, batch))))]
    if times := {_moment(event)[1] for event in batch if not run_id(event)}:
        conditions.append(row.time.in_(times) & row.run_id.is_(None))
    found = defaultdict(list)
    for condition in conditions:
        query = select(row.id, row.run_id, row.job_name, row.time).where(condition)
        for id_, run, job, time in connection.execute(query):
            found[run or job, time].append(id_)
    return found


def _is_export_of(connection: Connection, new: Incoming, id_: int) -> bool:
    event, body = new.event, event_bodies(connection, [id_]).get(id_)
    if not body or (stored := decode(body)).get("eventType") != event.get("eventType"):
        return False
    if "job" not in event and identity(event["dataset"]) != identity(
        stored.get("dataset") or stored["job"]
    ):
        return False
    # Rules may have changed since the export, so an event that was mapped need not be equal.
    if _is_mapped(event) and not _is_mapped(decode(raw_bodies(connection, [id_])[id_])):
        return True
    return digest(normalize(stored)) == new.digest


def _is_mapped(event: Event) -> bool:
    return any(facet(owner, ASSET) for owner in (event.get("job"), *datasets(event)))
