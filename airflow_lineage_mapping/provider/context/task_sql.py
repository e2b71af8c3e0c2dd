"""The SQL that a running task sent, and its connection, where the event does not say.

The provider emits ``<task>.query.N`` for the Nth ``sql_job`` that hooks reported in this process.
That number, not the text, leads back to the hook.
"""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import Any

from airflow_lineage_mapping.event.access import Event, Json, is_terminal, job_facet, run_facet
from airflow_lineage_mapping.event.facets import CONTEXT, SKIPPED_NAMES
from airflow_lineage_mapping.event.masking import MASK
from airflow_lineage_mapping.event.vocabulary import BETWEEN_SCRIPTS
from airflow_lineage_mapping.provider.context import hook_defaults, parser_patch
from airflow_lineage_mapping.provider.context.embedded_databases import connection_of


class TaskSql:
    def __init__(self, task_instance: Any, *, follows_another: bool) -> None:
        self._task_instance = task_instance
        # `airflow dags test` runs all tasks in one process, and repeats their queries in the next.
        self._earlier = len(_reported_queries()) if follows_another else 0
        self._queries: list[Any] = []
        self._connections: dict[int, Json] = {}

    def of_task(self, event: Event) -> Json:
        # At a task's start, asking an AWS hook for its region may mean a search for credentials.
        task = self._task_instance.task if is_terminal(event) else None
        of_api = hook_defaults.known(hook_defaults.of_operator(task))
        if job_facet(event, "sql"):
            _undo_masking(event, self._statements)
            return {"sql": of_api} if of_api else {}
        if not self._statements or not (of_api or self._hook):
            return {}
        connection = of_api or parser_patch.unparsed or self._connection(self._hook)
        return {"sql": {**connection, "query": BETWEEN_SCRIPTS.join(self._statements)}}

    def other_branches(self, event: Event) -> Json:
        """Airflow renders a copy of the operator, so the DAG still has its templates."""
        task = self._task_instance.task
        original = getattr(getattr(task, "dag", None), "task_dict", {}).get(task.task_id)
        mapped = getattr(original, "partial_kwargs", None)
        templates = texts_of(mapped.get("sql") if mapped else getattr(original, "sql", None))
        if mapped:  # Only an ordinary operator has its files read as the DAG loads.
            templates = [_file_or_text(task, text) for text in templates]
        if not any("{%" in text for text in templates):
            return {}
        from airflow_lineage_mapping.observe.branches import skipped_names

        dialect = job_facet(event, "sql").get("dialect") or ""
        names = skipped_names("\n".join(templates), "\n".join(self._statements), dialect)
        return {SKIPPED_NAMES: names} if names else {}

    def of_query(self, event: Event, number: int) -> Json:
        if number > len(self._queries):
            self._queries = _reported_queries()
        if not 0 < number <= len(self._queries):
            return {}
        if number <= self._earlier:
            return {"earlierTask": True}
        reported = self._queries[number - 1]
        text = reported.value.get("sql") or ""
        _undo_masking(event, [text])
        found: Json = {"ownSql": True} if self._is_own(reported.context, text) else {}
        parsed = run_facet(event, CONTEXT).get("sql") or self._connection(reported.context)
        stated = hook_defaults.of_report(reported.context, reported.value)
        return found | {"sql": parsed | hook_defaults.known(stated)}

    @property
    def _statements(self) -> list[str]:
        return texts_of(getattr(self._task_instance.task, "sql", None))

    @cached_property
    def _hook(self) -> Any:
        """The provider has asked the operator for its hook already, and the operator keeps it."""
        get_hook = getattr(self._task_instance.task, "get_db_hook", None)
        try:
            return get_hook() if get_hook else None
        except Exception:
            # The task fails for the same reason, and says so itself.
            return None

    def _connection(self, hook: Any) -> Json:
        if id(hook) not in self._connections:
            self._connections[id(hook)] = connection_of(hook)
        return self._connections[id(hook)]

    def _is_own(self, hook: Any, text: str) -> bool:
        if not text or not self._statements or _conn_id(hook) != _conn_id(self._hook):
            return False
        bare = text.strip().rstrip(";")
        if any(bare in own for own in self._statements):
            return True
        # An operator that splits its SQL sends it without the comments.
        has_comments = any(mark in own for own in self._statements for mark in ("--", "/*", "#"))
        return has_comments and (_normalized([text]) or bare) in self._own

    @cached_property
    def _own(self) -> str:
        return _normalized(self._statements)


def texts_of(sql: object) -> list[str]:
    """An operator's SQL is one text or several."""
    if isinstance(sql, list | tuple):
        return [text for item in sql for text in texts_of(item)]
    return [sql] if isinstance(sql, str) and sql.strip() else []


def _file_or_text(task: Any, text: str) -> str:
    if text.endswith(tuple(task.template_ext)):
        environment = task.dag.get_template_env()
        with suppress(OSError):  # The task has failed for it, and says so itself.
            text = environment.loader.get_source(environment, text)[0]
    return text


def _reported_queries() -> list[Any]:
    from airflow.providers.common.compat.lineage.hook import get_hook_lineage_collector

    collector = get_hook_lineage_collector()  # type: ignore[no-untyped-call]
    return [
        extra
        for extra in getattr(collector.collected_assets, "extra", ())
        if extra.key == "sql_job" and (extra.value.get("sql") or extra.value.get("job_id"))
    ]


def _conn_id(hook: Any) -> str | None:
    return getattr(hook, getattr(hook, "conn_name_attr", ""), None)


def _normalized(statements: list[str]) -> str:
    """As the ``sql`` facet has it: without comments, and joined by semicolons."""
    from airflow.providers.openlineage.sqlparser import SQLParser
    from sqlparse.exceptions import SQLParseError

    try:
        return SQLParser.normalize_sql(statements)
    except SQLParseError:
        # sqlparse refuses long statements, and then there is no facet to agree with.
        return ""


def _undo_masking(event: Event, statements: list[str]) -> None:
    """Airflow masks its own database's password even in names. Ours masks again, sparing them."""
    sql = job_facet(event, "sql")
    if MASK in sql.get("query", ""):
        original = _normalized(statements)
        if original and all(part in original for part in sql["query"].split(MASK)):
            sql["query"] = original
