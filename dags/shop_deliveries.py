"""Task groups, a mapped task, SQL sent through a hook, a retry, and a failure on purpose.

    lineage-mapping runs --dag shop_deliveries

shows each try and map index under the DAG's run. The failed task adds nothing to the graph.
"""

import json
import os
from datetime import timedelta
from pathlib import Path

from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.sqlite.hooks.sqlite import SqliteHook

try:
    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.sdk import DAG, TaskGroup, task
except ImportError:  # Airflow 2
    from airflow import DAG
    from airflow.decorators import task
    from airflow.operators.empty import EmptyOperator
    from airflow.utils.task_group import TaskGroup

# So that the example needs no set-up. Your own connections can stay where they are.
DATABASE = str(Path(os.environ.get("AIRFLOW_HOME", "~/airflow"), "shop.db").expanduser())
os.environ["AIRFLOW_CONN_EXAMPLE_SHOP"] = json.dumps({"conn_type": "sqlite", "host": DATABASE})


@task
def create_tables():
    SqliteHook("example_shop").run(
        [
            "CREATE TABLE IF NOT EXISTS parcels (parcel_id INT, carrier TEXT, days INT)",
            "CREATE TABLE IF NOT EXISTS carrier_speed (carrier TEXT, average_days REAL)",
            "INSERT INTO parcels VALUES (1, 'post', 3), (2, 'post', 9), (3, 'courier', 1)",
        ]
    )


@task
def measure(carrier):
    """SQL sent through a hook counts as the task's own, bound parameters and all."""
    SqliteHook("example_shop").run(
        "INSERT INTO carrier_speed"
        " SELECT carrier, AVG(days) FROM parcels WHERE carrier = ? GROUP BY carrier",
        parameters=[carrier],
    )


@task(retries=1, retry_delay=timedelta(seconds=1))
def notify_carriers(ti=None):
    if ti.try_number == 1:
        raise ConnectionError("The first try fails on purpose.")


with DAG(
    "shop_deliveries",
    description="How fast each carrier delivers",
    schedule=None,
    tags=["lineage-example"],
    default_args={"owner": "logistics"},
):
    with TaskGroup("carriers") as carriers:
        tables = create_tables()
        with TaskGroup("speed"):
            tables >> measure.expand(carrier=["post", "courier"])

    # An EmptyOperator emits no events, so the tasks after it name `measure` as their predecessor.
    measured = EmptyOperator(task_id="measured")

    fails_on_purpose = SQLExecuteQueryOperator(
        task_id="fails_on_purpose",
        conn_id="example_shop",
        sql="INSERT INTO missing_table (parcel_id) SELECT parcel_id FROM parcels WHERE days > 7",
    )

    carriers >> measured >> [notify_carriers(), fails_on_purpose]
