"""Say which columns of lasting datasets lie behind each column that a task read or wrote."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from airflow_lineage_mapping.event.column_edge import Basis, ColumnEdge
from airflow_lineage_mapping.event.dataset_id import DatasetId, holds_files
from airflow_lineage_mapping.event.file_names import file_identity
from airflow_lineage_mapping.event.observation import XCOM_NAMESPACE, Link, Observation, Rows
from airflow_lineage_mapping.pipeline.enrich.observed.scripts import MEMORY, Group, write_of
from airflow_lineage_mapping.pipeline.enrich.sql.sql_text import SqlText
from airflow_lineage_mapping.sql import Edge
from airflow_lineage_mapping.sql.result import Result, ResultColumn

#: The target of an edge that has not been led anywhere yet.
NOWHERE = DatasetId("", ())
# Drivers and SQLAlchemy ask these about types and tables.
_CATALOG = re.compile(
    r"(?:^|\.)(?:(?:pg_catalog|information_schema)\.\w+|dual"
    r"|sqlite_(?:(?:temp_)?(?:master|schema)|sequence|stat\d)"
    r"|pg_(?:type|namespace|class|attribute|range|enum|tables|views|index|indexes|proc|stat_\w+))$",
    re.I,
)
# Elsewhere these are names like any other.
_OWN_CATALOG = re.compile(
    r"(?:mssql|mysql|oracle)://.*[ .]sys\.\w+$|oracle://.*[ .](?:all|user)_tab\w+$",
    re.I,
)
_STRENGTH = (None, "IDENTITY", "TRANSFORMATION", "AGGREGATION")


class Origin(NamedTuple):
    edges: tuple[ColumnEdge, ...] = ()
    #: Nothing is missing from ``edges``. A constant has none, and is known.
    is_known: bool = False
    #: The reads that the edges came through.
    reads: frozenset[int] = frozenset()

    def __or__(self, other: Origin) -> Origin:
        known = self.is_known and other.is_known
        return Origin(self.edges + other.edges, known, self.reads | other.reads)


def dataset_of(rows: Rows) -> DatasetId | None:
    if rows.xcom:
        # With multiple_outputs, each entry is an XCom under its own key as well.
        name = f"{rows.xcom.rpartition('.')[0]}.{rows.entry}" if rows.entry else rows.xcom
        return DatasetId.parse(XCOM_NAMESPACE, f"xcom.{name}")
    return file_identity(rows.file, None) if rows.file and not rows.is_temporary else None


def column_name(rows: Rows, column: int) -> str:
    return rows.columns[column] or f"column_{column + 1}"


def joined(first: ColumnEdge, then: ColumnEdge) -> ColumnEdge:
    """One edge for two steps, with the source of the first and the target of the second."""
    if "INDIRECT" in (first.type, then.type):
        kind, subtype = "INDIRECT", (then if then.type == "INDIRECT" else first).subtype
    else:
        kind, subtype = "DIRECT", max(first.subtype, then.subtype, key=_rank)
    bases = (first.basis, then.basis)
    basis = Basis.EQUAL_ROWS if Basis.EQUAL_ROWS in bases else Basis.TRANSFER
    if basis is Basis.EQUAL_ROWS and subtype == "IDENTITY":  # equal in a sample is not the same
        subtype = None
    expression = first.expression if then.subtype in (None, "IDENTITY") else None
    return then._replace(
        source=first.source,
        source_column=first.source_column,
        type=kind,
        subtype=subtype,
        masking=first.masking or then.masking,
        expression=expression,
        basis=basis,
    )


class Origins:
    def __init__(self, seen: Observation, groups: list[Group]) -> None:
        self._seen = seen
        self._groups = {place: group for group in groups for place in group.statements}
        self._files = {write.file: place for place, write in enumerate(seen.writes) if write.file}
        self._open: set[tuple[int, int]] = set()
        self._tables: dict[int, set[DatasetId]] = {}

    def is_source(self, place: int) -> bool:
        """A query of the catalog or the clock is no source, nor is a JSON file by itself."""
        read = self._seen.reads[place]
        if read.statement is None:
            return not (read.incidental and read.file)
        return bool(self.tables(place))

    def tables(self, place: int) -> set[DatasetId]:
        """The lasting datasets behind a read. Each temporary file asks for all earlier reads'."""
        if place not in self._tables:
            self._tables[place] = self._find_tables(place)
        return self._tables[place]

    def _find_tables(self, place: int) -> set[DatasetId]:
        read = self._seen.reads[place]
        if found := dataset_of(read):
            return set() if read.incidental else {found}
        if read.is_temporary and read.file in self._files:
            before = min(place, self._seen.writes[self._files[read.file]].reads_before[1])
            return {table for earlier in range(before) for table in self.tables(earlier)}
        if read.statement is None or (group := self._groups.get(read.statement)) is None:
            return set()
        text = SqlText(group.statements[read.statement].sql)
        named = {one for one in map(DatasetId.of, group.read.inputs) if text.names_table(one.parts)}
        behind = (e for n in range(len(read.columns)) for e in self.of_read(place, n).edges)
        return set(filter(is_lasting, named)) | {edge.source for edge in behind}

    def deciding(self, place: int) -> Iterator[ColumnEdge]:
        """What chose and ordered a read's rows."""
        statement = self._seen.reads[place].statement
        if statement is not None and (group := self._groups.get(statement)):
            for result in group.results.get(statement, ()):
                yield from self._lead(group, result.rows).edges

    def of_read(self, place: int, column: int) -> Origin:
        read = self._seen.reads[place]
        if column >= len(read.columns):
            return Origin()
        if found := dataset_of(read):
            edge = ColumnEdge(found, column_name(read, column), NOWHERE, None, subtype="IDENTITY")
            return Origin((edge,), True)
        if read.file in self._files:
            write = self._seen.writes[self._files[read.file]]
            name = read.columns[column]
            at = write.columns.index(name) if name and name in write.columns else column
            return self.of_write(self._files[read.file], at, name)
        if read.statement is None or (group := self._groups.get(read.statement)) is None:
            return Origin(is_known=read.statement is not None)
        origins = [
            self._of_result(group, result, read.columns, column)
            for result in group.results.get(read.statement, ())
        ]
        return _all_of(origins)

    def of_write(self, place: int, column: int, name: str | None) -> Origin:
        """``name`` is what the column is called where it was written."""
        if (place, column) in self._open:
            return Origin()
        self._open.add((place, column))
        write = self._seen.writes[place]
        links = [link for link in write.links if link.column == column]
        origin = _all_of([self._of_link(link, write, name) for link in links])
        self._open.remove((place, column))
        return origin._replace(is_known=False) if column in write.partly else origin

    def through_python(self, edge: ColumnEdge) -> Origin:
        """An edge of a script, led back through Python if it starts at a placeholder."""
        place = write_of(edge.source.name)
        if place is None:
            return Origin((edge,) if is_lasting(edge.source) else (), True)
        origin = self.of_write(place, int(edge.source_column[1:]), edge.target_column)
        return origin._replace(edges=tuple(joined(first, edge) for first in origin.edges))

    def _of_link(self, link: Link, write: Rows, name: str | None) -> Origin:
        origins = [self.of_read(*source) for source in link.sources]
        sources = {frozenset((e.source, e.source_column) for e in one.edges) for one in origins}
        if len(sources) > 1 or (
            link.counter and not self._is_namesake(link, origins[0], write, name)
        ):
            return Origin()
        step = ColumnEdge(NOWHERE, "", NOWHERE, None, subtype="IDENTITY", basis=link.basis)
        edges = tuple(joined(edge, step) for edge in origins[0].edges)
        reads = origins[0].reads.union(read for read, _ in link.sources)
        return Origin(edges, origins[0].is_known, reads)

    def _is_namesake(self, link: Link, origin: Origin, write: Rows, name: str | None) -> bool:
        """``id`` of ``customers`` may be written as ``id`` or as ``customer_id``."""
        place, column = link.sources[0]
        read = self._seen.reads[place]
        if not name:  # a row without names is taken for a copy if it has the same shape
            return column == link.column and len(read.columns) == len(write.columns)
        names = {read.columns[column]}
        for edge in origin.edges:
            entity = edge.source.parts[-1].lower().removesuffix("s")
            names |= {edge.source_column, f"{entity}_{edge.source_column}"}
        return name.lower() in map(str.lower, names)

    def _of_result(self, group: Group, result: Result, names: tuple[str, ...], at: int) -> Origin:
        column = _result_column(result.columns, names, at)
        if column is None:
            return Origin()
        if not column.is_star:
            origin = self._lead(group, column.edges, names[at])
            return origin._replace(is_known=origin.is_known and not column.is_partial)
        table = group.read.ids.get(column.star_of or "")
        if not (table and names[at] and is_lasting(table)):
            return Origin()
        return Origin((ColumnEdge(table, names[at], NOWHERE, None, subtype="IDENTITY"),), True)

    def _lead(self, group: Group, edges: Iterable[Edge], name: str | None = None) -> Origin:
        edges = list(edges)
        placed = group.read.edges_into(edges, NOWHERE, name)
        whole = Origin(is_known=len(placed) == len(edges))
        return _all_of([whole, *map(self.through_python, placed)])


