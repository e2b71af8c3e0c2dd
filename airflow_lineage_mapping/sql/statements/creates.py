"""CREATE TABLE and CREATE VIEW: from a query, from definitions, LIKE another table, or its CLONE.

Options of storage and access are passed over unread, so that an unknown one costs nothing.
"""

from __future__ import annotations

from collections.abc import Sequence

from airflow_lineage_mapping.sql.flow import NOTHING, Column, Item, Relation, Wildcard, tables_read
from airflow_lineage_mapping.sql.query.scope import Scope
from airflow_lineage_mapping.sql.result import DeclaredColumn, ObjectKind, SchemaObject
from airflow_lineage_mapping.sql.statements import definitions, fragments
from airflow_lineage_mapping.sql.tables import Content, Table
from airflow_lineage_mapping.sql.text.span import GROUP, NAME, STRING, WORD, Name, Span, words

_MODIFIERS = (
    r"OR (?:REPLACE|ALTER|REFRESH)|GLOBAL|LOCAL|PRIVATE|TEMP|TEMPORARY|VOLATILE|TRANSIENT|UNLOGGED"
    r"|EXTERNAL|FOREIGN|SECURE|RECURSIVE|MATERIALIZED|DYNAMIC|ICEBERG|HYBRID|STREAMING|LIVE|SNAPSHOT"
    r"|SET|MULTISET|TRANSACTIONAL|MANAGED|VIRTUAL|NO|FORCE|(?:NON)?EDITION\w+|LAZY"
    r"|ALGORITHM = \w+|DEFINER = \S+|SQL SECURITY \w+"
)
CREATE = rf"(?:CREATE|REPLACE|CACHE)(?: (?:{_MODIFIERS}))* (?:TABLE|VIEW)|CT"
_AFTER_QUERY = (
    r"(?:WITH )(?:NO )?DATA|WITH NO SCHEMA BINDING|WITH (?:\w+ )?CHECK OPTION|(?:WITH READ) ONLY"
    r"|DISTRIBUTED (?:BY|RANDOMLY|REPLICATED)|(?:UNIQUE |NO )?PRIMARY INDEX|ON COMMIT"
    rf"|COMMENT {STRING} \Z"
)
CLUSTER = rf"ON CLUSTER (?:{WORD}|{STRING})"
_BEFORE_COLUMNS = (
    rf"(?>,[^(]*|{CLUSTER}|TO {NAME}|COPY GRANTS|CLUSTER BY {GROUP}"
    rf"|COMMENT = {STRING}|\s)*+(?=\()"
)
_NOT_A_COLUMN = (
    r"CONSTRAINT|(?:PRIMARY|FOREIGN) KEY|PERIOD FOR|WATERMARK FOR|EXCLUDE USING|FULLTEXT|SPATIAL"
    rf"|(?:UNIQUE|CHECK|EXCLUDE|PROJECTION {WORD}) \(|UNIQUE (?:KEY|INDEX|(?:NON)?CLUSTERED)"
    rf"|(?:KEY|INDEX) (?:\(|{WORD} (?:\(|{WORD} TYPE|(?:NON)?CLUSTERED))"
)
_MODEL = rf"STORED? AS|(?:LIKE|AS(?: TABLE)?|PARTITION OF) ({NAME})(?! \()"
_AFTER_TYPE = (
    r"NOT|NULL|DEFAULT|PRIMARY|UNIQUE|CHECK|REFERENCES|CONSTRAINT|COLLATE|GENERATED|IDENTITY|AS"
    r"|AUTO_?INCREMENT|COMMENT|CHARACTER SET|ENCODE|DISTKEY|SORTKEY|OPTIONS|CODEC|MATERIALIZED"
    r"|ALIAS|USING|ON UPDATE|FIRST|AFTER|(?:WITH )?(?:MASKING POLICY|TAG)|WITH OPTIONS|INVISIBLE"
)
_COMPUTED = r"\AAS|(?<!DEFAULT\s)AS(?= \()|MATERIALIZED|ALIAS"
_AFTER_FORMULA = (
    r"STORED|VIRTUAL|PERSISTED|PERSISTENT|(?<!IS\s)(?:NOT |(?<!NOT\s))NULL|PRIMARY|UNIQUE|CHECK"
    r"|REFERENCES|CONSTRAINT|COMMENT|CODEC|TTL|INVISIBLE|FIRST|AFTER"
)
_NO_ROWS = r"WHERE (?:1 = [02]|0 = 1|FALSE) \Z|LIMIT 0 \Z"


