"""pymssql. Its classes cannot be changed, so its connection is wrapped and makes our cursors."""

from __future__ import annotations

import re
from typing import Any

from airflow_lineage_mapping.event.namespaces import server
from airflow_lineage_mapping.event.observation import Connection
from airflow_lineage_mapping.observe.drivers import dbapi, unknown
from airflow_lineage_mapping.observe.drivers.driver import Driver
from airflow_lineage_mapping.observe.patching import Call, Function, after, wrap


def _describe(raw: Any) -> Connection:
    call = raw._opened_with
    address = str(call.kwargs.get("host") or call.argument(0, "server") or "localhost")
    host, *port = re.split("[:,]", address.partition("\\")[0])
    namespace = server("mssql", host, port[0] if port else call.kwargs.get("port"))
    return Connection("tsql", namespace, call.argument(3, "database") or None)


_DRIVER = Driver(
    _describe,
    "%",
    autocommits=lambda raw: raw.autocommit_state,
    connection_of=lambda cursor: cursor._wrapper,
)


def pymssql(module: Any) -> None:
    cursor_class = dbapi.stand_in(
        module.Cursor, "execute executemany callproc fetchone fetchmany fetchall __next__"
    )

    class Wrapped:
        def __init__(self, raw: Any, call: Call) -> None:
            vars(self).update(_raw=raw, _opened_with=call)

        @property  # type: ignore[misc]
        def __class__(self) -> Any:  # so that isinstance holds
            return module.Connection

        def __getattr__(self, name: str) -> Any:
            return getattr(self._raw, name)

        def __setattr__(self, name: str, value: Any) -> None:
            setattr(self._raw, name, value)

        def __enter__(self) -> Any:
            self._raw.__enter__()
            return self

        def __exit__(self, *error: Any) -> Any:
            return self._raw.__exit__(*error)

        def cursor(self, as_dict: bool | None = None) -> Any:
            plain = self._raw.cursor(as_dict)
            cursor = cursor_class(self._raw, self.as_dict if as_dict is None else as_dict)
            cursor.arraysize, cursor._wrapper = plain.arraysize, self
            return cursor

        def commit(self) -> None:
            self._raw.commit()

        def rollback(self) -> None:
            self._raw.rollback()

        def bulk_copy(self, *args: Any, **kwargs: Any) -> Any:
            return self._raw.bulk_copy(*args, **kwargs)

    def wrapping(original: Function) -> Function:
        return lambda *args, **kwargs: Wrapped(original(*args, **kwargs), Call(args, kwargs))

    dbapi.observe_classes(_DRIVER, Wrapped, cursor_class)
    wrap(cursor_class, "__next__", dbapi.fetching(_DRIVER, dbapi.take_row))
    wrap(Wrapped, "bulk_copy", after(lambda *_: unknown.report("pymssql's bulk_copy()")))
    wrap(module, "connect", wrapping)