def is_lasting(dataset: DatasetId) -> bool:
    """Whether it is the user's, and outlives the task."""
    is_ours = dataset.namespace == MEMORY or write_of(dataset.name) is not None
    is_catalog = _CATALOG.search(dataset.name) or _OWN_CATALOG.match(
        f"{dataset.namespace} {dataset.name}"
    )
    return not is_ours and (holds_files(dataset.namespace) or not is_catalog)


def _result_column(
    columns: tuple[ResultColumn, ...], names: tuple[str, ...], at: int
) -> ResultColumn | None:
    """The driver's names show how wide a star was, and whether a known table has changed since."""
    stars = [number for number, column in enumerate(columns) if column.is_star]
    if stars:
        from_end = len(names) - at
        if at < stars[0] or from_end < len(columns) - stars[-1]:
            return columns[at] if at < stars[0] else columns[-from_end]
        return columns[stars[0]] if len(stars) == 1 else None
    alike = [one for one in columns if one.name and one.name.lower() == names[at].lower()]
    if len(alike) == 1 and names.count(names[at]) == 1:
        return alike[0]
    is_stale = any(one.name and one.name.lower() not in map(str.lower, names) for one in columns)
    is_copy = len(columns) > at and [e.subtype for e in columns[at].edges] == ["IDENTITY"]
    if len(columns) != len(names) or (names[at] and is_stale and is_copy and not alike):
        return None
    return columns[at]


def _all_of(origins: list[Origin]) -> Origin:
    whole = Origin(is_known=bool(origins))
    for origin in origins:
        whole |= origin
    return whole


def _rank(subtype: str | None) -> int:
    return _STRENGTH.index(subtype) if subtype in _STRENGTH else 2
