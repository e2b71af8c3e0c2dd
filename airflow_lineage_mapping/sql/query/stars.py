"""Expand ``*``, ``t.*``, ``struct.*`` and ``COLUMNS(...)``, with their modifiers.

A table whose columns are not known stays a Wildcard, through which a named column is still traced.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase

from sqlglot import exp

from airflow_lineage_mapping.sql.flow import (
    NOTHING,
    TRANSFORMATION,
    Column,
    Flow,
    Item,
    Relation,
    Wildcard,
    flow_of,
    lower_names,
    merged,
)
from airflow_lineage_mapping.sql.query.scope import Scope

Trace = Callable[[exp.Expr, Scope], Flow]


def is_star(node: exp.Expr) -> bool:
    kind = type(node)
    if kind is exp.Column:
        return type(node.this) is exp.Star
    if kind is exp.Dot:
        return type(node.expression) is exp.Star
    return kind is exp.Star or kind is exp.Columns


def unknown_columns(scope: Scope, what: str) -> Wildcard:
    gap = scope.context.gap(f"The columns of {what} cannot be traced.")
    return Wildcard(what, lambda _: gap)


def expand_star(node: exp.Expr, scope: Scope, trace: Trace) -> list[Item]:
    if type(node) is exp.Columns:
        return [scope.each_column] if scope.each_column else _chosen(node.this, scope, trace)
    if type(node) is exp.Star:
        return _modified(scope.starred(), node, scope, trace)
    if type(node) is exp.Dot:
        return _modified(fields_of(trace(node.this, scope)), node.expression, scope, trace)
    path = [
        scope.context.name_of(node.args[k]) for k in ("catalog", "db", "table") if node.args.get(k)
    ]
    relation = scope.source(".".join(path))
    if relation is None:
        items = fields_of(scope.resolve(path))
    elif scope.context.traits.unnests_paths and any(w.weak for w in relation.wildcards):
        items = [replace(wildcard, weak=False) for wildcard in relation.wildcards]
    else:
        items = relation.starred()
    return _modified(items, node.this, scope, trace)


def fields_of(struct: Flow) -> list[Item]:
    shape = struct.shape()
    if shape is None:
        return [Wildcard("a struct", struct.field, whole=merged([struct], TRANSFORMATION))]
    return [
        Column(item.name, struct.field(item.name) if item.name else item.flow)
        if isinstance(item, Column)
        else replace(item, make=struct.field)
        for item in shape.starred()
    ]


def _modified(items: list[Item], star: exp.Expr, scope: Scope, trace: Trace) -> list[Item]:
    if not star.args:
        return items
    name_of = scope.context.name_of
    if pattern := star.args.get("ilike"):
        items = matching(items, like(pattern.name))
    left_out, whole = set(), Relation(items)
    for column in star.args.get("except_") or ():
        owner = scope.source(column.text("table")) if column.text("table") else None
        if not column.is_string and (owner or not column.text("table")):
            _note_name(owner or whole, name_of(column), scope)
        if column.is_string:  # ClickHouse
            left_out |= lower_names(matching_pattern(column.name, scope))
        elif owner and (found := owner.find(name_of(column))):
            items = _without_one(items, found)
        elif owner or not column.text("table"):  # otherwise it is a field of a struct
            left_out.add(name_of(column).lower())
    items = without(items, left_out)

    starred = Relation(items)
    changed: dict[str, Column] = {}
    for alias in star.args.get("replace") or ():
        name = name_of(alias.args["alias"])
        _note_name(starred, name, scope)
        changed[name.lower()] = Column(name, trace(alias.this, scope))
    for alias in star.args.get("rename") or ():
        old = name_of(alias.this)
        _note_name(starred, old, scope)
        present = changed.get(old.lower()) or starred.find(old)
        flow = present.flow if present else trace(alias.this, scope)
        changed[old.lower()] = Column(name_of(alias.args["alias"]), flow)
    items = [changed.pop((i.name or "").lower(), i) if isinstance(i, Column) else i for i in items]
    # What is left over belongs to a table whose columns are not known.
    return [*without(items, set(changed)), *changed.values()]


def _note_name(starred: Relation, name: str, scope: Scope) -> None:
    scope.context.usage.named.append(starred.known_or_open(name) or NOTHING)


def _without_one(items: list[Item], column: Column) -> list[Item]:
    """``EXCLUDE (a.id)`` keeps b.id. After USING, the star has another object for the column."""
    if column in items:
        index = items.index(column)
        return items[:index] + items[index + 1 :]
    return without(items, {(column.name or "").lower()})


def without(items: list[Item], names: set[str]) -> list[Item]:
    """Drop columns by their names in lower case."""
    if not names:
        return items
    return [
        item if isinstance(item, Column) else replace(item, hidden=item.hidden | names)
        for item in items
        if not isinstance(item, Column) or (item.name or "").lower() not in names
    ]


def like(pattern: str) -> Callable[[str], object]:
    glob = pattern.lower().replace("%", "*").replace("_", "?")
    return lambda name: fnmatchcase(name.lower(), glob)


def matching(items: list[Item], test: Callable[[str], object]) -> list[Item]:
    return [item for item in items if not isinstance(item, Column) or test(item.name or "")]


def _chosen(choice: exp.Expr, scope: Scope, trace: Trace) -> list[Item]:
    """The argument of COLUMNS: a star, a list of names or a regular expression."""
    if is_star(choice):
        return expand_star(choice, scope, trace)
    if isinstance(choice, exp.Array):
        names = map(scope.context.name_of, choice.expressions)
        return [Column(name, scope.resolve([name])) for name in names]
    return matching_pattern(choice.name if choice.is_string else None, scope)


def matching_pattern(pattern: str | None, scope: Scope) -> list[Item]:
    # A repeated group, or many repeats, can take very long to match.
    if pattern and not re.search(r"\)[*+{]", pattern) and len(re.findall(r"[*+?{]", pattern)) < 7:
        with suppress(re.error):
            return matching(scope.starred(), re.compile(pattern).search)
    scope.context.usage.unclear += map(flow_of, scope.starred())
    return [unknown_columns(scope, "a pattern of names")]
