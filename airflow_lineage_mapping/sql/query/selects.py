"""Trace a query: its CTEs, its set operations and each SELECT's clauses.

    WITH paid AS (SELECT net + tax AS gross FROM orders WHERE state = 1) SELECT gross FROM paid
    gross <- orders.net, orders.tax        rows <- orders.state

The arms of a UNION are read in a loop and each CTE once, so neither costs recursion.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from sqlglot import exp

from airflow_lineage_mapping.sql.flow import (
    FILTER,
    GROUP_BY,
    IDENTITY,
    JOIN,
    NOTHING,
    SORT,
    Column,
    Flow,
    Gap,
    Item,
    Relation,
    Wildcard,
    flow_of,
    lower_names,
    merged,
)
from airflow_lineage_mapping.sql.limits import Unreadable
from airflow_lineage_mapping.sql.query.expressions import trace
from airflow_lineage_mapping.sql.query.joins import add_condition, read_from, read_source
from airflow_lineage_mapping.sql.query.pivots import match_recognize
from airflow_lineage_mapping.sql.query.projections import read_projections, time_window
from airflow_lineage_mapping.sql.query.scope import Scope
from airflow_lineage_mapping.sql.query.stars import without
from airflow_lineage_mapping.sql.query.table_functions import alias_columns

_KEYED_CLAUSES = [(SORT, key) for key in ("order", "sort", "cluster", "distribute")]
_KEYED_CLAUSES.append((GROUP_BY, "limit"))  # ClickHouse's LIMIT 1 BY key
_GROUPING_SETS = {exp.Rollup, exp.Cube, exp.GroupingSets, exp.Tuple, exp.Paren}


def read_query(
    node: exp.Expr, outer: Scope, on_anchor: Callable[[Relation], object] | None = None
) -> Relation:
    """``on_anchor`` gets a set operation's result after its first arm, for a recursive CTE."""
    if ctes := node.args.get("with_"):
        outer = outer.child()
        read_ctes(ctes, outer)
    if type(node) is exp.Select:
        return _select(node, outer.child())
    if isinstance(node, exp.SetOperation):
        return _ordered(_set_operation(node, outer, on_anchor), node, outer)
    if type(node) in (exp.Subquery, exp.Paren) and not node.args.keys() & {"joins", "pivots"}:
        return _ordered(read_query(node.this, outer, on_anchor), node, outer)
    if not isinstance(node, (exp.Subquery, exp.Table, exp.Values, exp.Pivot)):
        raise Unreadable("A query was expected.")
    scope = outer.child()
    read_source(node, scope)
    return Relation(scope.starred(), scope.rows)


def read_ctes(clause: exp.Expr, scope: Scope) -> None:
    context = scope.context
    is_recursive = bool(clause.args.get("recursive"))
    named = [(context.fold(context.name_of(cte.args["alias"])), cte) for cte in clause.expressions]
    if context.traits.forward_ctes in ("always", "recursive" if is_recursive else ""):
        scope.ctes |= {name: partial(_read_cte, name, cte, clause, scope) for name, cte in named}
    for name, cte in named:
        if cte.args.get("scalar"):  # ClickHouse's WITH a + b AS c
            scope.aliases[name] = _Macro(cte.this, scope)
        elif not isinstance(scope.ctes.get(name), Relation):
            _read_cte(name, cte, clause, scope)


def _read_cte(name: str, cte: exp.Expr, clause: exp.Expr, scope: Scope) -> Relation:
    context = scope.context
    context.deadline.check()
    scope.ctes.pop(name, None)
    names = alias_columns(cte.args["alias"], scope)

    def bind(relation: Relation) -> Relation:
        context.usage.by_position(relation.starred(), len(names))
        scope.ctes[name] = relation = relation.renamed(names) if names else relation
        return relation

    may_recurse = clause.args.get("recursive") or context.traits.implicit_recursion
    relation = read_query(cte.this, scope, bind if may_recurse else None)
    if isinstance(cte.this, exp.Union):  # SEARCH ... SET place CYCLE ... SET looped USING trail
        options = [option for key in ("search", "cycle") if (option := clause.args.get(key))]
        added = [
            node for o in options for key in ("expression", "using") if (node := o.args.get(key))
        ]
        extra: list[Item] = [Column(context.name_of(node), NOTHING) for node in added]
        relation = Relation(relation.items + extra, relation.rows) if extra else relation
    return bind(relation)


class _Macro:
    """An expression whose columns are those of the query that uses it."""

    def __init__(self, node: exp.Expr, scope: Scope) -> None:
        self.node = node
        self.scope = scope

    def __call__(self) -> Flow:
        return trace(self.node, self.scope)


