"""What queries answer with. The CLI prints these, and the API's OpenAPI document describes them."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from msgspec import Struct, field
from sqlalchemy import and_, func, select
from sqlalchemy.engine import Connection

from airflow_lineage_mapping.event import gap
from airflow_lineage_mapping.store.db.documents import Details
from airflow_lineage_mapping.store.db.documents import Level as Level
from airflow_lineage_mapping.store.db.keys import public_id
from airflow_lineage_mapping.store.db.statements import Row, among, fetch
from airflow_lineage_mapping.store.db.tables import DEFINITION, IS_CURRENT, datasets, jobs


class Column(Struct):
    name: str
    type: str | None = None
    description: str | None = None
    tags: tuple[str, ...] = ()


class Dataset(Struct):
    id: str
    namespace: str
    name: str
    technology: str | None
    data_source: str | None
    path: list[Level]


class Job(Struct):
    id: str
    namespace: str
    name: str
    kind: str | None = None
    dag_id: str | None = None
    task_id: str | None = None


class Run(Struct):
    run_id: str
    parent_run_id: str | None
    job: str
    namespace: str
    name: str
    kind: str | None
    dag_id: str | None
    dag_run_id: str | None
    task_id: str | None
    map_index: int | None
    #: The pass of the loop that the task is in, from 1.
    loop_index: int | None
    try_number: int | None
    status: str
    started_at: datetime | None
    ended_at: datetime | None
    duration: float | None
    error: str | None
    description: str | None
    owners: list[str]
    tags: list[str]
    children: int
    #: False for a task that only its DAG run has told of, such as one that was skipped.
    has_events: bool
    #: The ids that this DAG run had before it was cleared, newest first.
    earlier_rounds: list[str]


class StoredEvent(Struct):
    id: int
    time: datetime
    received_at: datetime
    type: str | None
    run_id: str | None
    job_name: str | None
    dag_id: str | None
    task_id: str | None
    event: Any = None


class Gap(Struct):
    message: str | None
    statement: str | None
    fix: str


class Hop(Struct):
    """One edge by which a walk arrived: where it came from, and through which job."""

    namespace: str
    name: str
    column: str | None
    job_namespace: str
    job: str
    type: str | None
    subtype: str | None = None
    masking: bool = False
    expression: str | None = None
    #: Null for an edge between tables that has no column lineage.
    basis: str | None = None
    first_seen: datetime | None = None
    last_seen: datetime | None = None
    #: Of the job's latest run. Null once that has expired.
    status: str | None = None
    error: str | None = None
    last_success: datetime | None = None
    owners: list[str] = field(default_factory=list)
    #: If it rests on a table's definition that was over a week old: when that was last confirmed.
    old_definition: datetime | None = None


class Reached(Struct):
    """A dataset or column, at its shortest distance. A column of null is the whole table."""

    namespace: str
    name: str
    column: str | None
    depth: int
    via: list[Hop] = field(default_factory=list)


def placement(asset: Row) -> Row:
    """Where mapping put a dataset or job."""
    mapping = asset["details"].mapping
    return {name: getattr(mapping, name) for name in ("technology", "data_source", "path")}


def notes(details: Details) -> Row:
    return {"description": details.description, "owners": details.owners, "tags": details.tags}


def gaps_of(job: Row) -> tuple[gap.Gap, ...]:
    return job["coverage"].gaps if job["coverage"] else ()


def shown_gaps(job: Row) -> list[Gap]:
    return [Gap(one.reason, one.statement, one.fix) for one in gaps_of(job)]


def dataset_fields(row: Row) -> Row:
    named = {"id": public_id(row["key"]), "namespace": row["namespace"], "name": row["name"]}
    return named | placement(row)


def job_fields(row: Row) -> Row:
    plain = {name: row[name] for name in ("namespace", "name", "kind", "task_id")}
    return {"id": public_id(row["key"]), "dag_id": row["dag_id"] or None, **plain}


def as_dataset(row: Row) -> Dataset:
    return Dataset(**dataset_fields(row))


def as_job(row: Row) -> Job:
    return Job(**job_fields(row))


IS_JOB = and_(func.coalesce(jobs.c.kind, "") != DEFINITION, IS_CURRENT)
#: Enough of a job for :func:`job_fields`, without its SQL.
JOB_HEADS = select(
    *(jobs.c[name] for name in ("key", "namespace", "name", "kind", "dag_id", "task_id"))
)


def load_datasets(connection: Connection, keys: Iterable[int]) -> dict[int, Row]:
    query = select(datasets).where(among(datasets.c.key, keys))
    return {row["key"]: row for row in fetch(connection, query)}


def dataset_names(connection: Connection, keys: Iterable[int]) -> dict[int, tuple[str, str]]:
    """The namespace and the name of each."""
    table = datasets.c
    query = select(table.key, table.namespace, table.name).where(among(table.key, keys))
    return {key: (namespace, name) for key, namespace, name in connection.execute(query).all()}


def load_jobs(connection: Connection, keys: Iterable[int]) -> dict[int, Row]:
    return {row["key"]: row for row in fetch(connection, JOB_HEADS.where(among(jobs.c.key, keys)))}
