"""A 30-task SQL DAG under a real scheduler, with our transport and with stock ``http``.

The time is the DAG run's own, from Airflow's database. Both send to the same loopback catalog.
Each Airflow runs the DAG against a catalog that answers at once, and then one that takes 200 ms.
A supervisor that misses its task's exit idles for five seconds, so such exits are counted too.
"""

from __future__ import annotations

import json
import sqlite3
import tempfile
from contextlib import closing
from datetime import datetime
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

from benchmarks.task_time import finished_tasks
from demo.local_airflow import LocalAirflow
from tests.support.catalog import Catalog

DELAYS = (0.0, 0.2)
ROUNDS = 3
HEARTBEAT_SECONDS = 5
DAG = """
from airflow import DAG
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator

for name, count in (("warm_up", 2), ("thirty", 30)):
    with DAG(name, schedule=None):
        for n in range(count):
            SQLExecuteQueryOperator(
                task_id=f"load_{n}",
                conn_id="warehouse",
                sql=f"INSERT INTO totals SELECT customer, SUM(amount) + {n} FROM orders GROUP BY 1",
            )
"""
TABLES = "CREATE TABLE orders (customer, amount); CREATE TABLE totals (customer, total)"


class Runs(NamedTuple):
    seconds: list[float]
    missed_exits: float

    def __str__(self) -> str:
        spread = f"{min(self.seconds):.0f} to {max(self.seconds):.0f}"
        return f"{mean(self.seconds):.1f} s ({spread}) | {self.missed_exits:.0%}"


def run_dag(airflow: LocalAirflow, catalog: Catalog) -> float:
    if airflow.run("thirty")["thirty"] != "success":
        raise SystemExit(f"The DAG failed. Its logs were in {airflow.home}.")
    airflow.finished_events(lambda: catalog.events)
    last = "SELECT start_date, end_date FROM dag_run ORDER BY id DESC LIMIT 1"
    start, end = map(datetime.fromisoformat, airflow.query(last)[0])
    return (end - start).total_seconds()


def runs_by_delay(folder: Path, catalog: Catalog, transport: dict[str, Any]) -> list[Runs]:
    warehouse = json.dumps({"conn_type": "sqlite", "host": str(folder.parent / "warehouse.db")})
    env = {"AIRFLOW_CONN_WAREHOUSE": warehouse}
    found = []
    with LocalAirflow(folder, [folder.parent / "dag.py"], transport=transport, env=env) as airflow:
        airflow.start_scheduler()
        airflow.run("warm_up")
        for catalog.delay in DELAYS:
            seconds = [run_dag(airflow, catalog) for _ in range(ROUNDS)]
            tasks = finished_tasks(airflow)[-30 * ROUNDS :]
            missed = mean(float(task["duration"]) > HEARTBEAT_SECONDS for task in tasks)
            found.append(Runs(seconds, missed))
    return found


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "dag.py").write_text(DAG)
        with closing(sqlite3.connect(folder / "warehouse.db")) as warehouse:
            warehouse.executescript(TABLES)
        with Catalog() as catalog:
            transport = {"type": "http", "url": f"http://127.0.0.1:{catalog.port}"}
            stock = runs_by_delay(folder / "stock", catalog, transport)
        with Catalog() as catalog:
            transport = {"destinations": {"catalog": {"type": "http", "url": catalog.url}}}
            ours = runs_by_delay(folder / "ours", catalog, transport)
    print("| Catalog's delay | Stock `http` | Exits missed | Ours | Exits missed | Ratio |")
    print("|---|--:|--:|--:|--:|--:|")
    for delay, theirs, mine in zip(DELAYS, stock, ours, strict=True):
        ratio = mean(mine.seconds) / mean(theirs.seconds)
        print(f"| {delay * 1000:.0f} ms | {theirs} | {mine} | {ratio:.2f}x |")


if __name__ == "__main__":
    main()
