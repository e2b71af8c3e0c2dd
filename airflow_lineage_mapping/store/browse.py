"""Look through datasets and jobs: the hierarchy, a search, pages of them, and one in full."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from msgspec import Struct
from sqlalchemy import func, select
from sqlalchemy.engine import Connection

from airflow_lineage_mapping.problems import Problem
from airflow_lineage_mapping.store import keys, names, shapes
from airflow_lineage_mapping.store.assets import folders_above
from airflow_lineage_mapping.store.run_search import RunFilter, describe_runs, find_runs
from airflow_lineage_mapping.store.shapes import Column, Dataset, Gap, Job, Level, Run
from airflow_lineage_mapping.store.sightings import DEFINITION, dig
from airflow_lineage_mapping.store.statements import Row, among, count_up_to, fetch, unindexed
from airflow_lineage_mapping.store.tables import (
    datasets,
    folder_datasets,
    folders,
    job_datasets,
    jobs,
)
from airflow_lineage_mapping.store.viewer import Viewer

_MOST_RELATED = 2000
IS_JOB = func.coalesce(jobs.c.kind, "") != DEFINITION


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


class FoundColumn(Dataset):
    column: str


class Found(Struct):
    datasets: list[Dataset]
    columns: list[FoundColumn]
    jobs: list[Job]


class DatasetDetails(Dataset):
    description: str | None
    owners: list[str]
    tags: list[str]
    rule: Any
    original: dict[str, str] | None
    columns: list[Column]
    folders: list[str]
    writers: list[Job]
    readers: list[Job]


class JobDetails(Job, kw_only=True):
    description: str | None
    owners: list[str]
    tags: list[str]
    sql: str | None
    gaps: list[Gap]
    technology: str | None
    data_source: str | None
    path: list[Level]
    parent: Job | None
    controlled_by: Job | None
    children: list[Job]
    predecessors: list[Job]
    successors: list[Job]
    inputs: list[Dataset]
    outputs: list[Dataset]
    last_run: Run | None


class JobWithGaps(Job, kw_only=True):
    time: datetime
    errors: list[Gap]


def visible_datasets(viewer: Viewer) -> Any:
    return select(datasets).where(viewer.sees_dataset(datasets.c.key))


def visible_jobs(viewer: Viewer) -> Any:
    return shapes.JOB_HEADS.where(IS_JOB, viewer.sees_dag(unindexed(jobs.c.dag_id)))


def list_datasets(connection: Connection, query: Any) -> list[Dataset]:
    return [Dataset(**shapes.dataset_fields(row)) for row in fetch(connection, query)]


def list_jobs(connection: Connection, query: Any) -> list[Job]:
    return [Job(**shapes.job_fields(row)) for row in fetch(connection, query)]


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
        [Leaf(**shapes.dataset_fields(r), label=r["label"]) for r in rows[: limit - len(found)]],
        more=len(found) + len(rows) > limit,
    )


def search(connection: Connection, viewer: Viewer, text: str, limit: int) -> Found:
    """By the beginning of any word of a name. If that finds nothing, by any part of a name."""
    kinds = ("dataset", "job", "column")
    hits = {kind: names.search(connection, viewer, kind, text.strip(), limit) for kind in kinds}
    if not any(hits.values()):
        hits |= {k: names.search_inside(connection, viewer, k, text, limit) for k in kinds[:2]}
    assets = {kind: [hit["asset_key"] for hit in found] for kind, found in hits.items()}
    rows = shapes.load_datasets(connection, [*assets["dataset"], *assets["column"]])
    fields = {key: shapes.dataset_fields(row) for key, row in rows.items()}
    job_rows = shapes.load_jobs(connection, assets["job"])
    return Found(
        [Dataset(**fields[key]) for key in assets["dataset"]],
        [FoundColumn(**fields[h["asset_key"]], column=h["column_name"]) for h in hits["column"]],
        [Job(**shapes.job_fields(job_rows[key])) for key in assets["job"]],
    )


def dataset_details(connection: Connection, viewer: Viewer, row: Row) -> DatasetDetails:
    def users(*, writes: bool) -> list[Job]:
        use = job_datasets.c
        found = select(use.job_key).where(use.dataset_key == row["key"], use.writes == writes)
        return _related_jobs(connection, viewer, jobs.c.key.in_(found))

    return DatasetDetails(
        **shapes.dataset_fields(row),
        **shapes.notes(row["details"]),
        rule=dig(row["details"], "mapping", "rule"),
        original=dig(row["details"], "mapping", "original"),
        columns=names.columns_of(connection, viewer, [row])[row["key"]],
        folders=[keys.public_id(folder["key"]) for folder in folders_above(row)],
        writers=users(writes=True),
        readers=users(writes=False),
    )


def find_job(connection: Connection, viewer: Viewer, text: str) -> Row:
    chosen = among(jobs.c.key, names.job_keys(connection, text))
    query = select(jobs).where(chosen, viewer.sees_dag(unindexed(jobs.c.dag_id)))
    for row in fetch(connection, query.order_by(jobs.c.seen_at.desc()).limit(1)):
        return row
    raise names.NotFoundError(Problem(f'There is no job "{text}".', "give its id or exact name."))


def job_details(connection: Connection, viewer: Viewer, row: Row) -> JobDetails:
    def used(*, writes: bool) -> list[Dataset]:
        use = job_datasets.c
        found = select(use.dataset_key).where(use.job_key == row["key"], use.writes == writes)
        query = select(datasets).where(datasets.c.key.in_(found)).order_by(datasets.c.name)
        return list_datasets(connection, query.limit(_MOST_RELATED))

    def neighbours(side: str) -> list[Job]:
        return _named_jobs(connection, viewer, dig(details, "neighbours", side) or ())

    details = row["details"]
    parents = _related_jobs(connection, viewer, jobs.c.key == row["parent_key"])
    last = find_runs(connection, viewer, RunFilter(job=keys.public_id(row["key"])), 1)
    return JobDetails(
        **shapes.job_fields(row),
        **shapes.notes(details),
        **shapes.placement(row),
        sql=details.get("sql"),
        gaps=_gaps(row),
        parent=next(iter(parents), None),
        controlled_by=_controller(connection, viewer, row),
        children=_related_jobs(connection, viewer, jobs.c.parent_key == row["key"]),
        predecessors=neighbours("upstream"),
        successors=neighbours("downstream"),
        inputs=used(writes=False),
        outputs=used(writes=True),
        last_run=next(iter(describe_runs(connection, viewer, last)), None),
    )


def _related_jobs(connection: Connection, viewer: Viewer, condition: Any) -> list[Job]:
    query = visible_jobs(viewer).where(condition).order_by(jobs.c.name)
    return list_jobs(connection, query.limit(_MOST_RELATED))


def _named_jobs(connection: Connection, viewer: Viewer, named: Iterable[list[str]]) -> list[Job]:
    """Also those that have sent no event yet, unless the viewer might not be allowed them."""
    wanted = {keys.job_key(*name): name for name in named}
    known = {job.id: job for job in _related_jobs(connection, viewer, among(jobs.c.key, wanted))}
    bare = [Job(keys.public_id(key), *name) for key, name in wanted.items()]
    return [known.get(job.id, job) for job in bare if job.id in known or not viewer.restricted]


def _controller(connection: Connection, viewer: Viewer, job: Row) -> Job | None:
    """The nearest job above this one that belongs to another system."""
    system, seen = job["details"].get("integration"), {job["key"]}
    while (key := job["parent_key"]) is not None and key not in seen:
        seen.add(key)
        query = select(jobs).where(jobs.c.key == key, viewer.sees_dag(jobs.c.dag_id))
        for job in fetch(connection, query):
            if job["details"].get("integration") != system:
                return Job(**shapes.job_fields(job))
    return None


def with_gaps(viewer: Viewer) -> Any:
    return select(jobs).where(jobs.c.gaps_at.is_not(None), viewer.sees_dag(jobs.c.dag_id))


def jobs_with_gaps(connection: Connection, viewer: Viewer, limit: int) -> list[JobWithGaps]:
    """The jobs whose latest run could not be fully understood, newest first."""
    rows = fetch(connection, with_gaps(viewer).order_by(jobs.c.gaps_at.desc()).limit(limit))
    return [JobWithGaps(**shapes.job_fields(r), time=r["gaps_at"], errors=_gaps(r)) for r in rows]


def _gaps(job: Row) -> list[Gap]:
    return [Gap(**gap) for gap in job["details"].get("gaps", ())]
