"""Take jobs out of the current graph. One comes back when it next runs."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal

from msgspec.structs import replace
from sqlalchemy import bindparam, select
from sqlalchemy.engine import Connection

from airflow_lineage_mapping.event.access import Event, parse_time
from airflow_lineage_mapping.event.deleted_dags import deleted_dags
from airflow_lineage_mapping.store.db.documents import Standing
from airflow_lineage_mapping.store.db.hierarchy import job_family
from airflow_lineage_mapping.store.db.statements import among, delete_among
from airflow_lineage_mapping.store.db.tables import IS_CURRENT, dag_tasks, jobs
from airflow_lineage_mapping.store.db.types import microseconds


def retire(
    connection: Connection,
    job_keys: Iterable[int],
    at: datetime,
    by: Literal["rule", "listing"] | None = None,
) -> list[int]:
    """These jobs and those under them. Gives the ones whose edges must now be made anew."""
    # Rules name each job by itself.
    family = set(job_keys) if by == "rule" else job_family(connection, job_keys)
    query = select(jobs.c.key, jobs.c.standing, jobs.c.seen_at)
    found = connection.execute(query.where(among(jobs.c.key, family), IS_CURRENT))
    rows = [
        {
            "job": key,
            "retired": True,
            "standing": replace(
                standing or Standing(),
                since=microseconds(max(at, seen_at)),
                tasks=None,
                retired_by=by,
            ),
        }
        for key, standing, seen_at in found
    ]
    if rows:
        connection.execute(jobs.update().where(jobs.c.key == bindparam("job")), rows)
        delete_among(connection, dag_tasks.c.dag_key, family)
    return [row["job"] for row in rows]


def retire_deleted(connection: Connection, event: Event) -> list[int]:
    """The DAGs that the scheduler reports as deleted, unless they have run since."""
    at, namespace = parse_time(event["eventTime"]), event["job"]["namespace"]
    query = select(jobs.c.key, jobs.c.namespace, jobs.c.details).where(
        among(jobs.c.dag_id, deleted_dags(event)), jobs.c.kind == "DAG", jobs.c.seen_at <= at
    )
    rows = connection.execute(query).all()
    own = [row.key for row in rows if (row.details.mapping.original or row).namespace == namespace]
    return retire(connection, own, min(at, datetime.now(UTC)), "listing")


def reinstate(connection: Connection, job_keys: Iterable[int]) -> list[int]:
    """Those of these jobs and under them that a DAG's list of tasks had retired."""
    family = among(jobs.c.key, job_family(connection, job_keys))
    found = connection.execute(select(jobs.c.key, jobs.c.standing).where(family, jobs.c.retired))
    rows = [
        {"job": key, "retired": False, "standing": replace(standing, since=None, retired_by=None)}
        for key, standing in found
        if standing.retired_by == "listing"
    ]
    if rows:
        connection.execute(jobs.update().where(jobs.c.key == bindparam("job")), rows)
    return [row["job"] for row in rows]
