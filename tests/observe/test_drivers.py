"""Statements and transactions on real drivers and servers."""

import socket
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, suppress
from types import ModuleType

import psycopg
import psycopg2
import pytest

from airflow_lineage_mapping import declare
from airflow_lineage_mapping.event.access import facet, identity
from airflow_lineage_mapping.observe.drivers import connections
from tests.enrich.support import Stage, query, table
from tests.observe.support import copied, last_event, lineage, observe, read
from tests.support.services import MariaDB

LOAD = "INSERT INTO copy (id, contact) SELECT id, email FROM customers"
OTHER = "INSERT INTO totals (id, total) SELECT order_id, amount FROM orders"
LOADED = copied("copy", "customers", "id contact=email")
TABLES = (
    "CREATE TABLE customers (id int, email text)",
    "CREATE TABLE copy (id int, contact text)",
    "CREATE TABLE orders (order_id int, amount int)",
    "CREATE TABLE totals (id int, total int)",
    "INSERT INTO customers VALUES (1, 'ann@example.com'), (2, 'bo@example.com')",
)


@pytest.fixture(scope="module")
def mariadb():
    server = MariaDB()
    yield server
    server.remove()


@pytest.fixture(params=["psycopg2", "psycopg", "sqlite3", "duckdb", "pymysql", "MySQLdb"])
def connect(request, tmp_path):
    """Connects to a database with the tables above. Each connection starts in a transaction."""
    # The `drivers` row of .ci/versions has mysqlclient, which has to be compiled.
    module = pytest.importorskip(request.param)
    if request.param.startswith("psycopg"):
        url = request.getfixturevalue("shop")
        return lambda: module.connect(url)
    if request.param in ("pymysql", "MySQLdb"):
        server = request.getfixturevalue("mariadb")
        server.run(";".join(["CREATE OR REPLACE DATABASE shop; USE shop", *TABLES]))
        return lambda: module.connect(
            host="127.0.0.1", port=server.port, user="root", database="shop"
        )

    def embedded():
        connection = module.connect(str(tmp_path / "shop.db"))
        connection.execute("BEGIN")
        return connection

    with closing(embedded()) as connection:
        for sql in TABLES:
            connection.execute(sql)
        connection.commit()
    return embedded


def run(connect, *steps):
    with closing(connect()) as connection:
        cursor = connection if hasattr(connection, "fetchall") else connection.cursor()
        for step in steps:
            with suppress(Exception):
                getattr(connection, step)() if step.islower() else cursor.execute(step)


TRANSACTIONS = {
    "committed": (LOAD, "commit"),
    "committed in SQL": (LOAD, "COMMIT"),
    "the rest is never committed": (LOAD, "commit", "BEGIN", OTHER),
    "the first is rolled back": (OTHER, "rollback", LOAD, "commit"),
    "rolled back in SQL": (OTHER, "ROLLBACK", LOAD, "commit"),
    "the first fails": (OTHER.replace("amount", "missing"), "rollback", LOAD, "commit"),
    "rolled back, then done again": (LOAD, "rollback", LOAD, "commit"),
}


@pytest.mark.parametrize("steps", TRANSACTIONS.values(), ids=TRANSACTIONS)
def test_only_what_was_committed_gives_edges(connect, steps):
    found = lineage(run, connect, *steps)
    assert (found.edges, found.gaps, found.outputs) == (LOADED, [], {"copy"})


def test_rows_are_followed_and_repeats_folded(connect):
    def program():
        with closing(connect()) as connection:
            cursor = connection if hasattr(connection, "fetchall") else connection.cursor()
            mark = "%s" if "sqlite" not in repr(cursor) and cursor is not connection else "?"
            cursor.execute("SELECT id, email FROM customers")
            rows = cursor.fetchall()
            for _ in range(3):
                cursor.executemany(f"INSERT INTO copy (id, contact) VALUES ({mark}, {mark})", rows)
            connection.commit()

    found = lineage(program)
    assert (found.edges, found.gaps) == (LOADED, [])
    assert found.seen.statements[0].columns == ("id", "email")
    assert [one.count for one in found.seen.statements] == [1, 3]


@pytest.mark.parametrize("driver", [psycopg2, psycopg])
def test_savepoints_and_a_commit_that_discards(shop, driver):
    connect = lambda: driver.connect(shop)  # noqa: E731
    saved = lineage(run, connect, LOAD, "SAVEPOINT a", OTHER, "ROLLBACK TO SAVEPOINT a", "commit")
    assert saved.edges == LOADED
    aborted = lineage(run, connect, LOAD, "SELECT 1/0", "commit")
    assert (aborted.edges, aborted.outputs) == (set(), set())
    # It would still fail without these columns.
    assert aborted.inputs == {"customers", "copy"}


