"""Small valid events to build tests from."""

import json
import uuid
from pathlib import Path

from airflow_lineage_mapping.spool.log_fallback import LogReader

PRODUCER = "https://example.com/producer"
WAREHOUSE = "postgres://dw:5432"
SPEC = "https://openlineage.io/spec/2-0-2/OpenLineage.json"


def facets(**bodies):
    header = {"_producer": PRODUCER, "_schemaURL": f"{SPEC}#/$defs/BaseFacet"}
    return {key: {**header, **body} for key, body in bodies.items()}


def dataset(name, namespace=WAREHOUSE, columns=None, **bodies):
    if columns:
        bodies["schema"] = {"fields": [{"name": column} for column in columns]}
    return {"namespace": namespace, "name": name, "facets": facets(**bodies)}


def run_uuid(label):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, str(label)))


def run_event(
    job="shop.load",
    kind="COMPLETE",
    *,
    run=None,
    namespace="airflow",
    time="2027-01-02T10:00:00+00:00",
    inputs=(),
    outputs=(),
    run_facets=None,
    job_facets=None,
):
    """``run`` is any label: events with the same one, by default the job's name, share a run."""
    return {
        "eventType": kind,
        "eventTime": time,
        "producer": PRODUCER,
        "schemaURL": f"{SPEC}#/$defs/RunEvent",
        "run": {
            "runId": run_uuid(job if run is None else run),
            "facets": facets(**run_facets or {}),
        },
        "job": {"namespace": namespace, "name": job, "facets": facets(**job_facets or {})},
        "inputs": list(inputs),
        "outputs": list(outputs),
    }


def read_events(path):
    path = Path(path)
    return [json.loads(line) for line in path.read_bytes().splitlines()] if path.exists() else []


def found_in_log(lines):
    """The bodies of the events in a task's log, and its problems."""
    log = LogReader()
    found = [one for number, line in enumerate(lines, 1) for one in log.read(number, line)]
    return found + [problem for _, problem in log.unfinished()]
