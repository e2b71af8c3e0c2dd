"""Trace the parts of a statement: a query, a FROM list, a select list, an expression."""

from __future__ import annotations

from contextlib import suppress

from sqlglot import exp

from airflow_lineage_mapping.sql.flow import FILTER, NOTHING, Flow, Item, Relation
from airflow_lineage_mapping.sql.limits import Dynamic, Unreadable
from airflow_lineage_mapping.sql.query.expressions import trace
from airflow_lineage_mapping.sql.query.joins import add_condition, read_from
from airflow_lineage_mapping.sql.query.projections import read_projections
from airflow_lineage_mapping.sql.query.scope import Scope
from airflow_lineage_mapping.sql.query.selects import read_query
from airflow_lineage_mapping.sql.tables import Table
from airflow_lineage_mapping.sql.text.span import GROUP, NAME, WORD, Span

_KEYWORDS = (
    "(?:AND|OR|NOT|NULL|IS|IN|ON|WHERE|ASC|DESC|NULLS|USING|CONSTRAINT|PRIMARY|FOREIGN|TRUE|FALSE)"
)


def parse_query(span: Span, scope: Scope) -> exp.Expr:
    span = span.unwrapped()
    text = f"SELECT * FROM ({span.text}) AS v" if span.starts("VALUES") else span.text
    if span.starts("TABLE"):
        text = f"SELECT * FROM {span.after('TABLE').text}"
    elif span.starts("WITH") and (
        found := span.find(r"(?<=\))\s*(?:UN)?PIVOT(?!\s+(?:IN|EX)CLUDE\b)(?=\s+[\w\"])")
    ):
        text = f"{span.text[: found.start()]} SELECT * FROM ({span.text[found.start() :]})"
    return scope.context.grammar.parse(text)


def query(span: Span, scope: Scope) -> Relation:
    return read_query(parse_query(span, scope), scope)


def _select(text: str, scope: Scope) -> exp.Expr:
    node = scope.context.grammar.parse(f"SELECT {text}")
    if type(node) is not exp.Select or not node.expressions:
        raise Unreadable(f"'{text[:40]}' is not understood.")
    return node


def expression(span: Span, scope: Scope) -> exp.Expr:
    node: exp.Expr = _select(f"({span.text})", scope).expressions[0]
    while type(node) is exp.Paren:
        node = node.this
    return node


def value(span: Span, scope: Scope) -> Flow:
    return NOTHING if span.mask in ("", "DEFAULT") else trace(expression(span, scope), scope)


def select_list(span: Span, scope: Scope) -> list[Item]:
    return read_projections(_select(span.text, scope).expressions, scope)


def add_sources(span: Span, scope: Scope) -> None:
    read_from(_select(f"1 FROM {span.text}", scope), scope)


def add_filter(span: Span | None, scope: Scope, how: int = FILTER) -> None:
    if span and not span.starts("CURRENT OF"):
        add_condition(expression(span, scope), scope, how)


def column_names(span: Span, scope: Scope) -> list[str]:
    """``a, t.b`` gives a and b."""
    return [scope.context.normal(*name[-1]) for name in span.names()]


def name_columns(names: Span, table: Table, scope: Scope) -> None:
    scope.context.name_columns(table, column_names(names, scope))


def foreign_key(clause: Span, scope: Scope) -> None:
    """``REFERENCES t (a)`` fails without the table and its columns."""
    if found := clause.find(rf"REFERENCES ({NAME})(?: ({GROUP}))?"):
        with suppress(Dynamic):
            table = scope.context.catalog.table(clause.part(found, 1).take_name())
            if found[2]:
                name_columns(clause.part(found, 2).take_group(), table, scope)


def mention(span: Span, table: Table, scope: Scope) -> None:
    """Note the table's columns among the words of a clause that is not parsed, such as an index."""
    context, relation = scope.context, table.read()
    for word in span.words_within(rf"(?!{_KEYWORDS}\b|\d){WORD}(?! \()"):
        name = context.normal(*word.take_name()[0])
        if column := relation.find(name):
            context.usage.named.append(column.flow)
        else:
            context.usage.maybe += [wildcard.make(name) for wildcard in relation.wildcards]
