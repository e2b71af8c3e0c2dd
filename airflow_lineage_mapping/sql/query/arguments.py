"""The rules for calls: how the arguments of a function, a method or a window take part."""

from __future__ import annotations

from sqlglot import exp

from airflow_lineage_mapping.sql.flow import (
    AGGREGATION,
    CONDITIONAL,
    IDENTITY,
    NOTHING,
    THEN,
    TRANSFORMATION,
    WINDOW,
    Column,
    Relation,
)
from airflow_lineage_mapping.sql.query import structs
from airflow_lineage_mapping.sql.query.functions import (
    BOUND_BY_ORDER,
    COUNTS,
    effect,
    function_name,
    is_keyword,
    may_be_unit,
    steering,
)
from airflow_lineage_mapping.sql.query.named_sources import dictionary_value
from airflow_lineage_mapping.sql.query.references import path_of, star, take_field
from airflow_lineage_mapping.sql.query.routines import call_routine, is_method, routine_name
from airflow_lineage_mapping.sql.query.stars import is_star
from airflow_lineage_mapping.sql.query.walk import Walk
from airflow_lineage_mapping.sql.text.lexer import UNPARSED
from airflow_lineage_mapping.sql.text.rewrites import LET, METHOD

_UNPARSED = UNPARSED.strip("_")


def function(walk: Walk, node: exp.Expr, how: int) -> None:
    name = function_name(node)
    if name == _UNPARSED:
        _unparsed(walk, node, how)
        return
    if COUNTS.fullmatch(name) and is_star(node.this if isinstance(node.this, exp.Expr) else node):
        return
    how = THEN[how][effect(name, isinstance(node, exp.AggFunc))]
    unit = node.args.get("unit")  # sqlglot makes a keyword of the column in date_trunc(grain, at)
    if type(unit) in (exp.Var, exp.Literal):
        _unit(walk, node.text("unit"), how)
    arguments = node.args.get("params") or node.expressions
    if not isinstance(node.this, str) and name not in ("decodecase", "grouping", "groupingid"):
        walk.operator(node, how)
        return
    steers = steering(name, len(arguments), isinstance(node, exp.AggFunc))
    for index, argument in enumerate(arguments):
        counts_rows = is_star(argument) and COUNTS.fullmatch(name)
        if not counts_rows and not is_keyword(argument, index, name):
            walk.push((argument,), how, CONDITIONAL if index in steers else IDENTITY)


def _unit(walk: Walk, word: str, how: int) -> None:
    if not may_be_unit(word) and walk.scope.known(word):
        walk.parts.append((how, walk.scope.resolve([word])))


def _unparsed(walk: Walk, call: exp.Expr, how: int) -> None:
    """Of the words in a call that did not parse, those that are known to be columns."""
    scope = walk.scope
    walk.parts.append((how, scope.context.gap("A function's arguments are not understood.")))
    for column in call.find_all(exp.Column):
        path = path_of(column, scope)
        open_tables = (w for relation in scope.visible for w in relation.wildcards)
        scope.context.usage.maybe += [wildcard.make(path[-1]) for wildcard in open_tables]
        if scope.has_start_of(path):
            walk.parts.append((how, scope.resolve(path)))


def anonymous(walk: Walk, node: exp.Expr, how: int) -> None:
    name, scope, trace = node.name.lower(), walk.scope, walk.trace
    if name == LET:
        _let(walk, node, how)
    elif path := structs.called_path(node):
        take_field(walk, node, node.expressions[0], path, how)
    elif name in structs.MAPPERS:
        each(walk, node, how)
    elif value := structs.built(node, scope, trace) or dictionary_value(node, scope, trace):
        walk.parts.append((how, value))
    elif name.startswith((UNPARSED, METHOD)) or not _routine(walk, node, [], how):
        function(walk, node, how)


def _let(walk: Walk, call: exp.Expr, how: int) -> None:
    """BigQuery's ``WITH(taxed AS gross * rate, gross - taxed)``."""
    inner = walk.scope.beside()
    inner.alias_rule = "first"
    *named, result = call.expressions
    for value in named:
        inner.aliases[value.this.name.lower()] = walk.trace(value.expression, inner)
    walk.parts.append((how, walk.trace(result, inner)))


def _routine(walk: Walk, call: exp.Expr, qualifiers: list[exp.Expr], how: int) -> bool:
    """A function whose code is known is traced as a subquery is."""
    rows = call_routine(call, routine_name(call, qualifiers), walk.scope, walk.trace)
    if rows is not None:
        walk.parts.append((THEN[how][TRANSFORMATION], walk.scope.value_of(rows)))
        walk.keeper = call.parent if qualifiers else call
    return rows is not None


