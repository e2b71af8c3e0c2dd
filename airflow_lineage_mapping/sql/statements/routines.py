"""Code that runs other code: calls, DO blocks, prepared statements and dynamic SQL.

SQL that is put together at run time, and a routine whose text is not known, are reported.
"""

from __future__ import annotations

import re

from airflow_lineage_mapping.sql.calls import Argument, Arguments, Body
from airflow_lineage_mapping.sql.flow import NOTHING, Relation
from airflow_lineage_mapping.sql.limits import Dynamic, Unreadable
from airflow_lineage_mapping.sql.query.routines import is_built_in
from airflow_lineage_mapping.sql.query.scope import Scope
from airflow_lineage_mapping.sql.query.selects import stacked
from airflow_lineage_mapping.sql.result import ProblemKind
from airflow_lineage_mapping.sql.statements import alters, fragments, signatures, variables, views
from airflow_lineage_mapping.sql.statements.assignments import paired
from airflow_lineage_mapping.sql.text.lexer import UNKNOWN
from airflow_lineage_mapping.sql.text.span import (
    GROUP,
    NAME,
    STRING,
    WORD,
    Name,
    Span,
    dotted_name,
    with_dots,
    words,
)

# Procedures of the engines that move no rows. Users name theirs sp_ too, so those are listed.
_HOUSEKEEPING = re.compile(
    r"(?:^|\.)(?:xp_|dbms_(?!sql\.|job\.|scheduler\.run)|utl_|system\$|system\.|sys\.|bq\.|msdb\."
    r"|sp_(?:help|who|spaceused|updatestats|recompile|refreshview|configure|(?:get|release)applock"
    r"|set_session_context|xml_|\w+extendedproperty|(?:add|drop)(?:srv)?role|send_dbmail|autostats"
    r"|(?:add|update|delete)_(?:job\w*|alert|category|operator|notification|schedule)"
    r"|createstats|columns\b|tables\b|sequence_get_range|query_store|describe_|bind|unbind))",
    re.I,
)
_MOVES = re.compile(r"(?:move|copy)_partitions_to_table|copy_table|(?P<swap>swap_partitions_\w+)")
_REFRESHES = re.compile(r"(?:dbms_(?:mview|snapshot)\.refresh|bq\.refresh_materialized_view)$")
_PIECE = UNKNOWN.upper()
# A table's name that is not known is reported where it is looked up.
_VALUE_OR_TABLE = (
    rf"BETWEEN \S+ AND {_PIECE}|(?:[=<>+/%-]|\|\||(?<!SELECT\s)\*|IN \(|TOP \(?|LIMIT|OFFSET"
    rf"|I?LIKE|BETWEEN|INTERVAL|FROM|JOIN|INTO|UPDATE|TABLE) {_PIECE}"
)


def invoke(name: Name, arguments: Arguments | None, scope: Scope) -> Relation | None:
    """Run a function that a query calls. None if its value must be told from its arguments.

    Without ``arguments`` the name has no brackets, and need not be a function's.
    """
    context = scope.context
    written = with_dots(name)
    kind: ProblemKind = "statement" if context.only_calls else "columns"
    try:
        routines = signatures.find(name, scope)
    except Dynamic:
        routines = []
    if not routines:
        if arguments is None:
            return None
        if move := _MOVES.fullmatch(written.lower()):
            _move_rows(arguments(), scope, swaps=bool(move["swap"]))
        elif written.lower() not in context.variables and not is_built_in(name, scope):
            context.report_routine(written, kind)
        return None
    given = arguments() if arguments else []
    results = []
    for routine in signatures.find(name, scope, len(given)):
        if routine.code is None:
            if context.traits.psql:  # elsewhere such a function cannot reach a table
                context.report_routine(
                    written, kind, f"The routine {written} is not written in SQL."
                )
            return None
        body = routine.body(given)
        body.is_per_row = [text.lower() for text, _ in routine.returns] != ["void"]
        rows = context.run(body) or Relation([])
        names = [context.normal(*output) for output in routine.outputs]
        names = names or context.catalog.row_type(list(routine.returns))
        if names and rows.items:
            rows = Relation(paired(names, rows.starred(), written, scope), rows.rows)
        results.append(rows)
    return stacked(results, scope)


def _move_rows(arguments: list[Argument], scope: Scope, *, swaps: bool) -> None:
    """Vertica's functions name the source first, and the target last or fourth."""
    names = [argument.text for argument in (arguments[0], arguments[:4][-1])]
    if not all(names):
        raise Dynamic("A table's name is not a constant.")
    tables = [scope.context.catalog.table(dotted_name(name or "")) for name in names]
    alters.pass_rows(tables[0], tables[1], scope)
    if swaps:
        alters.pass_rows(tables[1], tables[0], scope)


