"""Events a second from one long-lived process, first emit to last arrival, at a 50 ms catalog.

Ours starts with no relay running and an empty store, and also analyses and stores each event.
"""

from __future__ import annotations

import logging
import tempfile
import time
from pathlib import Path
from typing import Any

from openlineage.client import OpenLineageClient

from benchmarks.remote_catalog import RemoteCatalog, remote_catalog
from benchmarks.task_events import TRANSPORT, task_events
from tests.support.relay import Host

EVENTS = 3000
DELAY = 0.05


def rate(catalog: RemoteCatalog, transport: dict[str, Any], events: list[Any]) -> tuple[float, int]:
    client = OpenLineageClient(config={"transport": transport})
    started = time.monotonic()
    for event in events:
        client.emit(event)
    last_arrival, at_once = catalog.wait_for(len(events))
    client.close()
    return len(events) / (last_arrival - started), at_once


def stock(kind: str, events: list[Any]) -> tuple[float, int]:
    with remote_catalog(DELAY) as catalog:
        return rate(catalog, catalog.stock(kind), events)


def ours(events: list[Any]) -> tuple[float, int]:
    with remote_catalog(DELAY) as catalog, tempfile.TemporaryDirectory() as folder:
        host = Host(Path(folder), destinations=catalog.destinations())
        try:
            return rate(catalog, {"type": TRANSPORT, "config": str(host.file)}, events)
        finally:
            host.stop()


def main() -> None:
    logging.disable()
    same, new = (list(task_events(EVENTS, templated=templated)) for templated in (False, True))
    rounds = [(stock("async_http", same), ours(same), ours(new)) for _ in range(3)]
    peer, with_same, with_new = (sorted(results)[1] for results in zip(*rounds, strict=True))
    print("| Transport | Events a second | Requests at once | Against `async_http` |")
    print("|---|--:|--:|--:|")
    for name, (speed, at_once) in {
        "`http`": stock("http", same[:60]),
        "`async_http`": peer,
        "Ours, 50 tasks whose SQL stays the same": with_same,
        "Ours, new SQL in every run": with_new,
    }.items():
        print(f"| {name} | {speed:.0f} | {at_once} | {speed / peer[0]:.2f} |")


if __name__ == "__main__":
    main()
