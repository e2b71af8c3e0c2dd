"""What only Airflow's own process knows about an event, as the ``lineageMapping_context`` facet.

The listener names the running task before OpenLineage's listener forks, and the transport calls
:func:`add_context` in the fork. An event that is not this task's, or one of its queries', gets
nothing from it.
"""

from __future__ import annotations

import json
from typing import Any

import msgspec

from airflow_lineage_mapping.event.access import (
    Event,
    Json,
    decode,
    encode,
    is_terminal,
    job_type,
    run_facet,
)
from airflow_lineage_mapping.event.facets import CONTEXT, set_facet
from airflow_lineage_mapping.event.observation import DBT_JOBS, OBSERVED, Observation
from airflow_lineage_mapping.observe import task as observing
from airflow_lineage_mapping.observe.drivers import connections
from airflow_lineage_mapping.observe.recorder import Recorder
from airflow_lineage_mapping.provider.context import amazon, parser_patch
from airflow_lineage_mapping.provider.context.connections import airflow_database
from airflow_lineage_mapping.provider.context.task_flow import describe_task
from airflow_lineage_mapping.provider.context.task_sql import TaskSql
from airflow_lineage_mapping.provider.context.task_states import restore_task_states
from airflow_lineage_mapping.provider.context.triggers import triggered_by
from airflow_lineage_mapping.settings import Settings

# What the OpenLineage provider calls a hook's queries in 2.20, and in 2.21.
_HOOK_QUERIES = ("query", "hll_query")


class _Attempt:
    def __init__(self, task_instance: Any, sql: TaskSql | None) -> None:
        self.task_instance = task_instance
        self.job_name = f"{task_instance.dag_id}.{task_instance.task_id}"
        self.task = describe_task(task_instance)
        self.sql = sql
        self.recording: Recorder | None = None
        self.observation: Observation | None = None

    def context(self, event: Event) -> Json:
        name = event["job"]["name"]
        if name == self.job_name and self._is_same_try(event):
            found = {"task": self.task, **(self.sql.of_task(event) if self.sql else {})}
            if self.sql and is_terminal(event):
                found |= self.sql.other_branches(event)
            if self.observation and is_terminal(event):
                found[OBSERVED] = self.observation
            return found
        if job_type(event) != "QUERY" or not name.startswith(f"{self.job_name}."):
            return {}
        kind, _, number = name.removeprefix(f"{self.job_name}.").partition(".")
        if self.sql and kind in _HOOK_QUERIES and number.isdecimal():
            return {"task": self.task, **self.sql.of_query(event, int(number))}
        return {"task": self.task}

    def _is_same_try(self, event: Event) -> bool:
        """The scheduler reports many failed tasks, through workers that it forked long before."""
        reported = run_facet(event, "airflow")
        instance = reported.get("taskInstance", {})
        return (
            instance.get("try_number") == self.task["tryNumber"]
            and instance.get("map_index", -1) == self.task.get("mapIndex", -1)
            and _could_be(reported.get("dagRun", {}).get("run_id"), self.task["dagRunId"])
        )


_attempt: _Attempt | None = None


def process_starts(settings: Settings) -> None:
    """Call in a task's process, before its DAG is read."""
    observing.prepare(observing.watched_parts(settings))


def task_starts(task_instance: Any, settings: Settings) -> None:
    global _attempt
    parser_patch.apply()
    amazon.patch()
    _attempt = _Attempt(task_instance, TaskSql(task_instance, follows_another=bool(_attempt)))
    connections.airflow_database = airflow_database()
    _attempt.recording = observing.start(observing.watched_parts(settings), task_instance)


def task_ends(task_instance: Any) -> None:
    global _attempt
    if _attempt and _attempt.recording and _attempt.task_instance is task_instance:
        _attempt.observation = observing.finish(_attempt.recording, task_instance)
        _attempt.recording = None
    # The task may have imported its hook only as it ran.
    parser_patch.apply()
    never_started = _attempt is None or _attempt.task_instance is not task_instance
    if never_started and getattr(task_instance, "task", None):
        _attempt = _Attempt(task_instance, None)


def add_context(event: Event) -> None:
    if "run" not in event:
        return
    if job_type(event) == "DAG":
        restore_task_states(event)
        parent = triggered_by(event)
        found = {"triggeredBy": parent} if parent else {}
    else:
        found = _attempt.context(event) if _attempt else {}
    if found:
        set_facet(event["run"], CONTEXT, {**run_facet(event, CONTEXT), **_as_json(found)})
    amazon.fill_in_region(event)


def events_below(event: Event) -> list[Event]:
    """The runs of the dbt models that a task built, which its last event brings along."""
    if OBSERVED not in run_facet(event, CONTEXT) or not (_attempt and _attempt.observation):
        return []
    if DBT_JOBS not in _attempt.observation.parts:
        return []
    from airflow_lineage_mapping.observe.dbt.events import take_dbt_events

    return take_dbt_events(event)


def _as_json(found: Json) -> Any:
    try:
        return decode(encode(found))
    except UnicodeEncodeError:  # as a file's name that is not UTF-8 gives
        text = json.dumps(msgspec.to_builtins(found), ensure_ascii=False)
        return decode(text.encode(errors="replace"))


def _could_be(reported: str | None, actual: str) -> bool:
    """Airflow may have masked part of what it reported."""
    return all(part in actual for part in (reported or "").split("***"))
