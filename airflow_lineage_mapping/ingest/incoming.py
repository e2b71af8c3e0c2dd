"""A prepared event on its way to intake, with the forms in which the store knows and keeps it."""

from __future__ import annotations

from airflow_lineage_mapping.event.access import Event, encode
from airflow_lineage_mapping.pipeline.normalize import digest


class Incoming:
    """Make it right after the event is read, while that is still in the CPU's cache."""

    def __init__(self, event: Event) -> None:
        #: The pipeline changes it in place.
        self.event = event
        self.digest = digest(event)
        self.raw = encode(event)
