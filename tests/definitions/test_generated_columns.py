"""A generated column has the lineage of its formula, and holds on to the columns in it."""

import json
import sqlite3
from contextlib import closing

import duckdb
import pytest
from msgspec.structs import replace

from airflow_lineage_mapping.definitions.precedence import combine
from airflow_lineage_mapping.definitions.record import Column, Definition, Kind, Source
from airflow_lineage_mapping.event.dataset_id import DatasetId
from airflow_lineage_mapping.sql import analyze
from tests.definitions.conftest import psql

BILLS = """CREATE TABLE bills (
    qty int, price int, note text, total int GENERATED ALWAYS AS (qty * price) {})"""


@pytest.fixture
def sources(run):
    def of_total():
        ran = run("upstream", "bills", "--column", "total", "--json")
        assert (ran.code, ran.err) == (0, "")
        return {row["column"] for row in json.loads(ran.out)}

    return of_total


@pytest.fixture
def scanned(run, postgres):
    url = postgres.create_database()
    psql(url, BILLS.format("STORED"))
    assert run("scan", "--url", url).code == 0
    return url


def test_only_what_the_formula_names_breaks(run, scanned, sources):
    assert sources() == {"qty", "price"}
    codes = {
        name: run("impact", name).code
        for name in ("bills.qty", "bills.note", "bills.total", "bills")
    }
    assert codes == {"bills.qty": 1, "bills.note": 0, "bills.total": 0, "bills": 0}


@pytest.mark.parametrize(
    ("actions", "code"), [("DROP qty", 1), ("DROP total, DROP qty", 0), ("ADD n int NOT NULL", 0)]
)
def test_a_migration(run, scanned, tmp_path, actions, code):
    (file := tmp_path / "1.sql").write_text(f"ALTER TABLE bills {actions}")
    assert run("impact", "--sql", file).code == code


def test_a_column_that_is_no_longer_generated(run, scanned, sources):
    psql(scanned, "ALTER TABLE bills ALTER total DROP EXPRESSION")
    run("scan", "--url", scanned)
    assert sources() == set()
    assert run("impact", "bills.qty").code == 0


def test_mariadb(run, mariadb, shop, sources):
    mariadb.run(f"USE {shop}; {BILLS.format('VIRTUAL')}")
    run("scan", "--url", mariadb.url(shop))
    assert sources() == {"qty", "price"}


@pytest.mark.parametrize("engine", [sqlite3, duckdb], ids=["sqlite", "duckdb"])
def test_an_embedded_database(run, tmp_path, sources, engine):
    with closing(engine.connect(f"{tmp_path}/shop.db")) as connection:
        connection.execute(BILLS.format("VIRTUAL"))
    run("scan", "--url", f"{engine.__name__.rstrip('3')}:///{tmp_path}/shop.db")
    assert sources() == {"qty", "price"}


def test_a_dump(run, tmp_path, sources):
    (file := tmp_path / "dw.sql").write_text(BILLS.format("STORED"))
    run("import", file, "--namespace", "postgres://dw:5432", "--database", "dw")
    assert sources() == {"qty", "price"}


def test_a_temporary_table_is_traced_through():
    script = f"""{BILLS.format("STORED").replace("TABLE", "TEMP TABLE")};
        INSERT INTO bills (qty, price) SELECT a, b FROM s;
        INSERT INTO t (x) SELECT total FROM bills"""
    edges = analyze(script, dialect="postgres").edges
    assert {(edge.source_column, edge.target_column) for edge in edges} == {("a", "x"), ("b", "x")}


FORMULAS = [
    ("postgres", "int GENERATED ALWAYS AS (a + 1) STORED NOT NULL", "(a + 1)"),
    ("postgres", "int GENERATED ALWAYS AS IDENTITY (START 2)", None),
    ("tsql", "AS (a + 1) * b PERSISTED", "(a + 1) * b"),
    ("clickhouse", "UInt8 MATERIALIZED a IS NOT NULL COMMENT 'x'", "a IS NOT NULL"),
]


@pytest.mark.parametrize(("dialect", "entry", "formula"), FORMULAS)
def test_the_formula_in_ddl(dialect, entry, formula):
    (made,) = analyze(f"CREATE TABLE t (a int, b int, c {entry})", dialect=dialect).objects
    assert made.columns[-1].formula == formula


@pytest.mark.parametrize(
    ("source", "type_", "kept"),
    [(Source.EVENT, "int", True), (Source.DDL, None, True), (Source.DDL, "int", False)],
)
def test_who_can_take_a_formula_away(source, type_, kept):
    id_, columns = DatasetId("postgres://dw:5432", ("t",)), (Column("c", formula="1"),)
    known = Definition(id_, Kind.TABLE, Source.SCAN, 1, columns, complete=True)
    newer = replace(known, source=source, since=2, columns=(Column("c", type_),))
    assert bool(combine(known, newer).formulas) is kept
