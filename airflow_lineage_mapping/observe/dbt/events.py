"""Turn the dbt jobs on a task's last event into runs below that task."""

from __future__ import annotations

from openlineage.client.uuid import generate_static_uuid

from airflow_lineage_mapping.definitions.dbt.jobs import DBT_PRODUCER, MODEL_FACET
from airflow_lineage_mapping.event.access import (
    Event,
    Json,
    identity,
    job_facet,
    parse_time,
    run_facet,
)
from airflow_lineage_mapping.event.facets import CONTEXT, run_reference, set_facet
from airflow_lineage_mapping.event.observation import DBT_JOBS, OBSERVED


def take_dbt_events(task: Event) -> list[Event]:
    """The events to send before the task's own, which loses the datasets that they carry.

    A task that Cosmos made for one model is that model's job already, and keeps it.
    """
    parts = run_facet(task, CONTEXT).get(OBSERVED, {}).get("parts", {})
    jobs: list[Event] = parts.get(DBT_JOBS) or []
    if not jobs:
        return []
    parts[DBT_JOBS] = []
    built = [identity(dataset) for job in jobs for dataset in job["outputs"]]
    is_the_model = len(built) == 1 and built == list(map(identity, task.get("outputs", ())))
    covered = {identity(one) for job in jobs for one in (*job["inputs"], *job["outputs"])}
    for side in ("inputs", "outputs"):
        task[side] = [one for one in task.get(side, ()) if not _is_covered(one, covered)]
    if run_facet(task, "dbt_version"):
        task["job"].get("facets", {}).pop("sql", None)
    if is_the_model:
        model = next(job for job in jobs if job["outputs"])
        jobs.remove(model)
        _become(task, model)
    return [event for number, job in enumerate(jobs) for event in _run_of(job, task, number)]


def _is_covered(dataset: Json, covered: set[tuple[str, str]]) -> bool:
    """Cosmos also lists ephemeral models, which are no tables."""
    return identity(dataset) in covered or MODEL_FACET in (dataset.get("facets") or {})


def _become(task: Event, model: Event) -> None:
    task["inputs"] += model["inputs"]
    task["outputs"] += model["outputs"]
    task["run"]["facets"] |= model["run"].get("facets", {})
    if sql := job_facet(model, "sql"):
        task["job"].setdefault("facets", {})["sql"] = sql


def _run_of(last: Event, task: Event, number: int) -> list[Event]:
    job, run, (namespace, name) = last["job"], last["run"], identity(task["job"])
    job |= {"namespace": namespace, "name": f"{name}.{job['name']}"}
    if owners := job_facet(task, "ownership"):
        job["facets"].setdefault("ownership", owners)
    started, seed = last.pop("startTime"), f"{task['run']['runId']} {number} {job['name']}"
    # Data.Rentgen takes only UUIDv7.
    run["runId"] = str(generate_static_uuid(parse_time(started), seed.encode()))
    set_facet(run, "parent", run_reference(task["run"]["runId"], namespace, name))
    last |= {"producer": DBT_PRODUCER, "schemaURL": task["schemaURL"]}
    first = {
        **last,
        "eventType": "START",
        "eventTime": started,
        "run": {**run, "facets": {"parent": run["facets"]["parent"]}},
        "job": {**job, "facets": {"jobType": job["facets"]["jobType"]}},
        "inputs": [],
        "outputs": [],
    }
    return [first, last]
