"""OpenLineage events as plain JSON objects, and the few things every stage asks of them.

Plain objects let unknown fields and facets survive. The readers here accept any event that has
passed intake: a run event, a job event (no ``run``) or a dataset event (``dataset`` only).
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import msgspec

Json = dict[str, Any]
Event = dict[str, Any]

TERMINAL_TYPES = frozenset({"COMPLETE", "FAIL", "ABORT"})
MAX_EVENT_BYTES = 64 * 1024 * 1024

encode = msgspec.json.encode
decode = msgspec.json.decode


def facet(owner: Json | None, key: str) -> Json:
    """The facet of a run, job or dataset; empty when either is missing."""
    return (owner and (facets := owner.get("facets")) and facets.get(key)) or {}


def run_facet(event: Event, key: str) -> Json:
    return facet(event.get("run"), key)


def job_facet(event: Event, key: str) -> Json:
    return facet(event.get("job"), key)


def identity(job_or_dataset: Json) -> tuple[str, str]:
    return job_or_dataset["namespace"], job_or_dataset["name"]


def datasets(event: Event) -> Iterator[Json]:
    yield from event.get("inputs") or ()
    yield from event.get("outputs") or ()
    if event.get("dataset"):
        yield event["dataset"]


def schema_fields(dataset: Json) -> list[Json]:
    """The top-level columns of a dataset's ``schema`` facet, as it lists them."""
    return facet(dataset, "schema").get("fields") or []


def lifecycle_change(dataset: Json) -> str | None:
    """CREATE, DROP, OVERWRITE and so on."""
    return facet(dataset, "lifecycleStateChange").get("lifecycleStateChange")


def run_id(event: Event) -> str | None:
    return (event.get("run") or {}).get("runId")


def parent_run_id(event: Event) -> str | None:
    return run_id(run_facet(event, "parent"))


def job_type(event: Event) -> str | None:
    """DAG, TASK, QUERY, APPLICATION and so on."""
    return job_facet(event, "jobType").get("jobType")


def integration_of(event: Event) -> str:
    """What sent the event: AIRFLOW, DBT, SPARK and so on. Empty if the event does not say."""
    stated, producer = job_facet(event, "jobType"), event.get("producer", "")
    said = str(stated.get("integration") or "").upper()
    # The Snowflake and Databricks providers sign the queries of a task with the warehouse's name.
    is_of_task = stated.get("jobType") == "QUERY" and "/apache/airflow" in producer
    if said not in ("", "UNKNOWN") and not is_of_task:
        return said
    airflows_facet = run_facet(event, "airflow") or run_facet(event, "airflowDagRun")
    if airflows_facet or "/apache/airflow" in producer:
        return "AIRFLOW"
    found = re.search(r"/integration/(\w+)", producer)
    return str(found[1] if found else run_facet(event, "processing_engine").get("name", "")).upper()


def tag_text(tag: Json) -> str:
    """An entry of a ``tags`` facet as ``key=value``, or as its key if the value adds nothing."""
    key, value = tag.get("key"), tag.get("value")
    return str(key) if value in (None, "", "true", key) else f"{key}={value}"


def is_terminal(event: Event) -> bool:
    return event.get("eventType") in TERMINAL_TYPES


def parse_time(text: str) -> datetime:
    """An ISO 8601 time in UTC. One without an offset is taken as UTC."""
    moment = datetime.fromisoformat(text)
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
