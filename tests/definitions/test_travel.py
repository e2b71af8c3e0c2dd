"""A scan made on a worker reaches the hub's registry, and no catalog."""

import json
import subprocess
import sys

import duckdb
import pytest

from airflow_lineage_mapping.provider.configured import TRANSPORT_TYPE
from tests.definitions.conftest import psql
from tests.support.relay import Host
from tests.support.services import wait_for
from tests.web.conftest import serving

TOKEN = "hub-token-2718-2818-2845"
EXECUTE = """
from airflow_lineage_mapping.operators import ScanDatabaseOperator
for conn_id in ("dw", "lite", "lake"):
    ScanDatabaseOperator(task_id=conn_id, conn_id=conn_id).execute({})
"""


def test_through_the_hub(cli, host, known, dw, tmp_path):
    host.configure(hub={"token": TOKEN})
    with serving(host.file) as hub:
        forward_to = {"url": f"{hub.url}api/v1/lineage", "auth": {"key": TOKEN}}
        worker = Host(tmp_path / "worker", forward_to=forward_to, relay={"autostart": False})

        def scan():
            assert cli("--config", worker.file, "scan", "--url", dw).code == 0
            size = sum(file.stat().st_size for file in worker.spool.folder.iterdir())
            assert cli("--config", worker.file, "drain").code == 0
            return size

        first = scan()
        wait_for(lambda: known("sales_1"), "the scan")
        psql(dw, "DROP TABLE sales_1")
        assert scan() < first / 2
        wait_for(lambda: not known("sales_1"), "the second scan")
    assert known("orders")
    assert not (worker.state_dir / "lineage.db").exists()
    assert "lineageMapping_definitions" not in json.dumps(host.written())


@pytest.mark.extended
def test_the_operator_names_databases_as_airflows_events_do(
    host, run, known, postgres, dw, tmp_path, monkeypatch
):
    lite, lake = tmp_path / "lite.db", tmp_path / "lake.duckdb"
    subprocess.run(["sqlite3", lite, "CREATE TABLE light (a)"], check=True)
    with duckdb.connect(str(lake)) as connection:
        connection.execute("CREATE TABLE deep (a int)")
    for name, value in {
        "AIRFLOW__OPENLINEAGE__TRANSPORT": {"type": TRANSPORT_TYPE, "config": str(host.file)},
        "AIRFLOW_CONN_LITE": {"conn_type": "sqlite", "host": str(lite)},
        "AIRFLOW_CONN_LAKE": {"conn_type": "duckdb", "host": str(lake)},
    }.items():
        monkeypatch.setenv(name, json.dumps(value))
    monkeypatch.setenv(
        "AIRFLOW_CONN_DW", dw.replace("127.0.0.1", "LocalHost") + "?cursor=dictcursor"
    )
    subprocess.run([sys.executable, "-c", EXECUTE], check=True)
    assert run("drain").code == 0
    places = {name.rpartition(".")[2]: row["namespace"] for name, row in known().items()}
    assert places["orders"] == f"postgres://localhost:{postgres.port}"
    assert "4 tables" in host.run("scan", "--conn-id", "dw").stdout
    assert (places["light"], places["deep"]) == (f"sqlite://{lite}", f"duckdb://{lake}")
