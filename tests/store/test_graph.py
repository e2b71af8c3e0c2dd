import random
from itertools import groupby, permutations

import pytest
from sqlalchemy import event as hooks
from sqlalchemy import select

from airflow_lineage_mapping.store.db import tables
from airflow_lineage_mapping.store.write import edge_rows
from airflow_lineage_mapping.store.write.event_log import replace_events
from tests.enrich import support as enriching
from tests.store.support import at, dag, event, made, source, task, without_run
from tests.support.events import WAREHOUSE, dataset

SQL = {"sql": {"query": "SELECT 1"}}
LOAD = task("COMPLETE", 2)
FILE = dataset("file", "s3://bucket")


def app(run, parent=None):
    return event("app", "START", 0, run=run, job_type="APPLICATION", parent=parent)


def save(minute, flow, under):
    return event("app.save", "COMPLETE", minute, flow, run=minute, job_type="SQL_JOB", parent=under)


def stream(kind, minute, flow="", run=1):
    return event("pipe", kind, minute, flow, run=run, job_type="STREAM")


def query(minute, flow):
    return event("shop.load.query.1", "COMPLETE", minute, flow, job_type="QUERY", parent=LOAD)


def table(name):
    return {"namespace": WAREHOUSE, "name": name, "type": "DATASET"}


