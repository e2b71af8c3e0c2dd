"""The store's tables. Each name starts with ``lineage_``, so they can stand beside Airflow's.

History (events, runs and what they reported) expires. The graph is derived from it and stays.
A change here needs a migration, and a test compares the two.
"""

from __future__ import annotations

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, LargeBinary, MetaData, Table

from airflow_lineage_mapping.event.column_use import ColumnUse
from airflow_lineage_mapping.event.gap import Coverage
from airflow_lineage_mapping.store.db.documents import (
    DatasetDetails,
    JobDetails,
    RunFacts,
    Standing,
)
from airflow_lineage_mapping.store.db.types import Document, Key, Label, Moment, Record, Words

metadata = MetaData()


def _table(
    name: str, *columns: Column[Any], indexes: tuple[str, ...] = (), **options: Any
) -> Table:
    table = Table(f"lineage_{name}", metadata, *columns, **options)
    for names in map(str.split, indexes):
        Index("_".join([table.name, *names]), *(table.c[column] for column in names))
    return table


def _primary(name: str, kind: Any = Key) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: Any = Key) -> Column[Any]:
    return Column(name, kind, nullable=False)


# One row. Whoever changes history or the graph updates it first, and so waits for other writers.
head = _table("head", _primary("id"), _required("last_event_id"))

inbox = _table(
    "inbox",
    Column("id", Key, primary_key=True),
    _required("body", LargeBinary),
    Column("received_at", Moment),
    sqlite_autoincrement=True,
)

memory = _table(
    "memory",
    _primary("key"),
    _required("value", Document),
    Column("expires_from", Moment),  # Null for what lasts.
    indexes=("expires_from",),
)

definitions = _table(
    "definitions",
    _primary("key"),
    _required("name_key"),  # Shared by names that differ only in case, and by overloads.
    Column("parent_key", Key),  # The name_key of a partition's or a trigger's table.
    _required("namespace", Label),
    _required("name", Label),  # In lower case.
    _required("record", LargeBinary),
    indexes=("name_key", "parent_key", "namespace name"),
)

events = _table(
    "events",
    _primary("id"),
    _required("digest", Label),
    _required("received_at", Moment),
    _required("size", Integer),
    _required("dropped", Boolean),  # By the pipeline. The columns below are null then.
    Column("time", Moment),
    Column("type", Label),  # The eventType, or JOB or DATASET for an event without a run.
    Column("run_id", Label),
    Column("job_key", Key),
    Column("job_name", Label),
    Column("dag_id", Label),
    Column("task_id", Label),
    # Past retention, and kept only so that the graph can be made anew. It is also "dropped".
    Column("expired", Boolean),
    indexes=(
        "digest",
        "time",
        "run_id",
        "type id",
        "job_key id",
        "dag_id id",
        "task_id id",
        "dag_id task_id id",
    ),
)

# Apart from the events, so that a search through those reads few pages.
bodies = _table(
    "bodies",
    _primary("id"),
    _required("delivered_size", Integer),
    _required("packed", LargeBinary),
    Column("is_masked", Boolean),  # Null from the first release, which masked less.
)

event_datasets = _table(
    "event_datasets",
    _primary("event_id"),
    _primary("dataset_key"),
    indexes=("dataset_key event_id",),
    sqlite_with_rowid=False,
)

TASK_ENDS = ("success", "failed", "skipped", "upstream_failed")
STATUSES = ("running", *TASK_ENDS, "aborted", "unknown")

runs = _table(
    "runs",
    _primary("run_id", Label),
    _required("job_key"),
    _required("namespace", Words),
    _required("name", Words),
    Column("kind", Label),
    Column("parent_run_id", Label),
    Column("dag_id", Label),
    Column("dag_run_id", Label),
    Column("task_id", Label),
    Column("map_index", BigInteger),  # or a pass of a loop: see instances.py
    Column("try_number", BigInteger),
    _required("status", Label),
    _required("first_at", Moment),
    Column("started_at", Moment),
    Column("ended_at", Moment),
    Column("duration", BigInteger),  # Microseconds.
    _required("top", Boolean),  # A DAG run, or a run whose parent we have not seen.
    _required("listed", Boolean),  # False when it is only here for the graph's sake.
    _required("last_event_id"),
    _required("generation"),  # Shared by the runs whose lineage adds up, such as map indexes.
    Column("succeeded_at", Moment),  # Null unless its lineage may be shown.
    _required("facts", Record(RunFacts)),
    indexes=(
        "parent_run_id",
        "dag_run_id dag_id",
        "duration",
        "first_at",
        "last_event_id",
        "top first_at",
        "status first_at",
        "dag_id status first_at",
        "dag_id top first_at",
        "task_id first_at",
        "job_key first_at",
        "job_key succeeded_at",
        "job_key map_index succeeded_at",
        "generation",
    ),
)

# What one event said about datasets and columns. Most runs of a job say the same, so it is shared.
reports = _table("reports", _primary("key"), _required("packed", LargeBinary))

run_reports = _table(
    "run_reports",
    _primary("run_id", Label),
    _primary("report_key"),
    _required("rank", BigInteger),
    Column("outline", Key),  # A hash of the report without its descriptions.
    indexes=("report_key",),
    sqlite_with_rowid=False,
)


def _asset_columns(details: type) -> list[Column[Any]]:
    return [
        _primary("key"),
        _required("namespace", Words),
        _required("name", Words),
        _required("event_count", BigInteger),
        _required("last_event_id"),
        _required("seen_at", Moment),
        _required("details", Record(details)),
    ]


