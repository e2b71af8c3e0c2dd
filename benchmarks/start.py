"""How long commands take on a small store, which is almost all their start."""

from __future__ import annotations

import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from airflow_lineage_mapping.event.access import encode
from airflow_lineage_mapping.event.serialize import serialize
from benchmarks.task_events import task_events
from tests.support.relay import Host

COMMANDS = (
    "--version",
    "--help",
    "impact --help",
    "status",
    "events",
    "runs",
    "impact dw.raw.orders",
    "impact dw.raw.orders --column c4",
    "upstream dw.mart.sales_0",
    "downstream dw.raw.orders",
    "coverage",
    "unused",
    "tagged pii",
    "changes",
    "definitions",
    "unmapped",
    "export --format mermaid",
    "check",
    "explain postgres://dw:5432 dw.raw.orders",
    "drain",
    "replay --set-aside --dry-run",
    # These analyse SQL, and so load sqlglot.
    "sql query.sql --dialect postgres",
    "impact --sql migration.sql",
    "enrich events.json",
    "import events.json",
)


def seconds(command: list[Any], folder: str | None = None) -> float:
    """CPU time, the best of five."""
    times = []
    for _ in range(5):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        done = subprocess.run(command, capture_output=True, text=True, cwd=folder)
        # 1 is an answer too: something breaks, or is unhealthy.
        assert done.returncode < 2 and "Traceback" not in done.stderr, (command, done.stderr)
        times.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    return min(times)


def main() -> None:
    print("| Command | CPU seconds |\n|---|--:|")
    libraries = "import typer, pydantic.main, yaml, sqlalchemy.dialects.sqlite; print(1)"
    print(f"| Only importing its libraries | {seconds([sys.executable, '-c', libraries]):.2f} |")
    tags = [{"tag": "pii", "column": "c2"}]
    with tempfile.TemporaryDirectory() as folder:
        host, events = Host(Path(folder), destinations={}, tags=tags), Path(folder, "events.json")
        events.write_bytes(encode(serialize(list(task_events(4)))))
        subprocess.run(host.command("import", events), capture_output=True, check=True)
        Path(folder, "query.sql").write_text("INSERT INTO t (a) SELECT b FROM s")
        Path(folder, "migration.sql").write_text("ALTER TABLE dw.raw.orders DROP COLUMN c4")
        for command in COMMANDS:
            if all(word in command for word in sys.argv[1:]):
                print(f"| `{command}` | {seconds(host.command(*command.split()), folder):.2f} |")
        host.stop()


if __name__ == "__main__":
    main()
