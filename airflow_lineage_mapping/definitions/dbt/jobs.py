"""dbt's nodes as OpenLineage jobs, in the shape that OpenLineage's own dbt integration gives them.

Each model, snapshot and seed is a job, and so are the tests of one table together. The result is an
event's ``job``, ``inputs`` and ``outputs``. The caller names the job and adds the run, if any.
"""

from __future__ import annotations

import csv
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from airflow_lineage_mapping.definitions.dbt.manifest import Manifest, Node
from airflow_lineage_mapping.definitions.record import Column, Definition, Kind, Source
from airflow_lineage_mapping.definitions.stored_case import StoredCase
from airflow_lineage_mapping.event.access import Event, Json, parse_time
from airflow_lineage_mapping.event.dataset_id import DatasetId
from airflow_lineage_mapping.event.facets import PRODUCER, set_facet
from airflow_lineage_mapping.event.gap import Gap
from airflow_lineage_mapping.event.vocabulary import BETWEEN_SCRIPTS

DBT_PRODUCER = f"{PRODUCER}:dbt"
#: The dataset facet in which OpenLineage's integration says how a model is built.
MODEL_FACET = "dbt_model"
#: Our key in that: the columns that no query names, which are a seed's and a snapshot's own.
ADDED_COLUMNS = "addedColumns"
#: Its job facet for the node that ran.
NODE_FACET = "dbt_node"
_SNAPSHOT_COLUMNS = ("dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to")
_NOT_SQL = Gap(
    "The dbt model is written in Python, so only its tables are known.",
    "Move the columns that matter into a SQL model.",
)
_NOT_COMPILED = Gap(
    "dbt's artifacts have no compiled SQL for this job, so only its tables are known.",
    'Use dbt 1.7 or later. For an import, run "dbt compile" first.',
)
_MACRO_VALUES = Gap(
    "A macro of this job asks the database, and what it learns is not traced into the columns.",
    "Join the table in the model's own SQL.",
)
_MACRO_QUERIES = Gap(
    "A macro of this job sends SQL, which was not found in dbt's log.",
    "Run dbt from a task, and leave its log file at the default level and format.",
    hides_tables=True,
)


class Job(NamedTuple):
    #: The model that it builds or tests, or the test if that is about no one table.
    subject: Node
    #: What ran for it.
    nodes: list[Node]
    body: Event
    gaps: list[Gap]

    @property
    def name(self) -> str:
        """Within its package: ``orders``, ``orders.test``, or ``shop.orders.test`` for a source."""
        if self.nodes[0] is self.subject:
            return self.subject.name if self.subject.resource_type == "test" else self._own_name
        return f"{self._own_name}.test"

    @property
    def _own_name(self) -> str:
        """The id tells a model's versions apart, and a source from a model of the same name."""
        return self.subject.unique_id.split(".", 2)[2]


