"""Numbered events in several runs, and the check that they all came, each run's in order."""

import json
import subprocess
import sys
from collections import defaultdict

from tests.support.events import run_event
from tests.support.services import wait_for

_EMITTER = """
import json, sys
from airflow_lineage_mapping.transport import MappingConfig, MappingTransport
transport = MappingTransport(MappingConfig.from_dict({"config": sys.argv[1]}))
for event in json.loads(sys.argv[2]):
    transport.emit(event)
"""


def numbered(runs, steps, label="run"):
    return [
        run_event(f"shop.{label}{run}", "RUNNING", run_facets={"step": {"number": step}})
        for step in range(steps)
        for run in range(runs)
    ]


def steps_by_run(events):
    """First arrivals only: delivery is at least once."""
    found = defaultdict(dict)
    for event in events:
        found[event["job"]["name"]].setdefault(event["run"]["facets"]["step"]["number"])
    return {run: list(steps) for run, steps in found.items()}


def assert_all_arrive(sent, arrived):
    wait_for(lambda: sum(map(len, steps_by_run(arrived()).values())) >= len(sent), "every event")
    assert steps_by_run(arrived()) == steps_by_run(sent)


def to(catalog, **options):
    return {"catalog": {"type": "http", "url": catalog.url, **options}}


def emitter(host, events, *, before="", then="", **options):
    """Another process that emits the events."""
    command = [sys.executable, "-c", before + _EMITTER + then, host.file, json.dumps(events)]
    return subprocess.Popen(command, **options)
