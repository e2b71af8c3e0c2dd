"""Choose what to do with a statement by its first words. One that is not known is reported."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from airflow_lineage_mapping.sql.calls import Body
from airflow_lineage_mapping.sql.flow import NOTHING, Relation, Wildcard
from airflow_lineage_mapping.sql.limits import Dynamic, Unreadable
from airflow_lineage_mapping.sql.query.scope import Scope
from airflow_lineage_mapping.sql.query.selects import read_ctes
from airflow_lineage_mapping.sql.query.stars import unknown_columns
from airflow_lineage_mapping.sql.statements import (
    alters,
    changes,
    creates,
    definitions,
    files,
    fragments,
    inserts,
    pipelines,
    routines,
    session,
    variables,
    views,
)
from airflow_lineage_mapping.sql.text.lexer import UNKNOWN
from airflow_lineage_mapping.sql.text.span import GROUP, NAME, STRING, WORD, Span, words

Outcome = Relation | Body | None

_WRITE = r"(?:INSERT|UPDATE|DELETE|MERGE|REPLACE(?= INTO))(?! \()"
_PREFIX = (
    r"LOCK(?:ING)? (?:\S+ ){1,3}?(?:FOR|IN) (?:ACCESS|READ|WRITE|EXCLUSIVE)(?: MODE| NOWAIT)?"
    r"(?= \w)|EXPLAIN ANALY[SZ]E(?: VERBOSE)?|NONTEMPORAL"
    rf"|USING {GROUP}|(?:AND )?(?:CURRENT|(?:NON)?SEQUENCED) (?:VALID|TRANSACTION)TIME"
)
_BEFORE_WITH = (
    rf"(?:{creates.CREATE}|INSERT INTO)(?: IF NOT EXISTS)? {NAME}(?: {GROUP})?(?: AS)?(?= WITH\b)"
)
_WRITING_CTE = rf"AS (?:MATERIALIZED )?\( {_WRITE}"
_AFTER_INTO = r"FROM|WHERE|UNION|GROUP BY|ORDER BY|LIMIT|FOR UPDATE"
# Statements that move no rows.
_HARMLESS = (
    r"DROP|BEGIN|START|COMMIT|ROLLBACK|ABORT|END|SAVEPOINT|SAVE|RELEASE|BT|ET|GRANT"
    r"|REVOKE|DENY|COMMENT|ANALY[SZ]E|VACUUM|OPTIMIZE|REINDEX|CLUSTER|CHECKPOINT|COLLECT|COMPUTE"
    r"|INVALIDATE|REFRESH|MSCK|REPAIR|FSCK|REORG|UNCACHE|CLEAR|FLUSH|SYSTEM|SHOW|DESC|DESCRIBE|HELP"
    r"|EXPLAIN|LIST|LS|PUT|GET|REMOVE|RM|PRAGMA|INSTALL|LOAD|FORCE|DETACH|ADD|LOCK|UNLOCK|NOTIFY"
    r"|LISTEN|UNLISTEN|DISCARD|DEALLOCATE|UNSET|RAISERROR|THROW|SIGNAL|RESIGNAL|NULL"
    r"|CLOSE|MOVE|BREAK|LEAVE|ITERATE|GOTO|WAITFOR|DBCC|KILL|CHECK|REVERT|ENABLE|DISABLE|QUIT"
    r"|SECURITY LABEL|REASSIGN|UNDROP|RECONFIGURE|BACKUP|UPDATE STATISTICS"
)


def run_statement(span: Span, scope: Scope) -> Outcome:
    while span.take(_PREFIX):
        pass
    if scope.context.traits.stages and "->>" in span.flat:
        return _chain(span, scope)
    if "IDENTIFIER" in span.mask:
        span = _with_identifiers(span, scope)
    if span.holds("RETURNING") and (found := span.starts(_BEFORE_WITH)):
        query = span.cut(found.end())
        if query.holds(_WRITING_CTE):
            return _with(query, scope, span.cut(0, found.end()))
    for pattern, handler in _HANDLERS:
        if span.starts(pattern):
            return handler(span, scope)
    if (
        span.starts(rf"{NAME}(?: {GROUP})? \Z")
        and scope.context.traits.declare_section == "anywhere"
    ):
        return routines.call(span, scope)  # PL/SQL calls a procedure by its name alone
    raise _not_understood(span)


def _chain(span: Span, outer: Scope) -> Outcome:
    """After Snowflake's ``->>``, $1 is the result of the last statement, $2 of the one before."""
    context = outer.context
    earlier: list[Relation] = []
    count = len(context.results)
    for statement in span.split("->>"):
        scope = outer.child()
        scope.ctes = {f"@{back}": rows for back, rows in enumerate(reversed(earlier), 1)}
        del context.results[count:]
        context.last_query = None
        outcome = run_statement(statement, scope)
        if isinstance(outcome, Body):
            outcome = context.run(outcome)
        unknown = Relation([Wildcard("a statement's report", lambda _: NOTHING, whole=NOTHING)])
        earlier.append(context.last_query[0] if context.last_query else outcome or unknown)
    return None


