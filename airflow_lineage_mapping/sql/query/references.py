"""The rules for what an expression refers to: columns, variables, fields and subqueries."""

from __future__ import annotations

from sqlglot import exp

from airflow_lineage_mapping.sql.flow import (
    NOTHING,
    Column,
    Flow,
    flow_of,
)
from airflow_lineage_mapping.sql.query import structs
from airflow_lineage_mapping.sql.query.scope import Scope
from airflow_lineage_mapping.sql.query.stars import expand_star
from airflow_lineage_mapping.sql.query.walk import Walk


def path_of(node: exp.Expr, scope: Scope) -> list[str]:
    name_of, args = scope.context.name_of, node.args
    if not args.get("table"):
        return [name_of(args["this"])]
    if not args.get("db"):
        return [name_of(args["table"]), name_of(args["this"])]
    return [name_of(args[key]) for key in ("catalog", "db", "table", "this") if args.get(key)]


def column(walk: Walk, node: exp.Expr, how: int) -> None:
    kind = type(node.args.get("this"))
    if kind is exp.Star:
        star(walk, node, how)
    elif kind is exp.Parameter:  # Snowflake's t.$1
        walk.parts.append((how, _numbered(walk, node.this.name, node.text("table"))))
    else:
        walk.parts.append((how, walk.scope.resolve(path_of(node, walk.scope))))


def _numbered(walk: Walk, number: str, table: str = "") -> Flow:
    relation = walk.scope.source(table) if table else None
    items = relation.starred() if relation else walk.scope.starred()
    if len(items) == 1 and not isinstance(items[0], Column):
        stage = items[0].label.startswith("@")
        return items[0].column(f"${number}") if stage else items[0].gap()
    index = int(number) - 1 if number.isdecimal() else -1
    walk.scope.context.usage.by_position(items, index + 1)
    if 0 <= index < len(items) and all(type(item) is Column for item in items[:index]):
        return flow_of(items[index])
    return walk.scope.context.gap(f"Column number {number} is not known.")


def positional(walk: Walk, node: exp.Expr, how: int) -> None:
    walk.parts.append((how, _numbered(walk, node.name)))


def variable(walk: Walk, node: exp.Expr, how: int) -> None:
    context = walk.scope.context
    if type(node) is exp.Parameter and node.name.isdecimal() and context.traits.stages:
        positional(walk, node, how)
        return
    name = ("@" if type(node) is exp.Parameter else "") + node.name.lower()
    walk.parts.append((how, context.variables.get(name, NOTHING)))


def star(walk: Walk, node: exp.Expr, how: int) -> None:
    walk.parts += [(how, flow_of(item)) for item in expand_star(node, walk.scope, walk.trace)]


def query(walk: Walk, node: exp.Expr, how: int) -> None:
    relation = walk.scope.subquery(node)
    if type(node) is exp.Select and node.text("kind").upper() == "STRUCT":
        walk.parts.append((how, relation.as_value()))
    else:
        walk.parts += [(how, flow_of(item)) for item in relation.starred()]


def exists(walk: Walk, node: exp.Expr, how: int) -> None:
    if isinstance(node.this, exp.Query):
        walk.scope.subquery(node.this)
    else:  # Spark's exists(array, predicate)
        walk.operator(node, how)


def membership(walk: Walk, node: exp.Expr, how: int) -> None:
    table = node.args.get("field")
    if type(table) is exp.Column and not walk.scope.known(table.name):  # x IN other_table
        named = exp.Table(this=table.this.copy(), db=(db := table.args.get("table")) and db.copy())
        query(walk, exp.select("*").from_(named, copy=False), how)
        walk.push((node.this,), how)
    else:
        walk.operator(node, how)


def struct(walk: Walk, node: exp.Expr, how: int) -> None:
    if struct := structs.built(node, walk.scope, walk.trace):
        walk.parts.append((how, struct))
    else:
        walk.operator(node, how)


def getter(walk: Walk, node: exp.Expr, how: int) -> None:
    """``point['x']`` and ``doc -> 'x'`` take one field, if the query built the value."""
    path = structs.field_path(node)
    if not path or type(node.this) in (exp.Var, exp.Identifier):
        walk.operator(node, how)
        return
    take_field(walk, node, node.this, path, how)


def take_field(walk: Walk, node: exp.Expr, whole: exp.Expr, path: list[str], how: int) -> None:
    flow = walk.trace(whole, walk.scope)
    if flow.shape() is not None:
        for name in path:
            flow = flow.field(name)
        walk.keeper = node
    walk.parts.append((how, flow))


def alias(walk: Walk, node: exp.Expr, how: int) -> None:
    """ClickHouse names an expression anywhere: ``(a + 1 AS b) * b``."""
    flow = walk.trace(node.this, walk.scope)
    walk.parts.append((how, flow))
    if walk.scope.alias_rule == "first":
        context = walk.scope.context
        walk.scope.aliases[context.fold(context.name_of(node.args["alias"]))] = flow
