"""Event in, event out: column lineage from SQL, and the flow between runs.

An event that has been here carries ``lineageMapping_enrichment`` and passes untouched the next
time, whatever mapping has renamed since. What cannot be known is a gap. sqlglot
is loaded by the first event that has SQL to trace.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from airflow_lineage_mapping.event.access import (
    Event,
    Json,
    facet,
    is_terminal,
    job_facet,
    parse_time,
)
from airflow_lineage_mapping.event.column_edge import COLUMN_LINEAGE
from airflow_lineage_mapping.event.facets import ENRICHMENT, set_facet
from airflow_lineage_mapping.event.gap import Gap, report_gap
from airflow_lineage_mapping.pipeline.enrich import airflow_facts as facts
from airflow_lineage_mapping.pipeline.enrich import dbt, programs
from airflow_lineage_mapping.pipeline.enrich.branches import add_skipped_columns
from airflow_lineage_mapping.pipeline.enrich.observed import ObservedTask
from airflow_lineage_mapping.pipeline.enrich.reported_names import (
    correct_names,
    drop_without_schema,
)
from airflow_lineage_mapping.pipeline.enrich.sql import hook_queries
from airflow_lineage_mapping.pipeline.enrich.sql.hook_queries import QueryRouting
from airflow_lineage_mapping.pipeline.enrich.sql.learning import add_known_types, learn_schemas
from airflow_lineage_mapping.pipeline.enrich.sql.repeats import Traces
from airflow_lineage_mapping.pipeline.enrich.sql.script import (
    Origin,
    Script,
    origin_of,
    read_script,
)
from airflow_lineage_mapping.pipeline.enrich.sql.sql_text import read_text
from airflow_lineage_mapping.pipeline.enrich.sql.tracer import (
    Tracer,
    add_datasets,
    drop_parser_errors,
)
from airflow_lineage_mapping.pipeline.enrich.tasks.flow import add_flow
from airflow_lineage_mapping.pipeline.enrich.tasks.idle import mark_if_idle
from airflow_lineage_mapping.pipeline.enrich.tasks.run_records import Run, Runs
from airflow_lineage_mapping.pipeline.spelling import respell
from airflow_lineage_mapping.pipeline.state import Memory

if TYPE_CHECKING:
    from airflow_lineage_mapping.config import Config

__all__ = ["NOT_ANALYSED", "Enricher"]

NOT_ANALYSED = Gap(
    "The SQL was not analysed, because processing this event crashed the relay twice. "
    "Its datasets are as Airflow reported them.",
    'Give the relay more memory, then run "lineage-mapping replay --reprocess" for this job.',
    hides_tables=True,
)


class Enricher:
    def __init__(self, config: Config) -> None:
        self._defaults = config.sql_defaults
        self._traces = Traces()

    def enrich(self, event: Event, memory: Memory, *, analyse_sql: bool = True) -> Event | None:
        """Enrich a normalized event in place. None for a hook query that is only noise."""
        time = parse_time(event["eventTime"]).timestamp()
        owner = event.get("run") or event.get("job")
        is_new = not facet(owner, ENRICHMENT)
        if is_new:
            correct_names(event, memory.definitions)
            respell(event)
        if owner is not None and is_new:
            if "run" in event:
                scripts = self._follow_run(event, Runs(memory), time)
                if scripts is None:
                    return None
            else:
                scripts = self._own_script(event)
            if analyse_sql:
                body = self._trace(event, scripts, memory, time)
            else:
                body = _pass_untraced(event, scripts)
            if any(script.from_hook for script in scripts) and is_terminal(event):
                body |= hook_queries.take_settings(event, memory)
            set_facet(owner, ENRICHMENT, body | programs.reporters_note(event, Runs(memory)))
        learn_schemas(event, memory.definitions, time)
        add_known_types(event, memory.definitions)
        return event

    def _follow_run(self, event: Event, runs: Runs, time: float) -> list[Script] | None:
        """Add the flow facets. Returns the scripts whose lineage belongs on this event."""
        role, run_id = facts.role(event), event["run"]["runId"]
        if role == "QUERY" and hook_queries.is_housekeeping(event):
            return None
        run = runs.open(run_id, time if event.get("eventType") == "START" else None)
        add_flow(event, role, run, runs)
        if programs.is_reported_already(event, run, runs):
            return None
        if role == "QUERY":
            scripts = self._query_script(event, run, runs)
        else:
            scripts = self._own_script(event)
            if role == "TASK" and scripts:
                run.own_sql = read_text(scripts[0].sql).digests
            if is_terminal(event):
                scripts += hook_queries.release(event, run, runs)
        if is_terminal(event):
            programs.add_coverage(event, run, has_sql=bool(scripts))
            runs.end(run_id, run, time)
        runs.save(run_id, run)
        return scripts

    def _own_script(self, event: Event) -> list[Script]:
        sql = facts.sql_of(event)
        if not sql:
            return []
        is_traced = all(facet(output, COLUMN_LINEAGE) for output in event.get("outputs", ()))
        if is_traced and origin_of(event) is Origin.ENGINE:
            return []
        if not job_facet(event, "sql"):
            set_facet(event["job"], "sql", {"query": sql})
        return [read_script(event, self._defaults, [event["job"]["name"]])]

    def _query_script(self, event: Event, query: Run, runs: Runs) -> list[Script] | None:
        names = [event["job"]["name"], *([query.parent.name] if query.parent else [])]
        script = read_script(event, self._defaults, names)
        routing = hook_queries.route(event, query, script, runs)
        if routing is QueryRouting.ALONE:
            return [script] if script.sql else []
        if routing in (QueryRouting.COPY, QueryRouting.SESSION):
            return None
        event["inputs"], event["outputs"] = [], []
        drop_parser_errors(event)
        return []

    def _trace(self, event: Event, scripts: list[Script], memory: Memory, time: float) -> Json:
        tracer = Tracer(event, self._traces, memory, time)
        observed = ObservedTask.of(event, tracer, time)
        for script in observed.without_observed(scripts) if observed else scripts:
            if not script.sql:
                add_datasets(event, script.inputs, script.outputs)
            elif script.is_child_job and not tracer.needs_child_jobs:
                continue
            elif script.from_hook:
                tracer.add(tracer.trace(script))
            elif script.origin is Origin.MANIFEST:
                dbt.trace_node(event, script, tracer)
            else:
                tracer.add_own(script, has_child_jobs=any(one.is_child_job for one in scripts))
        dbt.add_columns_beside_sql(event, tracer, time)
        if observed:
            observed.add_lineage()
        add_skipped_columns(event, tracer.registry)
        body = tracer.finish()
        tracer.note_unplaced(drop_without_schema(event))
        if observed:
            observed.mark_if_idle()
        mark_if_idle(event, has_sql=bool(tracer.added))
        return body


def _pass_untraced(event: Event, scripts: list[Script]) -> Json:
    for script in scripts:
        if script.from_hook:
            add_datasets(event, script.inputs, script.outputs)
    if scripts:
        report_gap(event, NOT_ANALYSED)
    return {}
