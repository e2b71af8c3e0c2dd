"""The kinds of SQL that stock gets wrong, on a database whose name is also its password."""

from airflow.exceptions import AirflowSkipException
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.postgres.hooks.postgres import PostgresHook
from sqlparse.engine import grouping

try:
    from airflow.sdk import DAG, Variable, task
except ImportError:
    from airflow import DAG
    from airflow.decorators import task
    from airflow.models import Variable

# Stock gives up on SQL that sqlparse refuses. An older sqlparse labours over it for minutes.
LIST_LENGTH = 6000 if hasattr(grouping, "MAX_GROUPING_TOKENS") else 6


def sql(task_id, text, conn_id="warehouse", **options):
    return SQLExecuteQueryOperator(task_id=task_id, sql=text, conn_id=conn_id, **options)


@task
def hook_sql():
    hook = PostgresHook("warehouse")
    hook.run("TRUNCATE mart.countries")
    hook.run(
        "INSERT INTO postgres.mart.countries (country, customers)"
        " SELECT country, COUNT(customer_id) FROM raw.customers GROUP BY country"
    )
    PostgresHook("warehouse_raw").run(
        "INSERT INTO mart.statuses (status) SELECT status FROM orders WHERE amount > %s",
        parameters=[10],
    )


@task
def leaks_secrets():
    hook = PostgresHook("warehouse_strong")
    token = Variable.get("partner_token")
    hook.run(f"INSERT INTO mart.never SELECT order_id FROM raw.orders WHERE status = '{token}'")
    password = hook.get_connection("warehouse_strong").password
    raise ValueError(f"token {token} and {password} were refused by {hook.get_uri()}")


@task
def skips_itself():
    raise AirflowSkipException


with DAG("on_postgres", schedule=None, tags=["postgres"], default_args={"owner": "airflow"}):
    column_list = sql(
        "column_list",
        "INSERT INTO postgres.mart.facts (order_key, net)"
        " SELECT order_id, amount - discount FROM postgres.raw.orders WHERE status <> 'cancelled'",
    )
    sql("star_by_position", "INSERT INTO mart.archive SELECT * FROM raw.orders")
    sql(
        "bound_parameters",
        "INSERT INTO mart.big_orders (order_id, amount) SELECT order_id, amount FROM raw.orders"
        " WHERE amount > %(floor)s AND status LIKE 'pa%%'",
        parameters={"floor": 100},
    )
    sql(
        "do_block",
        "DO $$ BEGIN INSERT INTO mart.audit (order_id, status)"
        " SELECT order_id, upper(status) FROM raw.orders; END $$",
    )
    sql(
        "set_search_path",
        "SET search_path TO mart; INSERT INTO signups (customer_id, country)"
        " SELECT customer_id, country FROM raw.customers",
    )
    sql(
        "connection_search_path",
        "INSERT INTO mart.names (customer_id, label) SELECT customer_id, full_name FROM customers"
        " WHERE country = %s",
        "warehouse_raw",
        parameters=["GB"],
    )
    sql(
        "temporary_table",
        [
            "CREATE TEMP TABLE spend AS"
            " SELECT customer_id, SUM(amount) AS total FROM raw.orders GROUP BY customer_id",
            "INSERT INTO mart.lifetime (email, spend) SELECT c.email, s.total"
            " FROM spend s JOIN raw.customers c ON c.customer_id = s.customer_id",
        ],
    )
    sql(
        "merge_quoted",
        'MERGE INTO mart.accounts a USING raw."Legacy" l ON a.account_id = l."AccountId"'
        ' WHEN MATCHED THEN UPDATE SET name = l."Display Name"'
        ' WHEN NOT MATCHED THEN INSERT VALUES (l."AccountId", l."Display Name")',
    )
    sql(
        "secret_in_sql",
        "INSERT INTO mart.hashes (email_hash) SELECT"
        " md5(email || '{{ var.value.salt_secret }}' || '{{ conn.warehouse_strong.password }}')"
        " FROM raw.customers",
    )
    sql(
        "too_long_for_stock",
        "INSERT INTO mart.chosen (order_id) SELECT order_id FROM orders"
        f" WHERE customer_id IN ({', '.join(map(str, range(LIST_LENGTH)))})",
        "warehouse_raw",
    )
    hook_sql()
    leaks_secrets()
    column_list >> skips_itself() >> sql("never_runs", "TRUNCATE mart.never")
