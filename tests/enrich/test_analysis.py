"""When enrichment runs ``analyze()``, and when it is spared."""

import random
import subprocess
import sys
from datetime import datetime, timedelta

import pytest

from airflow_lineage_mapping import sql as sql_package
from airflow_lineage_mapping.event.access import encode
from airflow_lineage_mapping.pipeline.enrich.sql import analysis
from airflow_lineage_mapping.pipeline.enrich.sql.connection import Connection
from airflow_lineage_mapping.sql.limits import MAX_DESCRIPTION_CHARS
from tests.enrich.support import COPY, ORDERS, Stage, edges, live, table, task


@pytest.fixture
def analysed(monkeypatch):
    texts, analyze = [], sql_package.analyze

    def counting(text, **options):
        texts.append(text)
        return analyze(text, **options)

    monkeypatch.setattr(sql_package, "analyze", counting)
    return texts


def test_sql_is_analysed_again_only_when_a_schema_changed(analysed):
    stage, sql = Stage(), "CREATE TABLE b AS SELECT * FROM orders"
    stage.all(live(sql, kind, inputs=[ORDERS]) for kind in ("START", "COMPLETE"))
    assert len(analysed) == 1
    made = stage.one(live(sql, run=2, inputs=[table("dw.public.orders", "id")]))
    assert (len(analysed), edges(made)) == (2, {"dw.public.b.id < dw.public.orders.id"})


LAYOUTS = (
    *("%Y-%m-%d", "%Y%m%d", "%Y-%m-%dT%H:%M:%S+00:00", "%Y-%m-%d %H:%M:%S.%f", "%Y%m%dT%H%M%S"),
    *("1%d%y%m000", "fe%d%yab-0c%m-4abc-8def-a123b456c7%d"),  # an epoch and a UUID
)
DESCRIBING = {
    "filter": "INSERT INTO t SELECT a, b FROM s WHERE day >= '{0}' AND day < '{1}'",
    "value": "INSERT INTO t SELECT a, CASE WHEN day = DATE '{0}' THEN b END FROM s -- '{1}'",
    "steps": "INSERT INTO t WITH c AS (SELECT a || '{0}' x FROM s) SELECT x || '{1}', 1 FROM c",
    "result": "SELECT COALESCE(day, '{0}') AS d FROM s WHERE day > '{1}'",
    "script": "DELETE FROM t WHERE a = '{0}'; INSERT INTO t SELECT '{1}', b FROM s",
}
STEERING = {
    "file": "COPY t FROM 's3://lake/day={0}/a.csv'",
    "file as a function": "INSERT INTO t SELECT a, b FROM read_csv('{0}')",
    "table": 'INSERT INTO t SELECT a, b FROM "s_{0}" JOIN "s_{1}" USING (k)',
    "temporary": 'CREATE TEMP TABLE "{0}" AS SELECT a, b FROM s; INSERT INTO t SELECT * FROM "{1}"',
    "dynamic": "EXECUTE IMMEDIATE 'INSERT INTO t SELECT a, b FROM s_' || '{0}'",
    "variable": "SET n = 's_{0}'; INSERT INTO t SELECT a, b FROM IDENTIFIER($n)",
    "pivot": "CREATE TABLE p AS SELECT * FROM s PIVOT (SUM(b) FOR day IN ('{0}', '{1}'))",
    "ordinal": "INSERT INTO t SELECT a, SUM(b) FROM s GROUP BY {0}",
    "column by pattern": "CREATE TABLE p AS SELECT a, COLUMNS('{0}') FROM wide",
    "unnamed column": "CREATE TABLE p AS SELECT '{0}', a FROM s",
    "view": "CREATE VIEW v AS SELECT a FROM s WHERE day = '{0}'",
    "dated view": "INSERT INTO t SELECT a, b FROM recent WHERE a > '{0}'",
    "arithmetic": "INSERT INTO t SELECT a + {0}, b FROM s",
    "cut short": "INSERT INTO t SELECT a || '{2}' || '{0}', b FROM s",
    "broken": "INSERT INTO t SELECT a FROM s WHERE '{0}' '{1}' = = (",
}
WIDE = ["a", *(datetime(2027, 1, 2).strftime(layout) for layout in LAYOUTS)]
COLUMNS = {"s": ["a", "b", "day"], "t": ["a", "b"], "wide": WIDE}


class Database:
    def columns(self, name):
        return COLUMNS.get(name.lower())

    def objects(self, name):
        body = "SELECT a, b FROM s WHERE day > '2027-01-01'"
        return [sql_package.SchemaObject("view", name, body)] if name.lower() == "recent" else []


def dated_runs(script, layout, chance):
    padding = "x" * (MAX_DESCRIPTION_CHARS - chance.randrange(15, 35))
    for _ in range(6):
        days = (datetime(2027, 1, 1) + timedelta(chance.choice((0, 1, 2, 400))) for _ in "ab")
        yield script.format(*(day.strftime(layout) for day in days), padding)


@pytest.mark.parametrize("name", [*DESCRIBING, *STEERING])
def test_sql_with_other_values_gives_what_a_fresh_analysis_does(name):
    chance, database, cache = random.Random(name), Database(), analysis.Analyses()
    for dialect in ("postgres", "snowflake", "duckdb", "mysql", "bigquery"):
        asked = (Connection(dialect=dialect), None, database.columns, database)
        for layout in LAYOUTS:
            for text in dated_runs((DESCRIBING | STEERING)[name], layout, chance):
                assert cache.of(text, *asked) == analysis.Analyses().of(text, *asked), text


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", DESCRIBING)
def test_sql_whose_values_steer_nothing_is_analysed_once(name, layout, analysed):
    database, cache = Database(), analysis.Analyses()
    for day in range(10, 20):
        text = DESCRIBING[name].format(*(datetime(2027, m, day).strftime(layout) for m in (1, 2)))
        cache.of(text, Connection(dialect="postgres"), None, database.columns, database)
    assert len(analysed) == 1


def test_the_cache_is_bounded(analysed, monkeypatch):
    monkeypatch.setattr(analysis, "CAPACITY", 100)
    Stage().all(live(f"{COPY} LIMIT {n}") for n in [*range(20), 19, 0])
    assert len(analysed) == 21


def test_a_long_script_is_analysed_once_whatever_runs_beside_it(analysed, monkeypatch):
    monkeypatch.setattr(analysis, "CAPACITY", 100)
    long, others = f"{COPY} -- {'x' * 60_000}", [f"{COPY} LIMIT {n}" for n in range(20)]
    Stage().all(map(live, [long, *others, long]))
    assert analysed.count(long) == 1


def test_an_event_without_sql_does_not_load_sqlglot():
    program = (
        "import json, sys; from tests.enrich.support import Stage;"
        "assert Stage().one(json.load(sys.stdin)); assert 'sqlglot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], input=encode(task()), check=True)
