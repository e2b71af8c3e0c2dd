"""Events a second from one long-lived process, first emit to last arrival, at a 50 ms catalog.

Ours also analyses and stores each event. It is timed from a cold start, with no relay and no store,
and again with the relay that the first events started, as on a scheduler that has been up a while.
"""

from __future__ import annotations

import gc
import logging
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from openlineage.client import OpenLineageClient

from benchmarks.remote_catalog import RemoteCatalog, remote_catalog
from benchmarks.task_events import TRANSPORT, task_events
from tests.support.relay import Host

EVENTS = 3000
ROUNDS = 3
DELAY = 0.05


def rates(catalog: RemoteCatalog, transport: dict[str, Any], *rounds: list[Any]) -> list[float]:
    client = OpenLineageClient(config={"transport": transport})
    found, sent = [], 0
    for events in rounds:
        started = time.monotonic()
        for event in events:
            client.emit(event)
        sent += len(events)
        found.append(len(events) / (catalog.wait_for(sent) - started))
    client.close()
    return found


def stock(kind: str, *rounds: list[Any]) -> list[float]:
    with remote_catalog(DELAY) as catalog:
        return rates(catalog, catalog.stock(kind), *rounds)


def ours(*rounds: list[Any]) -> list[float]:
    with remote_catalog(DELAY) as catalog, tempfile.TemporaryDirectory() as folder:
        host = Host(Path(folder), destinations=catalog.destinations())
        try:
            return rates(catalog, {"type": TRANSPORT, "config": str(host.file)}, *rounds)
        finally:
            host.stop()


def halves(**kind: bool) -> tuple[list[Any], list[Any]]:
    events = list(task_events(2 * EVENTS, **kind))
    return events[:EVENTS], events[EVENTS:]


def main() -> None:
    logging.disable()
    same, dated, new = halves(templated=False), halves(), halves(recurring=False)
    gc.freeze()  # No emitter holds 18,000 events.
    cases = {
        "`async_http`": partial(stock, "async_http", *dated),
        "Ours, 50 tasks whose SQL stays the same": partial(ours, *same),
        "Ours, 50 tasks whose SQL has new dates in every run": partial(ours, *dated),
        "Ours, every job and table is new": partial(ours, *new),
    }
    rounds = [{name: case() for name, case in cases.items()} for _ in range(ROUNDS)]
    speeds = {
        name: [median(one[name][half] for one in rounds) for half in (0, 1)] for name in cases
    }
    peer = speeds["`async_http`"]
    print("| Transport | Events a second, cold | Against `async_http` | Running | Against it |")
    print("|---|--:|--:|--:|--:|")
    for name, both in {"`http`": stock("http", same[0][:30], same[1][:30]), **speeds}.items():
        cells = (f"{own:.0f} | {own / its:.2f}" for own, its in zip(both, peer, strict=True))
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