def _with_identifiers(span: Span, scope: Scope) -> Span:
    """Write out each ``IDENTIFIER('name')`` of Snowflake and Spark."""
    context = scope.context

    def name(argument: Span) -> Span:
        text = variables.text_of(argument, scope) or UNKNOWN
        return context.read(text).cut()

    return span.replaced(r"IDENTIFIER \(([^()]{1,500})\)", name)


def _insert(span: Span, outer: Scope) -> Outcome:
    """In T-SQL the rows may be the OUTPUT of another write: ``FROM (MERGE ...) AS changes``."""
    found = span.find(rf"FROM ({GROUP})") if outer.context.traits.transact else None
    if found is None or not (inner := span.part(found, 1).unwrapped()).starts(_WRITE):
        return inserts.insert(span, outer)
    scope = outer.child()
    if isinstance(returned := run_statement(inner, scope), Relation):
        scope.ctes["__output__"] = returned
    rest = words("__output__") + span.cut(found.end())
    return inserts.insert(span.cut(0, found.start(1)) + rest, scope)


def _with(span: Span, outer: Scope, head: Span | None = None) -> Outcome:
    """sqlglot gets the whole of a plain query. Around writes, the CTEs are read one by one."""
    if not span.holds(_WRITE):
        return _query(span, outer)
    scope = outer.child()
    opener = span.take("WITH(?: RECURSIVE)?")
    while found := span.starts(
        rf"{WORD} (?:{GROUP} )?(?:AS (?:NOT )?(?:MATERIALIZED )?)?({GROUP})"
    ):
        body = span.part(found, 1).unwrapped()
        cte = span.skip(found.end())
        if span.starts("SEARCH|CYCLE"):
            span.take_until(rf",(?= {WORD} (?:{GROUP} )?AS\b)|SELECT|{_WRITE}")
        span.take(",")
        if body.starts(_WRITE):
            name = scope.context.fold(scope.context.normal(*cte.take_name()[0]))
            names = fragments.column_names(cte.take_group(), scope)
            returned = run_statement(body, scope)
            if isinstance(returned, Relation):
                scope.ctes[name] = returned.renamed(names) if names else returned
        else:
            tree = scope.context.grammar.parse(f"{opener.text} {cte.text} SELECT 1")
            read_ctes(tree.args["with_"], scope)
    if span.starts(_WRITE) or span.is_query():
        return run_statement(head + span if head else span, scope)
    raise Unreadable("The WITH clause is not understood.")


def _query(span: Span, scope: Scope) -> Outcome:
    context = scope.context
    if span.starts("FROM") and span.find("INSERT"):
        return inserts.from_first(span, scope)
    context.only_calls = not span.find("FROM(?! DUAL)") and not span.holds(r"\( SELECT")
    if path := span.starts(rf"SELECT (?:PG_CATALOG\.)?SET_CONFIG ({GROUP})"):
        setting, *arguments = span.part(path, 1).take_group().split()
        if setting.string() == "search_path":
            session.set_path(arguments[0], scope)
    if performs := span.take("PERFORM"):
        span = words("SELECT") + span
    if "INTO" in span.flat and span.find("INTO"):
        _select_into(span, scope)
    elif context.traits.transact and span.starts(rf"SELECT (?:TOP (?:\d+|{GROUP}) )?@\w+ \+?="):
        _select_variables(span, scope)
    else:
        relation = fragments.query(span, scope)
        context.note_reads(relation.rows)
        if not performs:
            context.last_query = relation, context.place
            context.hand_back(relation)
    return None


