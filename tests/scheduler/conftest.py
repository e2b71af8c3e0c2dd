from contextlib import ExitStack
from importlib.metadata import distributions
from types import SimpleNamespace

import psycopg2
import pytest
import yaml

from demo.local_airflow import EXAMPLES, LocalAirflow
from tests.scheduler.reading import DAGS, connection
from tests.support.catalog import Catalog

SECRETS = {
    "password": "k9Zq2/x@w7#Lp",
    "salt_secret": "made-up-salt",
    "partner_token": "pepperpot",
    "catalog": "catalog-key-3141",
}


@pytest.fixture(scope="session")
def recorded(tmp_path_factory, postgres):
    """One scheduler's run of the examples and of the PostgreSQL and DuckDB DAGs."""
    home = tmp_path_factory.mktemp("airflow")
    server = {"host": "127.0.0.1", "port": postgres.port}
    with psycopg2.connect(**server, user="lineage", dbname="postgres") as warehouse:
        warehouse.cursor().execute((DAGS.parent / "warehouse.sql").read_text())
    warehouse.close()
    login = {"conn_type": "postgres", **server, "login": "lineage", "schema": "postgres"}
    stored = {
        "warehouse_strong": connection(**login, password=SECRETS["password"]),
        "catalog": connection(conn_type="http", password=SECRETS["catalog"]),
    }
    env = {
        "AIRFLOW_CONN_WAREHOUSE": connection(**login, password="postgres"),
        "AIRFLOW_CONN_WAREHOUSE_RAW": connection(
            **login, password="airflow", extra={"options": "-c search_path=raw"}
        ),
        "AIRFLOW_CONN_LAKE": connection(conn_type="duckdb", host=str(home / "lake.duckdb")),
        "AIRFLOW_VAR_SALT_SECRET": SECRETS["salt_secret"],
    }
    # Not by importing it: Airflow would take over the logging of the tests that follow.
    has_duckdb = any(distributions(name="apache-airflow-providers-duckdb"))
    names = ["on_postgres", *["on_duckdb"] * has_duckdb]
    files = [*EXAMPLES.glob("*.py"), *(DAGS / f"{name}.py" for name in names)]
    # Airflow masks its own database's password before any transport sees the event.
    database_url = with_password(postgres.create_database(), "postgres")
    transport = {"config": "lineage.yaml"}

    with Catalog() as catalog:
        destinations = {
            "file": {"type": "file", "path": "lineage/events.jsonl"},
            "catalog": {"type": "http", "url": catalog.url, "auth": {"conn_id": "catalog"}},
        }
        rules = yaml.safe_load((EXAMPLES / "lineage.yaml").read_text())
        (home / "lineage.yaml").write_text(yaml.safe_dump({**rules, "destinations": destinations}))
        with LocalAirflow(
            home, files, transport=transport, env=env, database_url=database_url
        ) as airflow:
            airflow.commands(
                *(["connections", "add", name, "--conn-json", one] for name, one in stored.items()),
                ["variables", "set", "partner_token", SECRETS["partner_token"]],
            )
            airflow.start_scheduler()
            states = airflow.run("shop_warehouse", "shop_deliveries", "s3_to_mongodb", *names)
            events = airflow.finished_events()
            catalog.wait_for(len(events))
            # Its write-ahead log is read while the relay still has it open.
            state = {
                file: file.read_bytes() for file in home.glob("lineage/**/*") if file.is_file()
            }
    return SimpleNamespace(
        airflow=airflow, states=states, events=events, catalog=catalog, state=state, **server
    )


@pytest.fixture
def launch(tmp_path):
    """Make a LocalAirflow that has the small DAGs, and stop it when the test ends."""
    with ExitStack() as stack:

        def make(*more_dags, home=tmp_path / "airflow", **options):
            (home / "scratch").mkdir(parents=True)
            return stack.enter_context(
                LocalAirflow(home, [DAGS / "small.py", *more_dags], **options)
            )

        yield make


def with_password(url, password):
    return url.replace("postgresql://lineage@", f"postgresql+psycopg2://lineage:{password}@")
