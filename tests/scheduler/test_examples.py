"""The example DAGs, and SQL on PostgreSQL and DuckDB, under a real scheduler.

They share a module because pytest's workers take whole modules, and each would start a scheduler.
"""

import json
from urllib.parse import quote

import pytest

from airflow_lineage_mapping.config import load_config
from airflow_lineage_mapping.event.access import facet, job_facet, job_type, run_facet, run_id
from airflow_lineage_mapping.settings import Settings
from airflow_lineage_mapping.store import Store
from airflow_lineage_mapping.store.db.bodies import raw_bodies
from demo.local_airflow import EXAMPLES
from tests.scheduler.conftest import SECRETS
from tests.scheduler.reading import (
    REPORTS_HOOK_SQL,
    ancestors,
    edges,
    last_of,
    lines,
    neighbours,
    of_job,
    task_logs,
)
from tests.support.events import read_events

pytestmark = pytest.mark.scheduler

EDGES = {
    "shop_warehouse.create_tables": "",
    "shop_warehouse.order_lines": """
        order_lines.order_id    <- orders.order_id      IDENTITY
        order_lines.customer_id <- orders.customer_id   IDENTITY
        order_lines.category    <- products.category    IDENTITY
        order_lines.revenue     <- orders.quantity      TRANSFORMATION
        order_lines.revenue     <- products.price       TRANSFORMATION
        order_lines.*           <- orders.product_id    JOIN
        order_lines.*           <- products.product_id  JOIN
        order_lines.*           <- orders.status        FILTER
    """,
    "shop_warehouse.customer_value": """
        customer_value.customer_id    <- customers.customer_id    IDENTITY
        customer_value.name           <- customers.full_name      IDENTITY
        customer_value.country        <- customers.country        IDENTITY
        customer_value.lifetime_value <- order_lines.revenue      AGGREGATION
        customer_value.*              <- order_lines.customer_id  GROUP_BY
        customer_value.*              <- order_lines.customer_id  JOIN
        customer_value.*              <- customers.customer_id    JOIN
    """,
    "shop_warehouse.add_contacts": """
        customer_value.contact <- customers.email        TRANSFORMATION
        customer_value.*       <- customers.customer_id  FILTER
        customer_value.*       <- customer_value.customer_id  FILTER
    """,
    "shop_reports.country_report": """
        country_report.country <- customer_value.country         IDENTITY
        country_report.revenue <- customer_value.lifetime_value  AGGREGATION
        country_report.*       <- customer_value.lifetime_value  FILTER
        country_report.*       <- customer_value.country         GROUP_BY
    """,
    "shop_deliveries.carriers.speed.measure": """
        carrier_speed.carrier      <- parcels.carrier  IDENTITY
        carrier_speed.average_days <- parcels.days     AGGREGATION
        carrier_speed.*            <- parcels.carrier  FILTER
        carrier_speed.*            <- parcels.carrier  GROUP_BY
    """,
}

ANCESTORS = {
    "a DAG has none": ("shop_warehouse", {}),
    "a task": ("shop_warehouse.order_lines", ("shop_warehouse", "shop_warehouse")),
    "a triggered DAG": ("shop_reports", ("shop_warehouse.start_reports", "shop_warehouse")),
    "a triggered DAG's task": ("shop_reports.country_report", ("shop_reports", "shop_warehouse")),
    "a tool": ("sales/nightly/summarise_orders", ("s3_to_mongodb.run_tool", "s3_to_mongodb")),
}

NEIGHBOURS = {
    "shop_warehouse.order_lines": (["create_tables"], ["customer_value"]),
    "shop_deliveries.carriers.speed.measure": (
        ["carriers.create_tables"],
        ["fails_on_purpose", "notify_carriers"],
    ),
    "shop_deliveries.notify_carriers": (["carriers.speed.measure"], []),
}


def test_the_dags_end_as_written(recorded):
    assert {dag for dag, state in recorded.states.items() if state != "success"} == {
        "shop_deliveries",
        "on_postgres",
    }


@pytest.mark.parametrize("job", EDGES)
def test_column_edges(recorded, job):
    event = last_of(recorded.events, job)
    assert edges(event, "main.") == lines(EDGES[job])
    assert not run_facet(event, "extractionError")


def test_sqlite_tables_are_named_by_their_file(recorded):
    event = last_of(recorded.events, "shop_reports.country_report")
    namespace = f"sqlite://{recorded.airflow.home}/shop.db"
    assert [(one["namespace"], one["name"]) for one in event["inputs"] + event["outputs"]] == [
        (namespace, "main.customer_value"),
        (namespace, "main.country_report"),
    ]


@pytest.mark.parametrize(("job", "expected"), ANCESTORS.values(), ids=ANCESTORS)
def test_every_event_of_a_run_names_its_parent_and_root(recorded, job, expected):
    assert [ancestors(event) for event in of_job(recorded.events, job)] == [expected] * 2