def _select_into(span: Span, scope: Scope) -> None:
    context = scope.context
    head = span.take_until("(?:BULK COLLECT )?INTO")
    span.take("(?:BULK COLLECT )?INTO")
    if span.starts("OUTFILE|DUMPFILE"):
        into = span.take_until(_AFTER_INTO)
        files.into_outfile(fragments.query(head + span, scope), into, scope)
        return
    options = span.take(r"(?:(?:GLOBAL|LOCAL|TEMP|TEMPORARY|UNLOGGED|TABLE)\s+(?!FROM\b|\.))*")
    into = span.take(rf"(?:STRICT\s+)?{NAME}(?: , {NAME})*")
    span.take(f"ON {WORD}")  # T-SQL's file group
    relation = fragments.query(head + span, scope)
    is_variable = (
        into.starts(rf"STRICT {NAME}|@\w+") or variables.key(into.cut()) in context.variables
    )
    if context.traits.select_into and not is_variable:
        temporary = bool(options.find("TEMP|TEMPORARY"))
        is_empty = creates.has_no_rows(head + span)
        creates.select_into(
            into.take_name(), relation, scope, temporary=temporary, is_empty=is_empty
        )
    else:
        variables.assign_into(into, relation, scope)
        context.note_reads(relation.rows)


def _select_variables(span: Span, scope: Scope) -> None:
    """T-SQL's ``SELECT @low = min(x), @high = max(x) FROM t``."""
    head = span.take(rf"SELECT(?: TOP (?:\d+|{GROUP}))?")
    for entry in span.take_until("FROM|WHERE").split():
        value = entry.after("=")
        if span:
            value = head + value + span
        variables.assign(entry, value, scope)


def _declare(span: Span, scope: Scope) -> None:
    span.take("DECLARE(?: OR REPLACE)?(?: VARIABLE| VAR)?|LET")
    if found := span.starts(rf"(@\w+) (?:AS )?TABLE ({GROUP})"):
        creates.create(words("CT") + span.part(found, 1) + span.part(found, 2), scope)
    elif span.take("GLOBAL TEMPORARY TABLE"):
        creates.create(words("CREATE TEMP TABLE") + span, scope)
    else:
        variables.declare(span, scope)


def _update(span: Span, scope: Scope) -> Outcome:
    """Teradata's upsert is ``UPDATE ... ELSE INSERT ...``."""
    otherwise = span.after(r"ELSE(?= INS(?:ERT)?\b)")
    updated = changes.update(span, scope)
    return inserts.insert(otherwise, scope) if otherwise else updated


def _return_query(span: Span, scope: Scope) -> None:
    context = scope.context
    span.take("RETURN QUERY")
    rows = (
        routines.rows_of(span, scope)
        if span.starts("EXECUTE")
        else context.run(Body(span.text, relations=context.calls[-1].relations))
    )
    context.calls[-1].returned.append(rows or Relation([unknown_columns(scope, "a query")]))


def _test(span: Span, scope: Scope) -> None:
    span.take(r"\w+(?: WHEN| NEXT| TABLE)?")
    variables.condition(span.before(rf"AS {STRING}"), scope)


def _if_named(handler: Callable[[Span, Scope], None]) -> Callable[[Span, Scope], None]:
    """For a statement that moves no rows, so that a name from a parameter hides no lineage."""

    def run(span: Span, scope: Scope) -> None:
        with suppress(Dynamic):
            handler(span, scope)

    return run


_MUTATED = rf"ALTER {alters.KIND}(?: IF EXISTS)?"
_MUTATION = "UPDATE(?! STATISTICS| INDEXES)|DELETE(?= WHERE)"


def _mutate(span: Span, scope: Scope) -> None:
    """ClickHouse: ``ALTER TABLE t UPDATE a = b WHERE c``."""
    span.take(_MUTATED)
    table = span.take(NAME)
    span.take(creates.CLUSTER)
    verb = span.take(_MUTATION)
    if verb.mask == "UPDATE":
        changes.update(verb + table + words("SET") + span, scope)
    else:
        changes.delete(verb + table + span, scope)


def _explain(span: Span, scope: Scope) -> Outcome:
    """``EXPLAIN (ANALYZE, BUFFERS)`` runs its statement."""
    span.take("EXPLAIN")
    runs = span.take_group().find("ANALY[SZ]E(?! (?:FALSE|OFF|0))")
    return run_statement(span, scope) if runs else None


