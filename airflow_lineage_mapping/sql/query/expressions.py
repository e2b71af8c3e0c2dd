"""Trace an expression to the columns that it uses, and say how it uses each.

    CASE WHEN paid THEN sum(net) END
    paid: CONDITIONAL    net: AGGREGATION

Every argument of a function flows into its value unless a rule here says otherwise.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from sqlglot import exp

from airflow_lineage_mapping.sql.flow import (
    IDENTITY,
    NOTHING,
    TRANSFORMATION,
    Flow,
)
from airflow_lineage_mapping.sql.limits import MAX_DESCRIBED_NODES
from airflow_lineage_mapping.sql.query import arguments, references, structs
from airflow_lineage_mapping.sql.query.references import path_of
from airflow_lineage_mapping.sql.query.scope import Scope
from airflow_lineage_mapping.sql.query.walk import Walk

_COMPARISONS = {exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE}
_CHOICES = {exp.If, exp.Case, exp.Coalesce}


def trace(node: exp.Expr, scope: Scope) -> Flow:
    context = scope.context
    while type(node) is exp.Paren:
        node = node.this
    if _is_column(node):
        return _column(node, scope)
    if type(node) is exp.Literal:
        return NOTHING
    if type(node) in _COMPARISONS and _is_column(left := node.args["this"]):
        # Most conditions are like this, and need no walk.
        right = node.args["expression"]
        if (is_constant := type(right) is exp.Literal) or _is_column(right):
            parts = [] if is_constant else [(TRANSFORMATION, scope.resolve(path_of(right, scope)))]
            parts.append((TRANSFORMATION, scope.resolve(path_of(left, scope))))
            return context.described(Flow(parts, node))
    if type(node) in structs.BUILDERS and (struct := structs.built(node, scope, trace)):
        return context.described(struct)
    before = context.nodes
    walk = Walk(scope, trace)
    _run(walk, node, IDENTITY if isinstance(node, exp.Query) else TRANSFORMATION)
    if not walk.parts:
        return NOTHING
    flow = Flow(walk.parts, node if context.nodes - before < MAX_DESCRIBED_NODES else None)
    flow.keeps_fields = walk.keeper is node or structs.keeps_fields(node)
    if type(node) in _CHOICES and context.traits.struct_paths and flow.shape():
        flow.parts = structs.alike(walk.parts[::-1])
    return context.described(flow)


def _is_column(node: exp.Expr) -> bool:
    return type(node) is exp.Column and type(node.args["this"]) is exp.Identifier


def _column(node: exp.Expr, scope: Scope) -> Flow:
    path = path_of(node, scope)
    flow = scope.resolve(path)
    if flow.node is None and len(flow.parts) == 1 and flow.parts[0][0] == TRANSFORMATION:
        return Flow(flow.parts, node) if len(path) > 1 and not flow.fields else flow
    return flow


def _run(walk: Walk, root: exp.Expr, how: int) -> None:
    stack, count = walk.stack, 0
    stack.append((root, how))
    while stack:
        node, how = stack.pop()
        count += 1
        kind: type = type(node)
        if kind is not exp.Literal and (rule := _rule_for(kind)):
            rule(walk, node, how)
    walk.scope.context.nodes += count


_Rule = Callable[[Walk, exp.Expr, int], None]


def _steered_by(*keys: str) -> _Rule:
    return lambda walk, node, how: walk.steer(node, how, *keys)


_RULES: list[tuple[type | tuple[type, ...], _Rule | None]] = [
    (exp.Pseudocolumn, None),
    (exp.Column, references.column),
    ((exp.Literal, exp.Identifier, exp.DataType, exp.Var, exp.JSONPath, exp.NextValueFor), None),
    ((exp.Parameter, exp.Placeholder), references.variable),
    (exp.PositionalColumn, references.positional),
    ((exp.Star, exp.Columns), references.star),
    ((exp.Query, exp.Values), references.query),
    (exp.Exists, references.exists),
    (exp.In, references.membership),
    ((exp.Struct, exp.Tuple, exp.ArraysZip, exp.JSONObject, exp.Cast), references.struct),
    ((exp.Transform, exp.Comprehension), arguments.each),
    (exp.Dot, arguments.dot),
    (structs.GETTERS, references.getter),
    (exp.Lambda, arguments.bound),
    (exp.Kwarg, arguments.named_argument),
    (exp.Alias, references.alias),
    (exp.Window, arguments.window),
    (exp.WithinGroup, arguments.within_group),
    ((exp.Case, exp.If, exp.Nvl2), _steered_by("this")),
    ((exp.Filter, exp.Nullif, exp.HavingMax, exp.Limit), _steered_by("expression")),
    (exp.Order, _steered_by("expressions")),
    (exp.Connector, Walk.operator),
    (exp.Normalize, lambda walk, node, how: walk.push((node.this,), how)),
    ((exp.ArgMax, exp.ArgMin), arguments.pick),
    (exp.Anonymous, arguments.anonymous),
    (exp.Func, arguments.function),
]


@cache
def _rule_for(kind: type) -> _Rule | None:
    bases = set(kind.__mro__)
    for kinds, rule in _RULES:
        if not bases.isdisjoint(kinds if isinstance(kinds, tuple) else [kinds]):
            return rule
    return Walk.operator
