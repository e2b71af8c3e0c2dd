"""sqlite3, through subclasses that its ``connect`` is made to use."""

from __future__ import annotations

import os
from collections.abc import Hashable
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from weakref import WeakKeyDictionary

from airflow_lineage_mapping.event.observation import Connection
from airflow_lineage_mapping.observe.audit import on_event
from airflow_lineage_mapping.observe.drivers import dbapi, unknown
from airflow_lineage_mapping.observe.drivers.driver import Driver, embedded, working_directory
from airflow_lineage_mapping.observe.patching import Call, Function, after, see_through, wrap
from airflow_lineage_mapping.observe.recorder import Recorder

_FACTORY_AT = 5
#: What each connection was opened with, and from which directory.
_opened: WeakKeyDictionary[Any, tuple[Any, Path]] = WeakKeyDictionary()


def _describe(raw: Any) -> Connection:
    database, directory = _opened[raw]
    name = os.fsdecode(database)
    if name.startswith("file:"):
        name = "" if "mode=memory" in name else unquote(name[5:].partition("?")[0])
    return embedded("sqlite", name, directory)


def _in_transaction(raw: Any) -> bool:
    try:
        return bool(raw.in_transaction)
    except raw.ProgrammingError:  # it is closed
        return False


_DRIVER = Driver(_describe, "?:$@", in_transaction=_in_transaction)


def sqlite3(module: Any) -> None:
    methods = "execute executemany executescript"
    fetches = "fetchone fetchmany fetchall __iter__ __next__"
    cursor_class = dbapi.stand_in(module.Cursor, f"{methods} {fetches}")
    connection_class = dbapi.stand_in(module.Connection, "cursor commit rollback __exit__ backup")
    dbapi.observe_classes(_DRIVER, connection_class, cursor_class)
    wrap(cursor_class, "executescript", _running_script)
    dbapi.observe_iteration(_DRIVER, cursor_class)
    wrap(connection_class, "__exit__", _leaving)
    wrap(connection_class, "backup", after(lambda *_: unknown.report("sqlite3's backup()")))
    for name in methods.split():
        setattr(connection_class, name, _shortcut(module.Connection.cursor, cursor_class, name))

    def with_cursor_class(original: Function) -> Function:
        def cursor(raw: Any, /, factory: Any = module.Cursor) -> Any:
            return original(raw, unknown.subclass_or_gap(factory, module.Cursor, cursor_class))

        return cursor

    def with_connection_class(original: Function) -> Function:
        def connect(*args: Any, **kwargs: Any) -> Any:
            if len(args) > _FACTORY_AT:
                return original(*args, **kwargs)
            own = kwargs.get("factory", module.Connection)
            factory = unknown.subclass_or_gap(own, module.Connection, connection_class)
            raw = original(*args, **{**kwargs, "factory": factory})
            if isinstance(raw, connection_class) and isinstance(raw, Hashable):
                _opened[raw] = Call(args, kwargs).argument(0, "database"), working_directory()
            return raw

        return connect

    def connected(recording: Recorder, args: tuple[Any, ...]) -> None:
        if not isinstance(args[0], connection_class):
            unknown.report("a sqlite3 connection that was not made by sqlite3.connect()")

    wrap(connection_class, "cursor", with_cursor_class)
    wrap(module.dbapi2, "connect", with_connection_class)
    module.connect = module.dbapi2.connect
    on_event("sqlite3.connect/handle", connected)


def _shortcut(make_cursor: Function, cursor_class: type, name: str) -> Function:
    """A connection's own ``execute`` would make a plain cursor."""
    method = getattr(cursor_class, name)

    @see_through
    def shortcut(raw: Any, /, *args: Any, **kwargs: Any) -> Any:
        return method(make_cursor(raw, cursor_class), *args, **kwargs)

    shortcut.__name__ = name
    return shortcut


def _running_script(original: Function) -> Function:
    """A script starts by committing."""
    commit = dbapi.committing(lambda raw: None)
    execute = see_through(dbapi.executing(_DRIVER)(original))

    def executescript(cursor: Any, /, *args: Any, **kwargs: Any) -> Any:
        if getattr(cursor.connection, "autocommit", -1) == -1:
            commit(cursor.connection)
        return execute(cursor, *args, **kwargs)

    return executescript


def _leaving(original: Function) -> Function:
    """``with connection:`` does not go through the connection's own methods."""
    commit, rollback = dbapi.committing(original), dbapi.rolling_back(original)

    def leave(raw: Any, kind: Any, *rest: Any) -> Any:
        return (commit if kind is None else rollback)(raw, kind, *rest)

    return leave
