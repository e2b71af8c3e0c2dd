import pytest

from tests.enrich.support import LIVE, at, body, edges, errors, job_type, last, query, table, task
from tests.support.events import PRODUCER, SPEC, run_event

STAR = task("CREATE TABLE b AS SELECT * FROM a", name="star", live={"sql": LIVE}, time=at(50))


def ran(sql, second=0, kind="COMPLETE", **more):
    return task(sql, kind, run=(sql, second), live={"sql": LIVE}, time=at(second), **more)


def showed(columns, second=0, integration="AIRFLOW", **where):
    return run_event(
        run=(columns, second),
        time=at(second),
        inputs=[table("dw.public.a", columns, **where)],
        job_facets={"jobType": job_type("TASK", integration)},
    )


CREATE = "CREATE TABLE a (x int, y int)"
DATASET_EVENT = {
    "eventTime": at(0),
    "producer": PRODUCER,
    "schemaURL": f"{SPEC}#/$defs/DatasetEvent",
    "dataset": table("dw.public.a", "x"),
}
COLUMNS_OF_A = {
    "nothing is known": ([], ""),
    "a schema facet": ([showed("x y")], "x y"),
    "a dataset event": ([DATASET_EVENT], "x"),
    "a table of that name on another server": ([showed("x", namespace="postgres://eu:5432")], ""),
    "dbt's documented columns": ([showed("x y", 0), showed("x", 1, "DBT")], "x y"),
    "the newest by event time wins": ([showed("x", 5), showed("x y", 1)], "x"),
    "DDL that completed": ([ran(CREATE)], "x y"),
    "DDL in a hook": ([*query(CREATE, live={"sql": LIVE}), task()], "x y"),
    "DDL that only started": ([ran(CREATE, kind="START")], ""),
    "DDL that failed": ([showed("x"), ran("ALTER TABLE a ADD y int", 1, "FAIL")], "x"),
    "an added column": ([showed("x"), ran("ALTER TABLE a ADD y int", 1)], "x y"),
    "a renamed column": ([ran(CREATE), ran("ALTER TABLE a RENAME COLUMN y TO z", 1)], "x z"),
    "a dropped table": ([ran(CREATE), ran("DROP TABLE a", 1)], ""),
    "a late event does not undo a drop": ([ran("DROP TABLE a", 5), showed("x", 1)], ""),
    "a renamed table": (
        [ran("CREATE TABLE c (z int)"), ran("ALTER TABLE c RENAME TO a", 1)],
        "z",
    ),
    "a table made again from unknown columns": (
        [ran(CREATE), ran("DROP TABLE a; CREATE TABLE a AS SELECT * FROM unknown", 1)],
        "",
    ),
    "IF NOT EXISTS leaves a known table as it is": (
        [showed("x"), ran("CREATE TABLE IF NOT EXISTS a (z int)", 1)],
        "x",
    ),
    "a temporary table": ([ran("CREATE TEMP TABLE a (x int)")], ""),
    "a quoted table in another case": ([ran('CREATE TABLE "A" (x int)')], ""),
}


@pytest.mark.parametrize(("earlier", "expected"), COLUMNS_OF_A.values(), ids=COLUMNS_OF_A)
def test_a_star_is_expanded_from_memory(earlier, expected):
    made = last(*earlier, STAR)
    assert edges(made) == {f"dw.public.b.{c} < dw.public.a.{c}" for c in expected.split()}
    assert bool(errors(made)) == (not expected)


def test_the_event_says_when_memory_was_used():
    assert body(last(showed("x", 3), STAR), "lineageMapping_enrichment") == {
        "rememberedSchemas": [{"name": "dw.public.a", "seenAt": at(3)}]
    }


def test_the_events_own_schema_comes_before_memory():
    made = last(showed("x", 59), {**STAR, "inputs": [table("dw.public.a", "y")]})
    assert edges(made) == {"dw.public.b.y < dw.public.a.y"}
    assert body(made, "lineageMapping_enrichment") == {}


def test_stale_memory_hides_no_edge_that_the_sql_makes_certain():
    made = last(showed("x"), ran("INSERT INTO b (y) SELECT added FROM a", 1))
    assert (edges(made), errors(made)) == ({"dw.public.b.y < dw.public.a.added"}, [])


def test_a_quoted_name_is_not_a_remembered_table_in_another_case():
    made = last(showed("x"), ran('CREATE TABLE b AS SELECT x FROM "A"', 1))
    assert edges(made) == {"dw.public.b.x < dw.public.A.x"}


def test_a_count_that_disagrees_with_memory_is_a_gap():
    made = last(showed("x y z"), ran("INSERT INTO a SELECT p, q FROM c", 1))
    assert (edges(made), len(errors(made))) == (set(), 1)


PROCEDURE = (
    "CREATE PROCEDURE refresh() LANGUAGE plpgsql AS $$ BEGIN "
    "INSERT INTO b (x) SELECT y FROM a; END $$"
)
CALLS = {
    "a procedure that was created": ([ran(PROCEDURE)], True),
    "one whose creation failed": ([ran(PROCEDURE, kind="FAIL")], False),
    "one that was dropped": ([ran(PROCEDURE), ran("DROP PROCEDURE refresh", 1)], False),
    "one that was called before it was known": ([ran("CALL refresh()"), ran(PROCEDURE, 1)], True),
}


@pytest.mark.parametrize(("earlier", "is_known"), CALLS.values(), ids=CALLS)
def test_a_call_has_its_procedures_lineage(earlier, is_known):
    made = last(*earlier, ran("CALL refresh()", 9))
    assert edges(made) == ({"dw.public.b.x < dw.public.a.y"} if is_known else set())
    assert ("rememberedProcedures" in body(made, "lineageMapping_enrichment")) == is_known
    assert bool(errors(made)) != is_known
