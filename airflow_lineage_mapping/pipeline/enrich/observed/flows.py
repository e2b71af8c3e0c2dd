"""Put a task's scripts, files and XComs on its event, joined by the rows that passed between them.

A written column without evidence is a gap. Its table then keeps an edge from what the task had read
and not used elsewhere, so that two independent copies are not crossed.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from airflow_lineage_mapping.event.access import Event, Json
from airflow_lineage_mapping.event.column_edge import Basis, ColumnEdge, read_edges, write_edges
from airflow_lineage_mapping.event.column_use import ColumnUse, add_use, read_use
from airflow_lineage_mapping.event.dataset_id import DatasetId
from airflow_lineage_mapping.event.gap import Gap
from airflow_lineage_mapping.event.observation import Observation, Outcome, Write
from airflow_lineage_mapping.pipeline.enrich.observed.origins import (
    NOWHERE,
    Origin,
    Origins,
    column_name,
    dataset_of,
    is_lasting,
    joined,
)
from airflow_lineage_mapping.pipeline.enrich.observed.scripts import (
    CALLS,
    FROM_PYTHON,
    MEMORY,
    Group,
    write_of,
)
from airflow_lineage_mapping.pipeline.enrich.sql.gaps import Problem
from airflow_lineage_mapping.pipeline.enrich.sql.tracer import Tracer, add_datasets
from airflow_lineage_mapping.pipeline.enrich.sql.tracing import Traced
from airflow_lineage_mapping.problems import some_of

Declared = Mapping[DatasetId, set[str]]

_NAMES_IN_A_MESSAGE = 8
_DECLARE = (
    "Name the sources in the task, with airflow_lineage_mapping.declare.columns(). If they are "
    'only copied from a query with a star or a join, "lineage-mapping scan" may be enough.'
)
_INTO_ROUTINE = "Rows that Python passed to a routine or prepared statement were not followed."
_ROWS_OFF = Gap(
    "The task read rows and wrote values, and following rows is turned off.",
    'Set "rows: true" under "observe".',
)
_ATTACHED = Gap(
    "A database in memory used tables that the task did not create, and their place is not known.",
    "Connect to the database that holds them.",
    hides_tables=True,
)


class Flows:
    def __init__(self, seen: Observation, groups: list[Group]) -> None:
        self._seen, self._groups = seen, groups
        self._origins = Origins(seen, groups)
        #: For each write and its target: the columns without evidence. None is an unnamed one.
        self._unexplained: dict[tuple[int, DatasetId], set[str | None]] = defaultdict(set)
        #: For each target: the reads that its edges came through.
        self._used: dict[DatasetId, set[int]] = defaultdict(set)
        self._gaps: list[Gap] = []
        self.are_unfollowed = "rows" not in seen.watched and _reads_and_writes(groups)
        self._sources = list(filter(self._origins.is_source, range(len(seen.reads))))

    def add_to(self, event: Event, tracer: Tracer) -> None:
        # Origins are read from the scripts' inputs, so those are cleared of our tables last.
        written = [
            one
            for place, write in enumerate(self._seen.writes)
            for one in self._output(place, write)
        ]
        for group in self._groups:
            for output in group.committed.outputs if group.committed else ():
                self._rejoin(output)
        for group in self._groups:
            if group.committed:
                tracer.add(self._cleared(group.committed))
            if group.is_new and group.read is not group.committed:
                tracer.add(self._cleared(_as_only_read(group.read, group.committed)))
        add_datasets(event, list(self._inputs()), written)

    def gaps(self, declared: Declared) -> list[Gap]:
        lacking: dict[DatasetId, set[str | None]] = defaultdict(set)
        for _, target, columns in self._still_unexplained(declared):
            lacking[target] |= columns
        self._gaps += [_ROWS_OFF] if self.are_unfollowed else []
        self._gaps += [] if declared else self._into_routines()
        return [*self._gaps, *(_no_evidence(*one) for one in lacking.items())]

    def suspects(self, declared: Declared) -> dict[DatasetId, set[DatasetId]]:
        """For each target: what it was written from, by evidence or for all we know."""
        reads: dict[DatasetId, set[int]] = defaultdict(set)
        for place, target, _ in self._still_unexplained(declared):
            reads[target].update(self._likely_reads(place, target))
        for target, used in self._used.items():
            reads[target] |= used
        tables = self._origins.tables
        return {
            target: {t for read in some for t in tables(read)} for target, some in reads.items()
        }

    def _still_unexplained(
        self, declared: Declared
    ) -> Iterator[tuple[int, DatasetId, set[str | None]]]:
        """Values that a task wrote before it had read anything have no source to miss."""
        for (place, target), columns in self._unexplained.items():
            known = declared.get(target, set())
            left = {one for one in columns if (one.lower() not in known if one else not known)}
            if left and self._may_have_source(self._seen.writes[place]):
                yield place, target, left

    def _may_have_source(self, write: Write) -> bool:
        """A file that may hold only settings is taken for a source of several rows, not of one."""
        before = write.reads_before[1]
        if self._sources and self._sources[0] < before:
            return True
        return write.is_bulk and any(read.file for read in self._seen.reads[:before])

    def _into_routines(self) -> Iterator[Gap]:
        """A routine's arguments are not traced to the columns that it writes."""
        for write in self._seen.writes:
            if write.statement is not None and write.is_bulk and self._may_have_source(write):
                statement = self._seen.statements[write.statement]
                if statement.outcome is Outcome.DONE and CALLS.match(statement.sql):
                    yield Gap(_INTO_ROUTINE, _DECLARE, statement.sql[:200])

    def _likely_reads(self, place: int, target: DatasetId) -> list[int]:
        first, last = self._seen.writes[place].reads_before
        earlier = [read for read in self._sources if read < last]
        elsewhere = {read for other, used in self._used.items() if other != target for read in used}
        unused = [read for read in earlier if read not in elsewhere]
        starts = (write.reads_before[0] for write in self._seen.writes)
        since = max((start for start in starts if start < first), default=0)
        recent = [read for read in unused if read >= since]
        return recent or ([] if self._used.get(target) else unused or earlier)

    def _rejoin(self, output: Json) -> None:
        target, edges = DatasetId.of(output), []
        for edge in read_edges(output):
            if (place := write_of(edge.source.name)) is None:
                edges += [_plain(edge)] if is_lasting(edge.source) else []
                continue
            origin = self._origins.through_python(edge)
            edges += self._noted(origin, target)
            is_value = edge.type == "DIRECT" or edge.subtype == "UNKNOWN_COLUMN"
            if is_value and not origin.is_known:
                self._unexplained[place, target].add(edge.target_column)
        write_edges(output, edges)

    def _output(self, place: int, write: Write) -> Iterator[Json]:
        if (target := dataset_of(write)) is None:
            return
        edges, unexplained = [], set() if write.columns else {None}
        for column, given in enumerate(write.columns):
            step = ColumnEdge(NOWHERE, "", target, column_name(write, column), subtype="IDENTITY")
            origin = self._origins.of_write(place, column, given)
            led = tuple(joined(edge, step) for edge in origin.edges)
            edges += self._noted(origin._replace(edges=led), target)
            unexplained |= set() if origin.is_known else {step.target_column}  # type: ignore[arg-type]
        has_sources = any(read < write.reads_before[1] for read in self._sources)
        if not edges and (write.incidental or (write.xcom and not has_sources)):
            return
        self._unexplained[place, target] |= unexplained
        output = target.reference()
        write_edges(output, edges)
        names = tuple(column_name(write, column) for column in range(len(write.columns)))
        add_use(output, "outputFacets", ColumnUse(names, partial=not names))
        yield output

    def _noted(self, origin: Origin, target: DatasetId) -> list[ColumnEdge]:
        """An origin's edges, and the first time that a read is used, what decided its rows."""
        edges = [_plain(edge) for edge in origin.edges]
        for read in origin.reads - self._used[target]:
            basis = edges[0].basis if edges else Basis.EQUAL_ROWS
            whole_table = {"target": target, "target_column": None, "basis": basis}
            edges += [_plain(e)._replace(**whole_table) for e in self._origins.deciding(read)]  # type: ignore[arg-type]
        self._used[target] |= origin.reads
        return edges

    def _inputs(self) -> Iterator[Json]:
        used = {read for reads in self._used.values() for read in reads}
        writes = any(self._used.values()) or any(self._unexplained.values())
        for place, read in enumerate(self._seen.reads):
            found = dataset_of(read)
            if found and (place in used or not (read.incidental or (read.xcom and not writes))):
                dataset = found.reference()
                # Which of its columns the task's code needs cannot be seen.
                add_use(dataset, "inputFacets", ColumnUse(star=True))
                yield dataset

    def _cleared(self, traced: Traced) -> Traced:
        """Without the tables that stand for Python's values."""
        found = [DatasetId.of(one) for one in (*traced.inputs, *traced.outputs)]
        if any(one.namespace == MEMORY and is_lasting(one._replace(namespace="")) for one in found):
            self._gaps.append(_ATTACHED)
        traced.inputs = [one for one in traced.inputs if is_lasting(DatasetId.of(one))]
        traced.outputs = [one for one in traced.outputs if is_lasting(DatasetId.of(one))]
        traced.problems = list(map(_plain_problem, traced.problems))
        return traced