TABLE_EDGES = {
    "a run's datasets are the union of its events": (
        [task("START", 1, "a>"), task("RUNNING", 2, "b>"), task("COMPLETE", 3, ">c")],
        "a>c b>c",
    ),
    "a run that has not ended adds nothing": ([task("START", 1, "a>b")], ""),
    "changed SQL removes the old edges": (
        [task("COMPLETE", 1, "a>b"), task("COMPLETE", 2, "c>b", day=2)],
        "c>b",
    ),
    "a run replaces only the outputs that it wrote": (
        [task("COMPLETE", day, flow, day=day) for day, flow in enumerate(["a>b", "a>t", "c>t"])],
        "a>b c>t",
    ),
    "a failed run adds and removes nothing": (
        [task("COMPLETE", 1, "a>b"), task("START", 2, "c>d", day=2), task("FAIL", 3, day=2)],
        "a>b",
    ),
    "a run that fails after it completed gives way again": (
        [task("COMPLETE", 1, "a>b"), task("COMPLETE", 2, "c>d", day=2), task("FAIL", 3, day=2)],
        "a>b",
    ),
    "only the last successful try counts": (
        [
            task("FAIL", 1, "a>b"),
            task("COMPLETE", 2, "c>f", attempt=2),
            task("COMPLETE", 3, "e>f", attempt=3),
        ],
        "e>f",
    ),
    "a task that ends with nothing may have skipped itself": (
        [task("COMPLETE", 1, "a>b"), task("COMPLETE", 2, day=2)],
        "a>b",
    ),
    "a night without new rows erases nothing": (
        [
            task("COMPLETE", 1, "a>b"),
            task("COMPLETE", 2, "a>", day=2, job_facets=dict(SQL)),
            dag("COMPLETE", 3, day=2, load="success"),
        ],
        "a>b",
    ),
    "a skipped run adds and removes nothing": (
        [
            task("COMPLETE", 1, "a>b"),
            task("COMPLETE", 2, "c>d", day=2),
            dag("COMPLETE", 3, day=2, load="skipped"),
        ],
        "a>b",
    ),
    "a task whose end was lost succeeds by its DAG's word": (
        [task("START", 1, "a>b"), dag("COMPLETE", 2, load="success")],
        "a>b",
    ),
    "all map indexes of the latest DAG run count, and no others": (
        [
            *(task("COMPLETE", 1, f"old{n}>t", index=n) for n in range(3)),
            *(task("COMPLETE", 2, f"new{n}>t", index=n, day=2) for n in range(2)),
        ],
        "new0>t new1>t",
    ),
    "a map index that fails twice keeps what it had": (
        [
            *(task("COMPLETE", 1, f"old{n}>t", index=n) for n in range(2)),
            *(task("COMPLETE", day, f"new{day}>t", index=0, day=day) for day in (2, 3)),
            *(task("FAIL", day, "bad>t", index=1, day=day) for day in (2, 3)),
        ],
        "new3>t old1>t",
    ),
    "map indexes that have not begun stay while the DAG runs": (
        [
            *(task("COMPLETE", 1, f"old{n}>t", index=n) for n in range(2)),
            dag("START", 2, day=2),
            task("COMPLETE", 3, "new>t", index=0, day=2),
        ],
        "new>t old1>t",
    ),
    "and go when it has ended without them": (
        [
            *(task("COMPLETE", 1, f"old{n}>t", index=n) for n in range(2)),
            dag("START", 2, day=2),
            task("COMPLETE", 3, "new>t", index=0, day=2),
            dag("COMPLETE", 4, day=2),
        ],
        "new>t",
    ),
    "a stream counts while it runs": ([stream("START", 1, "a>b")], "a>b"),
    "a stream that never got going does not": ([stream("START", 1, "a>b"), stream("FAIL", 2)], ""),
    "a stream's successor counts, though it starts first": (
        [stream("RUNNING", 1, "a>b"), stream("START", 2, "c>d", run=2), stream("ABORT", 3, "a>b")],
        "c>d",
    ),
    "a job's runs within one application add up": (
        [save(1, "old>b", app(1)), save(2, "a>b", app(2)), save(3, "c>d", app(2))],
        "a>b c>d",
    ),
    "the latest job event counts, unless it is only about the job": (
        [
            without_run(event("manual", "OTHER", minute, flow))
            for minute, flow in enumerate(["a>b", "c>d", ""])
        ],
        "c>d",
    ),
    "statements are not joined with each other": (
        [task("COMPLETE", 1, "a c>log", outputs=[made("b", x="a.x"), made("d", x="c.x")])],
        "a>b c>d",
    ),
    "an input that no column explains feeds the output that has none": (
        [task("COMPLETE", 1, "a c>d", outputs=[made("b", x="a.x")])],
        "a>b c>d",
    ),
    "or the only output": ([task("COMPLETE", 1, "a c>", outputs=[made("b", x="a.x")])], "a>b c>b"),
    "a file beside SQL feeds every output": (
        [task("COMPLETE", 1, inputs=[FILE], outputs=[made("b", x="a.x"), made("d", x="c.x")])],
        "a>b c>d file>b file>d",
    ),
    "a file that is written beside SQL is fed by every input": (
        [task("COMPLETE", 1, "a>", outputs=[made("b", x="a.x"), FILE])],
        "a>b a>file",
    ),
    "a middle table does not feed itself": ([task("COMPLETE", 1, "a m>m z")], "a>m a>z m>z"),
    "nothing feeds a dropped table": (
        [
            task(
                "COMPLETE",
                1,
                "a>b",
                outputs=[dataset("c", lifecycleStateChange={"lifecycleStateChange": "DROP"})],
            )
        ],
        "a>b",
    ),
    "the lineage facet gives exact edges": (
        [
            task(
                "COMPLETE",
                1,
                "a c>b d",
                job_facets={
                    "lineage": {
                        "entries": [{**table(t), "inputs": [table(s)]} for s, t in ("ab", "cd")]
                    }
                },
            )
        ],
        "a>b c>d",
    ),
    "the lineage facet leaves no input to be joined": (
        [
            task(
                "COMPLETE",
                1,
                "a c>b",
                job_facets={"lineage": {"entries": [{**table("b"), "inputs": [table("a")]}]}},
            )
        ],
        "a>b",
    ),
    "a dataset event gives a view's lineage": (
        [{"eventTime": "2027-01-02T10:00:00Z", "dataset": made("view", x="a.x")}],
        "a>view",
    ),
}


def orders(events):
    """As written, reversed, shuffled, and in one batch."""
    shuffled = random.Random(len(events)).sample(events, len(events))
    singly = [[[one] for one in order] for order in (events, events[::-1], shuffled)]
    return [*singly, [shuffled]] if len(events) > 1 else [[events]]


