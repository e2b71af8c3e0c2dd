"""Datasets and jobs in full, with what stands around them. Many cost as few queries as one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import select
from sqlalchemy.engine import Connection

from airflow_lineage_mapping.definitions.record import Definition
from airflow_lineage_mapping.event.access import decode, job_facet
from airflow_lineage_mapping.store.db import keys
from airflow_lineage_mapping.store.db.bodies import event_bodies
from airflow_lineage_mapping.store.db.documents import Reference, sql_in
from airflow_lineage_mapping.store.db.hierarchy import folders_above
from airflow_lineage_mapping.store.db.statements import Row, among, fetch, unindexed
from airflow_lineage_mapping.store.db.tables import datasets, events, job_datasets, jobs, runs
from airflow_lineage_mapping.store.db.types import microseconds
from airflow_lineage_mapping.store.read import records
from airflow_lineage_mapping.store.read.definitions import definitions_of
from airflow_lineage_mapping.store.read.names import columns_of
from airflow_lineage_mapping.store.read.records import (
    Column,
    Dataset,
    Gap,
    Job,
    Level,
    Run,
    as_dataset,
    as_job,
)
from airflow_lineage_mapping.store.read.run_search import describe_runs, of_latest_run
from airflow_lineage_mapping.store.read.viewer import Viewer

_MOST_RELATED = 2000


class DatasetDetails(Dataset):
    description: str | None
    owners: list[str]
    tags: list[str]
    rule: Any
    original: Reference | None
    columns: list[Column]
    folders: list[str]
    writers: list[Job]
    readers: list[Job]


class Neighbour(Job, kw_only=True):
    has_events: bool


class JobDetails(Job, kw_only=True):
    description: str | None
    owners: list[str]
    tags: list[str]
    #: That from which its inputs and outputs were traced, if a run has succeeded.
    sql: str | None
    #: Other SQL, of a later run that has not succeeded.
    later_sql: str | None
    last_success: datetime | None
    gaps: list[Gap]
    technology: str | None
    data_source: str | None
    path: list[Level]
    parent: Job | None
    controlled_by: Job | None
    children: list[Job]
    predecessors: list[Neighbour]
    successors: list[Neighbour]
    inputs: list[Dataset]
    outputs: list[Dataset]
    last_run: Run | None


def of_datasets(
    connection: Connection, viewer: Viewer, rows: Sequence[Row]
) -> list[DatasetDetails]:
    columns, use = columns_of(connection, viewer, rows), job_datasets.c
    query = records.JOB_HEADS.add_columns(use.dataset_key, use.writes).where(
        among(use.dataset_key, columns),
        use.job_key == jobs.c.key,
        use.state.is_(None),
        *_seen(viewer),
    )
    users = _grouped(fetch(connection, query), "dataset_key", "writes")
    defined = definitions_of(connection, rows)
    return [
        DatasetDetails(
            **records.dataset_fields(row),
            **_notes(row, defined.get(row["key"])),
            rule=row["details"].mapping.rule,
            original=row["details"].mapping.original,
            columns=columns[row["key"]],
            folders=[keys.public_id(folder["key"]) for folder in folders_above(row)],
            writers=list(map(as_job, users[row["key"], True])),
            readers=list(map(as_job, users[row["key"], False])),
        )
        for row in rows
    ]


def _notes(row: Row, definition: Definition | None) -> Row:
    notes = records.notes(row["details"])
    if definition:
        notes["description"] = definition.description or notes["description"]
        notes["tags"] = list(dict.fromkeys((*notes["tags"], *definition.tags)))
    return notes


def of_jobs(connection: Connection, viewer: Viewer, rows: Sequence[Row]) -> list[JobDetails]:
    chosen, use = [row["key"] for row in rows], job_datasets.c
    query = select(datasets, use.job_key, use.writes).where(
        among(use.job_key, chosen), use.dataset_key == datasets.c.key, use.state.is_(None)
    )
    used = _grouped(fetch(connection, query), "job_key", "writes")
    query = records.JOB_HEADS.add_columns(jobs.c.parent_key).where(among(jobs.c.parent_key, chosen))
    children = _grouped(fetch(connection, query.where(*_seen(viewer))), "parent_key")
    above = _ancestors(connection, viewer, rows)
    neighbours = _neighbours(connection, viewer, rows)
    last_runs = _last_runs(connection, viewer, chosen)
    return [
        JobDetails(
            **records.job_fields(row),
            **records.notes(row["details"]),
            **records.placement(row),
            **_statements(connection, row),
            last_success=row["succeeded_at"],
            gaps=records.shown_gaps(row),
            parent=as_job(above[row["parent_key"]]) if row["parent_key"] in above else None,
            controlled_by=_controller(row, above),
            children=list(map(as_job, children[row["key"],])),
            predecessors=neighbours[row["key"], "upstream"],
            successors=neighbours[row["key"], "downstream"],
            inputs=list(map(as_dataset, used[row["key"], False])),
            outputs=list(map(as_dataset, used[row["key"], True])),
            last_run=last_runs.get(keys.public_id(row["key"])),
        )
        for row in rows
    ]


def _statements(connection: Connection, job: Row) -> Row:
    """A job's details have its newest SQL, and its lineage is that of its last success."""
    newest, succeeded = job["details"].sql, job["succeeded_at"]
    if not (newest and succeeded and job["details"].at.get("sql", 0) > microseconds(succeeded)):
        return {"sql": newest, "later_sql": None}
    event = events.c
    until_then = event.job_key == job["key"], unindexed(event.time) <= succeeded
    ids = connection.scalars(select(event.id).where(*until_then).order_by(event.id.desc()).limit(2))
    bodies = sorted(event_bodies(connection, ids.all()).items(), reverse=True)
    texts = (sql_in(job_facet(decode(body), "sql")) for _, body in bodies if body)
    traced = next(filter(None, texts), None)
    return {"sql": traced, "later_sql": None if traced == newest else newest}


