"""Tags follow a column's value along direct edges.

A column has a tag of its own from ``lineage.yaml``, dbt or a producer's facet. One that is made
from it carries the tag too, marked if every path to it hashes or counts the value.
"""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Literal, NamedTuple

from sqlalchemy import select
from sqlalchemy.engine import Connection

from airflow_lineage_mapping.config.model import TagRule
from airflow_lineage_mapping.store.db.statements import Row, upsert
from airflow_lineage_mapping.store.db.tables import memory
from airflow_lineage_mapping.store.db.types import key_of
from airflow_lineage_mapping.store.read.definitions import definitions_of, stated_columns
from airflow_lineage_mapping.store.read.records import load_datasets
from airflow_lineage_mapping.store.read.viewer import Viewer
from airflow_lineage_mapping.store.read.walk import Node, end_of, walk

Mark = Literal["hashed", "counted"]
_STATED = key_of("column tags")
_COUNT = re.compile(r"count\w*\s*\(", re.IGNORECASE)


class Carried(NamedTuple):
    """How a column came by a tag."""

    mark: Mark | None = None
    #: The last edge of the shortest such path. None for a tag of its own.
    edge: Row | None = None


#: For each tag, the columns that carry it.
Carriers = dict[str, dict[Node, Carried]]


def note_column_tags(connection: Connection) -> None:
    upsert(connection, memory, [{"key": _STATED, "value": True, "expires_from": None}])


def any_are_stated(connection: Connection) -> bool:
    """Whether dbt or a producer has ever tagged a column. Delivery does no work for tags before."""
    return connection.scalar(select(memory.c.key).where(memory.c.key == _STATED)) is not None


def own_tags(
    connection: Connection,
    rules: Sequence[TagRule],
    tables: Mapping[int, Row],
    nodes: Iterable[Node],
) -> Iterator[tuple[str, Node]]:
    defined = definitions_of(connection, tables.values())
    stated = {
        (key, column.name.lower()): column.tags
        for key, row in tables.items()
        for column in stated_columns(row, defined.get(key))
        if column.tags
    }
    rules_of = {
        key: tuple(at for at, rule in enumerate(rules) if rule.covers(row["name"]))
        for key, row in tables.items()
    }

    @cache  # Many tables have the same rules, and columns of the same name.
    def given(places: tuple[int, ...], column: str) -> set[str]:
        return {rules[at].tag for at in places if rules[at].covers_column(column)}

    for key, column in nodes:
        if column and key in tables:
            tags = given(rules_of[key], column)
            for tag in tags.union(stated.get((key, column.lower()), ())) if stated else tags:
                yield tag, (key, column)


def spread(origins: Iterable[tuple[str, Node]], edges: Iterable[Row]) -> Carriers:
    leaving = defaultdict(list)
    for edge in edges:
        if edge["type"] == "DIRECT":
            leaving[end_of(edge, "source")].append(edge)
    carriers: Carriers = defaultdict(dict)
    for tag, node in origins:
        carriers[tag][node] = Carried()
    for found in carriers.values():
        # Paths that leave the value readable go first, so that none hides behind a hashed one.
        for passes_masks in (False, True):
            _spread_one(found, leaving, passes_masks)
    return carriers


def _spread_one(
    found: dict[Node, Carried], leaving: Mapping[Node, list[Row]], passes_masks: bool
) -> None:
    waiting = deque(found)
    while waiting:
        node = waiting.popleft()
        for edge in leaving.get(node, ()):
            target = end_of(edge, "target")
            if target not in found and (passes_masks or not edge["masking"]):
                found[target] = Carried(found[node].mark or _mark(edge), edge)
                waiting.append(target)


def _mark(edge: Row) -> Mark | None:
    if not edge["masking"]:
        return None
    is_count = edge["subtype"] == "AGGREGATION" or _COUNT.match(edge["expression"] or "")
    return "counted" if is_count else "hashed"


def tags_reaching(
    connection: Connection,
    viewer: Viewer,
    rules: Sequence[TagRule],
    nodes: Iterable[Node],
    more_edges: Iterable[Row] = (),
) -> Carriers:
    """Of these columns and all that they are made from. ``more_edges`` need not be in the graph."""
    done = walk(connection, viewer, nodes, "upstream", indirect=False)
    tables = load_datasets(connection, {key for key, _ in done.depths})
    return spread(own_tags(connection, rules, tables, done.depths), [*more_edges, *done.edges])
