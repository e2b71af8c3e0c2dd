"""Pair values with the columns that they go to: by position, by name, or by ``SET a = b``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from sqlglot import exp

from airflow_lineage_mapping.sql.flow import (
    TRANSFORMATION,
    Column,
    Flow,
    Item,
    Relation,
    Wildcard,
    are_constants,
    flow_of,
    merged,
    placed,
)
from airflow_lineage_mapping.sql.limits import Unreadable
from airflow_lineage_mapping.sql.query.expressions import trace
from airflow_lineage_mapping.sql.query.scope import Scope
from airflow_lineage_mapping.sql.query.stars import without
from airflow_lineage_mapping.sql.statements import fragments
from airflow_lineage_mapping.sql.tables import Table, unplaced
from airflow_lineage_mapping.sql.text.span import GROUP, NAME, WORD, Span, words


class Assignment(NamedTuple):
    #: ``[table.]column[.field]``
    path: list[str]
    flow: Flow


def paired(names: Sequence[str], items: Sequence[Item], target: str, scope: Scope) -> list[Item]:
    """Values by position. Those on either side of a star of unknown width still have a place."""
    scope.context.usage.take(items)
    unknown = [index for index, item in enumerate(items) if not isinstance(item, Column)]
    if not unknown and len(names) == len(items):
        return list(map(Column, names, map(flow_of, items)))
    if not unknown or len(items) > len(names):
        return unplaced(
            f"{len(items)} values do not fit the {len(names)} columns of {target}.", items
        )
    head, tail = items[: unknown[0]], items[unknown[-1] + 1 :]
    star = placed(items[unknown[0]]) if len(unknown) == 1 else flow_of(items[unknown[0]])
    middle = [star] * (len(names) - len(head) - len(tail))
    return list(map(Column, names, [*map(flow_of, head), *middle, *map(flow_of, tail)]))


def positional(
    table: Table, items: Sequence[Item], scope: Scope, names: list[str] | None
) -> list[Item]:
    """Values without a column list, for the columns ``names`` of a table."""
    if names is None:
        table.is_positional = True
        scope.context.usage.take(items)
        if are_constants(items):
            return []
        if _has_shape_of(table, items) and isinstance(star := items[0], Wildcard):
            seen = [scope.context.normal(name, False) for name in sorted(star.seen)]
            return [*(Column(name, star.column(name)) for name in seen), star]
        message = f"Values go to {table.name} by position, and its columns are not known."
        return unplaced(message, items, [table.name])
    if len(items) < len(names) and all(isinstance(item, Column) for item in items):
        if len(items) == len(names) - len(table.generated):
            names = [name for name in names if name not in table.generated]
        elif scope.context.traits.short_inserts and _fills_the_first(table, items, scope):
            names = names[: len(items)]
    # The columns after those that are filled may go, and nothing changes.
    if len(names) != len(items) or names[-1:] == table.layout[-1:]:
        table.is_positional = True
    scope.context.name_columns(table, names)
    keys = items[len(names) :] if scope.context.traits.keys_apart else ()
    if keys and not table.may_be_stale and all(isinstance(item, Column) for item in items):
        scope.context.usage.take(keys)
        message = f"Values go to the partition keys of {table.name}, whose names are not known."
        columns = paired(names, items[: len(names)], table.name, scope)
        return [*columns, *unplaced(message, keys, [table.name])]
    return paired(names, items, table.name, scope)


def _fills_the_first(table: Table, items: Sequence[Item], scope: Scope) -> bool:
    """Too few values may also mean that a remembered table has lost a column, or a star's has one
    more. If the last value has its column's name, no column before that one has gone.
    """
    if not (table.may_be_stale and items):
        return not table.may_be_stale
    last, column = items[-1], table.layout[len(items) - 1]
    agrees = isinstance(last, Column) and str(last.name).lower() == str(column).lower()
    return agrees and not any(t.is_starred and t.may_be_stale for t in scope.context.catalog.tables)


def _has_shape_of(table: Table, items: Sequence[Item]) -> bool:
    """Whether the values are the ``*`` of a table that was made LIKE this one."""
    star, *others = items
    own, *added = table.layout
    if others or added or not isinstance(star, Wildcard) or not isinstance(own, Wildcard):
        return False
    return star.seen is own.seen and not star.hidden


def by_name(table: Table, items: list[Item]) -> list[Item]:
    """Each of the table's columns from the value of the same name."""
    source = Relation(items)
    if (names := table.columns) is None:
        return items
    return [Column(name, flow) for name in names if (flow := source.known_or_open(name))]


