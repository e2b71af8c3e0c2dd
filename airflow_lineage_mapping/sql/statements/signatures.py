"""Find a routine by name, and read its parameters, result and code from its CREATE statement."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from airflow_lineage_mapping.event.dataset_id import join_name, split_name
from airflow_lineage_mapping.sql.calls import Argument, Body
from airflow_lineage_mapping.sql.catalog import NO_SCHEMAS
from airflow_lineage_mapping.sql.dialects import Traits
from airflow_lineage_mapping.sql.flow import NOTHING, Column, Relation
from airflow_lineage_mapping.sql.limits import Deadline, Unreadable
from airflow_lineage_mapping.sql.parsing import normal_form
from airflow_lineage_mapping.sql.query.scope import Scope
from airflow_lineage_mapping.sql.result import SchemaObject
from airflow_lineage_mapping.sql.text.lexer import read_script
from airflow_lineage_mapping.sql.text.span import (
    GROUP,
    NAME,
    STRING,
    WORD,
    Name,
    Span,
    words,
)
from airflow_lineage_mapping.sql.text.splitter import ROUTINE, split_script

_STATEMENT = "SELECT|SEL|WITH|INSERT|UPDATE|DELETE|MERGE|REPLACE|CALL|BEGIN|DECLARE"
_BODY_START = (
    rf"(?<!EXECUTE\s)(?<!EXEC\s)(?<!HANDLER\s)(?:AS|IS|(?!WITH|REPLACE)(?:{_STATEMENT})"
    rf"|RETURN(?! {NAME}(?:%\w+)?"
    r"(?: (?:PIPELINED|DETERMINISTIC|PARALLEL_ENABLE|RESULT_CACHE|AUTHID \w+))* (?:IS|AS)\b))"
)
# In T-SQL, "@day AS date" declares a parameter.
_TRANSACT_HEAD = r"(?>@\w++\s++AS\b|EXEC(?:UTE)?\s++AS\b|(?!AS\b|BEGIN\b|RETURN\b)\w++|\W)*+"


class Routine(NamedTuple):
    name: str
    #: In lower case. One without a name is "".
    parameters: tuple[str, ...]
    #: The columns of its result, as they are written.
    outputs: tuple[tuple[str, bool], ...]
    #: None if it is not SQL.
    code: str | None
    search_path: tuple[str, ...]
    #: The type that it returns, which may be a table's row.
    returns: tuple[tuple[str, bool], ...]

    def body(self, arguments: list[Argument]) -> Body:
        body = Body(self.code or "", self.name, search_path=self.search_path)
        body.outputs = tuple(text.lower() for text, _ in self.outputs)
        body.variables = dict.fromkeys(body.outputs, NOTHING)
        by_name = {(a.name or "").lstrip("@"): a for a in arguments}
        for index, name in enumerate(self.parameters):
            placed = [a for a in arguments[index : index + 1] if not a.name]
            given = by_name.get(name.lstrip("@") or "?") or next(iter(placed), None)
            if given and given.rows:
                body.relations[name] = given.rows
            for key in (name, str(index + 1)):
                body.variables[key] = given.flow if given else NOTHING
                if given and given.text and not given.text.startswith("?"):
                    body.strings[key] = given.text
        # A parameter may be qualified with the routine's name, which alone is no variable.
        row = Relation([Column(name, flow) for name, flow in body.variables.items()]).as_value()
        body.variables[f"{split_name(self.name)[-1].lower()}."] = row
        body.is_per_row = any(not argument.flow.is_constant for argument in arguments)
        return body


def full_names(name: Name, scope: Scope) -> list[str]:
    return list(map(join_name, scope.context.catalog.candidates(name)))


def find(name: Name, scope: Scope, count: int | None = None) -> list[Routine]:
    """The overloads that take ``count`` arguments or, if none does, all."""
    context = scope.context
    names = full_names(name, scope)
    if context.traits.packages:
        names = _with_members(name, names, scope)
    found = next(filter(None, map(context.routines, names)), [])
    routines = [routine for stored in found for routine in _read(stored, context.traits)]
    return [routine for routine in routines if len(routine.parameters) == count] or routines


def _with_members(name: Name, names: list[str], scope: Scope) -> list[str]:
    """A member is named without its package from within it, and with a schema from afar."""
    context = scope.context
    if len(name) == 1:
        caller = next((body.name for body in reversed(context.calls) if body.name), "")
        own = join_name((*split_name(caller)[:-1], context.catalog.normal(*name[0])))
        return [own, *names] if caller else names
    member = full_names(name[-2:], scope)[0]
    if name[-2][0].lower() not in context.packages:
        for package in full_names(name[:-1], scope):
            for stored in context.routines(package):
                for step in context.steps(stored):
                    for made in members(step.span, scope):
                        context.catalog.objects.recall(made)
    return [*names, member]


def members(package: Span, scope: Scope) -> list[SchemaObject]:
    """The routines of a package, each with the package's declarations that it mentions."""
    context = scope.context
    package.take(f"{ROUTINE}(?: BODY)?")
    name = package.take_name()[-1]
    shared = context.packages.setdefault(name[0].lower(), {})
    texts: dict[str, list[str]] = {}
    for step in split_script(words("DECLARE") + package.after("AS|IS"), context.traits):
        span = step.span
        if step.kind == "declare":
            shared[(span.after(r"\ACURSOR") or span.cut()).take(WORD).mask] = span.text
        elif step.kind == "define" and (opener := span.find("IS|AS")):
            mentioned = set(re.findall(r"[\w$#]+", span.mask))
            used = "".join(f" {text};" for word, text in shared.items() if word in mentioned)
            member = full_names([name, *span.after("PROCEDURE|FUNCTION").take_name()], scope)[0]
            head, code = span.text[: opener.end()], span.text[opener.end() :]
            texts.setdefault(member, []).append(f"CREATE {head}{used}{code}")
    return [SchemaObject("routine", member, ";\n".join(own)) for member, own in texts.items()]


