"""Open an Airflow connection for a scan, under the namespace that its tasks' events have."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from airflow_lineage_mapping.definitions.scan.database import Database, cannot_connect
from airflow_lineage_mapping.problems import Problem, UserError
from airflow_lineage_mapping.provider.context.embedded_databases import connection_of
from airflow_lineage_mapping.provider.credentials import get_connection, known_secrets
from airflow_lineage_mapping.sql import dialect_for


@contextmanager
def open_connection(conn_id: str) -> Iterator[Database]:
    try:
        connection = get_connection(conn_id)
    except Exception as error:
        cause = f"Airflow cannot give the connection {conn_id} ({type(error).__name__})."
        raise UserError(Problem(cause, 'check its id with "airflow connections list".')) from None
    try:
        database = _open(connection)
    except Exception as error:
        secrets = [connection.password or "", *known_secrets()]
        raise UserError(cannot_connect(error, secrets)) from None
    try:
        yield database
    finally:
        database.connection.close()
        if database.engine:
            database.engine.dispose()


def _open(connection: Any) -> Database:
    hook = _hook(connection)
    namespace, name = _place(hook, connection)
    database = Database(dialect_for(namespace), namespace, hook.get_conn(), name)
    # Only the inspector needs this, and many hooks come without a dialect for SQLAlchemy.
    with suppress(Exception):
        database.engine = hook.get_sqlalchemy_engine()
    return database


def _hook(connection: Any) -> Any:
    is_bigquery = dialect_for(connection.conn_type) == "bigquery"
    with warnings.catch_warnings(action="ignore"):  # Airflow 3.4 warns of its own imports here
        hook = connection.get_hook(hook_params={"use_legacy_sql": False} if is_bigquery else None)
    if not hasattr(hook, "get_sqlalchemy_engine"):
        raise TypeError(f"a connection of the type {connection.conn_type} is no SQL database")
    return hook


def _place(hook: Any, connection: Any) -> tuple[str, str | None]:
    if dialect_for(connection.conn_type) == "bigquery":
        return "bigquery", None
    if info := hook.get_openlineage_database_info(connection):
        from airflow.providers.openlineage.sqlparser import SQLParser

        return SQLParser.create_namespace(info), info.database
    port = f":{connection.port}" if connection.port else ""
    address = f"{connection.conn_type}://{connection.host}{port}"
    return connection_of(hook).get("namespace", address), connection.schema
