"""A task whose script is up to a megabyte long: what its START and its COMPLETE cost the relay."""

from __future__ import annotations

import tempfile
from pathlib import Path

import psutil

from airflow_lineage_mapping.event.serialize import serialize
from benchmarks.task_events import task_events
from tests.support.relay import Host
from tests.support.services import wait_for

STATEMENT = """INSERT INTO mart.t{n} (a, b, c) SELECT o.c0, UPPER(c.c2), o.c4 - o.c5
FROM raw.orders o JOIN raw.customers c ON c.c0 = o.c1 WHERE o.c8 >= '2027-01-01';
"""


def cpu_seconds_for(host: Host, event: dict) -> float:
    """What the relay's processor spends to analyse, map and store it."""
    [processor] = host.relay().children()
    before = sum(processor.cpu_times()[:2])
    host.emit(event)
    wait_for(host.spool.is_empty, "the event to be stored", 300)
    return sum(processor.cpu_times()[:2]) - before


def peak_mb(process: psutil.Process) -> int:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) // 1024


def measure(size: int) -> None:
    warm_up, _, *run = serialize(list(task_events(4)))
    script = "".join(STATEMENT.format(n=n) for n in range(size // len(STATEMENT)))
    for event in run:
        event["job"]["facets"]["sql"]["query"] = script
    with tempfile.TemporaryDirectory() as folder:
        host = Host(Path(folder))
        try:
            host.emit(warm_up)
            wait_for(host.spool.is_empty, "the relay to start")
            start, complete = (cpu_seconds_for(host, event) for event in run)
            peak = peak_mb(*host.relay().children())
        finally:
            host.stop()
    print(f"| {size:,} | {start:.2f} | {complete:.2f} | {peak} |", flush=True)


def main() -> None:
    print("| Bytes | START, CPU seconds | COMPLETE | Peak MB |\n|--:|--:|--:|--:|")
    for size in (100_000, 1_000_000):
        measure(size)


if __name__ == "__main__":
    main()
