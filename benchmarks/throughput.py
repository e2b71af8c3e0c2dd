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


def rate(catalog: RemoteCatalog, transport: dict[str, Any], count: int) -> tuple[float, int]:
    events = list(task_events(count))
    client = OpenLineageClient(config={"transport": transport})
    started = time.monotonic()
    for event in events:
        client.emit(event)
    last_arrival, at_once = catalog.wait_for(count)
    client.close()
    return count / (last_arrival - started), at_once


def stock(kind: str, count: int) -> tuple[float, int]:
    with remote_catalog(DELAY) as catalog:
        return rate(catalog, catalog.stock(kind), count)


def ours() -> tuple[float, int]:
    with remote_catalog(DELAY) as catalog, tempfile.TemporaryDirectory() as folder:
        host = Host(Path(folder), destinations=catalog.destinations())
        try:
            return rate(catalog, {"type": TRANSPORT, "config": str(host.file)}, EVENTS)
        finally:
            host.stop()


def main() -> None:
    logging.disable()
    rounds = [(stock("async_http", EVENTS), ours()) for _ in range(3)]
    peer, mine = (sorted(results)[1] for results in zip(*rounds, strict=True))
    print("| Transport | Events a second | Requests at once | Against `async_http` |")
    print("|---|--:|--:|--:|")
    for name, (speed, at_once) in {
        "`http`": stock("http", 60),
        "`async_http`": peer,
        "Ours": mine,
    }.items():
        print(f"| {name} | {speed:.0f} | {at_once} | {speed / peer[0]:.2f} |")


if __name__ == "__main__":
    main()