@lru_cache(maxsize=64)
def _read(stored: SchemaObject, traits: Traits) -> list[Routine]:
    script = read_script(stored.body or "", traits, Deadline())
    routines = []
    for step in split_script(script, traits):
        if step.kind == "define":
            with suppress(Unreadable):  # as good as unknown
                routines.append(_routine(step.span, stored, traits))
    return routines


def _routine(span: Span, stored: SchemaObject, traits: Traits) -> Routine:
    is_function = span.take(ROUTINE).mask.endswith(("FUNCTION", "MACRO"))
    span.take("IF NOT EXISTS")
    span.take_name()
    listed = span.take(GROUP)
    options = span.cut()
    head = span.take(_TRANSACT_HEAD) if traits.transact else span.take_until(_BODY_START)
    parameters, outputs = _parameters(listed.unwrapped() if listed or not traits.transact else head)
    if columns := head.find(rf"RETURNS (?:TABLE)? ({GROUP})"):
        outputs = [e.take_name()[0] for e in head.part(columns, 1).take_group().split()]
    code = _code(span, traits, is_function=is_function)
    if table := head.find(rf"RETURNS (@\w+) (TABLE {GROUP})"):
        variable = head.part(table, 1).text
        code = f"DECLARE {variable} {head.part(table, 2).text}; {code}; SELECT * FROM {variable}"
    is_class = is_function and not listed and not traits.packages  # Hive's, or ClickHouse's lambda
    is_foreign = is_class or options.find(
        r"LANGUAGE (?!SQL|PLPGSQL|')\w+|EXTERNAL NAME|REMOTE WITH"
    )
    path = _own_path(options.after("SET SEARCH_PATH (?:TO|=)"), traits) or stored.search_path
    if not path and traits.own_schema and not traits.packages:
        path = split_name(stored.name)[-2:-1]
    returned = options.after("RETURNS(?: SETOF)?")
    returns = returned.take_name() if traits.psql and returned.starts(NAME) else []
    is_sql = code and not is_foreign
    return Routine(
        stored.name,
        tuple(parameters),
        tuple(outputs),
        code if is_sql else None,
        path,
        tuple(returns),
    )


def _parameters(listed: Span) -> tuple[list[str], Name]:
    """The names of those that take a value, and of those that give one."""
    inputs: list[str] = []
    outputs: Name = []
    for entry in listed.split():
        mode = entry.take(r"(?:IN OUT|INOUT|IN|OUT|VARIADIC)(?= \S)").mask
        if not entry.starts(WORD):
            continue
        name = entry.take_name()[0]
        if "OUT" in mode:
            outputs.append(name)
        if mode != "OUT":
            inputs.append(name[0].lower())
    return inputs, outputs


def _code(span: Span, traits: Traits, *, is_function: bool) -> str:
    opener = span.take("AS|IS")
    if quoted := span.starts(rf"[RE]?{STRING}(?= (?:\Z|,|\w))"):
        code = span.part(quoted).string() or ""
        span = read_script(code, traits, Deadline()).cut()
        if traits.psql:
            return code
    elif opener and traits.declare_section == "anywhere" and not span.starts(_STATEMENT):
        return f"DECLARE {span.text}"
    else:
        span.take(r"TABLE(?= (?:\(|SELECT|WITH|FROM))")
        span = span.before(r"OPTIONS(?= \()").unwrapped()
    is_expression = is_function and span and not span.starts(f"{_STATEMENT}|FROM|RETURN")
    return f"RETURN {span.text}" if is_expression else span.text


def _own_path(setting: Span, traits: Traits) -> tuple[str, ...]:
    entries = setting.take(rf"(?:{WORD}|{STRING})(?: , (?:{WORD}|{STRING}))*").split()
    names = [entry.take_name()[0] for entry in entries]
    normal = (normal_form(traits.parsers[0], *name) for name in names)
    return tuple(name for name in normal if name not in NO_SCHEMAS)
