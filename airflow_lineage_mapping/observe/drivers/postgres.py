"""psycopg2, through subclasses that its ``connect`` is made to use, and psycopg 3."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterator, Sized
from contextlib import closing, contextmanager
from itertools import chain, islice
from typing import Any

from airflow_lineage_mapping.event.namespaces import is_redshift, redshift_namespace, server
from airflow_lineage_mapping.event.observation import Connection, Trait
from airflow_lineage_mapping.observe import recorder
from airflow_lineage_mapping.observe.drivers import connections, dbapi, unknown
from airflow_lineage_mapping.observe.drivers.driver import Answer, Catalog, Driver
from airflow_lineage_mapping.observe.patching import Call, Function, after, wrap
from airflow_lineage_mapping.observe.recorder import Recorder

_IDLE, _IN_ERROR, _LOST = 0, 3, 4
# One statement outside a transaction, which locks no table and leaves nothing behind in a pooler.
_LOOKUP = """
SELECT 'path', current_schemas(false)::text[]
UNION ALL SELECT 'columns', name || ARRAY(
    SELECT attname::text FROM pg_attribute
    WHERE attrelid = to_regclass(name) AND attnum > 0 AND NOT attisdropped ORDER BY attnum)
FROM unnest(%s::text[]) AS name
UNION ALL SELECT trait, ARRAY[nspname::text, relname::text]
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace, LATERAL (VALUES
    ('VIEW', relkind IN ('v', 'm')),
    ('PARTITION', EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid)),
    ('PARTITIONED', EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid)),
    ('TRIGGERED', EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal
        AND tgenabled IN ('O', 'A')))) AS traits (trait, holds)