@pytest.mark.parametrize(("events", "expected"), TABLE_EDGES.values(), ids=TABLE_EDGES)
def test_table_edges_in_any_order(lab, events, expected):
    for batches in orders(events)[0 if lab.store.file else -2 :]:
        lab.empty()
        for batch in batches:
            lab.add(*batch)
        assert lab.tables() == set(expected.split())


def test_a_table_that_sql_only_names_feeds_nothing(lab):
    script = "INSERT INTO b (x) SELECT x FROM a; GRANT SELECT ON c TO ann; CREATE INDEX ON d (x)"
    lab.add(enriching.last(enriching.task(script, live={"sql": enriching.LIVE})))
    assert lab.tables() == {"dw.public.a>dw.public.b"}


def test_the_end_has_the_last_word_on_an_outputs_columns(lab):
    lab.add(task("COMPLETE", 1, outputs=[made("b", x="a.right")]))
    lab.add(task("START", 2, outputs=[made("b", x="a.wrong"), made("c", x="a.x")]))
    assert lab.columns() == {"a.right>b.x", "a.x>c.x"}


def test_a_late_hook_query_adds_to_its_task_until_the_task_runs_again(lab):
    lab.add_singly([task("COMPLETE", 2, "a>b"), query(1, "c>b")])
    assert lab.tables() == {"a>b", "c>b"}
    lab.add(task("COMPLETE", 3, "a>b", day=2))
    assert lab.tables() == {"a>b"}


def test_a_path_joins_the_table_that_later_claims_it(lab):
    lab.add(event("write", "COMPLETE", 1, "a>", outputs=[FILE]))
    link = {"namespace": FILE["namespace"], "name": "file", "type": "LOCATION"}
    lab.add(
        event("read", "COMPLETE", 2, ">z", inputs=[dataset("t", symlinks={"identifiers": [link]})])
    )
    assert lab.tables() == {"a>t", "t>z"}
    assert lab.ask.asset("s3://bucket/file")["name"] == "t"


def test_many_repeats_in_one_application_keep_the_rare_run(lab):
    lab.add(save(0, "rare>t", app(1)), *(save(n, "a>b", app(1)) for n in range(1, 150)))
    lab.add(save(200, "c>d", app(1)))
    assert lab.tables() == {"rare>t", "a>b", "c>d"}


def test_replacing_events_replaces_their_lineage(lab):
    start, end = lab.add(task("START", 1, "old>"), task("COMPLETE", 2, "old>t"))
    with lab.store.write() as connection:
        replace_events(
            connection, {start: task("START", 1, "new>"), end: task("COMPLETE", 2, "new>t")}
        )
    assert lab.tables() == {"new>t"}
    assert lab.ask.events(dataset="old")["events"] == []
    assert lab.ask.event(end)["emitted"]["inputs"][0]["name"] == "old"
    with lab.store.write() as connection:
        replace_events(connection, {start: None, end: None, 99: None})
    assert (lab.tables(), lab.statuses(), lab.ask.events()["events"]) == (set(), [], [])


def statements_of(lab, events):
    seen = []

    def note(connection, cursor, statement, *rest):
        seen.append(statement.partition("VALUES")[0])

    hooks.listen(lab.store.engine, "before_cursor_execute", note)
    lab.add(*events)
    hooks.remove(lab.store.engine, "before_cursor_execute", note)
    return seen


def test_a_batch_costs_the_same_statements_at_any_size_and_leaves_equal_lineage_alone(lab):
    def batch(names, day):
        return [
            task("COMPLETE", day, name=f"t{n}", day=day, outputs=[made(f"b{n}", x=f"a{n}.x")])
            for n in names
        ]

    few, many = statements_of(lab, batch(range(2), 1)), statements_of(lab, batch(range(2, 202), 1))
    # PostgreSQL takes long lists of rows in pages.
    assert len([*groupby(few)]) == len([*groupby(many)])
    assert any("column_edges" in statement for statement in many)
    again = statements_of(lab, batch(range(200), 2))
    assert len(again) <= 23
    assert not any("_edges" in statement for statement in again)


