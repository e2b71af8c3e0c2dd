"""Structs, maps and JSON objects that a query builds itself, and the fields that it takes of them.

WITH d AS (SELECT jsonb_build_object('mail', email, 'pay', salary) AS doc FROM staff)
SELECT doc ->> 'mail' FROM d        <- staff.email, and not staff.salary
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

from sqlglot import exp

from airflow_lineage_mapping.sql import limits
from airflow_lineage_mapping.sql.flow import (
    CONDITIONAL,
    NOTHING,
    TRANSFORMATION,
    Column,
    Flow,
    Item,
    Relation,
    Wildcard,
    flow_of,
    merged,
    names_of,
)
from airflow_lineage_mapping.sql.query.functions import function_name
from airflow_lineage_mapping.sql.query.scope import Scope
from airflow_lineage_mapping.sql.query.stars import Trace, expand_star, fields_of, is_star, without

#: Those that may build one.
BUILDERS = (
    exp.Tuple,
    exp.Struct,
    exp.ArraysZip,
    exp.JSONObject,
    exp.Map,
    exp.VarMap,
    exp.StarMap,
    exp.Cast,
    exp.ObjectInsert,
    exp.Anonymous,
)
#: Those that take a field, if their second argument is a constant.
GETTERS = (
    exp.JSONExtract,
    exp.JSONExtractScalar,
    exp.JSONBExtract,
    exp.JSONBExtractScalar,
    exp.JSONValue,
    exp.StructExtract,
    exp.GetExtract,
    exp.Bracket,
)
MAPPERS = ("list_transform", "list_apply", "array_transform", "array_apply", "arraymap")
_GETS = re.compile(r"jsonb?extractpath(?:text)?|tupleelement|structextract")
_SETS = re.compile(r"objectinsert|jsonb(?:set|insert)|struct(?:insert|update)")
_OF_PAIRS = re.compile(r"jsonb?(?:build)?object|objectconstruct\w*|namedstruct")
# Their value is one of their arguments, or an array or an element of them, perhaps as JSON.
_KEEP_FIELDS = re.compile(
    r"array|list|arrayagg|collect(?:list|set)|bracket|explode|elementat|(?:array|list)(?:extract|first"
    r"|last|concat|reverse|sort|distinct|concatagg|uniqueagg)|sortarray|jsonb?(?:array)?agg|anyvalue|any"
    r"|arbitrary|arg(?:max|min)\w*|(?:max|min)(?:by)?|first|last|lag|lead|(?:first|last|nth)value"
    r"|(?:ignore|respect)nulls|window|filter|withingroup|if|case|coalesce|nullif|cast|jsoncast"
    r"|(?:rowto|to)jsonb?|jsonformat|parsejson|tovariant|jsonb?stripnulls|dpipe|select|subquery|union"
    r"|alias|fromjson|jsonb?(?:arrayelements|(?:to|populate)record(?:set)?)|arrayfilter|arrayslice"
)


def keeps_fields(node: exp.Expr) -> bool:
    return _keeps_fields(function_name(node))


@lru_cache(maxsize=1000)
def _keeps_fields(function: str) -> bool:
    return _KEEP_FIELDS.fullmatch(function) is not None


def built(node: exp.Expr, scope: Scope, trace: Trace) -> Flow | None:
    """The value with its fields, if the node builds one whose fields have constant names."""
    if type(node) is exp.Cast:
        return _typed(node, scope, trace)
    if type(node) in (exp.Struct, exp.ArraysZip, exp.Tuple) or function_name(node) == "tuple":
        return _value(_struct(node, scope, trace), node)
    if type(node) is exp.StarMap and is_star(node.this):  # Snowflake's OBJECT_CONSTRUCT(*)
        return _value(Relation(expand_star(node.this, scope, trace)), node)
    if _SETS.fullmatch(function_name(node)):
        return _amended(node, scope, trace)
    pairs = list(_pairs(node))
    if not pairs or not all(key.is_string for key, _ in pairs):
        return None
    items: list[Item] = [Column(key.name, trace(value, scope)) for key, value in pairs]
    values = [flow_of(item) for item in items] if isinstance(node, exp.Map | exp.VarMap) else []

    def other(name: str) -> Flow:
        """In ``prices[key].net``, the name is a field of a map's values."""
        return merged(value.field(name) for value in values) if values else NOTHING

    return _value(Relation([*items, Wildcard("other keys", other, weak=True)]), node)


def _amended(call: exp.Expr, scope: Scope, trace: Trace) -> Flow | None:
    """``OBJECT_INSERT(doc, 'k', a)``, ``jsonb_set(doc, '{k}', a)``, ``struct_insert(s, k := a)``"""
    whole, *rest = call.expressions or [call.this, call.args.get("key"), call.args.get("value")]
    pairs = [(n.this.name, n.expression) for n in rest if type(n) is exp.PropertyEQ]
    if rest[1:] and rest[0].is_string and "," not in rest[0].name:
        pairs = [(rest[0].name.strip("{}"), rest[1])]
    if not pairs:
        return None
    old = trace(whole, scope)
    new = [Column(name, trace(value, scope)) for name, value in pairs]
    if old.shape() is None:
        return merged([old, *(column.flow for column in new)], TRANSFORMATION)
    kept = without(fields_of(old), {name.lower() for name, _ in pairs})
    return _value(Relation([*kept, *new, Wildcard("other keys", old.field, weak=True)]), call)


