"""Fill a scope from a FROM clause: tables, subqueries, functions and the joins between them."""

from __future__ import annotations

from sqlglot import exp

from airflow_lineage_mapping.sql.flow import (
    JOIN,
    NOTHING,
    TRANSFORMATION,
    Column,
    Flow,
    Gap,
    Item,
    Relation,
    flow_of,
    merged,
    names_of,
)
from airflow_lineage_mapping.sql.limits import Unreadable
from airflow_lineage_mapping.sql.query import table_functions
from airflow_lineage_mapping.sql.query.expressions import trace
from airflow_lineage_mapping.sql.query.pivots import match_recognize, pivot
from airflow_lineage_mapping.sql.query.scope import Scope
from airflow_lineage_mapping.sql.query.stars import unknown_columns, without
from airflow_lineage_mapping.sql.query.table_functions import alias_columns
from airflow_lineage_mapping.sql.text.span import Name, dotted_name


def add_condition(node: exp.Expr | None, scope: Scope, how: int) -> None:
    """Each operand of AND on its own, so that an edge is described by the test that concerns it."""
    stack = [node] if node else []
    while stack:
        node = stack.pop()
        if type(node) is exp.And:
            stack += (node.expression, node.this)
        else:
            scope.rows.parts.append((how, trace(node, scope)))


def read_from(select: exp.Expr, scope: Scope) -> None:
    if clause := select.args.get("from_"):
        read_source(clause.this, scope)
    _read_joins(select, scope, 0)


def _read_joins(owner: exp.Expr, scope: Scope, first: int) -> None:
    """``first`` is where the relations that USING and PIVOT look at begin in ``scope.visible``."""
    for key, nodes in owner.args.items():  # in the order written
        if not nodes:
            continue
        if key == "laterals":
            for lateral in nodes:
                read_source(lateral, scope)
        elif key == "joins":
            for join in nodes:
                if not any(map(join.args.get, ("on", "using", "kind", "side", "method"))):
                    first = len(scope.visible)  # a comma binds less tightly than JOIN
                _join(join, scope, first)
        elif key == "pivots" and type(owner) is exp.Select:
            _pivot_all(nodes, scope, first)


def read_source(node: exp.Expr, scope: Scope) -> None:
    first = len(scope.visible)
    while type(node) is exp.Final:
        node = node.this
    alias = node.args.get("alias")
    if type(node) is exp.MatchRecognize:  # in older sqlglot it is a clause of what it reads
        source = scope.beside()
        read_source(node.this, source)
        match_recognize(node, source)
        scope.add(source.visible[0], *source.named)
    elif type(node) is exp.Subquery and _is_join(node.this):
        read_source(node.this, scope)
        if alias:
            _name(_take(scope, first), [], alias, scope)
    elif found := _relation(node, scope):
        _name(*found, alias, scope)
    else:
        table_functions.add_function(node, scope)
    if clause := node.args.get("match"):
        match_recognize(clause, scope)
    if pivots := node.args.get("pivots"):
        _pivot_all(pivots, scope, first)
    if node.args.get("joins") or node.args.get("laterals") or type(node) is exp.Select:
        _read_joins(node, scope, first)


def _is_join(node: exp.Expr) -> bool:
    """Whether parentheses hold ``a JOIN b`` and not a query."""
    while type(node) is exp.Subquery and not node.args.get("joins") and not node.alias:
        node = node.this
    return type(node) in (exp.Table, exp.Subquery, exp.Unnest, exp.Lateral)


def _take(scope: Scope, first: int) -> Relation:
    """Remove relations from the scope, to come back as one."""
    taken = scope.visible[first:]
    del scope.visible[first:]
    items = [item for relation in taken for item in relation.items]
    return Relation(items, merged(relation.rows for relation in taken))


def _name(relation: Relation, names: list[str], alias: exp.Expr | None, scope: Scope) -> None:
    if type(alias) is exp.TableAlias:
        if columns := alias_columns(alias, scope):
            scope.context.usage.by_position(relation.starred(), len(columns))
            relation = relation.renamed(columns)
        if alias.this:
            names = [alias.name]
    scope.add(relation, *names)


