"""Attribute the SQL that a task ran through hooks to the task.

Airflow sends each such query as a child job just before the task's last event. The query waits in
memory until then, and is traced with the task's other queries as one script, so that temporary
tables and ``USE`` carry over. The child job goes on without datasets: a catalog would otherwise
draw each edge twice. Queries are told apart by run id, because their numbers repeat.
"""

from __future__ import annotations

import enum
from collections.abc import Iterable

import msgspec

from airflow_lineage_mapping.event.access import Event, Json, decode, encode, run_facet
from airflow_lineage_mapping.event.facets import CONTEXT
from airflow_lineage_mapping.event.merging import distinct_datasets
from airflow_lineage_mapping.event.vocabulary import BETWEEN_SCRIPTS
from airflow_lineage_mapping.pipeline.enrich.airflow_facts import sql_of
from airflow_lineage_mapping.pipeline.enrich.sql.connection import Connection
from airflow_lineage_mapping.pipeline.enrich.sql.script import Origin, Script
from airflow_lineage_mapping.pipeline.enrich.sql.sql_text import read_text
from airflow_lineage_mapping.pipeline.enrich.tasks.run_records import Run, Runs
from airflow_lineage_mapping.pipeline.state import Memory, Records

# Airflow's collector holds 200 queries, so no older one can leak.
_RECENT_STATEMENTS = 400
_BY_AIRFLOW = (Origin.PARSER, Origin.STATISTICS)
_HELD = Records("query", Script)


class QueryRouting(enum.StrEnum):
    #: Its lineage goes to its task, and the job stays.
    HELD = "held"
    #: ``USE`` or ``SET``: read with the task's queries, but no job.
    SESSION = "session"
    #: The task's own SQL with the warehouse's query id and timing, which are worth keeping.
    RECEIPT = "receipt"
    #: Its task has ended or is unknown, so it carries its own lineage.
    ALONE = "alone"
    #: The task's own SQL again, or another task's.
    COPY = "copy"


class Setting(msgspec.Struct):
    """A ``USE`` or ``SET`` that was sent alone. Its event is dropped, so its task's has a note."""

    #: Its place among the task's queries.
    position: int
    query: str
    connection: Connection


#: Where ``lineageMapping_enrichment`` has them.
SESSION_STATEMENTS = "sessionStatements"
#: By the task's run, until its event has taken them. A replay supplies them from that event.
SETTINGS = Records("settings", list[Setting])


def is_housekeeping(event: Event) -> bool:
    sql = sql_of(event)
    return sql is not None and read_text(sql).is_housekeeping()


def route(event: Event, query: Run, script: Script, runs: Runs) -> QueryRouting:
    """Decide a query's routing at its first event, and hold it for its task if need be."""
    if query.parent is None:
        return QueryRouting.ALONE
    task_id = query.parent.run_id
    if query.routing is None:
        task = runs.get(task_id)
        query.routing = _decide(event, script, query, task, runs)
        if query.routing in (QueryRouting.HELD, QueryRouting.SESSION):
            query.slot, task.queries = task.queries, task.queries + 1
        if task.ended is None:
            runs.save(task_id, task)
    elif not runs.memory.get(_HELD, task_id, query.slot):
        return QueryRouting(query.routing)  # its task has taken it already
    if query.routing in (QueryRouting.HELD, QueryRouting.SESSION):
        script.from_hook = True
        runs.memory.put(_HELD, task_id, query.slot, value=script)
    return QueryRouting(query.routing)


def _decide(event: Event, script: Script, query: Run, task: Run, runs: Runs) -> QueryRouting:
    text = read_text(script.sql)
    live = run_facet(event, CONTEXT)
    if live.get("earlierTask") or (not live and _has_leaked(text.digests, query, task, runs)):
        return QueryRouting.COPY
    if script.origin is Origin.STATISTICS and task.ended is None:
        return QueryRouting.HELD  # even the task's own statement, whose table a later job may read
    is_own = live.get("ownSql") or _among(text.digests, task.own_sql)
    if run_facet(event, "externalQuery"):
        # The warehouse's text has parameters filled in, so it need not match the task's.
        bare = not (script.inputs or script.outputs or live.get("sql"))
        if is_own or (task.own_sql and bare):
            return QueryRouting.RECEIPT
    elif is_own:
        return QueryRouting.COPY
    if text.only_sets_session():
        return QueryRouting.SESSION if task.ended is None else QueryRouting.COPY
    return QueryRouting.HELD if task.ended is None else QueryRouting.ALONE


