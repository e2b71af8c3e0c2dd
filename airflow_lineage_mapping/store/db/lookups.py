"""Read rows by key while a batch is processed, over one connection that opens when it is needed.

The pipeline goes on after a stage fails. So a failure is kept, and raised again before the batch
is stored: its events were enriched without what the store knows.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from sqlalchemy.engine import Connection
from sqlalchemy.exc import SQLAlchemyError

from airflow_lineage_mapping.store.db.database import Store


class Lookups:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._connection: Connection | None = None
        self._failure: SQLAlchemyError | None = None

    def rows(self, columns: str, by: Any, keys: Iterable[int]) -> list[Any]:
        """These columns of the rows that have one of the keys in the column ``by``."""
        self.require_success()
        # This runs for most events, and building a statement costs more than running it.
        listed = ",".join(map(str, keys))
        query = f"SELECT {columns} FROM {by.table.name} WHERE {by.name} IN ({listed})"
        try:
            self._connection = self._connection or self._store.engine.connect()
            return list(self._connection.exec_driver_sql(query))
        except SQLAlchemyError as error:
            self._failure = error
            raise

    def require_success(self) -> None:
        if self._failure:
            raise self._failure

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None
