"""The edges that follow from the reports of one run.

They add up. Where two describe the columns of one output, or the run's gaps, the later one counts.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

from msgspec.structs import replace

from airflow_lineage_mapping.event.column_edge import ColumnEdge
from airflow_lineage_mapping.event.column_use import ColumnUse
from airflow_lineage_mapping.event.dataset_id import DatasetId
from airflow_lineage_mapping.event.gap import Coverage
from airflow_lineage_mapping.store.write.reports import Output, Report

Ids = frozenset[DatasetId]

# More pairs of inputs and outputs than this are kept as a bundle, which costs their sum.
_MOST_PAIRS = 400


@dataclass
class Edges:
    columns: list[ColumnEdge] = field(default_factory=list)
    #: DIRECT if any value flows, INDIRECT if none does, None without column lineage.
    tables: dict[tuple[DatasetId, DatasetId], str | None] = field(default_factory=dict)
    #: Sources, and the targets that each of them feeds.
    bundles: dict[Ids, list[DatasetId]] = field(default_factory=dict)

    def into(self, targets: Collection[DatasetId]) -> Edges:
        bundles = {s: [t for t in fed if t in targets] for s, fed in self.bundles.items()}
        return Edges(
            [edge for edge in self.columns if edge.target in targets],
            {pair: type_ for pair, type_ in self.tables.items() if pair[1] in targets},
            {sources: fed for sources, fed in bundles.items() if fed},
        )

    def sources(self) -> set[DatasetId]:
        return {source for source, _ in self.tables}.union(*self.bundles)


class RunLineage:
    def __init__(self, reports: Iterable[Report]) -> None:
        """From the reports of one run, earliest first."""
        self.inputs: dict[DatasetId, ColumnUse | None] = {}
        self.outputs: dict[DatasetId, Output] = {}
        self.coverage: Coverage | None = None
        for report in reports:
            for position, name in enumerate(report.inputs):
                id_ = DatasetId.parse(*name)
                self.inputs[id_] = report.uses.get(position) or self.inputs.get(id_)
            for output in report.outputs:
                id_ = DatasetId.parse(output.namespace, output.name)
                earlier = self.outputs.get(id_)
                self.outputs[id_] = _updated(earlier, output) if earlier else output
            self.coverage = report.coverage

    @cached_property
    def edges(self) -> Edges:
        edges = Edges()
        sources = {id_: _add_stated(edges, id_, output) for id_, output in self.outputs.items()}
        fed = {id_: found for id_, found in sources.items() if not self.outputs[id_].dropped}
        is_alone = len(self.inputs) == len(fed) == 1
        read = frozenset(id_ for id_, use in self.inputs.items() if not (use and use.no_rows))
        for feeding, open_ in _unexplained(read, fed):
            # A `lineage` facet lists all of its output's sources.
            targets = [target for target in open_ if self.outputs[target].sources is None]
            if len(feeding) * len(targets) > max(_MOST_PAIRS, 2 * (len(feeding) + len(targets))):
                edges.bundles[feeding] = targets
                continue
            for source, target in product(feeding, targets):
                if source != target or is_alone:
                    edges.tables.setdefault((source, target), None)
        return edges


def _updated(earlier: Output, later: Output) -> Output:
    return replace(
        earlier if later.fields is None else later,
        sources=earlier.sources if later.sources is None else later.sources,
        dropped=earlier.dropped or later.dropped,
        use=later.use or earlier.use,
    )


def _add_stated(edges: Edges, target: DatasetId, output: Output) -> set[DatasetId] | None:
    """Add the edges that are stated, and give their sources. None when nothing is stated."""
    sources = {DatasetId.parse(*name) for name in output.sources or ()}
    for source in sources:
        edges.tables.setdefault((source, target), None)
    for edge in output.edges():
        edges.columns.append(edge)
        sources.add(edge.source)
        if edges.tables.get((edge.source, target)) != "DIRECT":
            edges.tables[edge.source, target] = edge.type
    return sources if sources or output.sources is not None else None


def _unexplained(
    inputs: Ids, outputs: dict[DatasetId, set[DatasetId] | None]
) -> Iterator[tuple[Ids, list[DatasetId]]]:
    """Join inputs to outputs only as far as column lineage leaves it open.

        INSERT INTO b SELECT x FROM a; INSERT INTO d SELECT x FROM c; DELETE FROM log

    gives no a -> d and nothing into log. But SQL says nothing of other systems: a file that the
    same task reads feeds every output, and one that it writes is fed by every input.
    """
    explained = {source for sources in outputs.values() for source in sources or ()}
    systems = {source.namespace for source in explained}
    systems.update(target.namespace for target, sources in outputs.items() if sources)
    loose = inputs - explained if explained else inputs
    foreign = frozenset(source for source in loose if source.namespace not in systems)
    # Equal sets become one object, or each lookup would compare all their members.
    same: dict[Ids, Ids] = {}
    inputs, loose, foreign = (same.setdefault(ids, ids) for ids in (inputs, loose, foreign))
    groups = defaultdict(list)
    for target, sources in outputs.items():
        if sources is None:
            groups[loose if target.namespace in systems else inputs].append(target)
        elif sources:
            groups[loose if len(outputs) == 1 else foreign].append(target)
    return iter(groups.items())
