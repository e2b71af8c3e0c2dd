"""INSERT in all its forms: upserts, partitions, BY NAME, and several tables at once.

Without a column list, values go to the target's columns by position. If those are not known, or
their number differs, the result is a gap: an alias in the query says nothing about the target.
"""

from __future__ import annotations

from contextlib import suppress

from sqlglot import exp

from airflow_lineage_mapping.sql.flow import (
    IDENTITY,
    JOIN,
    NOTHING,
    Column,
    Flow,
    Item,
    Origin,
    Relation,
    Wildcard,
    are_constants,
    flow_of,
)
from airflow_lineage_mapping.sql.limits import Unreadable
from airflow_lineage_mapping.sql.query.joins import read_from
from airflow_lineage_mapping.sql.query.scope import Scope
from airflow_lineage_mapping.sql.query.selects import read_ctes, read_query
from airflow_lineage_mapping.sql.query.stars import unknown_columns
from airflow_lineage_mapping.sql.statements import feeds, files, fragments, routines
from airflow_lineage_mapping.sql.statements.assignments import (
    assigned_columns,
    assignments,
    by_name,
    paired,
    positional,
)
from airflow_lineage_mapping.sql.statements.returning import returned
from airflow_lineage_mapping.sql.statements.writes import write
from airflow_lineage_mapping.sql.tables import Table
from airflow_lineage_mapping.sql.text.span import GROUP, NAME, WORD, Span, words

_VERB = (
    r"(?:INSERT|INS|REPLACE|UPSERT)(?: OR \w+)?"
    r"(?: (?:LOW_PRIORITY|HIGH_PRIORITY|DELAYED|IGNORE)\b)*"
    rf"(?: TOP {GROUP}(?: PERCENT)?)?(?: WITH SCHEMA EVOLUTION)?"
)
_BODY = r"SELECT|SEL|WITH(?! \()|VALUES?|TABLE|FROM|DEFAULT VALUES|SET|EXEC|EXECUTE|FORMAT"
_TAIL = r"ON CONFLICT|ON DUPLICATE KEY UPDATE|RETURNING|LOG ERRORS|LOGGING(?: ALL)? ERRORS"
_AFTER_FROM = (
    r"LATERAL VIEW|WHERE|(?:GROUP|ORDER|SORT|CLUSTER|DISTRIBUTE) BY|HAVING|WINDOW|QUALIFY|LIMIT"
)
# Past this size, rows of VALUES are taken to be constants unless they hold a query.
_MAX_PARSED_VALUES = 20_000


def insert(span: Span, scope: Scope) -> Relation:
    context, whole = scope.context, span.cut()
    span.take(_VERB)
    overwrites = bool(span.take("OVERWRITE"))
    if span.starts("(?:ALL|FIRST) (?:INTO|WHEN)"):
        return _multi_table(span, scope, overwrites)
    span.take("INTO")
    span.take("TABLE")
    table, shown = _target(span, scope)
    head = _take_head(span)
    clauses = span.clauses(_TAIL)
    if output := head.after("OUTPUT") if context.traits.transact else None:
        clauses["OUTPUT"], head = output, head.before("OUTPUT")
    if clauses[""].starts("FROM INFILE"):
        files.copy_rows(clauses[""].after("INFILE"), table, scope)
        return Relation([])

    scope = scope.child()
    before = table.read()
    listed = _column_list(head, table, scope) or shown
    is_named = bool(clauses[""].starts("SET"))
    rows = clauses[""].cut()
    source, node, row_alias = _source(clauses[""], scope)
    scope.include(source)
    items = _placed(source.starred(), listed, head, table, scope, named=is_named)
    alias = head.after("AS").take(WORD).text
    scope.named |= dict.fromkeys([table.parts[-1].lower(), alias.strip('"').lower()], before)
    proposed = _proposed(items, before, row_alias, scope)
    items += _on_conflict(clauses, proposed, before, node, scope)

    if overwrites and not head.find("PARTITION"):
        table.overwrite(keep=not context.is_certain(table))
    feeds.note_insert(whole, rows, table, listed, scope)
    fragments.mention(head.after("REPLACE (?:WHERE|USING|ON)"), table, scope)
    updates = any(clause.find("DO UPDATE") for clause in clauses.values())
    events = ["UPDATE"] if updates or "ON DUPLICATE KEY UPDATE" in clauses else []
    write(table, items, scope.rows, scope, "INSERT", *events)
    context.note_reads(scope.rows)
    return returned(clauses, table, before, scope)


