"""Make the store's tables, or bring them up to this release's.

Only a store of an earlier release loads Alembic. To change a table, add a file to
``migrations/versions`` with the next number, raise ``REVISION``, and save a store with
``python -m tests.formats.write``.
"""

from __future__ import annotations

import threading
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Column, MetaData, PrimaryKeyConstraint, String, Table, inspect
from sqlalchemy.engine import Connection
from sqlalchemy.exc import DBAPIError
from sqlalchemy.schema import CreateIndex, CreateTable

from airflow_lineage_mapping import __version__
from airflow_lineage_mapping.problems import Problem, UserError
from airflow_lineage_mapping.store.db import tables
from airflow_lineage_mapping.store.db.engines import describe

if TYPE_CHECKING:
    from airflow_lineage_mapping.store.db.database import Store

REVISION = "0006"
# Alembic's usual table is Airflow's, when the two share a database.
VERSION_TABLE = "lineage_version"

# Between two equal indexes SQLite chooses by the order in which they were made. The migrations
# make a table's indexes in the order of their names, and these after the others.
_LATER_INDEXES = {
    "lineage_datasets_definition_key",
    "lineage_definitions_namespace_name",
    "lineage_jobs_hides_tables",
}

# Alembic keeps the migration that is under way in module variables.
_ONE_MIGRATION = threading.Lock()


def all_tables() -> MetaData:
    import_module("airflow_lineage_mapping.store.queues.outbox")
    return tables.metadata


def bring_up_to_date(store: Store) -> None:
    if _is_current(store):
        return
    with store.lock("migrate"):
        if _is_current(store):
            return
        if store.file:
            with store.engine.connect() as connection:
                # These stay with the file. The first works only before anything is written.
                connection.exec_driver_sql("PRAGMA auto_vacuum = INCREMENTAL")
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        with _ONE_MIGRATION, store.write() as connection:
            if not inspect(connection).has_table(VERSION_TABLE):
                _create(connection)
                return
            _upgrade(connection)
            # The graph is derived from what runs reported, so a migration need not convert it.
            import_module("airflow_lineage_mapping.store.write.graph").rebuild(connection)


def _is_current(store: Store) -> bool:
    found = None
    # If it fails for any other reason than a missing table, so will the migration.
    with store.read() as connection, suppress(DBAPIError):
        found = connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()
    if found and found > REVISION:
        cause = (
            f"The store at {describe(store.engine.url)} was written by a newer release of"
            f" airflow-lineage-mapping (schema {found}). This is {__version__} (schema {REVISION})."
        )
        raise UserError(Problem(cause, "upgrade the package here too, or use another store."))
    return found == REVISION


def _create(connection: Connection) -> None:
    """Make what the migrations would make of an empty database. A test compares the two."""
    version = Table(
        VERSION_TABLE,
        MetaData(),
        Column("version_num", String(32), nullable=False),
        PrimaryKeyConstraint("version_num", name=f"{VERSION_TABLE}_pkc"),
    )
    for table in (version, *all_tables().tables.values()):
        connection.execute(CreateTable(table))
        for index in sorted(table.indexes, key=lambda i: (i.name in _LATER_INDEXES, str(i.name))):
            connection.execute(CreateIndex(index))
    connection.execute(tables.head.insert(), {"id": 1, "last_event_id": 0})
    connection.execute(version.insert(), {"version_num": REVISION})


def _upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    settings = Config(attributes={"connection": connection})
    folder = Path(__file__).with_name("migrations")
    settings.set_main_option("script_location", str(folder).replace("%", "%%"))
    command.upgrade(settings, REVISION)
