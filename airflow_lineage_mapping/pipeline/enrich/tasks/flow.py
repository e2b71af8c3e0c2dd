"""Say where a run stands among its DAG's tasks: neighbours, groups, children, owners.

A run's first event settles these facts and its later events repeat them, so a catalog reads the
same from each. Live context comes first, then the DAG's START, then the task's own event.
"""

from __future__ import annotations

from airflow_lineage_mapping.event.access import (
    Event,
    Json,
    decode,
    encode,
    identity,
    is_terminal,
    job_facet,
    run_facet,
)
from airflow_lineage_mapping.event.facets import CHILDREN, TASK, set_facet
from airflow_lineage_mapping.event.gap import Gap, add_gaps
from airflow_lineage_mapping.event.unchecked import as_dict, as_text
from airflow_lineage_mapping.pipeline.enrich import airflow_facts as facts
from airflow_lineage_mapping.pipeline.enrich.airflow_facts import Role, as_id, as_strings
from airflow_lineage_mapping.pipeline.enrich.tasks.dag_shape import Shape
from airflow_lineage_mapping.pipeline.enrich.tasks.parents import link_parent
from airflow_lineage_mapping.pipeline.enrich.tasks.run_records import Run, Runs

_JOB_TYPE_KEYS = ("processingType", "integration", "jobType")
_ONE_PASS = Gap(
    "Airflow reports all passes of its loop as one run, so only the last is known.",
    "Upgrade apache-airflow-providers-openlineage to 2.21.2 or later.",
    hides_tables=True,
)


def add_flow(event: Event, role: Role | None, run: Run, runs: Runs) -> None:
    link_parent(event, role, run, runs)
    _fill_job_type(event, role, run)
    if role == "DAG":
        _describe_dag(event, run, runs)
    elif role == "TASK":
        if run.task is None:
            _place_task(event, run, runs)
        _add_dependencies(event, run)
        is_in_loop = facts.context(event, "task").get("inLoop")
        if is_in_loop and is_terminal(event) and facts.loop_index(event) is None:
            add_gaps(event, [_ONE_PASS])
    elif role == "QUERY" and run.task is None and run.parent:
        run.task = runs.get(run.parent.run_id).task or facts.task_identity(
            event, run.parent.name, run.root.name if run.root else "", None
        )
    if run.task:
        set_facet(event["run"], TASK, {**run.task, "groups": list(run.task["groups"])})
    if role in ("DAG", "TASK"):
        _fill_descriptions(event, role)
    run.seen = True


def _fill_job_type(event: Event, role: Role | None, run: Run) -> None:
    if stated := job_facet(event, "jobType"):
        run.job_type = {key: stated[key] for key in _JOB_TYPE_KEYS if key in stated}
    elif role:
        run.job_type = dict(zip(_JOB_TYPE_KEYS, ("BATCH", "AIRFLOW", role), strict=True))
    if not stated and run.job_type:
        set_facet(event["job"], "jobType", run.job_type)
    elif role:
        stated.setdefault("jobType", role)


def _describe_dag(event: Event, run: Run, runs: Runs) -> None:
    run.task = run.task or facts.dag_identity(event)
    if described := job_facet(event, "airflow"):
        shape = Shape(runs.memory, event["run"]["runId"], run.shape_pages)
        shape.remember(described)
        run.shape_pages = shape.pages
    if stated := run_facet(event, "jobDependencies"):
        run.asset_dependencies = encode(stated).decode()
    elif run.asset_dependencies:
        event["run"].setdefault("facets", {})["jobDependencies"] = decode(run.asset_dependencies)
    states = as_dict(run_facet(event, "airflowState").get("tasksState"))
    if states and is_terminal(event):
        namespace, name = identity(event["job"])
        children = [
            {
                "namespace": namespace,
                "name": f"{name}.{task_id}",
                "taskId": task_id,
                "state": as_id(state or "none") or "unknown",
            }
            for task_id, state in sorted(states.items())
        ]
        set_facet(event["run"], CHILDREN, {"children": children})


def _place_task(event: Event, run: Run, runs: Runs) -> None:
    live, own = facts.context(event, "task"), facts.task_facts(event)
    name, dag_name = event["job"]["name"], run.parent.name if run.parent else ""
    run.task = facts.task_identity(event, name, dag_name, None)
    upstream = as_strings(own.get("upstream_task_ids"))
    downstream = as_strings(own.get("downstream_task_ids"))
    if run.parent and not {"upstream", "downstream", "groups"} <= live.keys():
        shape = Shape(runs.memory, run.parent.run_id, runs.get(run.parent.run_id).shape_pages)
        if place := shape.place_of(run.task["taskId"], upstream, downstream):
            upstream, downstream = place.upstream, place.downstream
            if place.groups and "groups" not in live:
                run.task["groups"] = place.groups
    run.upstream = sorted(filter(as_id, as_strings(live.get("upstream", upstream))))
    run.downstream = sorted(filter(as_id, as_strings(live.get("downstream", downstream))))
    run.trigger_rule = as_text(live.get("triggerRule")) or as_text(own.get("trigger_rule"))


def _add_dependencies(event: Event, run: Run) -> None:
    """Add the task's neighbours to any dependencies that the event already has."""
    assert run.task
    namespace, name = identity(event["job"])
    task_id = run.task["taskId"]
    prefix = name.removesuffix(task_id) if name.endswith(task_id) else f"{run.task['dagId']}."
    body = run_facet(event, "jobDependencies") or set_facet(event["run"], "jobDependencies", {})
    for side, task_ids in (("upstream", run.upstream), ("downstream", run.downstream)):
        entries = body.setdefault(side, [])
        listed = {identity(entry["job"]) for entry in entries}
        entries.extend(
            {
                "job": {"namespace": namespace, "name": prefix + other},
                "sequence_trigger_rule": "FINISH_TO_START",
            }
            for other in task_ids
            if (namespace, prefix + other) not in listed
        )
    if run.trigger_rule:
        body.setdefault("trigger_rule", run.trigger_rule.upper())


def _fill_descriptions(event: Event, role: Role) -> None:
    """Older providers, and tools that imitate Airflow, have these only in the ``airflow`` facet."""
    task, dag = facts.task_facts(event), facts.dag_facts(event)
    sources = (task, dag) if role == "TASK" else (dag, task)

    def first(key: str) -> object:
        return next((source[key] for source in sources if source.get(key)), None)

    def fill(key: str, body: Json) -> None:
        if all(body.values()):
            set_facet(event["job"], key, body)

    present = event["job"].get("facets", {})
    if "ownership" not in present:
        owners = set(filter(as_id, map(str.strip, (as_text(first("owner")) or "").split(","))))
        fill("ownership", {"owners": [{"name": name} for name in sorted(owners)]})
    if "documentation" not in present:
        fill("documentation", {"description": as_text(first("description"))})
    if "tags" not in present:
        tags = sorted(as_strings(first("tags")))
        fill("tags", {"tags": [{"key": tag, "value": tag, "source": "AIRFLOW"} for tag in tags]})
