"""Trace the SQL of one event, and put its lineage on the event with what could not be worked out.

    script = Script("SELECT id FROM orders", Connection(namespace, "postgres", "dw", "public"))
    traced = tracer.trace(script)
    tracer.add(traced)

Every stage that has SQL uses the event's one tracer. The enricher calls ``finish`` after the last.
"""

from __future__ import annotations

from datetime import UTC, datetime

from airflow_lineage_mapping.definitions.record import Family
from airflow_lineage_mapping.event.access import Event, Json, run_facet
from airflow_lineage_mapping.event.dataset_id import DatasetId
from airflow_lineage_mapping.event.facets import add_extraction_errors
from airflow_lineage_mapping.event.gap import add_gaps, producers_gaps, report_gap
from airflow_lineage_mapping.event.merging import distinct_datasets
from airflow_lineage_mapping.pipeline.enrich.airflow_facts import sql_of
from airflow_lineage_mapping.pipeline.enrich.sql.gaps import unplaced
from airflow_lineage_mapping.pipeline.enrich.sql.learning import learn_ddl
from airflow_lineage_mapping.pipeline.enrich.sql.repeats import Traces
from airflow_lineage_mapping.pipeline.enrich.sql.script import Origin, Script
from airflow_lineage_mapping.pipeline.enrich.sql.table_names import table_of
from airflow_lineage_mapping.pipeline.enrich.sql.tracing import Traced
from airflow_lineage_mapping.pipeline.state import Memory

MAX_ERRORS = 50
_RECALLED_KEYS = {Family.RELATION: "rememberedSchemas", Family.ROUTINE: "rememberedProcedures"}


class Tracer:
    def __init__(self, event: Event, traces: Traces, memory: Memory, time: float) -> None:
        self._event, self._traces, self._memory, self._time = event, traces, memory, time
        self.registry = memory.definitions
        #: What has been put on the event.
        self.added: list[Traced] = []
        #: False once the event's own SQL has said all that its child jobs could.
        self.needs_child_jobs = True

    def trace(self, script: Script) -> Traced:
        """Find a script's datasets, edges, use of columns and gaps.

        This changes the script's datasets in place. If it completed, what its DDL did is known to
        the scripts that follow.
        """
        traced = self._traces.of(script, self._memory)
        if script.completed and script.origin is not Origin.ENGINE:
            learn_ddl(traced, self.registry, self._time)
        return traced

    def add(self, traced: Traced) -> None:
        """Add a script's lineage to what the event has."""
        self.added.append(traced)
        add_datasets(self._event, traced.inputs, traced.outputs)

    def add_own(self, script: Script, *, has_child_jobs: bool = False) -> None:
        """Trace the event's own SQL, whose datasets take the place of the event's.

        Child jobs show what its calls and its dynamic SQL did, so those are no gaps.
        """
        self.added.append(traced := self.trace(script))
        self.needs_child_jobs = not traced.understood
        if has_child_jobs:
            traced.problems = [problem for problem in traced.problems if not problem.runs_other_sql]
        if script.origin is not Origin.ENGINE:
            self._event["inputs"], self._event["outputs"] = traced.inputs, traced.outputs
            if traced.understood and script.origin is Origin.PARSER:
                drop_parser_errors(self._event)

    def note_unplaced(self, tables: list[DatasetId]) -> None:
        """Report tables that were dropped for lack of a schema, unless SQL has told of them."""
        told = {
            table_of(n) for one in self.added for n in (*one.lineage.inputs, *one.lineage.outputs)
        }
        for table in tables:
            if table_of(table.name) not in told:
                [problem] = unplaced(table.parts[-1:], table.namespace)
                report_gap(self._event, problem.gap)

    def finish(self) -> Json:
        """Put the gaps on the event. Returns the body of ``lineageMapping_enrichment``."""
        gaps = [gap for traced in self.added for gap in traced.gaps]
        add_gaps(self._event, gaps if self.added else producers_gaps(self._event))
        body = self._recalled()
        errors, statements = self._errors()
        if "run" in self._event:
            add_extraction_errors(self._event, errors, statements)
        elif errors:
            body["errors"] = errors
        return body

    def _recalled(self) -> Json:
        body: Json = {}
        recalled = {key: known for traced in self.added for key, known in traced.recalled.items()}
        for (kind, name), known in sorted(recalled.items(), key=lambda item: item[0]):
            seen_at = datetime.fromtimestamp(known.since, UTC).isoformat()
            body.setdefault(_RECALLED_KEYS[kind], []).append({"name": name, "seenAt": seen_at})
        return body

    def _errors(self) -> tuple[list[Json], int]:
        errors: list[Json] = []
        statements = 0
        for traced in self.added:
            errors += [
                {**one.error, "taskNumber": one.error["taskNumber"] + statements}
                for one in traced.problems
            ]
            statements += traced.lineage.statements
        if (left_out := len(errors) - MAX_ERRORS) > 0:
            message = f"{left_out} more problems are not listed."
            errors[MAX_ERRORS:] = [{**errors[MAX_ERRORS], "errorMessage": message}]
        return errors, statements


def add_datasets(event: Event, inputs: list[Json], outputs: list[Json]) -> None:
    for side, added in (("inputs", inputs), ("outputs", outputs)):
        if added:
            event[side] = distinct_datasets([*event.get(side, ()), *added])


def drop_parser_errors(event: Event) -> None:
    """Remove the complaints of Airflow's parser about statements that are no longer a gap."""
    earlier, sql = run_facet(event, "extractionError"), sql_of(event) or ""
    if not earlier:
        return
    words = "".join(sql.split())
    earlier["errors"] = [
        error
        for error in earlier["errors"]
        if not (error.get("task") and "".join(error["task"].split()).rstrip(";") in words)
    ]
    earlier["failedTasks"] = min(earlier["failedTasks"], len(earlier["errors"]))
    if not earlier["errors"]:
        del event["run"]["facets"]["extractionError"]
