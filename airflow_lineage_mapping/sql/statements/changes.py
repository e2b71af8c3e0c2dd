"""UPDATE, DELETE and MERGE.

The target is read to find its rows, which does not make it an input: it is one only if its own
values flow into a column.
"""

from __future__ import annotations

from airflow_lineage_mapping.sql.flow import JOIN, SORT, Column, Item, Origin, Relation, names_of
from airflow_lineage_mapping.sql.limits import Unreadable
from airflow_lineage_mapping.sql.query.scope import Scope
from airflow_lineage_mapping.sql.query.stars import without
from airflow_lineage_mapping.sql.statements import feeds, fragments
from airflow_lineage_mapping.sql.statements.assignments import (
    Assignment,
    assigned_columns,
    assignments,
    into_columns,
    positional,
    qualifier_size,
    star_form,
)
from airflow_lineage_mapping.sql.statements.inserts import values
from airflow_lineage_mapping.sql.statements.returning import returned
from airflow_lineage_mapping.sql.statements.writes import write
from airflow_lineage_mapping.sql.tables import Table
from airflow_lineage_mapping.sql.text.span import GROUP, NAME, WORD, Span, with_dots, words

_OPTIONS = (
    rf"(?: OR \w+)?(?: (?:LOW_PRIORITY|QUICK|IGNORE)\b)*(?: TOP {GROUP}(?: PERCENT)?)?"
    r"(?: WITH SCHEMA EVOLUTION)?"
)
_ENDINGS = r"RETURNING|LOG ERRORS|OPTION(?= \()|SETTINGS(?= \w+ =)"
_EVENTS = ("INSERT", "UPDATE", "DELETE")
_FILTERS = "WHERE|ORDER BY|LIMIT"


def _clauses(span: Span, keywords: str, scope: Scope) -> dict[str, Span]:
    output = "|OUTPUT" if scope.context.traits.transact else ""
    return span.clauses(f"{keywords}|{_ENDINGS}{output}")


def _table_of(relation: Relation | None) -> Table:
    if relation is None or relation.table is None:
        raise Unreadable("The table that is changed is not known.")
    return relation.table


def _add_target(target: Span, others: Span | None, outer: Scope) -> tuple[Relation, Scope]:
    """In T-SQL, MySQL and Teradata, the target may be one of the other tables, or its alias."""
    scope = outer.child()
    if hints := target.find(rf"WITH {GROUP}"):
        target = target.cut(0, hints.start()) + target.cut(hints.end())
    bare = target.starts(rf"{NAME}(?= (?:\. \*)? \Z)")
    if others and bare:
        fragments.add_sources(others, scope)
        name = target.part(bare).take_name()
        if found := scope.named.get(with_dots(name).lower()):
            return found, scope
        if outer.context.traits.transact:
            table = outer.context.catalog.table(name)
            same = [seen for seen in scope.visible if seen.table is table]
            if len(same) == 1:
                return same[0], scope
        scope = outer.child()
    # Only T-SQL can change a table through a CTE. Elsewhere the target's name is never one.
    sees_ctes = outer.context.traits.transact or target.find(r",|JOIN|\(")
    scope.outer = outer if sees_ctes else None
    fragments.add_sources(target, scope)
    scope.outer = outer
    relation = scope.visible[0]
    if others:
        fragments.add_sources(others, scope)
    return relation, scope


def _add_filters(clauses: dict[str, Span], scope: Scope) -> None:
    fragments.add_filter(clauses.get("WHERE"), scope)
    for key in clauses.get("ORDER BY", words()).split():
        fragments.add_filter(key.before("ASC|DESC|NULLS"), scope, SORT)


def update(span: Span, outer: Scope) -> Relation:
    whole = span.cut()
    verb = span.take(rf"(?:UPDATE|UPD){_OPTIONS}")
    clauses = _clauses(span.before("ELSE INS(?:ERT)?"), f"SET|FROM|{_FILTERS}", outer)
    if not clauses.get("SET"):
        raise Unreadable("The UPDATE has no SET.")
    target, scope = _add_target(clauses[""], clauses.get("FROM"), outer)
    _add_filters(clauses, scope)
    writes: dict[Table, list[Item]] = {}
    is_joined = bool(clauses[""].find(",|JOIN|STRAIGHT_JOIN"))
    sole = None if is_joined else target
    for assignment in assignments(clauses["SET"].before(r"ALL \Z"), scope, sole):
        table, name = _destination(assignment, sole, scope)
        writes.setdefault(table, []).append(Column(name, assignment.flow))
    context = outer.context
    every_row = clauses.keys() <= {"", "SET"} and not is_joined and not verb.find("TOP")
    for table, items in writes.items():
        only = every_row and context.is_certain(table)
        write(table, items, scope.rows, scope, "UPDATE", only=only)
    if len(writes) == 1:
        feeds.note_update(whole, clauses["SET"], next(iter(writes)), scope)
    context.note_reads(scope.rows, but=writes)
    return returned(clauses, next(iter(writes)), target, scope) if writes else Relation([])


def _destination(
    assignment: Assignment, target: Relation | None, scope: Scope
) -> tuple[Table, str]:
    """The table and column that an assignment changes, through any CTE or subquery."""
    path = assignment.path
    size = qualifier_size(path, scope)
    name = path[size]
    relation = scope.source(".".join(path[:size])) if size else target
    if relation is None:
        owners = [seen for seen in scope.visible if seen.find(name)]
        owners = owners or [seen for seen in scope.visible if seen.wildcards and seen.table]
        relation = owners[0] if len(owners) == 1 else None
    flow = relation.known_or_open(name) if relation else None
    if relation:
        scope.context.name_column(relation, name)
    if type(flow) is Origin and flow.column:
        return flow.table, flow.column
    return _table_of(relation), name


