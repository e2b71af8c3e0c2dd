"""ALTER, RENAME, swaps, DROP and TRUNCATE.

A table that the script has filled takes its lineage along to a new name. Renaming any other table
counts as copying it.
"""

from __future__ import annotations

from typing import Literal

from airflow_lineage_mapping.sql.flow import NOTHING, Column
from airflow_lineage_mapping.sql.limits import Unreadable
from airflow_lineage_mapping.sql.query.scope import Scope
from airflow_lineage_mapping.sql.result import ColumnChange, DeclaredColumn
from airflow_lineage_mapping.sql.statements import creates, definitions, fragments
from airflow_lineage_mapping.sql.statements.assignments import by_name
from airflow_lineage_mapping.sql.statements.writes import generate, write
from airflow_lineage_mapping.sql.tables import Content, Table
from airflow_lineage_mapping.sql.text.span import (
    GROUP,
    NAME,
    STRING,
    WORD,
    Name,
    Span,
    dotted_name,
)

KIND = r"(?:(?:TEMPORARY|MATERIALIZED|EXTERNAL|FOREIGN|DYNAMIC|ICEBERG|SNAPSHOT) )*(?:TABLES?|VIEW)"
NOT_COLUMNS = (
    r"CONSTRAINT|PRIMARY|FOREIGN|UNIQUE|CHECK|INDEX|KEY|(?:SUB)?PARTITIONS?|PROJECTION|PERIOD FOR"
    r"|ROW ACCESS|ALL ROW|SEARCH OPTIMIZATION|CLUSTERING KEY|FULLTEXT|SPATIAL|STATISTICS|DEFAULT"
    r"|DETACHED|PART '~*'|FEATURE (?!\Z)|SUPPLEMENTAL|UNUSED|DATA METRIC"
    r"|IF (?:NOT )?EXISTS PARTITION"
)


_NO_TYPE = "SET|UNSET|DROP|ADD|RESET|RESTART|REMOVE|ENABLE|DISABLE|VISIBLE|TTL|SYNC"
_NO_COLUMN = "TTL|SETTING|ORDER BY|SAMPLE BY|QUERY|COMMENT|LOB|TAG|CLUSTER"
_TABLE_OPTION = (
    r"\w+ =|OWNER TO|ENABLE|DISABLE|VALIDATE|RESET|(?:NO )?(?:INHERIT|FORCE)|CLUSTER ON|CONVERT TO"
    rf"|ORDER BY|REPLICA IDENTITY|COMMENT {STRING}|CHARACTER SET|AUTO_INCREMENT \d+"
)


def _move(moves: list[tuple[Table, tuple[str, ...]]], scope: Scope) -> None:
    """Give tables new names, all at once."""
    catalog = scope.context.catalog
    moved = []
    for table, parts in moves:
        old_name = table.name
        catalog.vacate(table)
        if not table.loads and table.content is None:
            original, table = table, catalog.copy_of(table)
            table.hold(Content())
            table.write(original.read().items, original.read().rows, scope.context.place)
            table.copied_from = original
        table.rename(parts)
        table.change, table.renamed_from = "RENAME", old_name
        table.reshape(table.layout)
        moved.append(table)
    for table in moved:
        catalog.register(table)


def _rename(table: Table, name: Name, scope: Scope) -> None:
    catalog = scope.context.catalog
    parts = catalog.candidates(name)[0]
    if len(name) == 1 and not scope.context.traits.rename_moves:
        given = catalog.normal_parts(name)
        parts = catalog.normal_name(table)[: -len(given)] + given
    _move([(table, catalog.spelt(parts, name))], scope)


def _swap(one: Table, other: Table, scope: Scope) -> None:
    _move([(one, other.parts), (other, one.parts)], scope)


def rename(span: Span, scope: Scope) -> None:
    """``RENAME TABLE a TO b, c TO a`` and ClickHouse's ``EXCHANGE TABLES a AND b``."""
    catalog = scope.context.catalog
    span.take(r"RENAME|EXCHANGE")
    if span.starts("USER|DATABASE|COLUMN|DICTIONARY|DICTIONARIES"):
        return
    span.take(rf"{KIND}|OBJECT(?: ::)?")
    for pair in span.split():
        table = catalog.table(pair.take_name())
        if pair.take("AND"):
            _swap(table, catalog.table(pair.take_name()), scope)
        else:
            pair.take("TO|AS")
            _rename(table, pair.take_name(), scope)


