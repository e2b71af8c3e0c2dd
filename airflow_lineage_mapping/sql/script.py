"""Run through a script's statements. One that fails becomes a problem; the others count."""

from __future__ import annotations

import gc
from collections.abc import Callable

from airflow_lineage_mapping.sql import limits
from airflow_lineage_mapping.sql.catalog import Catalog
from airflow_lineage_mapping.sql.context import Context
from airflow_lineage_mapping.sql.dialects import Traits
from airflow_lineage_mapping.sql.flow import NOTHING, Place, Relation
from airflow_lineage_mapping.sql.limits import Exhausted, OverLimit, Unreadable
from airflow_lineage_mapping.sql.query.scope import Scope
from airflow_lineage_mapping.sql.query.selects import read_query
from airflow_lineage_mapping.sql.report import lineage_of
from airflow_lineage_mapping.sql.result import Lineage, Procedures
from airflow_lineage_mapping.sql.statements import routines, variables
from airflow_lineage_mapping.sql.statements.dispatch import Outcome, run_statement
from airflow_lineage_mapping.sql.statements.routines import Body
from airflow_lineage_mapping.sql.text.lexer import read_script
from airflow_lineage_mapping.sql.text.span import Span
from airflow_lineage_mapping.sql.text.splitter import Step, split_script

_HANDLERS: dict[str, Callable[[Span, Scope], Outcome]] = {
    "run": run_statement,
    "test": variables.condition,
    "declare": variables.declare,
    "loop": variables.loop,
    "define": routines.define,
}


# A longer script could pile up too many trees while the garbage collector waits.
_MAX_UNCOLLECTED_CHARS = 200_000


def analyze_script(
    sql: str, traits: Traits, catalog: Catalog, target: str | None, procedures: Procedures | None
) -> Lineage:
    """The collector waits until the end: before that it only walks over trees that are in use."""
    pauses = gc.isenabled() and len(sql) <= _MAX_UNCOLLECTED_CHARS
    if pauses:
        gc.disable()
    try:
        return _analyze(sql, Context(traits, catalog, procedures), target)
    finally:
        if pauses:
            gc.enable()


def _analyze(sql: str, context: Context, target: str | None) -> Lineage:
    runner = _Runner(context)
    try:
        if len(sql) > limits.MAX_SCRIPT_CHARS:
            raise Exhausted(f"The script has more than {limits.MAX_SCRIPT_CHARS:,} characters.")
        runner.run(Body(sql, is_inline=True))
        if target and context.last_query:
            relation, place = context.last_query
            context.catalog.target(target).write(relation.starred(), relation.rows, place)
    except (Exhausted, Unreadable) as error:
        context.report(str(error), "limit" if isinstance(error, Exhausted) else "statement")
    return lineage_of(context, runner.statements)


class _Runner:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._calls: list[str | None] = []
        self.statements = 0
        context.run_call = self._rows_of_call

    def run(self, body: Body) -> None:
        context = self._context
        script = read_script(body.text, context.traits, context.deadline)
        line, counted, outer_branch = context.place.line, 0, context.branch
        for step in split_script(script, context.traits, procedural=bool(self._calls)):
            if body.is_inline and step.span:
                line += script.text.count("\n", counted, step.span.offset)
                counted = max(counted, step.span.offset)
            if not self._calls and step.kind in ("run", "define"):
                self.statements += 1
            context.place = Place(max(self.statements - 1, 0), line)
            context.branch = step.branch or outer_branch
            context.deadline.check()
            self._attempt(step)

    def _attempt(self, step: Step) -> None:
        context = self._context
        try:
            outcome = _HANDLERS[step.kind](step.span, Scope(context, read_query))
            if isinstance(outcome, Body):
                self._call(outcome)
        except Exhausted:
            raise
        except Unreadable as error:
            context.report(str(error), "limit" if isinstance(error, OverLimit) else "statement")
        except RecursionError:
            context.report("The statement is nested too deeply.", "limit")
        except Exception as error:  # odd SQL makes sqlglot raise all kinds, and gives odd trees
            context.report(
                f"The statement is not understood ({type(error).__name__}).", "statement"
            )

    def _rows_of_call(self, span: Span, scope: Scope) -> Relation | None:
        try:
            body = routines.execute(span, scope)
        except Unreadable:
            return None
        return self._call(body) if body else None

    def _call(self, body: Body) -> Relation | None:
        context = self._context
        if body.procedure and body.procedure in self._calls:
            return None  # recursion adds no lineage
        if len(self._calls) >= limits.MAX_CALL_DEPTH:
            raise OverLimit(f"Calls are nested more than {limits.MAX_CALL_DEPTH} levels deep.")
        outer_variables, last_query = context.variables, context.last_query
        place, branch = context.place, context.branch
        context.variables = outer_variables | dict.fromkeys(body.parameters, NOTHING)
        self._calls.append(body.procedure)
        try:
            self.run(body)
            found = context.last_query
            return found[0] if found and found is not last_query else None
        finally:
            self._calls.pop()
            context.variables, context.last_query = outer_variables, last_query
            context.place, context.branch = place, branch