def test_transaction_blocks_of_psycopg3(shop):
    def program():
        with psycopg.connect(shop, autocommit=True) as connection, connection.transaction():
            connection.execute(LOAD)
            with connection.transaction():
                connection.execute(OTHER)
                raise psycopg.Rollback

    found = lineage(program)
    assert (found.edges, found.tables) == (LOADED, {"copy < customers"})
    assert found.inputs == {"customers", "orders", "totals"}


def test_threads_and_many_connections(shop):
    def load():
        for number in range(20):
            steps = ("SET search_path TO mart, public", f"{LOAD} WHERE id = {number}", "commit")
            run(lambda: psycopg2.connect(shop), *steps)

    def program():
        threads = [threading.Thread(target=load) for _ in range(3)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]

    seen = observe(program)
    assert sum(one.count for one in seen.statements if "INSERT" in one.sql) == 60
    assert len(seen.statements) <= 12


def test_one_temporary_table_filled_in_a_loop(shop):
    steps = [
        step
        for select in ("id, spend FROM customers", "order_id, amount FROM orders")
        for step in (
            f"CREATE TEMP TABLE stage (a, b) AS SELECT {select}",
            "INSERT INTO totals (id, total) SELECT a, b FROM stage",
            "DROP TABLE stage",
        )
    ]
    found = lineage(run, lambda: psycopg2.connect(shop), *steps, "commit")
    assert found.tables == {"totals < customers", "totals < orders"}
    assert len(found.edges) == 4


def test_each_output_has_the_tables_of_its_own_statements(shop):
    steps = (
        LOAD,
        "INSERT INTO copy (id) SELECT count(*) FROM totals",
        "INSERT INTO mart.copy (id) SELECT order_id FROM orders JOIN public.copy ON true",
    )
    found = lineage(run, lambda: psycopg2.connect(shop), *steps, "commit")
    stated = {
        one["name"].partition(".")[2]: {
            i["name"].partition(".")[2] for i in facet(one, "lineage")["inputs"]
        }
        for one in found.event["outputs"]
    }
    assert stated == {
        "public.copy": {"public.customers", "public.totals"},
        "mart.copy": {"public.orders", "public.copy"},
    }


def outputs(found):
    return {one["name"].partition(".")[2] for one in found.event["outputs"]}


def test_the_search_path_of_a_role_an_option_and_a_statement(shop):
    load = "INSERT INTO copy (id, contact) SELECT id, email FROM public.customers"
    plain = lambda: psycopg2.connect(shop)  # noqa: E731
    assert outputs(lineage(run, plain, load, "commit")) == {"public.copy"}
    by_option = lambda: psycopg.connect(shop, options="-c search_path=mart")  # noqa: E731
    assert outputs(lineage(run, by_option, load, "commit")) == {"mart.copy"}
    setting = "SET search_path TO mart"
    both = lineage(run, plain, load, setting, load, "commit")
    assert outputs(both) == {"public.copy", "mart.copy"}
    assert outputs(lineage(run, plain, setting, "rollback", load, "commit")) == {"public.copy"}
    run(
        plain,
        "CREATE ROLE loader SUPERUSER LOGIN",
        "ALTER ROLE loader SET search_path = mart",
        "commit",
    )
    by_role = lambda: psycopg2.connect(shop, user="loader")  # noqa: E731
    assert outputs(lineage(run, by_role, load, "commit")) == {"mart.copy"}


def test_airflows_own_database_is_no_lineage(shop, monkeypatch):
    monkeypatch.setattr(connections, "airflow_database", shop.replace(":", "+psycopg2:", 1))
    found = lineage(run, lambda: psycopg2.connect(shop), LOAD, "commit")
    assert found.coverage.moves_no_data


def test_a_statement_that_airflow_reports_too_counts_once_and_lends_its_columns(shop):
    sql = "INSERT INTO totals SELECT order_id, amount FROM orders WHERE amount > 5 -- all"
    seen = observe(run, lambda: psycopg2.connect(shop), sql, "commit")
    database = seen.statements[0].connection.database
    # Airflow's name for the server wins.
    live = {"namespace": "postgres://dw:5432", "database": database, "schema": "public"}
    looked_up = [table(f"{database}.public.totals", "id total", live["namespace"])]
    by_hook = [*query(sql, outputs=looked_up, live={"sql": live}), last_event(seen)]
    own = [last_event(seen, sql, outputs=looked_up, live={"sql": live})]
    for events in (by_hook, own):
        found = read(Stage().all(events)[-1])
        assert found.edges == copied("totals", "orders", "id=order_id total=amount")
        assert [one["namespace"] for one in found.event["outputs"]] == [live["namespace"]]
        assert found.gaps == []


