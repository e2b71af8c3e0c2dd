"""Events as Airflow's provider sends them, and short ways to read what enrichment made of them."""

import copy

from airflow_lineage_mapping.config import load_config
from airflow_lineage_mapping.event.access import decode, encode, facet, run_facet
from airflow_lineage_mapping.pipeline.enrich import Enricher
from airflow_lineage_mapping.pipeline.state import Memory
from airflow_lineage_mapping.settings import Settings
from tests.support.events import WAREHOUSE, dataset, run_event, run_uuid

LIVE = {"namespace": WAREHOUSE, "dialect": "postgres", "database": "dw", "schema": "public"}


class Stage:
    """The enricher with one memory. It enriches copies, so an event can be given twice."""

    def __init__(self, memory=None, **settings):
        self.enricher = Enricher(load_config(Settings(inline=settings)))
        self.memory = memory or Memory()

    def one(self, event, **options):
        return self.enricher.enrich(decode(encode(event)), self.memory, **options)

    def all(self, events):
        return [made for event in events if (made := self.one(event))]


def last(*events, **settings):
    return Stage(**settings).all(events)[-1]


def at(second):
    return f"2027-01-02T10:{second // 60:02}:{second % 60:02}+00:00"


def link(job, run=None, namespace="airflow"):
    return {"run": {"runId": run_uuid(run or job)}, "job": {"namespace": namespace, "name": job}}


def job_type(kind, integration="AIRFLOW"):
    return {"processingType": "BATCH", "integration": integration, "jobType": kind}


def dag(kind="START", *, name="shop", order=None, silent=(), groups=None, states=None, **more):
    """``order`` is each task's successors; ``groups`` is each task's innermost group."""
    run_facets = {"airflowDagRun": {"dag": {"dag_id": name}, "dagRun": {"run_id": "manual_1"}}}
    job_facets = {"jobType": job_type("DAG")}
    if order:
        tasks = {
            task_id: {"downstream_task_ids": after, "emits_ol_events": task_id not in silent}
            for task_id, after in order.items()
        }
        all_groups = {}
        for task_id, group in (groups or {}).items():
            tasks[task_id]["task_group"] = group
            while group:
                outer = group.rpartition(".")[0]
                all_groups[group] = {"parent_group": outer} if outer else {}
                group = outer
        job_facets["airflow"] = {"tasks": tasks, "taskGroups": all_groups}
    if states:
        run_facets["airflowState"] = {"tasksState": states}
    run_facets |= more.pop("run_facets", {})
    return run_event(name, kind, run_facets=run_facets, job_facets=job_facets, **more)


def task(sql=None, kind="COMPLETE", *, name="load", dag_id="shop", facts=None, **more):
    """``facts`` go in the ``airflow`` facet's task, ``live`` in the context."""
    run_facets = {
        "airflow": {
            "dag": {"dag_id": dag_id},
            "dagRun": {"run_id": "manual_1"},
            "task": {"task_id": name, "trigger_rule": "all_success", **(facts or {})},
            "taskInstance": {"try_number": 1, **more.pop("instance", {})},
        },
        "parent": {**link(dag_id), "root": link(dag_id)},
    }
    return _event(f"{dag_id}.{name}", kind, "TASK", sql, run_facets, more)


def query(sql, number=1, *, of="load", kind="COMPLETE", task_run=None, **more):
    """A hook query's START and end."""
    parent = {"parent": {**link(f"shop.{of}", task_run), "root": link("shop")}}
    name = f"shop.{of}.query.{number}"
    more.setdefault("run", (name, sql, task_run))
    end = _event(name, kind, "QUERY", sql, parent, more)
    return [{**copy.deepcopy(end), "eventType": "START"}, end]


def _event(name, kind, role, sql, run_facets, more):
    job_facets = {"jobType": job_type(role), **({"sql": {"query": sql}} if sql else {})}
    if live := more.pop("live", None):
        run_facets["lineageMapping_context"] = live
    run_facets |= more.pop("run_facets", {})
    job_facets |= more.pop("job_facets", {})
    return run_event(name, kind, run_facets=run_facets, job_facets=job_facets, **more)


def table(name, columns="", namespace=WAREHOUSE, **parsed):
    """``parsed`` is column lineage as Airflow's parser writes it: ``total="dw.public.t.net"``."""
    fields = {}
    for column, source in parsed.items():
        source_table, _, field = source.rpartition(".")
        entry = {"namespace": namespace, "name": source_table, "field": field}
        fields[column] = {"inputFields": [entry], "transformationType": ""}
    lineage = {"columnLineage": {"fields": fields}} if fields else {}
    return dataset(name, namespace, columns.split(), **lineage)


def names(event, side):
    return [found["name"] for found in event[side]]


def edges(event):
    """The edges that carry values, as ``target.column < source.column``."""
    return {
        f"{output['name']}.{column} < {source['name']}.{source['field']}"
        for output in event["outputs"]
        for column, field in facet(output, "columnLineage").get("fields", {}).items()
        for source in field["inputFields"]
        if {t["type"] for t in source.get("transformations", ())} != {"INDIRECT"}
    }


def without_use(datasets):
    """As they were before enrichment said which columns are used."""
    stripped = copy.deepcopy(datasets or [])
    for found in stripped:
        for side in found.keys() & {"inputFacets", "outputFacets"}:
            if found[side].pop("lineageMapping_columns", None) and not found[side]:
                del found[side]
    return stripped


def errors(event):
    return [
        error["errorMessage"] for error in run_facet(event, "extractionError").get("errors", ())
    ]


def body(event, key):
    """A run facet without its header."""
    return {name: value for name, value in run_facet(event, key).items() if name[0] != "_"}


def live(sql, kind="COMPLETE", **more):
    return task(sql, kind, live={"sql": LIVE}, **more)


COPY = "INSERT INTO totals (gross) SELECT net FROM orders"
ORDERS = table("dw.public.orders", "id net tax")
EDGE = "dw.public.totals.gross < dw.public.orders.net"
TOTALS = table("dw.public.totals", "id gross", net="dw.public.orders.net")
UNREADABLE = "FROBNICATE old INTO archive ("
SNOWFLAKE, MYSQL = "snowflake://org-account", "mysql://db:3306"
