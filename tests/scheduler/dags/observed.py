"""Python tasks that say nothing of their lineage. Airflow 2 and 3 both run this file."""

import csv
import os
from pathlib import Path

from airflow.providers.common.sql.operators.generic_transfer import GenericTransfer
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.postgres.hooks.postgres import PostgresHook

from airflow_lineage_mapping import declare

try:
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.sdk import DAG, Variable, task
except ImportError:
    from airflow.decorators import task
    from airflow.models import DAG, Variable
    from airflow.operators.bash import BashOperator

READ = "SELECT id, email FROM seen.people"
FILE = Path(os.environ["AIRFLOW_HOME"]) / "people.csv"


def hook():
    return PostgresHook("warehouse")


with DAG("observed", schedule=None):

    @task
    def raw_cursor():
        with hook().get_conn() as connection, connection.cursor() as cursor:
            for number in range(250):
                cursor.execute(
                    f"INSERT INTO seen.ticks (n, note) VALUES ({number}, 'marked{number}')"
                )
            cursor.execute(f"INSERT INTO seen.by_cursor (id, contact) {READ}")

    @task
    def rolled_back():
        connection = hook().get_conn()
        connection.cursor().execute(f"INSERT INTO seen.never (id, contact) {READ}")
        connection.close()

    @task
    def extract():
        return [list(row) for row in hook().get_records(READ)]

    @task
    def load(rows):
        hook().insert_rows("seen.by_xcom", rows, target_fields=["id", "contact"])

    @task
    def pull(ti=None):
        rows = ti.xcom_pull(task_ids="extract")
        hook().insert_rows("seen.by_pull", rows, target_fields=["id", "contact"])

    @task
    def copy_out():
        hook().copy_expert(f"COPY ({READ}) TO STDOUT WITH CSV HEADER", str(FILE))

    @task
    def copy_in():
        hook().copy_expert("COPY seen.by_copy FROM STDIN WITH CSV HEADER", str(FILE))

    @task
    def read_file():
        with FILE.open() as file:
            rows = [(row["id"], row["email"].upper()) for row in csv.DictReader(file)]
        hook().insert_rows("seen.by_file", rows, target_fields=["id", "contact"])
        declare.columns("by_file", {"id": "people.csv.id", "contact": "people.csv.email"})

    @task
    def no_new_rows():
        rows = hook().get_records(f"{READ} WHERE id < 0")
        hook().insert_rows("seen.by_nothing", rows, target_fields=["id", "contact"])

    @task
    def declared():
        declare.sql(f"INSERT INTO seen.by_word (id, contact) {READ}", conn_id="warehouse")

    @task
    def idle():
        Variable.get("not_set", None)

    @task(multiple_outputs=True)
    def split():
        rows = [{"id": id_, "contact": email} for id_, email in hook().get_records(READ)]
        return {"records": rows, "count": len(rows)}

    @task
    def load_entry(records):
        values = [(one["id"], one["contact"]) for one in records]
        hook().insert_rows("seen.by_entry", values, target_fields=["id", "contact"])

    @task
    def by_value():
        return {email: [id_] for id_, email in hook().get_records(f"{READ} LIMIT 3")}

    @task
    def show(value):
        return len(value)

    @task
    def part(odd):
        return [list(row) for row in hook().get_records(f"{READ} WHERE id %% 2 = %s", (odd,))]

    @task
    def gather(parts):
        rows = [row for one in parts for row in one]
        hook().insert_rows("seen.by_parts", rows, target_fields=["id", "contact"])

    @task
    def batches():
        rows = [list(row) for row in hook().get_records(READ)]
        return [rows[:20], rows[20:]]

    @task
    def load_batch(rows):
        hook().insert_rows("seen.by_batch", rows, target_fields=["id", "contact"])

    load_batch.expand(rows=batches())
    load_entry(split()["records"])
    show(by_value())
    gather(part.expand(odd=[0, 1]))
    rows = extract()
    load(rows)
    rows >> pull()
    copy_out() >> copy_in() >> read_file()
    for one in (raw_cursor, rolled_back, no_new_rows, declared, idle):
        one()
    psql = "psql -h 127.0.0.1 -p {{ conn.warehouse.port }} -U lineage observed"
    load_by = f"{psql} <<'SQL'\nINSERT INTO seen.by_psql (id, contact) {READ}"
    BashOperator(task_id="psql", bash_command=f"{load_by};\nSQL")
    BashOperator(task_id="psql_error", bash_command=f"{load_by} WHERE id / 0 > 1;\nSQL")
    either = {"conn_id": "warehouse", "sql": "either.sql"}
    SQLExecuteQueryOperator(task_id="either", **either)
    SQLExecuteQueryOperator.partial(task_id="either_mapped", **either).expand(autocommit=[True])
    GenericTransfer(
        task_id="generic",
        source_conn_id="warehouse",
        destination_conn_id="warehouse",
        destination_table="seen.by_operator",
        sql=f"{READ} LIMIT 2",
    )
