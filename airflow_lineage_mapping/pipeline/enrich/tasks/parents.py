"""Give every event of a run the same ``parent``, with the ``root`` of its whole family.

A parent that the event names is kept. A root is filled in only when it is known: from the
parent's own events, or because the parent is a DAG run that nothing triggered.
"""

from __future__ import annotations

import uuid

from airflow_lineage_mapping.event.access import Event, Json, run_facet
from airflow_lineage_mapping.event.facets import run_reference, set_facet
from airflow_lineage_mapping.event.unchecked import as_dict, as_text
from airflow_lineage_mapping.pipeline.enrich.airflow_facts import Role, context, dag_facts
from airflow_lineage_mapping.pipeline.enrich.tasks.run_records import Link, Run, Runs


def link_parent(event: Event, role: Role | None, run: Run, runs: Runs) -> None:
    stated = run_facet(event, "parent")
    parent, stated_root = read_link(stated), read_link(stated.get("root"))
    root = stated_root
    if run.parent and parent in (None, run.parent):
        parent, root = run.parent, run.root or root
    else:
        if parent is None and role == "DAG":
            parent, root = _trigger(event)
        if parent is None:
            return
        root = _root(event, role, parent, root, runs)
    run.parent, run.root = parent, root
    if not stated:
        stated = set_facet(event["run"], "parent", _write_link(parent))
    if root and stated_root != root:
        stated["root"] = _write_link(root)


def read_link(body: object) -> Link | None:
    """The run and job in a ``parent`` facet or its ``root``."""
    if not (body and isinstance(body, dict)):
        return None
    run, job = as_dict(body.get("run")), as_dict(body.get("job"))
    return _link(run.get("runId"), job.get("namespace"), job.get("name"))


def _root(
    event: Event, role: Role | None, parent: Link, stated: Link | None, runs: Runs
) -> Link | None:
    """Producers call the highest run they know of the root. It may have a parent of its own."""
    highest = stated or parent
    known = runs.get(highest.run_id)
    if known.root:
        return known.root
    if role == "TASK" and highest == parent:
        trigger, trigger_root = _trigger(event)
        return trigger_root or (trigger and (runs.get(trigger.run_id).root or trigger)) or parent
    if stated or role == "DAG" or (known.seen and not known.parent):
        return highest
    return None


def _trigger(event: Event) -> tuple[Link | None, Link | None]:
    """The run that triggered this event's DAG run, and that run's root."""
    live = context(event, "triggeredBy")
    if parent := read_link(live):
        return parent, read_link(live.get("root"))
    conf = as_dict(as_dict(dag_facts(event, "dagRun").get("conf")).get("openlineage"))
    parent, root = (
        _link(conf.get(f"{key}RunId"), conf.get(f"{key}JobNamespace"), conf.get(f"{key}JobName"))
        for key in ("parent", "rootParent")
    )
    if parent is None or not _is_uuid(parent.run_id):
        return None, None
    return parent, root if root and _is_uuid(root.run_id) else None


def _is_uuid(text: str) -> bool:
    """People write a DAG run's conf by hand."""
    try:
        return str(uuid.UUID(text)) == text.lower()
    except ValueError:
        return False


def _link(*values: object) -> Link | None:
    run_id, namespace, name = map(as_text, values)
    return Link(run_id, namespace, name) if run_id and namespace and name else None


def _write_link(link: Link) -> Json:
    return run_reference(link.run_id, link.namespace, link.name)
