"""Record each statement that a task sends through a database driver.

To add a driver, describe it as a ``Driver``, wrap its classes with ``dbapi.observe_classes``, and
name the function that does so in ``_PATCHES``. That function is loaded when the driver is.
"""

from __future__ import annotations

from functools import cache, partial
from importlib import import_module
from typing import Any

from airflow_lineage_mapping.observe.drivers import unknown
from airflow_lineage_mapping.observe.drivers.connections import Sessions
from airflow_lineage_mapping.observe.imports import when_imported
from airflow_lineage_mapping.observe.recorder import Recorder

_PATCHES = {
    "psycopg2": "postgres.psycopg2",
    "psycopg2.extras": "postgres.psycopg2_extras",
    "psycopg": "postgres.psycopg",
    "sqlite3": "sqlite.sqlite3",
    "duckdb": "duckdb.duckdb",
    "pymysql": "mysql.pymysql",
    "MySQLdb.cursors": "mysql.mysqlclient_cursors",
    "MySQLdb.connections": "mysql.mysqlclient_connections",
    "snowflake.connector": "warehouses.snowflake",
    "redshift_connector": "warehouses.redshift",
    "trino.dbapi": "warehouses.trino",
    "databricks.sql.client": "warehouses.databricks",
    "oracledb": "warehouses.oracle",
    "pymssql": "mssql.pymssql",
    "google.cloud.bigquery": "bigquery.bigquery",
}


@cache
def install() -> None:
    for module, patch in _PATCHES.items():
        when_imported(module, partial(_load_and_patch, patch))
    unknown.install(known=_PATCHES)


def start(recording: Recorder, task_instance: Any) -> None:
    recording.sessions = Sessions(recording)
    unknown.start(recording, task_instance)


def finish(recording: Recorder, task_instance: Any) -> None:
    unknown.finish(recording)
    if recording.sessions:
        recording.sessions.finish()
    recording.sessions = None


def load_patches() -> None:
    for patch in _PATCHES.values():
        _loaded(patch)


def _load_and_patch(patch: str, module: Any) -> None:
    _loaded(patch)(module)


def _loaded(patch: str) -> Any:
    file, function = patch.split(".")
    return getattr(import_module(f"{__package__}.{file}"), function)
