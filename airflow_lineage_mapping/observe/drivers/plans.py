"""Work out once what each text that a task sends means, since it may be sent a million times."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from airflow_lineage_mapping.event.observation import PLACEHOLDER, Connection
from airflow_lineage_mapping.observe.drivers.steps import Kind, Step, steps_of
from airflow_lineage_mapping.observe.templates import (
    LIFTED,
    Template,
    literal,
    outline,
    template_of,
)

# It starts with a set of characters, which the matcher can skip to quickly.
_LITERAL = re.compile(
    r"""([-'\dNtf](?:(?<=')[^']*(?:''[^']*)*'(?:::(?:date|time\w*|uuid|float)\b(?=[,)]))?"""
    r"""|(?<=\d)(?<![\w$#@.:?].)[\d.]*(?![\w.])"""
    r"""|(?:(?<=[(,].)|(?<=, .))(?:(?<=N)ULL\b|(?<=t)rue\b|(?<=f)alse\b"""
    r"""|(?<=-)\d[\d.]*(?![\w.]))))"""
)
_WRITES = re.compile(
    r"\b(?:insert|update|merge|replace|upsert|create|call|exec|execute)\s"
    r"|^select\s+[\w.]+\s*\(\s*:_\d+(?:::\w+)?\s*,[^()]*\)$",  # a function that is given a row
    re.I,
)
_TAKES_VALUES = re.compile(r"\s*(?:(?:insert|replace|merge)\s[^;]*\bvalues\b|update\s)", re.I)
_NEW_TABLE = re.compile(
    r"^(create\s+(?:or\s+replace\s+)?)((?:table|view)\s[^.(]*?(?:\(|\bas\b))", re.I
)
_MOST_CACHED_CHARACTERS = 4_000_000


class Plan(NamedTuple):
    steps: list[Step]
    #: Where in the parameters each written row's values are. Empty if it writes none.
    slots: tuple[tuple[int | str, ...], ...]
    template: Template
    #: It has a statement that commits.
    commits: bool
    #: Its statements that write parameters. Only the last one's are followed.
    writing: list[str]


class Plans:
    """The plans of one kind of connection."""

    def __init__(self, connection: Connection, placeholders: str) -> None:
        self._connection, self._placeholders = connection, placeholders
        self._with_parameters: dict[str, Plan] = {}
        self._without: dict[str, Plan] = {}
        self._characters = 0

    def of(self, sql: str, parameters: Any) -> tuple[Plan, Any]:
        """Also gives the values that were sent: the parameters, or else the literals as written."""
        if parameters is not None and (
            not isinstance(parameters, tuple | list | dict) or parameters
        ):
            known = self._with_parameters.get(sql)
            return known or self._parameterized(sql, parameters), parameters
        if plan := self._without.get(sql):
            return plan, None
        pieces = _LITERAL.split(sql)
        lifted = LIFTED.join(pieces[::2])
        # A backslash may escape a quote, and then the pieces are not the literals.
        plan = None if "\\" in sql else self._without.get(lifted)
        plan = plan or self._literal(sql, lifted)
        return plan, pieces[1::2] if plan.slots else None

    def _parameterized(self, sql: str, parameters: Any) -> Plan:
        plan = self._plan(template_of(sql, self._connection.dialect, self._placeholders))
        if any(step.kind is Kind.SETTING and PLACEHOLDER.search(step.text) for step in plan.steps):
            values = (parameters[key] for key in plan.template.slots[0])
            names = [literal(value if isinstance(value, str) else "") for value in values]
            return plan._replace(steps=[_filled(step, names) for step in plan.steps])
        return self._keep(self._with_parameters, sql, plan)

    def _literal(self, sql: str, lifted: str) -> Plan:
        dialect = self._connection.dialect
        template = template_of(sql, dialect)
        if lifted != sql and not template.depends_on_literals and "\\" not in sql:
            general = template_of(lifted, dialect, LIFTED)
            # They differ if a comment or a quoted name misled the quick search for literals.
            if outline(general.text) == outline(template.text) and _all_seen(general, lifted):
                is_single = ";" not in general.text.rstrip(";")
                takes_values = is_single and _TAKES_VALUES.match(general.text)
                plan = self._plan(general if takes_values else template)
                return self._keep(self._without, lifted, plan)
        return self._keep(self._without, sql, self._plan(template))

    def _plan(self, template: Template) -> Plan:
        steps = steps_of(template.text)
        if self._connection.namespace is None:  # a table in memory lasts no longer than the task
            steps = [s._replace(text=_NEW_TABLE.sub(r"\1TEMPORARY \2", s.text)) for s in steps]
        writing = [step.text for step in steps if _WRITES.search(step.text) and ":_" in step.text]
        commits = any(step.kind is Kind.COMMIT for step in steps)
        slots = template.slots if writing else ()
        return Plan(steps, slots, template, commits, writing)

    def _keep(self, plans: dict[str, Plan], sql: str, plan: Plan) -> Plan:
        self._characters += len(sql) + 500
        if self._characters > _MOST_CACHED_CHARACTERS:
            self._with_parameters.clear()
            self._without.clear()
            self._characters = 0
        plans[sql] = plan
        return plan


def _all_seen(general: Template, lifted: str) -> bool:
    """Whether no literal was found inside a comment, where it could hide the comment's end."""
    return not any(mark in lifted for mark in ("--", "/*", "#", "//")) or lifted.count(
        LIFTED
    ) == len({key for row in general.slots for key in row})


def _filled(step: Step, names: Sequence[str]) -> Step:
    if step.kind is not Kind.SETTING:
        return step
    return step._replace(text=PLACEHOLDER.sub(lambda mark: names[int(mark[1])], step.text))
