"""Follow the graph from a dataset or column, with one query for each hop. Cycles end by themselves.

An influence on a whole table, such as a filter, touches each of its columns on the way up. On the
way down it touches the table, and from there every table that is made from it.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from sqlalchemy import null, select
from sqlalchemy.engine import Connection

from airflow_lineage_mapping.store.db.keys import node_key
from airflow_lineage_mapping.store.db.statements import Row, among, among_given, fetch
from airflow_lineage_mapping.store.db.tables import bundles, column_edges, jobs, runs, table_edges
from airflow_lineage_mapping.store.db.types import time_of
from airflow_lineage_mapping.store.read.records import Hop, Reached, dataset_names
from airflow_lineage_mapping.store.read.run_search import of_latest_run
from airflow_lineage_mapping.store.read.viewer import EVERYONE, Viewer

Direction = Literal["upstream", "downstream"]
#: A dataset's key and a column, or None for the whole table.
Node = tuple[int, str | None]

#: The end of an edge at which a walk enters it, and the one at which it leaves.
ENDS = {"upstream": ("target", "source"), "downstream": ("source", "target")}
_HOW = ("type", "subtype", "masking", "expression", "basis", "first_seen")
_OLD_DEFINITION = timedelta(days=7)


@dataclass
class Walk:
    direction: Direction
    depths: dict[Node, int]
    edges: list[Row] = field(default_factory=list)
    #: Edges that were not followed because they are indirect.
    passed_over: int = 0
    truncated: bool = False


def end_of(edge: Row, end: str) -> Node:
    return edge[f"{end}_key"], edge[f"{end}_column"]


def walk(
    connection: Connection,
    viewer: Viewer,
    start: Iterable[Node],
    direction: Direction,
    *,
    depth: int | None = None,
    indirect: bool | None = None,
    limit: int | None = None,
) -> Walk:
    """Unless told, indirect edges are followed from a table, and not from a column."""
    done = Walk(direction, dict.fromkeys(start, 0))
    frontier, distance = list(done.depths), 0
    if indirect is None:
        indirect = all(column is None for _, column in frontier)
    room = None if limit is None else limit + len(frontier)
    tables_asked: set[int] = set()
    crossed: set[tuple[int, int]] = set()
    while frontier and distance != depth and not done.truncated:
        edges = _edges_at(connection, viewer, frontier, direction, tables_asked)
        tables = [key for key, column in frontier if column is None]
        edges += across_bundles(connection, viewer, tables, direction, crossed)
        frontier, distance = [], distance + 1
        for edge in edges:
            far = end_of(edge, ENDS[direction][1])
            if edge["type"] == "INDIRECT" and not indirect:
                done.passed_over += 1
            elif far in done.depths:
                done.edges.append(edge)
            elif len(done.depths) == room:
                done.truncated = True
            else:
                done.depths[far] = distance
                frontier.append(far)
                done.edges.append(edge)
    return done


class _Hop(NamedTuple):
    """The statements for what lies at some ``keys``."""

    table_edges: Any
    column_edges: Any
    bundles: Any


@lru_cache(maxsize=64)
def _hop(viewer: Viewer, direction: str) -> _Hop:
    """On a long chain, building them for each hop would cost more than running them."""
    near, member = ENDS[direction][0], bundles.c

    def at(end: Any) -> tuple[Any, Any]:
        return among_given(end, "keys"), viewer.sees_job(end.table.c.job_key)

    no_columns = null().label("source_column"), null().label("target_column")
    return _Hop(
        select(table_edges, *no_columns).where(*at(table_edges.c[f"{near}_key"])),
        select(column_edges).where(*at(column_edges.c[f"{near}_node"])),
        select(member.job_key, member.bundle, member.dataset_key).where(
            *at(member.dataset_key), member.writes == (direction == "upstream")
        ),
    )


def _edges_at(
    connection: Connection,
    viewer: Viewer,
    frontier: list[Node],
    direction: Direction,
    tables_asked: set[int],
) -> list[Row]:
    hop, edges = _hop(viewer, direction), []
    if tables := [key for key, column in frontier if column is None]:
        edges += fetch(connection, hop.table_edges, keys=tables)
    if columns := [node for node in frontier if node[1] is not None]:
        whole = {key for key, _ in columns} - tables_asked if direction == "upstream" else set()
        tables_asked |= whole
        nodes = [*whole, *(node_key(*node) for node in columns)]
        edges += fetch(connection, hop.column_edges, keys=nodes)
    return edges


def across_bundles(
    connection: Connection,
    viewer: Viewer,
    tables: Collection[int],
    direction: str,
    crossed: set[tuple[int, int]],
) -> list[Row]:
    """One edge to each dataset on the far side of the bundles that have not been crossed yet."""
    member, is_up = bundles.c, direction == "upstream"
    near, far = (f"{end}_key" for end in ENDS[direction])
    entries = _hop(viewer, direction).bundles
    found = connection.execute(entries, {"keys": list(tables)}).all() if tables else ()
    entered = {(job, bundle): key for job, bundle, key in found}
    edges = []
    for job, bundle in entered.keys() - crossed:
        others = member.job_key == job, member.bundle == bundle, member.writes != is_up
        untyped = dict.fromkeys(("type", "source_column", "target_column"))
        edges += [
            {**row, **untyped, near: entered[job, bundle], far: row["dataset_key"]}
            for row in fetch(connection, select(bundles).where(*others))
        ]
    crossed.update(entered)
    return edges


def rows_of(connection: Connection, done: Walk) -> list[Reached]:
    """Everything that was reached, nearest first, each with the edges that lead to it."""
    names = dataset_names(connection, {key for key, _ in done.depths})
    makers = _makers(connection, {edge["job_key"] for edge in done.edges})
    bases = _bases(connection, done.edges)
    reached = {
        (key, column): Reached(*names[key], column, depth)
        for (key, column), depth in done.depths.items()
        if depth
    }
    near, far = ENDS[done.direction]
    for edge in done.edges:
        if row := reached.get(end_of(edge, far)):
            (key, column), job = end_of(edge, near), makers[edge["job_key"]]
            namespace, name = names[key]
            how = {
                "basis": bases.get((edge["job_key"], edge["source_key"], edge["target_key"])),
                **{part: edge[part] for part in _HOW if part in edge},
                "last_seen": edge["last_seen"] or job["succeeded_at"],
                "old_definition": old_definition(job, row.name, name),
                **job["health"],
            }
            row.via.append(Hop(namespace, name, column, job["namespace"], job["name"], **how))
    for row in reached.values():
        row.via.sort(key=lambda hop: (hop.name, hop.column or "", hop.job, hop.type or ""))
    return sorted(reached.values(), key=lambda r: (r.depth, r.namespace, r.name, r.column or ""))


def _makers(connection: Connection, job_keys: Collection[int]) -> dict[int, Row]:
    """Whoever may see a job's edges may see all its runs."""
    latest = of_latest_run(EVERYONE, runs.c.run_id).label("run_id")
    wanted = (jobs.c[name] for name in ("key", "namespace", "name", "details", "succeeded_at"))
    found = fetch(connection, select(*wanted, latest).where(among(jobs.c.key, job_keys)))
    query = select(runs.c.run_id, runs.c.status, runs.c.facts)
    query = query.where(among(runs.c.run_id, filter(None, (job["run_id"] for job in found))))
    ends = {id_: (status, facts.error) for id_, status, facts in connection.execute(query)}
    for job in found:
        status, error = ends.get(job["run_id"], (None, None))
        job["health"] = {"status": status, "error": error, "last_success": job["succeeded_at"]}
        job["health"]["owners"] = job["details"].owners
    return {job["key"]: job for job in found}


def _bases(connection: Connection, edges: list[Row]) -> dict[tuple[int, int, int], str]:
    """For each edge between tables, those of its column edges."""
    job_keys = {edge["job_key"] for edge in edges if edge["type"] and "basis" not in edge}
    edge = column_edges.c
    query = select(edge.job_key, edge.source_key, edge.target_key, edge.basis).distinct()
    rows = connection.execute(query.where(among(edge.job_key, job_keys))) if job_keys else ()
    found: dict[tuple[int, int, int], str] = {}
    for job, source, target, basis in sorted(rows):
        place = job, source, target
        found[place] = f"{found[place]}, {basis}" if place in found else basis
    return found


def old_definition(job: Row, *tables: str) -> datetime | None:
    if not (used := job["details"].definitions):
        return None
    times = [time_of(used[name]) for name in map(str.lower, tables) if name in used]
    is_old = times and job["succeeded_at"] and job["succeeded_at"] - min(times) > _OLD_DEFINITION
    return min(times) if is_old else None