def _has_leaked(digests: list[str], query: Run, task: Run, runs: Runs) -> bool:
    """``airflow dags test`` repeats earlier tasks' queries before a task's START and at its end."""
    whole = " ".join(digests)
    if not task.seen:
        if not (query.root and _among(digests, runs.get(query.root.run_id).recent_sql)):
            return False
        task.leaked_sql = [*task.leaked_sql, whole]
        return True
    if whole not in task.leaked_sql:
        return False
    at = task.leaked_sql.index(whole)
    task.leaked_sql = task.leaked_sql[:at] + task.leaked_sql[at + 1 :]
    return True


def release(event: Event, task: Run, runs: Runs) -> list[Script]:
    """Take the queries held for a task that has ended: one script for each connection."""
    task_id, held = event["run"]["runId"], []
    for slot in range(task.queries):
        if stored := runs.memory.get(_HELD, task_id, slot):
            held.append(msgspec.json.decode(encode(stored), type=Script))
            runs.memory.put(_HELD, task_id, slot, value=None)
    task.queries, task.leaked_sql = 0, []
    _keep_settings(task_id, held, runs)
    digests = [read_text(script.sql).digests for script in held]
    if not run_facet(event, CONTEXT):  # live context marks leaks itself
        _note_recent(task, [*task.own_sql, *(d for some in digests for d in some)], runs)
    own = set(task.own_sql)
    pairs = zip(held, digests, strict=True)
    return _joined(s for s, some in pairs if s.is_child_job or not _among(some, own))


def _keep_settings(task_id: str, held: list[Script], runs: Runs) -> None:
    settings = [
        Setting(position, script.sql, script.connection)
        for position, script in enumerate(held)
        if read_text(script.sql).only_sets_session()
    ]
    if settings:
        runs.memory.put(SETTINGS, task_id, value=settings)
    elif held:
        for one in runs.memory.get(SETTINGS, task_id) or ():
            script = Script(
                one.query, one.connection, Origin.PARSER, completed=True, from_hook=True
            )
            held.insert(one.position, script)


def take_settings(event: Event, memory: Memory) -> Json:
    """What a task's last event notes of them."""
    settings = memory.get(SETTINGS, task_id := event["run"]["runId"])
    if not settings:
        return {}
    memory.put(SETTINGS, task_id, value=None)
    return {SESSION_STATEMENTS: decode(encode(settings))}


def _note_recent(task: Run, digests: list[str], runs: Runs) -> None:
    if not (digests and task.root):
        return
    dag = runs.get(task.root.run_id)
    if dag.started is None:  # a scheduler always sends a START, and never leaks
        dag.recent_sql = [*dag.recent_sql, *digests][-_RECENT_STATEMENTS:]
        runs.save(task.root.run_id, dag)


def _joined(scripts: Iterable[Script]) -> list[Script]:
    """Queries that may have shared a database session become one script."""
    groups: list[tuple[Script, list[str]]] = []
    open_groups: list[tuple[Script, list[str]]] = []
    settings: list[str] = []
    for script in scripts:
        text = read_text(script.sql)
        if not script.connection.namespace and text.only_sets_session():
            settings.append(script.sql)  # nothing shows its connection: it is the next query's
            continue
        if script.origin not in _BY_AIRFLOW or (script.target and not text.may_write):
            groups.append((script, [script.sql]))
            continue
        alike = (g for g in open_groups if g[0].origin is script.origin)
        group = next((g for g in alike if g[0].connection.agrees_with(script.connection)), None)
        if group is None:
            groups.append(group := (script, []))
            open_groups.append(group)
        else:
            _absorb(group[0], script)
        group[1].extend([*settings, script.sql])
        settings = []
        if text.has_own_session():
            open_groups = [other for other in open_groups if other is not group]
    for script, texts in groups:
        script.sql = BETWEEN_SCRIPTS.join(sql.rstrip("; \n") for sql in texts if sql)
        script.inputs = distinct_datasets(script.inputs)
        script.outputs = distinct_datasets(script.outputs)
    return [script for script, _ in groups]


def _absorb(group: Script, script: Script) -> None:
    group.connection = group.connection.filled_from(script.connection)
    group.inputs += script.inputs
    group.outputs += script.outputs
    group.completed &= script.completed
    group.target = None


def _among(digests: list[str], others: Iterable[str]) -> bool:
    return bool(digests) and set(digests).issubset(others)