def test_a_table_that_is_filled_by_position_is_looked_up(shop):
    sql = "INSERT INTO totals SELECT order_id, amount FROM orders"
    found = lineage(run, lambda: psycopg2.connect(shop), sql, "commit")
    assert found.edges == copied("totals", "orders", "id=order_id total=amount")
    assert (found.inputs, found.gaps) == ({"orders"}, [])


def test_the_columns_of_a_star_are_learned(connect):
    stage = Stage()
    lineage(run, connect, "SELECT * FROM totals LIMIT 0", stage=stage)
    sql = "INSERT INTO totals SELECT order_id, amount FROM orders"
    found = lineage(run, connect, sql, "commit", stage=stage)
    assert found.edges == copied("totals", "orders", "id=order_id total=amount")


def test_duckdb_still_finds_the_callers_frames(tmp_path):
    duckdb, pd = pytest.importorskip("duckdb"), pytest.importorskip("pandas")
    source, target = tmp_path / "people.csv", tmp_path / "feed.parquet"
    source.write_text("id,email\n" + "".join(f"{n * 7},p{n}@example.com\n" for n in range(30)))

    def program():
        people = pd.read_csv(source)  # noqa: F841
        with duckdb.connect(str(tmp_path / "lake.duckdb")) as connection:
            connection.execute("CREATE TABLE copy AS SELECT id, email AS contact FROM people")
            assert connection.sql("SELECT count(*) FROM people").fetchall() == [(30,)]
        duckdb.sql("CREATE TABLE scratch AS SELECT * FROM people")
        duckdb.sql("SELECT email FROM scratch").to_parquet(str(target))

    found = lineage(program)
    expected = copied("copy", "people", "id contact=email") | copied("feed", "people", "email")
    assert (found.edges, found.gaps, found.inputs) == (expected, [], {"people"})


def test_sqlites_shortcuts_scripts_and_factories(tmp_path):
    class Own(sqlite3.Connection):
        pass

    def program():
        connection = sqlite3.connect(tmp_path / "shop.db", factory=Own)
        assert isinstance(connection, Own)
        connection.executescript(";".join(TABLES))
        with connection:
            connection.execute(LOAD)
        with suppress(ZeroDivisionError), connection:
            connection.execute(OTHER)
            raise ZeroDivisionError
        connection.commit()

    found = lineage(program)
    assert found.edges == LOADED
    assert (f"sqlite://{tmp_path}/shop.db", "main.copy") in map(identity, found.event["outputs"])


def test_a_client_and_a_driver_share_no_session(tmp_path):
    """Each has a temporary table of one name. Both count their sessions from a process's start."""
    program = f"""
import sqlite3, subprocess
from tests.observe.support import observe
def program():
    sqlite3.connect("{tmp_path}/shop.db").execute("CREATE TEMP TABLE t (a)")
    subprocess.run(["sqlite3", "{tmp_path}/shop.db", "CREATE TEMP TABLE t (b)"], check=True)
first, second = observe(program).statements
assert first.connection == second.connection and first.session != second.session
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_task_that_touched_nothing_moves_no_data():
    assert lineage(lambda: sum(range(9))).coverage.moves_no_data
    assert not lineage(lambda: None, watched=("sql", "rows")).coverage.moves_no_data


def test_an_unknown_driver_is_a_blind_spot_until_the_task_vouches_for_it(monkeypatch):
    def loads_a_driver():
        driver = ModuleType("otherdb")
        driver.paramstyle, driver.apilevel, driver.connect = "qmark", "2.0", lambda: None
        monkeypatch.setitem(sys.modules, "otherdb", driver)

    def opens_a_socket():
        with socket.create_server(("127.0.0.1", 0)) as server:
            socket.create_connection(server.getsockname()).close()

    for program in (loads_a_driver, lambda: sys.modules["otherdb"].connect(), opens_a_socket):
        assert [gap.hides_tables for gap in lineage(program).coverage.gaps] == [True]
    assert lineage(lambda: (opens_a_socket(), declare.nothing_else())).gaps == []