def test_every_parent_and_root_is_a_run_that_was_reported(recorded):
    runs = {(run_id(event), event["job"]["name"]) for event in recorded.events}
    parents = [parent for event in recorded.events if (parent := run_facet(event, "parent"))]
    named = {(run_id(one), one["job"]["name"]) for p in parents for one in (p, p["root"])}
    assert named <= runs


@pytest.mark.parametrize("job", NEIGHBOURS)
def test_predecessors_and_successors_skip_empty_operators(recorded, job):
    for event in of_job(recorded.events, job) or pytest.fail("no events"):
        assert (neighbours(event, "upstream"), neighbours(event, "downstream")) == NEIGHBOURS[job]


def test_groups_map_indexes_and_tries(recorded):
    def attempts(job):
        tasks = [
            (event["eventType"], run_facet(event, "lineageMapping_task"))
            for event in of_job(recorded.events, f"shop_deliveries.{job}")
            if event["eventType"] != "START"
        ]
        return sorted((t["tryNumber"], t.get("mapIndex"), t["groups"], end) for end, t in tasks)

    assert attempts("carriers.speed.measure") == [
        (1, 0, ["carriers", "speed"], "COMPLETE"),
        (1, 1, ["carriers", "speed"], "COMPLETE"),
    ]
    assert attempts("notify_carriers") == [(1, None, [], "FAIL"), (2, None, [], "COMPLETE")]


def test_a_dags_last_event_lists_its_children(recorded):
    found = run_facet(last_of(recorded.events, "shop_deliveries"), "lineageMapping_children")
    assert {child["taskId"]: child["state"] for child in found["children"]} == {
        "carriers.create_tables": "success",
        "carriers.speed.measure": "success",
        "measured": "success",
        "notify_carriers": "success",
        "fails_on_purpose": "failed",
    }


def test_owners_description_and_tags(recorded):
    event = last_of(recorded.events, "shop_warehouse.customer_value")
    assert [owner["name"] for owner in job_facet(event, "ownership")["owners"]] == [
        "data-engineering"
    ]
    assert {tag["key"] for tag in job_facet(event, "tags")["tags"]} == {
        "lineage-example",
        "warehouse",
    }
    dag = last_of(recorded.events, "shop_warehouse")
    assert job_facet(dag, "documentation")["description"] == "Builds the shop's warehouse tables"


def test_only_real_hook_queries_are_jobs_and_they_carry_no_edges(recorded):
    queries = [event for event in recorded.events if job_type(event) == "QUERY"]
    assert {ancestors(event)[0] for event in queries} - {"on_duckdb.hook_sql"} == (
        {
            "shop_deliveries.carriers.create_tables",
            "shop_deliveries.carriers.speed.measure",
            "on_postgres.hook_sql",
            "on_postgres.leaks_secrets",
        }
        if REPORTS_HOOK_SQL
        else set()
    )
    assert [event for event in queries if event.get("inputs") or event.get("outputs")] == []


def test_rules_map_s3_the_tool_and_mongodb_into_one_path(recorded):
    event = last_of(recorded.events, "sales/nightly/summarise_orders")
    assets = [
        facet(one, "lineageMapping_asset")
        for one in (*event["inputs"], event["job"], *event["outputs"])
    ]
    assert [(one["dataSource"], [step["name"] for step in one["path"]]) for one in assets] == [
        ("sales-bucket", ["sales", "2027", "orders.csv"]),
        ("etl", ["sales", "nightly", "summarise_orders"]),
        ("analytics", ["customerdb", "sales_summary"]),
    ]
    assert event["outputs"][0]["namespace"] == "mongodb://analytics-db.company.com:27017"


def test_every_event_is_valid(recorded, spec):
    for event in recorded.events:
        spec.check(event)


def test_enriching_again_changes_nothing(recorded, cli, tmp_path):
    delivered = recorded.airflow.home / "lineage/events.jsonl"
    again = tmp_path / "again.jsonl"
    again.write_text(cli("--config", EXAMPLES / "lineage.yaml", "enrich", delivered).out)
    assert read_events(again) == recorded.events


def test_nothing_of_ours_went_wrong_in_airflows_logs(recorded):
    logs = task_logs(recorded.airflow) + (recorded.airflow.home / "scheduler.log").read_text()
    assert "Successfully emitted" in logs
    complaints = ("Lineage could not", "lineage page", "Lineage waits")
    assert [line for line in logs.splitlines() if any(map(line.__contains__, complaints))] == []


def test_the_command_line_finds_the_graph_through_airflow_cfg(recorded):
    done = recorded.airflow.lineage_mapping(
        "upstream", "main.country_report", "--column", "revenue", "--json"
    )
    rows = {(row["name"], row["column"], row["depth"]) for row in json.loads(done.stdout)}
    assert {("main.orders", "quantity", 3), ("main.products", "price", 3)} <= rows


# PostgreSQL and DuckDB, and the secrets around them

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
    """,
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
