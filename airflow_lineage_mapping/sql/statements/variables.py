"""Variables, cursors and loop records of procedural code.

A scalar variable is no column, so what it was read from only steers what it is used for. The
fields of a record are the columns of its query. In a function or a trigger, which works on the
values of one row, those flow through its variables.
"""

from __future__ import annotations

import re
from itertools import count

from airflow_lineage_mapping.sql.calls import Body
from airflow_lineage_mapping.sql.flow import (
    CONDITIONAL,
    IDENTITY,
    NOTHING,
    STAR,
    TRANSFORMATION,
    Column,
    Flow,
    Gap,
    Relation,
    Wildcard,
    flow_of,
    merged,
)
from airflow_lineage_mapping.sql.limits import MAX_QUERY_CHARS, Unreadable
from airflow_lineage_mapping.sql.query.scope import Scope
from airflow_lineage_mapping.sql.query.selects import stacked
from airflow_lineage_mapping.sql.query.stars import without
from airflow_lineage_mapping.sql.statements import fragments
from airflow_lineage_mapping.sql.text.lexer import BOUND, UNKNOWN, VALUE
from airflow_lineage_mapping.sql.text.span import GROUP, NAME, WORD, Name, Span, words

ASSIGNMENT = rf"{NAME}(?> {GROUP}| \[~*\]| \. {WORD})*+ :?="
# What Snowflake may run for a variable's value.
_STATEMENT = rf"EXECUTE IMMEDIATE|(?:CALL|INSERT|UPDATE|DELETE|MERGE|COPY|CREATE) {WORD}"


def key(span: Span) -> str:
    """Consume a variable's name."""
    return span.take_name()[0][0].lower().removeprefix(BOUND)


def text_of(span: Span, scope: Scope) -> str | None:
    """The string that an expression gives, with a mark for each piece known only at run time."""
    span = span.unwrapped()
    if call := span.starts(rf"(?:QUOTE_IDENT|QUOTENAME) ({GROUP}) \Z"):
        return text_of(span.part(call, 1).take_group().before(","), scope)
    if span.starts(rf"QUOTE_(?:LITERAL|NULLABLE) {GROUP} \Z"):
        return VALUE
    if call := span.starts(rf"(FORMAT|CONCAT) ({GROUP}) \Z"):
        pieces = span.part(call, 2).take_group().split()
        if call[1] == "FORMAT":
            text = text_of(pieces[0], scope)
            return text and _formatted(text, [text_of(piece, scope) for piece in pieces[1:]])
    else:
        pieces = span.split(r"\|\||\+")
    texts = []
    for piece in pieces:
        name = piece.mask.lower().removeprefix(BOUND).replace("$", "@", 1)
        is_call = len(pieces) > 1 and piece.mask.endswith(")")
        texts.append(
            text_of(piece, scope) if is_call else scope.context.strings.get(name, piece.string())
        )
    if not texts or texts[0] is None:
        return None
    return "".join(UNKNOWN if text is None else text for text in texts)[:MAX_QUERY_CHARS]


def _formatted(template: str, arguments: list[str | None]) -> str:
    following = count(1)

    def filled(found: re.Match[str]) -> str:
        index = int(found[1] or next(following)) - 1
        text = arguments[index] if 0 <= index < len(arguments) else None
        if text is None or found[2] not in "Is":
            return UNKNOWN if found[2] != "L" else VALUE
        return f'"{text}"' if found[2] == "I" and not text.islower() else text

    return re.sub(r"%(?:(\d+)\$)?([ILsditT])", filled, template)[:MAX_QUERY_CHARS]


def _set(name: str, flow: Flow, scope: Scope) -> None:
    """Earlier values stay, since the assignment may be in a branch."""
    context = scope.context
    how = IDENTITY if any(body.is_per_row for body in context.calls) else CONDITIONAL
    context.variables[name] = merged((flow, context.variables.get(name, NOTHING)), how)


def _store(target: Span, flow: Flow, scope: Scope, prefix: str = "") -> None:
    """To a variable, a record's field, or a column of the row that a trigger is about to write."""
    context, table = scope.context, scope.context.calls[-1].table
    first, *fields = target.take_name()
    name = prefix + first[0].lower().removeprefix(BOUND)
    record = context.variables.get(name, NOTHING).fields
    if not fields:
        _set(name, flow, scope)
    elif table and record and record.table is table:
        column = context.normal(*fields[0])
        context.name_column(record, column)
        table.write([Column(column, flow)], NOTHING, context.place)
    else:
        field = Column(context.normal(*fields[0]), flow)
        if record:  # one of %ROWTYPE notes its table's column
            record.known_or_open(context.normal(*fields[0]))
        others = (
            without(record.items, {fields[0][0].lower()})
            if record
            else [Wildcard(name, lambda _: NOTHING)]
        )
        context.variables[name] = Relation([field, *others]).as_value()


