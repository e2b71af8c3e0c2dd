"""Trace one script and put its lineage on its datasets."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Iterable, Sequence
from copy import copy

from msgspec.structs import replace

from airflow_lineage_mapping.definitions.record import Family
from airflow_lineage_mapping.event.access import Json, facet
from airflow_lineage_mapping.event.column_edge import COLUMN_LINEAGE, Basis, ColumnEdge, write_edges
from airflow_lineage_mapping.event.column_use import ColumnUse, Side, add_use
from airflow_lineage_mapping.event.dataset_id import DatasetId
from airflow_lineage_mapping.event.facets import set_facet
from airflow_lineage_mapping.event.gap import Gap
from airflow_lineage_mapping.pipeline.enrich.sql import search_path
from airflow_lineage_mapping.pipeline.enrich.sql.analysis import Analyses, ColumnsOf
from airflow_lineage_mapping.pipeline.enrich.sql.correction import Correction
from airflow_lineage_mapping.pipeline.enrich.sql.gaps import (
    Problem,
    of_statements,
    on_search_path,
    unplaced,
)
from airflow_lineage_mapping.pipeline.enrich.sql.script import Origin, Script
from airflow_lineage_mapping.pipeline.enrich.sql.sql_text import read_text
from airflow_lineage_mapping.pipeline.enrich.sql.table_names import Tables, table_of
from airflow_lineage_mapping.pipeline.state import Memory
from airflow_lineage_mapping.sql import Edge, Lineage, Write

_NAME_OR_BLANK = re.compile(r"""("[^"]*"|`[^`]*`|'[^']+')|''|(?<![\w.$])0(?![\w.])""")


def trace(script: Script, analyses: Analyses, memory: Memory) -> Traced:
    """Changes the script's datasets in place."""
    script = replace(script, connection=search_path.with_roles_path(script.connection, memory))
    tables = Tables(script, memory)
    lineage = _analyse(script, tables, analyses)
    if any(problem.routine for problem in lineage.problems):
        harmless = search_path.built_ins(script.connection, memory)
        users = {table_of(name) for family, name in tables.recalled if family is Family.ROUTINE}
        problems = [p for p in lineage.problems if not _is_built_in(p.routine, harmless, users)]
        lineage = dataclasses.replace(lineage, problems=problems)
    return Traced(script, lineage, tables)


def _is_built_in(routine: str | None, listed: set[str], users: set[str]) -> bool:
    """A name that a scan did not list at all may be that of a routine made since."""
    return routine is not None and routine.lower() in listed and table_of(routine) not in users


def _analyse(script: Script, tables: Tables, analyses: Analyses) -> Lineage:
    def run(target: str | None, columns: ColumnsOf, own: list[str] | None = None) -> Lineage:
        def but_target(name: str) -> Sequence[str] | None:
            # The SELECT names a filled table's columns, whatever their order in the table.
            filled = target and tables.listed(name) is tables.listed(target)
            return own if filled and script.origin is not Origin.DEFINITION else columns(name)

        return analyses.of(script.sql, script.connection, target, but_target, tables)

    target = script.target
    if target and read_text(script.sql).may_write and (lineage := run(None, tables.columns)).writes:
        target = None
    else:
        lineage = run(target, tables.columns)
        if script.origin is Origin.MANIFEST and lineage.problems and lineage.target_columns:
            # An incremental model reads its own table, which has the columns of its query.
            again = run(target, tables.columns, lineage.target_columns)
            lineage = min(lineage, again, key=lambda one: len(one.problems))
    if not (tables.doubted and any(problem.kind == "columns" for problem in lineage.problems)):
        return lineage
    # A column that an old or partial list lacks is a gap, where no list at all may settle it.
    plain = run(target, tables.stated_columns)
    same_tables = (plain.inputs, plain.outputs) == (lineage.inputs, lineage.outputs)
    if same_tables and len(plain.edges) > len(lineage.edges):
        tables.forget_doubted()
        return plain
    return lineage