def sp_rename(arguments: Span, scope: Scope) -> None:
    order = ("@OBJNAME", "@NEWNAME", "@OBJTYPE")
    given = {
        entry.take(r"@\w+ =").mask.rstrip("= ") or place: entry.string()
        for place, entry in zip(order, arguments.split(), strict=False)
    }
    old, new, kind = map(given.get, order)
    if not old or not new:
        raise Unreadable("The names given to sp_rename are not constants.")
    context, name = scope.context, dotted_name(old)
    if not kind and name[1:] and (owner := context.catalog.stored(name[:-1])):
        kind = "COLUMN" if owner.may_have(name[-1][0]) else None
    if (kind or "").upper() == "COLUMN":
        table = context.catalog.table(name[:-1])
        _rename_column(table, context.normal(*name[-1]), context.normal(new, True), scope)
    elif (kind or "OBJECT").upper() == "OBJECT":
        _rename(context.catalog.table(name), dotted_name(new)[-1:], scope)


def transfer(span: Span, scope: Scope) -> None:
    """T-SQL's ``ALTER SCHEMA live TRANSFER staging.orders``."""
    span.take("ALTER SCHEMA")
    schema = span.take_name()
    span.take("TRANSFER(?: OBJECT ::)?")
    name = span.take_name()
    _rename(scope.context.catalog.table(name), [*schema, name[-1]], scope)


def drop(span: Span, scope: Scope) -> None:
    span.take(rf"DROP {KIND}(?: IF EXISTS)?")
    for entry in span.split():
        scope.context.catalog.table(entry.take_name()).is_gone = True


def truncate(span: Span, scope: Scope) -> None:
    span.take(r"TRUNCATE(?: TABLE)?(?: IF EXISTS)?")
    for entry in span.split():
        entry.take("ONLY")
        table = scope.context.catalog.table(entry.take_name())
        write(table, [], NOTHING, scope, "TRUNCATE")
        if not entry.holds("PARTITIONS?"):
            table.change = table.change or "TRUNCATE"
            if scope.context.is_certain(table):
                table.empty()


def alter(span: Span, scope: Scope) -> None:
    if span.starts(rf"ALTER VIEW {NAME} (?:{GROUP} )?(?:WITH \w+(?: , \w+)* )?AS"):
        creates.create(span, scope)
        return
    span.take(rf"ALTER {KIND}(?: IF EXISTS)?(?: ONLY)?")
    name = span.take_name()
    table = scope.context.catalog.table(name)
    span.take(creates.CLUSTER)
    span.take("WITH (?:NO)?CHECK")
    if scope.context.traits.psql and (verb := span.take("(?:ATTACH|DETACH) PARTITION").mask):
        partition = scope.context.catalog.table(span.take_name())
        definitions.attach(partition, table if verb.startswith("ATTACH") else None)
    elif not _moves_rows(span, table, scope):
        verb = ""
        for action in span.split():
            # T-SQL and Snowflake do not repeat the verb: ADD a INT, b INT
            carried = "" if action.starts(_TABLE_OPTION) else verb
            if not verb and action.starts("COLUMN"):  # DROP CONSTRAINT c, COLUMN a
                carried = "DROP"
            verb = action.take(r"ADD|DROP|RENAME|CHANGE|MODIFY|REPLACE|ALTER|SET").mask or carried
            is_list = verb == "DROP" and action.starts("CONSTRAINT|(?:SUB)?PARTITION")
            _act(verb, action, table, name, scope)
            if is_list:  # the names that follow are no columns either
                verb = ""


def _moves_rows(action: Span, table: Table, scope: Scope) -> bool:
    """Partitions and blocks that pass from one table to another."""
    context = scope.context
    into = action.starts(rf"(?:SWITCH|MOVE PARTITION)\b.*? TO (?:TABLE )?(?!DISK|VOLUME)({NAME})")
    found = into or action.starts(
        r"(?:APPEND FROM|(?:REPLACE|ATTACH) PARTITION\b.*? FROM|EXCHANGE \w*PARTITION\b.*? TABLE)"
        rf" ({NAME})"
    )
    if not found:
        return False
    other = context.catalog.table(action.part(found, 1).take_name())
    source, target = (table, other) if into else (other, table)
    pass_rows(source, target, scope)
    return True


def pass_rows(source: Table, target: Table, scope: Scope) -> None:
    rows = source.read()
    target.write(by_name(target, rows.starred()), rows.rows, scope.context.place)
    scope.context.note_reads(rows.rows)


def _act(verb: str, action: Span, table: Table, name: Name, scope: Scope) -> None:
    context = scope.context
    fragments.foreign_key(action, scope)
    if action.take("SWAP WITH"):
        _swap(table, context.catalog.table(action.take_name()), scope)
    elif verb == "SET" and action.take("SCHEMA"):
        _rename(table, [*action.take_name(), name[-1]], scope)
    elif verb == "SET" and action.take("UNUSED"):  # Oracle's quick way to drop
        _act("DROP", action, table, name, scope)
    elif action.starts(NOT_COLUMNS) or verb in ("", "SET"):
        if verb == "ADD" or action.starts("(?:CLUSTER|PARTITION) BY"):
            _mention_keys(action.before(r"REFERENCES|WITH(?= \()"), table, scope)
    elif verb == "ALTER":
        _alter_column(action, table, scope)
    elif verb == "RENAME" and (action.take("TO|AS") or not action.find("TO")):
        _rename(table, action.take_name(), scope)
    else:
        _change_columns(verb, action, table, scope)


