"""The example DAGs' events, as Data.Rentgen understands them: a catalog that we did not write.

Its HTTP intake needs Kafka, so the events go to its parser and database directly. What they mean
is read back through its REST API.
"""

import json
import shutil
import subprocess
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

import httpx
import pytest

from demo.local_airflow import EXAMPLES, LocalAirflow
from tests.ecosystem.tools import Environment, program, run, serving
from tests.support.services import free_port

pytestmark = [pytest.mark.extended, pytest.mark.scheduler]

PACKAGE = "data-rentgen[server,consumer,http2kafka,postgres]==0.7.2"
SINCE = "2025-01-01T00:00:00Z"


def newer_python(folder):
    """Data.Rentgen needs Python 3.12. Without one on this machine, conda-forge has it."""
    installed = sorted(Path.home().glob(".pyenv/versions/3.12.*/bin/python"))
    for python in filter(None, [shutil.which("python3.12"), *installed]):
        # pyenv's shim is on PATH even when it would refuse to run.
        if subprocess.run([python, "--version"], capture_output=True).returncode == 0:
            return python
    run(program("micromamba"), "create", "-y", "-p", folder, "-c", "conda-forge", "python=3.12")
    return folder / "bin/python"


@pytest.fixture(scope="module")
def events_file(tmp_path_factory):
    home = tmp_path_factory.mktemp("airflow")
    file = home / "for-rentgen.jsonl"
    transport = {
        "config": str(shutil.copy(EXAMPLES / "lineage.yaml", home)),
        "destinations": {"rentgen": {"type": "file", "path": str(file), "profile": "datarentgen"}},
    }
    with LocalAirflow(home, EXAMPLES.glob("*.py"), transport=transport) as airflow:
        airflow.start_scheduler()
        states = airflow.run("shop_warehouse", "shop_deliveries", "s3_to_mongodb")
        airflow.wait_until(
            lambda: file.exists() and file.read_text().count('"airflowState"') == len(states),
            "each DAG's last event",
        )
    return file


class Rentgen:
    def __init__(self, url):
        login = {"username": "anyone", "password": "anything"}
        token = httpx.post(f"{url}/v1/auth/token", data=login).json()["access_token"]
        self._url, self._headers = url, {"Authorization": f"Bearer {token}"}

    def get(self, path, **query):
        reply = httpx.get(f"{self._url}/v1/{path}", params=query, headers=self._headers, timeout=60)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def ids(self, kind):
        return {item["data"]["name"]: item["id"] for item in self.get(kind, page_size=50)["items"]}

    def upstream(self, name):
        """The relations that lead into a dataset, with names in place of ids."""
        ids = self.ids("datasets")
        query = {"since": SINCE, "direction": "UPSTREAM", "depth": 2, "granularity": "JOB"}
        found = self.get(
            "datasets/lineage", start_node_id=ids[name], include_column_lineage=True, **query
        )
        names = {id_: dataset for dataset, id_ in ids.items()}
        return {
            kind: {
                names[relation["from"]["id"]]: relation["fields"]
                for relation in found["relations"][f"{kind}_column_lineage"]
                if relation["to"]["id"] == ids[name]
            }
            for kind in ("direct", "indirect")
        }

    def job_relations(self, name, kind):
        query = {"start_node_id": self.ids("jobs")[name], "direction": "BOTH", "depth": 1}
        found = self.get("jobs/hierarchy", **query)
        jobs = found["nodes"]["jobs"]
        return {
            (jobs[relation["from"]["id"]]["name"], jobs[relation["to"]["id"]]["name"])
            for relation in found["relations"][kind]
        }


