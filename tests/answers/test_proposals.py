"""``impact --sql`` and ``impact --dags``."""

import pytest

from airflow_lineage_mapping.client import LineageClient
from airflow_lineage_mapping.definitions.record import Kind
from airflow_lineage_mapping.event.column_use import ColumnUse, add_use
from tests.answers.support import outcome
from tests.ingest.support import routine, table, view
from tests.store.support import event
from tests.support.events import dataset

LOAD = "INSERT INTO mart.sales (id, net) SELECT id, amount FROM raw.orders WHERE day = '2027-01-01'"
REPORT = "SELECT sum(net) FROM mart.sales"
SAFE = "safe", [], []
FILL = "CREATE PROCEDURE mart.fill() LANGUAGE sql AS $$ INSERT INTO mart.log (n) VALUES (1) $$"


def doubts(*spots):
    return "unknown", [], list(spots)


def breaks(*jobs):
    return "breaks", list(jobs), []


@pytest.fixture
def shop(dw):
    dw.scan(
        table("raw.orders", "id amount day note"),
        table("mart.sales", "id net"),
        view("mart.notes", "id note", "SELECT id, note FROM raw.orders"),
        routine("mart.fill", FILL),
    )
    dw.run("call", "CALL mart.fill()")
    dw.run("load", LOAD)
    dw.run("report", REPORT)
    dw.run("read_view", "SELECT note FROM mart.notes")
    return dw