def _as_only_read(traced: Traced, committed: Traced | None) -> Traced:
    """What was rolled back gives no edge, but would still fail without its columns."""
    changed = {
        traced.ids.get(name) for name, write in traced.lineage.writes.items() if write.change
    }
    changed.update(map(DatasetId.of, committed.outputs if committed else ()))
    undone = []
    for output in traced.outputs:
        if DatasetId.of(output) not in changed and (use := read_use(output, "outputFacets")):
            undone.append(dataset := DatasetId.of(output).reference())
            add_use(dataset, "inputFacets", use)
    traced.inputs, traced.outputs = [*traced.inputs, *undone], []
    return traced


def _plain(edge: ColumnEdge) -> ColumnEdge:
    if edge.expression and "(" in edge.expression:
        text = FROM_PYTHON.sub("?", edge.expression)
        return edge._replace(expression=None if "(SELECT r.p" in text else text)
    return edge


def _plain_problem(problem: Problem) -> Problem:
    statement = FROM_PYTHON.sub("?", problem.gap.statement or "").partition("(SELECT r.p")[0]
    error = {**problem.error, "task": statement} if "task" in problem.error else problem.error
    return Problem(replace(problem.gap, statement=statement or None), error)


def _reads_and_writes(groups: list[Group]) -> bool:
    statements = [one for group in groups if group.is_new for one in group.statements.values()]
    feeds = any(group.committed and group.committed.lineage.feeds for group in groups)
    return feeds and any(one.columns for one in statements)


def _no_evidence(target: DatasetId, columns: set[str | None]) -> Gap:
    names = sorted(filter(None, columns))
    some = some_of(names, _NAMES_IN_A_MESSAGE)
    what = f"{some} of {target.name}" if names else f"the columns of {target.name}"
    return Gap(f"Python wrote {what}, and nothing shows where the values came from.", _DECLARE)