def create(span: Span, scope: Scope) -> None:
    context, catalog = scope.context, scope.context.catalog
    verb = span.take(CREATE) or span.take("ALTER VIEW")
    if_missing = span.take("IF NOT EXISTS")
    name = span.take_name()
    head, body = _head_and_query(span)
    is_view = verb.mask.endswith("VIEW")
    if verb.starts("CACHE") and not body:
        return
    if is_view and (target := head.find(rf"TO ({NAME})")):  # ClickHouse fills another table
        relation = fragments.query(body, scope)
        catalog.table(head.part(target, 1).take_name()).write(
            relation.starred(), relation.rows, context.place
        )
        context.note_reads(relation.rows)
        return

    layout, generated, declared = _definitions(head, scope) if head else ([], set(), {})
    are_typed = any(column.type for column in declared.values())
    source = _rows(head, body, scope, (name, layout) if verb.find("RECURSIVE") else None)
    items = (
        _named(source.starred(), layout, scope, appends=are_typed and not is_view) if source else []
    )
    model = _model(head, scope) if not source else None
    if source:
        layout = _layout(items)
    elif model:
        layout = list(dict.fromkeys([*model.layout, *layout])) if head.find(_MODEL) else layout
        declared = model.declared | {name: c for name, c in declared.items() if c.type}

    temporary = bool(verb.find("TEMP|TEMPORARY|VOLATILE|CACHE"))
    if if_missing and not source and not temporary and (known := catalog.table(name)).columns:
        known.is_written = True
        return
    is_empty = span.find("(?:WITH NO) DATA|EMPTY AS") or has_no_rows(body)
    is_guarded = if_missing or (context.branch and not verb.find("REPLACE|ALTER"))
    if is_guarded and not temporary and (wider := _wider_table(name, layout, scope)):
        wider.is_view = is_view
        _fill(wider, items, None if is_empty else source, scope)
        return
    table = start_table(name, layout, scope, temporary=temporary, keeps=bool(if_missing))
    _foreign_keys(head, scope)  # only now, since one may lead to the new table itself
    table.generated, table.is_view, table.declared = generated, is_view, declared
    if not table.is_temporary:
        table.definition = _object(verb, head, body, scope)
    if model:
        _follow(model, table, head, scope)
    if parents := head and head.after("INHERITS").take_group().split():
        definitions.attach(table, catalog.table(parents[0].take_name()))
    table.change = "OVERWRITE" if verb.find("REPLACE|ALTER") else "CREATE"
    _fill(table, items, source if is_view or not is_empty else None, scope)
    if source and body and is_view and temporary and not verb.find("RECURSIVE"):
        _keep_current(table, source, body, scope)


def _wider_table(name: Name, layout: Sequence[str | Wildcard], scope: Scope) -> Table | None:
    """A CREATE that runs only if the table is missing takes no column from one that is there."""
    table = scope.context.catalog.stored(name)
    listed = {entry.lower() for entry in layout if isinstance(entry, str)}
    return table if table and {c.lower() for c in table.columns or ()} - listed else None


def _fill(table: Table, items: list[Item], source: Relation | None, scope: Scope) -> None:
    """Without a source, only the shape of the items is copied."""
    table.is_written = True
    if source:
        table.write(items, source.rows, scope.context.place)
        scope.context.note_reads(source.rows)
    else:
        scope.context.usage.take(items)