def _target(span: Span, scope: Scope) -> tuple[Table, list[str] | None]:
    """Oracle's ``INSERT INTO (SELECT b, a FROM t)`` names the columns too."""
    if linked := span.take(f"OPENQUERY {GROUP}"):
        inputs = set(scope.context.inputs)
        view = fragments.query(words("SELECT * FROM") + linked, scope)
        scope.context.inputs = inputs
    elif span.starts(GROUP):
        view = fragments.query(span.take_group().before("WITH CHECK OPTION"), scope)
    else:
        return files.written_file(span, scope) or scope.context.catalog.table(
            span.take_name()
        ), None
    if view.table is None:
        raise Unreadable("The table that is inserted into is not known.")
    flows = map(flow_of, view.items)
    return view.table, [f.column for f in flows if type(f) is Origin and f.column] or None


def _take_head(span: Span) -> Span:
    """All between the table's name and the rows."""
    for found in span.find_all(rf"(?P<option>OVERRIDING \w+ VALUE|ROW FORMAT)|{_BODY}|{GROUP}"):
        if not found["option"] and (found[0][0] != "(" or span.part(found).is_query()):
            return span.skip(found.start())
    groups = list(span.find_all(GROUP))
    if not groups:
        raise Unreadable("The INSERT has no rows.")
    return span.skip(groups[-1].start())  # Teradata's INSERT INTO t (1, 'a')


def _column_list(head: Span, table: Table, scope: Scope) -> list[str] | None:
    head = head.before("REPLACE (?:WHERE|USING|ON)")
    for found in head.find_all(rf"(?:(?:WITH|PARTITION|SUBPARTITION|OPTIONS|FOR) )?{GROUP}"):
        if found[0][0] != "(":
            continue
        inside = head.part(found).take_group()
        if inside.take(r"\*"):  # ClickHouse's (* EXCEPT (a))
            left_out = fragments.column_names(inside.after("EXCEPT").unwrapped(), scope)
            return table.columns and [name for name in table.columns if name not in left_out]
        return _names(inside, table, scope) or None
    return None


def _names(span: Span, table: Table, scope: Scope) -> list[str]:
    """A dotted entry is ``alias.column``, or a field of a column that the table has."""
    normal = scope.context.normal
    return [
        normal(*name[0 if name[1:] and table.read().find(normal(*name[0])) else -1])
        for name in span.names()
    ]


def _source(body: Span, scope: Scope) -> tuple[Relation, exp.Expr | None, Span]:
    """The rows, their query if they have one, and MySQL's ``AS new (a, b)``."""
    row_alias = words()
    if body.starts("VALUES?|SET") and (found := body.find(rf"AS {WORD}(?: {GROUP})? \Z")):
        body, row_alias = body.cut(0, found.start()), body.cut(found.start() + 2)
    if body.starts("DEFAULT VALUES|FORMAT"):
        return Relation([]), None, row_alias
    if body.starts("EXEC|EXECUTE"):
        unknown = Relation([unknown_columns(scope, "a procedure's result")])
        return routines.rows_of(body, scope) or unknown, None, row_alias
    if body.take("SET"):
        return Relation(assigned_columns(assignments(body, scope), scope)), None, row_alias
    if (body.starts("VALUES?") and not body.find("UNION")) or not body.is_query():
        body.take("VALUES?")
        return Relation(values(body, scope)), None, row_alias
    node = fragments.parse_query(body, scope)
    return read_query(node, scope), node, row_alias