def value_of(value: Span, outer: Scope) -> Flow:
    """An expression of procedural code. One that has no query or call is not worth a problem."""
    context, scope = outer.context, outer.child()
    has_query = value.holds("SELECT|SEL")
    is_name = context.traits.packages and value.starts(rf"{NAME} \Z")  # perhaps a function's
    is_per_row = any(body.is_per_row for body in context.calls)
    if has_query or is_name or is_per_row or value.holds(r"\w+ \("):
        try:
            flow = fragments.value(value, scope)
        except Unreadable:
            if has_query:
                raise
        else:
            context.note_reads(scope.rows)
            return flow if has_query else _without_gaps(flow)
    paths = (found.lower().split(".") for found in re.findall(r"[\w@]+(?:\.\w+)?", value.mask))
    found = [
        _variable(path, scope) for path in paths if path[0].removeprefix(BOUND) in context.variables
    ]
    return merged(found, TRANSFORMATION) if found else NOTHING


def _variable(path: list[str], scope: Scope) -> Flow:
    context = scope.context
    flow = context.variables[path[0].removeprefix(BOUND)]
    if not path[1:] or flow.fields is None:
        return flow
    return context.name_column(flow.fields, context.normal(path[1], False)) or NOTHING


def _without_gaps(flow: Flow) -> Flow:
    """Outside a query, a name that is not known is a constant or a variable of the engine's."""
    if type(flow) is not Flow:
        return NOTHING if type(flow) is Gap and not flow.values else flow
    if not any(type(part) is Gap and not part.values for _, part in flow.parts):
        return flow
    return Flow([(how, part) for how, part in flow.parts if type(part) is not Gap], flow.node)


def _extends(text: str | None, earlier: str | None) -> bool:
    """Whether it is the same SQL with more words, as when a branch adds a filter."""
    if not (text and earlier and text.startswith(earlier)):
        return False
    return re.fullmatch(r"\w[\w.]", text[len(earlier) - 1 : len(earlier) + 1]) is None


def assign(target: Span, value: Span, scope: Scope, prefix: str = "") -> None:
    context, name = scope.context, prefix + key(target.cut())
    if (statement := value.unwrapped()).starts(_STATEMENT):
        if rows := context.rows_of(Body(statement.text)):
            context.cursors[name] = rows
        value = words()
    text = text_of(value, scope)
    if not _extends(text, context.strings.get(name)):
        context.chosen.pop(name, None)
        if context.branch and (name in context.assigned or name in context.calls[-1].variables):
            context.chosen[name] = context.branch
    if value and text != "" and value.mask != "NULL":
        context.assigned.add(name)
    context.variables.setdefault(name, NOTHING)
    _store(target, value_of(value, scope), scope, prefix)
    if text is None:
        context.strings.pop(name, None)
    else:
        context.strings[name] = text


def assignment(span: Span, scope: Scope, prefix: str = "") -> None:
    """``total := total + 1``, or several with commas."""
    for entry in span.split():
        left, right = entry.before(":?="), entry.after(":?=")
        names = left.take_group().split() or [left]
        for name in names:
            appends = name.mask.endswith("+")  # T-SQL's +=
            assign(name.cut(), name + right if appends else right, scope, prefix)


def assign_into(into: Span, source: Relation, scope: Scope) -> None:
    """``INTO a, b``, or ``INTO record``."""
    context = scope.context
    into.take("STRICT")
    targets, items = into.split(), source.starred()
    if len(targets) == 1 and (len(items) > 1 or source.wildcards):
        context.variables[key(targets[0])] = source.as_value()
        return
    context.usage.take(items)
    for target, item in zip(targets, items, strict=False):
        name = key(target.cut())
        context.strings.pop(name, None)
        context.assigned.add(name)
        _store(target, flow_of(item), scope)
    context.calls[-1].rows.append(source.rows)


def declare(span: Span, scope: Scope) -> None:
    """A cursor, or variables with or without a first value."""
    context = scope.context
    oracle = span.take("CURSOR")
    if oracle or span.starts(rf"{WORD} (?:(?:NO|SCROLL|INSENSITIVE|BINARY) )*CURSOR"):
        _open(key(span), span.after("FOR|IS"), scope)
        return
    if span.starts("TYPE|SUBTYPE|PRAGMA"):
        return
    entries = span.split()
    names = []
    for entry in entries:
        names.append(key(entry))
        if typed := entry.starts(rf"(?:CONSTANT )?({NAME}) % TYPE"):
            _note_type(entry.part(typed, 1).take_name(), scope)
        if entry.take("ALIAS FOR"):
            context.variables[names.pop()] = context.variables.get(key(entry), NOTHING)
            continue
        if (row := entry.starts(rf"({NAME}) % ROWTYPE \Z")) and (
            record := _empty_row(entry.part(row, 1), scope)
        ):
            context.variables[names.pop()] = record
        elif entry.starts("RESULTSET") and entry.after("DEFAULT|:=").is_query():
            _open(names.pop(), entry.after("DEFAULT|:="), scope)
        elif entry:  # otherwise it shares the next one's type and value
            for name in names:
                context.variables.pop(name, None)
                context.assigned.discard(name)
                assign(_named(name), entry.after("DEFAULT|:?="), scope)
            names = []


