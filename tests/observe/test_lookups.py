"""The one query of our own, when a task that used PostgreSQL has ended."""

from contextlib import closing
from importlib import import_module

import psycopg2
import pytest

from airflow_lineage_mapping.definitions.scan.database import open_url
from airflow_lineage_mapping.definitions.scan.reader import Scan
from airflow_lineage_mapping.observe import task
from tests.enrich.support import Stage
from tests.observe.support import lineage

BY_POSITION = "INSERT INTO public.totals SELECT order_id, amount FROM public.orders"
# Each with what makes it, a statement that reaches further than it says, and the gap's words.
TRAITS = {
    "view": ("CREATE VIEW t AS SELECT id FROM customers", "SELECT id FROM t", "is a view"),
    "trigger": (
        "CREATE TABLE t (id int); CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS "
        "$$BEGIN INSERT INTO totals (id) VALUES (NEW.id); RETURN NEW; END$$; "
        "CREATE TRIGGER g AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()",
        "INSERT INTO t (id) SELECT id FROM customers",
        "has triggers",
    ),
    "partition": (
        "CREATE TABLE p (id int) PARTITION BY LIST (id); CREATE TABLE t PARTITION OF p DEFAULT",
        "INSERT INTO t (id) SELECT id FROM customers",
        "is part of another table",
    ),
    "partitioned": (
        "CREATE TABLE t (id int) PARTITION BY LIST (id); CREATE TABLE p PARTITION OF t DEFAULT",
        "SELECT t.id FROM orders o, t",
        "has partitions",
    ),
}


def run(url, sql, library="psycopg2"):
    with closing(import_module(library).connect(url)) as connection:
        connection.cursor().execute(sql)
        connection.commit()


@pytest.mark.parametrize("library", ["psycopg2", "psycopg"])
@pytest.mark.parametrize(("make", "use", "words"), TRAITS.values(), ids=TRAITS)
def test_a_table_that_leads_further_is_a_gap_until_it_is_defined(shop, library, make, use, words):
    informed, scanned = Stage(), Stage()
    lineage(run, shop, make, stage=informed)
    with open_url(shop) as database:
        for definition in Scan(database, (), lambda *_: None):
            scanned.memory.definitions.add(definition)
    assert lineage(run, shop, use, library, stage=scanned).gaps == []
    [gap] = lineage(run, shop, use, library).coverage.gaps
    assert f"public.t {words}" in gap.reason and gap.hides_tables
    assert lineage(run, shop, use, library, stage=informed).gaps == []


def test_reading_a_table_sets_off_no_trigger(shop):
    run(shop, TRAITS["trigger"][0])
    assert lineage(run, shop, "SELECT id FROM t").gaps == []


def test_one_trait_hides_no_other(shop):
    run(shop, TRAITS["trigger"][0] + "; CREATE TABLE p (id int); ALTER TABLE t INHERIT p")
    run(shop, "CREATE TABLE below () INHERITS (t)")
    for use, traits in (
        ("SELECT id FROM t", ("partition", "partitioned")),
        (TRAITS["trigger"][1], ("partition", "partitioned", "trigger")),
    ):
        said = {gap.partition(",")[0].partition(".t ")[2] for gap in lineage(run, shop, use).gaps}
        assert said == {TRAITS[trait][2] for trait in traits}


def test_it_can_be_turned_off(shop):
    assert lineage(run, shop, BY_POSITION).edges
    found = lineage(run, shop, BY_POSITION, watched=set(task.SWITCHES) - {"lookups"})
    assert found.gaps and not found.edges


def test_it_does_not_wait_for_the_tasks_own_lock(shop):
    with closing(psycopg2.connect(shop)) as connection:
        cursor = connection.cursor()

        def program():
            cursor.execute(BY_POSITION)
            connection.commit()
            cursor.execute("LOCK public.totals, public.orders")

        assert lineage(program).edges


def test_a_refused_connection_leaves_the_task_alone(shop):
    run(shop, "CREATE ROLE only_one LOGIN CONNECTION LIMIT 1 IN ROLE lineage")
    with closing(psycopg2.connect(shop, user="only_one")) as connection:
        found = lineage(lambda: (connection.cursor().execute(BY_POSITION), connection.commit()))
    assert found.outputs == {"totals"}
    assert found.gaps and not any("fault" in gap for gap in found.gaps)
