"""Impact, coverage, tags, changes and blind spots for an exported page, which cannot ask for them.

Of a part of the graph, each answer keeps the rows of that part's datasets and jobs. Blind spots are
kept whole, since an answer must not look more complete for having been exported.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from msgspec import structs
from sqlalchemy import or_, select

from airflow_lineage_mapping.event.access import Json, decode, identity
from airflow_lineage_mapping.queries import usage
from airflow_lineage_mapping.queries.blind_spots import among_users
from airflow_lineage_mapping.queries.context import QueryContext
from airflow_lineage_mapping.queries.impact import impact
from airflow_lineage_mapping.queries.routes import Reader
from airflow_lineage_mapping.queries.tagged import Tagged, tag_counts, tagged
from airflow_lineage_mapping.queries.verdicts import Impact
from airflow_lineage_mapping.store.db import keys
from airflow_lineage_mapping.store.db.statements import among, fetch
from airflow_lineage_mapping.store.db.tables import column_edges
from airflow_lineage_mapping.store.read.neighbourhood import BOTH_WAYS
from airflow_lineage_mapping.store.read.walk import ENDS, Node, end_of

#: Each is a query of its own, so they bound the time that an export takes.
MOST_IMPACTS = 200


@dataclass
class Answers:
    reader: Reader
    graph: Json
    assets: dict[str, Json]
    jobs: dict[str, Json]
    is_whole: bool

    def for_page(self) -> Json:
        return {
            "coverage": self._coverage(),
            "unused": self._unused(),
            "tagged": self._tagged(),
            "changes": self._changes(),
            "blind_spots": decode(self.reader.answer(_blind_spots, self._nodes)),
            "cut": decode(self.reader.answer(_cut, self._nodes, self.graph)),
        }

    def impacts(self, column: str | None) -> dict[str, Json]:
        """Of dropping each dataset and column, up to the limit. A part has those of its focus."""
        chosen = [
            self.assets[id_] for id_ in (self.assets if self.is_whole else self.graph["focus"])
        ]
        asked = [(one["id"], "") for one in chosen if not column]
        asked += [
            (one["id"], each["name"])
            for one in sorted(chosen, key=lambda one: len(one["columns"]))
            for each in one["columns"]
            if column in (None, each["name"])
        ]
        found: dict[str, Json] = defaultdict(dict)
        asked = asked[:MOST_IMPACTS] if len(chosen) <= MOST_IMPACTS else []
        answers = decode(self.reader.answer(_impacts, asked))
        for (id_, name), answer in zip(asked, answers, strict=True):
            inside = [row for row in answer["downstream"] if self._holds(row)]
            answer["truncated"] |= len(inside) < len(answer["downstream"])
            found[id_][name] = {**answer, "downstream": inside}
        return found

    @cached_property
    def _names(self) -> set[tuple[str, str]]:
        return {identity(one) for one in self.assets.values()}

    @cached_property
    def _nodes(self) -> list[Node]:
        return [
            (keys.parse_id(id_) or 0, column)
            for id_, one in self.assets.items()
            for column in (None, *(each["name"] for each in one["columns"]))
        ]

    def _holds(self, row: Json, end: str = "") -> bool:
        return self.is_whole or (row[f"{end}namespace"], row[f"{end}name"]) in self._names

    def _own_rows(self, answer: Json) -> Json:
        return {**answer, "rows": list(filter(self._holds, answer["rows"]))}

    def _unused(self) -> Json:
        answer = self._own_rows(self.reader.unused())
        named = {name for row in answer["rows"] for name in row["might_read"]}
        return {**answer, "blind_spots": [s for s in answer["blind_spots"] if s["name"] in named]}

    def _coverage(self) -> Json:
        answer: Json = self.reader.coverage()
        own = [job for job in answer["jobs"] if job["id"] in self.jobs]
        return answer if self.is_whole else {"jobs": own, "idle": None}

    def _tagged(self) -> Json:
        every = decode(self.reader.answer(_each_tag))
        return {tag: own for tag, one in every.items() if (own := self._own_rows(one))["rows"]}

    def _changes(self) -> Json:
        answer: Json = self.reader.changes()
        own = [
            one
            for one in answer["changes"]
            if self._holds(one) and (one["source_name"] is None or self._holds(one, "source_"))
        ]
        return {**answer, "changes": own}


def _impacts(context: QueryContext, asked: list[tuple[str, str]]) -> list[Impact]:
    return [impact(context, id_, column or None) for id_, column in asked]


def _each_tag(context: QueryContext) -> dict[str, Tagged]:
    return {tag: tagged(context, tag) for tag in tag_counts(context).tags}


def _blind_spots(context: QueryContext, nodes: list[Node]) -> Json:
    """For trails of tables and of columns: each blind spot, with the datasets that lead to it."""
    tables = usage.columns_by_table(node for node in nodes if node[1] is None)
    anywhere = {spot.id for spot in among_users(context, tables, ())}
    users, touched = usage.usages(context, tables), defaultdict(list)
    for one in users:
        way = "upstream" if one.writes else "downstream"
        touched[keys.public_id(one.job["key"]), way].append(keys.public_id(one.dataset_key))
    return {
        level: [
            {
                **structs.asdict(spot),
                **{way: touched[spot.id or "", way] for way in BOTH_WAYS},
                "anywhere": spot.id in anywhere,
            }
            for spot in among_users(context, trail, users)
        ]
        for level, trail in (("tables", tables), ("columns", usage.columns_by_table(nodes)))
    }


def _cut(
    context: QueryContext, nodes: list[Node], graph: Json
) -> dict[str, set[tuple[str, str | None]]]:
    """For each direction, the columns and tables whose lineage goes on outside the export."""
    ends = ("source", "source_column", "target", "target_column")
    held = {tuple(edge[end] for end in ends) for edge in graph["column_edges"]}
    found: dict[str, set[tuple[str, str | None]]] = {way: set() for way in ENDS}
    node_keys, edge = [keys.node_key(*node) for node in nodes], column_edges.c
    touching = or_(among(edge.source_node, node_keys), among(edge.target_node, node_keys))
    query = select(edge.source_key, edge.source_column, edge.target_key, edge.target_column)
    for row in fetch(context.connection, query.where(touching)):
        source, target = (
            (keys.public_id(k), c) for k, c in (end_of(row, e) for e in ENDS["downstream"])
        )
        if (*source, *target) not in held:
            found["downstream"].add(source)
            found["upstream"].add(target)
    found["downstream"] |= {
        (one["id"], None) for one in graph["datasets"] if one["more_downstream"]
    }
    return found
