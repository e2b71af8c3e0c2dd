"""Functions that make rows: UNNEST, FLATTEN, explode, OPENJSON, readers of files and the like.

    LATERAL FLATTEN(input => doc) f
    f.value <- doc        f.index: steered by doc

A function that is not known here makes its columns from its arguments. If those are constants it
may read any table, so its columns are gaps.
"""

from __future__ import annotations

import re

from sqlglot import exp

from airflow_lineage_mapping.sql.flow import (
    CONDITIONAL,
    FILTER,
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
from airflow_lineage_mapping.sql.limits import Unreadable
from airflow_lineage_mapping.sql.query.expressions import trace
from airflow_lineage_mapping.sql.query.functions import function_name
from airflow_lineage_mapping.sql.query.named_sources import named_source
from airflow_lineage_mapping.sql.query.routines import call_routine, is_built_in, routine_name
from airflow_lineage_mapping.sql.query.scope import Scope
from airflow_lineage_mapping.sql.query.stars import unknown_columns

# The columns of each function. One marked # is a position, which holds no part of the value.
_COLUMNS = [
    ("flatten", "#seq key path #index value this"),
    ("(?:strtok)?splittotable", "#seq #index value"),
    ("posexplode(?:outer)?", "#pos col"),
    ("explode(?:outer)?", "col"),
    ("variantexplode(?:outer)?", "#pos key value"),
    ("jsonb?each(?:text)?|jsontree|each", "key value"),
    ("jsonb?arrayelements(?:text)?", "value"),
    ("stringsplit", "value #ordinal"),
    ("openjson", "key value #type"),
    ("table", "column_value"),
]
_SCALARS = re.compile(
    r"(?:exploding)?generate\w+|range|numbers|generator|sequence|regexp\w+|stringtotable|jsonb?\w+"
    r"|unnest|stack|inline|values|pg\w+|duckdb\w+|pragma\w+"
)
_READERS = re.compile(
    r"read(?:csv|parquet|json|ndjson|xlsx|files|text|blob|avro)\w*|\w+scan|s3|gcs|url|file|hdfs|cloudfiles"
)


def alias_columns(alias: exp.Expr | None, scope: Scope) -> list[str]:
    return (
        [scope.context.name_of(name) for name in alias.args.get("columns") or ()] if alias else []
    )


def add_function(node: exp.Expr, scope: Scope) -> None:
    if type(node) in (exp.Pivot, exp.AtIndex, exp.Alias) or _is_path(node):
        _add_path(node, scope)
        return
    alias = node.args.get("alias")
    call = node if type(node) is exp.Unnest else node.args.get("this") or node
    qualifiers = [part for key in ("catalog", "db") if (part := node.args.get(key))]
    if type(call) is exp.Dot:
        qualifiers += call.this.find_all(exp.Identifier, bfs=False)
        call = call if call.expression.name.lower() == "nodes" else call.expression
    alias = alias or call.args.get("alias")
    names = alias_columns(alias, scope)
    label = scope.context.name_of(alias) if alias and alias.this else None
    rows = _files(call, scope) or _crosstab(call, names, scope) or _last_result(call, scope)
    if rows := rows or _called(call, qualifiers, label, scope):
        scope.add(rows.renamed(names) if names else rows, label or call.name)
        return
    if type(call) is exp.Unnest and scope.context.traits.unnests_paths and len(names) < 2:
        _add_elements(
            _array(call, scope), names[0] if names else label, call.args.get("offset"), scope
        )
        return
    offset = call.args.get("offset") or node.args.get("ordinality")
    position: str | None
    if isinstance(offset, exp.Expr):
        position = scope.context.name_of(offset)
    elif offset and len(names) > max(len(call.expressions), 1) - (type(call) is not exp.Unnest):
        position = names.pop() if len(names) > 1 else "ordinality"
    else:
        position = "ordinality" if offset else None
    items = generated_columns(call, names, scope, label)
    if position:
        whole = merged((item.flow for item in items if isinstance(item, Column)), CONDITIONAL)
        items.append(Column(position, whole))
    scope.add(
        Relation(items),
        label or (call.name if type(call) is exp.Anonymous else function_name(call)),
    )


def _called(
    call: exp.Expr, qualifiers: list[exp.Expr], label: str | None, scope: Scope
) -> Relation | None:
    """The rows of a user's function, or of one that names a table. TABLE() may wrap the call."""
    if function_name(call) == "table" and len(call.expressions) == 1:
        call = call.expressions[0]
        if type(call) is exp.Dot:
            qualifiers, call = list(call.this.find_all(exp.Identifier, bfs=False)), call.expression
    if type(call) is not exp.Anonymous:
        return None
    context, name = scope.context, routine_name(call, qualifiers)
    if named := named_source(call, name[:-1], scope):
        return named
    only_calls, context.only_calls = context.only_calls, True
    rows = call_routine(call, name, scope, trace)
    context.only_calls = only_calls
    if rows is None and not is_built_in(name, scope):
        scope.rows.parts += [(FILTER, trace(node, scope)) for node in call.expressions]
        return Relation([unknown_columns(scope, f"the function {call.name}")])
    if rows is None and name[1:] and name[-2][0].lower() in ("sys", "information_schema"):
        # It reports on the server itself.
        arguments = merged((trace(node, scope) for node in call.expressions), CONDITIONAL)
        return Relation([Wildcard(f"{call.name}()", lambda _: arguments, whole=arguments)])
    if rows and len(rows.items) == 1 and isinstance(one := rows.items[0], Column) and not one.name:
        return Relation([Column(label or context.normal(*name[-1]), one.flow)], rows.rows)
    return rows


def _is_path(node: exp.Expr) -> bool:
    return type(node) is exp.Table and type(node.this) is exp.Identifier


def _add_path(node: exp.Expr, scope: Scope) -> None:
    """``o.lines AS line``, and Redshift's ``[UNPIVOT] o.lines AS line AT position``."""
    position = None
    if type(node) is exp.Pivot:
        node = node.this
    if type(node) is exp.AtIndex:
        node, position = node.this, node.expression
    name_of = scope.context.name_of
    if isinstance(node, exp.Table):
        array = scope.resolve([name_of(part) for part in node.parts])
    else:
        array = trace(node.unalias(), scope)
    _add_elements(array, name_of(node.args.get("alias") or node), position, scope)


def _array(call: exp.Expr, scope: Scope) -> Flow:
    flows = [trace(array, scope) for array in call.expressions]
    return flows[0] if len(flows) == 1 else merged(flows)


def _element(array: Flow, call: exp.Expr | None = None) -> Flow:
    element = Flow([(TRANSFORMATION, array)], call)
    element.keeps_fields = True
    return element


def _add_elements(array: Flow, name: str | None, offset: object, scope: Scope) -> None:
    """BigQuery's UNNEST: the alias is the element, and a struct's fields are columns too."""
    element = _element(array)
    shape = array.shape()
    items: list[Item] = [Wildcard("an array's elements", element.field, weak=name is not None)]
    if shape is not None and not shape.wildcards:
        items = [Column(field, element.field(field)) for field in names_of(shape.items)]
    elif name:
        items.insert(0, Column(name, element))
    scope.add(Relation(items), *([name] if name else []))
    if offset:
        label = scope.context.name_of(offset) if isinstance(offset, exp.Expr) else "offset"
        scope.add(Relation([Column(label, merged([array], CONDITIONAL))]))


def _files(call: exp.Expr, scope: Scope) -> Relation | None:
    if not _READERS.fullmatch(function_name(call)):
        return None
    first = call.this if isinstance(call.this, exp.Expr) else next(iter(call.expressions), call)
    paths = first.expressions if isinstance(first, exp.Array) else [first]
    if not paths or not all(path.is_string for path in paths) or "postgres" in function_name(call):
        return None
    try:
        files = [scope.context.catalog.file(path.name).read() for path in paths]
    except Unreadable as error:
        scope.context.give_up(error)
        return None

    def column(name: str) -> Flow:
        return merged(file.wildcards[0].column(name) for file in files)

    return Relation([Wildcard(paths[0].name, column)], merged(file.rows for file in files))


def record_columns(call: exp.Expr, scope: Scope) -> list[Item] | None:
    """``(jsonb_each(doc)).*``"""
    is_known = any(re.fullmatch(pattern, function_name(call)) for pattern, _ in _COLUMNS)
    return Relation(generated_columns(call, [], scope)).starred() if is_known else None


def generated_columns(
    call: exp.Expr, names: list[str], scope: Scope, label: str | None = None
) -> list[Item]:
    """The columns of a function, under the names that the query gives or else its own."""
    function = function_name(call)
    if function == "explode" and scope.context.traits.stages:
        function = "flatten"
    if function in ("explode", "unnest") and (sides := _map_sides(call, scope)):
        return list(map(Column, names if len(names) == 2 else ["key", "value"], sides))
    if calls := call.args.get("rows_from") or (call.expressions if function == "unnest" else None):
        return _zipped(
            [_element(trace(c.this if type(c) is exp.Table else c, scope), call) for c in calls],
            names,
            label or function,
            scope,
            spreads=scope.context.traits.spreads_rows,
        )
    if function == "stack":
        return _stacked(call, names, scope)
    source = (
        trace(call, scope)
        if not isinstance(call, exp.Explode | exp.Inline)
        else _element(trace(call.this, scope), call)
    )
    declared = _declared(call, scope)
    own = next((spec.split() for pattern, spec in _COLUMNS if re.fullmatch(pattern, function)), [])
    if (source is NOTHING and not (own or declared or _SCALARS.fullmatch(function))) or (
        call.find(exp.Table) and not call.find(exp.Select)
    ):
        return _opaque(call, names, scope)
    if function == "inline":
        return _zipped([source], names, None, scope)
    own = declared or own
    position = merged([source], CONDITIONAL)
    flows = [position if name[0] == "#" else source for name in own]
    by_name = function.endswith(("record", "recordset"))
    flows += [source.field(name) if by_name else source for name in names[len(own) :]]
    own_names = [
        scope.context.normal(name.lstrip("#"), False) if not declared else name.lstrip("#")
        for name in own
    ]
    items: list[Item] = list(map(Column, names + own_names[len(names) :], flows))
    if not items:
        if not _SCALARS.fullmatch(function):
            return [Wildcard(f"{function}()", lambda _: source)]
        items.append(Column(label or function, source))
    if not declared and not names:
        items.append(Wildcard(f"{function}()", source.field, weak=True))
    return items


def _map_sides(call: exp.Expr, scope: Scope) -> list[Flow]:
    """The keys and the values of ``explode(map('a', a, 'b', b))``."""
    built = call.this or next(iter(call.expressions), None)
    if not isinstance(built, exp.Map | exp.VarMap) or call.expressions[1:]:
        return []
    sides = [built.args.get("keys"), built.args.get("values")]
    return [_element(trace(side, scope), call) for side in sides if side]


def _crosstab(call: exp.Expr, names: list[str], scope: Scope) -> Relation | None:
    """PostgreSQL's pivot. Its query gives a key, any extra columns, a category and a value."""
    if function_name(call) != "crosstab" or not call.expressions or not names:
        return None
    texts = [
        a.name for a in call.expressions if isinstance(a, exp.Literal | exp.RawString | exp.Heredoc)
    ]
    if not texts:
        return None
    source, *_ = (scope.subquery(scope.context.grammar.parse(text)) for text in texts)
    if source.wildcards or len(source.items) < 3:
        return None
    *kept, category, value = map(flow_of, source.items)
    cell = Flow([(TRANSFORMATION, value), (CONDITIONAL, category)])
    return Relation(list(map(Column, names, [*kept, *[cell] * len(names)])))


def _last_result(call: exp.Expr, scope: Scope) -> Relation | None:
    """Snowflake's ``RESULT_SCAN(LAST_QUERY_ID())``, straight after a query."""
    context = scope.context
    if function_name(call) != "resultscan" or not context.last_query:
        return None
    relation, place = context.last_query
    is_last = re.fullmatch(r"RESULT_SCAN\((?:LAST_QUERY_ID\((?:-1)?\))?\)", call.sql().upper())
    return relation if is_last and place.statement == context.place.statement - 1 else None


def _declared(call: exp.Expr, scope: Scope) -> list[str]:
    """The COLUMNS of JSON_TABLE and XMLTABLE, the WITH of OPENJSON, the AS of TRANSFORM."""
    name_of = scope.context.name_of
    if type(call) is exp.QueryTransform:
        schema = call.args.get("schema")
        return [name_of(column) for column in schema.expressions] if schema else ["key", "value"]
    definitions = call.find_all(exp.JSONColumnDef, exp.OpenJSONColumnDef, exp.ColumnDef, bfs=False)
    return ["#" * bool(d.args.get("ordinality")) + name_of(d) for d in definitions if d.this]


def _opaque(call: exp.Expr, names: list[str], scope: Scope) -> list[Item]:
    """A function whose body is out of sight. Tables that are passed to it are read."""
    for table in call.find_all(exp.Table):
        if table.arg_key != "this" or type(table.parent) is not type(call):  # not the MODEL
            scope.context.usage.take(scope.subquery(table).starred())
    unknown = unknown_columns(scope, f"the function {function_name(call)}")
    message = f"The tables that {function_name(call)}() reads are not known."
    scope.context.report(message, "statement")
    return [Column(name, unknown.column(name)) for name in names] or [unknown]


def _zipped(
    elements: list[Flow],
    names: list[str],
    label: str | None,
    scope: Scope,
    *,
    spreads: bool = False,
) -> list[Item]:
    """``UNNEST(a, b) AS t (x, y)``. A map or an array of structs fills several names."""
    if spreads and any(element.shape() for element in elements):
        spread = [item for element in elements for item in _spread(element)]
        if len(names) in (0, len(spread)):
            return Relation(spread).renamed(names).items
    if len(elements) == 1:
        [element] = elements
        shape = element.shape()
        fields = names_of(shape.items) if shape else []
        if len(names) > 1 and shape and len(names) == len(shape.items):
            return list(map(Column, names, map(flow_of, _spread(element))))
        if names:
            return [Column(name, element) for name in names]
        if label is None and fields:
            return [Column(name, element.field(name)) for name in fields]
        rest = Wildcard("an array's elements", element.field, weak=label is not None)
        return [Column(label, element), rest] if label else [rest]
    if len(names) > len(elements):
        gap = scope.context.gap("It is not known which array of an UNNEST fills which column.")
        return [
            Column(name, element)
            for name, element in zip(
                names, [elements[0], *[gap] * (len(names) - 2), elements[-1]], strict=True
            )
        ]
    return list(map(Column, [*names, *[label] * len(elements)], elements))


def _spread(element: Flow) -> list[Item]:
    shape = element.shape()
    names = (
        [item.name if isinstance(item, Column) else None for item in shape.items]
        if shape
        else [None]
    )
    return [Column(name, element.field(name) if name else element) for name in names]


def _stacked(call: exp.Expr, names: list[str], scope: Scope) -> list[Item]:
    """``stack(2, 'a', a, 'b', b)`` deals its arguments out over two rows."""
    count, *cells = (
        [call.this, *call.expressions] if isinstance(call.this, exp.Expr) else call.expressions
    )
    rows = int(count.name) if count.name.isdecimal() else 1
    width = len(names) or -(-len(cells) // max(rows, 1))
    names = names or [f"col{index}" for index in range(width)]
    return [
        Column(name, merged(trace(cell, scope) for cell in cells[index::width]))
        for index, name in enumerate(names)
    ]