MIGRATIONS = {
    "a dropped column": ("ALTER TABLE raw.orders DROP COLUMN amount", breaks("shop.load")),
    "a name without its schema": (
        "alter table ORDERS drop column if exists Amount",
        breaks("shop.load"),
    ),
    "a renamed column": (
        "ALTER TABLE mart.sales RENAME net TO n",
        breaks("shop.load", "shop.report"),
    ),
    "a new type": ("ALTER TABLE raw.orders ALTER day TYPE text", breaks("shop.load")),
    "a dropped table": ("DROP TABLE mart.sales", breaks("shop.load", "shop.report")),
    "a renamed table": ("ALTER TABLE mart.sales RENAME TO s", breaks("shop.load", "shop.report")),
    "a dropped schema": ("DROP SCHEMA mart CASCADE", ("unknown", [], ["m.sql:1"])),
    "a view that loses a column": (
        "CREATE OR REPLACE VIEW mart.notes AS SELECT id FROM raw.orders",
        breaks("shop.read_view"),
    ),
    "a table made anew without a column": (
        "DROP TABLE mart.sales; CREATE TABLE mart.sales (net int)",
        breaks("shop.load"),
    ),
    "a table swapped for one without a column": (
        "CREATE TABLE mart.n AS SELECT net FROM mart.sales; DROP TABLE mart.sales;"
        " ALTER TABLE mart.n RENAME TO sales",
        breaks("shop.load"),
    ),
    "a column that a view uses": ("ALTER TABLE raw.orders DROP note", breaks("dw.mart.notes")),
    "the same with the view mended": (
        "CREATE OR REPLACE VIEW mart.notes AS SELECT id, '' AS note FROM raw.orders;"
        " ALTER TABLE raw.orders DROP note",
        SAFE,
    ),
    "additions": (
        "BEGIN; ALTER TABLE raw.orders ADD tax int; CREATE TABLE raw.new (a int);"
        " CREATE INDEX i ON raw.orders (day); GRANT SELECT ON raw.new TO bi; COMMIT",
        SAFE,
    ),
    "a table that comes and goes": (
        "CREATE TABLE t (a int, b int); ALTER TABLE t DROP a; DROP TABLE t",
        SAFE,
    ),
    "a table that nobody has reported": ("ALTER TABLE nowhere DROP a", ("unknown", [], ["m.sql"])),
    "a statement that cannot be read": ("SELECT 1;\nFROBNICATE (((", ("unknown", [], ["m.sql:2"])),
    "a table that is renamed and then dropped": (
        "ALTER TABLE mart.sales RENAME TO old; DROP TABLE mart.old",
        breaks("shop.load", "shop.report"),
    ),
    "a table that is renamed twice": (
        "ALTER TABLE mart.sales RENAME TO a; ALTER TABLE mart.a RENAME TO b",
        ("breaks", ["shop.load", "shop.report"], []),
    ),
    "a column that the script adds and drops": (
        "ALTER TABLE raw.orders ADD tmp int; ALTER TABLE raw.orders DROP tmp",
        SAFE,
    ),
    "a column that is gone already": ("ALTER TABLE raw.orders DROP IF EXISTS legacy", SAFE),
    "a column that a placeholder names": ("ALTER TABLE raw.orders DROP ${old}", doubts("m.sql")),
    "a column that must be filled": (
        "ALTER TABLE mart.sales ADD a int NOT NULL",
        breaks("shop.load"),
    ),
    "the same as Django adds it": (
        'ALTER TABLE "sales" ADD COLUMN "a" int DEFAULT 0 NOT NULL;'
        ' ALTER TABLE "sales" ALTER COLUMN "a" DROP DEFAULT',
        breaks("shop.load"),
    ),
    "the same with a default": ("ALTER TABLE mart.sales ADD a int NOT NULL DEFAULT 0", SAFE),
    "the same where it is filled": ("ALTER TABLE mart.sales ALTER net SET NOT NULL", SAFE),
    "a column that goes with its view": (
        "ALTER TABLE raw.orders DROP note CASCADE",
        breaks("dw.mart.notes", "shop.read_view"),
    ),
    "a table made anew without its view": (
        "DROP TABLE raw.orders CASCADE;"
        " CREATE TABLE raw.orders (id int, amount int, day date, note text)",
        breaks("shop.read_view"),
    ),
    "a dropped view": ("DROP VIEW mart.notes", breaks("shop.read_view")),
    "a table that becomes a view": (
        "DROP TABLE mart.sales; CREATE VIEW mart.sales AS SELECT 1 AS id, 2 AS net",
        doubts("shop.load"),
    ),
    "a dropped routine": ("DROP ROUTINE mart.fill", breaks("shop.call")),
    "a renamed routine": ("ALTER PROCEDURE mart.fill() RENAME TO f", breaks("shop.call")),
    "a replaced routine": (FILL.replace("CREATE", "CREATE OR REPLACE"), doubts("shop.call")),
    "a new routine": (FILL.replace("fill", "other"), SAFE),
    "a schema dropped in a block": ("/* */ DO $$ BEGIN DROP SCHEMA raw; END $$", doubts("m.sql:1")),
    "a dropped object of another kind": ("SELECT 1;\nDROP STREAM raw.news", doubts("m.sql:2")),
    "a missing semicolon": ("CREATE INDEX ON raw.orders (id)\nDROP TABLE x", doubts("m.sql:1")),
    "Oracle's way to drop": ("ALTER TABLE raw.orders SET UNUSED (amount)", breaks("shop.load")),
    "the way back of node-pg-migrate": (
        "DROP TABLE mart.sales;\n-- Down Migration\nCREATE TABLE mart.sales (id int, net int)",
        breaks("shop.load", "shop.report"),
    ),
    "a comment that only speaks of the way back": (
        "-- Down migration is not possible.\nALTER TABLE raw.orders DROP amount",
        breaks("shop.load"),
    ),
    "a heading that quotes the way back": (
        "-- Down migration:\n--   ALTER TABLE ...\nALTER TABLE raw.orders DROP amount",
        breaks("shop.load"),
    ),
    "a view that exists is not mended": (
        "CREATE VIEW IF NOT EXISTS mart.notes AS SELECT id, '' AS note FROM raw.orders;"
        " ALTER TABLE raw.orders DROP note",
        breaks("dw.mart.notes"),
    ),
    "a file that a failed command left empty": ("\n", doubts("m.sql")),
    "a new key": ("ALTER TABLE mart.sales ADD a int PRIMARY KEY", breaks("shop.load")),
    "a writer that breaks is no blind spot too": (
        "DROP TABLE mart.sales; CREATE VIEW mart.sales AS SELECT 2 AS net",
        breaks("shop.load"),
    ),
    "the way back before the way forward": (
        "-- +migrate Down\nDROP TABLE mart.sales;\n-- +migrate Up\nDROP SCHEMA raw;",
        doubts("m.sql:4"),
    ),
    "the way back in the same file": (
        "-- migrate:up\nALTER TABLE raw.orders DROP amount;\n"
        "-- migrate:down\nALTER TABLE raw.orders ADD amount int;",
        breaks("shop.load"),
    ),
}


