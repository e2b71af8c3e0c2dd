"""Objects that the engine fills by itself: dictionaries, flows and pipes."""

from __future__ import annotations

from airflow_lineage_mapping.sql.calls import Body
from airflow_lineage_mapping.sql.flow import FILTER, JOIN, SORT, Column, Item
from airflow_lineage_mapping.sql.limits import Unreadable
from airflow_lineage_mapping.sql.query.scope import Scope
from airflow_lineage_mapping.sql.statements import creates, files, fragments, inserts
from airflow_lineage_mapping.sql.statements.assignments import by_name
from airflow_lineage_mapping.sql.text.span import (
    STRING,
    WORD,
    Span,
    words,
)

DICTIONARY = r"(?:CREATE|REPLACE)(?: OR REPLACE)? DICTIONARY(?: IF NOT EXISTS)?"
PIPE = r"CREATE(?: OR REPLACE)? PIPE"
_CHANGES = r"(?:APPLY CHANGES|AUTO CDC)(?: ONCE)? INTO"
FLOW = rf"CREATE(?: OR REFRESH)? FLOW|{_CHANGES}"
_CLAUSES = (
    r"FROM|KEYS|WHERE|IGNORE NULL|APPLY AS \w+ WHEN|SEQUENCE BY|COLUMNS|STORED AS|TRACK HISTORY"
)


def dictionary(span: Span, scope: Scope) -> None:
    """It is loaded from its source by the columns' names."""
    context = scope.context
    span.take(DICTIONARY)
    name = span.take_name()
    span.take(creates.CLUSTER)
    entries = span.take_group().split()
    names = [context.normal(*entry.take_name()[0]) for entry in entries]
    table = creates.start_table(name, names, scope, temporary=False)
    source = span.after("SOURCE").take_group()
    if not source.take("CLICKHOUSE"):
        raise Unreadable("The source of the dictionary is not a table of this server.")
    options = source.take_group()
    if query := options.after("QUERY").take(STRING).string():
        rows = context.rows_of(Body(query))
    else:
        given = (options.after(key).take(f"{STRING}|{WORD}") for key in ("DB", "TABLE"))
        rows = context.catalog.table(
            [part for key in given if key for part in key.take_name()]
        ).read()
    if rows is None:
        return
    inner = scope.child()
    inner.add(rows)
    computed = (entry.after("EXPRESSION") for entry in entries)
    items: list[Item] = [
        Column(name, fragments.value(value, inner) if value else inner.resolve([name]))
        for name, value in zip(names, computed, strict=True)
    ]
    table.write(items, rows.rows, context.place)
    context.note_reads(rows.rows)


def pipe(span: Span, scope: Scope) -> None:
    files.copy(span.after("AS").unwrapped(), scope)


def flow(span: Span, scope: Scope) -> None:
    if span.starts("CREATE"):
        span = span.after("AS")
    if span.take("INSERT(?: ONCE)? INTO(?: ONCE)?"):
        inserts.insert(words("INSERT INTO") + span, scope)
    elif span.take(_CHANGES):
        _apply_changes(span, scope)
    else:
        raise Unreadable("The flow is not understood.")


def _apply_changes(span: Span, outer: Scope) -> None:
    context, scope = outer.context, outer.child()
    span.take(r"LIVE\.")
    table = context.catalog.table(span.take_name())
    clauses = span.clauses(_CLAUSES)
    fragments.add_sources(clauses["FROM"], scope)
    for key in clauses.get("KEYS", words()).take_group().split():
        fragments.add_filter(key, scope, JOIN)
    for keyword, clause in clauses.items():
        if keyword.startswith(("WHERE", "APPLY", "SEQUENCE")):
            fragments.add_filter(clause, scope, SORT if keyword == "SEQUENCE BY" else FILTER)
    items = fragments.select_list(clauses.get("COLUMNS", words("*")).unwrapped(), scope)
    table.write(by_name(table, items), scope.rows, context.place)
    context.note_reads(scope.rows)