def _pivot_all(nodes: list[exp.Expr], scope: Scope, first: int) -> None:
    for node in nodes:
        names = [name for name, known in scope.named.items() if known in scope.visible[first:]]
        relation = pivot(node, scope, first)
        del scope.visible[first:]
        _name(relation, names, node.args.get("alias"), scope)


def _relation(node: exp.Expr, scope: Scope) -> tuple[Relation, list[str]] | None:
    """A source, and the names by which it is known if it has no alias. None for a function."""
    kind, inner = type(node), node.args.get("this")
    if kind is exp.Table and not node.args.get("rows_from"):
        name = _table_name(node, scope)
        is_path = (
            name and name[1:] and scope.context.traits.unnests_paths and scope.source(name[0][0])
        )
        return _table(name, scope) if name and not is_path else None
    if kind is exp.TableFromRows and inner is not None and inner.is_string:
        return _table(dotted_name(inner.name), scope)
    if kind is exp.TableFromRows and isinstance(inner, exp.Parameter | exp.Placeholder):
        text = scope.context.strings.get(f"@{inner.name.lower()}")
        return _table(dotted_name(text) if text else [("?", True)], scope)
    if kind is exp.Values:
        return _values(node, scope), []
    if kind is exp.Pivot and inner is not None and type(inner) is not exp.AtIndex:
        own = scope.child()
        read_source(inner, own)
        return Relation(pivot(node, own, 0).items, own.rows), []
    if kind is exp.Subquery and inner is not None:
        sees_siblings = scope.context.traits.implicit_lateral or scope.outer is None
        return scope.read_query(inner, scope if sees_siblings else scope.outer or scope), []
    if kind is exp.Lateral and isinstance(inner, (exp.Query, exp.Values)):
        return scope.read_query(inner, scope), [inner.alias] if inner.alias else []
    if kind is exp.Select:
        return scope.read_query(node, scope), []
    return None


def _table_name(node: exp.Expr, scope: Scope) -> Name | None:
    """None if the "table" is a function."""
    this = node.this
    if type(this) is exp.Identifier:
        parts: list[exp.Expr] = [this]
    elif type(this) is exp.Parameter:  # T-SQL's @rows, or Snowflake's $1 after ->>
        is_table = scope.context.traits.transact or scope.cte(f"@{this.name}")
        return [(f"@{this.name}", False)] if is_table else [("?", True)]
    elif type(this) is exp.Placeholder:
        return [("?", True)]
    elif isinstance(this.expression if type(this) is exp.Dot else this, exp.Func):
        return None
    else:
        parts = list(this.flatten()) if type(this) is exp.Dot else [this]
    name: Name = []
    for part in (node.args.get("catalog"), node.args.get("db"), *parts):
        if part and isinstance(part, exp.Expr):
            args = part.args
            mark = "##" if args.get("global_") else "#" if args.get("temporary") else ""
            quoted = type(part) is not exp.Identifier or bool(args.get("quoted"))
            name.append((mark + part.name, quoted))
        elif name:  # database..table
            name.append(("", False))
    return name


def _table(name: Name, scope: Scope) -> tuple[Relation, list[str]]:
    context = scope.context
    last = name[-1][0]
    if len(name) == 1:
        if cte := scope.cte(context.normal(*name[0])):
            return cte, [last]
        if last.lower() == "dual":
            return Relation([]), []
    try:
        table = context.catalog.table(name)
    except Unreadable as error:
        context.give_up(error)
        return Relation([unknown_columns(scope, "a table whose name is not known")]), [last]
    if table.is_file:
        return table.read(), [last.rpartition("/")[2].partition(".")[0]]
    parts = table.parts
    names = [last.lstrip("#"), parts[-1], ".".join(parts[-2:]), ".".join(parts[-3:])]
    if context.traits.packages:  # orders@link is known as orders
        names += [known.partition("@")[0] for known in names]
    return table.read(), names


