"""The rows that a write hands on: RETURNING, and T-SQL's OUTPUT [INTO].

They are the target's rows, so their lineage starts at the target.
"""

from __future__ import annotations

from airflow_lineage_mapping.sql.flow import TRANSFORMATION, Flow, Relation
from airflow_lineage_mapping.sql.query.scope import Scope
from airflow_lineage_mapping.sql.statements import fragments
from airflow_lineage_mapping.sql.statements.assignments import into_columns
from airflow_lineage_mapping.sql.statements.variables import assign_into
from airflow_lineage_mapping.sql.statements.writes import write
from airflow_lineage_mapping.sql.tables import Table
from airflow_lineage_mapping.sql.text.span import Span


def returned(clauses: dict[str, Span], table: Table, before: Relation, scope: Scope) -> Relation:
    """Call it after the write. ``before`` is the table as it was read before."""
    clause = clauses.get("RETURNING") or clauses.get("OUTPUT")
    if not clause:
        return Relation([], scope.rows)
    after = table.read()
    inner = scope.beside()
    inner.visible = [after if seen is before else seen for seen in scope.visible] or [after]
    inner.named = {name: after for name, seen in scope.named.items() if seen is before}
    inner.named |= {"inserted": after, "new": after, "deleted": before, "old": before}
    # The statement has noted what it reads; whoever uses these rows reads no more.
    rows = Flow([(TRANSFORMATION, scope.rows)])
    result = Relation([], rows)
    for part in clause.split("OUTPUT"):
        items = fragments.select_list(part.before("(?:BULK COLLECT )?INTO"), inner)
        into = part.after("INTO")
        result = Relation(items, rows)
        if into and scope.context.traits.transact:
            target = scope.context.catalog.table(into.take_name())
            names = fragments.column_names(into.take_group(), scope)
            write(target, into_columns(target, names, items, scope), scope.rows, scope, "INSERT")
        elif into:
            assign_into(into, result, scope)
        if into:
            result = Relation([], rows)
    return result