def _select(node: exp.Expr, scope: Scope) -> Relation:
    args = node.args
    read_from(node, scope)
    table = scope.visible[0].table if scope.visible else None
    if clause := args.get("match"):
        match_recognize(clause, scope)
    if args.get("connect"):
        scope.context.pseudo_columns.add("level")
    for window in args.get("windows") or ():
        scope.windows[window.name.lower()] = window
    if scope.alias_rule == "first":
        _bring_in_macros(scope)
    if scope.context.traits.generators and (group := args.get("group")):
        _add_time_windows(group, scope)
    items = read_projections(node.expressions, scope)

    if left_out := args.get("exclude"):
        items = without(items, {scope.context.name_of(name).lower() for name in left_out})

    _filter_and_group(node, items, scope)
    _order(node, items, scope)
    _note_uses(node, items, scope)
    if len(items) == 1 and node.text("kind").upper() == "VALUE":  # BigQuery's SELECT AS VALUE
        struct = flow_of(items[0])
        if (shape := struct.shape()) is not None:
            items = [
                Column(c.name, struct.field(c.name)) if isinstance(c, Column) and c.name else c
                for c in shape.items
            ]
    if scope.context.traits.unnests_paths and any(type(e) is exp.Star for e in node.expressions):
        # A star also gives the fields of an array's elements, whichever they are.
        items = items + [w for relation in scope.visible for w in relation.wildcards if w.weak]
    return Relation(items, scope.rows, table)


def _add_time_windows(group: exp.Expr, scope: Scope) -> None:
    for key in group.expressions:
        if name := time_window(key):
            time = trace(key, scope)
            window = Relation([Column("start", time), Column("end", time)]).as_value()
            scope.visible.append(Relation([Column(name, window)]))


def _note_uses(node: exp.Expr, items: list[Item], scope: Scope) -> None:
    """DISTINCT compares every column, and an idle window has keys."""
    if (distinct := node.args.get("distinct")) and not distinct.args.get("on"):
        scope.context.usage.take(items)
    for window in scope.windows.values():
        for key in window.find_all(exp.Column):
            trace(key, scope)


def _filter_and_group(node: exp.Expr, items: list[Item], scope: Scope) -> None:
    args, usual = node.args, scope.alias_rule
    if scope.context.traits.lateral_aliases == "none":
        scope.alias_rule = "last"
    for key in ("prewhere", "where"):
        if clause := args.get(key):
            add_condition(clause.this, scope, FILTER)
    scope.alias_rule = usual
    if clause := args.get("connect"):
        add_condition(clause.args.get("start"), scope, FILTER)
        add_condition(clause.args.get("connect"), scope, JOIN)
    if clause := args.get("group"):
        _group(clause, node, items, scope)
    for key in ("having", "qualify"):
        if clause := args.get(key):
            add_condition(clause.this, scope, FILTER)


def _bring_in_macros(scope: Scope) -> None:
    for outer in scope.chain():
        for name, macro in list(outer.aliases.items()):
            if isinstance(macro, _Macro) and name not in scope.aliases:
                scope.define(name, macro.node, trace)


def _key(node: exp.Expr, items: list[Item], scope: Scope) -> Flow:
    """A key of GROUP BY or ORDER BY, which may be a position in the select list."""
    if type(node) is exp.Literal and node.name.isdecimal() and not node.is_string:
        place = int(node.name)
        scope.context.usage.by_position(items, place)
        if star := next((item for item in items[:place] if isinstance(item, Wildcard)), None):
            return star.gap()
        return flow_of(items[place - 1]) if 0 < place <= len(items) else NOTHING
    if type(node) is exp.Var and node.name.upper() == "ALL":
        return merged(map(flow_of, items))
    return trace(node, scope)


def _group(clause: exp.Expr, select: exp.Expr, items: list[Item], scope: Scope) -> None:
    keys = [_key(node, items, scope) for node in clause.iter_expressions()]
    sets = [node for node in clause.iter_expressions() if type(node) in _GROUPING_SETS]
    while sets:
        for member in sets.pop().iter_expressions():
            if type(member) in _GROUPING_SETS:
                sets.append(member)
            elif type(member) is exp.Literal:
                keys.append(_key(member, items, scope))
    if clause.args.get("all") and not keys:
        if len(items) == len(select.expressions):
            pairs = zip(items, select.expressions, strict=True)
            keys = [flow_of(item) for item, node in pairs if not node.find(exp.AggFunc)]
        else:
            keys = [flow for flow in map(flow_of, items) if not _aggregates(flow.node)]
    scope.rows.parts += [(GROUP_BY, key) for key in keys]


def _aggregates(node: exp.Expr | str | None) -> bool:
    return isinstance(node, exp.Expr) and node.find(exp.AggFunc) is not None


def _order(node: exp.Expr, items: list[Item], scope: Scope) -> None:
    """In these clauses a bare name is a select item before it is a column."""
    args = node.args
    distinct = args.get("distinct")
    clauses = [(how, clause) for how, key in _KEYED_CLAUSES if (clause := args.get(key))]
    if distinct and isinstance(distinct, exp.Expr):
        clauses.append((GROUP_BY, distinct.args.get("on")))
    output = None
    for how, clause in clauses:
        for key in clause.expressions if clause else ():
            key = key.this if type(key) is exp.Ordered else key
            output = output or Relation(items)
            is_bare = type(key) is exp.Column and not key.args.get("table")
            column = output.find(scope.context.name_of(key)) if is_bare else None
            if column:
                scope.context.usage.named.append(column.flow)
            scope.rows.parts.append((how, column.flow if column else _key(key, items, scope)))
    for name in ("limit", "offset"):
        if (clause := args.get(name)) and (query := clause.find(exp.Subquery)):
            scope.rows.parts.append((FILTER, trace(query, scope)))