@pytest.mark.parametrize(("sql", "expected"), MIGRATIONS.values(), ids=MIGRATIONS)
def test_a_migration(shop, command, monkeypatch, sql, expected):
    monkeypatch.chdir(shop.folder)
    (shop.folder / "m.sql").write_text(sql)
    assert outcome(command("impact", "--sql", "m.sql", "--json").json) == expected


def test_several_files_are_one_script(shop, command):
    files = [shop.folder / name for name in ("1.sql", "2.sql")]
    files[0].write_text("\ufeffDROP TABLE mart.sales -- and no semicolon")
    files[1].write_text("CREATE TABLE mart.sales (id int, net int);\r\n")
    assert command("impact", "--sql", *files).code == 0
    assert command("impact", "--sql", files[0]).code == 1
    missing = command("impact", "--sql", shop.folder / "3.sql")
    assert (missing.code, "3.sql" in missing.err) == (2, True)


def test_files_run_in_the_order_of_their_versions_without_the_way_back(shop, command):
    scripts = {
        "V10__drop.sql": "DROP TABLE mart.sales",
        "V11__back.down.sql": "CREATE TABLE mart.sales (id int, net int)",
        "V9__anew.sql": "DROP TABLE mart.sales; CREATE TABLE mart.sales (id int, net int)",
    }
    for name, sql in scripts.items():
        (shop.folder / name).write_text(sql)
    assert command("impact", "--sql", *(shop.folder / name for name in scripts)).code == 1


@pytest.mark.parametrize(
    ("other", "code"), [("1_other.sql", 1), ("2_trim_up.sql", 0), ("2_trim.sql", 0)]
)
def test_a_name_that_ends_in_down_is_the_way_back_only_beside_its_twin(shop, command, other, code):
    (forward := shop.folder / other).write_text("CREATE INDEX i ON raw.orders (day)")
    (down := shop.folder / "2_trim_down.sql").write_text("ALTER TABLE raw.orders DROP amount")
    assert command("impact", "--sql", forward, down).code == code


def test_a_rollback_beside_its_twin_does_not_bring_a_table_back(shop, command):
    (forward := shop.folder / "a.sql").write_text("DROP TABLE mart.sales")
    (back := shop.folder / "a.rollback.sql").write_text("CREATE TABLE mart.sales (id int, net int)")
    assert command("impact", "--sql", forward, back).code == 1


REQUIRE = "ALTER TABLE sales ADD a int NOT NULL"
BESIDE_NAMESAKES = {
    "a bare name is each": ("ALTER TABLE orders DROP amount", {}, ["shop.load"]),
    "unless the schema is given": ("ALTER TABLE orders DROP amount", {"schema": "public"}, []),
    "or the dialect": ("ALTER TABLE orders DROP amount", {"dialect": "mysql"}, []),
    "a required column in that schema": (REQUIRE, {"schema": "mart"}, ["shop.load"]),
    "a required column in another": (REQUIRE, {"schema": "public"}, []),
    "a required column on the search path": (
        f"SET search_path = mart; {REQUIRE}",
        {},
        ["shop.load"],
    ),
    "a namesake's default": (
        "ALTER TABLE mart.sales ADD a int NOT NULL; ALTER TABLE public.sales ADD a int DEFAULT 0",
        {},
        ["shop.load"],
    ),
    "only one of two views is mended": (
        "CREATE OR REPLACE VIEW notes AS SELECT 1 AS id, '' AS note;"
        " ALTER TABLE raw.orders DROP note",
        {},
        ["dw.mart.notes"],
    ),
    "a cascade in that schema": (
        "ALTER TABLE orders DROP note CASCADE",
        {"schema": "raw"},
        ["dw.mart.notes", "shop.read_view"],
    ),
}


