"""The folders above a dataset, and the jobs under a job."""

from __future__ import annotations

from collections.abc import Iterable

from sqlalchemy import func, select
from sqlalchemy.engine import Connection

from airflow_lineage_mapping.store.db import keys
from airflow_lineage_mapping.store.db.documents import Level
from airflow_lineage_mapping.store.db.statements import Row, among, unindexed
from airflow_lineage_mapping.store.db.tables import jobs
from airflow_lineage_mapping.store.db.types import key_of

_DEEPEST_FOLDER = 32


def folders_above(dataset: Row) -> list[Row]:
    """From its data source, or its namespace if it has none, down to the one that holds it."""
    mapping = dataset["details"].mapping
    root = Level(mapping.technology or "", mapping.data_source or dataset["namespace"])
    folders, parent = [], keys.ROOT_FOLDER
    for level in (root, *mapping.path[:-1][:_DEEPEST_FOLDER]):
        folders.append({"type": level.type, "name": level.name, "parent_key": parent})
        parent = folders[-1]["key"] = key_of(parent, level.type, level.name)
    return folders


def job_family(connection: Connection, job_keys: Iterable[int]) -> set[int]:
    """These jobs and those under them. A DAG that they trigger is apart."""
    family: set[int] = set()
    level = set(job_keys)
    while level:
        family |= level
        children = select(jobs.c.key).where(
            among(jobs.c.parent_key, level), func.coalesce(unindexed(jobs.c.kind), "") != "DAG"
        )
        level = set(connection.scalars(children)) - family
    return family
