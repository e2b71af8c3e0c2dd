"""Resolve what a script wrote into edges between lasting tables, and list what stayed unknown."""

from __future__ import annotations

from typing import Literal

from sqlglot import exp

from airflow_lineage_mapping.sql import limits
from airflow_lineage_mapping.sql.context import Context
from airflow_lineage_mapping.sql.flow import CONDITIONAL, JOIN, MASKED, Gap, Resolver
from airflow_lineage_mapping.sql.limits import Deadline, Exhausted
from airflow_lineage_mapping.sql.result import Edge, Lineage, SqlProblem, Write
from airflow_lineage_mapping.sql.tables import Load, Table

_SUBTYPES = ["IDENTITY", "TRANSFORMATION", "AGGREGATION", ""] * 2
_SUBTYPES += ["CONDITIONAL", "WINDOW", "JOIN", "FILTER", "GROUP_BY", "SORT"]


def lineage_of(context: Context, statements: int) -> Lineage:
    result = Lineage(statements=statements, procedures=context.procedures)
    tables = context.catalog.tables
    outputs = [table for table in tables if table.is_written and not table.is_traced_through]
    edges = _Edges(context)
    try:
        for table in outputs:
            edges.add(table)
    except Exhausted as error:
        context.report(str(error), "limit")
    result.edges = [edge for _, edge in sorted(edges.found.items())]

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
    result.problems = _summarised(context.problems)
    return result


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


class _Edges:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._deadline = Deadline()
        self._resolver = Resolver()
        self._descriptions: dict[int, str] = {}
        #: By target, then source, then subtype.
        self.found: dict[tuple[str, bool, str, str, str, str], Edge] = {}
        #: Tables whose values reach an output.
        self.flowing: set[Table] = set()

    def add(self, table: Table) -> None:
        target = table.name
        for count, load in enumerate(table.loads):
            if count % 16 == 0:
                self._deadline.check()
            if len(self.found) > limits.MAX_EDGES:
                raise Exhausted(f"The script has more than {limits.MAX_EDGES:,} edges.")
            self._add_load(target, load)

    def _add_load(self, target: str, load: Load) -> None:
        found = self.found
        for leaf, how, node in self._resolver.leaves(load.flow):
            if isinstance(leaf, Gap):
                place = leaf.place or load.place
                self._context.problems.append(SqlProblem(*place, leaf.message, "columns"))
                continue
            if not leaf.column:
                continue
            is_direct = how < CONDITIONAL
            if is_direct:
                self.flowing.add(leaf.table)
            column = load.column if how < JOIN else None
            source, subtype = leaf.table.name, _SUBTYPES[how]
            masking = is_direct and bool(how & MASKED)
            key = (target, column is None, column or "", source, leaf.column, subtype)
            # An edge masks only if every path does.
            if key not in found or found[key].masking > masking:
                kind: Literal["DIRECT", "INDIRECT"] = "DIRECT" if is_direct else "INDIRECT"
                description = self._describe(node) if how and node is not None else ""
                edge = Edge(
                    source, leaf.column, target, column, kind, subtype, masking, description
                )
                found[key] = edge

    def _describe(self, node: exp.Expr) -> str:
        if id(node) not in self._descriptions:
            self._descriptions[id(node)] = self._context.grammar.describe(node)
        return self._descriptions[id(node)]