datasets = _table(
    "datasets",
    *_asset_columns(DatasetDetails),
    _required("folder_key"),
    _required("label", Label),  # Its name within that folder.
    Column("alias_of", Key),  # For a path that has turned out to be where a table is kept.
    Column("definition_key", Key),  # The name_key of its definition, if it should have one.
    indexes=("folder_key label", "last_event_id", "definition_key"),
)

#: The kind of the stand-in job that owns what dataset events say, such as a view's lineage.
DEFINITION = "DATASET"

jobs = _table(
    "jobs",
    *_asset_columns(JobDetails),
    Column("kind", Label),
    Column("parent_key", Key),
    Column("dag_id", Label),  # Empty for a job that has run under several DAGs.
    Column("task_id", Label),
    Column("gaps_at", Moment),  # Null unless its coverage has gaps.
    Column("lineage_key", Key),  # A hash of the reports that its edges were made from.
    Column("succeeded_at", Moment),  # Null until a run has succeeded.
    Column("coverage", Record(Coverage)),  # Null if its runs say nothing of it.
    Column("hides_tables", Boolean),  # Whether one of its gaps does.
    Column("retired", Boolean),  # Forgotten or deleted, and not run since.
    Column("standing", Record(Standing)),
    indexes=("parent_key", "dag_id task_id", "gaps_at", "hides_tables"),
)
IS_CURRENT = jobs.c.retired.is_not(True)

# The tasks that each DAG's latest START lists, whether or not they have run.
dag_tasks = _table(
    "dag_tasks",
    _primary("dag_key"),
    _primary("task_id", Label),
    Column("operator", Words),
    _required("emits", Boolean),  # False for one that Airflow sends no events for.
    Column("has_succeeded", Boolean),  # By the last event of a DAG run.
    sqlite_with_rowid=False,
)

# The levels above datasets: data source, database, schema and so on.
folders = _table(
    "folders",
    _primary("key"),
    _required("parent_key"),
    _required("type", Words),
    _required("name", Label),
    indexes=("parent_key name",),
)

# Each dataset with every folder above it.
folder_datasets = _table(
    "folder_datasets",
    _primary("folder_key"),
    _primary("dataset_key"),
    indexes=("dataset_key",),
    sqlite_with_rowid=False,
)

# The endings of each name, in lower case: a search is a range of them, and a suffix is one.
terms = _table(
    "terms",
    _primary("kind", Label),
    _primary("term", Label),
    _primary("node"),
    _required("asset_key"),
    Column("column_name", Words),
    indexes=("asset_key",),
    sqlite_with_rowid=False,
)


def _seen_columns() -> list[Column[Any]]:
    """The last time is null while the job's latest success still has it."""
    return [_required("first_seen", Moment), Column("last_seen", Moment)]


#: The states of a job's use of a dataset, besides null for one that is in the graph.
ATTEMPTED, DROPPED = "attempted", "dropped"

job_datasets = _table(
    "job_datasets",
    _primary("job_key"),
    _primary("dataset_key"),
    _primary("writes", Boolean),
    Column("use", Record(ColumnUse)),  # Null if its columns could not be seen.
    Column("state", Label),  # ATTEMPTED by a failed run alone, or the dataset was DROPPED.
    *_seen_columns(),
    indexes=("dataset_key",),
    sqlite_with_rowid=False,
)

table_edges = _table(
    "table_edges",
    _primary("job_key"),
    _primary("source_key"),
    _primary("target_key"),
    Column("type", Label),  # Null without column lineage.
    *_seen_columns(),
    indexes=("source_key", "target_key"),
    sqlite_with_rowid=False,
)

# Many inputs that each feed many outputs. They take the place of their product in table_edges.
bundles = _table(
    "bundles",
    _primary("job_key"),
    _primary("bundle"),
    _primary("writes", Boolean),
    _primary("dataset_key"),
    *_seen_columns(),
    indexes=("dataset_key",),
    sqlite_with_rowid=False,
)

# A node is the key of a dataset and column together, or the dataset's for the whole table.
column_edges = _table(
    "column_edges",
    _primary("job_key"),
    _primary("key"),  # Of its nodes, type and subtype.
    _required("number", Integer),  # Its place among the edges of its run.
    _required("source_key"),
    _required("source_node"),
    _required("source_column", Words),
    _required("target_key"),
    _required("target_node"),
    Column("target_column", Words),
    _required("type", Label),
    Column("subtype", Words),
    _required("masking", Boolean),
    Column("expression", Words),
    _required("basis", Label),
    *_seen_columns(),
    indexes=("source_node", "target_node"),
)

# Edges that have left the graph. An end is null for the other side of a bundle.
past_edges = _table(
    "past_edges",
    _primary("key"),
    _required("job_key"),
    Column("source_key", Key),
    Column("source_column", Words),
    Column("target_key", Key),
    Column("target_column", Words),
    Column("type", Label),
    Column("subtype", Words),
    _required("first_seen", Moment),
    _required("last_seen", Moment),
    _required("gone_at", Moment),
    _required("reason", Label),
    indexes=("gone_at", "job_key", "source_key", "target_key"),
)

# Tables and columns that were dropped or forgotten, and have not come back.
drops = _table(
    "drops",
    _primary("node"),
    _required("dataset_key"),
    Column("column_name", Words),
    _required("at", Moment),
    _required("reason", Label),
    indexes=("dataset_key",),
)

# When tables and columns came and went. Without a job, a scan or a person said so.
schema_changes = _table(
    "schema_changes",
    _primary("key"),
    _required("dataset_key"),
    Column("column_name", Words),
    _required("at", Moment),
    _required("came", Boolean),
    _required("reason", Label),
    Column("job_key", Key),
    indexes=("at", "dataset_key"),
)
