import json
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path
from types import SimpleNamespace

import pytest

from airflow_lineage_mapping.config import load_config
from airflow_lineage_mapping.event.access import decode
from airflow_lineage_mapping.settings import Settings
from airflow_lineage_mapping.store import Store
from airflow_lineage_mapping.store.db.bodies import raw_bodies
from demo.local_airflow import LocalAirflow, free_port
from tests.support.services import MariaDB
from tests.vendors.warehouse import ROWS, TABLES

LOGIN = {"login": "etl", "password": "made-up-3141"}
DATABASES = {
    "snowflake": {"schema": "mart", "extra": {"account": "acme-dw", "database": "dw"}},
    "redshift": {"host": "acme.abc123.eu-west-1.redshift.amazonaws.com", "schema": "dw"},
    "oracle": {"host": "oracle.example", "schema": "mart", "extra": {"service_name": "dw"}},
    "trino": {
        "host": "trino.example",
        "port": 8443,
        "schema": "mart",
        "extra": {"catalog": "dw", "protocol": "https"},
    },
}


def connections(aws_port, sql_server_port, mysql_port):
    aws = {"endpoint_url": f"http://127.0.0.1:{aws_port}"}
    mysql = {"conn_type": "mysql", "host": "127.0.0.1", "port": mysql_port, "login": "root"}
    return {name: {"conn_type": name, **LOGIN, **more} for name, more in DATABASES.items()} | {
        "oracle_service_as_schema": {
            "conn_type": "oracle",
            "host": "oracle.example",
            "schema": "dw",
            **LOGIN,
        },
        "mysql": {**mysql, "schema": "mart"},
        "mysql_without_database": mysql,
        "mssql": {
            "conn_type": "mssql",
            "host": "127.0.0.1",
            "port": sql_server_port,
            "schema": "DW",
            "extra": {"tds_version": "7.1"},
            **LOGIN,
        },
        "databricks_default": {
            "conn_type": "databricks",
            "host": "databricks.example",
            "password": "made-up-token",
            "extra": {"http_path": "/sql/1"},
        },
        "google_cloud_default": {"conn_type": "google_cloud_platform"},
        "aws_default": {"conn_type": "aws", "extra": {**aws, "region_name": "eu-west-1"}, **LOGIN},
        "aws_without_region": {"conn_type": "aws", "extra": aws, **LOGIN},
    }


@pytest.fixture(scope="session")
def mariadb():
    """It is quick to start, so MySQL's hook gets a real server. It has two fct_orders."""
    if not any(distributions(name="apache-airflow-providers-snowflake")):
        pytest.skip("The providers are in the `vendors` row of .ci/versions.")
    server = MariaDB()
    tables = TABLES | {("mart_test", "fct_orders"): TABLES["mart", "fct_orders"]}
    script = "".join(
        f"CREATE DATABASE IF NOT EXISTS {schema};"
        f"CREATE TABLE {schema}.{table} ({' text, '.join(columns.split())} text);"
        for (schema, table), columns in tables.items()
    )
    script += f"INSERT INTO raw.customers VALUES {str(ROWS)[1:-1]};"
    subprocess.run(server.command("mariadb"), input=script, text=True, check=True)
    yield server
    server.remove()


@pytest.fixture(scope="session", params=["observed", "unobserved"])
def recorded(request, tmp_path_factory, mariadb):
    """Whether tasks were observed, and the events of each as they left the transport."""
    home, ports = tmp_path_factory.mktemp("airflow"), (free_port(), free_port())
    env = {
        f"AIRFLOW_CONN_{name.upper()}": json.dumps(one)
        for name, one in connections(*ports, mariadb.port).items()
    }
    env |= {
        "AWS_DEFAULT_REGION": "eu-west-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ACCESS_KEY_ID": "made-up",
        "AWS_SECRET_ACCESS_KEY": "made-up",
        "NO_GCE_CHECK": "true",
        "PYTHONPATH": str(Path(__file__).parents[2]),
    }
    is_observed = request.param == "observed"
    switches = dict.fromkeys(("sql", "rows", "commands", "dbt"), is_observed)
    with LocalAirflow(home, transport={"observe": switches}, env=env) as airflow:
        # Only now, since reading it takes long and the run does that again.
        (home / "dags/vendors.py").write_text("from tests.vendors.tasks import dag  # airflow\n")
        with (home / "run.log").open("w") as log:
            command = [sys.executable, "-m", "tests.vendors.run", *map(str, ports)]
            subprocess.run(command, env=airflow.env, cwd=home, stdout=log, stderr=log)
        assert airflow.lineage_mapping("drain").returncode == 0
    store = Store.open(load_config(Settings(inline={"state_dir": str(home / "lineage")})))
    with store.read() as connection:
        events = list(map(decode, raw_bodies(connection, range(10_000)).values()))
    store.close()
    assert events, (home / "run.log").read_text()[-4000:]
    by_task = {}
    for event in events:
        by_task.setdefault("".join(event["job"]["name"].split(".")[1:2]), []).append(event)
    return SimpleNamespace(is_observed=is_observed, events=by_task)
