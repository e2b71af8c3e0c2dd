"""Update the datasets and jobs that a batch of events names.

Each detail, such as a schema or a description, comes from the latest event that has it, by event
time. New names are filed in the hierarchy and under their search terms.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import Table, bindparam, select
from sqlalchemy.engine import Connection

from airflow_lineage_mapping.definitions.record import columns_in
from airflow_lineage_mapping.event import facets
from airflow_lineage_mapping.event.access import (
    Json,
    facet,
    identity,
    parse_time,
    run_facet,
    tag_text,
)
from airflow_lineage_mapping.event.dataset_id import DatasetId, holds_files
from airflow_lineage_mapping.event.unchecked import dig, objects_in
from airflow_lineage_mapping.store.db import keys, tables
from airflow_lineage_mapping.store.db.documents import (
    DatasetDetails,
    Details,
    JobDetails,
    Level,
    Placement,
    Reference,
    sql_in,
)
from airflow_lineage_mapping.store.db.hierarchy import folders_above
from airflow_lineage_mapping.store.db.statements import (
    Row,
    among,
    delete_among,
    fetch,
    insert_missing,
    upsert,
)
from airflow_lineage_mapping.store.db.tables import DEFINITION
from airflow_lineage_mapping.store.db.terms import term_rows
from airflow_lineage_mapping.store.db.types import microseconds, moment
from airflow_lineage_mapping.store.write.parsed_event import ParsedEvent
from airflow_lineage_mapping.store.write.reports import is_dropped

SEVERAL_DAGS = ""
_RUN_FACETS = ("jobDependencies", facets.ENRICHMENT)


def _text(value: Any) -> str | None:
    return str(value) if value else None


def _own_tags(body: Json) -> list[str]:
    """A tag with a field is that column's."""
    return [tag_text(tag) for tag in objects_in(body.get("tags")) if not tag.get("field")]


def _owners(ownership: Json) -> list[str]:
    return [str(one["name"]) for one in objects_in(ownership.get("owners")) if one.get("name")]


def _reference(value: Any) -> Reference | None:
    parts = [dig(value, part) for part in ("namespace", "name")]
    return Reference(*parts) if all(isinstance(part, str) for part in parts) else None


def _placement(asset: Json) -> Placement:
    return Placement(
        _text(asset.get("technology")),
        _text(asset.get("dataSource")),
        asset.get("rule"),
        _reference(asset.get("original")),
        _reference(asset.get("symlink")),
        _reference(asset.get("shard")),
        _text(asset.get("columnCase")),
        [
            Level(str(one.get("type")), str(one.get("name")))
            for one in objects_in(asset.get("path"))
        ],
    )


def _neighbours(dependencies: Json) -> Json:
    return {
        side: [identity(entry["job"]) for entry in dependencies.get(side) or ()]
        for side in ("upstream", "downstream")
    }


def _definitions(enrichment: Json) -> dict[str, int]:
    found = {}
    for used in objects_in(enrichment.get("rememberedSchemas")):
        with suppress(KeyError, TypeError, ValueError, OverflowError):
            found[str(used["name"]).lower()] = microseconds(parse_time(used["seenAt"]))
    return found


# A facet's key: the detail that it gives, and how to read it.
Readers = dict[str, tuple[str, Callable[[Json], Any]]]
_OF_BOTH: Readers = {
    "documentation": ("description", lambda body: _text(body.get("description"))),
    "ownership": ("owners", _owners),
    "tags": ("tags", _own_tags),
    facets.ASSET: ("mapping", _placement),
}
_OF_DATASETS: Readers = {
    **_OF_BOTH,
    "schema": ("columns", lambda body: columns_in(body.get("fields") or [])),
}
_OF_JOBS: Readers = {
    **_OF_BOTH,
    "sql": ("sql", sql_in),
    "jobType": ("integration", lambda body: _text(body.get("integration"))),
    "jobDependencies": ("neighbours", _neighbours),
    facets.ENRICHMENT: ("definitions", _definitions),
}


