"""The store's graph as relationship CSVs that import back to the same edges.

The Rule of a row is the kind of its edges, and its Function their expression. A manual job's rows
are given back as they were written.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby, product
from operator import itemgetter

from sqlalchemy.engine import Connection

from airflow_lineage_mapping.batches import batched
from airflow_lineage_mapping.config import Config
from airflow_lineage_mapping.event.access import Json
from airflow_lineage_mapping.ingest.files.relationships import manual
from airflow_lineage_mapping.ingest.files.relationships.asset_names import Assets, Identity
from airflow_lineage_mapping.ingest.files.relationships.rows import Row, to_csv
from airflow_lineage_mapping.ingest.files.relationships.stored_assets import stored_assets
from airflow_lineage_mapping.pipeline.state import Memory
from airflow_lineage_mapping.store import Store
from airflow_lineage_mapping.store.read import listings
from airflow_lineage_mapping.store.write.stored_state import StoredMemory

MAX_RECORDS = 10_000
# A spreadsheet cuts a cell at 32,767 characters.
_LONGEST_CELL = 30_000
_job_of = itemgetter("job_namespace", "job_name")


def csv_parts(store: Store, config: Config) -> Iterator[bytes]:
    """Files of at most 10,000 records. Rows of one Name stay together where they fit."""
    part: list[Row] = []
    with store.read() as connection, closing(StoredMemory(store)) as memory:
        assets = stored_assets(connection, config)
        for rows in _rows_by_name(connection, assets, memory):
            if len(part) + len(rows) > MAX_RECORDS and part:
                yield to_csv(part)
                part = []
            part += rows
    yield to_csv(part)


def _edges_by_job(
    connection: Connection, also: Iterable[Identity]
) -> Iterator[tuple[Identity, list[Json]]]:
    without_columns: dict[Identity, list[Json]] = defaultdict(list, {job: [] for job in also})
    for edge in listings.all_table_edges(connection):
        if edge["type"] is None:
            without_columns[_job_of(edge)].append(edge)
    for job, edges in groupby(listings.all_column_edges(connection), _job_of):
        yield job, [*edges, *without_columns.pop(job, ())]
    yield from without_columns.items()


def _rows_by_name(connection: Connection, assets: Assets, memory: Memory) -> Iterator[list[Row]]:
    taken: Counter[str] = Counter()
    bundles: dict[Identity, list[Json]] = defaultdict(list)
    for bundle in listings.all_bundles(connection):
        bundles[_job_of(bundle)].append(bundle)
    for (namespace, name), edges in _edges_by_job(connection, bundles):
        written = memory.get(manual.RELATIONSHIPS, name) if namespace == manual.NAMESPACE else None
        if (
            written
            and len(written) <= MAX_RECORDS
            and all(map(assets.knows, manual.datasets_in(written)))
        ):
            yield list(manual.rows_of(written, assets))
        else:
            yield from _rows_of_job(name, edges, assets, taken)
            for bundle in bundles.get((namespace, name), ()):
                yield _rows_of_bundle(bundle, assets, taken)


def _rows_of_bundle(bundle: Json, assets: Assets, taken: Counter[str]) -> list[Row]:
    """Many tables that each feed many others."""
    name = _own_name(bundle["job_name"], taken)
    sources, targets = (
        list(_in_cells(assets.spell(end, None) for end in bundle[side]))
        for side in ("sources", "targets")
    )
    description = bundle["job_description"] or ""
    return [Row(name, *cells, description=description) for cells in product(sources, targets)]


def _own_name(name: str, taken: Counter[str]) -> str:
    taken[name] += 1
    return f"{name} {taken[name]}" if taken[name] > 1 else name


def _rows_of_job(
    job: str, edges: list[Json], assets: Assets, taken: Counter[str]
) -> Iterator[list[Row]]:
    """A Name for each target dataset, and a row for each target column and kind of edge."""
    targets: dict[str, dict[tuple[str, ...], list[str]]] = defaultdict(lambda: defaultdict(list))
    for edge in edges:
        source, target = (
            assets.spell((edge[f"{end}_namespace"], edge[f"{end}_name"]), edge.get(f"{end}_column"))
            for end in ("source", "target")
        )
        rule = edge["type"] and manual.rule_of(edge["type"], edge["subtype"], edge["masking"])
        notes = (rule, edge.get("expression"), edge.get("job_description"))
        targets[edge["target_name"]][target, *(note or "" for note in notes)].append(source)
    for dataset, groups in targets.items():
        cells = [(part, key) for key, sources in groups.items() for part in _in_cells(sources)]
        for batch in batched(cells, MAX_RECORDS):
            name = _own_name(f"{job} to {dataset}", taken)
            yield [
                Row(name, sources, [target], rule, function, description)
                for sources, (target, rule, function, description) in batch
            ]


def _in_cells(values: Iterable[str]) -> Iterator[list[str]]:
    cell: list[str] = []
    length = 0
    for value in values:
        # After a backslash, the comma between two values would be read as part of the first.
        if cell and (length + len(value) > _LONGEST_CELL or cell[-1].endswith("\\")):
            yield cell
            cell, length = [], 0
        cell.append(value)
        length += len(value) + 1
    yield cell
