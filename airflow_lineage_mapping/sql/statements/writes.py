"""Change a table's rows, with all that the database then does by itself.

A write to a simple view lands in the view's table, a partition's rows are its parent's too, and
triggers run.
"""

from __future__ import annotations

from collections.abc import Sequence

from airflow_lineage_mapping.sql.flow import (
    NOTHING,
    Column,
    Flow,
    Gap,
    Item,
    Origin,
    Wildcard,
    flow_of,
    merged,
    names_of,
)
from airflow_lineage_mapping.sql.limits import MAX_CALL_DEPTH, OverLimit
from airflow_lineage_mapping.sql.query.scope import Scope
from airflow_lineage_mapping.sql.statements import fragments, triggers, views
from airflow_lineage_mapping.sql.tables import Table


def write(
    table: Table, items: Sequence[Item], rows: Flow, scope: Scope, *events: str, only: bool = False
) -> None:
    """``events`` are the kinds of change: INSERT, UPDATE, DELETE or TRUNCATE."""
    context = scope.context
    place, is_above = context.place, False
    for _ in range(MAX_CALL_DEPTH):
        fired = triggers.fired_by(table, events, items, scope)
        if is_above:  # a table is also given the triggers of its other partitions
            fired = [t for t in fired if t.table[-1][0].lower() == table.parts[-1].lower()]
        stored = table.definition
        if stored and stored.kind == "view" and not any(t.is_instead for t in fired):
            if behind := _through_view(table, items, rows, scope):
                (table, items, rows), only = behind, False
                continue
            message = f"The table that a write to the view {table.name} changes is not known."
            context.report(message, "statement", "unknown_view")
        table.write(items, rows, place, only=only)
        if items and table.generated:
            generate(table, scope)
        for trigger in fired:
            triggers.run(trigger, table, scope)
        if table.parent is None:
            return
        place = place._replace(definition=table.name)
        items, rows = _stored_values(table, table.parent, items, scope), table.read().rows
        table, only, is_above = table.parent, False, True
    raise OverLimit(f"Views or partitions are nested more than {MAX_CALL_DEPTH} levels deep.")


def generate(table: Table, outer: Scope) -> None:
    """Fill generated columns. Those of a lasting table are traced from its definition."""
    context = outer.context
    for name, _, _, formula in table.declared.values() if table.is_temporary else ():
        if formula:
            scope = outer.child()
            scope.add(table.read())
            value = context.read(formula).cut()
            table.write([Column(name, fragments.value(value, scope))], NOTHING, context.place)


def _stored_values(
    partition: Table, parent: Table, items: Sequence[Item], scope: Scope
) -> list[Item]:
    names = filter(parent.may_have, names_of(items))
    named = ((name, scope.context.name_column(partition.read(), name)) for name in names)
    return [Column(name, flow) for name, flow in named if flow]


def _through_view(
    view: Table, items: Sequence[Item], rows: Flow, scope: Scope
) -> tuple[Table, list[Item], Flow] | None:
    """The table behind a view, the values under that table's names, and what decides the rows."""
    shown = views.query_of(view, scope)
    if shown is None or shown.table is None:
        return None
    flows = [
        shown.known_or_open(i.name) if isinstance(i, Column) and i.name else None for i in items
    ]
    owners = [flow.table for flow in flows if type(flow) is Origin]
    table = owners[0] if owners else shown.table
    moved: list[Item] = []
    for item, flow in zip(items, flows, strict=True):
        if isinstance(item, Wildcard) or not item.name:
            moved.append(item)
        elif type(flow) is Origin and flow.table is table:
            moved.append(Column(flow.column, item.flow))
        else:
            message = f"{view.name}.{item.name} is not known to be a column of {table.name}."
            moved.append(Column(None, Gap(message, values=[flow_of(item)])))
    return table, moved, merged((rows, shown.rows))
