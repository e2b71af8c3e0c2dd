"""Make the store's tables, or bring them up to this release's."""

from __future__ import annotations

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from sqlalchemy import MetaData

from airflow_lineage_mapping.store import tables
from airflow_lineage_mapping.store.statements import insert_missing

if TYPE_CHECKING:
    from airflow_lineage_mapping.store.database import Store


def all_tables() -> MetaData:
    if find_spec("airflow_lineage_mapping.store.outbox"):
        import_module("airflow_lineage_mapping.store.outbox")
    return tables.metadata


def bring_up_to_date(store: Store) -> None:
    with store.lock("migrate"):
        if store.file:
            with store.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA auto_vacuum = INCREMENTAL")
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        with store.write() as connection:
            all_tables().create_all(connection)
            insert_missing(connection, tables.head, [{"id": 1, "last_event_id": 0}])
