"""The few statements that SQLite and PostgreSQL spell differently, each for any number of rows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from importlib import import_module
from operator import itemgetter
from typing import Any

from sqlalchemy import Table, TypeDecorator, bindparam, func, select, type_coerce
from sqlalchemy.engine import Connection
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import UserDefinedType

from airflow_lineage_mapping.event.access import encode
from airflow_lineage_mapping.store.db.types import label

Row = dict[str, Any]

_FEW = 5000


class _List(UserDefinedType[Any]):
    cache_ok = True

    def bind_processor(self, dialect: Any) -> Any:
        return (lambda values: encode(values).decode()) if dialect.name == "sqlite" else None


class _Among(FunctionElement[Any]):
    inherit_cache = True


@compiles(_Among)
def _compile_among(element: _Among, compiler: Any, **options: Any) -> str:
    column, values = (compiler.process(clause, **options) for clause in element.clauses)
    if compiler.dialect.name == "sqlite":
        return f"({column} IN (SELECT value FROM json_each({values})))"
    return f"({column} = ANY({values}))"


def among(column: Any, values: Iterable[int | str]) -> Any:
    """``column IN values`` with one parameter, since both databases limit their number."""
    listed = [label(value) if isinstance(value, str) else value for value in values]
    return _Among(column, bindparam(None, listed, type_=_List()))


def among_given(column: Any, name: str) -> Any:
    """As :func:`among`, for a statement that is built once. The list is given when it is run."""
    return _Among(column, bindparam(name, type_=_List()))


def one_of(column: Any, values: Sequence[int | str]) -> Any:
    """As :func:`among`, but a single value leaves the rest of an index in order."""
    return column == values[0] if len(values) == 1 else among(column, values)


class _Unindexed(FunctionElement[Any]):
    inherit_cache = True


@compiles(_Unindexed)
def _compile_unindexed(element: _Unindexed, compiler: Any, **options: Any) -> str:
    column = compiler.process(element.clauses, **options)
    return f"+{column}" if compiler.dialect.name == "sqlite" else str(column)


def unindexed(column: Any) -> Any:
    """The column, but not as the way in. SQLite has no figures by which to choose an index."""
    return type_coerce(_Unindexed(column), column.type)


def count_up_to(connection: Connection, query: Any, most: int) -> int:
    counted = select(func.count()).select_from(query.limit(most).subquery())
    return connection.execute(counted).scalar_one()


def is_narrow(connection: Connection, column: Any, low: Any, high: Any) -> bool:
    """Whether so few rows lie in this range of an index that sorting them beats a scan in order."""
    bounds = within(column, low, high)
    return bool(bounds) and count_up_to(connection, select(column).where(*bounds), _FEW) < _FEW


def within(column: Any, low: Any, high: Any) -> list[Any]:
    """From ``low`` and before ``high``. Either may be None."""
    return [*([] if low is None else [column >= low]), *([] if high is None else [column < high])]


def fetch(connection: Connection, query: Any, **given: Any) -> list[Row]:
    result = connection.execute(query, given)
    names = [str(name) for name in result.keys()]  # noqa: SIM118
    return [dict(zip(names, row, strict=True)) for row in result.all()]


def insert(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    _execute_many(connection, _plain_insert(table), rows)


def insert_missing(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert the rows whose primary key is not taken."""
    _execute_many(connection, _on_conflict(connection.dialect.name, table, replace=False), rows)


def upsert(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert whole rows, replacing those with the same primary key. No key may come twice."""
    _execute_many(connection, _on_conflict(connection.dialect.name, table, replace=True), rows)


def delete_among(connection: Connection, column: Any, values: Iterable[int | str]) -> None:
    if listed := list(values):
        connection.execute(column.table.delete().where(among(column, listed)))


def _execute_many(
    connection: Connection, statement: Any, rows: Sequence[Mapping[str, Any]]
) -> None:
    """SQLAlchemy takes three times as long to bind a row as SQLite takes to store it."""
    if not rows:
        return
    if connection.dialect.name != "sqlite":
        connection.execute(statement, rows)
        return
    text, processors = _for_sqlite(statement, tuple(rows[0]))
    columns = [
        map(process, map(itemgetter(name), rows)) if process else map(itemgetter(name), rows)
        for name, process in processors
    ]
    connection.exec_driver_sql(text, list(zip(*columns, strict=True)))


@cache
def _for_sqlite(statement: Any, names: tuple[str, ...]) -> tuple[str, list[tuple[str, Any]]]:
    """The statement's text, and for each of its parameters the column and how to convert it."""
    dialect = import_module("sqlalchemy.dialects.sqlite.pysqlite").dialect()
    compiled = statement.compile(dialect=dialect, column_keys=names)
    types = [(name, statement.table.c[name].type) for name in compiled.positiontup]
    # The driver takes integers, booleans and bytes as they are.
    return str(compiled), [
        (
            name,
            partial(kind.process_bind_param, dialect=dialect)
            # In SQLAlchemy 1.4 a type with variants is a TypeDecorator too, which converts nothing.
            if isinstance(kind, TypeDecorator) and "process_bind_param" in vars(type(kind))
            else None,
        )
        for name, kind in types
    ]


@cache
def _plain_insert(table: Table) -> Any:
    return table.insert()


@cache
def _on_conflict(dialect: str, table: Table, *, replace: bool) -> Any:
    statement = import_module(f"sqlalchemy.dialects.{dialect}").insert(table)
    if not replace:
        return statement.on_conflict_do_nothing()
    others = {c.name: statement.excluded[c.name] for c in table.columns if not c.primary_key}
    return statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=others)
