"""A script that comes again is not traced again, and its events are as if it had been."""

import random
from datetime import date, timedelta

import pytest
from msgspec.structs import replace

from airflow_lineage_mapping.definitions.record import Definition, Kind, Source
from airflow_lineage_mapping.event.dataset_id import DatasetId
from airflow_lineage_mapping.pipeline.enrich.sql import repeats
from tests.enrich.support import LIVE, ORDERS, Stage, at, body, edges, live, query, table, task
from tests.enrich.test_analysis import DESCRIBING, LAYOUTS, STEERING
from tests.support.events import WAREHOUSE

FILTERED = "INSERT INTO totals (gross) SELECT net FROM orders WHERE id > '{}'"
CHANGES = (
    "CREATE TABLE s (a int, b int, day date)",
    'CREATE TABLE "S" (b int)',
    "ALTER TABLE s ADD c int",
    "DROP TABLE s",
    "CREATE TABLE t (b int, a int)",
    "ALTER TABLE t RENAME COLUMN a TO z",
    "CREATE VIEW recent AS SELECT a, b FROM s",
    "CREATE OR REPLACE VIEW recent AS SELECT b AS a, a AS b FROM s",
    "CREATE OR REPLACE PROCEDURE fill() LANGUAGE sql AS $$ INSERT INTO t SELECT a, b FROM s $$",
    "CREATE OR REPLACE PROCEDURE fill() LANGUAGE sql AS $$ DELETE FROM t $$",
)
SCRIPTS = (
    DESCRIBING | STEERING | {"star": "CREATE TABLE p AS SELECT * FROM s", "call": "CALL fill()"}
)
REPORTED = (
    {},
    {"inputs": [table("dw.public.s", "A b day")], "outputs": [table("dw.public.t", a="s.b")]},
    {"inputs": [table("dw.public.t", "a b"), table("dw.public.gone")]},
)


@pytest.fixture
def traced(monkeypatch):
    scripts, trace = [], repeats.trace

    def counting(script, *more):
        scripts.append(script.sql)
        return trace(script, *more)

    monkeypatch.setattr(repeats, "trace", counting)
    return scripts


def daily(sql, days, **more):
    for day in days:
        yield live(sql.format(date(2027, 1, day)), run=day, time=at(day), **more)


@pytest.mark.extended
@pytest.mark.parametrize("name", SCRIPTS)
def test_events_are_the_same_as_without_the_cache(name):
    chance, warm, cold = random.Random(name), Stage(), Stage()
    reported, layout = chance.choice(REPORTED), chance.choice(LAYOUTS)
    for run in range(60):
        day = date(2027, 1, 1) + timedelta(chance.randrange(3))
        days = (day.strftime(layout), (day + timedelta(1)).strftime(layout))
        sql, more = SCRIPTS[name].format(*days, "x" * 178), reported
        if chance.random() < 0.2:
            sql, more = chance.choice(CHANGES), {}
        for kind in ("START", "COMPLETE"):
            event = live(sql, kind, run=run, time=at(run), **more)
            warm.memory.asked, cold.memory.asked = set(), set()
            assert warm.one(event) == Stage(cold.memory).one(event), sql
            assert warm.memory.asked == cold.memory.asked


def test_a_task_that_repeats_is_traced_twice_and_keeps_its_own_dates(traced):
    *_, made = Stage().all(daily(FILTERED, range(1, 10), inputs=[ORDERS]))
    [source] = made["outputs"][0]["facets"]["columnLineage"]["dataset"]
    assert (len(traced), source["transformations"][0]["description"]) == (2, "id > '2027-01-09'")


def test_a_hook_query_that_repeats_is_traced_twice(traced):
    stage = Stage()
    for day in range(1, 6):
        sql = FILTERED.format(date(2027, 1, day))
        stage.all(query(sql, task_run=day, inputs=[ORDERS]))
        made = stage.one(live(None, run=day))
        assert edges(made) == {"dw.public.totals.gross < dw.public.orders.net"}
    assert len(traced) == 2


def test_a_new_trigger_is_noticed():
    stage, totals = Stage(), DatasetId(WAREHOUSE, ("dw", "public", "totals"))
    stage.all(daily(FILTERED, range(1, 5)))
    trigger = DatasetId(WAREHOUSE, (*totals.parts, "audit"))
    stage.memory.definitions.add(Definition(trigger, Kind.TRIGGER, Source.SCAN, 0, parent=totals))
    [made] = stage.all(daily(FILTERED, [5]))
    assert "totals.audit" in body(made, "lineageMapping_coverage")["gaps"][0]["reason"]


def procedure(code):
    return f"CREATE OR REPLACE PROCEDURE fill(day text) LANGUAGE sql AS $$ {code} $$"


CALL = "CALL fill('{}')"
FILL = procedure("INSERT INTO t SELECT a, b FROM s WHERE day > '2027-01-02'")
EMPTY = procedure("DELETE FROM t")
# DDL, or a script for the next day.
HISTORIES = {
    "a routine has the date of one run": [FILL, *[CALL] * 3],
    "a routine no longer reads a table": [FILL.replace("2027-01-02", "today"), CALL, EMPTY, CALL],
    "a pattern matches a known column on one day": [
        'CREATE TABLE s (a int, "2027-01-03" int)',
        *["INSERT INTO t SELECT a, greatest(*COLUMNS('{}')) FROM s"] * 3,
    ],
    "a gap quotes its statement": ["INSERT INTO t SELECT * FROM u WHERE day = '{}'"] * 3,
}


@pytest.mark.parametrize("dialect", ["postgres", "duckdb"])
@pytest.mark.parametrize("name", HISTORIES)
def test_a_history_gives_the_same_events_as_without_the_cache(name, dialect):
    warm, cold, day = Stage(), Stage(), date(2027, 1, 1)
    context = {"sql": LIVE | {"dialect": dialect}}
    for run, sql in enumerate([CHANGES[0], CHANGES[4], *HISTORIES[name]]):
        event = task(sql.format(day), run=run, time=at(run), live=context)
        assert warm.one(event) == Stage(cold.memory).one(event), sql
        day += timedelta("{}" in sql)


def test_a_routine_that_a_scan_confirms_is_said_to_be_seen_then():
    stage, id_ = Stage(), DatasetId(WAREHOUSE, ("dw", "public", "fill"))
    found = Definition(id_, Kind.ROUTINE, Source.DDL, 0, body=EMPTY)
    stage.memory.definitions.add(found)
    stage.all(daily(CALL, range(1, 4)))
    stage.memory.definitions.add(replace(found, source=Source.SCAN, since=60, signature="(text)"))
    [made] = stage.all(daily(CALL, [4]))
    [used] = body(made, "lineageMapping_enrichment")["rememberedProcedures"]
    assert used["seenAt"] == "1970-01-01T00:01:00+00:00"


def test_the_cache_is_bounded(traced, monkeypatch):
    monkeypatch.setattr(repeats, "CAPACITY", 50_000)
    stage, scripts = Stage(), [f"{FILTERED} LIMIT {n}" for n in range(40)]
    for sql in scripts:
        stage.all(daily(sql, (1, 2)))
    traced.clear()
    stage.all([*daily(scripts[-1], [3]), *daily(scripts[0], [3])])
    assert traced == [scripts[0].format("2027-01-03")]