def delete(span: Span, outer: Scope) -> Relation:
    verb = span.take(rf"(?:DELETE|DEL){_OPTIONS}")
    span.take("FROM")
    using = "" if span.before("USING").find("JOIN") else "USING|"
    clauses = _clauses(span.before(r"ALL \Z"), f"FROM|{using}{_FILTERS}", outer)
    others = clauses.get("FROM") or clauses.get("USING")
    first, *more = clauses[""].split() or [clauses[""]]
    target, scope = _add_target(first, others, outer)
    tables = [_table_of(target)]
    for entry in more:
        if others:
            tables.append(_table_of(scope.source(entry.take_name()[-1][0])))
        else:  # Teradata lists the tables of the condition after the target
            fragments.add_sources(entry, scope)
    _add_filters(clauses, scope)
    context = outer.context
    for table in tables:
        write(table, [], scope.rows, scope, "DELETE")
    context.note_reads(scope.rows, but=tables)
    result = returned(clauses, tables[0], target, scope)
    is_whole = clauses.keys() <= {"", "RETURNING", "OUTPUT"} and not verb.find("TOP")
    if is_whole and type(target.rows) is Origin and context.is_certain(tables[0]):
        tables[0].empty()
    return result


def merge(span: Span, outer: Scope) -> Relation:
    evolves = span.take(rf"MERGE{_OPTIONS}").find("EVOLUTION")
    span.take("INTO")
    clauses = _clauses(span, "USING", outer)
    rest = clauses.get("USING", words())
    joined = rest.take_until("WHEN (?:NOT )?MATCHED|REMOVE DUPLICATES")
    conditions = list(joined.find_all("ON|USING"))
    if not conditions or not rest:
        raise Unreadable("The MERGE needs USING, ON and WHEN.")
    target, scope = _add_target(clauses[""], None, outer)
    table = _table_of(target)
    # A row that has no match sees only its own side.
    source = outer.child()
    source.rows = scope.rows
    fragments.add_sources(joined.cut(0, conditions[-1].start()), source)
    unmatched = outer.child()
    unmatched.rows, unmatched.visible, unmatched.named = scope.rows, [target], dict(scope.named)
    scope.visible += source.visible
    scope.named = source.named | scope.named
    _add_match(conditions[-1][0], joined.cut(conditions[-1].end()), scope, source)

    items: list[Item] = []
    if evolves and (names := table.columns) and rest.find(r"(?:SET|INSERT) \*"):
        added = without(source.starred(), {name.lower() for name in names})
        table.reshape([*names, *names_of(added)])
    if rest.take("REMOVE DUPLICATES"):
        items = positional(table, source.starred(), scope, table.columns)
    events = {found[0][:3] for found in rest.find_all("INSERT|INS|UPDATE|UPD|DELETE")}
    for branch in rest.split(r"WHEN(?= (?:NOT )?MATCHED\b)"):
        kind = branch.take("NOT MATCHED(?: BY TARGET| BY SOURCE)?|MATCHED").mask
        seen = unmatched if kind.endswith("SOURCE") else source if kind.startswith("NOT") else scope
        if branch.take("AND"):
            fragments.add_filter(branch.take_until("THEN"), seen)
        branch.take("THEN")
        items += _action(branch, table, seen, source.starred())
    write(table, items, scope.rows, scope, *(e for e in _EVENTS if e[:3] in events))
    outer.context.note_reads(scope.rows, but=[table])
    return returned(clauses, table, target, scope)


def _add_match(keyword: str, condition: Span, scope: Scope, source: Scope) -> None:
    if keyword == "ON":
        fragments.add_filter(condition, scope, JOIN)
        return
    for name in fragments.column_names(condition.take_group(), scope):
        keys = (scope.context.name_column(scope.visible[0], name), source.resolve([name]))
        scope.rows.parts += [(JOIN, key) for key in keys if key]


def _action(action: Span, table: Table, scope: Scope, source: list[Item]) -> list[Item]:
    """What one branch writes. Oracle puts conditions after the action."""
    fragments.add_filter(action.after("DELETE WHERE"), scope)
    action = action.before("DELETE WHERE")
    fragments.add_filter(action.after("WHERE"), scope)
    action = action.before("WHERE")
    verb = action.take("UPDATE|UPD|INSERT|INS").mask
    if not verb:
        if not action.starts("DELETE|DO NOTHING|ERROR"):
            raise Unreadable(f"'{action.text[:30]}' is not an action of MERGE.")
        return []
    action.take("SET|OVERRIDING \\w+ VALUE")
    star = action.take(r"\*")
    if action.take("(?:ALL )?BY NAME") or (star and not scope.context.traits.positional_stars):
        return star_form(action, table, source, scope)
    if not action or action.starts(r"(?:ROW|BY POSITION) \Z"):
        return positional(table, source, scope, table.columns)
    listed = action.unwrapped()  # Teradata's INSERT (a = b)
    if verb.startswith("UPD") or listed.starts(f"{WORD} ="):
        action = action if verb.startswith("UPD") else listed
        return assigned_columns(assignments(action, scope, table.read()), scope)
    names = fragments.column_names(action.take_group(), scope) if action.find("VALUES|ROW") else []
    items = source if action.starts("ROW") else values(action.after("VALUES") or action, scope)
    return into_columns(table, names, items, scope) if items else []