def star_form(rest: Span, table: Table, items: list[Item], scope: Scope) -> list[Item]:
    """``*`` or ``* EXCEPT (a)`` in a branch of MERGE."""
    left_out = fragments.column_names(rest.after("EXCEPT").take_group(), scope)
    return without(by_name(table, items), {name.lower() for name in left_out})


def assignments(span: Span, scope: Scope, target: Relation | None = None) -> list[Assignment]:
    """A column that is assigned is then known to be the target's, with or without a schema."""
    found: list[Assignment] = []
    for entry in span.split():
        left, right = _sides(entry)
        if not right:
            raise Unreadable(f"'{entry.text[:40]}' is not an assignment.")
        if left.starts(r"\("):
            paths = [_path(name, scope) for name in left.take_group().split()]
            found += map(Assignment, paths, _row(right, len(paths), scope))
            continue
        path = _path(left, scope)
        if target and len(path) == 1 and not path[0].startswith("@"):
            scope.context.name_column(target, path[0])
        flow = fragments.value(right, scope)
        if left.mask.strip("+-*/%&|^") == "" and left:  # total += 1
            flow = merged((scope.resolve(path), flow), TRANSFORMATION)
        if not path[0].startswith("@"):
            found.append(Assignment(path, flow))
        if scope.context.traits.ordered_assignments and len(scope.visible) == 1:
            scope.aliases[path[-1].lower()] = flow
            scope.alias_rule = "first"
    return found


def _sides(entry: Span) -> tuple[Span, Span]:
    """T-SQL also has ``@copy = a = b``, and methods that change a column: ``a.WRITE(b, 0, 1)``."""
    entry.take(rf"@\w+ =(?= {NAME} =)")
    if call := entry.starts(rf"({WORD}) \. (?:WRITE|MODIFY) ({GROUP}) \Z"):
        return entry.part(call, 1) + words("+"), entry.part(call, 2)
    return entry.before("="), entry.after("=")


def _path(span: Span, scope: Scope) -> list[str]:
    return [scope.context.normal(*part) for part in span.take_name()]


def _row(span: Span, width: int, scope: Scope) -> list[Flow]:
    """The right side of ``(a, b) = ...``."""
    span.take("ROW")
    node = fragments.expression(span, scope)
    if isinstance(node, exp.Query):
        items = scope.subquery(node).starred()
    else:
        cells = node.expressions if type(node) is exp.Tuple else [node]
        items = [Column(None, trace(cell, scope)) for cell in cells]
    flows = list(map(flow_of, paired([""] * width, items, "an assignment", scope)))
    return flows if len(flows) == width else flows[:1] * width


def assigned_columns(found: list[Assignment], scope: Scope) -> list[Item]:
    """For a statement with one target."""
    return [Column(path[qualifier_size(path, scope)], flow) for path, flow in found]


def qualifier_size(path: list[str], scope: Scope) -> int:
    """How many leading parts name a table."""
    sizes = range(min(len(path) - 1, 3), 0, -1)
    return next((size for size in sizes if scope.source(".".join(path[:size]))), 0)


def into_columns(table: Table, names: list[str], items: Sequence[Item], scope: Scope) -> list[Item]:
    """Values for a column list or, if that is empty, for the table's columns."""
    scope.context.name_columns(table, names)
    if names:
        return paired(names, items, table.name, scope)
    return positional(table, items, scope, table.columns)
