"""A small warehouse load in plain SQL, which then triggers `shop_reports`.

Nothing here mentions lineage: it all comes from the SQL. After a run, try

    lineage-mapping upstream customer_value --column lifetime_value
"""

import json
import os
from pathlib import Path

from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator

try:
    from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
    from airflow.sdk import DAG
except ImportError:  # Airflow 2
    from airflow import DAG
    from airflow.operators.trigger_dagrun import TriggerDagRunOperator

# So that the example needs no set-up. Your own connections can stay where they are.
DATABASE = str(Path(os.environ.get("AIRFLOW_HOME", "~/airflow"), "shop.db").expanduser())
os.environ["AIRFLOW_CONN_EXAMPLE_SHOP"] = json.dumps({"conn_type": "sqlite", "host": DATABASE})

with DAG(
    "shop_warehouse",
    description="Builds the shop's warehouse tables",
    schedule=None,
    tags=["lineage-example", "warehouse"],
    default_args={"owner": "data-engineering", "conn_id": "example_shop", "split_statements": True},
):
    # The columns of these tables are remembered, so later tasks can use * and unqualified names.
    create_tables = SQLExecuteQueryOperator(
        task_id="create_tables",
        sql="""
            DROP TABLE IF EXISTS customers;
            DROP TABLE IF EXISTS products;
            DROP TABLE IF EXISTS orders;
            DROP TABLE IF EXISTS customer_value;
            CREATE TABLE customers (customer_id INT, full_name TEXT, email TEXT, country TEXT);
            CREATE TABLE products (product_id INT, category TEXT, price REAL);
            CREATE TABLE orders (
                order_id INT, customer_id INT, product_id INT, quantity INT, status TEXT
            );
            CREATE TABLE customer_value (
                customer_id INT, name TEXT, country TEXT, lifetime_value REAL, contact TEXT
            );
            INSERT INTO customers VALUES
                (1, 'Customer one', 'One@example.com', 'GB'),
                (2, 'Customer two', 'two@example.com', 'SE');
            INSERT INTO products VALUES (1, 'tea', 4.5), (2, 'teapots', 30);
            INSERT INTO orders VALUES
                (1, 1, 1, 10, 'paid'), (2, 1, 2, 1, 'paid'), (3, 2, 2, 2, 'cancelled');
        """,
    )

    # revenue comes directly from quantity and price. status only decides which rows there are.
    order_lines = SQLExecuteQueryOperator(
        task_id="order_lines",
        sql="""
            DROP TABLE IF EXISTS order_lines;
            CREATE TABLE order_lines AS
            SELECT order_id, customer_id, category, quantity * price AS revenue
            FROM orders JOIN products USING (product_id)
            WHERE status <> 'cancelled';
        """,
    )

    # The CTE is traced through, and the column list says where each value lands.
    customer_value = SQLExecuteQueryOperator(
        task_id="customer_value",
        doc_md="What each customer has spent.",
        sql="""
            WITH spend AS (
                SELECT customer_id, SUM(revenue) AS total FROM order_lines GROUP BY customer_id
            )
            INSERT INTO customer_value (customer_id, name, country, lifetime_value)
            SELECT c.customer_id, c.full_name, c.country, COALESCE(s.total, 0)
            FROM customers c LEFT JOIN spend s ON s.customer_id = c.customer_id;
        """,
    )

    add_contacts = SQLExecuteQueryOperator(
        task_id="add_contacts",
        sql="""
            UPDATE customer_value SET contact = lower(c.email)
            FROM customers c WHERE c.customer_id = customer_value.customer_id;
        """,
    )

    start_reports = TriggerDagRunOperator(task_id="start_reports", trigger_dag_id="shop_reports")

    create_tables >> order_lines >> customer_value >> add_contacts >> start_reports