def _other_object(span: Span, scope: Scope) -> None:
    """An object of a kind that is not known moves no rows, unless a query or a copy fills it."""
    is_copy = span.starts(r"(?:\w++ ){1,4}(?:SCHEMA|DATABASE)") and span.find("CLONE|SWAP WITH")
    is_copy = is_copy or span.starts(rf"ALTER (?:SCHEMA|DATABASE)(?: IF EXISTS)? {NAME} RENAME TO")
    if is_copy or span.after("AS|MODIFY QUERY").unwrapped().starts("SELECT|SEL|WITH"):
        raise _not_understood(span)


def _not_understood(span: Span) -> Unreadable:
    return Unreadable(f"The statement '{' '.join(span.text[:40].split())}' is not understood.")


def _nothing(span: Span, scope: Scope) -> None:
    return None


_HANDLERS: list[tuple[str, Callable[[Span, Scope], Outcome]]] = [
    (rf"{NAME} :=", variables.assignment),
    (creates.CREATE, creates.create),
    (pipelines.DICTIONARY, pipelines.dictionary),
    (pipelines.FLOW, pipelines.flow),
    ("INSERT|INS|UPSERT|REPLACE(?! MACRO)", _insert),
    ("WITH", _with),
    (r"SELECT|SEL|FROM|VALUES|TABLE|PIVOT|UNPIVOT|PERFORM|\(", _query),
    ("UPDATE(?! STATISTICS)|UPD", _update),
    ("DELETE(?! JAR| FILE)|DEL", changes.delete),
    ("MERGE", changes.merge),
    (rf"ALTER {alters.KIND} (?:IF EXISTS )?{NAME} OWNER TO {WORD} \Z", _nothing),
    (views.REFRESH, views.refresh),
    (rf"{_MUTATED} {NAME} (?:{creates.CLUSTER} )?(?:{_MUTATION})", _mutate),
    (rf"{_MUTATED} {NAME} (?:{creates.CLUSTER} )?MODIFY QUERY (?:SELECT|WITH)", _other_object),
    (f"ALTER {alters.KIND}", alters.alter),
    (f"DROP {alters.KIND}(?! FUNCTION)", alters.drop),
    ("TRUNCATE", alters.truncate),
    ("RENAME|EXCHANGE", alters.rename),
    (f"ALTER SCHEMA {WORD} TRANSFER", alters.transfer),
    ("COPY", files.copy),
    ("UNLOAD", files.unload),
    ("EXPORT (?:DATA|TABLE)", files.export),
    ("LOAD (?:DATA|XML)|BULK INSERT", files.load),
    ("USE|DATABASE", session.use),
    ("(?:ALTER SESSION )?SET", session.set_),
    ("RESET", session.reset),
    ("COMMIT|END|ROLLBACK(?! TO)", session.end_transaction),
    ("ATTACH", session.attach),
    (
        "DROP (?:TEMPORARY |TABLE )?(?:PROCEDURE|PROC|FUNCTION|MACRO)",
        _if_named(definitions.drop_routine),
    ),
    ("DROP (?:TRIGGER|RULE)", _if_named(definitions.drop_trigger)),
    (definitions.SYNONYM, definitions.synonym),
    (definitions.COMMENT, _if_named(definitions.comment)),
    (f"{definitions.INDEX}|{definitions.ANALYZE}", _if_named(definitions.index)),
    (definitions.STATISTICS, _if_named(definitions.statistics)),
    (definitions.LAYOUT, _if_named(definitions.layout)),
    (r"COLLECT STAT\w+\b[^;]*? ON", _if_named(definitions.collect)),
    (definitions.UPKEEP, _if_named(definitions.upkeep)),
    (definitions.POLICY, _if_named(definitions.policy)),
    (definitions.GRANT, _if_named(definitions.grant)),
    ("CALL", routines.call),
    ("EXECUTE|EXEC", routines.execute),
    ("DO", routines.do),
    ("PREPARE", routines.prepare),
    ("DECLARE|LET", _declare),
    ("OPEN", variables.open_cursor),
    ("FETCH", variables.fetch),
    ("RAISE|PRINT|RAISE_APPLICATION_ERROR", variables.message),
    ("RETURN QUERY", _return_query),
    ("RETURN|PIPE ROW", variables.return_),
    ("ASSERT|EXIT|CONTINUE", _test),
    (f"EXPLAIN {GROUP}", _explain),
    (pipelines.PIPE, pipelines.pipe),
    ("CREATE|ALTER", _other_object),
    (_HARMLESS, _nothing),
    (variables.ASSIGNMENT, variables.assignment),
]
