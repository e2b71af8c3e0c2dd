"""A job's lineage as rows, and the writing of those that differ from what is stored."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any

from sqlalchemy import Table, bindparam, select
from sqlalchemy.engine import Connection

from airflow_lineage_mapping.event.column_edge import ColumnEdge
from airflow_lineage_mapping.event.dataset_id import DatasetId
from airflow_lineage_mapping.store.db.keys import node_key
from airflow_lineage_mapping.store.db.statements import (
    Row,
    among,
    fetch,
    insert,
    insert_missing,
    upsert,
)
from airflow_lineage_mapping.store.db.tables import (
    ATTEMPTED,
    DROPPED,
    bundles,
    column_edges,
    job_datasets,
    table_edges,
    terms,
)
from airflow_lineage_mapping.store.db.terms import term_rows
from airflow_lineage_mapping.store.db.types import key_of
from airflow_lineage_mapping.store.write.layers import Part, joined_use

EDGES = (table_edges, bundles, column_edges)
TABLES = (job_datasets, *EDGES)
#: By table and primary key.
Rows = dict[Table, dict[Any, Row]]
Keys = Mapping[DatasetId, int]

_PLACE = {table: itemgetter(*table.primary_key.columns.keys()) for table in TABLES}
_ENDS = ("dataset_key", "source_key", "target_key", "source_node", "target_node")


def no_rows() -> Rows:
    return {table: {} for table in TABLES}


def ends_of(row: Row) -> Iterator[int]:
    """The datasets and columns that a row names."""
    return (row[end] for end in _ENDS if end in row)


def target_of(row: Row) -> int | None:
    return row.get("target_key") or (row["dataset_key"] if row["writes"] else None)


def add_part(rows: Rows, job: int, part: Part, key: Keys) -> None:
    """Add what the rows lack. So the latest part must come first."""
    common = {
        "job_key": job,
        "first_seen": part.at,
        "last_seen": None if part.is_latest else part.at,
    }
    add_uses(rows, common, part, key, None)
    pairs = rows[table_edges]
    for (source, target), type_ in part.edges.tables.items():
        new = {**common, "source_key": key[source], "target_key": key[target], "type": type_}
        row = pairs.setdefault((job, key[source], key[target]), new)
        if type_ and row["type"] != "DIRECT":
            row["type"] = type_
    for sources, targets in part.edges.bundles.items():
        bundle = key_of(sorted(key[source] for source in sources))
        for writes, ids in ((False, sources), (True, targets)):
            for id_ in ids:
                new = {**common, "bundle": bundle, "writes": writes, "dataset_key": key[id_]}
                rows[bundles].setdefault((job, bundle, writes, key[id_]), new)
    for new in _column_rows(common, part, key, len(rows[column_edges])):
        rows[column_edges].setdefault((job, new["key"]), new)["masking"] &= new["masking"]


def add_attempt(rows: Rows, job: int, part: Part, key: Keys) -> None:
    common = {"job_key": job, "first_seen": part.at, "last_seen": None}
    add_uses(rows, common, part, key, ATTEMPTED)


def add_uses(rows: Rows, common: Row, part: Part, key: Keys, state: str | None) -> None:
    for writes, uses in ((False, part.inputs), (True, part.outputs)):
        for id_, use in uses.items():
            new = {**common, "dataset_key": key[id_], "writes": writes, "use": use, "state": state}
            row = rows[job_datasets].setdefault((common["job_key"], key[id_], writes), new)
            # A run that failed early says little, which is no reason to doubt the others.
            if use or not state:
                row["use"] = joined_use(row["use"], use)


def _column_rows(common: Row, part: Part, key: Keys, start: int) -> Iterator[Row]:
    for number, edge in enumerate(part.edges.columns, start):
        source, target = key[edge.source], key[edge.target]
        nodes = node_key(source, edge.source_column), node_key(target, edge.target_column)
        yield {
            **common,
            "key": key_of(*nodes, edge.type, edge.subtype),
            "number": number,
            "source_key": source,
            "source_node": nodes[0],
            "source_column": edge.source_column,
            "target_key": target,
            "target_node": nodes[1],
            "target_column": edge.target_column,
            "type": edge.type,
            "subtype": edge.subtype,
            "masking": edge.masking,
            "expression": edge.expression,
            "basis": edge.basis.value,
        }


def leave_out(rows: Rows, dropped: Collection[int]) -> None:
    """Take out the edges of these nodes. The job's use of them stays known."""
    for row in rows[job_datasets].values():
        if row["dataset_key"] in dropped:
            row["state"] = DROPPED
    for table in EDGES:
        rows[table] = {
            place: row
            for place, row in rows[table].items()
            if not any(end in dropped for end in ends_of(row))
        }