def mapped(node: exp.Expr, scope: Scope, trace: Trace) -> Flow | None:
    """``transform(lines, x -> x.sku)``, if the query built the array's structs."""
    if type(node) is exp.Comprehension:
        array, names, body = node.args["iterator"], [node.expression], node.this
    else:
        arguments = node.expressions or [node.this, node.expression]
        array, function = sorted(arguments[:1] + arguments[-1:], key=lambda a: a.key == "lambda")
        if type(function) is not exp.Lambda or arguments[2:]:
            return None
        names, body = function.expressions, function.this
    # Only a column is traced twice, so that nested calls do not double the work at each level.
    if type(array) is not exp.Column or names[1:] or node.args.get("position"):
        return None
    if (element := trace(array, scope)).shape() is None:
        return None
    inner = scope.beside()
    inner.visible.append(Relation([Column(scope.context.name_of(names[0]), element)]))
    value = Flow([(TRANSFORMATION, trace(body, inner))])
    if condition := node.args.get("condition"):
        value.parts.append((CONDITIONAL, trace(condition, inner)))
    value.keeps_fields = True
    return value


def alike(branches: list[tuple[int, Flow]]) -> list[tuple[int, Flow]]:
    """Of the structs that an IF chooses among, the first names the fields that the others lack."""
    rows = [flow.fields for how, flow in branches if how < CONDITIONAL and flow.fields]
    names = names_of(rows[0].items) if rows else []

    def renamed(flow: Flow) -> Flow:
        own = flow.fields
        if not own or own.wildcards or len(own.items) != len(names) or all(map(own.find, names)):
            return flow
        return own.renamed(names).as_value()

    return [(how, renamed(flow)) for how, flow in branches]


def _value(fields: Relation, node: exp.Expr) -> Flow:
    value = fields.as_value()
    value.node = node if len(fields.items) < limits.MAX_DESCRIBED_NODES else None
    return value


def _pairs(node: exp.Expr) -> Iterable[tuple[exp.Expr, exp.Expr]]:
    members = node.expressions
    keys, values = node.args.get("keys"), node.args.get("values")
    if type(keys) is exp.Array and type(values) is exp.Array:
        return zip(keys.expressions, values.expressions, strict=False)
    if members and all(type(member) is exp.JSONKeyValue for member in members):
        return [(member.this, member.expression) for member in members]
    if len(members) % 2 or not _OF_PAIRS.fullmatch(function_name(node)):
        return ()
    return zip(members[::2], members[1::2], strict=True)


def _struct(node: exp.Expr, scope: Scope, trace: Trace) -> Relation:
    name_of = scope.context.name_of
    items: list[Item] = []
    for member in node.expressions:
        if isinstance(member, exp.PropertyEQ):
            items.append(Column(name_of(member.this), trace(member.expression, scope)))
        elif is_star(member):
            items += expand_star(member, scope, trace)
        else:
            named = member.args.get("alias") or (member if type(member) is exp.Column else None)
            items.append(Column(name_of(named) if named else None, trace(member, scope)))
    array = node.parent
    if type(array) is exp.Array and node.index and array.expressions[0].key == "struct":
        # The first struct of an array names the fields of all.
        return Relation(items).renamed(list(map(name_of, array.expressions[0].expressions)))
    return Relation(items)


def _typed(cast: exp.Expr, scope: Scope, trace: Trace) -> Flow | None:
    """``STRUCT<x INT64>(a)`` and ``CAST(ROW(a) AS ROW(x int))``: the type names the fields."""
    if type(cast.this) not in (exp.Struct, exp.Tuple) or not cast.args.get("to"):
        return None
    fields, struct = cast.args["to"].expressions, _struct(cast.this, scope, trace)
    if fields and all(type(field) is exp.ColumnDef for field in fields):
        struct = struct.renamed([scope.context.name_of(field) for field in fields])
    return _value(struct, cast.this)


def field_path(getter: exp.Expr) -> list[str]:
    """The constant keys of ``doc -> 'a'``, ``doc:a.b[0]``, ``doc #> '{a,b}'`` or ``doc['a']``."""
    given = getter.args.get("expression") or getter.args.get("path")
    path, *more = [*filter(None, [given]), *getter.expressions] or [getter]
    if more:
        return []
    if type(path) is exp.JSONPath:
        steps = [
            step
            for step in path.expressions
            if step.key not in ("jsonpathroot", "jsonpathsubscript")
        ]
        is_plain = all(type(s) is exp.JSONPathKey and isinstance(s.this, str) for s in steps)
        return [step.this for step in steps] if is_plain else []
    if not path.is_string:
        return []
    if written := re.fullmatch(r"(?:lax |strict )?\$\.([\w.]+)", path.name):
        return written[1].split(".")
    if re.match(r"(?:lax |strict )?\$(?:[.\[]|\Z)|/", path.name):  # a path of another form
        return []
    return re.findall(r"[^{},\s]+", path.name) if path.name.startswith("{") else [path.name]


def called_path(call: exp.Expr) -> list[str]:
    """The same for ``jsonb_extract_path(doc, 'a', 'b')`` and ``tupleElement(pair, 1)``."""
    keys = call.expressions[1:]
    is_constant = all(type(key) is exp.Literal for key in keys)
    return (
        [key.name for key in keys] if is_constant and _GETS.fullmatch(function_name(call)) else []
    )
