"""Look through datasets and jobs: the hierarchy, a search, and pages of them."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Any

from msgspec import Struct
from sqlalchemy import select
from sqlalchemy.engine import Connection

from airflow_lineage_mapping.problems import Problem
from airflow_lineage_mapping.store.db import keys
from airflow_lineage_mapping.store.db.statements import Row, among, count_up_to, fetch, unindexed
from airflow_lineage_mapping.store.db.tables import datasets, folder_datasets, folders, jobs
from airflow_lineage_mapping.store.read import names, records
from airflow_lineage_mapping.store.read.records import Dataset, Gap, Job
from airflow_lineage_mapping.store.read.viewer import Viewer


class Folder(Struct):
    id: str
    type: str
    name: str


class Leaf(Dataset):
    label: str


class Branch(Struct):
    folders: list[Folder]
    datasets: list[Leaf]
    more: bool


class JobWithGaps(Job, kw_only=True):
    time: datetime
    errors: list[Gap]


def visible_datasets(viewer: Viewer) -> Any:
    return select(datasets).where(viewer.lists_dataset(datasets.c.key))


def visible_jobs(viewer: Viewer) -> Any:
    return records.JOB_HEADS.where(records.IS_JOB, viewer.lists_dag(jobs.c.dag_id))


def list_datasets(connection: Connection, query: Any) -> list[Dataset]:
    return [records.as_dataset(row) for row in fetch(connection, query)]


def list_jobs(connection: Connection, query: Any) -> list[Job]:
    return [records.as_job(row) for row in fetch(connection, query)]


def branch(connection: Connection, viewer: Viewer, parent: int, offset: int, limit: int) -> Branch:
    """What one folder holds, by name, with its folders before its datasets."""
    member = folder_datasets.c
    holds = select(member.dataset_key).where(
        member.folder_key == folders.c.key, viewer.sees_dataset(member.dataset_key)
    )
    inner = select(folders).where(
        folders.c.parent_key == parent, holds.limit(1).scalar_subquery().is_not(None)
    )
    by_name = inner.order_by(folders.c.name, folders.c.key)
    found = fetch(connection, by_name.offset(offset).limit(limit + 1))
    before = offset if found else count_up_to(connection, inner, offset)
    leaves = visible_datasets(viewer).where(datasets.c.folder_key == parent)
    leaves = leaves.order_by(datasets.c.label, datasets.c.key).offset(offset - before)
    rows = fetch(connection, leaves.limit(limit + 1 - len(found)))
    return Branch(
        [Folder(keys.public_id(row["key"]), row["type"], row["name"]) for row in found[:limit]],
        [Leaf(**records.dataset_fields(r), label=r["label"]) for r in rows[: limit - len(found)]],
        more=len(found) + len(rows) > limit,
    )


def find_job(connection: Connection, viewer: Viewer, text: str) -> Row:
    chosen = among(jobs.c.key, names.job_keys(connection, text))
    query = select(jobs).where(chosen, viewer.sees_dag(unindexed(jobs.c.dag_id)))
    for row in fetch(connection, query.order_by(jobs.c.seen_at.desc()).limit(1)):
        return row
    raise names.NotFoundError(Problem(f'There is no job "{text}".', "give its id or exact name."))


def with_gaps(viewer: Viewer) -> Any:
    # SQLite uses the index for a range, but not for IS NOT NULL.
    has_gaps = jobs.c.gaps_at >= datetime.min.replace(tzinfo=UTC)
    return select(jobs).where(has_gaps, viewer.sees_dag(unindexed(jobs.c.dag_id)))


def jobs_with_gaps(connection: Connection, viewer: Viewer, limit: int) -> list[JobWithGaps]:
    """The jobs whose latest run could not be fully understood, newest first."""
    rows = fetch(connection, with_gaps(viewer).order_by(jobs.c.gaps_at.desc()).limit(limit))
    return [
        JobWithGaps(**records.job_fields(r), time=r["gaps_at"], errors=records.shown_gaps(r))
        for r in rows
    ]
