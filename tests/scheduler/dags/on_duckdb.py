"""DuckDB through its own provider: an operator and a hook."""

from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.duckdb.hooks.duckdb import DuckDBHook

try:
    from airflow.sdk import DAG, task
except ImportError:
    from airflow import DAG
    from airflow.decorators import task


@task
def hook_sql():
    DuckDBHook(duckdb_conn_id="lake").run(
        "CREATE TABLE copied AS SELECT * EXCLUDE (visitor) FROM totals"
    )


with DAG("on_duckdb", schedule=None):
    operator = SQLExecuteQueryOperator(
        task_id="operator",
        conn_id="lake",
        sql=[
            "CREATE TABLE visits (visitor INT, seconds INT) -- one row a visit",
            "CREATE TABLE totals AS SELECT visitor, SUM(seconds) AS spent FROM visits GROUP BY ALL",
        ],
    )
    operator >> hook_sql()
