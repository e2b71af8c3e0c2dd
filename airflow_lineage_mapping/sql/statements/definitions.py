"""Create and drop routines, triggers and synonyms, and read the statements that describe a table.

Creating a routine runs nothing. Its text is kept, and a call has the lineage of its body.
"""

from __future__ import annotations

from airflow_lineage_mapping.event.dataset_id import join_name, split_name
from airflow_lineage_mapping.sql.query.scope import Scope
from airflow_lineage_mapping.sql.result import DeclaredColumn, SchemaObject
from airflow_lineage_mapping.sql.statements import fragments, signatures, triggers
from airflow_lineage_mapping.sql.tables import Table
from airflow_lineage_mapping.sql.text.span import GROUP, NAME, WORD, Span, words
from airflow_lineage_mapping.sql.text.splitter import ROUTINE

_CALLABLE = ("PROCEDURE", "PROC", "FUNCTION", "MACRO", "TASK")
SYNONYM = (
    r"(?:CREATE|DROP)(?: OR REPLACE| (?:NON)?EDITIONABLE| PUBLIC)* SYNONYM(?: IF (?:NOT )?EXISTS)?"
)
INDEX = (
    r"CREATE (?:\w++ ){0,4}?(?:INDEX|STATISTICS)\b[^(]*? ON(?: ONLY| TABLE)?"
    rf"(?= {NAME} (?:\(|USING))"
)
POLICY = (
    rf"(?:CREATE|ALTER)(?: OR REPLACE)?(?: ROW(?: ACCESS)?)? POLICY(?: IF NOT EXISTS)? {WORD} ON"
)
COMMENT = r"COMMENT ON (?:COLUMN|(?:FOREIGN )?TABLE|(?:MATERIALIZED )?VIEW)"
GRANT = (
    r"(?:GRANT|REVOKE|DENY)(?: GRANT OPTION FOR)?"
    r"(?= (?:SELECT|INSERT|UPDATE|DELETE|REFERENCES|TRUNCATE|ALL)\b)"
)
UPKEEP = (
    rf"(?:VACUUM|ANALY[SZ]E|LOCK|CLUSTER|REINDEX(?: {GROUP})? TABLE)(?: {GROUP})?"
    r"(?: (?:FULL|FREEZE|VERBOSE|ANALY[SZ]E|CONCURRENTLY|TABLE|(?:SORT |DELETE )?ONLY|REINDEX"
    r"|RECLUSTER|COMPRESSION)\b)*+"
)
STATISTICS = rf"CREATE STATISTICS\b.*? ON(?=.* FROM {NAME} \Z)"
ANALYZE = rf"(?:VACUUM (?:\w++ ){{0,3}}?)?ANALY[SZ]E(?: VERBOSE)?(?= {NAME} \()"
_LAYOUT_KEYS = r"ZORDER BY|DEDUPLICATE BY|FOR COLUMNS|(?:UPDATE|DROP) HISTOGRAM ON"
LAYOUT = rf"(?:OPTIMIZE|ANALYZE)(?: TABLE)?(?= {NAME} [^;]*?\b(?:{_LAYOUT_KEYS})\b)"


def define(span: Span, scope: Scope) -> None:
    objects = scope.context.catalog.objects
    found = span.starts(f"{ROUTINE}|PROCEDURE|FUNCTION")
    kind = found and found["kind"]
    if kind == "PACKAGE":
        for member in signatures.members(span, scope):
            objects.put(member)
    elif kind in ("TRIGGER", "RULE"):
        _define_trigger(span, scope)
    elif kind in (*_CALLABLE, None):
        _define_routine(span if kind else words("CREATE") + span, scope)


def _define_routine(span: Span, scope: Scope) -> None:
    context, texts = scope.context, [span.text]
    name = signatures.full_names(span.after(f"{ROUTINE}(?: IF NOT EXISTS)?").take_name(), scope)[0]
    for earlier in context.routines(name) if context.traits.overloads else ():
        others = (step.span for step in context.steps(earlier))
        texts += [other.text for other in others if _types(other) != _types(span)]
    context.catalog.objects.put(SchemaObject("routine", name, ";\n".join(texts)))


def _types(routine: Span) -> list[str]:
    """Enough of each parameter's type to tell overloads apart."""
    found = routine.find(GROUP)
    entries = routine.part(found).take_group().split() if found else []
    types = (entry.before(r"DEFAULT|:?=").mask.split()[-1] for entry in entries)
    return [name.partition("(")[0].replace("INTEGER", "INT") for name in types]


def _define_trigger(span: Span, scope: Scope) -> None:
    catalog, text = scope.context.catalog, span.text
    if span.find("ON (?:DATABASE|SCHEMA|ALL SERVER)") and not span.before("ON").find(
        "INSERT|UPDATE|DELETE"
    ):
        return
    trigger = triggers.read_trigger(span, scope)
    table = catalog.table(trigger.table)
    fragments.mention(trigger.timing.after("UPDATE OF").before("OR"), table, scope)
    for field in trigger.condition.words_within(rf"(?:NEW|OLD) \. {WORD}"):
        fragments.name_columns(field, table, scope)
    name = join_name((*table.parts, catalog.normal(*trigger.name[-1])))
    catalog.objects.put(SchemaObject("trigger", name, text, parent=table.name))


