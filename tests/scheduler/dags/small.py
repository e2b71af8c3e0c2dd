"""One-task DAGs, for tests of where and how a task runs."""

import json
import os
from datetime import timedelta
from pathlib import Path

from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.standard.triggers.temporal import TimeDeltaTrigger

try:
    from airflow.sdk import DAG, BaseOperator, task, task_group
except ImportError:
    from airflow import DAG
    from airflow.decorators import task, task_group
    from airflow.models import BaseOperator

HOME = Path(os.environ["AIRFLOW_HOME"])
os.environ["AIRFLOW_CONN_SCRATCH"] = json.dumps(
    {"conn_type": "sqlite", "host": str(HOME / "scratch/scratch.db")}
)


def copy(task_id, source, target, **options):
    return SQLExecuteQueryOperator(
        task_id=task_id,
        conn_id="scratch",
        sql=[
            f"CREATE TABLE IF NOT EXISTS {source} (x INT)",
            f"DROP TABLE IF EXISTS {target}",
            f"CREATE TABLE {target} AS SELECT x FROM {source}",
        ],
        **options,
    )


class Deferring(BaseOperator):
    def execute(self, context):
        self.defer(trigger=TimeDeltaTrigger(timedelta(seconds=1)), method_name="resume")

    def resume(self, context, event=None):
        pass


@task
def spark_properties(**context):
    """What Airflow's Spark operators call when told to inject transport settings."""
    from airflow.providers.openlineage.utils import spark

    found = spark.inject_transport_information_into_spark_properties({}, context)
    (HOME / "spark.json").write_text(json.dumps(found))


with DAG("one_copy", schedule=None):
    copy("copy", "a", "b")

with DAG("as_nobody", schedule=None):
    copy("copy", "a", "b", run_as_user="nobody")

with DAG("two_workers", schedule=None):
    copy("first", "a", "b", queue="one") >> copy("second", "b", "c", queue="two")

with DAG("deferring", schedule=None):
    Deferring(task_id="wait") >> copy("copy", "a", "b")

with DAG("spark_job", schedule=None):
    spark_properties()

with DAG("looping", schedule=None):

    @task_group
    def body():
        copy("copy", "part{{ ti.loop.index }}", "total")

    if hasattr(body, "loop"):  # from Airflow 3.4
        body.loop(max_iterations=2)