class _Assets:
    """Rows of one table, loaded together, changed in memory and saved together."""

    def __init__(self, connection: Connection, table: Table, wanted: Iterable[int]) -> None:
        query = select(table).where(among(table.c.key, set(wanted)))
        self.rows = {row["key"]: row for row in fetch(connection, query)}
        self.new: list[Row] = []
        self._blank = dict.fromkeys(str(column.name) for column in table.columns)
        self._newest: dict[tuple[int, str], Json] = {}
        self._details: type[Details] = JobDetails if table is tables.jobs else DatasetDetails
        self._readers = _OF_JOBS if table is tables.jobs else _OF_DATASETS

    def add(self, key: int, name: tuple[str, str]) -> Row:
        if key not in self.rows:
            row = {**self._blank, "key": key, "namespace": name[0], "name": name[1]}
            row.update(event_count=0, last_event_id=0, seen_at=moment(0), details=self._details())
            self.rows[key] = row
            self.new.append(row)
        return self.rows[key]

    def observe(self, key: int, asset: Json, seen: ParsedEvent, **more_facets: Json) -> Row:
        row = self.add(key, identity(asset))
        row["event_count"] += 1
        row["last_event_id"] = max(row["last_event_id"], seen.id)
        row["seen_at"] = max(row["seen_at"], seen.happened)
        # Of several shards, one that is dropped is not the one to describe the rest.
        if is_dropped(asset) and row["event_count"] > 1:
            return row
        times = row["details"].at
        # An asset that comes unmapped is no longer where a rule once put it.
        for name, body in {facets.ASSET: {}, **(asset.get("facets") or {}), **more_facets}.items():
            if name in self._readers and seen.micros >= times.get(name, seen.micros):
                times[name] = seen.micros
                self._newest[key, name] = body
        return row

    def finish(self) -> list[Row]:
        for (key, name), body in self._newest.items():
            detail, read = self._readers[name]
            setattr(self.rows[key]["details"], detail, read(body))
        return list(self.rows.values())


def record_datasets(connection: Connection, parsed_events: Sequence[ParsedEvent]) -> None:
    named = {key for seen in parsed_events for key, _ in seen.datasets}
    if named:
        batch = _Assets(connection, tables.datasets, named)
        for seen in parsed_events:
            for key, dataset in seen.datasets:
                tabular: Json = {} if holds_files(dataset["namespace"]) else {"schema": {}}
                _note_shard(batch.observe(key, dataset, seen, **tabular), dataset)
        _save_datasets(connection, batch, batch.finish())


def add_defined(connection: Connection, mapped: Iterable[Json]) -> None:
    """Tables that no event has named yet. They can be found by name, but are not in the graph."""
    wanted = {keys.dataset_key(*identity(dataset)): dataset for dataset in mapped}
    batch = _Assets(connection, tables.datasets, wanted)
    for key in wanted.keys() - batch.rows.keys():
        row = batch.add(key, identity(wanted[key]))
        row["details"].mapping = _placement(facet(wanted[key], facets.ASSET))
        _note_shard(row, wanted[key])
    _save_datasets(connection, batch, batch.new)


def _note_shard(row: Row, dataset: Json) -> None:
    asset = facet(dataset, facets.ASSET)
    shard = _reference(asset.get("shard"))
    key = keys.definition_key(*((shard.namespace, shard.name) if shard else identity(dataset)))
    if shard and (asset.get("merged") or row["definition_key"] not in (None, key)):
        row["details"].has_shards = True
    row["definition_key"] = key


def merge_locations(connection: Connection, parsed_events: Sequence[ParsedEvent]) -> set[int]:
    """Make each known path that a table gives as its location an alias of that table.

    Mapping renames such a path only from then on. Gives the jobs whose edges must be made anew.
    """
    owners = {
        keys.dataset_key(*identity(link)): key
        for seen in parsed_events
        for key, dataset in seen.datasets
        for link in facet(dataset, "symlinks").get("identifiers") or ()
        if link.get("type") == "LOCATION"
    }
    paths = owners.keys() - owners.values()
    if not paths:
        return set()
    known, uses = tables.datasets.c, tables.job_datasets.c
    unmerged = select(known.key).where(among(known.key, paths), known.alias_of.is_(None))
    if not (found := connection.scalars(unmerged).all()):
        return set()
    connection.execute(
        tables.datasets.update().where(known.key == bindparam("path")),
        [{"path": path, "alias_of": owners[path]} for path in found],
    )
    return set(connection.scalars(select(uses.job_key).where(among(uses.dataset_key, found))))


