"""A 30-task SQL DAG under a real scheduler, with our transport and with stock ``http``.

The time is the DAG run's own, from Airflow's database. Both send to the same loopback catalog.
Each Airflow runs the DAG against a catalog that answers at once, and then one that takes 200 ms.
"""

from __future__ import annotations

import json
import sqlite3
import tempfile
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any

from demo.local_airflow import LocalAirflow
from tests.support.catalog import Catalog

DELAYS = (0.0, 0.2)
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


def seconds_by_delay(folder: Path, catalog: Catalog, transport: dict[str, Any]) -> list[float]:
    warehouse = json.dumps({"conn_type": "sqlite", "host": str(folder.parent / "warehouse.db")})
    env = {"AIRFLOW_CONN_WAREHOUSE": warehouse}
    seconds = []
    with LocalAirflow(folder, [folder.parent / "dag.py"], transport=transport, env=env) as airflow:
        airflow.start_scheduler()
        airflow.run("warm_up")
        for catalog.delay in DELAYS:
            if airflow.run("thirty")["thirty"] != "success":
                raise SystemExit(f"The DAG failed. Its logs were in {folder}.")
            airflow.finished_events(lambda: catalog.events)
            last = "SELECT start_date, end_date FROM dag_run ORDER BY id DESC LIMIT 1"
            start, end = map(datetime.fromisoformat, airflow.query(last)[0])
            seconds.append((end - start).total_seconds())
    return seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "dag.py").write_text(DAG)
        with closing(sqlite3.connect(folder / "warehouse.db")) as warehouse:
            warehouse.executescript(TABLES)
        with Catalog() as catalog:
            transport = {"type": "http", "url": f"http://127.0.0.1:{catalog.port}"}
            stock = seconds_by_delay(folder / "stock", catalog, transport)
        with Catalog() as catalog:
            transport = {"destinations": {"catalog": {"type": "http", "url": catalog.url}}}
            ours = seconds_by_delay(folder / "ours", catalog, transport)
    print("| Catalog's delay | Stock `http` | Ours | Ratio |\n|---|---|---|---|")
    for delay, theirs, mine in zip(DELAYS, stock, ours, strict=True):
        print(f"| {delay * 1000:.0f} ms | {theirs:.1f} s | {mine:.1f} s | {mine / theirs:.2f}x |")


if __name__ == "__main__":
    main()