def _model(head: Span, scope: Scope) -> Table | None:
    """The table whose columns the new one copies."""
    found = head.find(_MODEL)
    name = head.part(found, 1) if found else head.cut().take_group().after("LIKE")
    return scope.context.catalog.table(name.take_name()) if name else None


def _follow(model: Table, table: Table, head: Span, scope: Scope) -> None:
    if head.find("PARTITION OF"):
        definitions.attach(table, model)
    elif table.is_temporary:  # the script needs those columns of the model that it uses here
        table.model = model
    else:
        scope.context.usage.take(model.read().starred())


def _object(verb: Span, head: Span, query: Span, scope: Scope) -> SchemaObject:
    kind: ObjectKind = "view" if verb.mask.endswith("VIEW") else "table"
    if verb.find("MATERIALIZED|DYNAMIC|STREAMING"):
        kind = "materialized_view"
    if kind == "table":
        return SchemaObject(kind, "", description=_comment(head))
    path = tuple(scope.context.catalog.search_path)
    return SchemaObject(kind, "", query.text or None, path, description=_comment(head))


def _comment(span: Span) -> str | None:
    rest = span.after("COMMENT(?: =)?")
    return rest.take(STRING).string() if rest else None


def declared_column(name: str, entry: Span) -> DeclaredColumn:
    """From what follows a column's name."""
    type_ = " ".join(entry.before(_AFTER_TYPE).text.split())
    return DeclaredColumn(name, type_ or None, _comment(entry), formula(entry).text or None)


def _keep_current(view: Table, source: Relation, query: Span, scope: Scope) -> None:
    """A view shows what its tables hold when it is read, not when it was made."""

    def retrace() -> None:
        current = fragments.query(query, scope)
        view.hold(Content())
        items = _named(current.starred(), view.layout, scope, appends=False)
        view.write(items, current.rows, scope.context.place)
        _keep_current(view, current, query, scope)

    view.retrace = retrace
    for table in tables_read(source.rows):
        if table.content is not None:
            view.depends_on |= table.depends_on if table.retrace else {table: table.content}


def start_table(
    name: Name,
    layout: Sequence[str | Wildcard],
    scope: Scope,
    *,
    temporary: bool,
    keeps: bool = False,
) -> Table:
    """A new, empty table. If another branch has made it too, it holds what either put in."""
    context = scope.context
    earlier = context.catalog.made(name)
    kept = earlier.content if earlier and (keeps or not context.is_certain(earlier)) else None
    table = context.catalog.create(name, temporary=temporary)
    table.reshape(layout)
    table.hold(kept or Content())
    table.branch = context.branch
    table.is_written, table.change = True, "CREATE"
    return table


def select_into(
    name: Name, source: Relation, scope: Scope, *, temporary: bool, is_empty: bool
) -> None:
    items = _named(source.starred(), [], scope, appends=False)
    layout = _layout(items)
    wider = _wider_table(name, layout, scope) if scope.context.branch and not temporary else None
    table = wider or start_table(name, layout, scope, temporary=temporary)
    _fill(table, items, None if is_empty else source, scope)


def has_no_rows(query: Span) -> bool:
    """``WHERE 1 = 0`` copies only the shape, as LIKE does."""
    query = query.unwrapped()
    is_empty = query.starts("SELECT TOP 0") or query.cut(max(len(query.mask) - 100, 0)).find(
        _NO_ROWS
    )
    return bool(is_empty) and not query.find("UNION|(?:EXCEPT|MINUS)(?: ALL| DISTINCT)? SELECT")


def _head_and_query(span: Span) -> tuple[Span, Span]:
    for found in span.find_all(
        rf"AS|SELECT|WITH(?= (?:RECURSIVE )?{WORD} (?:{GROUP} )?AS \()"
        rf"|{GROUP}(?= (?:\Z|UNION|EXCEPT|INTERSECT|ORDER BY|LIMIT))"
    ):
        rest = span.cut(found.end() if found[0] == "AS" else found.start())
        rest.take(r"LOCK(?:ING)? (?:\S+ ){1,3}?(?:FOR|IN) ACCESS(?: MODE)?")
        if rest.is_query():
            return span.cut(0, found.start()), rest.before(_AFTER_QUERY)
    return span, words()