class Traced:
    """A script's lineage, in an event's terms."""

    def __init__(self, script: Script, lineage: Lineage, tables: Tables) -> None:
        self.script = script
        #: In the terms of the SQL, with its ``results`` and ``feeds``. Do not change it.
        self.lineage = lineage
        self._doubtful = search_path.guessed(script, lineage, tables)
        # People put the schema that they write to first, so such a table keeps its edges.
        guessed = self._doubtful - lineage.guessed.intersection(lineage.outputs)
        #: The dataset of each name in ``lineage``. A name that has none is in ``gaps``.
        self.ids = tables.identities(lineage, but=guessed)
        #: Whether every statement was read, so that no table can be missing for that reason.
        self.understood = all(problem.kind == "columns" for problem in lineage.problems)
        self.recalled = tables.recalled
        self.spell: Callable[[DatasetId, str], str] = tables.spell
        #: Datasets as an event lists them, with their edges and their use of columns.
        self.inputs, self.outputs = script.inputs, script.outputs
        self.problems = self._problems()
        if script.origin is Origin.ENGINE:
            self._add_edges(sources=set(map(DatasetId.of, self.inputs)))
        else:
            correction = Correction(script, lineage, tables, self.ids, guessed)
            self.inputs, self.outputs = correction.inputs(), correction.outputs()
            self._add_edges(sources=None)
            self._describe_writes()
        self._add_uses(self.inputs, "inputFacets")
        self._add_uses(self.outputs, "outputFacets")
        if script.completed:
            self._add_dropped_columns()

    @property
    def gaps(self) -> list[Gap]:
        return [problem.gap for problem in self.problems]

    def detached(self) -> Traced:
        """A copy that keeps no event and no batch's definitions in memory."""
        kept = copy(self)
        kept.script, kept.inputs, kept.outputs = Script("", self.script.connection), [], []
        del kept.spell, kept.problems
        return kept

    def attached(self, script: Script, memory: Memory) -> Traced:
        """A copy of a detached one for a script that repeats it, whose text its gaps quote."""
        again = copy(self)
        again.script = replace(script, connection=self.script.connection)
        again.spell, again.problems = Tables(again.script, memory).spell, again._problems()
        return again

    def edges_into(
        self, edges: Iterable[Edge], target: DatasetId, column: str | None, basis: Basis = Basis.SQL
    ) -> list[ColumnEdge]:
        """Edges of ``lineage``, such as a result column's, led to a column of a dataset."""
        return [made for edge in edges if (made := self._led_to(edge, target, column, basis))]

    def _led_to(
        self, edge: Edge, target: DatasetId, column: str | None, basis: Basis
    ) -> ColumnEdge | None:
        source, expression = self.ids.get(edge.source_table), edge.description
        if expression and self.script.is_blanked and not edge.definition:
            # "cents / 0" would read as the task's own arithmetic.
            expression = _NAME_OR_BLANK.sub(lambda found: found[1] or "?", expression)
        return source and ColumnEdge(
            source,
            self.spell(source, edge.source_column),
            target,
            column,
            edge.type,
            edge.subtype,
            edge.masking,
            expression or None,
            Basis.DEFINITION if edge.definition and basis is Basis.SQL else basis,
        )

    def _add_edges(self, sources: set[DatasetId] | None) -> None:
        """Give column lineage to outputs that have none; only from ``sources``, if given."""
        bare = {DatasetId.of(o): o for o in self.outputs if not facet(o, COLUMN_LINEAGE)}
        basis = Basis.DEFINITION if self.script.origin is Origin.DEFINITION else Basis.SQL
        found: dict[DatasetId, list[ColumnEdge]] = {target: [] for target in bare}
        for edge in self.lineage.edges:
            target = self.ids.get(edge.target_table)
            if target in found and (sources is None or self.ids.get(edge.source_table) in sources):
                column = edge.target_column and self.spell(target, edge.target_column)
                if made := self._led_to(edge, target, column, basis):
                    found[target].append(made)
        for target, edges in found.items():
            write_edges(bare[target], edges)

    def _add_uses(self, datasets: list[Json], side: Side) -> None:
        listed = {DatasetId.of(dataset): dataset for dataset in datasets}
        # A statement that was not understood may have read any table.
        is_sure = side == "inputFacets" and not self.lineage.problems
        unread = self.lineage.uses.keys() - self.lineage.inputs if is_sure else set()
        for name, use in self.lineage.uses.items():
            if (table := self.ids.get(name)) in listed:
                use = replace(use, no_rows=True) if name in unread else use
                add_use(listed[table], side, self._spelt(table, use))

    def _add_dropped_columns(self) -> None:
        outputs = {DatasetId.of(dataset): dataset for dataset in self.outputs}
        for change in self.lineage.column_changes:
            if change.action != "retype" and (table := self.ids.get(change.table)) in outputs:
                gone = ColumnUse(dropped=(self.spell(table, change.column),))
                add_use(outputs[table], "outputFacets", gone)

    def _spelt(self, table: DatasetId, use: ColumnUse) -> ColumnUse:
        named, maybe = (
            tuple(self.spell(table, column) for column in columns)
            for columns in (use.named, use.maybe)
        )
        return replace(use, named=named, maybe=maybe)

    def _describe_writes(self) -> None:
        names = {self.ids.get(name): name for name in self.lineage.writes}
        for output in self.outputs:
            if name := names.get(DatasetId.of(output)):
                added = self._write_facets(name, self.lineage.writes[name])
                for key in added.keys() - output.get("facets", {}).keys():
                    set_facet(output, key, added[key], "Dataset")

    def _write_facets(self, name: str, write: Write) -> dict[str, Json]:
        bodies: dict[str, Json] = {"datasetType": {"datasetType": "VIEW"}} if write.is_view else {}
        if not self.script.completed:
            return bodies
        if write.change:
            change: Json = {"lifecycleStateChange": write.change}
            bodies["lifecycleStateChange"] = change
            if before := self.ids.get(write.renamed_from or ""):
                change["previousIdentifier"] = before.reference()
        columns = self.lineage.schema_changes.get(name)
        if columns and write.change != "DROP":
            bodies["schema"] = {"fields": [{"name": column} for column in columns]}
        return bodies

    def _problems(self) -> list[Problem]:
        script, lineage, namespace = self.script, self.lineage, self.script.connection.namespace
        if script.origin is Origin.ENGINE:
            return []
        nowhere = {*lineage.inputs, *lineage.outputs} - self.ids.keys() - self._doubtful
        return [
            *of_statements(script, lineage.problems),
            *unplaced(nowhere, namespace),
            *on_search_path(set(map(table_of, self._doubtful)), namespace),
        ]