def drop_routine(span: Span, scope: Scope) -> None:
    span.take(r"DROP(?: TEMPORARY| TABLE)? \w+(?: TABLE| IF EXISTS)*")
    for entry in span.split():
        name = signatures.full_names(entry.take_name(), scope)[0]
        scope.context.catalog.objects.put(SchemaObject("routine", name, dropped=True))


def drop_trigger(span: Span, scope: Scope) -> None:
    """Where the statement does not name the table, only a trigger of this script is found."""
    catalog = scope.context.catalog
    span.take(r"DROP \w+(?: IF EXISTS)?")
    own = catalog.normal(*span.take_name()[-1])
    tables = (
        [catalog.table(span.take_name()).name]
        if span.take("ON(?! DATABASE| ALL)")
        else [
            made.parent
            for made in catalog.objects.changed.values()
            if made.kind == "trigger" and made.parent and split_name(made.name)[-1] == own
        ]
    )
    for table in tables:
        name = join_name((*split_name(table), own))
        catalog.objects.put(SchemaObject("trigger", name, parent=table, dropped=True))


def synonym(span: Span, scope: Scope) -> None:
    catalog = scope.context.catalog
    is_dropped = span.take(SYNONYM).mask.startswith("DROP")
    name = span.take_name()
    own = join_name(catalog.spelt(catalog.candidates(name)[0], name))
    target = span.after("FOR").take_name() if not is_dropped else None
    parent = target and join_name(catalog.spelt(catalog.candidates(target)[0], target))
    catalog.objects.put(SchemaObject("synonym", own, parent=parent or None, dropped=is_dropped))


def comment(span: Span, scope: Scope) -> None:
    context = scope.context
    is_column = span.take(COMMENT).mask.endswith("COLUMN")
    name, text = span.take_name(), span.after("IS").string()
    table = context.catalog.table(name[:-1] if is_column else name)
    if is_column:
        column = table.spell(context.normal(*name[-1]))
        context.name_column(table.read(), column)
        declared = table.declared.get(column) or DeclaredColumn(column)
        table.declared[column] = declared._replace(description=text)
    elif table.definition:
        table.definition = table.definition._replace(description=text)


def index(span: Span, scope: Scope) -> None:
    """An index or statistics move no rows, but fail without their columns."""
    span.take(f"{INDEX}|{ANALYZE}")
    table = scope.context.catalog.table(span.take_name())
    span.take(r"USING \w+")
    fragments.mention(
        span.take(GROUP) + span.after("INCLUDE").take(GROUP) + span.after("WHERE"), table, scope
    )


def upkeep(span: Span, scope: Scope) -> None:
    """PostgreSQL's VACUUM, LOCK and their like move no rows, but fail without their tables."""
    span.take(UPKEEP)
    for entry in span.split() if scope.context.traits.psql else ():
        scope.context.catalog.table(entry.take_name())


def layout(span: Span, scope: Scope) -> None:
    """``OPTIMIZE t ZORDER BY (a)`` and ``ANALYZE TABLE t COMPUTE STATISTICS FOR COLUMNS a``."""
    span.take(LAYOUT)
    table = scope.context.catalog.table(span.take_name())
    keys = span.after("WHERE").before(_LAYOUT_KEYS) + span.after(_LAYOUT_KEYS).before("WITH")
    fragments.mention(keys, table, scope)


def collect(span: Span, scope: Scope) -> None:
    """Teradata's ``COLLECT STATISTICS COLUMN (a) ON t``, in which the table may come first."""
    table = scope.context.catalog.table(span.after("ON").take_name())
    for keys in span.find_all(rf"(?:COLUMN|INDEX) ({GROUP}|{WORD})"):
        fragments.mention(span.part(keys, 1), table, scope)


def statistics(span: Span, scope: Scope) -> None:
    table = scope.context.catalog.table(span.after("FROM").take_name())
    fragments.mention(span.after("ON").before("FROM"), table, scope)


def policy(span: Span, scope: Scope) -> None:
    """A rule on who sees which rows holds on to the columns that it tests."""
    span.take(POLICY)
    table = scope.context.catalog.table(span.take_name())
    tests = span.after("USING").before("WITH CHECK|TO") + span.after("WITH CHECK")
    fragments.mention(tests, table, scope)


def grant(span: Span, scope: Scope) -> None:
    """Privileges on tables need those tables. T-SQL lists the columns after the table's name."""
    found = span.find(
        rf"ON (?:TABLE |(?:MATERIALIZED )?VIEW |OBJECT :: )?({NAME}(?: , {NAME})*)(?: {GROUP})?"
        r" (?:TO|FROM)"
    )
    if found:
        for name in span.part(found, 1).split():
            table = scope.context.catalog.table(name.take_name())
            for columns in span.find_all(GROUP):
                fragments.name_columns(span.part(columns).take_group(), table, scope)


def attach(partition: Table, parent: Table | None) -> None:
    stored = partition.definition or SchemaObject("table", partition.name)
    partition.definition = stored._replace(parent=parent.name if parent else None)
    partition.model, partition.is_redefined = parent, True
