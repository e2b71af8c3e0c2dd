"""Event in, event out: one identity and one place for every asset."""

from __future__ import annotations

from airflow_lineage_mapping.config import Config
from airflow_lineage_mapping.events import Event
from airflow_lineage_mapping.memory import Memory


class Mapper:
    def __init__(self, config: Config) -> None:
        self.config = config

    def map(self, event: Event, memory: Memory) -> Event | None:
        return event

    def exclude(self, event: Event) -> Event | None:
        return event