class Project(NamedTuple):
    manifest: Manifest
    namespace: str
    #: Where its seeds are.
    folder: Path
    #: The ids of the nodes whose macros' queries are known.
    logged: Container[str] = ()

    def jobs(self, nodes: Iterable[Node]) -> Iterator[Job]:
        """Builders in the order given, then the tests."""
        tests: dict[str, list[Node]] = {}
        for node in nodes:
            if node.builds_relation:
                yield self._job(node, [node], [self._output(node)])
            elif node.resource_type == "test":
                tests.setdefault(self._subject_of(node), []).append(node)
        for unique_id, some in tests.items():
            yield self._job(self.manifest.find(unique_id) or some[0], some, [])

    def source_definitions(self) -> Iterator[Definition]:
        """What is documented of each source, also of one that no model reads."""
        since = parse_time(self.manifest.metadata.generated_at).timestamp()
        for node in self.manifest.sources.values():
            case = StoredCase(self.namespace)
            columns = tuple(
                Column(
                    case.column(one.name), one.data_type, one.description or None, (*one.all_tags,)
                )
                for one in node.columns.values()
            )
            yield Definition(
                case.table(DatasetId(self.namespace, node.parts)),
                Kind.TABLE,
                Source.DBT,
                since,
                columns,
                description=node.description or None,
                tags=tuple(node.all_tags),
            )

    def _dataset(self, node: Node) -> Json:
        """A node's table, with what the project says of it."""
        made: Json = DatasetId(self.namespace, node.parts).reference()
        columns = node.columns.values()
        fields = [
            {"name": one.name.strip('"`'), "type": one.data_type, "description": one.description}
            for one in columns
        ]
        tags = [{"key": tag} for tag in node.all_tags]
        tags += [{"key": tag, "field": one.name} for one in columns for tag in one.all_tags]
        bodies = {
            "schema": fields and {"fields": [_present(field) for field in fields]},
            "tags": tags and {"tags": [{**tag, "value": "true", "source": "DBT"} for tag in tags]},
            **self._about(node),
        }
        for key, body in _present(bodies).items():
            set_facet(made, key, body, "Dataset")
        return made

    def _about(self, node: Node) -> Json:
        owners = [{"name": name} for name in self.manifest.owners_of(node)]
        documentation = node.description and {"description": node.description}
        return _present(
            {"documentation": documentation, "ownership": owners and {"owners": owners}}
        )

    def _subject_of(self, test: Node) -> str:
        """A source's generic test is attached to nothing, and has the file of its definition."""
        is_generic = not test.original_file_path.endswith(".sql")
        parents = test.depends_on.nodes if is_generic else []
        return test.attached_node or (parents[-1] if parents else test.unique_id)

    def _output(self, node: Node) -> Json:
        made = self._dataset(node)
        model: Json = {"config": {"materialized": node.materialized}}
        if added := self._columns_beside_query(node):
            model[ADDED_COLUMNS] = added
        set_facet(made, MODEL_FACET, model, "Dataset")
        if node.materialized == "view":
            set_facet(made, "datasetType", {"datasetType": "VIEW"}, "Dataset")
        return made

    def _columns_beside_query(self, node: Node) -> list[str]:
        if node.resource_type == "snapshot":
            marks_deleted = node.setting("hard_deletes") == "new_record"
            renamed = node.setting("snapshot_meta_column_names") or {}
            usual = (*_SNAPSHOT_COLUMNS, *["dbt_is_deleted"] * marks_deleted)
            return [renamed.get(name) or name for name in usual]
        if node.resource_type == "seed":
            # A path as bytes tells the observer of files that this is not the task's own reading.
            file = bytes(self.folder / node.original_file_path)
            with (
                suppress(OSError, ValueError, csv.Error),
                open(file, encoding="utf-8-sig") as lines,  # noqa: PTH123
            ):
                return next(csv.reader(lines, delimiter=node.setting("delimiter") or ","), [])
        return []

    def _job(self, subject: Node, nodes: list[Node], outputs: list[Json]) -> Job:
        job: Json = {}
        kind = nodes[0].resource_type.upper()
        set_facet(
            job, "jobType", {"processingType": "BATCH", "integration": "DBT", "jobType": kind}
        )
        for key, body in self._about(subject).items():
            set_facet(job, key, body)
        # A test may name its tables without ``ref``, and then no dataset shows where it ran.
        place = {"namespace": self.namespace, "database": subject.database}
        set_facet(job, NODE_FACET, _present({"unique_id": subject.unique_id, **place}))
        if sql := _sql_of(nodes):
            dialect = self.manifest.metadata.adapter_type
            set_facet(job, "sql", _present({"query": sql, "dialect": dialect}))
        read = {one.unique_id: one for n in nodes for one in self.manifest.relations_read_by(n)}
        # A model's own job describes its table. A source has no job, so its readers do.
        inputs = [
            self._dataset(one)
            if one.resource_type == "source"
            else DatasetId(self.namespace, one.parts).reference()
            for one in read.values()
        ]
        gaps = [
            _NOT_COMPILED if node.language == "sql" else _NOT_SQL
            for node in nodes
            if node.resource_type != "seed" and not _sql_of([node])
        ]
        if asking := [name for node in nodes for name in self.manifest.askers(node)]:
            if not all(name in self.logged for name in asking):
                gaps.append(replace(_MACRO_QUERIES, namespace=self.namespace))
            elif outputs:
                gaps.append(_MACRO_VALUES)
        return Job(subject, nodes, {"job": job, "inputs": inputs, "outputs": outputs}, gaps)


def _sql_of(nodes: Sequence[Node]) -> str:
    texts = [node.compiled_code for node in nodes if node.language == "sql"]
    return BETWEEN_SCRIPTS.join(text.strip() for text in texts if text)


def _present(values: Json) -> Json:
    return {key: value for key, value in values.items() if value}
