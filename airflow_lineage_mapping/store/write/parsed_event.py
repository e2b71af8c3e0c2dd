"""The few things that the store's tables need of an event, read from it once."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timedelta

from airflow_lineage_mapping.event import facets
from airflow_lineage_mapping.event.access import (
    Event,
    Json,
    datasets,
    identity,
    job_type,
    parse_time,
    run_facet,
    run_id,
)
from airflow_lineage_mapping.event.unchecked import dig
from airflow_lineage_mapping.store.db import keys
from airflow_lineage_mapping.store.db.instances import instance_number
from airflow_lineage_mapping.store.db.tables import DEFINITION
from airflow_lineage_mapping.store.db.types import hash_of, key_of, label, microseconds

_CLOCK_SKEW = timedelta(minutes=1)


@dataclass(slots=True)
class ParsedEvent:
    id: int
    event: Event
    time: datetime
    #: For an event from the future this is when it arrived, or it would stay the latest.
    happened: datetime
    micros: int
    stated_micros: int
    type: str | None
    job: Json
    job_key: int
    kind: str | None
    #: Made up for an event without a run, so that all lineage belongs to one.
    run_id: str
    datasets: list[tuple[int, Json]]
    report: bytes | None
    report_key: int | None

    @property
    def has_run(self) -> bool:
        return "run" in self.event


def parse_event(
    event_id: int, event: Event, received: datetime, report: bytes | None
) -> ParsedEvent:
    time = parse_time(event["eventTime"])
    stated = microseconds(time)
    happened = received if time > received + _CLOCK_SKEW else time
    type_, kind = event.get("eventType"), job_type(event)
    if job := event.get("job"):
        job_key = keys.job_key(*identity(job))
        if not (run := run_id(event)):
            type_, run = "JOB", f"job:{key_of(job_key, stated)}"
    else:
        job = {part: event["dataset"][part] for part in ("namespace", "name")}
        job_key = key_of("definition", *identity(job))
        type_, kind, run = "DATASET", DEFINITION, f"dataset:{job_key}"
    return ParsedEvent(
        id=event_id,
        event=event,
        time=time,
        happened=happened,
        micros=microseconds(happened),
        stated_micros=stated,
        type=type_,
        job=job,
        job_key=job_key,
        kind=kind,
        run_id=label(run.lower()),
        datasets=[(keys.dataset_key(*identity(dataset)), dataset) for dataset in datasets(event)],
        report=report,
        report_key=None if report is None else hash_of(report),
    )


def place_in_airflow(event: Event) -> Json:
    """Those of dag_id, dag_run_id, task_id, map_index and try_number that the event gives."""
    if ours := run_facet(event, facets.TASK):
        names = [ours.get(name) for name in ("dagId", "dagRunId", "taskId")]
        numbers = [ours.get(name) for name in ("mapIndex", "loopIndex", "tryNumber")]
    elif stock := run_facet(event, "airflow") or run_facet(event, "airflowDagRun"):
        # An event whose enrichment failed still belongs to its DAG.
        names = [
            dig(stock, *path)
            for path in (("dag", "dag_id"), ("dagRun", "run_id"), ("task", "task_id"))
        ]
        paths = ["map_index"], ["loop", "index"], ["try_number"]
        numbers = [dig(stock, "taskInstance", *path) for path in paths]
    else:
        return {}
    named = zip(("dag_id", "dag_run_id", "task_id"), names, strict=True)
    index, loop, try_number = (n if type(n) is int and 0 <= n < 2**63 else None for n in numbers)
    counted = ("map_index", instance_number(index, loop)), ("try_number", try_number)
    return {
        **{column: label(name) for column, name in named if name and isinstance(name, str)},
        **{column: n for column, n in counted if n is not None},
    }
