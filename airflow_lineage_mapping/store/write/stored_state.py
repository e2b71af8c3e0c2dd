"""The pipeline's memory for one batch of events, saved in the transaction that stores them."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from sqlalchemy.engine import Connection

from airflow_lineage_mapping.definitions.registry import Canonical
from airflow_lineage_mapping.event.access import decode
from airflow_lineage_mapping.pipeline.state import Memory
from airflow_lineage_mapping.store.db.database import Store
from airflow_lineage_mapping.store.db.statements import delete_among, upsert
from airflow_lineage_mapping.store.db.tables import memory
from airflow_lineage_mapping.store.db.types import key_of
from airflow_lineage_mapping.store.write.redefinitions import GraphRegistry, Mapped


class StoredMemory(Memory):
    def __init__(
        self, store: Store, canonical: Canonical = lambda id_: id_, mapped: Mapped = lambda _: None
    ) -> None:
        self.definitions: GraphRegistry
        super().__init__(GraphRegistry(store, canonical, mapped))
        self._lasting: dict[str, bool] = {}

    def prefetch(self, keys: Iterable[str]) -> None:
        """Load in one query what would otherwise cost a round trip each."""
        wanted = {key_of(key): key for key in keys if key not in self._values}
        if wanted:
            rows = self.definitions.lookups.rows("key, value", memory.c.key, wanted)
            found = {wanted[number]: decode(value) for number, value in rows}
            self._values.update(dict.fromkeys(wanted.values()) | found)

    def recall(self, key: str) -> Any:
        if key not in self._values:
            self.prefetch([key])
        return self._values[key]

    def remember(self, key: str, value: Any, *, lasting: bool = False) -> None:
        self._values[key] = value
        self._lasting[key] = lasting

    def close(self) -> None:
        """For a memory that was only read."""
        self.definitions.close()

    def save(self, connection: Connection) -> None:
        """Write what changed. Raises if a recall failed: the batch was then enriched wrongly."""
        self.definitions.save(connection)
        now = datetime.now(UTC)
        rows = [
            {"key": key_of(key), "value": self._values[key], "expires_from": None if lasts else now}
            for key, lasts in self._lasting.items()
        ]
        upsert(connection, memory, [row for row in rows if row["value"] is not None])
        delete_among(connection, memory.c.key, (row["key"] for row in rows if row["value"] is None))
        self._lasting.clear()
