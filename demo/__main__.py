"""Run the example DAGs under a real scheduler, and show the lineage that came out."""

from __future__ import annotations

import fcntl
import os
import shlex
import shutil
import signal
import sys
from collections.abc import Iterator
from pathlib import Path

from airflow_lineage_mapping.events import Event, Json, datasets, facet
from airflow_lineage_mapping.facets import ASSET
from demo.local_airflow import EXAMPLES, AirflowFailed, LocalAirflow

HOME = Path(".demo").absolute()
STARTED_BY_HAND = ("shop_warehouse", "shop_deliveries", "s3_to_mongodb")
EXPECTED = {
    "shop_warehouse": "success",
    "shop_reports": "success",
    "shop_deliveries": "failed",
    "s3_to_mongodb": "success",
}


def main() -> None:
    _claim_empty_home()
    print(f"Setting up Airflow in {HOME} ...", flush=True)
    transport = {"config": str(EXAMPLES / "lineage.yaml")}
    with LocalAirflow(HOME, EXAMPLES.glob("*.py"), transport=transport) as airflow:
        airflow.start_scheduler()
        print("Running the example DAGs (shop_deliveries fails on purpose) ...", flush=True)
        if (states := airflow.run(*STARTED_BY_HAND)) != EXPECTED:
            raise AirflowFailed(f"The DAGs ended as {states}. Their logs are in {HOME}/logs.")
        events = airflow.finished_events()

    graph = HOME / "lineage.html"
    _section("Runs", _output_of(airflow, "runs").splitlines())
    _section("Column lineage", _column_lines(events))
    _section("Mapped by the rules in dags/lineage.yaml", _mapped_lines(events))
    _output_of(airflow, "export", "--format", "html", "--output", graph)
    command = Path(sys.executable).with_name("lineage-mapping")
    ask = [str(command), "upstream", "country_report", "--column", "revenue"]
    _section("Ask for more", [f"AIRFLOW_HOME={shlex.quote(str(HOME))} {shlex.join(ask)}"])
    print(f"\n{len(events)} events are in {HOME / 'lineage/events.jsonl'}")
    print(f"Open the graph in a browser: {graph}")


def _claim_empty_home() -> None:
    HOME.mkdir(exist_ok=True)
    try:
        # The descriptor stays open, and so the lock held, until this process ends.
        fcntl.flock(os.open(HOME, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        sys.exit(f"Another demo is running in {HOME}.")
    LocalAirflow.stop_relay(HOME / "lineage")
    for entry in HOME.iterdir():
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()


def _output_of(airflow: LocalAirflow, *arguments: object) -> str:
    done = airflow.lineage_mapping(*arguments)
    if done.returncode:
        raise AirflowFailed(f"lineage-mapping {arguments[0]} failed:\n{done.stderr}")
    return done.stdout


def _section(title: str, lines: list[str]) -> None:
    print(f"\n{title}", *(f"  {line}" for line in lines), sep="\n")


def _column_lines(events: list[Event]) -> list[str]:
    # By job, so that the map indexes of one task are shown once.
    by_job = {
        event["job"]["name"]: rows
        for event in events
        if event["eventType"] == "COMPLETE" and (rows := list(_columns(event)))
    }
    width = max((len(target) for rows in by_job.values() for target, _ in rows), default=0)
    lines = []
    for job, rows in by_job.items():
        lines += [job, *(f"  {target:{width}}  <-  {sources}" for target, sources in rows)]
    return lines


def _columns(event: Event) -> Iterator[tuple[str, str]]:
    for output in event.get("outputs", ()):
        lineage = facet(output, "columnLineage")
        for column, origin in lineage.get("fields", {}).items():
            if origin["inputFields"]:
                yield f"{output['name']}.{column}", _listed(origin["inputFields"])
        if influences := lineage.get("dataset"):
            yield f"{output['name']} (which rows)", _listed(influences)


def _listed(fields: list[Json]) -> str:
    return ", ".join(f"{field['name']}.{field['field']}" for field in fields)


def _mapped_lines(events: list[Event]) -> list[str]:
    lines = []
    for event in events:
        if event["job"]["namespace"] == "custom_etl_tool" and event["eventType"] == "COMPLETE":
            source, target = datasets(event)
            for asset in (facet(owner, ASSET) for owner in (source, event["job"], target)):
                path = " > ".join(step["name"] for step in asset["path"])
                lines.append(f"{asset['technology']} ({asset['dataSource']}): {path}")
    return lines


if __name__ == "__main__":
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        main()
    except AirflowFailed as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        print("\nStopped. Nothing is left running.", file=sys.stderr)
        sys.exit(130)