def _ordered(relation: Relation, node: exp.Expr, outer: Scope) -> Relation:
    if not any(map(node.args.get, ("order", "limit", "offset"))):
        return relation
    scope = outer.child()
    scope.add(relation)
    _order(node, relation.items, scope)
    return Relation(relation.items, scope.rows, relation.table)


def _set_operation(
    node: exp.Expr, scope: Scope, on_anchor: Callable[[Relation], object] | None
) -> Relation:
    steps = [node]
    while isinstance(left := steps[-1].this, exp.SetOperation) and not left.args.get("with_"):
        steps.append(left)
    first = read_query(left, scope)
    # Later arms add to these flows, so what a recursive arm reads is the whole result.
    items: list[Item] = [_growing(item) for item in first.starred()]
    rows = merged([first.rows])
    scope.context.usage.take(first.starred())
    if on_anchor:
        on_anchor(Relation(items, rows))
    for step in reversed(steps):
        scope.context.deadline.check()
        arm = read_query(step.expression, scope)
        rows.parts.append((IDENTITY, arm.rows))
        scope.context.usage.take(arm.starred())
        if type(step) is not exp.Union:
            rows.parts += [(FILTER, flow_of(item)) for item in arm.starred()]
        elif step.args.get("by_name"):
            items = _add_by_name(items, arm, step, scope)
        else:
            items = _add_by_position(items, arm.starred(), scope)
    return Relation(items, rows)


def stacked(relations: list[Relation], scope: Scope) -> Relation:
    """The rows of all, as by UNION. One without columns adds only what it reads."""
    if len(relations) == 1:
        return relations[0]
    first, *others = [relation for relation in relations if relation.items] or relations[:1]
    items = [_growing(item) for item in first.starred()] if others else first.items
    for other in others:
        items = _add_by_position(items, other.starred(), scope)
    return Relation(items, merged(relation.rows for relation in relations))


def _growing(item: Item) -> Item:
    if isinstance(item, Wildcard):
        return item
    flow = Flow([(IDENTITY, item.flow)])
    flow.keeps_fields = item.flow.keeps_fields or item.flow.fields is not None
    return Column(item.name, flow)


def _add_by_position(items: list[Item], arm: list[Item], scope: Scope) -> list[Item]:
    for index, (left, right) in enumerate(zip(items, arm, strict=False)):
        if isinstance(left, Column) and isinstance(right, Column):
            if len(items) != len(arm) and all(type(item) is Column for item in (*items, *arm)):
                return _doubted(
                    items, "The arms of a UNION differ in their number of columns.", scope
                )
            left.flow.parts.append((IDENTITY, right.flow))
        elif not (
            isinstance(left, Wildcard)
            and isinstance(right, Wildcard)
            and (left.make, left.hidden) == (right.make, right.hidden)
        ):
            unknown = right if isinstance(right, Wildcard) else left
            label = unknown.label if isinstance(unknown, Wildcard) else ""
            message = f"The arms of a UNION cannot be paired: the columns of {label} are not known."
            return items[:index] + _doubted(items[index:], message, scope, label)
    return items


def _doubted(items: list[Item], message: str, scope: Scope, *lacks: str) -> list[Item]:
    gap = Gap(message, scope.context.place, lacks=lacks)
    for item in items:
        if isinstance(item, Column):
            item.flow.parts.append((IDENTITY, gap))
    return [item if isinstance(item, Column) else replace(item, doubt=gap) for item in items]


def _add_by_name(items: list[Item], arm: Relation, step: exp.Expr, scope: Scope) -> list[Item]:
    left = Relation(items)
    added: list[Item] = []
    for item in arm.starred():
        column = left.find(item.name) if isinstance(item, Column) and item.name else None
        if column:
            column.flow.parts.append((IDENTITY, flow_of(item)))
        elif isinstance(item, Column):
            added.append(_growing(item))
    # BigQuery can keep only the shared columns, those of the left arm, or a list.
    side, kind = step.text("side").upper(), step.text("kind").upper()
    if kind == "INNER":
        items = [
            i for i in items if not isinstance(i, Column) or arm.find(i.name or "") or arm.wildcards
        ]
    if side != "LEFT" and kind != "INNER":
        items = items + added
    if listed := step.args.get("on"):
        both = Relation(items)
        items = [column for name in listed if (column := both.find(scope.context.name_of(name)))]
    if unknown := arm.wildcards or left.wildcards:
        message = (
            f"UNION BY NAME cannot be paired: the columns of {unknown[0].label} are not known."
        )
        items = _doubted(items, message, scope, unknown[0].label)
        if not left.wildcards:
            items += without(list(arm.wildcards), lower_names(items))
    return items
