"""Turn a stored event into what one destination is sent.

Without a profile, a level or a namespace, the stored bytes go out as they are. An event that
cannot be shaped is refused, so that it is set aside with the reason and blocks nothing.
"""

from __future__ import annotations

from sqlalchemy.exc import SQLAlchemyError

from airflow_lineage_mapping.config.destinations import Destination
from airflow_lineage_mapping.delivery.failures import Refused, reason_of
from airflow_lineage_mapping.delivery.profiles import PROFILES
from airflow_lineage_mapping.delivery.profiles.jobs import as_completed_run, job_references
from airflow_lineage_mapping.delivery.profiles.limits import shed_to
from airflow_lineage_mapping.delivery.profiles.parcel import Parcel
from airflow_lineage_mapping.delivery.rollup import roll_up
from airflow_lineage_mapping.events import Event, decode, encode, is_terminal, job_type
from airflow_lineage_mapping.store import Store


class Shaper:
    def __init__(self, destination: Destination, store: Store) -> None:
        self._destination, self._store = destination, store
        self._profile = PROFILES[destination.profile]
        self._rolls_up = destination.level == "dag"
        self._changes_events = destination.profile or destination.job_namespace or self._rolls_up

    def shape(self, event_id: int, body: bytes) -> list[bytes]:
        """The bodies to send, in order: nearly always one."""
        if not self._changes_events:
            return [body]
        try:
            return [
                encode(event) for event in self._shape(Parcel(decode(body), event_id, self._store))
            ]
        except (Refused, SQLAlchemyError):
            raise
        except Exception as error:
            raise Refused(f"the event could not be shaped: {reason_of(error)}") from None

    def _shape(self, parcel: Parcel) -> list[Event]:
        event = parcel.event
        if self._profile.runs_only and "run" not in event:
            if "job" not in event:
                return []
            as_completed_run(event)
        if self._rolls_up and "run" in event and job_type(event) == "DAG" and is_terminal(event):
            with self._store.read() as connection:
                roll_up(connection, event)
        if self._destination.job_namespace:
            for job in job_references(event):
                job["namespace"] = self._destination.job_namespace
        for step in self._profile.steps:
            step(parcel)
            if parcel.is_withheld:
                return []
        if self._profile.max_bytes:
            shed_to(event, self._profile.max_bytes)
        return [*parcel.before, event]
