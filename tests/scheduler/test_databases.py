"""SQL on real PostgreSQL and DuckDB under a real scheduler, and the secrets around it."""

from urllib.parse import quote

import pytest

from airflow_lineage_mapping.config import load_config
from airflow_lineage_mapping.events import job_facet, run_facet
from airflow_lineage_mapping.settings import Settings
from airflow_lineage_mapping.store import Store
from airflow_lineage_mapping.store.bodies import raw_bodies
from tests.scheduler.conftest import SECRETS
from tests.scheduler.reading import REPORTS_HOOK_SQL, edges, last_of, lines, neighbours

pytestmark = pytest.mark.scheduler

POSTGRES = {
    "column_list": """
        mart.facts.order_key <- raw.orders.order_id  IDENTITY
        mart.facts.net       <- raw.orders.amount    TRANSFORMATION
        mart.facts.net       <- raw.orders.discount  TRANSFORMATION
        mart.facts.*         <- raw.orders.status    FILTER
    """,
    "star_by_position": """
        mart.archive.id       <- raw.orders.order_id     IDENTITY
        mart.archive.customer <- raw.orders.customer_id  IDENTITY
        mart.archive.state    <- raw.orders.status       IDENTITY
        mart.archive.gross    <- raw.orders.amount       IDENTITY
        mart.archive.rebate   <- raw.orders.discount     IDENTITY
    """,
    "bound_parameters": """
        mart.big_orders.order_id <- raw.orders.order_id  IDENTITY
        mart.big_orders.amount   <- raw.orders.amount    IDENTITY
        mart.big_orders.*        <- raw.orders.amount    FILTER
        mart.big_orders.*        <- raw.orders.status    FILTER
    """,
    "do_block": """
        mart.audit.order_id <- raw.orders.order_id  IDENTITY
        mart.audit.status   <- raw.orders.status    TRANSFORMATION
    """,
    "set_search_path": """
        mart.signups.customer_id <- raw.customers.customer_id  IDENTITY
        mart.signups.country     <- raw.customers.country      IDENTITY
    """,
    "connection_search_path": """
        mart.names.customer_id <- raw.customers.customer_id  IDENTITY
        mart.names.label       <- raw.customers.full_name    IDENTITY
        mart.names.*           <- raw.customers.country      FILTER
    """,
    "temporary_table": """
        mart.lifetime.email <- raw.customers.email        IDENTITY
        mart.lifetime.spend <- raw.orders.amount          AGGREGATION
        mart.lifetime.*     <- raw.orders.customer_id     GROUP_BY
        mart.lifetime.*     <- raw.orders.customer_id     JOIN
        mart.lifetime.*     <- raw.customers.customer_id  JOIN
    """,
    "merge_quoted": """
        mart.accounts.account_id <- raw.Legacy.AccountId     IDENTITY
        mart.accounts.name       <- raw.Legacy.Display Name  IDENTITY
        mart.accounts.*          <- raw.Legacy.AccountId     JOIN
        mart.accounts.*          <- mart.accounts.account_id JOIN
    """,
    "secret_in_sql": "mart.hashes.email_hash <- raw.customers.email TRANSFORMATION",
    "too_long_for_stock": """
        mart.chosen.order_id <- raw.orders.order_id     IDENTITY
        mart.chosen.*        <- raw.orders.customer_id  FILTER
    """,
    "hook_sql": """
        mart.countries.country   <- raw.customers.country      IDENTITY
        mart.countries.customers <- raw.customers.customer_id  AGGREGATION
        mart.countries.*         <- raw.customers.country      GROUP_BY
        mart.statuses.status     <- raw.orders.status          IDENTITY
        mart.statuses.*          <- raw.orders.amount          FILTER
    """
    * REPORTS_HOOK_SQL,
}

DUCKDB = {
    "operator": """
        totals.visitor <- visits.visitor  IDENTITY
        totals.spent   <- visits.seconds  AGGREGATION
        totals.*       <- visits.visitor  GROUP_BY
    """,
    "hook_sql": "copied.spent <- totals.spent IDENTITY",
}