def _change_columns(verb: str, action: Span, table: Table, scope: Scope) -> None:
    context = scope.context
    action.take("COLUMNS?")
    is_sure = not action.take("IF (?:NOT )?EXISTS")
    entries = action.take_group().split() or [action]
    if verb == "REPLACE":
        table.reshape([context.normal(*entry.take_name()[0]) for entry in entries])
    for entry in entries if verb != "REPLACE" else ():
        if not creates.is_constraint(entry):
            column, *fields = entry.cut().take_name()
            if is_sure and verb == "ADD" and not fields and not table.read().find(column[0]):
                table.clear_column(context.normal(*column))  # no star has brought it
            elif is_sure and verb != "ADD" and not entry.starts(_NO_COLUMN):
                context.name_column(table.read(), context.normal(*column))
            _change_column(verb, entry, table, scope)


def _mention_keys(action: Span, table: Table, scope: Scope) -> None:
    for keys in action.find_all(GROUP):
        fragments.mention(action.part(keys), table, scope)
    fragments.mention(action.after("DEFAULT").after("FOR").take(WORD), table, scope)


def _change_column(verb: str, entry: Span, table: Table, scope: Scope) -> None:
    context = scope.context
    first, *fields = entry.take_name()
    name = table.spell(context.normal(*first))
    if verb == "MODIFY" and not fields:
        _retype(table, name, entry, scope)
    if fields or (verb == "MODIFY" and not entry.find("FIRST|AFTER")):
        return
    if verb in ("RENAME", "CHANGE") and not entry.starts("COMMENT|TYPE|FIRST|AFTER"):
        entry.take("TO")
        new = context.normal(*entry.take_name()[0])
        if new == name:
            _retype(table, name, entry, scope)
        else:
            _rename_column(table, name, new, scope)
        name = new
    if verb in ("ADD", "CHANGE"):
        fragments.mention(creates.formula(entry), table, scope)
        table.declared[name] = creates.declared_column(name, entry)
    others = [column for column in table.layout if column != name]
    layout = table.layout
    if verb == "DROP":
        layout = others
        table.clear_column(name)
        table.declared.pop(name, None)
        _note(table, name, "drop", None, scope)
    elif entry.find("FIRST"):
        layout = [name, *others]
    elif (after := entry.after("AFTER")) and (
        anchor := table.spell(context.normal(*after.take_name()[0]))
    ) in others:
        index = others.index(anchor) + 1
        layout = [*others[:index], name, *others[index:]]
    elif verb == "ADD" and name not in layout:
        layout = [*layout, name]
    _altered(table)
    table.reshape(layout)
    if verb == "ADD" and table.declared[name].formula:
        table.generated = table.generated | {name}
        generate(table, scope)


def _alter_column(action: Span, table: Table, scope: Scope) -> None:
    if action.starts("(?:DIST|(?:COMPOUND )?SORT)KEY|DISTSTYLE|ENCODE"):
        fragments.mention(action, table, scope)
        return
    for entry in action.take_group().split() or [action]:
        entry.take("COLUMN(?: IF EXISTS)?")
        name = table.spell(scope.context.normal(*entry.take_name()[0]))
        scope.context.name_column(table.read(), name)
        _retype(table, name, entry, scope)


def _retype(table: Table, name: str, entry: Span, scope: Scope) -> None:
    entry.take("(?:SET DATA )?TYPE")
    new = None if entry.starts(_NO_TYPE) else creates.declared_column(name, entry).type
    if new:
        fragments.mention(using := entry.after("USING"), table, scope)
        if using and table.is_temporary:
            row = scope.child()
            row.add(table.read())
            value = Column(name, fragments.value(using, row))
            table.write([value], NOTHING, scope.context.place, only=scope.context.is_certain(table))
        table.declared[name] = (table.declared.get(name) or DeclaredColumn(name))._replace(type=new)
        table.is_redefined = True
        _note(table, name, "retype", new, scope)


def _note(
    table: Table,
    column: str,
    action: Literal["drop", "rename", "retype"],
    to: str | None,
    scope: Scope,
) -> None:
    if table.content is None:  # otherwise the script made the table
        scope.context.column_changes.append(ColumnChange(table.name, column, action, to))


def _rename_column(table: Table, old: str, new: str, scope: Scope) -> None:
    _note(table, table.spell(old), "rename", new, scope)
    _altered(table)
    table.rename_column(old, new)


def _altered(table: Table) -> None:
    table.is_written = True
    table.change = table.change or "ALTER"