@pytest.mark.parametrize(("sql", "place", "jobs"), BESIDE_NAMESAKES.values(), ids=BESIDE_NAMESAKES)
def test_a_migration_beside_namesakes(shop, sql, place, jobs):
    shop.scan(table("orders", "id amount note"), table("sales", "id"))
    shop.scan(view("notes", "id note", "SELECT 1 AS id, '' AS note"))
    other = dataset("shop.orders", "mysql://db:3306")
    add_use(other, "inputFacets", ColumnUse(("id",)))
    shop.take(event("other", "COMPLETE", 1, inputs=[other]))
    answer = LineageClient(shop.ask.get).impact_of_changes(sql=sql, **place)
    assert outcome(answer) == (breaks(*jobs) if jobs else SAFE)


def test_a_new_column_reaches_a_star_on_an_unscanned_table(dw):
    dw.run("copy", "INSERT INTO mart.copy SELECT * FROM raw.orders")
    answer = LineageClient(dw.ask.get).impact_of_changes(sql="ALTER TABLE raw.orders ADD tax int")
    assert outcome(answer) == breaks("shop.copy")


@pytest.mark.parametrize(
    "actions", ["DROP c, ADD c text", "RENAME c TO old", "ADD IF NOT EXISTS c int, DROP c"]
)
def test_a_column_that_a_script_adds_may_have_been_in_an_unscanned_table(dw, actions):
    dw.take(event("python", "COMPLETE", 1, inputs=[dataset("dw.raw.orders")]))
    script = f"ALTER TABLE raw.orders {actions}; ALTER TABLE raw.orders ADD IF NOT EXISTS c text"
    assert outcome(LineageClient(dw.ask.get).impact_of_changes(sql=script)) == doubts("python")


FILLED_LATER = {
    "by an update": ("INSERT INTO mart.sales (id) VALUES (1); UPDATE mart.sales SET net = 0", 1),
    "by another insert": (
        "INSERT INTO mart.sales (id, net) VALUES (1, 1); INSERT INTO mart.sales(id) VALUES (2)",
        1,
    ),
    "by the update of a merge": (
        "MERGE INTO mart.sales s USING raw.orders o ON s.id = o.id WHEN MATCHED THEN UPDATE"
        " SET net = 1 WHEN NOT MATCHED THEN INSERT (id) VALUES (o.id)",
        1,
    ),
    "by the insert of a merge": (
        "MERGE INTO mart.sales s USING raw.orders o ON s.id = o.id"
        " WHEN NOT MATCHED THEN INSERT (id, net) VALUES (o.id, 1)",
        0,
    ),
    "on a conflict": (
        "INSERT INTO mart.sales AS s (id -- the key\n) VALUES (1)"
        " ON CONFLICT (id) DO UPDATE SET net = 0",
        1,
    ),
    "beside a comment and an export": (
        "/* INSERT INTO mart.sales (id) */ COPY mart.sales (id) TO STDOUT;"
        " UPDATE mart.sales SET net = 0",
        0,
    ),
    "by each insert": ('INSERT INTO mart.sales (id, "net") VALUES (1, 1)', 0),
    "beside a namesake": (
        "INSERT INTO mart.sales (id, net) VALUES (1, 1); INSERT INTO raw.sales (id) VALUES (2)",
        0,
    ),
    "by position": ("INSERT INTO mart.sales (SELECT id, amount FROM raw.orders)", 0),
}


@pytest.mark.parametrize(("sql", "broken"), FILLED_LATER.values(), ids=FILLED_LATER)
def test_a_required_column_must_be_in_each_insert(dw, sql, broken):
    dw.scan(table("raw.orders", "id amount"), table("mart.sales", "id net"))
    dw.run("load", sql)
    check = LineageClient(dw.ask.get).impact_of_changes
    answer = check(sql="ALTER TABLE mart.sales ALTER net SET NOT NULL")
    assert outcome(answer) == (breaks("shop.load") if broken else SAFE)


def test_a_renamed_column_is_no_new_one(shop):
    answer = LineageClient(shop.ask.get).impact_of_changes(sql="ALTER TABLE sales RENAME id TO k")
    assert [(one["column"], one["action"]) for one in answer["changes"]] == [("id", "rename")]


