"""A bounded piece of the graph to draw, with counts of what lies beyond its rim."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import product
from operator import itemgetter
from typing import Any

from msgspec import Struct
from sqlalchemy import distinct, func, or_, select, true
from sqlalchemy.engine import Connection

from airflow_lineage_mapping.batches import batched
from airflow_lineage_mapping.store.db.hierarchy import job_family
from airflow_lineage_mapping.store.db.keys import node_key, public_id
from airflow_lineage_mapping.store.db.statements import Row, among, fetch, unindexed
from airflow_lineage_mapping.store.db.tables import (
    DEFINITION,
    bundles,
    column_edges,
    datasets,
    job_datasets,
    jobs,
    runs,
    table_edges,
)
from airflow_lineage_mapping.store.read.names import columns_of
from airflow_lineage_mapping.store.read.records import (
    JOB_HEADS,
    Column,
    Dataset,
    Job,
    dataset_fields,
    job_fields,
    load_datasets,
)
from airflow_lineage_mapping.store.read.run_search import of_latest_run
from airflow_lineage_mapping.store.read.viewer import Viewer
from airflow_lineage_mapping.store.read.walk import (
    ENDS,
    Direction,
    Node,
    across_bundles,
    end_of,
    old_definition,
    walk,
)

_SIGN = {"upstream": -1, "downstream": 1}
BOTH_WAYS: tuple[Direction, ...] = ("upstream", "downstream")
_MOST_PAIRS = 2500
_PLACE = itemgetter("job_key", "source_key", "target_key")


class GraphDataset(Dataset):
    depth: int
    more_upstream: int
    more_downstream: int
    column_count: int
    columns: list[Column]


class GraphJob(Job, kw_only=True):
    status: str | None
    inputs: list[str]
    outputs: list[str]
    #: By the id of a table whose definition was over a week old: when that was last confirmed.
    old_definitions: dict[str, datetime]


class TableEdge(Struct):
    source: str
    target: str
    job: str
    type: str | None


class ColumnEdge(Struct):
    source: str
    source_column: str
    target: str
    target_column: str | None
    job: str
    type: str
    subtype: str | None
    masking: bool
    expression: str | None
    basis: str


class Bundle(Struct):
    """Each source feeds each target. If they are many, `edges` has only enough to join them."""

    job: str
    sources: list[str]
    targets: list[str]


class PathDataset(Dataset):
    depth: int


class Undrawn(Struct):
    """The part of a column's path that lies beyond the limit."""

    datasets: list[PathDataset]
    column_edges: list[ColumnEdge]
    jobs: list[GraphJob]


class Graph(Struct):
    focus: list[str]
    datasets: list[GraphDataset]
    jobs: list[GraphJob]
    edges: list[TableEdge]
    column_edges: list[ColumnEdge]
    bundles: list[Bundle]
    truncated: bool
    undrawn: Undrawn


