"""How many tasks a day one hub carries: batches are posted to ``serve``, which stores and delivers.

The events are those of 50 SQL tasks with new dates in every run. The store is SQLite.
"""

from __future__ import annotations

import tempfile
import time
from pathlib import Path

import psutil

from airflow_lineage_mapping.event.serialize import serialize
from benchmarks.remote_catalog import remote_catalog
from benchmarks.task_events import task_events
from tests.relay.test_hubs import TOKEN, Hub
from tests.support.relay import Host

EVENTS, BATCH = 2000, 50


def cpu_seconds(hub: Hub) -> float:
    server = psutil.Process(hub.process.pid)
    return sum(sum(one.cpu_times()[:2]) for one in (server, *server.children(recursive=True)))


def main() -> None:
    events = serialize(list(task_events(BATCH + EVENTS)))
    with remote_catalog(0.05) as catalog, tempfile.TemporaryDirectory() as folder:
        hub = Hub(Host(Path(folder), destinations=catalog.destinations(), hub={"token": TOKEN}))
        try:
            hub.start().post(events[:BATCH])
            catalog.wait_for(BATCH)
            started, used = time.monotonic(), cpu_seconds(hub)
            for at in range(BATCH, len(events), BATCH):
                assert hub.post(events[at : at + BATCH])
            rate = EVENTS / (catalog.wait_for(len(events)) - started)
            cpu = (cpu_seconds(hub) - used) / EVENTS
        finally:
            hub.stop()
    print("| Events a second | CPU an event, ms | Tasks a day, at two events each |\n|--:|--:|--:|")
    print(f"| {rate:.0f} | {cpu * 1000:.1f} | {rate / 2 * 86_400:,.0f} |")


if __name__ == "__main__":
    main()
