"""``import`` of 10,000 and of 100,000 events: does its memory stay flat?

The file is one JSON array on one line, the layout that is hardest to stream. The peer reads it
whole with Python's ``json``, and does nothing else with it.
"""

import json
import os
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.support.events import dataset, run_event

SIZES = (10_000, 100_000)
JOBS = 200
COLUMNS = ["id", "amount", "day"]
PEER = "import json, sys; json.load(open(sys.argv[1]))"


def event(number):
    """The same jobs run again and again, with a START and a COMPLETE each time."""
    run, job = number // 2, number // 2 % JOBS
    query = f"INSERT INTO mart.t{job} SELECT id, sum(amount), day FROM raw.t{job} GROUP BY id, day"
    return run_event(
        f"load_{job}",
        "COMPLETE" if number % 2 else "START",
        run=run,
        time=(datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=number)).isoformat(),
        inputs=[dataset(f"dw.raw.t{job}", columns=COLUMNS)],
        outputs=[dataset(f"dw.mart.t{job}", columns=COLUMNS)],
        job_facets={"sql": {"query": query}},
    )


def write_events(path, count):
    with path.open("w") as file:
        for number in range(count):
            file.write(("," if number else "[") + json.dumps(event(number)))
        file.write("]")


def measure(*arguments):
    """What Python printed, its CPU seconds and its peak memory in MB."""
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, text=True) as child:
        printed = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{arguments} failed")
    megabyte = 1024**2 if sys.platform == "darwin" else 1024
    return printed, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / megabyte


def time_import(path, count):
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "lineage.yaml")
        config.write_text("state_dir: state\nrelay: {autostart: false}\n")
        command = ["-m", "airflow_lineage_mapping.cli", "--config", config, "import", path]
        printed, seconds, memory = measure(*command)
    if f"{count:,} added" not in printed:
        sys.exit(f"Not every event was stored: {printed}")
    return seconds, memory


def time_peer(path, count):
    return measure("-c", PEER, path)[1:]


def main():
    print("| Reader | Events | File | CPU seconds | Events a second | Peak memory | Its growth |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        paths = {count: Path(folder, f"{count}.json") for count in SIZES}
        for count, path in paths.items():
            write_events(path, count)
        for label, read in (("`import`", time_import), ("Peer: `json.load`", time_peer)):
            results = {count: read(path, count) for count, path in paths.items()}
            for count, (seconds, memory) in results.items():
                print(
                    f"| {label} | {count:,} | {paths[count].stat().st_size / 1e6:.0f} MB"
                    f" | {seconds:.1f} | {count / seconds:,.0f} | {memory:.0f} MB"
                    f" | {memory / results[SIZES[0]][1]:.2f}x |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