@pytest.mark.parametrize("task", POSTGRES)
def test_postgres_edges(recorded, task):
    event = last_of(recorded.events, f"on_postgres.{task}")
    assert event["eventType"] == "COMPLETE"
    assert edges(event, "postgres.") == lines(POSTGRES[task])
    assert not run_facet(event, "extractionError")


@pytest.mark.parametrize("task", POSTGRES)
def test_postgres_datasets_are_those_of_the_edges(recorded, task):
    event = last_of(recorded.events, f"on_postgres.{task}")
    namespace = f"postgres://{recorded.host}:{recorded.port}"
    ends = [
        [end.rpartition(".")[0] for end in line.split(" <- ")] for line in lines(POSTGRES[task])
    ]
    # A target that only finds its own rows is no input.
    pairs = [(target, source) for target, source in ends if target != source]
    for side, key in enumerate(("outputs", "inputs")):
        tables = {pair[side] for pair in pairs}
        assert sorted((one["namespace"], one["name"]) for one in event.get(key, ())) == [
            (namespace, f"postgres.{table}") for table in sorted(tables)
        ]


@pytest.mark.parametrize("task", DUCKDB)
def test_duckdb_edges(recorded, task):
    if "on_duckdb" not in recorded.states:
        pytest.skip("the DuckDB provider needs newer providers than these")
    event = last_of(recorded.events, f"on_duckdb.{task}")
    assert edges(event, "lake.main.") == lines(DUCKDB[task])
    assert event["outputs"][0]["namespace"] == f"duckdb://{recorded.airflow.home}/lake.duckdb"


def test_skipped_tasks_are_among_the_children(recorded):
    found = run_facet(last_of(recorded.events, "on_postgres"), "lineageMapping_children")
    assert {
        child["name"]: child["state"] for child in found["children"] if child["state"] != "success"
    } == {
        "on_postgres.leaks_secrets": "failed",
        "on_postgres.skips_itself": "skipped",
        "on_postgres.never_runs": "skipped",
    }


@pytest.mark.parametrize("name", SECRETS)
def test_no_secret_is_in_any_event_or_state_file(recorded, name):
    secret = SECRETS[name]
    places = {**recorded.state, "catalog": b"".join(r.body for r in recorded.catalog.requests)}
    # The store compresses the events that it keeps.
    config = load_config(Settings(inline={"state_dir": str(recorded.airflow.home / "lineage")}))
    with Store.open(config) as store, store.read() as connection:
        stored = raw_bodies(connection, range(1000))
    assert len(stored) >= len(recorded.events)
    places |= stored
    forms = [secret.encode(), quote(secret, safe="").encode()]
    assert [place for place, body in places.items() if any(map(body.__contains__, forms))] == []


def test_secrets_are_masked_where_they_stood(recorded):
    sql = job_facet(last_of(recorded.events, "on_postgres.secret_in_sql"), "sql")["query"]
    assert "md5(email || '***' || '***')" in sql
    error = run_facet(last_of(recorded.events, "on_postgres.leaks_secrets"), "errorMessage")
    assert error["message"].startswith("token *** and *** were refused by ")
    assert "://lineage:***@127.0.0.1" in error["message"]


def test_a_password_that_equals_a_name_damages_none(recorded):
    event = last_of(recorded.events, "on_postgres.column_list")
    assert job_facet(event, "sql")["query"].startswith("INSERT INTO postgres.mart.facts")
    assert run_facet(event, "lineageMapping_task")["dagId"] == "on_postgres"
    assert run_facet(event, "parent")["job"]["name"] == "on_postgres"
    assert neighbours(event, "downstream") == ["skips_itself"]
    assert job_facet(event, "ownership")["owners"][0]["name"] == "airflow"
    assert "/apache/airflow/" in event["producer"]
    dag = last_of(recorded.events, "on_postgres")
    assert run_facet(dag, "lineageMapping_task")["dagId"] == "on_postgres"


def test_the_catalogs_key_comes_from_a_connection_in_airflows_database(recorded):
    sent = {request.headers.get("authorization") for request in recorded.catalog.requests}
    assert sent == {f"Bearer {SECRETS['catalog']}"}
    assert len(recorded.catalog.events) == len(recorded.events)
