"""Turn a stored event into what one destination is sent."""

from __future__ import annotations

from airflow_lineage_mapping.config.destinations import Destination
from airflow_lineage_mapping.store import Store


class Shaper:
    def __init__(self, destination: Destination, store: Store) -> None:
        self._destination, self._store = destination, store

    def shape(self, event_id: int, body: bytes) -> list[bytes]:
        return [body]
