"""Calls of users' functions within a query, and how they are told from an engine's own."""

from __future__ import annotations

import re
from functools import cache
from importlib.resources import files

from sqlglot import exp

from airflow_lineage_mapping.sql.calls import Argument
from airflow_lineage_mapping.sql.flow import Relation
from airflow_lineage_mapping.sql.query.functions import METHODS
from airflow_lineage_mapping.sql.query.scope import Scope
from airflow_lineage_mapping.sql.query.stars import Trace
from airflow_lineage_mapping.sql.text.rewrites import RENAMED
from airflow_lineage_mapping.sql.text.span import Name, with_dots

_SYSTEM_SCHEMAS = re.compile(
    r"pg_catalog|information_schema|sys|system|builtin|standard|safe|net|ml|ai|bq|keys|aead|kll_\w+"
    r"|hll_count|deterministic_\w+|obj|snowflake|td_sysfnlib|syslib|(?:dbms|utl|sdo|apex)_\w+"
    r"|\$partition|geography|geometry|hierarchyid"
)
_SYSTEM_PREFIXES = re.compile(
    r"(?:pg|st|h3|sys|jsonb?|xml|array|list|map|regexp|regr|stats|hll|approx|try|to|is|as|has|gen"
    r"|uuid|current|bit|bitmap|date|time|timestamp|inet|nls|txid|lo|ts|duckdb|pragma|read|vector"
    r"|ai|td)_.*|system\$.*|xml.*"
)


@cache
def _built_in_names() -> frozenset[str]:
    lines = files(__package__).joinpath("built_ins.txt").read_text().splitlines()
    return frozenset(name for line in lines if line[:1] != "#" for name in line.split())


def is_built_in(name: Name, scope: Scope) -> bool:
    """For a function that sqlglot does not know. An extension's may be called with its schema."""
    *schemas, last = with_dots(name).lower().split(".")
    if last.endswith(RENAMED):  # sqlglot knows the name, but not this form of call
        return True
    if last in _built_in_names() and schemas in ([], ["public"], ["extensions"]):
        return True
    if schemas:
        is_extension = schemas == ["public"] and last.startswith("st_")
        return is_extension or any(map(_SYSTEM_SCHEMAS.fullmatch, schemas))
    context = scope.context
    is_known = context.grammar.knows(last) or _SYSTEM_PREFIXES.fullmatch(last)
    return bool(is_known) or not context.traits.bare_functions


def is_method(path: list[str], call: exp.Expr, scope: Scope) -> bool:
    """Whether ``a.f()`` calls a method of the column a, and not a function of the schema a."""
    traits, name = scope.context.traits, call.name.lower()
    if scope.has_start_of(path):
        return True
    if traits.chained_calls and path[0].lower() not in ("main", "pg_catalog", "system"):
        return is_built_in([(name, False)], scope)
    return traits.transact and bool(METHODS.fullmatch(name))


def routine_name(call: exp.Expr, qualifiers: list[exp.Expr]) -> Name:
    name = [(part.name, bool(part.args.get("quoted"))) for part in qualifiers]
    quoted = isinstance(call.this, exp.Expr) and bool(call.this.args.get("quoted"))
    return [*name, (call.name, quoted)]


def call_routine(call: exp.Expr, name: Name, scope: Scope, trace: Trace) -> Relation | None:
    """The rows of a function whose code is known. A user's function without it is reported."""

    def arguments() -> list[Argument]:
        return [_argument(node, scope, trace) for node in call.expressions]

    return scope.context.invoke(name, arguments, scope)


def _argument(node: exp.Expr, scope: Scope, trace: Trace) -> Argument:
    name = None
    if isinstance(node, exp.Kwarg | exp.PropertyEQ):
        name, node = node.this.name.lower(), node.expression
    if type(node) is exp.Subquery and node.is_star:
        rows = scope.subquery(node)
        return Argument(name, rows.as_value(), rows=rows)
    text = node.name if node.is_string else None
    if type(node) is exp.Column and not node.table:
        text = scope.context.strings.get(node.name.lower())
    return Argument(name, trace(node, scope), text)
