"""A DAG run's tasks, order and groups, taken from its START for the task events that follow.

The shape is remembered in small pages, so that looking up one task costs the same in a DAG of
2,000 tasks as in one of 20. Operators that emit no events are bridged when a task is looked up.
"""

from __future__ import annotations

import zlib
from dataclasses import dataclass

from airflow_lineage_mapping.enrich.airflow_facts import as_dict, as_strings
from airflow_lineage_mapping.events import Json
from airflow_lineage_mapping.memory import Memory

_TASKS_PER_PAGE = 16


@dataclass(frozen=True)
class Place:
    upstream: list[str]
    downstream: list[str]
    groups: list[str]


def remember(memory: Memory, run_id: str, job_facet: Json) -> int:
    """Keep the shape in a DAG's ``airflow`` job facet. Returns its pages; 0 if it has no order."""
    tasks = {name: as_dict(task) for name, task in as_dict(job_facet.get("tasks")).items()}
    if not any("downstream_task_ids" in task for task in tasks.values()):
        return 0
    groups = as_dict(job_facet.get("taskGroups"))
    silent = {name for name, task in tasks.items() if task.get("emits_ol_events") is False}
    nodes: dict[str, Json] = {name: {} for name in tasks}
    for name, task in tasks.items():
        if path := _group_path(task.get("task_group"), groups):
            nodes[name]["groups"] = path
        for after in as_strings(task.get("downstream_task_ids")):
            if after in nodes:
                nodes[name].setdefault("down via" if after in silent else "down", []).append(after)
                nodes[after].setdefault("up via" if name in silent else "up", []).append(name)
    pages: list[Json] = [{} for _ in range(len(nodes) // _TASKS_PER_PAGE + 1)]
    for name, node in nodes.items():
        pages[_page_of(name, len(pages))][name] = node
    for number, page in enumerate(pages):
        memory.remember(_key(run_id, number), page)
    return len(pages)


def place_of(memory: Memory, run_id: str, pages: int, task_id: str) -> Place | None:
    """None if the shape is unknown or lacks the task."""

    def node(name: str) -> Json | None:
        page: dict[str, Json] = memory.recall(_key(run_id, _page_of(name, pages))) or {}
        return page.get(name)

    def neighbours(start: Json, side: str) -> list[str]:
        found: set[str] = set()
        bridged: set[str] = set()
        waiting = [start]
        while waiting:
            current = waiting.pop()
            found.update(current.get(side, ()))
            fresh = set(current.get(f"{side} via", ())) - bridged
            bridged |= fresh
            waiting.extend(node(name) or {} for name in fresh)
        return sorted(found)

    own = node(task_id) if pages else None
    if own is None:
        return None
    return Place(neighbours(own, "up"), neighbours(own, "down"), own.get("groups", []))


def forget(memory: Memory, run_id: str, pages: int) -> None:
    for number in range(pages):
        memory.remember(_key(run_id, number), None)


def _group_path(group_id: object, groups: Json) -> list[str]:
    """``extract.crm`` inside ``extract`` is ["extract", "crm"]."""
    ids: list[str] = []
    while isinstance(group_id, str) and group_id and group_id not in ids:
        ids.insert(0, group_id)
        group_id = as_dict(groups.get(group_id)).get("parent_group")
    return [own.removeprefix(f"{outer}.") for outer, own in zip(["", *ids], ids, strict=False)]


def _page_of(task_id: str, pages: int) -> int:
    return zlib.crc32(task_id.encode()) % pages


def _key(run_id: str, page: int) -> str:
    return f"shape {run_id} {page}"
