"""The whole graph in one pass, for exports, and what other stages ask of it."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any

from msgspec import to_builtins
from sqlalchemy import Table, select
from sqlalchemy.engine import Connection

from airflow_lineage_mapping.batches import batched
from airflow_lineage_mapping.store.db import tables
from airflow_lineage_mapping.store.db.documents import Reference
from airflow_lineage_mapping.store.db.statements import Row, among, fetch
from airflow_lineage_mapping.store.db.tables import DEFINITION, datasets, definitions, drops, jobs
from airflow_lineage_mapping.store.read.definitions import definitions_of
from airflow_lineage_mapping.store.read.names import columns_of
from airflow_lineage_mapping.store.read.records import load_datasets
from airflow_lineage_mapping.store.read.viewer import EVERYONE, Viewer

_AT_ONCE = 500


def _pages(
    connection: Connection, table: Table, *conditions: Any, only: Collection[str] = ()
) -> Iterator[list[Row]]:
    columns = (column for column in table.c if not only or column.name in only)
    query = select(*columns).where(*conditions).order_by(table.c.key).limit(_AT_ONCE)
    page = fetch(connection, query)
    while page:
        yield page
        page = fetch(connection, query.where(table.c.key > page[-1]["key"]))


def original_names(
    connection: Connection, viewer: Viewer = EVERYONE
) -> Iterator[tuple[str, str, str, int, str | None]]:
    """Scope, namespace and name before mapping, count of events, and a job's integration."""
    seen = [viewer.lists_dataset(datasets.c.key)] if viewer.restricted else []
    for scope, table, conditions in (
        ("dataset", datasets, seen),
        ("job", jobs, [viewer.sees_dag(jobs.c.dag_id)]),
    ):
        wanted = ("key", "namespace", "name", "kind", "details", "event_count")
        for page in _pages(connection, table, table.c.event_count > 0, *conditions, only=wanted):
            for row in page:
                if row.get("kind") != DEFINITION:
                    mapping, own = row["details"].mapping, Reference(row["namespace"], row["name"])
                    named = mapping.symlink or mapping.original or own
                    integration = row["details"].integration if table is jobs else None
                    yield scope, named.namespace, named.name, row["event_count"], integration


def known_datasets(connection: Connection, viewer: Viewer) -> Iterator[list[Row]]:
    """In pages: those of the graph, and the tables that only a definition tells of."""
    table = datasets.c
    if viewer.restricted:
        return _pages(connection, datasets, viewer.lists_dataset(table.key))
    is_defined = select(definitions.c.key).where(definitions.c.name_key == table.definition_key)
    is_gone = select(drops.c.node).where(drops.c.node == table.key).exists()
    is_known = viewer.sees_dataset(table.key) | (is_defined.exists() & ~is_gone)
    return _pages(connection, datasets, table.alias_of.is_(None), is_known)


def all_datasets(connection: Connection) -> Iterator[Row]:
    """With ``has_schema``, no other column exists. Without it, these are the ones in edges."""
    for page in _pages(connection, datasets, datasets.c.alias_of.is_(None)):
        columns, defined = columns_of(connection, EVERYONE, page), definitions_of(connection, page)
        for row in page:
            mapping, definition = row["details"].mapping, defined.get(row["key"])
            yield {
                "namespace": row["namespace"],
                "name": row["name"],
                "columns": [column.name for column in columns[row["key"]]],
                "has_schema": definition.complete if definition else bool(row["details"].columns),
                "technology": mapping.technology,
                "data_source": mapping.data_source,
                "path": to_builtins(mapping.path),
            }


def all_column_edges(connection: Connection) -> Iterator[Row]:
    """In the order of their jobs' names, and within a job by target."""
    plain = ("source_column", "target_column", "type", "subtype", "masking", "expression")
    return _all_edges(connection, tables.column_edges, plain)


def all_table_edges(connection: Connection) -> Iterator[Row]:
    """As :func:`all_column_edges`. The type is None where there is no column lineage.

    The pairs of :func:`all_bundles` are not among them.
    """
    return _all_edges(connection, tables.table_edges, ("type",))


def all_bundles(connection: Connection) -> Iterator[Row]:
    """Many ``sources`` that each feed many ``targets``, as sorted pairs of namespace and name."""
    member = tables.bundles.c
    query = select(member.job_key, member.bundle, jobs.c.namespace, jobs.c.name).distinct()
    for bundle in fetch(connection, query.where(member.job_key == jobs.c.key)):
        ends = select(datasets.c.namespace, datasets.c.name).where(
            member.job_key == bundle["job_key"],
            member.bundle == bundle["bundle"],
            member.dataset_key == datasets.c.key,
        )
        sources, targets = (
            sorted(map(tuple, connection.execute(ends.where(member.writes == writes))))
            for writes in (False, True)
        )
        details = connection.scalar(select(jobs.c.details).where(jobs.c.key == bundle["job_key"]))
        described = {"job_description": details and details.description}
        yield {**_named("job", bundle), **described, "sources": sources, "targets": targets}


def _all_edges(connection: Connection, table: Table, plain: tuple[str, ...]) -> Iterator[Row]:
    named = select(jobs.c.namespace, jobs.c.name, jobs.c.key).where(jobs.c.lineage_key.is_not(None))
    in_order = (key for _, _, key in sorted(map(tuple, connection.execute(named))))
    for chosen in batched(in_order, _AT_ONCE // 5):
        rows = fetch(connection, select(jobs).where(among(jobs.c.key, chosen)))
        makers = {job["key"]: job for job in rows}
        edges = fetch(connection, select(table).where(among(table.c.job_key, chosen)))
        ends = {edge[end] for edge in edges for end in ("source_key", "target_key")}
        assets = load_datasets(connection, ends)
        listed = [
            {
                **_named("job", makers[edge["job_key"]]),
                "job_description": makers[edge["job_key"]]["details"].description,
                **_named("source", assets[edge["source_key"]]),
                **_named("target", assets[edge["target_key"]]),
                **{name: edge[name] for name in plain},
            }
            for edge in sorted(edges, key=lambda edge: (edge.get("number", 0), edge["source_key"]))
        ]
        order = ("job_namespace", "job_name", "target_namespace", "target_name")
        yield from sorted(listed, key=lambda edge: [edge[name] for name in order])


def _named(role: str, asset: Row) -> Row:
    return {f"{role}_namespace": asset["namespace"], f"{role}_name": asset["name"]}
