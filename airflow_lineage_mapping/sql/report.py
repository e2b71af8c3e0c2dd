"""Put together the result, once the script has ended."""

from __future__ import annotations

from collections.abc import Iterable

from airflow_lineage_mapping.sql import limits
from airflow_lineage_mapping.sql.context import Context
from airflow_lineage_mapping.sql.edges import Edges, in_order
from airflow_lineage_mapping.sql.limits import Exhausted
from airflow_lineage_mapping.sql.result import (
    ColumnChange,
    DeclaredColumn,
    Lineage,
    SchemaObject,
    SqlProblem,
    Write,
)
from airflow_lineage_mapping.sql.tables import Table


def lineage_of(context: Context, statements: int, *, is_cut_short: bool) -> Lineage:
    changed = list(context.catalog.objects.changed.values())
    result = Lineage(statements=statements, feeds=context.feeds)
    result.procedures = {made.name.lower(): made.body for made in changed if made.kind == "routine"}
    tables = context.catalog.tables
    outputs = [table for table in tables if table.is_written and not table.is_traced_through]
    edges = Edges(context)
    try:
        for table in outputs:
            edges.add(table)
            filled = result.filled.setdefault(table.name, set())
            filled.update(load.column for load in table.loads if load.column)
        result.results = [edges.result(*returned) for returned in context.results]
    except Exhausted as error:
        context.give_up(error)
    result.edges = in_order(edges.found)

    inputs = context.inputs | edges.flowing
    inputs |= {table.copied_from for table in outputs if table.copied_from}
    result.inputs = sorted({table.name for table in inputs if not table.is_traced_through})
    result.outputs = sorted({table.name for table in outputs})
    listed = {*result.inputs, *result.outputs}
    result.files = {table.name for table in tables if table.is_file} & listed
    for table in tables:  # in the order met, so the last table of a name decides
        _note_change(table, result)
    for table in outputs:
        if not table.is_gone:
            _note_change(table, result)
    result.temporary -= listed
    result.uses = context.usage.of(tables, is_cut_short=is_cut_short)
    result.missing = context.usage.missing()
    result.guessed = {table.name for table in tables if table.is_guessed} & listed
    # A renamed table was met before the stand-in for the name that it took.
    last = {t.name: t for t in sorted(tables, key=lambda t: not t.is_gone) if not t.is_temporary}
    result.objects = [made for table in last.values() if (made := _object(table))] + changed
    result.column_changes = _column_changes(last.values(), context)
    result.problems = _summarised(context.problems)
    return result


def _object(table: Table) -> SchemaObject | None:
    if not table.is_gone and (table.is_file or not (table.is_reshaped or table.is_redefined)):
        return None
    made = table.definition or SchemaObject("table", "")
    if table.is_gone:
        return SchemaObject(made.kind, table.name, dropped=True)
    names = table.columns or []
    columns = [table.declared.get(name) or DeclaredColumn(name) for name in names]
    return made._replace(name=table.name, columns=tuple(columns) if all(names) else ())


def _column_changes(tables: Iterable[Table], context: Context) -> list[ColumnChange]:
    """What ALTER did, and the columns that a table or view lost by being made anew."""
    changes = list(dict.fromkeys(context.column_changes))
    gone = {(c.table, c.column.lower()) for c in changes if c.action != "retype"}
    for table in tables:
        if table.is_reshaped and not table.is_gone and table.columns:
            kept = {name.lower() for name in table.columns}
            changes += [
                ColumnChange(table.name, name, "drop")
                for name in context.catalog.columns_before(table)
                if name.lower() not in kept and (table.name, name.lower()) not in gone
            ]
    return changes


def _note_change(table: Table, result: Lineage) -> None:
    name = table.name
    if table.is_traced_through:
        result.temporary.add(name)
    if table.is_temporary:
        return
    if table.is_gone:
        result.schema_changes[name] = None
        result.writes[name] = Write("DROP")
        if table.is_traced_through or table.is_stand_in:
            del result.writes[name]
    elif table.is_written:
        result.writes[name] = Write(table.change, table.is_view, table.renamed_from)
        if table.is_reshaped:
            columns = table.columns
            result.schema_changes[name] = columns if columns and all(columns) else None


def _summarised(problems: list[SqlProblem]) -> list[SqlProblem]:
    problems = sorted(
        dict.fromkeys(problems), key=lambda problem: (problem.statement, problem.line)
    )
    rest = problems[limits.MAX_PROBLEMS :]
    if not rest:
        return problems
    is_partial = all(problem.kind == "columns" for problem in rest)
    message = f"There are {len(rest):,} more problems from here on."
    more = SqlProblem(
        rest[0].statement, rest[0].line, message, "columns" if is_partial else "limit"
    )
    return [*problems[: limits.MAX_PROBLEMS], more]
