"""Who triggered a DAG run, when the triggering task did not say so in the run's ``conf``.

Airflow 2's own TriggerDagRunOperator, and older standard providers, leave only an XCom with the
new run's id. The scheduler can read it. If no task, or more than one, fits, there is no parent.
"""

from __future__ import annotations

import time
from datetime import UTC, datetime, timedelta
from typing import Any

from airflow_lineage_mapping.events import Event, Json, run_facet

_TRIGGERED_RUN_TYPES = ("manual", "operator_triggered")
_MAX_GENERATIONS = 20
# The XCom is written straight after the run is made, or straight before.
_WINDOW = timedelta(minutes=1)
_LONGEST_WAIT = 5
_TASK_KEY = ("dag_id", "run_id", "task_id", "map_index")


def triggered_by(event: Event) -> Json | None:
    """The body of a ``parent`` facet for a DAG's event."""
    dag_run = run_facet(event, "airflowDagRun").get("dagRun", {})
    if run_facet(event, "parent") or dag_run.get("run_type") not in _TRIGGERED_RUN_TYPES:
        return None
    from airflow.providers.openlineage.plugins.adapter import OpenLineageAdapter
    from airflow.utils.session import create_session

    namespace = event["job"]["namespace"]
    with create_session() as session:
        if event.get("eventType") == "START":
            _await_xcom(session, event["job"]["name"])
        task = _triggering_task(session, event["job"]["name"], dag_run.get("run_id"))
        if task is None:
            return None
        root = task.dag_run
        for _ in range(_MAX_GENERATIONS):
            if (above := _triggering_task(session, root.dag_id, root.run_id)) is None:
                break
            root = above.dag_run
        task_run = OpenLineageAdapter.build_task_instance_run_id(
            dag_id=task.dag_id,
            task_id=task.task_id,
            try_number=task.try_number,
            logical_date=_date(task.dag_run),
            map_index=task.map_index,
        )
        root_run = OpenLineageAdapter.build_dag_run_id(root.dag_id, _date(root), root.clear_number)
        return {
            **_reference(task_run, namespace, f"{task.dag_id}.{task.task_id}"),
            "root": _reference(root_run, namespace, root.dag_id),
        }


def _await_xcom(session: Any, dag_id: str) -> None:
    """The scheduler may start a run before the task that made it has written the XCom.

    DAGs' events are emitted from a process pool, so neither the scheduler nor a task waits here.
    """
    from airflow.models import TaskInstance
    from airflow.models.renderedtifields import RenderedTaskInstanceFields as Rendered
    from sqlalchemy import and_, select

    def of_task(model: Any) -> Any:
        return and_(*(getattr(model, name) == getattr(TaskInstance, name) for name in _TASK_KEY))

    xcom = _xcom_model()
    recorded = select(xcom.key).where(of_task(xcom), xcom.key == "trigger_run_id").exists()
    recent = TaskInstance.start_date > datetime.now(UTC) - _WINDOW
    silent = select(Rendered.rendered_fields).join(TaskInstance, of_task(Rendered))
    silent = silent.where(TaskInstance.state == "running", recent, ~recorded)
    deadline = time.monotonic() + _LONGEST_WAIT
    while time.monotonic() < deadline:
        if all(fields.get("trigger_dag_id") != dag_id for fields in session.scalars(silent).all()):
            return
        session.rollback()
        time.sleep(0.05)


def _triggering_task(session: Any, dag_id: str, run_id: str) -> Any:
    from airflow.models import DagRun, TaskInstance
    from airflow.models.renderedtifields import RenderedTaskInstanceFields
    from sqlalchemy import select

    runs = select(DagRun.queued_at).where(DagRun.dag_id == dag_id, DagRun.run_id == run_id)
    if (queued_at := session.scalar(runs)) is None:
        return None
    model = _xcom_model()
    near = model.timestamp.between(queued_at - _WINDOW, queued_at + _WINDOW)
    fitting = []
    for row in session.scalars(select(model).where(model.key == "trigger_run_id", near)).all():
        if row.value not in (run_id, f'"{run_id}"'):
            continue
        # Several DAGs may be given the same run id.
        key = {name: getattr(row, name) for name in _TASK_KEY}
        rendered = session.scalar(select(RenderedTaskInstanceFields).filter_by(**key))
        if rendered and rendered.rendered_fields.get("trigger_dag_id") == dag_id:
            tries = select(TaskInstance).filter_by(**key).order_by(TaskInstance.try_number.desc())
            fitting.append(session.scalar(tries))
    return fitting[0] if len(fitting) == 1 else None


def _xcom_model() -> Any:
    from airflow.models import xcom

    return getattr(xcom, "XComModel", None) or xcom.BaseXCom


def _date(dag_run: Any) -> Any:
    return dag_run.logical_date or dag_run.run_after


def _reference(run_id: str, namespace: str, name: str) -> Json:
    return {"run": {"runId": run_id}, "job": {"namespace": namespace, "name": name}}