def graph_keys(connection: Connection, ids: Iterable[DatasetId]) -> dict[DatasetId, int]:
    """The dataset that each name stands for. Adds those that only column lineage has named."""
    own = {id_: keys.dataset_key(id_.namespace, id_.name) for id_ in ids}
    known = tables.datasets.c
    query = select(known.key, known.alias_of).where(among(known.key, own.values()))
    aliases = {key: alias for key, alias in connection.execute(query)}  # noqa: C416
    if missing := {key: id_ for id_, key in own.items() if key not in aliases}:
        batch = _Assets(connection, tables.datasets, ())
        added = [batch.add(key, (id_.namespace, id_.name)) for key, id_ in missing.items()]
        for row in added:
            _note_shard(row, row)
        _save_datasets(connection, batch, added)
    return {id_: aliases.get(key) or key for id_, key in own.items()}


def _save_datasets(connection: Connection, batch: _Assets, rows: list[Row]) -> None:
    moved: dict[int, list[Row]] = {}
    for row in rows:
        folders = folders_above(row)
        if row["folder_key"] != folders[-1]["key"]:
            moved[row["key"]] = folders
        path = row["details"].mapping.path
        row.update(folder_key=folders[-1]["key"], label=path[-1].name if path else row["name"])
    upsert(connection, tables.datasets, rows)
    delete_among(connection, tables.folder_datasets.c.dataset_key, moved)
    above = [(folder, key) for key, folders in moved.items() for folder in folders]
    insert_missing(connection, tables.folders, list({f["key"]: f for f, _ in above}.values()))
    members = [{"folder_key": folder["key"], "dataset_key": key} for folder, key in above]
    insert_missing(connection, tables.folder_datasets, members)
    _save_terms(connection, "dataset", batch.new)


def record_jobs(
    connection: Connection,
    parsed_events: Sequence[ParsedEvent],
    runs: Mapping[str, Row],
    adopted: Sequence[Row],
) -> None:
    wanted = {seen.job_key for seen in parsed_events} | {run["job_key"] for run in adopted}
    batch = _Assets(connection, tables.jobs, wanted)
    for seen in parsed_events:
        run = runs[seen.run_id]
        job = batch.observe(seen.job_key, seen.job, seen, **_facets_of_run(seen))
        job["kind"] = seen.kind or job["kind"]
        parent = facet(seen.event.get("run"), "parent").get("job")
        if parent and (job["seen_at"] == seen.happened or job["parent_key"] is None):
            job["parent_key"] = keys.job_key(*identity(parent))
        _assign_dag(job, run)
        if job["retired"]:
            _bring_back(job, seen)
    for run in adopted:
        if run["job_key"] in batch.rows:
            _assign_dag(batch.rows[run["job_key"]], run)
    upsert(connection, tables.jobs, batch.finish())
    _save_terms(connection, "job", [job for job in batch.new if job["kind"] != DEFINITION])


def _bring_back(job: Row, seen: ParsedEvent) -> None:
    standing = job["standing"]
    is_later = standing.since is not None and seen.micros > standing.since
    if standing.retired_by == "rule" or (standing.retired_by and is_later):
        standing.since = standing.retired_by = None
    job["retired"] = standing.since is not None and seen.micros <= standing.since


def _facets_of_run(seen: ParsedEvent) -> dict[str, Json]:
    """Those that describe the job."""
    event = seen.event
    return {key: body for key in _RUN_FACETS if (body := run_facet(event, key))}


def _assign_dag(job: Row, run: Row) -> None:
    if run["dag_id"] and job["dag_id"] in (None, run["dag_id"]):
        job.update(dag_id=run["dag_id"], task_id=run["task_id"])
    elif run["dag_id"]:
        # Its SQL and edges could be either DAG's, so no restricted viewer sees them.
        job.update(dag_id=SEVERAL_DAGS, task_id=None)


def _save_terms(connection: Connection, kind: str, assets: Iterable[Row]) -> None:
    rows = [row for asset in assets for row in term_rows(kind, asset["key"], asset["name"])]
    insert_missing(connection, tables.terms, rows)