def values(rows: Span, scope: Scope) -> list[Item]:
    """The columns of rows of VALUES. Rows of constants are only counted."""
    if record := scope.context.variables.get(rows.mask.lower()):  # PL/SQL's VALUES row
        return record.fields.starred() if record.fields else []
    uses_names = scope.visible or scope.context.variables or rows.holds(r"(?!ROW)\w+ \(")
    if not rows.holds("SELECT|SEL") and (not uses_names or len(rows.mask) > _MAX_PARSED_VALUES):
        return [Column(None, NOTHING) for _ in feeds.first_row(rows)]
    columns: list[Flow] = []
    for row in rows.find_all(GROUP):
        cells = rows.part(row).take_group().split()
        columns += [Flow([]) for _ in range(len(cells) - len(columns))]
        for column, cell in zip(columns, cells, strict=False):
            if cell.mask.endswith(".*"):
                return fragments.select_list(rows.part(row).take_group(), scope)
            flow = fragments.value(cell, scope) if scope.visible else _cell(cell, scope)
            if flow is not NOTHING:
                column.parts.append((IDENTITY, flow))
    return [Column(None, column) for column in columns]


def _cell(cell: Span, scope: Scope) -> Flow:
    """With no table in sight, a value has sources only through a query, a call or a variable."""
    if cell.holds("SELECT|SEL") or (scope.context.variables and cell.holds(r"[@A-Z_]\S*")):
        return fragments.value(cell, scope)
    calls = cell.words_within(rf"{NAME}(?= \()")
    if not all(scope.context.grammar.knows(call.text) for call in calls):
        with suppress(Unreadable):
            return fragments.value(cell, scope)
    return NOTHING


def _placed(
    items: list[Item],
    listed: list[str] | None,
    head: Span,
    table: Table,
    scope: Scope,
    *,
    named: bool,
) -> list[Item]:
    static, dynamic = _partition_columns(head, scope)
    scope.context.name_columns(table, (*(listed or ()), *static, *dynamic))
    if not items or named:
        return items
    if (table.is_file and not listed) or head.find("BY NAME"):
        return by_name(table, items)
    names = listed or table.columns
    if names is not None and (static or dynamic):
        # Partition columns come last, unless the list or the table has all of them in place.
        partitions = {name.lower() for name in (*static, *([] if listed else dynamic))}
        names = [name for name in names if name.lower() not in partitions]
        present = {name.lower() for name in names}
        names += [name for name in dynamic if name.lower() not in present]
    if listed and names:
        return paired(names, items, table.name, scope)
    placed = positional(table, items, scope, names)
    # Constants have no lineage to lose if they do not fit.
    return [] if are_constants(items) and len(placed) != len(items) else placed


def _partition_columns(head: Span, scope: Scope) -> tuple[list[str], list[str]]:
    """Those that are given a constant, and those that the query fills."""
    static: list[str] = []
    dynamic: list[str] = []
    if scope.context.traits.partition_columns:
        for entry in head.after("PARTITION").take_group().split():
            name = scope.context.normal(*entry.take_name()[-1])
            (static if entry else dynamic).append(name)
    return static, dynamic


def _proposed(items: list[Item], target: Relation, row_alias: Span, scope: Scope) -> Relation:
    """The row that could not be inserted. A column that it does not name has its default."""
    stray = [item.flow for item in items if isinstance(item, Column) and item.name is None]

    def other(name: str) -> Flow:
        scope.context.name_column(target, name)
        return stray[0] if stray else NOTHING

    row = Relation([*items, Wildcard("the inserted row", other, weak=True)])
    scope.named["excluded"] = row
    if row_alias:
        name = row_alias.take_name()[-1][0].lower()
        renamed = fragments.column_names(row_alias.take_group(), scope)
        scope.named[name] = row.renamed(renamed) if renamed else row
        scope.aliases |= {new.lower(): scope.resolve([name, new]) for new in renamed}
    return row


