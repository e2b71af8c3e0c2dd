"""Write facets with the header that the standard requires.

Our own facets are keyed ``lineageMapping_<name>``. Each has a JSON Schema,
``schemas/<name>.json``, whose ``$id`` is the URN that :func:`schema_url` gives.
"""

from __future__ import annotations

from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import msgspec

from airflow_lineage_mapping import __version__
from airflow_lineage_mapping.event.access import Event, Json, decode, encode, run_facet

_OUR_URN = "urn:airflow-lineage-mapping:"
PRODUCER = f"{_OUR_URN}{__version__}"
#: Followed by a type, such as ``RunEvent``, this is a ``schemaURL``.
SPEC_URL = "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/"
#: Marks the tags that we derive. They are not taken for a producer's if the event comes back.
OWN_TAG_SOURCE = "LINEAGE_MAPPING"
OWN_PREFIX = "lineageMapping_"
ASSET = "lineageMapping_asset"
CHILDREN = "lineageMapping_children"
COLUMNS = "lineageMapping_columns"
CONTEXT = "lineageMapping_context"
COVERAGE = "lineageMapping_coverage"
ENRICHMENT = "lineageMapping_enrichment"
SETTLED = "lineageMapping_settled"
TASK = "lineageMapping_task"
WHOLE_TABLE = "lineageMapping_wholeTable"
#: A key of the context, and of dbt's node facet: the words in a template's untaken branches.
SKIPPED_NAMES = "skippedNames"

# ``{}`` stands for the entity, where the standard has one type each for runs, jobs and datasets.
_STANDARD = {
    "columnLineage": ("1-2-0", "ColumnLineageDatasetFacet"),
    "datasetType": ("1-0-1", "DatasetTypeDatasetFacet"),
    "documentation": ("1-1-0", "Documentation{}Facet"),
    "extractionError": ("1-1-2", "ExtractionErrorRunFacet"),
    "hierarchy": ("1-0-0", "HierarchyDatasetFacet"),
    "jobDependencies": ("1-0-1", "JobDependenciesRunFacet"),
    "jobType": ("2-0-4", "JobTypeJobFacet"),
    "lifecycleStateChange": ("1-0-1", "LifecycleStateChangeDatasetFacet"),
    "ownership": ("1-0-1", "Ownership{}Facet"),
    "parent": ("1-2-0", "ParentRunFacet"),
    "processing_engine": ("1-1-1", "ProcessingEngineRunFacet"),
    "schema": ("1-2-0", "SchemaDatasetFacet"),
    "sql": ("1-1-0", "SQLJobFacet"),
    "symlinks": ("1-0-1", "SymlinksDatasetFacet"),
    "tags": ("1-0-0", "Tags{}Facet"),
}


@lru_cache(maxsize=256)
def schema_url(key: str, entity: str = "Job") -> str:
    """Where a facet's schema is. A facet that we do not know gets the standard's base type."""
    if key.startswith(OWN_PREFIX):
        return f"urn:airflow-lineage-mapping:facets:1-0-0:{key.removeprefix(OWN_PREFIX)}"
    if key not in _STANDARD:
        return SPEC_URL + "BaseFacet"
    version, template = _STANDARD[key]
    name = template.format(entity)
    return f"https://openlineage.io/spec/facets/{version}/{name}.json#/$defs/{name}"


def set_facet(owner: Json, key: str, body: dict[str, Any], entity: str = "Job") -> Json:
    """Put a facet on a run, job or dataset, replacing one with that key, and return it."""
    made = {"_producer": PRODUCER, "_schemaURL": schema_url(key, entity), **body}
    owner.setdefault("facets", {})[key] = made
    return made


def with_header(key: str, body: msgspec.Struct) -> Json:
    """One of our typed records as a facet."""
    return {"_producer": PRODUCER, "_schemaURL": schema_url(key), **decode(encode(body))}


def event_header(kind: str) -> Event:
    """For an event of our own, of a type such as ``JobEvent``."""
    now = datetime.now(UTC).isoformat()
    return {"eventTime": now, "producer": PRODUCER, "schemaURL": SPEC_URL + kind}


def run_reference(run_id: str, namespace: str, name: str) -> Json:
    """A run and its job, as the ``parent`` facet names them."""
    return {"run": {"runId": run_id}, "job": {"namespace": namespace, "name": name}}


def is_ours(body: Json) -> bool:
    return str(body.get("_producer")).startswith(_OUR_URN)


def add_extraction_errors(event: Event, errors: list[Json], total: int = 1) -> None:
    """Say on a run event what could not be worked out, beside what it already says."""
    earlier = run_facet(event, "extractionError")
    known = earlier.get("errors", [])
    merged = known + [error for error in errors if error not in known]
    if "run" not in event or merged == known:
        return
    failed = len({error.get("taskNumber") for error in merged})
    total = max(total, failed, earlier.get("totalTasks", 0))
    body = {"totalTasks": total, "failedTasks": failed, "errors": merged}
    set_facet(event["run"], "extractionError", body)