@dataclass
class Neighbourhood:
    """Choose datasets with one of the first three methods, then call :meth:`graph`."""

    connection: Connection
    viewer: Viewer
    limit: int | None
    indirect: bool = True
    #: What was passed in each direction, drawn or not.
    trails: dict[Direction, Collection[Node]] = field(default_factory=dict)
    _focus: list[int] = field(default_factory=list)
    _depths: dict[int, int] = field(default_factory=dict)
    _path: list[Row] | None = None
    _path_depths: dict[int, int] = field(default_factory=dict)
    _truncated: bool = False

    def everything(self) -> None:
        """The whole graph. If that is too large: what is connected to the latest events."""
        query = select(datasets.c.key).where(self.viewer.lists_dataset(datasets.c.key))
        query = query.order_by(datasets.c.last_event_id.desc()).limit(self.limit and self.limit + 1)
        recent = self.connection.scalars(query).all()
        if self.limit is None or len(recent) <= self.limit:
            self._admit(recent, 0)
        else:
            self._connected_to(recent)
        self.trails = dict.fromkeys(BOTH_WAYS, _tables(self._depths))

    def _connected_to(self, recent: Sequence[int]) -> None:
        for batch in batched(recent, 10):
            frontier = self._admit(batch, 0)
            while frontier and not self._truncated:
                near = [key for way in ENDS for key in self._neighbours(frontier, way)]
                frontier = self._admit(near, 0)

    def around(self, focus: Iterable[int], directions: Sequence[Direction], depth: int) -> None:
        self._focus = self._admit(focus, 0)
        frontiers = dict.fromkeys(directions, self._focus)
        seen = {direction: set(self._focus) for direction in directions}
        for distance in range(1, depth + 1):
            for turn, direction in enumerate(directions):
                near = set(self._neighbours(frontiers[direction], direction)) - seen[direction]
                seen[direction] |= near
                # A table with thousands of sources must leave room for those made from it.
                self._admit(sorted(near), distance * _SIGN[direction], len(directions) - turn)
                frontiers[direction] = [key for key in near if key in self._depths]
            if not any(frontiers.values()):
                break
        self.trails = {way: _tables(keys & self._depths.keys()) for way, keys in seen.items()}

    def along(self, column: Node, directions: Sequence[Direction], depth: int) -> None:
        self._focus = self._admit([column[0]], 0)
        found: list[tuple[int, int, int]] = []
        path: dict[tuple[int, int], Row] = {}
        for way in directions:
            bounds: Row = {"depth": depth, "indirect": self.indirect}
            done = walk(self.connection, self.viewer, [column], way, **bounds)
            self.trails[way] = done.depths
            found += [(far, _SIGN[way], key) for (key, _), far in done.depths.items()]
            path |= {(e["job_key"], e["key"]): e for e in done.edges if "key" in e}
        for distance, sign, key in sorted(found):
            self._admit([key], self._path_depths.setdefault(key, distance * sign))
        self._path = list(path.values())

    def graph(self, *, with_columns: bool = False) -> Graph:
        rows = load_datasets(self.connection, self._depths)
        columns = columns_of(self.connection, self.viewer, rows.values())
        edge = table_edges.c
        inside = among(edge.target_key, rows), among(unindexed(edge.source_key), rows)
        edges = fetch(self.connection, select(table_edges).where(*inside, *self._followed()))
        up, down = (self._beyond(edges, direction) for direction in ENDS)
        wide = self._bundles(up, down)
        edges += [edge for (job, _), ends in wide.items() for edge in _pairs(job, *ends)]
        edges = sorted({_PLACE(edge): edge for edge in reversed(edges)}.values(), key=_PLACE)
        with_edges = {edge["job_key"] for edge in edges}
        detailed = self._path
        if detailed is None and with_columns:
            detailed = column_edges_into(self.connection, self.viewer, columns)
        shown = [
            GraphDataset(
                **dataset_fields(rows[key]),
                depth=depth,
                more_upstream=up[key],
                more_downstream=down[key],
                column_count=len(columns[key]),
                columns=[] if detailed is None else columns[key],
            )
            for key, depth in self._depths.items()
        ]
        return Graph(
            focus=[public_id(key) for key in self._focus],
            datasets=sorted(shown, key=lambda one: (one.depth, one.namespace, one.name)),
            jobs=self._jobs(with_edges, self._lone_jobs(), rows),
            edges=[TableEdge(**_ids(edge), type=edge["type"]) for edge in edges],
            column_edges=[column_edge(edge) for edge in detailed or () if self._holds(edge)],
            bundles=[
                Bundle(public_id(job), [*map(public_id, sources)], [*map(public_id, targets)])
                for (job, _), (sources, targets) in wide.items()
                if sources and targets
            ],
            truncated=self._truncated,
            undrawn=self._undrawn(rows, with_edges),
        )

    def _undrawn(self, drawn: dict[int, Row], drawn_jobs: set[int]) -> Undrawn:
        rows = load_datasets(self.connection, self._path_depths.keys() - drawn.keys())
        edges = [edge for edge in self._path or () if not self._holds(edge)]
        makers = {edge["job_key"] for edge in edges} - drawn_jobs
        return Undrawn(
            [PathDataset(**dataset_fields(r), depth=self._path_depths[k]) for k, r in rows.items()],
            [column_edge(edge) for edge in edges],
            self._jobs(makers, (), drawn | rows) if makers else [],
        )

    def _admit(self, keys: Iterable[int], depth: int, share: int = 1) -> list[int]:
        new = [key for key in dict.fromkeys(keys) if key not in self._depths]
        if self.limit is not None:
            room = -(-(self.limit - len(self._depths)) // share)
            self._truncated |= len(new) > room
            new = new[:room]
        self._depths.update(dict.fromkeys(new, depth))
        return new

    def _holds(self, edge: Row) -> bool:
        inside = all(end_of(edge, end)[0] in self._depths for end in ("source", "target"))
        return inside and (self.indirect or edge["type"] != "INDIRECT")

    def _followed(self) -> tuple[Any, Any]:
        edge = table_edges.c
        direct = true() if self.indirect else or_(edge.type.is_(None), edge.type != "INDIRECT")
        return self.viewer.sees_job(edge.job_key), direct

    def _neighbours(self, keys: Collection[int], direction: str) -> Sequence[int]:
        near, far = (table_edges.c[f"{end}_key"] for end in ENDS[direction])
        query = select(far).where(among(near, keys), *self._followed())
        wide = across_bundles(self.connection, self.viewer, keys, direction, set())
        found = self.connection.scalars(query).all() if keys else []
        return [*found, *(edge["dataset_key"] for edge in wide)]

    def _bundles(
        self, up: Counter[int], down: Counter[int]
    ) -> dict[tuple[int, int], tuple[list[int], list[int]]]:
        """The shown sources and targets of each bundle. The others are added to the counts."""
        member = bundles.c
        touching = select(member.job_key).where(
            among(member.dataset_key, self._depths), self.viewer.sees_job(member.job_key)
        )
        query = select(member.job_key, member.bundle, member.writes, member.dataset_key)
        shown: dict[tuple[int, int], tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        hidden: Counter[tuple[int, int, bool]] = Counter()
        for job, bundle, writes, key in self.connection.execute(
            query.where(member.job_key.in_(touching))
        ):
            if key in self._depths:
                shown[job, bundle][writes].append(key)
            else:
                hidden[job, bundle, writes] += 1
        for place, (sources, targets) in shown.items():
            down.update(dict.fromkeys(sources, hidden[*place, True]))
            up.update(dict.fromkeys(targets, hidden[*place, False]))
        return shown

    def _beyond(self, shown: list[Row], direction: str) -> Counter[int]:
        """How many neighbours on one side each dataset has that are not shown."""
        near, far = (f"{end}_key" for end in ENDS[direction])
        edge = table_edges.c
        query = select(edge[near], func.count(distinct(edge[far]))).group_by(edge[near])
        query = query.where(among(edge[near], self._depths), *self._followed())
        total = Counter({key: count for key, count in self.connection.execute(query)})  # noqa: C416
        return total - Counter(key for key, _ in {(one[near], one[far]) for one in shown})

    def _lone_jobs(self) -> Sequence[int]:
        """Those that only read or only write a dataset that is shown."""
        use = job_datasets.c
        an_edge = select(table_edges.c.job_key).where(table_edges.c.job_key == use.job_key)
        lone = select(use.job_key).where(
            among(use.dataset_key, self._depths),
            use.state.is_(None),
            ~an_edge.exists(),
            ~select(bundles.c.job_key).where(bundles.c.job_key == use.job_key).exists(),
            self.viewer.sees_job(use.job_key),
        )
        return self.connection.scalars(lone.distinct().limit(self.limit)).all()

    def _jobs(
        self, with_edges: set[int], lone: Iterable[int], shown: dict[int, Row]
    ) -> list[GraphJob]:
        use, wanted = job_datasets.c, with_edges.union(lone)
        uses = defaultdict(list)
        inside = among(use.job_key, wanted), among(unindexed(use.dataset_key), shown)
        used = select(use.job_key, use.dataset_key, use.writes).where(*inside, use.state.is_(None))
        for job, dataset, writes in self.connection.execute(used):
            uses[job, writes].append(shown[dataset])
        latest = of_latest_run(self.viewer, runs.c.status).label("status")
        query = JOB_HEADS.add_columns(jobs.c.details, jobs.c.succeeded_at, latest)
        found = [
            _graph_job(row, uses[row["key"], False], uses[row["key"], True])
            for row in fetch(self.connection, query.where(among(jobs.c.key, wanted)))
            if row["key"] in with_edges or row["kind"] != DEFINITION
        ]
        return sorted(found, key=lambda job: (job.namespace, job.name))


def _tables(keys: Iterable[int]) -> list[Node]:
    return [(key, None) for key in keys]


def _graph_job(job: Row, inputs: list[Row], outputs: list[Row]) -> GraphJob:
    times = {one["key"]: old_definition(job, one["name"]) for one in (*inputs, *outputs)}
    return GraphJob(
        **job_fields(job),
        status=job["status"],
        inputs=[public_id(one["key"]) for one in inputs],
        outputs=[public_id(one["key"]) for one in outputs],
        old_definitions={public_id(key): time for key, time in times.items() if time},
    )


def _pairs(job: int, sources: list[int], targets: list[int]) -> list[Row]:
    pairs: Iterable[tuple[int, int]] = product(sources, targets)
    if len(sources) * len(targets) > _MOST_PAIRS:
        pairs = [*product(sources, targets[:1]), *product(sources[:1], targets[1:])]
    return [
        {"job_key": job, "source_key": source, "target_key": target, "type": None}
        for source, target in pairs
        if source != target
    ]


def datasets_of_jobs(connection: Connection, viewer: Viewer, chosen: Iterable[int]) -> list[int]:
    """What these jobs and those under them read and write."""
    use = job_datasets.c
    own = among(use.job_key, job_family(connection, chosen)), use.state.is_(None)
    query = select(use.dataset_key).where(*own, viewer.sees_job(use.job_key))
    return sorted(set(connection.scalars(query)))


def column_edges_into(
    connection: Connection, viewer: Viewer, columns: dict[int, list[Column]]
) -> list[Row]:
    nodes = [node_key(key, column.name) for key, known in columns.items() for column in known]
    edge = column_edges.c
    into = among(edge.target_node, [*columns, *nodes])
    found = fetch(connection, select(column_edges).where(into, viewer.sees_job(edge.job_key)))
    return sorted(found, key=lambda one: (one["job_key"], one["number"]))


def column_edge(edge: Row) -> ColumnEdge:
    plain = ("source_column", "target_column", "type", "subtype", "masking", "expression", "basis")
    return ColumnEdge(**_ids(edge), **{name: edge[name] for name in plain})


def _ids(edge: Row) -> Row:
    return {name: public_id(edge[f"{name}_key"]) for name in ("source", "target", "job")}
