"""PIVOT, UNPIVOT and MATCH_RECOGNIZE, which replace a relation by one of another shape.

PIVOT (sum(mm) FOR season IN (1 AS wet, 2 AS dry))
wet, dry <- mm, steered by season; the columns not mentioned are grouped by
"""

from __future__ import annotations

from itertools import product

from sqlglot import exp

from airflow_lineage_mapping.sql.flow import (
    CONDITIONAL,
    FILTER,
    GROUP_BY,
    IDENTITY,
    SORT,
    Column,
    Flow,
    Item,
    Relation,
    Wildcard,
    flow_of,
    lower_names,
    merged,
)
from airflow_lineage_mapping.sql.query.expressions import trace
from airflow_lineage_mapping.sql.query.scope import Scope
from airflow_lineage_mapping.sql.query.stars import expand_star, is_star, without

_MAX_PIVOTED_COLUMNS = 20_000


def pivot(node: exp.Expr, scope: Scope, first: int) -> Relation:
    """Pivot or unpivot the scope's relations from ``first`` on."""
    inner = scope.beside()
    inner.visible = scope.visible[first:]
    return Relation(_unpivot(node, inner) if node.args.get("unpivot") else _pivot(node, inner))


def _members(node: exp.Expr) -> list[exp.Expr]:
    node = node.unalias()
    return node.expressions if type(node) is exp.Tuple else [node.unnest()]


def _mentioned(nodes: list[exp.Expr]) -> set[str]:
    return {column.name.lower() for node in nodes for column in node.find_all(exp.Column)}


def _pivot(node: exp.Expr, scope: Scope) -> list[Item]:
    is_statement = node.this is not None  # DuckDB's PIVOT t ON key USING sum(x)
    fields = node.expressions if is_statement else node.args.get("fields") or []
    aggregates = (node.args.get("using") or []) if is_statement else node.expressions
    keys = [field.this if type(field) is exp.In else field for field in fields]
    steering = [(CONDITIONAL, trace(key, scope)) for key in keys]
    values = [Flow([(IDENTITY, trace(a.unalias(), scope)), *steering]) for a in aggregates]
    values = values or [Flow(steering)]

    if group := node.args.get("group"):
        name_of = scope.context.name_of
        kept: list[Item] = [Column(name_of(key), trace(key, scope)) for key in group.expressions]
    else:
        kept = without(scope.starred(), _mentioned([*keys, *aggregates]))
    scope.rows.parts += [(GROUP_BY, flow_of(item)) for item in kept]

    names = _pivoted_names(fields, aggregates, scope)
    if names is not None:
        return kept + [Column(name, values[i % len(values)]) for i, name in enumerate(names)]
    for field in fields:
        for query in field.find_all(exp.Select):
            scope.subquery(query)

    def by_suffix(name: str) -> Flow:
        pairs = zip(aggregates, values, strict=False)
        named = [v for a, v in pairs if a.alias and name.lower().endswith(f"_{a.alias.lower()}")]
        unknown = scope.context.gap(f"It is not known which aggregate of a PIVOT makes {name}.")
        return named[0] if named else values[0] if len(values) == 1 else unknown

    return [*kept, Wildcard("a PIVOT without a list of values", by_suffix)]


def _pivoted_names(
    fields: list[exp.Expr], aggregates: list[exp.Expr], scope: Scope
) -> list[str] | None:
    """One for each value and, within it, each aggregate. None if the data decide the values."""
    lists = [field.expressions if type(field) is exp.In else [] for field in fields]
    count = max(len(aggregates), 1)
    for values in lists:
        count *= len(values)
        if any(isinstance(value, exp.PivotAny | exp.Query) for value in values):
            return None
    if not 0 < count <= _MAX_PIVOTED_COLUMNS:
        return None
    style = scope.context.traits.pivot_names
    labels = product(*([_label(value, scope) for value in values] for values in lists))
    aliases = [scope.context.name_of(a.args["alias"]) if a.alias else "" for a in aggregates] or [
        ""
    ]
    if style == "short" and len(aliases) == 1:
        aliases = [""]
    names = []
    for label, alias in product(labels, aliases):
        parts = (alias, *label) if style == "prefix" else (*label, alias)
        name = "_".join(filter(None, parts))
        name = f"_{name}" if style == "prefix" and name[:1].isdigit() else name
        names.append(name if alias or len(aliases) == 1 else "")
    return names


def _label(value: exp.Expr, scope: Scope) -> str:
    name_of = scope.context.name_of
    if alias := value.args.get("alias"):
        return name_of(alias)
    if scope.context.traits.pivot_names == "prefix" and value.is_number:
        return value.sql().replace("-", "minus_").replace(".", "_point_")
    quote = "'" if scope.context.traits.pivot_names == "quoted" else ""
    return "_".join(
        f"{quote}{m.name}{quote}" if quote and m.is_string else name_of(m) for m in _members(value)
    )


def _unpivot(node: exp.Expr, scope: Scope) -> list[Item]:
    name_of = scope.context.name_of
    if node.this is not None:  # DuckDB's UNPIVOT t ON a, b INTO NAME n VALUE v
        into, entries = node.args.get("into"), node.expressions
        labels = [name_of(into.this)] if into else ["name"]
        names = [name_of(name) for name in into.expressions] if into else ["value"]
    else:
        field = node.args["fields"][0]
        labels, entries = [name_of(name) for name in _members(field.this)], field.expressions
        names = [name_of(name) for value in node.expressions for name in _members(value)]

    values = [Flow([]) for _ in names]
    used: set[str] = set()
    for entry in entries:
        for index, member in enumerate(_members(entry)):
            many = expand_star(member, scope, trace) if is_star(member) else []
            used |= lower_names(many)
            used |= set() if many else _mentioned([member])
            flows = map(flow_of, many) if many else [trace(member, scope)]
            values[index % len(values)].parts += merged(flows).parts
    label_columns = [Column(label, merged(values, CONDITIONAL)) for label in labels]
    value_columns = list(map(Column, names, values))
    kept = without(scope.starred(), used)
    if scope.context.traits.unpivot_values_first:
        return [*kept, *value_columns, *label_columns]
    return [*kept, *label_columns, *value_columns]


def match_recognize(node: exp.Expr, scope: Scope) -> None:
    """Replace the scope's relations by the partition keys and the measures."""
    source = Relation(scope.starred())
    inner = scope.beside()
    variables = {column.table for column in node.find_all(exp.Column) if column.table}
    inner.add(source, *variables)
    name_of = scope.context.name_of
    keys = [Column(name_of(key), trace(key, inner)) for key in node.args.get("partition_by") or ()]
    scope.rows.parts += [(GROUP_BY, key.flow) for key in keys]
    order = node.args.get("order")
    scope.rows.parts += [(SORT, trace(key, inner)) for key in (order.expressions if order else ())]
    scope.rows.parts += [(FILTER, trace(d.this, inner)) for d in node.args.get("define") or ()]
    measures = [
        Column(name_of(measure.this.args["alias"]), trace(measure.this.this, inner))
        for measure in node.args.get("measures") or ()
    ]
    kept = source.items if "ALL ROWS" in node.text("rows").upper() else keys
    names = [node.alias] if node.alias else list(scope.named)
    scope.visible = []
    scope.add(Relation([*kept, *measures]), *names)