SUCCESSIVE_COLUMNS = {
    "a source changes": ({"x": "a.x", "y": "a.y"}, {"x": "a.x", "y": "a.z"}),
    "a table changes": ({"x": "a.x"}, {"x": "c.x"}),
    "a column comes first": ({"x": "a.x"}, {"w": "a.w", "x": "a.x"}),
    "a column goes": ({"w": "a.w", "x": "a.x"}, {"x": "a.x"}),
}


@pytest.mark.parametrize("runs", SUCCESSIVE_COLUMNS.values(), ids=SUCCESSIVE_COLUMNS)
def test_changed_lineage_leaves_only_the_latest_and_all_of_it_can_be_found(lab, runs):
    for day, columns in enumerate(runs):
        lab.add(task("COMPLETE", day, day=day, outputs=[made("b", **columns)]))
    assert lab.columns() == {f"{source}>b.{column}" for column, source in columns.items()}
    assert lab.tables() == {f"{source[0]}>b" for source in columns.values()}
    for column, origin in columns.items():
        assert [
            row["column"] for row in lab.ask.lineage(origin, direction="downstream")["rows"]
        ] == [column]


def filtered(day, column="day"):
    where = source(f"a.{column}", "INDIRECT", f"{column} > {day}")
    output = made("b", y="a.x")
    output["facets"]["columnLineage"]["dataset"] = [where]
    return [
        task(kind, 10 * day + minute, "a>", day=day, outputs=[output])
        for minute, kind in enumerate(("START", "COMPLETE"))
    ]


def filters(lab):
    edge = tables.column_edges.c
    query = select(edge.expression, edge.first_seen).where(edge.target_column.is_(None))
    with lab.store.read() as connection:
        return [(text, first.isoformat()) for text, first in connection.execute(query)]


@pytest.mark.parametrize("days", list(permutations((1, 2, 3))))
def test_an_edge_has_the_latest_description_and_the_earliest_time(lab, days):
    for day in days:
        lab.add(*filtered(day))
    assert filters(lab) == [("day > 3", at(11))]


def test_a_run_that_differs_only_in_descriptions_rewrites_no_edge(lab, monkeypatch):
    lab.add(*filtered(1))
    with monkeypatch.context() as patch:
        patch.delattr(edge_rows, "replace")
        lab.add(*filtered(2), *filtered(3))
        lab.add(*filtered(4))
    assert filters(lab) == [("day > 4", at(11))]
    lab.add(*filtered(5, "hour"))
    assert filters(lab) == [("hour > 5", at(51))]


def test_an_edge_between_two_runs_that_are_alike_is_in_the_history(lab):
    lab.add(*filtered(1))
    lab.add(*filtered(2, "hour"), *filtered(3))
    with lab.store.read() as connection:
        past = set(connection.scalars(select(tables.past_edges.c.source_column)))
    assert (past, filters(lab)) == ({"hour"}, [("day > 3", at(11))])


def test_any_text_and_any_length_is_stored(lab):
    long = "".join(random.Random(1).choices("abcdefgh.é漢", k=20_000))
    nul = task("FAIL", 1, name="a\0b", run_facets={"errorMessage": {"message": "x\0y"}})
    wide = [
        task(
            "COMPLETE", 1, name=long + end, of=long, outputs=[made(long + end, **{long: "a\0.\0"})]
        )
        for end in "12"
    ]
    lab.add(nul, *wide)
    assert [found["event"] for found in lab.ask.events()["events"]] == [nul, *wide]
    assert [found["event"] for found in lab.ask.events(task="a\0b")["events"]] == [nul]
    assert [
        found["event"] for found in lab.ask.events(dag=long, task=long + "2")["events"]
    ] == wide[1:]
    (row,) = lab.ask.lineage(long + "2", column=long)["rows"]
    assert (row["name"], row["column"]) == ("a\ufffd", "\ufffd")
