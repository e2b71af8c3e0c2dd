"""Warehouses' real client packages on a fake transport. They are in the `drivers` row of CI."""

import re
from types import SimpleNamespace

import pytest

from airflow_lineage_mapping.observe.drivers.postgres import _describe
from tests.observe import fakes
from tests.observe.support import copied, lineage

COPIED = copied("copy", "customers", "id contact=email")
# Each with its package, its placeholders, and its target as Airflow's provider names it.
WAREHOUSES = {
    "snowflake": ("snowflake.connector", "%s, %s", "snowflake://xy123.eu-west-1.aws DW.RAW.COPY"),
    "redshift": ("redshift_connector", "%s, %s", r"redshift://127.0.0.1:\d+ dw.public.copy"),
    "trino": ("trino", "?, ?", "trino://trino.example:8080 lake.raw.copy"),
    "databricks": ("databricks.sql", "%s, %s", "databricks://dbc-1.example main.raw.copy"),
    "oracle": ("oracledb", ":1, :2", "oracle://oracle.example:1522 orclpdb1.RAW.COPY"),
    "mssql": ("pymssql", "%s, %s", r"mssql://127.0.0.1:\d+ SalesDW.dbo.copy"),
}


def lowered(found):
    return {edge.lower() for edge in found.edges}


@pytest.mark.parametrize("name", WAREHOUSES)
def test_a_copy_and_a_rollback(name, monkeypatch, postgres):
    package, marks, target = WAREHOUSES[name]
    pytest.importorskip(package)
    connection = getattr(fakes, name)(monkeypatch, postgres)

    def program():
        cursor = connection.cursor()
        cursor.execute("SELECT id, email FROM customers")
        rows = cursor.fetchall()
        assert list(map(tuple, rows)) == fakes.ROWS
        cursor.executemany(f"INSERT INTO copy (id, contact) VALUES ({marks})", rows)
        if name == "snowflake":
            connection.autocommit(False)
        if name not in ("trino", "databricks"):
            connection.commit()
            cursor.execute("INSERT INTO customers (email) SELECT contact FROM copy")
            connection.rollback()

    found = lineage(program)
    connection.close()
    assert (lowered(found), found.gaps) == (COPIED, [])
    [output] = found.event["outputs"]
    assert re.fullmatch(target, f"{output['namespace']} {output['name']}", re.I)
    assert {one.count for one in found.seen.statements} == {1}


def test_bigquery_queries_rows_and_jobs():
    bigquery = pytest.importorskip("google.cloud.bigquery")
    client = fakes.bigquery_client()

    def program():
        rows = client.query("SELECT id, email FROM raw.customers").result()
        client.insert_rows_json("acme.mart.copy", [{"id": r.id, "contact": r.email} for r in rows])
        options = bigquery.QueryJobConfig(destination="acme.mart.emails")
        client.query("SELECT email FROM raw.customers", job_config=options).result()
        client.query("DELETE FROM raw.never WHERE true", bigquery.QueryJobConfig(dry_run=True))
        client.copy_table("acme.raw.orders", "acme.mart.orders").result()
        client.load_table_from_uri("gs://lake/in/day.csv", "acme.raw.day").result()

    found = lineage(program)
    assert lowered(found) == COPIED | copied("emails", "customers", "email")
    assert found.tables == {
        "copy < customers",
        "emails < customers",
        "orders < orders",
        "day < day",
    }
    assert {one["namespace"] for one in found.event["outputs"]} == {"bigquery"}
    assert "acme.mart.copy" in {one["name"] for one in found.event["outputs"]}


@pytest.mark.parametrize("ending", ["com", "com.cn"])
def test_redshift_is_known_by_its_host_through_a_postgres_driver(ending):
    host = f"acme.c1.north-1.redshift.amazonaws.{ending}"
    login = {"port": 5439, "dbname": "dw", "user": "etl", "options": ""}
    info = SimpleNamespace(host=host, parameter_status=lambda name: None, **login)
    found = _describe(SimpleNamespace(info=info))
    assert (found.dialect, found.namespace) == ("redshift", "redshift://acme.north-1:5439")