@pytest.fixture(scope="module")
def rentgen(tmp_path_factory, postgres, events_file):
    folder = tmp_path_factory.mktemp("rentgen")
    environment = Environment(folder, newer_python(folder / "python"))
    environment.prepare(PACKAGE)
    url = postgres.create_database().replace(
        "postgresql://lineage", "postgresql+asyncpg://lineage:x"
    )
    environment.env |= {
        "DATA_RENTGEN__DATABASE__URL": url,
        "DATA_RENTGEN__AUTH__ACCESS_TOKEN__SECRET_KEY": "only for this test, and long enough",
        "DATA_RENTGEN__AUTH__PERSONAL_TOKENS__ENABLED": "false",
        "DATA_RENTGEN__SERVER__STATIC_FILES__ENABLED": "false",
    }
    environment.run("python", "-m", "data_rentgen.db.migrations", "upgrade", "head")
    years = ["--start", SINCE[:10], "--end", f"{datetime.now(UTC).year + 1}-12-31"]
    partition = ["-m", "data_rentgen.db.scripts.create_partitions", "--granularity", "year"]
    environment.run("python", *partition, *years)
    environment.run("python", Path(__file__).with_name("load_rentgen.py"), events_file)

    port = free_port()
    command = [environment.bin / "python", "-m", "data_rentgen.server", "--host", "127.0.0.1"]
    log = folder / "server.log"
    with serving([*command, "--port", port], port, log, env=environment.env, cwd=folder) as address:
        yield Rentgen(address)


def test_it_has_the_tables_and_no_temporary_one(rentgen):
    tables = "customers products orders order_lines customer_value country_report"
    others = {"main.parcels", "main.carrier_speed", "sales/2027/orders.csv"}
    expected = {f"main.{name}" for name in tables.split()} | others | {"customerdb.sales_summary"}
    assert set(rentgen.ids("datasets")) - {"main.missing_table"} == expected


DIRECT = {
    "a join": (
        "main.order_lines",
        "revenue",
        {"main.orders.quantity TRANSFORMATION", "main.products.price TRANSFORMATION"},
    ),
    "a CTE": ("main.customer_value", "lifetime_value", {"main.order_lines.revenue AGGREGATION"}),
    "a column list": ("main.customer_value", "name", {"main.customers.full_name IDENTITY"}),
    "a temporary table": (
        "main.country_report",
        "revenue",
        {"main.customer_value.lifetime_value AGGREGATION"},
    ),
    "hook SQL": ("main.carrier_speed", "average_days", {"main.parcels.days AGGREGATION"}),
}


@pytest.mark.parametrize(("table", "column", "expected"), DIRECT.values(), ids=DIRECT)
def test_direct_columns(rentgen, table, column, expected):
    assert {
        f"{source}.{field['field']} {kind}"
        for source, fields in rentgen.upstream(table)["direct"].items()
        for field in fields.get(column, [])
        for kind in field["types"]
        if kind != "CONDITIONAL"
    } == expected


def test_indirect_columns(rentgen):
    assert {
        f"{source}.{field['field']} {kind}"
        for source, fields in rentgen.upstream("main.order_lines")["indirect"].items()
        for field in fields
        for kind in field["types"]
    } == {
        "main.orders.status FILTER",
        "main.orders.product_id JOIN",
        "main.products.product_id JOIN",
    }


def test_a_mapped_dataset_has_its_canonical_place(rentgen):
    (found,) = rentgen.get("datasets", search_query="sales_summary")["items"]
    assert found["data"]["location"]["name"] == "analytics-db.company.com:27017"
    assert "10.0.0.7" not in json.dumps(found)


def test_parents_reach_from_a_triggered_task_to_the_first_dag(rentgen):
    chain = [
        "shop_warehouse",
        "shop_warehouse.start_reports",
        "shop_reports",
        "shop_reports.country_report",
    ]
    assert set(pairwise(chain)) <= rentgen.job_relations(chain[-1], "parents")


def test_predecessors_bridge_an_operator_that_emits_nothing(rentgen):
    before, task = "shop_deliveries.carriers.speed.measure", "shop_deliveries.notify_carriers"
    assert (before, task) in rentgen.job_relations(task, "dependencies")
