"""A task's whole time under a real scheduler: with lineage off, with stock ``http``, and with us.

The time is what Airflow 3's supervisor logs for a task, from before its fork to after its exit.
The three Airflows use LocalExecutor, take turns with a DAG run each, and run one task at a time.
Every task counts, apart from those of a first round, in which the relay starts.
"""

from __future__ import annotations

import random
import re
import statistics
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from itertools import cycle, permutations
from pathlib import Path
from typing import Any

import psycopg

from demo.local_airflow import LocalAirflow
from tests.support.catalog import Catalog
from tests.support.services import Postgres

KINDS = ("empty", "sql", "pandas")
ROUNDS = 12
TASKS = 3
ENVIRONMENT = {
    "AIRFLOW__CORE__PARALLELISM": "1",
    "AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.1",
    # A supervisor often sees its task's sockets close just before the exit, and then sleeps until
    # its next heartbeat. With no timeout it looks every 10 ms, and the scheduler must not mind.
    "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "0",
    "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT_DETECTION_INTERVAL": "86400",
}
DAG = f"""
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.postgres.hooks.postgres import PostgresHook
from airflow.sdk import DAG, task

SQL = '''INSERT INTO totals SELECT c.country, SUM(o.amount) FROM orders o
JOIN customers c ON c.id = o.customer WHERE o.day < '2027-01-01' GROUP BY 1'''

def nothing():
    pass

def with_pandas():
    import pandas
    engine = PostgresHook("warehouse").get_sqlalchemy_engine()
    orders = pandas.read_sql("SELECT id, customer, amount FROM orders", engine)
    orders.head(1000).to_sql("sample", engine, if_exists="replace", index=False)

with DAG("tasks", schedule=None):
    for n in range({TASKS}):
        task(nothing, task_id=f"empty_{{n}}")()
        SQLExecuteQueryOperator(task_id=f"sql_{{n}}", conn_id="warehouse", sql=SQL)
        task(with_pandas, task_id=f"pandas_{{n}}")()
"""
TABLES = """
CREATE TABLE customers AS SELECT n AS id, 'C' || n % 30 AS country FROM generate_series(1, 100) n;
CREATE TABLE orders AS SELECT n AS id, n % 100 AS customer, n * 1.25::float AS amount,
    date '2026-01-01' + n % 900 AS day FROM generate_series(1, 10000) n;
CREATE TABLE totals (country text, total float)
"""
_FINISHED = re.compile(r"(?:Workload|Task) finished.*")


def finished_tasks(airflow: LocalAirflow) -> list[dict[str, str]]:
    """The fields that each task's supervisor logged at its end."""
    log = re.sub(r"\x1b\[\d+m", "", (airflow.home / "scheduler.log").read_text())
    return [dict(re.findall(r"(\w+)=(\S+)", line)) for line in _FINISHED.findall(log)]


def seconds_by_kind(airflow: LocalAirflow) -> dict[str, list[float]]:
    tasks = airflow.query("SELECT id, task_id FROM task_instance WHERE run_id != 'round_0'")
    kinds = {str(id_).replace("-", ""): name.partition("_")[0] for id_, name in tasks}
    seconds = defaultdict(list)
    for fields in finished_tasks(airflow):
        id_ = fields.get("workload_id") or fields["task_instance_id"]
        if kind := kinds.get(id_.replace("-", "")):
            seconds[kind].append(float(fields["duration"]))
    return seconds


def make_runs(airflow: LocalAirflow, rounds: int) -> None:
    """All at once, since the command takes seconds to start. Each is then held until its turn."""
    airflow.commands(*(["dags", "trigger", "tasks", "-r", f"round_{n}"] for n in range(rounds)))
    airflow.query("UPDATE dag_run SET state = 'failed' RETURNING id")


def run(airflow: LocalAirflow, number: int) -> None:
    where = f"WHERE run_id = 'round_{number}'"
    airflow.query(f"UPDATE dag_run SET state = 'queued' {where} RETURNING id")
    ended = f"SELECT state FROM dag_run {where} AND state IN ('success', 'failed')"
    airflow.wait_until(lambda: airflow.query(ended), "the DAG run")
    tasks = (number + 1) * TASKS * len(KINDS)
    airflow.wait_until(lambda: len(finished_tasks(airflow)) >= tasks, "the last task's exit")
    if airflow.query(ended) != [("success",)]:
        raise SystemExit(f"A task failed in the Airflow with lineage {airflow.home.name}.")


def measure(folder: Path, warehouse: str, catalog: Catalog) -> list[dict[str, list[float]]]:
    stock = {"type": "http", "url": f"http://127.0.0.1:{catalog.port}"}
    setups: dict[str, tuple[dict[str, Any], dict[str, str]]] = {
        "off": (stock, {"AIRFLOW__OPENLINEAGE__DISABLED": "true"}),
        "stock": (stock, {}),
        "ours": ({"destinations": {"catalog": {"type": "http", "url": catalog.url}}}, {}),
    }
    (dag := folder / "dag.py").write_text(DAG)
    with ExitStack() as stack:
        airflows = []
        for name, (transport, env) in setups.items():
            env = {**ENVIRONMENT, **env, "AIRFLOW_CONN_WAREHOUSE": warehouse}
            airflow = LocalAirflow(folder / name, [dag], transport=transport, env=env)
            airflows.append(stack.enter_context(airflow))
            make_runs(airflow, ROUNDS + 1)
            airflow.start_scheduler()
        for number, order in zip(range(ROUNDS + 1), cycle(permutations(airflows))):
            for airflow in order:
                # An idle scheduler takes a tenth of a core, and users have only one.
                airflow.process("scheduler").resume()
                run(airflow, number)
                airflow.process("scheduler").suspend()
        return [seconds_by_kind(airflow) for airflow in airflows]


def ratio_range(ours: list[float], stock: list[float]) -> str:
    """Where 95% of the ratios of medians lie, when the tasks are drawn again at random."""
    draw = random.Random(0).choices
    ratios = [
        statistics.median(draw(ours, k=len(ours))) / statistics.median(draw(stock, k=len(stock)))
        for _ in range(2000)
    ]
    low, *_, high = statistics.quantiles(ratios, n=40)
    return f"{low:.2f} to {high:.2f}"


def main() -> None:
    with ExitStack() as stack:
        stack.callback((server := Postgres()).remove)
        warehouse = server.create_database()
        with psycopg.connect(warehouse) as connection:
            connection.execute(TABLES)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        results = measure(folder, warehouse, stack.enter_context(Catalog()))
    print("| Task | Lineage off, ms | Stock `http` | Ours | Ours / stock | 95% range |")
    print("|---|--:|--:|--:|--:|--:|")
    for kind in KINDS:
        off, stock, ours = (statistics.median(result[kind]) * 1000 for result in results)
        spread = ratio_range(results[2][kind], results[1][kind])
        print(f"| {kind} | {off:.0f} | {stock:.0f} | {ours:.0f} | {ours / stock:.2f} | {spread} |")
    counts = [len(times) for result in results for times in result.values()]
    print(f"\nEach is the median of at least {min(counts)} tasks.")


if __name__ == "__main__":
    main()
