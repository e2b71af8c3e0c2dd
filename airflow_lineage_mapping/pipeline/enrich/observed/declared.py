"""Apply what a task declared of its columns. It takes the place of what was observed of them."""

from __future__ import annotations

from collections import defaultdict

from airflow_lineage_mapping.definitions.stored_case import StoredCase
from airflow_lineage_mapping.event.access import Event, datasets
from airflow_lineage_mapping.event.column_edge import Basis, ColumnEdge, read_edges, write_edges
from airflow_lineage_mapping.event.column_use import ColumnUse, add_use
from airflow_lineage_mapping.event.dataset_id import DatasetId, split_name
from airflow_lineage_mapping.event.file_names import file_identity
from airflow_lineage_mapping.event.gap import Gap
from airflow_lineage_mapping.event.observation import Connection, Declaration
from airflow_lineage_mapping.pipeline.enrich.observed.scripts import Scripts
from airflow_lineage_mapping.pipeline.enrich.sql.tracer import add_datasets


class Declarations:
    def __init__(self, event: Event, scripts: Scripts) -> None:
        self._event, self._scripts = event, scripts
        #: The columns that were declared, in lower case.
        self.columns: dict[DatasetId, set[str]] = defaultdict(set)
        self.gaps: list[Gap] = []

    def apply(self, declarations: list[Declaration]) -> None:
        edges: dict[DatasetId, list[ColumnEdge]] = defaultdict(list)
        for declaration in declarations:
            if target := self._find(declaration.target, declaration.connection):
                edges[target] += self._edges(declaration, target)
        for output in self._event.get("outputs", ()):
            if (target := DatasetId.of(output)) in edges:
                own = self.columns[target]
                kept = [e for e in read_edges(output) if (e.target_column or "").lower() not in own]
                write_edges(output, [*kept, *edges[target]])

    def _edges(self, declaration: Declaration, target: DatasetId) -> list[ColumnEdge]:
        edges, inputs, output = [], [], target.reference()
        spell = StoredCase(target.namespace).column
        for column, sources in declaration.columns.items():
            self.columns[target].add(column.lower())
            for name, source_column in sources:
                if source := self._find(name, declaration.connection):
                    read = StoredCase(source.namespace).column(source_column)
                    edges.append(
                        ColumnEdge(source, read, target, spell(column), basis=Basis.DECLARATION)
                    )
                    inputs.append(source.reference())
                    add_use(inputs[-1], "inputFacets", ColumnUse((read,)))
        add_use(output, "outputFacets", ColumnUse(tuple(map(spell, declaration.columns))))
        add_datasets(self._event, inputs, [output])
        return edges

    def _find(self, name: str, connection: Connection | None) -> DatasetId | None:
        """The one dataset of the task whose name ends so, or else that of the connection."""
        if "/" in name:
            return file_identity(name, None)
        ending = split_name(name.lower())
        alike = {
            one
            for one in map(DatasetId.of, datasets(self._event))
            if split_name(one.name.lower())[-len(ending) :] == ending
            or one.name.endswith(f"/{name}")
        }
        if len(alike) == 1:
            return alike.pop()
        if (connection or not alike) and (found := self._scripts.table_called(name, connection)):
            return found
        reason = f'The task declared "{name}", and it is not clear which table that is.'
        fix = "Write its database and schema too, or give the declaration a conn_id."
        self.gaps.append(Gap(reason, fix, hides_tables=True))
        return None
