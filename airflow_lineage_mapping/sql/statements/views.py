"""The query that a view stores, and REFRESH, which runs that of a materialized view."""

from __future__ import annotations

import re

from airflow_lineage_mapping.sql.flow import Item, Relation, flow_of
from airflow_lineage_mapping.sql.query.scope import Scope
from airflow_lineage_mapping.sql.statements import fragments
from airflow_lineage_mapping.sql.tables import Table
from airflow_lineage_mapping.sql.text.span import NAME, Span

REFRESH = (
    r"REFRESH (?:MATERIALIZED VIEW(?: CONCURRENTLY)?|STREAMING TABLE)"
    rf"|ALTER (?:DYNAMIC TABLE|MATERIALIZED VIEW)(?= {NAME} (?:REFRESH|REBUILD) \Z)"
)
_STAR = re.compile(
    r"\*\s*(?:,|(?:FROM|EXCEPT|EXCLUDE|REPLACE|RENAME)\b)|\A\s*(?:TABLE|FROM)\b", re.I
)


def view_columns(view: Table, query: str, rows: Relation) -> list[Item]:
    """A view's own list of columns may give its query's other names, or swap them.

    The columns behind a star may have moved since the view was made, so those go by name.
    """
    names, items = view.columns, rows.starred()
    if not names or len(names) != len(items) or rows.wildcards:
        return items
    by_name = _STAR.search(query) and all(map(rows.find, names))
    return items if by_name else rows.renamed(names).items


def query_of(view: Table, scope: Scope) -> Relation | None:
    context, stored = scope.context, view.definition
    if stored is None or not stored.body:
        return None
    query = context.read(stored.body.rstrip("; \n")).cut()
    with context.catalog.searching(stored.search_path):
        rows = fragments.query(query, Scope(context, scope.read_query))
    return Relation(view_columns(view, stored.body, rows), rows.rows, rows.table)


def refresh(span: Span, scope: Scope) -> None:
    span.take(REFRESH)
    refill(scope.context.catalog.table(span.take_name()), scope)


def refill(view: Table, scope: Scope) -> None:
    context = scope.context
    view.is_written = view.is_view = True
    view.overwrite(keep=True)
    if rows := query_of(view, scope):
        view.write(rows.items, rows.rows, context.place._replace(definition=view.name))
        context.note_reads(rows.rows)
    else:
        context.usage.unclear += map(flow_of, view.read().items)
        context.report(
            f"The query of the view {view.name} is not known.", "statement", "unknown_view"
        )
