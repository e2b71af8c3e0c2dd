"""PyMySQL and mysqlclient."""

from __future__ import annotations

from typing import Any
from weakref import WeakKeyDictionary

from airflow_lineage_mapping.event.namespaces import server
from airflow_lineage_mapping.event.observation import Connection
from airflow_lineage_mapping.observe.drivers import dbapi
from airflow_lineage_mapping.observe.drivers.driver import Driver
from airflow_lineage_mapping.observe.patching import Call, wrap

#: mysqlclient's connections do not say what they were opened with.
_opened: WeakKeyDictionary[Any, Call] = WeakKeyDictionary()


def _connection(host: object, port: object, database: Any) -> Connection:
    name = database.decode() if isinstance(database, bytes) else database
    return Connection("mysql", server("mysql", host or "localhost", port), name or None)


def _describe_mysqlclient(raw: Any) -> Connection:
    call = _opened[raw]
    return _connection(call.argument(0, "host"), raw.port, call.argument(3, "database", "db"))


_PYMYSQL = Driver(
    lambda raw: _connection(raw.host, raw.port, raw.db),
    "%",
    autocommits=lambda raw: raw.get_autocommit(),
    ddl_commits=True,
)
_MYSQLCLIENT = _PYMYSQL._replace(describe=_describe_mysqlclient)


def pymysql(module: Any) -> None:
    cursors = module.cursors
    dbapi.observe_classes(_PYMYSQL, None, cursors.Cursor, cursors.SSCursor)
    _observe_connection(_PYMYSQL, module.connections.Connection)


def mysqlclient_cursors(module: Any) -> None:
    mixins = (module.CursorStoreResultMixIn, module.CursorUseResultMixIn)
    dbapi.observe_classes(_MYSQLCLIENT, None, module.BaseCursor, *mixins)


def mysqlclient_connections(module: Any) -> None:
    for name in ("commit", "rollback", "select_db"):  # they are its base class's, which is in C
        setattr(module.Connection, name, getattr(module.Connection, name))
    wrap(module.Connection, "__init__", dbapi.remembering(_opened))
    _observe_connection(_MYSQLCLIENT, module.Connection)


def _observe_connection(driver: Driver, connection: type) -> None:
    """A connection's own ways to send a statement."""
    direct = driver._replace(connection_of=lambda raw: raw, columns=lambda raw: ())
    dbapi.observe_classes(driver, connection)
    wrap(connection, "begin", dbapi.executing(direct, lambda call: ("BEGIN", None)))
    use = dbapi.executing(direct, lambda call: (f"USE `{call.argument(1, 'db')}`", None))
    wrap(connection, "select_db", use)
    wrap(connection, "query", dbapi.outside_cursors(dbapi.executing(direct)))
