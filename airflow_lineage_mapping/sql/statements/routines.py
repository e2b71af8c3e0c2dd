"""Code that runs other code: procedures, DO blocks, prepared statements and dynamic SQL.

Creating a procedure runs nothing. Its text is kept, and a CALL has the lineage of its body. SQL
that is put together at run time, and a procedure whose text is not known, are reported.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from airflow_lineage_mapping.sql.limits import Unreadable
from airflow_lineage_mapping.sql.query.scope import Scope
from airflow_lineage_mapping.sql.statements import alters, variables
from airflow_lineage_mapping.sql.text.lexer import read_script
from airflow_lineage_mapping.sql.text.span import GROUP, NAME, STRING, WORD, Span, words
from airflow_lineage_mapping.sql.text.splitter import ROUTINE, split_script

_CALLABLE = ("PROCEDURE", "PROC", "FUNCTION", "MACRO", "TASK")
_BODY_START = r"BEGIN|DECLARE|AS|IS|RETURN(?! \w+ (?:IS|AS)\b)|SELECT|INSERT|UPDATE|DELETE|CALL"
# Procedures of the engines that move no rows.
_HOUSEKEEPING = re.compile(r"(?:^|\.)(?:sp_|xp_|dbms_|utl_|system\$|system\.|sys\.|bq\.)", re.I)


class Body(NamedTuple):
    """Code to run in the place of a statement."""

    text: str
    #: The procedure that it belongs to, and its parameters.
    procedure: str | None = None
    parameters: tuple[str, ...] = ()
    #: Whether its lines are lines of the script, from that of the statement on.
    is_inline: bool = False


def _name(span: Span, scope: Scope) -> list[str]:
    return [".".join(parts).lower() for parts in scope.context.catalog.candidates(span.take_name())]


def define(span: Span, scope: Scope) -> None:
    text, found = span.text, span.starts(f"{ROUTINE}|PROCEDURE|FUNCTION")
    if found and found["kind"] == "PACKAGE" and span.find("PACKAGE BODY"):
        _define_members(span.after("BODY"), scope)
    elif found and found["kind"] in (*_CALLABLE, None):
        span.skip(found.end())
        span.take("IF NOT EXISTS")
        scope.context.procedures[_name(span, scope)[0]] = (
            text if found["kind"] else f"CREATE {text}"
        )


def _define_members(span: Span, scope: Scope) -> None:
    package = span.take_name()[-1]
    declaration = words("DECLARE") + span.after("AS|IS")
    for step in split_script(declaration, scope.context.traits):
        if step.kind == "define":
            member = step.span.after("PROCEDURE|FUNCTION").take_name()
            name = ".".join(scope.context.catalog.candidates([package, *member])[0]).lower()
            scope.context.procedures[name] = f"CREATE {step.span.text}"


def drop(span: Span, scope: Scope) -> None:
    span.take(r"DROP \w+(?: IF EXISTS)?")
    for entry in span.split():
        scope.context.procedures[_name(entry, scope)[0]] = None


def body_of(names: list[str], scope: Scope) -> Body | None:
    context = scope.context
    name, text = next(((n, text) for n in names if (text := context.procedure(n))), ("", None))
    if text is None:
        return None
    span = read_script(text, context.traits, context.deadline).cut()
    span.take(f"{ROUTINE}(?: IF NOT EXISTS)?")
    span.take_name()
    declared = span.take_group()
    if span.find(r"LANGUAGE (?!SQL|PLPGSQL|')\w+"):
        raise Unreadable(f"The procedure {name} is not written in SQL.")
    head = span.take_until(rf"(?<!EXECUTE\s)(?<!EXEC\s)(?<!HANDLER\s)(?:{_BODY_START})")
    parameters = []
    for entry in (declared or head).split():
        entry.take(r"(?:IN OUT|INOUT|IN|OUT|VARIADIC)(?= \w+\s+\w)")
        parameters.append(entry.take(WORD).mask.lower())
    opener = span.take("AS|IS")
    if quoted := span.starts(STRING):
        code = span.part(quoted).string() or ""
    elif (
        opener and context.traits.declare_section == "anywhere" and not span.starts("BEGIN|DECLARE")
    ):
        code = f"DECLARE {span.text}"
    else:
        code = span.unwrapped().text
    return Body(code, name, tuple(parameters))


def call(span: Span, scope: Scope) -> Body | None:
    span.take(f"CALL|EXECUTE(?: TASK(?= {WORD}))?|EXEC")
    span.take(r"@\w+ =")
    written = span.cut().take(NAME).text
    if written.lower().endswith("sp_executesql"):
        span.take_name()
        return _dynamic(span.before(",").after("=") or span.before(","), scope)
    names = _name(span, scope)
    if written.lower().endswith("sp_rename"):
        alters.sp_rename(span, scope)
        return None
    if text := scope.context.strings.get(written.lower()):
        return Body(text)
    body = body_of(names, scope)
    if body is None and not _HOUSEKEEPING.search(written):
        raise Unreadable(f"The body of the procedure {written} is not known.")
    return body


def called_function(span: Span, scope: Scope) -> Body | None:
    """``SELECT load_orders(1)``, where the function's text is known."""
    found = span.starts(rf"(?:SELECT|PERFORM) (?:\* FROM )?({NAME}) {GROUP} \Z")
    return body_of(_name(span.part(found, 1), scope), scope) if found else None


def execute(span: Span, scope: Scope) -> Body | None:
    rest = span.after("EXECUTE|EXEC")
    is_variable = (
        rest.starts(rf"{WORD} (?:USING|INTO|\Z)")
        and rest.cut().take(WORD).mask.lower() in scope.context.variables
    )
    if rest.take("IMMEDIATE") or is_variable or rest.starts(rf"[NE]?{STRING}|\(|FORMAT \("):
        return _dynamic(rest.before("USING|INTO|AT"), scope)
    return None if rest.starts("AS") else call(span, scope)


def _dynamic(code: Span, scope: Scope) -> Body:
    text = variables.text_of(code, scope)
    if text is None:
        raise Unreadable("The SQL is put together at run time.")
    return Body(text)


def do(span: Span, scope: Scope) -> Body | None:
    if span.find(r"LANGUAGE (?!PLPGSQL|')\w+"):
        raise Unreadable("The block is not written in SQL.")
    found = span.find(STRING)
    if found is None:  # MySQL's DO evaluates an expression
        return None
    lines_before = "\n" * span.text.count("\n", 0, found.start())
    return Body(lines_before + (span.part(found).string() or ""), is_inline=True)


def prepare(span: Span, scope: Scope) -> None:
    span.take("PREPARE")
    if span.starts("TRANSACTION"):
        return
    name, code = variables.key(span), span.after("AS|FROM")
    is_text = code.starts(rf"{STRING}|@\w+")
    scope.context.strings[name] = _dynamic(code, scope).text if is_text else code.text