def load(connection: Connection, job_keys: Collection[int]) -> dict[int, Rows]:
    found: dict[int, Rows] = defaultdict(no_rows)
    for table in TABLES if job_keys else ():
        for row in fetch(connection, select(table).where(among(table.c.job_key, job_keys))):
            found[row["job_key"]][table][_PLACE[table](row)] = row
    return found


def replace(connection: Connection, changes: Collection[tuple[Rows, Rows]]) -> None:
    """Turn each job's stored rows into its new ones."""
    for table in TABLES:
        gone, added, changed = [], [], []
        for before, after in ((one[table], other[table]) for one, other in changes):
            gone += [row for place, row in before.items() if place not in after]
            added += [row for place, row in after.items() if place not in before]
            changed += [row for place, row in after.items() if before.get(place, row) != row]
        _delete(connection, table, gone)
        insert(connection, table, added)
        upsert(connection, table, changed)
        if table is column_edges:
            _add_terms(connection, added)


def reword(connection: Connection, edges: Mapping[int, Sequence[ColumnEdge]]) -> None:
    """By job: the very edges that its rows were made from, but with new expressions."""
    edge = column_edges.c
    query = select(edge.job_key, edge.key, edge.number, edge.expression)
    stored = connection.execute(query.where(among(edge.job_key, edges))).all() if edges else ()
    changed = [
        {"job": job, "edge": key, "expression": new}
        for job, key, number, old in stored
        if (new := edges[job][number].expression) != old
    ]
    if changed:
        same = edge.job_key == bindparam("job"), edge.key == bindparam("edge")
        connection.execute(column_edges.update().where(*same), changed)


def extend(connection: Connection, job: int, rows: Rows) -> None:
    """Add to a job's rows without reading them all."""
    uses, use = rows[job_datasets], job_datasets.c
    same = use.job_key == job, among(use.dataset_key, {row["dataset_key"] for row in uses.values()})
    for stored in fetch(connection, select(job_datasets).where(*same)):
        if row := uses.get(_PLACE[job_datasets](stored)):
            row.update(use=joined_use(stored["use"], row["use"]), first_seen=stored["first_seen"])
            if row["state"] == ATTEMPTED:
                row.update(state=stored["state"], last_seen=stored["last_seen"])
    upsert(connection, job_datasets, list(uses.values()))
    for table in EDGES:
        insert_missing(connection, table, list(rows[table].values()))
    _add_terms(connection, rows[column_edges].values())


def _delete(connection: Connection, table: Table, rows: list[Row]) -> None:
    if rows:
        place = table.primary_key.columns
        statement = table.delete().where(*(column == bindparam(column.name) for column in place))
        connection.execute(statement, [{c.name: row[c.name] for c in place} for row in rows])


def _add_terms(connection: Connection, edges: Iterable[Row]) -> None:
    ends = {(e[f"{end}_key"], e[f"{end}_column"]) for e in edges for end in ("source", "target")}
    named = [row for at, name in ends if name for row in term_rows("column", at, name)]
    insert_missing(connection, terms, named)
