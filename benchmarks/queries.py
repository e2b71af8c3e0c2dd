"""Queries with answers of one size, on a store and on one ten times as large.

    python -m benchmarks.queries [--events 10000] [--only sqlite]

The stores hold 10,000 events with 100,000 column edges, and 100,000 with 1,000,000. They are filled
through the store's own writer, which takes some minutes. The CLI is timed as a process, start-up
included, and the API through FastAPI without a socket. Last comes the cost of storing an event.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path

from fastapi import FastAPI, Header
from fastapi.testclient import TestClient

from airflow_lineage_mapping.events import encode
from airflow_lineage_mapping.store.events import Arrival, add_events
from airflow_lineage_mapping.store.viewer import Viewer
from airflow_lineage_mapping.web import api
from tests.store.support import Lab, at, dag, made, task
from tests.support.events import dataset, facets
from tests.support.services import Postgres

TASKS, COLUMNS = 25, 20
BATCH = 200
LAST = "dw.area7.area7_step24"

COMMANDS = [
    f"upstream {LAST}",
    "downstream area7_step0 --column c3 --indirect",
    "events --dag area7",
    "events --dataset area7_step3",
    "runs --dag area7",
    "runs --status failed --limit 5",
]
ROUTES = [
    f"lineage?dataset={LAST}",
    f"lineage?dataset={LAST}&column=c3&indirect=true",
    "graph?dataset=area7_step12&depth=3&columns=true",
    "graph?dag=area7",
    "graph?limit=100",
    "events?cursor=500",
    f"events?since={at(700)[:19]}&until={at(800)[:19]}",
    f"events?since={at(0)[:19]}&newest_first=true",
    "events?dag=area7&task=step3",
    "events?dataset=area7_step3&type=COMPLETE",
    "events?run=day1&dag=area7",
    "events/500",
    "runs",
    "runs?status=failed&limit=5",
    "runs?dag=area7&status=success",
    "runs?min_duration=3000&limit=10",
    "runs?task=step3&latest=true&limit=10",
    "assets",
    f"assets/{LAST}",
    "jobs?dag=area7",
    "jobs/area7.step3",
    "search?q=area7_",
    "search?q=c3",
    "tree",
    "overview",
    "gaps",
]
RESTRICTED = ["events", "runs", "graph", "assets", "search?q=step3", "tree", "overview"]


def table(area, step, **more):
    name = f"dw.area{area}.area{area}_step{step}"
    levels = zip(("DATABASE", "SCHEMA", "TABLE"), name.split("."), strict=True)
    asset = {"dataSource": "dw", "path": [{"type": kind, "name": part} for kind, part in levels]}
    columns = [f"c{n}" for n in range(COLUMNS)]
    found = dataset(name, columns=columns, lineageMapping_asset=asset)
    found["facets"].update(more)
    return found


def dag_run(area, day):
    """A chain of tasks, each making every column of a table from two of the table before."""
    name, begin = f"area{area}", area * 100 + day * 30
    yield dag("START", begin, day=day, name=name)
    for step in range(TASKS):
        source = table(area, step - 1)
        reads = {
            f"c{n}": f"{source['name']}.c{n} {source['name']}.c{n // 4 * 4 + (n + 1) % 4}"
            for n in range(COLUMNS)
        }
        output = table(area, step, **made("", **reads)["facets"])
        place = {"day": day, "name": f"step{step}", "of": name}
        failed = day == 2 and step == TASKS - 1 and area < 10
        for kind, minute in (("START", step), ("FAIL" if failed else "COMPLETE", step + 1)):
            yield task(kind, begin + minute, inputs=[source], outputs=[output], **place)
    yield dag("COMPLETE", begin + (60 if area < 10 else TASKS), day=day, name=name)


def fill(lab, events):
    areas = -(-events // (4 * TASKS))
    stream = (one for area in range(areas) for day in (1, 2) for one in dag_run(area, day))
    while batch := list(islice(stream, BATCH)):
        lab.add(*batch)
    if lab.url:
        # As autovacuum would have by the time anyone looks.
        with lab.store.write() as connection:
            connection.exec_driver_sql("ANALYZE")


def client_of(lab):
    def viewer(dag: str | None = Header(None)):
        return Viewer(dag and frozenset([dag]))

    app = FastAPI()
    app.include_router(api.router(lab.store, lab.config, viewer))
    return TestClient(app)


def get(client, route, **headers):
    return client.get(f"/api/v1/{route}", headers=headers).raise_for_status().content


def command(lab, line):
    file = lab.folder / "lineage.yaml"
    file.write_text(json.dumps({"state_dir": ".", "store_url": lab.url}))
    program = [sys.executable, "-m", "airflow_lineage_mapping.cli", "--config", file]
    return subprocess.run(
        [*program, *line.split(), "--json"], check=True, capture_output=True
    ).stdout


def compare(database, name, calls, rounds):
    """The best of several rounds, in each of which the two stores take turns."""
    best, sizes = [float("inf")] * 2, [0, 0]
    for _ in range(rounds):
        for side, call in enumerate(calls):
            start = time.perf_counter()
            sizes[side] = len(call())
            best[side] = min(best[side], time.perf_counter() - start)
    small, large = (f"{seconds * 1000:.1f} ms" for seconds in best)
    answer = " / ".join(f"{size / 1000:.1f}" for size in sizes)
    print(
        f"| {database} | {name} | {answer} kB | {small} | {large} | {best[1] / best[0]:.2f} |",
        flush=True,
    )


def storing(lab):
    """Events a CPU-second of this process, for 16 KB events of jobs that have run before."""
    events = [one for day in (3, 4, 5) for area in range(10) for one in dag_run(area, day)]
    for one in events:
        words = " ".join(f"field_{n * 7919 % 1009}" for n in range(2000))
        padding = {"text": words[: max(16_000 - len(encode(one)), 0)]}
        one["run"]["facets"].update(facets(padding=padding))
    arrivals = [Arrival(f"again{n}", encode(one), one) for n, one in enumerate(events)]
    start = time.process_time()
    for first in range(0, len(arrivals), BATCH):
        with lab.store.write() as connection:
            add_events(connection, arrivals[first : first + BATCH])
    return len(arrivals) / (time.process_time() - start)


def measure(database, labs):
    with client_of(labs[0]) as small, client_of(labs[1]) as large:
        for route in ROUTES:
            calls = [partial(get, client, route) for client in (small, large)]
            compare(database, f"`GET {route}`", calls, 9)
        for route in RESTRICTED:
            calls = [partial(get, client, route, dag="area7") for client in (small, large)]
            compare(database, f"`GET {route}`, one DAG readable", calls, 9)
    for line in COMMANDS:
        compare(database, f"`{line}`", [partial(command, lab, line) for lab in labs], 3)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--events", type=int, default=10_000, help="in the smaller store")
    parser.add_argument("--only", choices=["sqlite", "postgresql"])
    options = parser.parse_args()
    print("| Database | Query | Answer, small / large | Small | Large | Ratio |\n|" + "---|" * 6)
    rates = []
    for database in [options.only] if options.only else ["sqlite", "postgresql"]:
        with ExitStack() as stack:
            server = Postgres() if database == "postgresql" else None
            if server:
                stack.callback(server.remove)
            labs = []
            for events in (options.events, options.events * 10):
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                labs.append(Lab(folder, server and server.create_database()))
                stack.enter_context(labs[-1].store)
                fill(labs[-1], events)
            measure(database, labs)
            rates.append(f"| {database} | {storing(labs[0]):,.0f} | {storing(labs[1]):,.0f} |")
    print(
        "\n| 16 KB events stored per CPU-second | Small | Large |\n|---|---|---|", *rates, sep="\n"
    )


if __name__ == "__main__":
    main()