def call(span: Span, scope: Scope) -> Body | None:
    context = scope.context
    span.take(f"CALL|EXECUTE(?: TASK(?= {WORD}))?|EXEC")
    span.take(r"@\w+ =")
    written = span.cut().take(NAME).text
    name = span.take_name()
    plain = with_dots(name).lower()
    if plain.endswith("sp_executesql"):
        return _dynamic(span.before(",").after("=") or span.before(","), scope)
    if plain.endswith("sp_rename"):
        alters.sp_rename(span, scope)
        return None
    if text := context.strings.get(plain):
        return Body(f"EXEC {text}" if plain.startswith("@") else text)
    entries = (span.take_group() if span.starts(rf"{GROUP} \Z") else span).split()
    if _REFRESHES.search(plain):
        _refresh(entries[0], scope)
        return None
    arguments = [_argument(entry, scope) for entry in entries]
    routines = signatures.find(name, scope, len(arguments))
    if not routines and not _HOUSEKEEPING.search(plain):
        context.report_routine(written, "statement")
    elif any(routine.code is None for routine in routines):
        context.report_routine(
            written, "statement", f"The routine {written} is not written in SQL."
        )
    bodies = [routine.body(arguments) for routine in routines if routine.code is not None]
    for overload in bodies[1:]:
        context.run(overload)
    return bodies[0] if bodies else None


def _argument(entry: Span, scope: Scope) -> Argument:
    name = entry.take(rf"{WORD} (?:=>|:=)|@\w+ =").take(WORD).mask.lower()
    value = entry.before(r"OUT(?:PUT)? \Z")
    return Argument(name or None, variables.value_of(value, scope), variables.text_of(value, scope))


def _refresh(argument: Span, scope: Scope) -> None:
    names = _argument(argument, scope).text
    if names is None:
        raise Dynamic("The name of the view that is refreshed is not a constant.")
    for name in names.split(","):
        views.refill(scope.context.catalog.table(dotted_name(name.strip())), scope)


def rows_of(span: Span, scope: Scope) -> Relation | None:
    """The rows of an EXECUTE within another statement."""
    try:
        body = execute(span, scope)
    except Unreadable as error:
        scope.context.give_up(error)
        return None
    return scope.context.rows_of(body) if body else None


def execute(span: Span, scope: Scope) -> Body | None:
    rest = span.after("EXECUTE|EXEC")
    is_variable = (
        rest.starts(rf"{WORD} (?:USING|INTO|\Z)")
        and rest.cut().take(WORD).mask.lower() in scope.context.variables
    )
    if rest.take("IMMEDIATE") or is_variable or rest.starts(rf"[NE]?{STRING}|\(|FORMAT \("):
        body = _dynamic(rest.before("USING|INTO|AT").unwrapped().before(","), scope)
        body.server = server.take_name() if (server := rest.after("AT")) else []
        if into := rest.after("INTO").before("USING"):
            variables.assign_into(into, scope.context.rows_of(body) or Relation([]), scope)
            return None
        return body
    return None if rest.starts("AS") else call(span, scope)


def _dynamic(code: Span, scope: Scope) -> Body:
    text = variables.text_of(code, scope)
    if text is None:
        raise Dynamic("The SQL is put together at run time.")
    if UNKNOWN in text and _has_unknown_code(text, scope):
        scope.context.give_up(Dynamic("A part of the SQL is put together at run time."))
        scope.context.usage.unread(text)
    # Here $1 is a value of USING, not a parameter of the routine around it.
    return Body(
        text, variables={name: NOTHING for name in scope.context.variables if name.isdecimal()}
    )


def _has_unknown_code(text: str, scope: Scope) -> bool:
    """Whether a piece that is not known may be more than a value, such as a list of columns."""
    code = scope.context.read(text)
    rest = code.replaced(f"({_VALUE_OR_TABLE})", lambda _: words("0"))
    return code.holds("SELECT|UPDATE|DELETE|MERGE") and rest.holds(rf"[\d.]*{_PIECE}(?! \.)")


def do(span: Span, scope: Scope) -> Body | None:
    if span.find(r"LANGUAGE (?!PLPGSQL|')\w+"):
        raise Unreadable("The block is not written in SQL.")
    found = span.find(STRING)
    if found is None:  # MySQL's DO evaluates an expression
        return None
    lines_before = "\n" * span.text.count("\n", 0, found.start())
    return Body(lines_before + (span.part(found).string() or ""), is_inline=True)


def include(span: Span, scope: Scope) -> None:
    scope.context.report(
        f"The script runs the file {span.text[:80]}, which is not read.", "statement"
    )


def prepare(span: Span, scope: Scope) -> None:
    span.take("PREPARE")
    if span.starts("TRANSACTION"):
        return
    name, code = variables.key(span), span.after("AS|FROM")
    is_text = code.starts(rf"{STRING}|@\w+")
    scope.context.strings[name] = _dynamic(code, scope).text if is_text else code.text
    if code.is_query() and not code.holds("INSERT|UPDATE|DELETE|MERGE|INTO"):
        fragments.query(code, scope)  # its names are looked up even if it never runs
