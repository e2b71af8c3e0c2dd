"""Triggers and PostgreSQL's rules: code that a write sets off.

NEW and OLD are rows of the trigger's table, so what a trigger writes has its lineage from there.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from airflow_lineage_mapping.sql.calls import Body
from airflow_lineage_mapping.sql.flow import NOTHING, Column, Item, flow_of
from airflow_lineage_mapping.sql.limits import Unreadable
from airflow_lineage_mapping.sql.query.scope import Scope
from airflow_lineage_mapping.sql.result import SchemaObject
from airflow_lineage_mapping.sql.statements import signatures
from airflow_lineage_mapping.sql.tables import Table
from airflow_lineage_mapping.sql.text.span import GROUP, NAME, WORD, Name, Span, words
from airflow_lineage_mapping.sql.text.splitter import ROUTINE

_EVENT = "INSERT|UPDATE|DELETE|TRUNCATE"
_TRIGGER_VARIABLES = (
    "tg_op tg_name tg_when tg_level tg_relid tg_relname tg_table_name tg_table_schema tg_argv"
)
# All that may stand between the table and the code.
_OPTION = (
    rf"REFERENCING|(?P<age>NEW|OLD)(?:_TABLE| TABLE| ROW)?(?: AS)? (?P<alias>{WORD})|FROM {NAME}"
    r"|FOR (?:EACH )?(?:ROW|STATEMENT)|(?:NOT )?DEFERRABLE|INITIALLY \w+"
    rf"|(?:FOLLOWS|PRECEDES) {NAME}|ENABLE|DISABLE|MODE DB2SQL"
)


class Trigger(NamedTuple):
    name: Name
    table: Name
    #: When it runs: ``AFTER INSERT OR UPDATE OF a, b``.
    timing: Span
    #: The other names of NEW and OLD, in lower case.
    aliases: list[str]
    condition: Span
    code: Span
    stored: SchemaObject | None = None

    @property
    def is_instead(self) -> bool:
        return bool(self.timing.find("INSTEAD"))


def read_trigger(span: Span, scope: Scope) -> Trigger:
    is_rule = span.take(ROUTINE).mask.endswith("RULE")
    span.take("IF NOT EXISTS")
    name = span.take_name()
    timing = span.take_until("TO" if is_rule else "ON")
    span.take("TO|ON")
    table = span.take_name()
    if is_rule:
        condition = span.take_until("DO").after("WHERE")
        timing += span.take("DO(?: ALSO| INSTEAD)?(?: NOTHING)?")
        return Trigger(name, table, timing, [], condition, span.unwrapped())
    if scope.context.traits.transact:
        timing = span.take_until(r"(?<!EXECUTE\s)AS")
        return Trigger(name, table, timing, [], words(), span.after("AS"))
    aliases = []
    while found := span.starts(_OPTION):
        aliases += [span.part(found, "alias").text.strip('"').lower()] if found["age"] else []
        span.skip(found.end())
    condition = span.take_until("BEGIN|DECLARE|EXECUTE|CALL") if span.take("WHEN") else words()
    return Trigger(name, table, timing, aliases, condition, span)


def fired_by(
    table: Table, events: Sequence[str], items: Sequence[Item], scope: Scope
) -> list[Trigger]:
    context = scope.context
    fired = []
    for stored in [] if table.is_temporary else context.catalog.objects.triggers(table.name):
        try:
            text = context.read(stored.body or "").cut()
            trigger = read_trigger(text, scope)._replace(stored=stored)
        except Unreadable:
            context.report_routine(stored.name, "statement")
            continue
        if _fires(trigger.timing, events, items):
            fired.append(trigger)
    return fired


def _fires(timing: Span, events: Sequence[str], items: Sequence[Item]) -> bool:
    wanted = {found[0] for found in timing.find_all(_EVENT)}.intersection(events)
    watched = timing.after("UPDATE OF").before("OR").split()
    if wanted != {"UPDATE"} or not watched:
        return bool(wanted)
    names = {entry.take_name()[0][0].lower() for entry in watched}
    return any(not isinstance(i, Column) or (i.name or "").lower() in {*names, ""} for i in items)


def run(trigger: Trigger, table: Table, scope: Scope) -> None:
    context, stored, rows = scope.context, trigger.stored, table.read()
    name = stored.name if stored else table.name
    path = stored.search_path if stored else ()
    if not path and context.traits.own_schema:
        path = table.parts[-2:-1]
    bodies = [Body(trigger.code.text, name, search_path=path)]
    if call := trigger.code.starts(rf"EXECUTE (?:FUNCTION|PROCEDURE) ({NAME}) {GROUP}"):
        function = trigger.code.part(call, 1)
        with context.catalog.searching(path):
            routines = signatures.find(function.cut().take_name(), scope)
        bodies = [routine.body([]) for routine in routines if routine.code is not None]
        if not bodies:
            context.report_routine(function.text, "statement")
            context.usage.unclear += map(flow_of, rows.items)
    if trigger.condition:
        bodies.insert(0, Body(f"ASSERT {trigger.condition.text}", name))
    row = rows.as_value()
    tables = ["inserted", "deleted"] if context.traits.transact else trigger.aliases
    for body in bodies:
        body.variables |= dict.fromkeys(["new", "old", *trigger.aliases], row)
        body.variables |= dict.fromkeys(_TRIGGER_VARIABLES.split(), NOTHING)
        body.strings |= {
            "tg_table_name": table.parts[-1],
            "tg_table_schema": "".join(table.parts[-2:-1]),
        }
        body.relations = {context.fold(context.normal(name, False)): rows for name in tables}
        body.table, body.is_per_row = table, True
        context.run(body)