def _on_conflict(
    clauses: dict[str, Span],
    proposed: Relation,
    target: Relation,
    node: exp.Expr | None,
    outer: Scope,
) -> list[Item]:
    scope = outer.beside()
    scope.visible.append(target)
    scope.aliases = outer.aliases
    if update := clauses.get("ON DUPLICATE KEY UPDATE"):
        if type(node) is exp.Select:
            if ctes := node.args.get("with_"):
                read_ctes(ctes, scope)
            read_from(node, scope)
        update = update.replaced(rf"VALUES? \( ({NAME}) \)", words("excluded.").__add__)
        return assigned_columns(assignments(update, scope, target), scope)
    items: list[Item] = []
    for conflict in clauses.get("ON CONFLICT", words()).split("ON CONFLICT"):
        if target.table:
            fragments.mention(conflict.before("DO|ON CONSTRAINT"), target.table, scope)
        for key in conflict.take_group().split():
            if key.starts(rf"{WORD}(?! \()"):
                name = scope.context.normal(*key.take_name()[-1])
                flows = (proposed.known_or_open(name), scope.context.name_column(target, name))
                scope.rows.parts += [(JOIN, flow) for flow in flows if flow]
        action = conflict.after("DO UPDATE SET").clauses("WHERE")
        items += assigned_columns(assignments(action[""], scope, target), scope)
        fragments.add_filter(action.get("WHERE"), scope)
    return items


def _multi_table(span: Span, outer: Scope, overwrites: bool) -> Relation:
    """``INSERT FIRST WHEN x > 0 THEN INTO a VALUES (x) ELSE INTO b SELECT ...``"""
    is_first = span.take("ALL|FIRST").mask == "FIRST"
    head = next(
        (
            span.skip(found.start())
            for found in span.find_all(rf"SELECT|WITH|{GROUP}(?= \Z)")
            if span.cut(found.start()).is_query()
        ),
        None,
    )
    if head is None:
        raise Unreadable("The INSERT has no query.")
    source = fragments.query(span, outer)
    writes: list[tuple[Table, list[Item], Flow]] = []
    conditions: list[Span] = []
    earlier: list[Span] = []
    while head:
        if head.take("WHEN"):
            earlier.append(head.take_until("THEN"))
            conditions = earlier[:] if is_first else earlier[-1:]
            head.take("THEN")
        elif head.take("ELSE"):
            conditions = earlier
        if not head.take("INTO"):
            raise Unreadable(f"INTO is missing before '{head.text[:30]}'.")
        into = head.take_until("INTO|WHEN|ELSE")
        table = outer.context.catalog.table(into.take_name())
        scope = outer.child()
        scope.add(source)
        for condition in conditions:
            fragments.add_filter(condition, scope)
        items = values(into.after("VALUES"), scope) if into.find("VALUES") else source.starred()
        listed = _column_list(into.before("VALUES"), table, scope)
        writes.append((table, _placed(items, listed, into, table, scope, named=False), scope.rows))
    for table, items, rows in writes:
        if overwrites:
            table.overwrite(keep=True)
        write(table, items, rows, outer, "INSERT")
        outer.context.note_reads(rows)
    return Relation([])


def from_first(span: Span, scope: Scope) -> Relation:
    """Hive's ``FROM t INSERT ... SELECT ... INSERT ... SELECT ...``"""
    source = span.take_until("INSERT")
    for branch in span.split("INSERT"):
        select = branch.find("SELECT")
        rest = branch.cut(select.start()) if select else None
        if select is None or rest is None:
            raise Unreadable("An INSERT has no SELECT.")
        start = words("INSERT") + branch.cut(0, select.start())
        insert(start + rest.take_until(_AFTER_FROM) + source + rest, scope)
    return Relation([])
