"""Resolve what a script wrote or returned into edges from lasting tables, and report the gaps."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from sqlglot import exp

from airflow_lineage_mapping.sql import limits
from airflow_lineage_mapping.sql.context import Context
from airflow_lineage_mapping.sql.flow import (
    CONDITIONAL,
    JOIN,
    MASKED,
    STAR,
    Flow,
    Gap,
    Item,
    Leaf,
    Origin,
    Place,
    Relation,
    Resolver,
    Steps,
    Wildcard,
    flow_of,
    merged,
)
from airflow_lineage_mapping.sql.limits import Deadline, Exhausted
from airflow_lineage_mapping.sql.result import Edge, Result, ResultColumn, SqlProblem
from airflow_lineage_mapping.sql.tables import Load, Table
from airflow_lineage_mapping.sql.wording import is_item

_SUBTYPES = ["IDENTITY", "TRANSFORMATION", "AGGREGATION", ""] * 2
_SUBTYPES += ["CONDITIONAL", "WINDOW", "JOIN", "FILTER", "GROUP_BY", "SORT", "UNKNOWN_COLUMN"]
_UNKNOWN_COLUMN = len(_SUBTYPES) - 1

#: By target, then source, then subtype.
_Found = dict[tuple[str, bool, str, str, str, str], Edge]


def in_order(found: _Found) -> list[Edge]:
    return [found[key] for key in sorted(found)]


class Edges:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._deadline = Deadline()
        self._resolver = Resolver()
        self._descriptions: dict[int, str] = {}
        self._returned = 0
        self._lasting = {t.name for t in context.catalog.tables if not t.is_traced_through}
        self._has_partitions = any(table.parent for table in context.catalog.tables)
        self.found: _Found = {}
        #: Tables whose values reach an output.
        self.flowing: set[Table] = set()

    def add(self, table: Table) -> None:
        target = table.name
        for load in table.loads:
            self._check()
            for gap in self._collect(target, load, self.found):
                self._report(gap, load.place)
                if gap.values and load.column is None and gap is load.flow:
                    unplaced = load._replace(flow=merged(gap.values))
                    self._collect(target, unplaced, self.found, is_placed=False)

    def result(self, relation: Relation, place: Place) -> Result:
        columns = tuple(self._result_column(item, place) for item in relation.starred())
        return Result(place.statement, columns, self._sources(None, relation.rows, place)[0])

    def _result_column(self, item: Item, place: Place) -> ResultColumn:
        if isinstance(item, Wildcard):
            star = item.make(STAR)
            is_copy = type(star) is Origin and not star.table.is_traced_through and not item.doubt
            table = item.label if is_copy else None
            return ResultColumn(None, is_star=True, star_of=table, is_partial=not is_copy)
        edges, gaps = self._sources(item.name or "", flow_of(item), place)
        return ResultColumn(item.name or None, edges, is_partial=bool(gaps))

    def _sources(
        self, name: str | None, flow: Flow, place: Place
    ) -> tuple[tuple[Edge, ...], list[Gap]]:
        self._check()
        found: _Found = {}
        gaps = self._collect("", Load(name, flow, place), found)
        self._returned += len(found)
        return tuple(in_order(found)), gaps

    def _check(self) -> None:
        self._deadline.check()
        if len(self.found) + self._returned > limits.MAX_EDGES:
            raise Exhausted(f"The script has more than {limits.MAX_EDGES:,} edges.")

    def _report(self, gap: Gap, place: Place) -> None:
        statement, line, _ = gap.place or place
        tables = tuple(sorted(self._lasting.intersection(gap.lacks)))
        self._context.problems.append(
            SqlProblem(
                statement,
                line,
                gap.message,
                "columns",
                None,
                tables,
                "unknown_columns" if gap.lacks else "other",
            )
        )

    def _collect(
        self, target: str, load: Load, found: _Found, *, is_placed: bool = True
    ) -> list[Gap]:
        gaps = []
        filled, flow, place = load
        leaves = self._resolver.leaves(flow)
        for leaf, how, way in _with_parents(leaves, target) if self._has_partitions else leaves:
            if not isinstance(leaf, Origin):
                gaps.append(leaf)
                continue
            if not leaf.column or leaf.column == STAR:
                continue
            flows = how < CONDITIONAL
            if flows and target:
                self.flowing.add(leaf.table)
            masking = flows and how >= MASKED
            step = how if is_placed or how >= JOIN else _UNKNOWN_COLUMN
            column = filled if step < JOIN else None
            source, subtype = leaf.table.name, _SUBTYPES[step]
            key = (target, column is None, column or "", source, leaf.column, subtype)
            # An edge masks only if every path does.
            if key not in found or found[key].masking > masking:
                found[key] = Edge(
                    source,
                    leaf.column,
                    target,
                    column,
                    "DIRECT" if step < CONDITIONAL else "INDIRECT",
                    subtype,
                    masking,
                    (self._describe_all(way) if flows else self._describe(way[0]))
                    if how and way
                    else "",
                    place.definition,
                )
        return gaps

    def _describe_all(self, way: Steps) -> str:
        """``COALESCE(s.total, 0) <- SUM(revenue)``, as far as whole steps fit."""
        if len(way) == 1:
            return self._describe(way[0])
        text = ""
        for node in way:
            step = self._describe(node)
            if text and len(text) + len(step) + 4 > limits.MAX_DESCRIPTION_CHARS:
                break
            # The text of a subquery or a struct holds its own steps.
            if step not in text or (step and is_item(node)):
                text = f"{text} <- {step}" if text else step
        return text

    def _describe(self, node: exp.Expr | str) -> str:
        if isinstance(node, str):
            return str(node)  # JSON's encoder refuses a subclass
        if (text := self._descriptions.get(id(node))) is None:
            text = self._descriptions[id(node)] = self._context.grammar.describe(node)
        return text


def _with_parents(leaves: Iterable[Leaf], target: str) -> Iterator[Leaf]:
    """What is read from a partition may have been written to the whole table."""
    for leaf, how, way in leaves:
        yield leaf, how, way
        if isinstance(leaf, Gap) or not (leaf.column and leaf.table.parent):
            continue
        above = [table for table in leaf.table.ancestors() if table.may_have(leaf.column)]
        if above and all(table.name != target for table in above):
            yield Origin(above[-1], leaf.column, None), how, way
