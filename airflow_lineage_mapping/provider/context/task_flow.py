"""A task's place in its DAG: its groups, and the tasks next to it that emit events.

    extract >> EmptyOperator >> load        load's predecessor is extract

The rules for which tasks emit are the OpenLineage provider's own, so that this agrees with the
DAG's START event.
"""

from __future__ import annotations

from typing import Any

from airflow_lineage_mapping.event.access import Json


def describe_task(task_instance: Any) -> Json:
    task = task_instance.task
    described = {
        "dagId": task_instance.dag_id,
        "dagRunId": task_instance.run_id,
        "taskId": task_instance.task_id,
        "tryNumber": task_instance.try_number,
        "triggerRule": getattr(task.trigger_rule, "value", task.trigger_rule),
    }
    if task_instance.map_index is not None and task_instance.map_index >= 0:
        described["mapIndex"] = task_instance.map_index
    if getattr(task_instance, "loop", None):
        described["inLoop"] = True
    # The running copy of a mapped task is not wired into the DAG as the original is.
    declared = task.dag.task_dict[task_instance.task_id]
    return described | {
        "groups": _groups(declared),
        "upstream": _neighbours(declared, "upstream_task_ids"),
        "downstream": _neighbours(declared, "downstream_task_ids"),
    }


def _groups(task: Any) -> list[str]:
    names: list[str] = []
    group = task.task_group
    while group is not None and not group.is_root:
        names.insert(0, group.label)
        group = group.parent_group
    return names


def _neighbours(task: Any, direction: str) -> list[str]:
    from airflow.providers.openlineage.utils.utils import _emits_ol_events

    tasks = task.dag.task_dict
    seen, found = set(), []
    waiting = list(getattr(task, direction))
    while waiting:
        task_id = waiting.pop()
        if task_id in seen or task_id not in tasks:
            continue
        seen.add(task_id)
        if _emits_ol_events(tasks[task_id]):
            found.append(task_id)
        else:
            waiting += getattr(tasks[task_id], direction)
    return sorted(found)