def dot(walk: Walk, node: exp.Expr, how: int) -> None:
    """A field, a method of a column, or a function in a schema."""
    if type(node.expression) is exp.Literal:
        take_field(walk, node, node.this, [node.expression.name], how)
        return
    whole = node
    names: list[exp.Expr] = []
    while type(node) is exp.Dot:
        names.insert(0, node.expression)
        node = node.this
    calls = [name for name in names if type(name) is not exp.Identifier]
    first_call = next(
        (i for i, name in enumerate(names) if type(name) is not exp.Identifier), len(names)
    )
    path = list(map(walk.scope.context.name_of, names[:first_call]))
    if calls and is_star(calls[-1]) and calls[-1].parent:
        star(walk, calls[-1].parent, how)
        return
    if type(node) is exp.Identifier and calls and type(names[-1]) is exp.Identifier:
        field = walk.scope.context.name_of(names[-1])  # of what schema.function() returns
        walk.parts.append((how, walk.trace(whole.this, walk.scope).field(field)))
        return
    if type(node) is exp.Identifier and calls:
        _qualified_call(walk, [node, *names[: len(path)]], calls, how)
        return
    for call in calls:
        _method(walk, call, how)
    # PL/SQL's collection(i).field looks like a call.
    collection = type(node) is exp.Anonymous and walk.scope.context.variables.get(node.name.lower())
    if type(node) is exp.Identifier:  # a lambda's parameter
        flow = walk.scope.known(walk.scope.context.name_of(node)) or NOTHING
    else:
        flow = collection or walk.trace(node, walk.scope)
    for name in path:
        flow = flow.field(name)
    walk.parts.append((how, flow))
    walk.keeper = None if calls else whole


def _qualified_call(walk: Walk, owner: list[exp.Expr], calls: list[exp.Expr], how: int) -> None:
    scope = walk.scope
    path = list(map(scope.context.name_of, owner))
    if is_method(path, calls[0], scope):
        walk.parts.append((how, scope.resolve(path)))
    elif type(calls[0]) is exp.Anonymous and _routine(walk, calls[0], owner, how):
        calls = calls[1:]
    for call in calls:
        _method(walk, call, how)


def _method(walk: Walk, call: exp.Expr, how: int) -> None:
    if type(call) is exp.Anonymous:
        function(walk, call, how)
    else:
        walk.push((call,), how)


def named_argument(walk: Walk, node: exp.Expr, how: int) -> None:
    walk.push((node.expression,), how)


def pick(walk: Walk, node: exp.Expr, how: int) -> None:
    """``arg_max(price, day)`` is a price."""
    walk.steer(node, THEN[how][AGGREGATION], "expression")


def window(walk: Walk, node: exp.Expr, how: int) -> None:
    walk.push((node.this,), how)
    definition: exp.Expr | None = node
    for _ in range(len(walk.scope.windows) + 1):
        if definition is None:
            break
        keys = definition.args
        walk.push((keys.get("partition_by"), keys.get("order"), keys.get("spec")), how, WINDOW)
        definition = walk.scope.windows.get(definition.text("alias").lower())


def within_group(walk: Walk, node: exp.Expr, how: int) -> None:
    """``percentile_cont(0.5) WITHIN GROUP (ORDER BY x)`` is a value of x."""
    is_value = BOUND_BY_ORDER.search(function_name(node.this))
    walk.push((node.this,), how)
    walk.push(node.expression.args.values(), how, AGGREGATION if is_value else CONDITIONAL)


def each(walk: Walk, node: exp.Expr, how: int) -> None:
    if value := structs.mapped(node, walk.scope, walk.trace):
        walk.parts.append((how, value))
        walk.keeper = node
    elif type(node) is exp.Comprehension:
        bound(walk, node, how)
    else:
        function(walk, node, how)


def bound(walk: Walk, node: exp.Expr, how: int) -> None:
    """``x -> x + tax`` and ``[x + tax FOR x IN prices]``: x is no column."""
    names = node.expressions or [node.expression, node.args.get("position")]
    if not walk.scope.context.traits.lambdas or _is_json_arrow(node):
        doc = walk.scope.resolve([walk.scope.context.name_of(names[0])])
        is_key = node.this.is_string and doc.shape() is not None
        walk.parts.append((how, doc.field(node.this.name.removeprefix("$.")) if is_key else doc))
        walk.push((node.this,), how)
        return
    inner = walk.scope.beside()
    name_of = walk.scope.context.name_of
    inner.visible.append(Relation([Column(name_of(name), NOTHING) for name in names if name]))
    walk.parts.append((how, walk.trace(node.this, inner)))
    if condition := node.args.get("condition"):
        walk.parts.append((THEN[how][CONDITIONAL], walk.trace(condition, inner)))
    walk.push((node.args.get("iterator"),), how)


def _is_json_arrow(node: exp.Expr) -> bool:
    """As a function's argument, sqlglot reads ``doc -> 'key'`` as a lambda."""
    first = node.this
    while isinstance(first.args.get("this"), exp.Expr):
        first = first.this
    if len(node.expressions) != 1 or not first.is_string:
        return False
    name = node.expressions[0].name
    return all(used.name != name for used in node.this.find_all(exp.Identifier))