def _values(node: exp.Expr, scope: Scope) -> Relation:
    columns: list[Flow] = []
    for row in node.expressions:
        cells = (
            row.expressions if isinstance(row, (exp.Tuple, exp.Struct, exp.Anonymous)) else [row]
        )
        columns += [Flow([]) for _ in range(len(cells) - len(columns))]
        for column, cell in zip(columns, cells, strict=False):
            if (flow := trace(cell, scope)) is not NOTHING:
                column.parts += merged([flow]).parts
    prefix = "col" if scope.context.traits.generators else "column"
    names = (scope.context.normal(f"{prefix}{index + 1}", False) for index in range(len(columns)))
    return Relation(list(map(Column, names, columns)))


def _join(node: exp.Expr, scope: Scope, first: int) -> None:
    scope.context.deadline.check()
    args = node.args
    kind = (args.get("kind") or "").upper()
    if kind == "ARRAY":  # ClickHouse
        for array in (node.this, *node.expressions):
            element = Flow([(TRANSFORMATION, trace(array.unalias(), scope))], array)
            if array.alias:
                scope.add(Relation([Column(scope.context.name_of(array.args["alias"]), element)]))
        return
    middle = len(scope.visible)
    read_source(node.this, scope)
    for condition in ("on", "match_condition"):
        if clause := args.get(condition):
            add_condition(clause, scope, JOIN)
    if args.get("using") or (args.get("method") or "").upper() == "NATURAL":
        _join_by_name(node, scope, first, middle)
    elif kind in ("SEMI", "ANTI") and not scope.context.traits.alias_wins:
        keeps_right = (args.get("side") or "").upper() == "RIGHT"
        del scope.visible[slice(first, middle) if keeps_right else slice(middle, None)]
    if pivots := args.get("pivots"):
        _pivot_all(pivots, scope, first)


def _join_by_name(node: exp.Expr, scope: Scope, first: int, middle: int) -> None:
    """USING and NATURAL: each key appears once, with the value of the side that is kept."""
    context, side = scope.context, node.text("side").upper()
    right, left = _take(scope, middle), _take(scope, first)
    names = [
        context.name_of(key)
        for using in node.args.get("using") or ()
        for key in (using.expressions or [using])
    ]
    if not names:
        names = list(filter(right.find, names_of(left.items)))
        if unknown := left.wildcards or right.wildcards:
            message = f"The keys of a NATURAL JOIN with {unknown[0].label} are not known."
            gap = Gap(message, context.place, lacks=[unknown[0].label])
            scope.rows.parts.append((JOIN, gap))
            context.usage.unclear += map(flow_of, (*left.items, *right.items))
    keys: dict[str, Item] = {}
    for name in names:
        missing = context.gap(f"The join key {name} is not in both tables, as they are known.")
        ours, theirs = (context.name_column(one, name) or missing for one in (left, right))
        scope.rows.parts += [(JOIN, ours), (JOIN, theirs)]
        flow = (
            merged((ours, theirs), TRANSFORMATION)
            if side == "FULL"
            else theirs
            if side == "RIGHT"
            else ours
        )
        spelt = left.find(name)
        keys[name.lower()] = Column(spelt.name if spelt else name, flow)
    is_filter = node.text("kind").upper() in ("SEMI", "ANTI")
    items = left.items if is_filter else _joined_items(left, right, keys, side, scope)
    scope.visible.append(Relation(items, merged((left.rows, right.rows))))


def _joined_items(
    left: Relation, right: Relation, keys: dict[str, Item], side: str, scope: Scope
) -> list[Item]:
    order = scope.context.traits.join_keys
    if order == "outer first" and side == "RIGHT":
        left, right = right, left
    rest = without(right.items, set(keys))
    if order == "first" or left.wildcards:
        placed_first = list(keys.values())
        others = without(left.items, set(keys))
        return placed_first + others + rest if order != "in place" else others + placed_first + rest
    folded = [(item.name or "").lower() if isinstance(item, Column) else "" for item in left.items]
    if order == "in place":
        return [keys.get(name, item) for name, item in zip(folded, left.items, strict=True)] + rest
    return [keys[name] for name in folded if name in keys] + without(left.items, set(keys)) + rest
