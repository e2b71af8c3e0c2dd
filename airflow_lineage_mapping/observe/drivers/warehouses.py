"""Snowflake, Redshift, Trino, Databricks and Oracle, named as their Airflow providers name them.

Where a driver's other ways to fetch go through one method, only that one is wrapped.
"""

from __future__ import annotations

from typing import Any
from weakref import WeakKeyDictionary

from airflow_lineage_mapping.event.gap import Gap
from airflow_lineage_mapping.event.namespaces import redshift_namespace, server, snowflake_account
from airflow_lineage_mapping.event.observation import Connection
from airflow_lineage_mapping.observe.drivers import dbapi, unknown
from airflow_lineage_mapping.observe.drivers.driver import Driver
from airflow_lineage_mapping.observe.imports import when_imported
from airflow_lineage_mapping.observe.patching import Call, Function, after, wrap

_STAGED_FRAME = Gap(
    "write_pandas() loads a frame through a stage, where its columns are not followed.",
    "Name the sources in the task, with airflow_lineage_mapping.declare.columns().",
)
_autocommits: WeakKeyDictionary[Any, bool] = WeakKeyDictionary()


def _path(schema: str | None) -> tuple[str, ...]:
    return (schema,) if schema else ()


def snowflake(module: Any) -> None:
    def describe(raw: Any) -> Connection:
        named = raw.host if ".snowflakecomputing." in raw.host else raw.account
        namespace = f"snowflake://{snowflake_account(named)}"
        return Connection("snowflake", namespace, raw.database, _path(raw.schema))

    def autocommits(raw: Any) -> bool:
        return _autocommits.get(raw, raw._session_parameters.get("AUTOCOMMIT", True))

    def switching(original: Function) -> Function:
        def autocommit(raw: Any, mode: bool) -> None:
            original(raw, mode)
            _autocommits[raw] = mode

        return autocommit

    driver = Driver(describe, "%?:", autocommits, ddl_commits=True)
    cursors = {module.cursor.SnowflakeCursor, module.DictCursor}
    for cursor in {base for one in cursors for base in one.__mro__ if "execute" in vars(base)}:
        dbapi.observe_sending(driver, cursor)
        wrap(cursor, "fetch_pandas_all fetch_arrow_all", dbapi.fetching(driver, dbapi.take_frame))
        wrap(cursor, "fetch_pandas_batches fetch_arrow_batches", dbapi.unsampled(driver))
    for cursor in cursors:
        wrap(cursor, "fetchone", dbapi.fetching(driver, dbapi.take_row))
    wrap(module.SnowflakeConnection, "autocommit", switching)
    staging = after(lambda recording, call: recording.add_gap(_STAGED_FRAME))
    when_imported("snowflake.connector.pandas_tools", lambda m: wrap(m, "write_pandas", staging))


def redshift(module: Any) -> None:
    opened: WeakKeyDictionary[Any, Call] = WeakKeyDictionary()

    def describe(raw: Any) -> Connection:
        call = opened[raw]
        namespace = redshift_namespace(call.argument(3, "host"), call.argument(4, "port"))
        return Connection(
            "redshift", namespace, call.argument(2, "database"), (), call.argument(0, "user")
        )

    driver = Driver(
        describe,
        "%?:",
        in_transaction=lambda raw: raw.in_transaction,
        connection_of=lambda cursor: cursor._c,  # its public name warns
    )
    wrap(module.Connection, "__init__", dbapi.remembering(opened))
    dbapi.observe_sending(driver, module.Cursor)
    wrap(module.Cursor, "__next__", dbapi.fetching(driver, dbapi.take_row))
    dbapi.observe_classes(driver, module.Connection)


def trino(module: Any) -> None:
    def describe(raw: Any) -> Connection:
        return Connection(
            "trino", server("trino", raw.host, raw.port), raw.catalog, _path(raw.schema)
        )

    driver = Driver(describe, "?", autocommits=lambda raw: raw.transaction is None)
    # Asking for the description would wait for the query.
    driver = driver._replace(
        columns=lambda c: tuple(one["name"] for one in c._query._columns or ())
    )
    dbapi.observe_sending(driver, module.Cursor)
    wrap(module.Cursor, "fetchone", dbapi.fetching(driver, dbapi.take_row))
    wrap(module.Cursor, "__iter__", dbapi.iterating(driver))
    dbapi.observe_classes(driver, module.Connection)


def databricks(module: Any) -> None:
    def describe(raw: Any) -> Connection:
        session = raw.session
        namespace = f"databricks://{session.host.removeprefix('https://').rstrip('/')}"
        return Connection("databricks", namespace, session.catalog, _path(session.schema))

    driver = Driver(
        describe, "%?:", autocommits=lambda raw: getattr(raw.session, "_autocommit", True)
    )
    dbapi.observe_classes(driver, module.Connection, module.Cursor)
    wrap(module.Cursor, "__iter__", dbapi.iterating(driver))
    wrap(module.Cursor, "fetchall_arrow fetchmany_arrow", dbapi.fetching(driver, dbapi.take_frame))


def oracle(module: Any) -> None:
    def describe(raw: Any) -> Connection:
        address = module.ConnectParams()
        address.parse_connect_string(raw.dsn)
        host, port, service = (
            value[0] if isinstance(value, list) else value
            for value in (address.host, address.port, address.service_name or address.sid)
        )
        schema = raw.current_schema or (raw.username or "").upper()
        return Connection("oracle", server("oracle", host, port), service, _path(schema))

    driver = Driver(describe, ":", autocommits=lambda raw: raw.autocommit, ddl_commits=True)
    dbapi.observe_classes(driver, module.Connection, module.Cursor)
    wrap(module.Cursor, "callfunc", dbapi.calling(driver))
    frames = after(lambda *_: unknown.report("python-oracledb's data frames or direct loads"))
    wrap(module.Connection, "fetch_df_all fetch_df_batches direct_path_load", frames)
    wrap(module.AsyncConnection, "cursor", after(lambda *_: unknown.report("oracledb's asyncio")))
