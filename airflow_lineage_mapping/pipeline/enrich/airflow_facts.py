"""Read what Airflow's own facets, and our live context, say about an event.

These facets have no fixed schema and differ between provider versions, so a value of an
unexpected type counts as absent.
"""

from __future__ import annotations

import re
from typing import Literal

from airflow_lineage_mapping.event.access import (
    Event,
    Json,
    facet,
    integration_of,
    job_facet,
    run_facet,
)
from airflow_lineage_mapping.event.facets import CONTEXT
from airflow_lineage_mapping.event.unchecked import as_dict, as_text, dig

Role = Literal["DAG", "TASK", "QUERY"]

_QUERY_JOB = re.compile(r"\.(?:manual_)?query\.\d+$")
_QUOTED = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)\"""")


def as_id(value: object) -> str | None:
    """Airflow masks a password wherever it occurs in its facets, also inside a DAG's id."""
    text = as_text(value)
    return text if text and "***" not in text else None


def as_count(value: object) -> int | None:
    return value if type(value) is int and value >= 0 else None


def as_strings(value: object) -> list[str]:
    """The strings of a list, which Airflow often sends as its Python repr: ``"['a', 'b']"``."""
    if isinstance(value, str):
        return [single or double for single, double in _QUOTED.findall(value)]
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def role(event: Event) -> Role | None:
    """What an Airflow run event is about. None for any other event."""
    if "run" not in event or integration_of(event) != "AIRFLOW":
        return None
    stated: Role | None = job_facet(event, "jobType").get("jobType")
    if stated:
        return stated if stated in ("DAG", "TASK", "QUERY") else None
    if task_facts(event):
        return "TASK"
    if run_facet(event, "airflowDagRun") or run_facet(event, "airflowState"):
        return "DAG"
    return "QUERY" if _QUERY_JOB.search(event["job"]["name"]) else None


def context(event: Event, part: str) -> Json:
    return as_dict(facet(event.get("run") or event.get("job"), CONTEXT).get(part))


def task_facts(event: Event) -> Json:
    return as_dict(run_facet(event, "airflow").get("task"))


def dag_facts(event: Event, part: str = "dag") -> Json:
    """The ``dag`` or ``dagRun`` object, which task and DAG events keep in different facets."""
    return as_dict((run_facet(event, "airflow") or run_facet(event, "airflowDagRun")).get(part))


def sql_of(event: Event) -> str | None:
    return as_text(job_facet(event, "sql").get("query")) or as_text(
        context(event, "sql").get("query")
    )


def dag_identity(event: Event) -> Json:
    """The body of ``lineageMapping_task`` for a DAG run."""
    return _present(
        dagId=as_id(dag_facts(event).get("dag_id")) or event["job"]["name"],
        dagRunId=as_text(dag_facts(event, "dagRun").get("run_id")),
        groups=[],
    )


def task_identity(event: Event, job_name: str, dag_name: str, groups: list[str] | None) -> Json:
    """The body of ``lineageMapping_task`` for a task whose job is called ``job_name``.

    ``dag_name`` and ``groups`` are what other events said, if anything.
    """
    live, task = context(event, "task"), task_facts(event)
    instance = as_dict(run_facet(event, "airflow").get("taskInstance"))
    dag_id = (
        as_text(live.get("dagId"))
        or as_id(dag_facts(event).get("dag_id"))
        or (dag_name if job_name.startswith(f"{dag_name}.") else job_name.partition(".")[0])
    )
    task_id = (
        as_text(live.get("taskId"))
        or as_id(task.get("task_id"))
        or job_name.removeprefix(f"{dag_id}.")
    )
    if "groups" in live:
        groups = as_strings(live["groups"])
    mapped = run_facet(event, "airflow_mappedTask")
    return _present(
        dagId=dag_id,
        dagRunId=as_text(live.get("dagRunId")) or as_text(dag_facts(event, "dagRun").get("run_id")),
        taskId=task_id,
        groups=_own_groups(task, task_id) if groups is None else groups,
        mapIndex=as_count(live.get("mapIndex", instance.get("map_index", mapped.get("mapIndex")))),
        loopIndex=loop_index(event),
        tryNumber=as_count(live.get("tryNumber", instance.get("try_number"))),
    )


def loop_index(event: Event) -> int | None:
    return as_count(dig(run_facet(event, "airflow"), "taskInstance", "loop", "index"))


def _own_groups(task: Json, task_id: str) -> list[str]:
    """A task event names only its innermost group. The outer ones are the prefix of its id."""
    group = as_text(as_dict(task.get("task_group")).get("group_id"))
    if not group:
        return []
    outer, found, _ = f".{task_id}".rpartition(f".{group}.")
    return [*outer.split(".")[1:], group] if found else [group]


def _present(**values: object) -> Json:
    return {key: value for key, value in values.items() if value is not None}
