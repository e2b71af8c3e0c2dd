"""A child DAG. Run `shop_warehouse`, which fills the tables and then triggers this one.

Its events name the triggering task as their parent and `shop_warehouse` as their root. Try

    lineage-mapping downstream products --column price
"""

import json
import os
from pathlib import Path

from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator

try:
    from airflow.sdk import DAG
except ImportError:  # Airflow 2
    from airflow import DAG

# So that the example needs no set-up. Your own connections can stay where they are.
DATABASE = str(Path(os.environ.get("AIRFLOW_HOME", "~/airflow"), "shop.db").expanduser())
os.environ["AIRFLOW_CONN_EXAMPLE_SHOP"] = json.dumps({"conn_type": "sqlite", "host": DATABASE})

with DAG(
    "shop_reports",
    description="Reports on the warehouse",
    schedule=None,
    tags=["lineage-example", "reports"],
    default_args={"owner": "finance"},
):
    # The temporary table is traced through, and does not appear in the graph.
    SQLExecuteQueryOperator(
        task_id="country_report",
        conn_id="example_shop",
        split_statements=True,
        sql="""
            CREATE TEMP TABLE buyers AS SELECT * FROM customer_value WHERE lifetime_value > 0;
            DROP TABLE IF EXISTS country_report;
            CREATE TABLE country_report AS
            SELECT country, SUM(lifetime_value) AS revenue FROM buyers GROUP BY country;
        """,
    )
