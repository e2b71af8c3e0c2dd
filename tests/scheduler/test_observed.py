"""What a real scheduler's Python tasks come out as."""

from contextlib import closing

import psycopg2
import pytest

from airflow_lineage_mapping.event.access import encode
from airflow_lineage_mapping.event.column_use import ColumnUse, read_use
from demo.local_airflow import LocalAirflow
from tests.observe.support import copied, read
from tests.scheduler.conftest import with_password
from tests.scheduler.reading import DAGS, connection

pytestmark = pytest.mark.extended

TARGETS = ("cursor", "xcom", "pull", "file", "nothing", "operator", "entry", "parts", "copy")
TABLES = """
CREATE SCHEMA seen;
CREATE TABLE seen.people AS SELECT n AS id, 'marked' || n AS email FROM generate_series(1, 40) n;
CREATE TABLE seen.ticks (n int, note text);
CREATE TABLE seen.by_psql (id int, contact text);
CREATE TABLE seen.by_batch (id int, contact text);
CREATE TABLE seen.never (id int, contact text);
""" + "".join(f"CREATE TABLE seen.by_{name} (id int, contact text);" for name in TARGETS)


@pytest.fixture(scope="module")
def run(tmp_path_factory, postgres):
    home = tmp_path_factory.mktemp("observed")
    with closing(psycopg2.connect(postgres.create_database("observed"))) as warehouse, warehouse:
        warehouse.cursor().execute(TABLES)
    address = {"host": "127.0.0.1", "port": postgres.port, "schema": "observed"}
    env = {"AIRFLOW_CONN_WAREHOUSE": connection(conn_type="postgres", login="lineage", **address)}
    url = with_password(postgres.create_database(), "unused")
    files = [DAGS / "observed.py", DAGS / "either.sql"]
    with LocalAirflow(home, files, env=env, database_url=url) as airflow:
        airflow.start_scheduler()
        airflow.run("observed")
        events = airflow.finished_events()
    return {e["job"]["name"]: e for e in events if e["eventType"] == "COMPLETE"}


EDGES = {
    "raw_cursor": copied("by_cursor", "people", "id contact=email"),
    "rolled_back": set(),
    "extract": copied("return_value", "people", "column_1=id column_2=email"),
    "load": copied("by_xcom", "return_value", "id=column_1 contact=column_2"),
    "pull": copied("by_pull", "return_value", "id=column_1 contact=column_2"),
    "copy_out": copied("people", "people", "id email"),
    "copy_in": copied("by_copy", "people", "id contact=email"),
    "read_file": copied("by_file", "people", "id contact=email"),
    "no_new_rows": copied("by_nothing", "people", "id contact=email"),
    "declared": copied("by_word", "people", "id contact=email"),
    "generic": copied("by_operator", "people", "id contact=email"),
    "split": copied("records", "people", "id contact=email"),
    "load_entry": copied("by_entry", "records", "id contact"),
    "gather": copied("by_parts", "return_value", "id=column_1 contact=column_2"),
    "psql": copied("by_psql", "people", "id contact=email"),
    "batches": copied("return_value", "people", "column_1=id column_2=email"),
    "load_batch": copied("by_batch", "return_value", "id=column_1 contact=column_2"),
    "idle": set(),
}


@pytest.mark.parametrize("name", EDGES)
def test_each_task_is_traced_whole(run, name):
    found = read(run[f"observed.{name}"])
    assert (found.edges, found.gaps) == (EDGES[name], [])
    assert found.outputs == {edge.partition(".")[0] for edge in EDGES[name]} | (
        {"ticks"} if name == "raw_cursor" else set()
    )
    assert found.coverage.moves_no_data == (name == "idle")


def test_a_statement_that_psql_passed_over_gives_no_edge(run):
    found = read(run["observed.psql_error"])
    assert not found.edges and "after an error" in found.gaps[0]


@pytest.mark.parametrize("name", ["either", "either_mapped"])
def test_a_column_in_a_templates_other_branch_may_be_used(run, name):
    [people] = run[f"observed.{name}"]["inputs"]
    assert read_use(people, "inputFacets") == ColumnUse(named=("id",), maybe=("email",))


def test_tables_have_airflows_namespace(run, postgres):
    found = {one["namespace"] for one in run["observed.raw_cursor"]["outputs"]}
    assert found == {f"postgres://127.0.0.1:{postgres.port}"}


def test_neither_the_record_nor_a_value_is_delivered(run):
    for event in run.values():
        event["job"]["facets"].pop("sourceCode", None)  # Airflow's own copy of the function
        assert b'"observed":{' not in encode(event)
        assert b"marked1" not in encode(event)