def _note_type(column: Name, scope: Scope) -> None:
    """``orders.id%TYPE`` fails without the column."""
    context = scope.context
    if column[1:] and column[0][0].lower() not in context.variables:
        context.name_column(context.catalog.table(column[:-1]).read(), context.normal(*column[-1]))


def _empty_row(of: Span, scope: Scope) -> Flow | None:
    """A record of ``orders%ROWTYPE``, whose fields fail without the table's columns."""
    context = scope.context
    if of.mask.lower() in context.cursors:
        return None
    columns = context.catalog.table(of.take_name()).read()

    def field(name: str) -> Flow:
        if name != STAR:
            context.name_column(columns, name)
        return NOTHING

    return Relation([Wildcard("a record", field, whole=NOTHING)]).as_value()


def _named(name: str) -> Span:
    return Span(f'"{name}"', f'"{"~" * len(name)}"')


def _open(name: str, query: Span, scope: Scope) -> None:
    if relation := _rows(query.before("FOR (?:UPDATE|READ ONLY)"), scope):
        scope.context.cursors[name] = relation
        scope.context.note_reads(relation.rows)


def _rows(source: Span, scope: Scope) -> Relation | None:
    """Those of a query, which may be in a string."""
    if source.is_query():
        return fragments.query(source, scope)
    return scope.context.rows_of(Body(source.text)) if source.starts("EXECUTE") else None


def open_cursor(span: Span, scope: Scope) -> None:
    span.take("OPEN(?: GLOBAL)?")
    name, query = key(span), span.after("FOR")
    if query and not query.is_query() and not query.starts("EXECUTE"):  # Oracle's is a string
        query = words("EXECUTE IMMEDIATE") + query
    _open(name, query, scope)


def fetch(span: Span, scope: Scope) -> None:
    name = span.before("(?:BULK COLLECT )?INTO").mask.split()[-1].lower()
    if (cursor := scope.context.cursors.get(name)) and span.find("INTO"):
        assign_into(span.after("INTO").before("LIMIT"), cursor, scope)


def loop(span: Span, scope: Scope) -> None:
    """``FOR row IN query``, ``FOR row IN cursor`` or ``FOR i IN 1..10``."""
    context = scope.context
    names, source = span.before("IN|AS"), span.after("CURSOR FOR") or span.after("IN|AS")
    cursor = context.cursors.get(source.before(GROUP).mask.lower())
    relation = cursor or _rows(source, scope)
    if relation is None:
        assign(names, words(), scope)
        return
    context.note_reads(relation.rows)
    if names.find(","):
        assign_into(names, relation, scope)
    else:
        context.variables[key(names)] = relation.as_value()


def condition(span: Span, scope: Scope) -> None:
    """A condition of IF or WHILE, which may read tables."""
    scope.context.calls[-1].steering.append(value_of(span, scope))


def message(span: Span, scope: Scope) -> None:
    """RAISE and PRINT move no rows, but fail without what they mention."""
    if scope.context.variables or span.holds("SELECT"):
        span.take(r"\w+(?: (?:EXCEPTION|NOTICE|WARNING|INFO|LOG|DEBUG))?")
        for entry in span.unwrapped().split(",|USING"):
            value_of(entry.after("=") or entry, scope)


def return_(span: Span, scope: Scope) -> None:
    """RETURN, RETURN NEXT and Oracle's PIPE ROW. A trigger's row goes where it was going."""
    context, body = scope.context, scope.context.calls[-1]
    span.take("RETURN(?: NEXT| TABLE)?|PIPE ROW")
    value = span.unwrapped()
    if not value or body.table:
        return
    if value.is_query():
        rows = fragments.query(value, scope)
        context.note_reads(rows.rows)
    elif cursor := context.cursors.get(value.mask.lower()):
        rows = cursor
    else:
        record = context.variables.get(value.mask.lower(), NOTHING)
        rows = record.fields or Relation([Column(None, value_of(value, scope))])
    body.returned.append(rows)


def result_of(body: Body, scope: Scope) -> Relation | None:
    """What code has returned or put into its OUT parameters, or else its last query's rows."""
    context = scope.context
    filled = [Column(name, context.variables.get(name, NOTHING)) for name in body.outputs]
    results = list(body.returned)
    if not all(column.flow.is_constant for column in filled):
        results.append(Relation(list(filled)))
    if context.last_query and (
        not results or (context.traits.returns_selects and not body.is_per_row)
    ):
        results = [context.last_query[0]]
    if not results:
        return None
    rows = stacked(results, scope)
    steering = [(CONDITIONAL, flow) for flow in body.steering if not flow.is_constant]
    items = [
        Column(item.name, Flow([(IDENTITY, item.flow), *steering]))
        if steering and isinstance(item, Column)
        else item
        for item in rows.items
    ]
    return Relation(items, merged((rows.rows, *body.rows)), rows.table)