def test_a_table_that_exists_is_not_made_anew(dw):
    dw.run("load", LOAD)
    check = LineageClient(dw.ask.get).impact_of_changes
    create = "CREATE TABLE IF NOT EXISTS raw.orders (amount int);"
    assert outcome(check(sql=create)) == SAFE
    retype = "ALTER TABLE raw.orders ALTER amount TYPE text"
    assert outcome(check(sql=create + retype)) == breaks("shop.load")


@pytest.mark.parametrize(("type_", "verdict"), [("integer", "safe"), ("varchar(9)", "breaks")])
def test_a_table_made_anew_with_another_type(dw, type_, verdict):
    dw.run("make", "CREATE TABLE mart.sales (net int)")
    dw.run("report", REPORT)
    script = f"DROP TABLE mart.sales; CREATE TABLE mart.sales (net {type_})"
    assert LineageClient(dw.ask.get).impact_of_changes(sql=script)["verdict"] == verdict


@pytest.mark.parametrize("kind", [Kind.VIEW, Kind.MATERIALIZED_VIEW])
def test_a_view_is_needed_only_by_its_readers(dw, kind):
    dw.scan(table("raw.orders", "id"), view("mart.ids", "id", "SELECT id FROM raw.orders", kind))
    assert outcome(dw.ask.impact("mart.ids")) == SAFE
    dw.run("read", "SELECT id FROM mart.ids")
    script = "DROP TABLE raw.orders CASCADE; CREATE TABLE raw.orders (id int)"
    assert outcome(LineageClient(dw.ask.get).impact_of_changes(sql=script)) == breaks("shop.read")


DAG = """
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
try:
    from airflow.sdk import DAG
except ImportError:
    from airflow import DAG

print("DAG files print.")
with DAG("shop", params={{"table": "raw.orders"}}):
    for name, sql in {tasks!r}.items():
        SQLExecuteQueryOperator(task_id=name, conn_id="dw", sql=sql)
"""
TEMPLATED = LOAD.replace("raw.orders", "{{ params.table }}").replace("2027-01-01", "{{ ds }}")
UNCHANGED = {
    "call": "CALL mart.fill()",
    "load": "load.sql",
    "report": REPORT,
    "read_view": "SELECT note FROM mart.notes",
}
WITHOUT_NET = "INSERT INTO mart.sales (id) SELECT id FROM raw.orders"
DAG_CHANGES = {
    "none but a date": ({}, "", SAFE),
    "a column is no longer written": ({"load": WITHOUT_NET}, "", breaks("shop.report")),
    "a writer is removed": ({"load": None}, "", breaks("shop.report")),
    "a column that does not exist is read": (
        {"new": "SELECT gross FROM mart.sales"},
        "",
        breaks("shop.new"),
    ),
    "a column is dropped and its users are mended": (
        {"load": WITHOUT_NET, "report": "SELECT count(id) FROM mart.sales"},
        "ALTER TABLE mart.sales DROP net",
        SAFE,
    ),
}


@pytest.mark.extended
@pytest.mark.parametrize(
    ("changed", "migration", "expected"), DAG_CHANGES.values(), ids=DAG_CHANGES
)
def test_changed_dags(shop, command, changed, migration, expected):
    (folder := shop.folder / "dags").mkdir()
    tasks = {name: sql for name, sql in (UNCHANGED | changed).items() if sql}
    (folder / "shop.py").write_text(DAG.format(tasks=tasks))
    (folder / "load.sql").write_text(f"-- Loads the day.\n{TEMPLATED};")
    (file := shop.folder / "m.sql").write_text(migration)
    assert outcome(command("impact", "--dags", folder, "--sql", file, "--json").json) == expected


@pytest.mark.extended
def test_a_dag_that_cannot_be_loaded_is_a_blind_spot(shop, command):
    (file := shop.folder / "broken.py").write_text("import airflow, no_such_module  # DAG")
    answer = command("impact", "--dags", file, "--json")
    assert (answer.code, "no_such_module" in answer.json["blind_spots"][0]["reason"]) == (3, True)