WHERE holds AND relname = ANY(%s::name[]) AND relkind IN ('r', 'p', 'f', 'v', 'm')
    AND nspname NOT IN ('pg_catalog', 'information_schema') AND relpersistence <> 't'"""
_OWN_OPTIONS = {"connect_timeout": 2, "application_name": "airflow-lineage-mapping"}


def _parameters(raw: Any) -> dict[str, str]:
    info = raw.info
    return dict(info.get_parameters() if hasattr(info, "get_parameters") else info.dsn_parameters)


def _describe(raw: Any) -> Connection:
    info = raw.info
    host = "localhost" if not info.host or info.host.startswith("/") else info.host
    # PostgreSQL 18 reports the path by itself.
    named = re.findall(r"search_path=((?:\\.|\S)+)", info.options or "")
    path = info.parameter_status("search_path") or (named[-1].replace("\\", "") if named else "")
    names = [name.strip() for name in path.split(",") if name.strip()]
    schemas = tuple(name.strip('"') if name[0] == '"' else name.lower() for name in names)
    if "$user" in schemas:  # only the server knows if there is such a schema
        schemas = ()
    if is_redshift(host):
        namespace = redshift_namespace(host, info.port)
        return Connection("redshift", namespace, info.dbname, schemas, info.user)
    namespace = server("postgres", host, info.port)
    return Connection("postgres", namespace, info.dbname, schemas, info.user)


def _catalog(library: str) -> Callable[[Any], Catalog]:
    def prepare(raw: Any) -> Catalog:
        login = {**_parameters(raw), "password": raw.info.password, **_OWN_OPTIONS}
        dialect = _describe(raw).dialect

        def ask(tables: list[str], words: list[str]) -> Answer:
            with closing(sys.modules[library].connect(**login)) as own:
                own.autocommit = True
                cursor = own.cursor()
                if dialect == "redshift":  # its catalog lacks the rest
                    cursor.execute("SELECT current_schemas(false)")
                    return Answer(tuple(cursor.fetchone()[0]))
                cursor.execute(_LOOKUP, (tables, words))
                rows = cursor.fetchall()
            return Answer(
                next(tuple(names) for kind, names in rows if kind == "path"),
                [(names[0], names[1:]) for kind, names in rows if kind == "columns"],
                [(names[0], names[1], kind) for kind, names in rows if kind in Trait.__members__],
            )

        return ask

    return prepare


def _text(sql: Any, cursor: Any) -> str:
    if isinstance(sql, bytes):
        return sql.decode(errors="replace")
    return sql if isinstance(sql, str) else str(sql.as_string(cursor))


def _driver(library: str, status: Callable[[Any], int]) -> Driver:
    return Driver(
        _describe,
        "%",
        in_transaction=lambda raw: _IDLE < status(raw) < _LOST,
        is_aborted=lambda raw: status(raw) == _IN_ERROR,
        calls_functions=True,
        text=_text,
        catalog=_catalog(library),
    )


_PSYCOPG2 = _driver("psycopg2", lambda raw: raw.get_transaction_status())
_PSYCOPG = _driver("psycopg", lambda raw: raw.pgconn.transaction_status)._replace(placeholders="%$")


def psycopg2(module: Any) -> None:
    plain = module.extensions
    methods = "execute executemany callproc fetchone fetchmany fetchall __iter__ __next__"
    cursor_class = dbapi.stand_in(plain.cursor, f"{methods} copy_expert copy_from copy_to")
    connection_class = dbapi.stand_in(plain.connection, "cursor commit tpc_commit rollback reset")
    dbapi.observe_classes(_PSYCOPG2, connection_class, cursor_class)
    wrap(connection_class, "reset", dbapi.rolling_back)
    dbapi.observe_iteration(_PSYCOPG2, cursor_class)
    wrap(cursor_class, "copy_expert", _copying(lambda call: call.argument(1, "sql"), file_at=2))
    wrap(cursor_class, "copy_from", _copying(_copy_text("FROM STDIN", columns_at=6), file_at=1))
    wrap(cursor_class, "copy_to", _copying(_copy_text("TO STDOUT", columns_at=5), file_at=1))

    def with_cursor_class(original: Function) -> Function:
        def cursor(
            raw: Any, name: Any = None, cursor_factory: Any = None, *a: Any, **k: Any
        ) -> Any:
            factory = cursor_factory or raw.cursor_factory or plain.cursor
            factory = unknown.subclass_or_gap(factory, plain.cursor, cursor_class)
            made = original(raw, name, factory, *a, **k)
            # It may fetch from a cursor of the server at once, under the id of an earlier one.
            if name and (recording := recorder.active) and recording.sessions:
                recording.sessions.results.pop(id(made), None)
            return made

        return cursor

    def with_connection_class(original: Function) -> Function:
        def connect(dsn: str, connection_factory: Any = None, **options: Any) -> Any:
            if any(options.values()):
                unknown.report("psycopg2's asynchronous mode")
            else:
                own = connection_factory or plain.connection
                connection_factory = unknown.subclass_or_gap(
                    own, plain.connection, connection_class
                )
            return original(dsn, connection_factory=connection_factory, **options)

        return connect

    wrap(connection_class, "cursor", with_cursor_class)
    wrap(module, "_connect", with_connection_class)


def psycopg2_extras(module: Any) -> None:
    """These helpers write the values into the SQL, so their own template is recorded instead."""
    wrap(module, "execute_batch", dbapi.executing_many(_PSYCOPG2))
    wrap(module, "execute_values", _executing_values)


def _executing_values(original: Function) -> Function:
    def execute_values(cur: Any, sql: Any, argslist: Any, *args: Any, **kwargs: Any) -> Any:
        if recorder.active is None:
            return original(cur, sql, argslist, *args, **kwargs)
        first = argslist[:1] if isinstance(argslist, list | tuple) else None
        if first is None:
            rest = iter(argslist)
            argslist = chain(first := list(islice(rest, 1)), rest)
        if not (first and isinstance(first[0], Sized)):
            return original(cur, sql, argslist, *args, **kwargs)

        def text(call: Call) -> str:
            row = _text(
                call.argument(3, "template") or f"({', '.join(['%s'] * len(first[0]))})", cur
            )
            return re.sub(r"%%|%s", lambda mark: row if mark[0] == "%s" else "%%", _text(sql, cur))

        return dbapi.executing_many(_PSYCOPG2, text)(original)(cur, sql, argslist, *args, **kwargs)

    return execute_values


def _copy_text(direction: str, columns_at: int) -> Callable[[Call], str]:
    def text(call: Call) -> str:
        columns = call.argument(columns_at, "columns")
        listed = isinstance(columns, list | tuple) and ", ".join(f'"{name}"' for name in columns)
        delimiter = call.argument(3, "sep") or "\t"
        table = f'"{call.argument(2, "table")}"' + (f" ({listed})" if listed else "")
        return f"COPY {table} {direction} DELIMITER '{delimiter}'"

    return text


def _copying(text: Callable[[Call], Any], file_at: int) -> Callable[[Function], Function]:
    def wrapper(original: Function) -> Function:
        def copy(*args: Any, **kwargs: Any) -> Any:
            call = Call(args, kwargs)
            sending = dbapi.begin(_PSYCOPG2, args[0], sql := text(call), None)
            if sending is None:
                return original(*args, **kwargs)
            result, entry = dbapi.send(sending, original, args, kwargs)
            if entry and (rows := sending.recording.rows):
                with sending.recording.guard():
                    from airflow_lineage_mapping.observe.rows.copying import Copy

                    Copy(rows, _text(sql, args[0])).through_file(
                        entry, call.argument(file_at, "file")
                    )
            return result

        return copy

    return wrapper


def psycopg(module: Any) -> None:
    dbapi.observe_classes(_PSYCOPG, module.Connection, module.Cursor, module.ServerCursor)
    for cursor in (module.Cursor, module.ServerCursor):
        if "__next__" in vars(cursor):
            wrap(cursor, "__next__", dbapi.fetching(_PSYCOPG, dbapi.take_row))
        else:
            wrap(cursor, "__iter__", dbapi.iterating(_PSYCOPG))
    wrap(module.Cursor, "stream", _streaming)
    wrap(module.Cursor, "copy", _copy_block)
    wrap(module.Copy, "write", _copied(lambda copy, call: copy.add_bytes(call.args[-1])))
    wrap(module.Copy, "read", _copied(lambda copy, call: copy.add_bytes(call.result)))
    wrap(module.Copy, "write_row", _copied(lambda copy, call: copy.add_row(call.args[-1])))
    wrap(module.Copy, "read_row", _copied(lambda copy, call: copy.add_row(call.result)))
    wrap(module.Transaction, "__enter__", _transaction_entered)
    wrap(module.Transaction, "__exit__", _leaving_transaction)
    wrap(module.AsyncCursor, "__init__", after(_async_cursor_made))


def _async_cursor_made(_: Recorder, call: Call) -> None:
    # `airflow dags test` serves its API from the task's process.
    if not connections.is_airflows(_describe(call.args[0].connection)):
        unknown.report("psycopg's AsyncCursor")


def _streaming(original: Function) -> Function:
    def stream(cursor: Any, query: Any, params: Any = None, **options: Any) -> Iterator[Any]:
        sending = dbapi.begin(_PSYCOPG, cursor, query, params)
        sample = None
        with closing(original(cursor, query, params, **options)) as rows:
            for row in rows:
                if sending:
                    with sending.recording.guard():
                        sending.returned()
                        sample = dbapi.sample_of(sending.recording, _PSYCOPG, cursor)
                    sending = None
                if sample:
                    sample.add_one(row)
                yield row
        if sending:
            with sending.recording.guard():
                sending.returned()

    return stream


#: By the id of its cursor: each COPY that is under way.
_copies: dict[int, Any] = {}


def _copy_block(original: Function) -> Function:
    @contextmanager
    def copy(cursor: Any, statement: Any, params: Any = None, **options: Any) -> Iterator[Any]:
        sending = dbapi.begin(_PSYCOPG, cursor, statement, params)
        if sending and not sending.error and sending.recording.rows:
            with sending.recording.guard():
                from airflow_lineage_mapping.observe.rows.copying import Copy

                _copies[id(cursor)] = Copy(sending.recording.rows, _text(statement, cursor))
        try:
            with original(cursor, statement, params, **options) as stream:
                yield stream
        finally:
            seen = _copies.pop(id(cursor), None)
        if sending:
            with sending.recording.guard():
                if (entry := sending.returned()) and seen:
                    seen.ended(entry)

    return copy


def _copied(take: Callable[[Any, Call], None]) -> Callable[[Function], Function]:
    def observer(recording: Recorder, call: Call) -> None:
        if not call.kwargs and (copy := _copies.get(id(call.args[0].cursor))):
            take(copy, call)

    return after(observer)


@after
def _transaction_entered(recording: Recorder, call: Call) -> None:
    block = call.args[0]
    if session := dbapi.known_session(recording, block.connection):
        session.savepoint(str(id(block)))


def _leaving_transaction(original: Function) -> Function:
    def leave(block: Any, kind: Any, error: Any, trace: Any) -> Any:
        recording, raw = recorder.active, block.connection
        session = recording and dbapi.known_session(recording, raw)
        if not (recording and session):
            return original(block, kind, error, trace)
        undone = True
        try:
            aborted = _PSYCOPG.is_aborted(raw)
            result = original(block, kind, error, trace)
            undone = aborted or error is not None or block.force_rollback
            return result
        finally:
            with recording.guard():
                if undone:
                    session.rollback_to(str(id(block)))
                if raw.pgconn.transaction_status == _IDLE:
                    (session.rollback if undone else session.commit)()

    return leave