def _entries(head: Span) -> list[Span]:
    """The columns and constraints in brackets."""
    start = head.starts(_BEFORE_COLUMNS)
    return head.cut(start.end()).take_group().split() if start else []


def _foreign_keys(head: Span, scope: Scope) -> None:
    for entry in _entries(head) if head.holds("REFERENCES") else ():
        fragments.foreign_key(entry, scope)


def _definitions(
    head: Span, scope: Scope
) -> tuple[list[str | Wildcard], set[str], dict[str, DeclaredColumn]]:
    """The listed columns, those of them that are generated, and their types and comments."""
    context = scope.context
    layout: list[str | Wildcard] = []
    generated, declared = set(), {}
    if entries := _entries(head):
        partitions = head.after("PARTITIONED BY").take_group().split()
        entries += [entry for entry in partitions if entry.starts(rf"{WORD}\s+\w+")]
    for parent in head.after("INHERITS").take_group().split():
        layout += context.catalog.table(parent.take_name()).layout
    for entry in entries:
        if entry.take("LIKE"):
            layout += context.catalog.table(entry.take_name()).layout
        elif not is_constraint(entry):
            name = context.normal(*entry.take_name()[0])
            layout.append(name)
            declared[name] = declared_column(name, entry)
            if entry.find(_COMPUTED) or (context.traits.transact and entry.find("IDENTITY")):
                generated.add(name)
    return list(dict.fromkeys(layout)) if head.find("INHERITS") else layout, generated, declared


def formula(entry: Span) -> Span:
    """What a generated column is computed from, given all that follows its name."""
    rest = entry.after(_COMPUTED)
    return rest.before(_AFTER_FORMULA)


def is_constraint(entry: Span) -> bool:
    is_typed = entry.starts(r"\w+ (?:N?(?:VAR)?CHAR2?|DECIMAL|NUMERIC|NUMBER|INT|STRING)")
    return bool(entry.starts(_NOT_A_COLUMN)) and not is_typed


def _rows(
    head: Span, body: Span, scope: Scope, recursive: tuple[Name, list[str | Wildcard]] | None
) -> Relation | None:
    catalog = scope.context.catalog
    if body and recursive:
        name = recursive[0][-1][0]
        columns = ", ".join(f'"{column}"' for column in recursive[1])
        text = f"WITH RECURSIVE {name} ({columns}) AS ({body.text}) SELECT * FROM {name}"
        return scope.read_query(scope.context.grammar.parse(text), scope)
    if body:
        return fragments.query(body, scope)
    copied = head.find(rf"(?:CLONE(?: AS)?|COPY(?! GRANTS| TAGS)) ({NAME})")
    if copied := copied or head.find(rf"AS ({NAME}) WITH DATA"):
        return catalog.table(head.part(copied, 1).take_name()).read()
    options = head.after("OPTIONS").take_group()
    if head.find("USING") and (path := options.find(rf"PATH(?: =)? ({STRING})")):
        return catalog.file(options.part(path, 1).string() or "").read()
    return None


def _named(
    items: list[Item], layout: list[str | Wildcard], scope: Scope, *, appends: bool
) -> list[Item]:
    """The new table's columns, under the names of its column list if it has one."""
    names = [entry for entry in layout if isinstance(entry, str)]
    if appends and scope.context.traits.create_appends:
        source = Relation(items)
        items = [*(Column(name, NOTHING) for name in names if not source.find(name)), *items]
    elif names:
        items = Relation(items).renamed(names).items
        if len(items) > len(names) and not isinstance(items[-1], Column):
            items = items[: len(names)]
    return items


def _layout(items: list[Item]) -> list[str | Wildcard]:
    """A column whose name the engine makes up is "", which keeps the others in their places."""
    return [item.name or "" if isinstance(item, Column) else item for item in items]
