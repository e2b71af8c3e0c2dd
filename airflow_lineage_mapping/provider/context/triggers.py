"""Who triggered a DAG run, when the triggering task did not say so in the run's ``conf``.

Airflow 2's own TriggerDagRunOperator, and older standard providers, leave only an XCom with the
new run's id. The scheduler can read it. If no task, or more than one, fits, there is no parent.
"""

from __future__ import annotations

import time
from datetime import UTC, datetime, timedelta
from typing import Any

from airflow_lineage_mapping.event.access import Event, Json, run_facet
from airflow_lineage_mapping.event.facets import run_reference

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
            **run_reference(task_run, namespace, f"{task.dag_id}.{task.task_id}"),
            "root": run_reference(root_run, namespace, root.dag_id),
        }


def _await_xcom(session: Any, dag_id: str) -> None:
    """The scheduler may start a run before the task that made it has written the XCom.

    DAGs' events are emitted from a process pool, so neither the scheduler nor a task waits here.
    """
    from airflow.models import TaskInstance
    from sqlalchemy import select

    xcom = _xcom_model()
    of_task = (getattr(xcom, name) == getattr(TaskInstance, name) for name in _TASK_KEY)
    recorded = select(xcom.key).where(*of_task, xcom.key == "trigger_run_id").exists()
    recent = TaskInstance.start_date > datetime.now(UTC) - _WINDOW
    deadline = time.monotonic() + _LONGEST_WAIT
    while time.monotonic() < deadline:
        if not _tasks_triggering(
            session, dag_id, TaskInstance.state == "running", recent, ~recorded
        ):
            return
        session.rollback()
        time.sleep(0.05)


def _triggering_task(session: Any, dag_id: str, run_id: str) -> Any:
    from airflow.models import DagRun, TaskInstance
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
        same_task = (getattr(TaskInstance, name) == getattr(row, name) for name in _TASK_KEY)
        fitting += _tasks_triggering(session, dag_id, *same_task)[:1]
    return fitting[0] if len(fitting) == 1 else None


def _tasks_triggering(session: Any, dag_id: str, *conditions: Any) -> list[Any]:
    """Those of some task instances that name this DAG as theirs to trigger, latest try first."""
    from airflow.models import TaskInstance
    from airflow.models.renderedtifields import RenderedTaskInstanceFields
    from sqlalchemy import select

    # Airflow's own relationship, because the tables' keys differ between its versions.
    query = select(TaskInstance, RenderedTaskInstanceFields.rendered_fields)
    query = query.join(TaskInstance.rendered_task_instance_fields).where(*conditions)
    rows = session.execute(query.order_by(TaskInstance.try_number.desc()))
    return [task for task, fields in rows if fields.get("trigger_dag_id") == dag_id]


def _xcom_model() -> Any:
    from airflow.models import xcom

    return getattr(xcom, "XComModel", None) or xcom.BaseXCom


def _date(dag_run: Any) -> Any:
    return dag_run.logical_date or dag_run.run_after
