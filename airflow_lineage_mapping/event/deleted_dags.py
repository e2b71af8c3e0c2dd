"""The event by which the scheduler says which DAGs are deleted. It reaches no catalog."""

from __future__ import annotations

import msgspec

from airflow_lineage_mapping.event.access import Event, job_facet
from airflow_lineage_mapping.event.facets import (
    OWN_PREFIX,
    event_header,
    with_header,
)

_FACET = f"{OWN_PREFIX}deletedDags"


class _Facet(msgspec.Struct, rename="camel"):
    dag_ids: list[str]


def deletion_event(namespace: str, dag_ids: list[str]) -> Event:
    facets = {_FACET: with_header(_FACET, _Facet(dag_ids))}
    job = {"namespace": namespace, "name": "deleted DAGs", "facets": facets}
    return {**event_header("JobEvent"), "job": job}


def deleted_dags(event: Event) -> list[str]:
    """Empty for any other event."""
    listed = job_facet(event, _FACET).get("dagIds")
    return list(map(str, listed)) if isinstance(listed, list) else []
