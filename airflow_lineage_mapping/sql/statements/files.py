"""COPY, UNLOAD, LOAD and EXPORT: rows that pass between tables and files or stages.

A file's columns have names where the statement gives them: in a query that is exported, or in a
load that matches by name. Otherwise only the file and the table are linked.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from airflow_lineage_mapping.sql.flow import NOTHING, Column, Item, Relation, merged
from airflow_lineage_mapping.sql.limits import Unreadable
from airflow_lineage_mapping.sql.query.scope import Scope
from airflow_lineage_mapping.sql.statements import feeds, fragments
from airflow_lineage_mapping.sql.statements.assignments import (
    by_name,
    into_columns,
)
from airflow_lineage_mapping.sql.statements.writes import write
from airflow_lineage_mapping.sql.tables import Table
from airflow_lineage_mapping.sql.text.span import GROUP, STRING, Span

_LOCATION = rf"[NER]?{STRING}|@[^\s(),]++"


def _files(span: Span, scope: Scope) -> list[Table]:
    """Consume the locations at the front. There are none for STDIN, STDOUT and PROGRAM."""
    found = []
    while location := span.take(_LOCATION):
        found.append(scope.context.catalog.file(location.string() or location.text))
        span.take(",")
    return found


def copy_rows(
    span: Span, table: Table, scope: Scope, listed: Sequence[str] = (), *, named: bool = False
) -> None:
    """Fill a table from the files at the front of the span, or else from the client."""
    context = scope.context
    files = [file.read() for file in _files(span, scope)]
    items: list[Item] = [Column(name, NOTHING) for name in listed]
    context.name_columns(table, listed)
    table.is_positional = table.is_positional or not (listed or (named and table.columns))
    table.takes_whole_rows = table.takes_whole_rows or not (listed or named)
    if not files:
        feeds.note(table, listed or table.columns, scope)
    for file in files if named and table.columns else ():
        items += by_name(table, file.items)
    rows = merged(file.rows for file in files)
    write(table, items, rows, scope, "INSERT")
    context.note_reads(rows)


def _export(source: Relation, span: Span, scope: Scope) -> None:
    items: list[Item] = [
        item for item in source.starred() if isinstance(item, Column) and item.name
    ]
    scope.context.usage.take(source.starred())
    if span.starts("P?STDOUT"):
        scope.context.hand_back(source)
    for file in _files(span, scope):
        file.write(items, source.rows, scope.context.place)
    scope.context.note_reads(source.rows)


def _table_or_query(span: Span, scope: Scope) -> Relation:
    if span.starts(GROUP):
        return fragments.query(span.take_group(), scope)
    relation = scope.context.catalog.table(span.take_name()).read()
    names = fragments.column_names(span.take_group(), scope)
    named = ((name, scope.context.name_column(relation, name)) for name in names)
    items: list[Item] = [Column(name, flow) for name, flow in named if flow]
    return Relation(items, relation.rows) if names else relation


def copy(span: Span, scope: Scope) -> None:
    context = scope.context
    span.take("COPY(?: INTO| BINARY)?")
    if span.starts("FROM DATABASE|FILES"):
        raise Unreadable("A copy of a whole database or stage is not traced.")
    if span.starts(_LOCATION):
        _export(_table_or_query(span.after("FROM"), scope), span, scope)
        return
    direction = span.find("FROM|TO")
    if direction is None:
        raise Unreadable("The COPY has neither FROM nor TO.")
    rest = span.cut(direction.end())
    if direction[0] == "TO":
        _export(_table_or_query(span, scope), rest, scope)
        return
    table = context.catalog.table(span.take_name())
    names = fragments.column_names(span.take_group(), scope)
    if not rest.starts(GROUP):
        named = rest.find(r"MATCH_BY_COLUMN_NAME = CASE_\w+|FILEFORMAT = (?:PARQUET|JSON|AVRO|ORC)")
        fragments.mention(rest.after("WHERE"), table, scope)
        copy_rows(rest, table, scope, names, named=bool(named))
        return
    source = fragments.query(rest.take_group(), scope)
    if rest.find("FILEFORMAT") and not names:  # Databricks
        items = by_name(table, source.starred())
    else:
        items = into_columns(table, names, source.starred(), scope)
    write(table, items, source.rows, scope, "INSERT")
    context.note_reads(source.rows)


def unload(span: Span, scope: Scope) -> None:
    span.take("UNLOAD")
    query = span.take_group()
    if (text := query.string()) is not None:
        query = scope.context.read(text).cut()
    _export(fragments.query(query, scope), span.after("TO"), scope)


def _option(span: Span, name: str) -> Span:
    """The value of ``name = ...`` in an option list, without the brackets of an array."""
    value = span.take_group().after(f"{name} =")
    return value.take(r"\[~*\]").cut(1, -1, inside=True) or value


def export(span: Span, scope: Scope) -> None:
    """BigQuery's EXPORT DATA and Hive's EXPORT TABLE."""
    if span.take("EXPORT TABLE"):
        _export(_table_or_query(span, scope), span.after("TO"), scope)
    else:
        _export(
            fragments.query(span.after("AS"), scope), _option(span.after("OPTIONS"), "URI"), scope
        )


def load(span: Span, scope: Scope) -> None:
    """LOAD DATA of Hive, Spark, MySQL and BigQuery, and T-SQL's BULK INSERT."""
    target = span.after(r"(?:INTO|OVERWRITE)(?: INTO)?(?: TEMP| TEMPORARY)?(?: TABLE)?|BULK INSERT")
    table = scope.context.catalog.table(target.take_name())
    locations = _option(span.after("FROM FILES"), "URIS") or span.after(
        "INPATH|INFILE|FROM(?: S3)?"
    )
    if span.find("OVERWRITE") and not span.find("PARTITIONS?"):
        table.overwrite(keep=not scope.context.is_certain(table))
    # MySQL lists the columns last, among variables, and may compute more with SET.
    computed = target.after(r"(?<!CHARACTER\s)SET")
    last = target.before(r"(?<!CHARACTER\s)SET").find(rf"(?<!PARTITION\s){GROUP} \Z")
    names = (
        fragments.column_names(target.part(last).take_group(), scope)
        if last and span.find("INFILE")
        else []
    )
    fragments.mention(computed, table, scope)
    copy_rows(locations, table, scope, [name for name in names if not name.startswith("@")])


def written_file(span: Span, scope: Scope) -> Table | None:
    """Consume an INSERT's target if it is ``DIRECTORY '/path'`` or ``FUNCTION s3('...')``."""
    if span.take(rf"(?:LOCAL )?DIRECTORY(?= {STRING})"):
        return _files(span, scope)[0]
    if span.take(r"FUNCTION \w+(?= \()"):
        arguments = span.take_group()
        if not re.search(r"/|\.", arguments.before(",").string() or ""):
            raise Unreadable("The function that is inserted into is not a file.")
        return _files(arguments.before(","), scope)[0]
    return None


def into_outfile(source: Relation, span: Span, scope: Scope) -> None:
    span.take("(?:OUTFILE|DUMPFILE)(?: S3)?")
    _export(source, span, scope)
