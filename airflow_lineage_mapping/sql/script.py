"""Run through a script's statements. One that fails becomes a problem; the others count."""

from __future__ import annotations

import gc
from collections.abc import Callable

from airflow_lineage_mapping.sql import limits
from airflow_lineage_mapping.sql.calls import Body
from airflow_lineage_mapping.sql.catalog import Catalog
from airflow_lineage_mapping.sql.context import Context
from airflow_lineage_mapping.sql.dialects import Traits
from airflow_lineage_mapping.sql.flow import Place, Relation, names_of
from airflow_lineage_mapping.sql.limits import Exhausted, OverLimit, Unreadable
from airflow_lineage_mapping.sql.query.scope import Scope
from airflow_lineage_mapping.sql.query.selects import read_query
from airflow_lineage_mapping.sql.report import lineage_of
from airflow_lineage_mapping.sql.result import Lineage, Procedures
from airflow_lineage_mapping.sql.statements import definitions, routines, variables
from airflow_lineage_mapping.sql.statements.dispatch import Outcome, run_statement
from airflow_lineage_mapping.sql.statements.views import view_columns
from airflow_lineage_mapping.sql.tables import Table
from airflow_lineage_mapping.sql.text.span import Span
from airflow_lineage_mapping.sql.text.splitter import Step, split_script
from airflow_lineage_mapping.sql.text.transact import paragraphs

_HANDLERS: dict[str, Callable[[Span, Scope], Outcome]] = {
    "run": run_statement,
    "test": variables.condition,
    "declare": variables.declare,
    "loop": variables.loop,
    "define": definitions.define,
    "include": routines.include,
}


# How many new objects may pile up before the dead ones among them are collected.
_MAX_UNCOLLECTED = 50_000


def analyze_script(
    sql: str, traits: Traits, catalog: Catalog, target: str | None, procedures: Procedures | None
) -> Lineage:
    context = Context(traits, catalog, procedures)
    try:
        return _analyze(sql, context, target)
    finally:
        vars(context).clear()  # it is part of a cycle, and what is freed now need not be collected


def _analyze(sql: str, context: Context, target: str | None) -> Lineage:
    runner, filled = _Runner(context), None
    try:
        if len(sql) > limits.MAX_SCRIPT_CHARS:
            raise Exhausted(f"The script has more than {limits.MAX_SCRIPT_CHARS:,} characters.")
        runner.run(Body(sql, is_inline=True))
        if target and context.last_query:
            filled = _fill(context.catalog.target(target), sql, *context.last_query, context)
    except (Exhausted, Unreadable) as error:
        context.give_up(error)
        return lineage_of(context, runner.statements, is_cut_short=True)
    lineage = lineage_of(context, runner.statements, is_cut_short=False)
    lineage.target_columns = filled
    return lineage


def _fill(
    table: Table, sql: str, rows: Relation, place: Place, context: Context
) -> list[str] | None:
    context.results = [result for result in context.results if result[0] is not rows]
    stored = context.catalog.objects.relation(table.name)
    items = view_columns(table, sql, rows) if stored and stored.body == sql else rows.starred()
    table.write(items, rows.rows, place)
    names = names_of(items)
    return names if len(names) == len(items) else None


class _Runner:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.statements = 0
        context.run, context.invoke = self._call, routines.invoke

    def run(self, body: Body) -> None:
        context = self._context
        is_called = bool(context.calls)
        context.calls.append(body)
        script = context.read(body.text)
        line, counted, outer_branch = context.place.line, 0, context.branch
        definition = body.name or context.place.definition
        for step in split_script(script, context.traits, procedural=is_called):
            if body.is_inline and step.span:
                line += script.text.count("\n", counted, step.span.offset)
                counted = max(counted, step.span.offset)
            if not is_called and step.kind in ("run", "define"):
                self.statements += 1
            context.place = Place(max(self.statements - 1, 0), line, definition)
            context.branch = outer_branch + step.branch
            if context.chosen and step.kind in ("run", "loop"):
                context.forget_choices()
            context.deadline.check()
            if gc.get_count()[0] > _MAX_UNCOLLECTED:
                if body.is_inline:  # no query is being traced around this statement
                    context.release_trees()
                gc.collect(0)
            self._attempt(step, body)

    def _attempt(self, step: Step, body: Body) -> None:
        context, whole = self._context, step.span.cut()
        scope = Scope(context, read_query)
        scope.ctes |= body.relations
        context.only_calls = False
        try:
            outcome = _HANDLERS[step.kind](step.span, scope)
            if isinstance(outcome, Body):
                outcome = self._call(outcome)
            elif outcome and outcome.items:  # RETURNING
                context.hand_back(outcome)
            if outcome and outcome.items and len(context.calls) > 1:
                context.last_query = outcome, context.place
            return
        except Exhausted:
            raise
        except Unreadable as error:
            if type(error) is Unreadable and step.kind == "run" and (pieces := paragraphs(whole)):
                for piece in pieces:
                    self._attempt(step._replace(span=piece), body)
                return
            context.give_up(error)
        except RecursionError:
            context.report("The statement is nested too deeply.", "limit")
        except Exception as error:  # odd SQL makes sqlglot raise all kinds, and gives odd trees
            context.report(
                f"The statement is not understood ({type(error).__name__}).", "statement"
            )
        context.usage.unread(whole.text)

    def _call(self, body: Body) -> Relation | None:
        """Gives what the code returns, or else the rows of its last query."""
        context = self._context
        if body.name and any((c.text, c.table) == (body.text, body.table) for c in context.calls):
            return None  # recursion adds no lineage
        if len(context.calls) > limits.MAX_CALL_DEPTH:
            raise OverLimit(f"Calls are nested more than {limits.MAX_CALL_DEPTH} levels deep.")
        outer = context.variables, context.strings, context.chosen, context.last_query
        state = context.place, context.branch, context.only_calls
        context.variables = context.variables | body.variables
        if body.name:
            kept = {name: text for name, text in outer[1].items() if name not in body.variables}
            context.strings, context.chosen = kept | body.strings, {}
        context.last_query = None
        try:
            with (
                context.catalog.searching(body.search_path),
                context.catalog.on_server(body.server),
            ):
                self.run(body)
            return variables.result_of(body, Scope(context, read_query))
        finally:
            context.calls.pop()
            context.variables, context.strings, context.chosen, context.last_query = outer
            context.place, context.branch, context.only_calls = state