def _seen(viewer: Viewer) -> tuple[Any, Any]:
    return records.IS_JOB, viewer.sees_dag(unindexed(jobs.c.dag_id))


def _grouped(rows: Iterable[Row], *columns: str) -> dict[tuple[Any, ...], list[Row]]:
    groups: dict[tuple[Any, ...], list[Row]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: (row["name"], row["namespace"])):
        group = groups[tuple(row[column] for column in columns)]
        if len(group) < _MOST_RELATED:
            group.append(row)
    return groups


def _ancestors(connection: Connection, viewer: Viewer, rows: Sequence[Row]) -> dict[int, Row]:
    found: dict[int, Row] = {}
    while wanted := {row["parent_key"] for row in rows} - {None, *found}:
        rows = fetch(connection, select(jobs).where(among(jobs.c.key, wanted), *_seen(viewer)))
        found.update((row["key"], row) for row in rows)
    return found


def _controller(job: Row, ancestors: Mapping[int, Row]) -> Job | None:
    """The nearest job above this one that belongs to another system."""
    system, passed = job["details"].integration, set()
    while job["parent_key"] in ancestors and job["key"] not in passed:
        passed.add(job["key"])
        job = ancestors[job["parent_key"]]
        if job["details"].integration != system:
            return as_job(job)
    return None


def _neighbours(
    connection: Connection, viewer: Viewer, rows: Sequence[Row]
) -> dict[tuple[int, str], list[Neighbour]]:
    """Also those that have sent no event yet, unless the viewer might not be allowed them."""
    named = {
        (row["key"], side): {
            keys.job_key(*name): name for name in row["details"].neighbours.get(side, ())
        }
        for row in rows
        for side in ("upstream", "downstream")
    }
    wanted = among(jobs.c.key, {key for names in named.values() for key in names})
    query = records.JOB_HEADS.where(wanted, *_seen(viewer))
    known = {
        row["key"]: Neighbour(**records.job_fields(row), has_events=True)
        for row in fetch(connection, query)
    }
    return {
        place: [
            known.get(key) or Neighbour(keys.public_id(key), *name, has_events=False)
            for key, name in names.items()
            if key in known or not viewer.restricted
        ]
        for place, names in named.items()
    }


def _last_runs(connection: Connection, viewer: Viewer, job_keys: list[int]) -> dict[str, Run]:
    ids = select(of_latest_run(viewer, runs.c.run_id)).where(among(jobs.c.key, job_keys))
    latest = among(runs.c.run_id, filter(None, connection.scalars(ids)))
    rows = fetch(connection, select(runs).where(latest))
    return {run.job: run for run in describe_runs(connection, viewer, rows)}
