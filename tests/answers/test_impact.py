import pytest

from airflow_lineage_mapping.event.access import decode
from airflow_lineage_mapping.event.column_use import ColumnUse, add_use
from airflow_lineage_mapping.problems import UserError
from airflow_lineage_mapping.queries.impact import impact
from airflow_lineage_mapping.store.read.viewer import Viewer
from tests.answers.support import names, outcome, pod
from tests.enrich.support import LIVE, task
from tests.ingest.support import table, view
from tests.store.support import dag, event, made
from tests.support.events import dataset

BREAKS, SAFE, UNKNOWN = ("breaks", ["shop.t"], []), ("safe", [], []), ("unknown", [], ["shop.t"])

# What a task runs, and the answer for dropping orders.note.
USES = {
    "an edge": ("INSERT INTO copy (id) SELECT length(note) FROM orders", BREAKS),
    "a read-only query": ("SELECT note FROM orders", BREAKS),
    "a filter": ("DELETE FROM orders WHERE note IS NULL", BREAKS),
    "a sort key": ("SELECT id FROM orders ORDER BY note", BREAKS),
    "an unused column of a CTE": (
        "WITH o AS (SELECT id, note FROM orders) SELECT id FROM o",
        BREAKS,
    ),
    "a star": ("INSERT INTO copy SELECT * FROM orders", BREAKS),
    "a position": ("INSERT INTO orders VALUES (1, 'a')", BREAKS),
    "a write by name": ("UPDATE orders SET note = ''", BREAKS),
    "another column": ("SELECT id FROM orders", SAFE),
    "a count of rows": ("SELECT count(*) FROM orders", SAFE),
    "another table's column of that name": ("SELECT note FROM copy", SAFE),
    "a routine whose body is not known": ("CALL tidy.up()", UNKNOWN),
    "a statement that cannot be read": ("SELECT id FROM orders; FROBNICATE (((", UNKNOWN),
}


@pytest.fixture
def shop(dw):
    dw.scan(table("orders", "id note"), table("copy", "id note"))
    return dw


@pytest.mark.parametrize(("sql", "expected"), USES.values(), ids=USES)
def test_dropping_a_column(shop, sql, expected):
    shop.run("t", sql)
    assert outcome(shop.ask.impact("orders", "note")) == expected


def test_a_short_insert_takes_only_the_first_columns(shop):
    orders = dataset("dw.public.orders", columns=["id", "note"])
    shop.take(task("INSERT INTO orders VALUES (1)", name="t", outputs=[orders], live={"sql": LIVE}))
    assert [outcome(shop.ask.impact("orders", column)) for column in ("id", "note")] == [
        BREAKS,
        SAFE,
    ]


def test_a_new_column_says_which_jobs_it_does_not_doubt(shop):
    shop.take(pod())
    answer = shop.ask.impact("orders", change="extend")
    assert answer["verdict"] == "safe" and answer["rests_on"][0].endswith("use no star: 1.")


def test_a_new_column_breaks_a_copy_without_a_column_list(shop):
    shop.run("whole", "COPY orders FROM '/in/orders.csv' CSV HEADER")
    shop.run("listed", "COPY orders (id, note) FROM '/in/orders.csv' CSV HEADER")
    assert names(shop.ask.impact("orders", change="extend")["jobs"]) == ["shop.whole"]


def test_a_new_column_reaches_a_star_and_a_new_order_a_position(shop):
    shop.run("by_position", "INSERT INTO orders VALUES (1, 'a')")
    shop.run("by_star", "INSERT INTO copy SELECT * FROM orders")
    shop.run("by_name", "SELECT note FROM orders")
    assert names(shop.ask.impact("orders", change="extend")["jobs"]) == ["shop.by_star"]
    reordered = shop.ask.impact("orders", change="reorder")
    assert names(reordered["jobs"]) == ["shop.by_position", "shop.by_star"]
    assert len(shop.ask.impact("orders")["jobs"]) == 3


def test_it_says_whom_to_tell_and_what_lies_downstream(shop):
    def owned(name, sql):
        shop.take(task(sql, name=name, facts={"owner": f"{name}-team"}, live={"sql": LIVE}))

    owned("load", "INSERT INTO copy (note) SELECT note FROM orders")
    owned("check", "SELECT max(note) FROM copy")
    owned("other", "SELECT id FROM copy")
    shop.take(event("export", "COMPLETE", 1, "dw.public.copy>file"))
    answer = shop.ask.impact("orders.note")
    assert outcome(answer) == ("breaks", ["shop.load"], [])
    assert [(row["name"], row["column"]) for row in answer["downstream"]] == [
        ("dw.public.copy", "note")
    ]
    assert names(answer["downstream_jobs"]) == ["shop.check"]
    assert names(answer["downstream_blind_spots"]) == ["export"]
    assert answer["owners"] == ["check-team", "load-team"]


def test_a_description_of_a_table_does_not_use_it(shop):
    described = {key: value for key, value in task().items() if key in ("producer", "schemaURL")}
    shop.take({**described, "dataset": dataset("dw.public.orders", columns=["id", "note"])})
    assert outcome(shop.ask.impact("orders", "note")) == SAFE


def test_a_task_that_ran_and_whose_events_were_lost_is_a_blind_spot(shop):
    shop.take(dag("COMPLETE", 1, t="success", later="skipped"))
    assert outcome(shop.ask.impact("orders", "note")) == UNKNOWN
    assert [(j["name"], j["level"]) for j in shop.ask.coverage()["jobs"]] == [("shop.t", "none")]
    shop.run("t", "SELECT id FROM orders")
    assert outcome(shop.ask.impact("orders", "note")) == SAFE


def test_a_view_breaks_too(shop):
    shop.scan(view("notes", "note", "SELECT note FROM public.orders"))
    assert outcome(shop.ask.impact("orders", "note")) == ("breaks", ["dw.public.notes"], [])


def test_a_task_that_has_only_failed_counts(shop):
    shop.take(task("SELECT note FROM orders", "FAIL", name="t", live={"sql": LIVE}))
    assert outcome(shop.ask.impact("orders", "note")) == BREAKS


def test_a_job_that_hides_its_tables_is_a_blind_spot_for_its_server_alone(shop):
    shop.take(pod("anywhere"), pod("elsewhere", "mysql://other:3306"))
    assert outcome(shop.ask.impact("orders", "note")) == ("unknown", [], ["shop.anywhere"])
    assert names(shop.ask.lineage("orders", direction="downstream")["blind_spots"]) == [
        "shop.anywhere"
    ]


def test_another_producers_edges_clear_a_column_only_if_it_reports_filters(shop):
    def spark(name, **more):
        output = made(f"{name}_out", id="dw.public.orders.id", **more)
        shop.take(event(name, "COMPLETE", 1, "dw.public.orders", outputs=[output]))

    spark("whole", where=["dw.public.orders.id"])
    assert outcome(shop.ask.impact("orders", "note")) == SAFE
    spark("values")
    assert outcome(shop.ask.impact("orders", "note")) == ("unknown", [], ["values"])
    assert outcome(shop.ask.impact("orders", "id")) == ("breaks", ["values", "whole"], [])


@pytest.mark.parametrize("change", ["drop", "rename", "retype"])
def test_an_edge_counts_though_the_job_does_not_list_its_column(shop, change):
    read = dataset("dw.public.orders")
    add_use(read, "inputFacets", ColumnUse(("id",)))
    output = made("out", text="dw.public.orders.note")
    shop.take(event("t", "COMPLETE", 1, inputs=[read], outputs=[output]))
    assert outcome(shop.ask.impact("orders", "note", change)) == ("breaks", ["t"], [])
    hidden = shop.seen_by(Viewer(frozenset({"shop"})))
    shop.run("own", "SELECT id FROM orders")
    assert outcome(hidden.impact("orders", "note", change)) == ("breaks", ["(other DAGs)"], [])


def test_the_limit_does_not_cut_the_verdict(shop):
    read = dataset("dw.public.orders")
    add_use(read, "inputFacets", ColumnUse(("id",)))
    for name in "abc":
        output = made(name, text="dw.public.orders.note")
        shop.take(event(name, "COMPLETE", 1, inputs=[read], outputs=[output]))
    assert outcome(shop.ask.impact("orders", "note", limit=1)) == ("breaks", ["a", "b", "c"], [])


@pytest.mark.parametrize("name", ["public.orders", "orders", "DW.PUBLIC.ORDERS"])
def test_a_job_that_spells_the_table_otherwise_is_a_blind_spot(shop, name):
    read = dataset(name)
    add_use(read, "inputFacets", ColumnUse(("note",)))
    shop.take(event("spark", "COMPLETE", 1, inputs=[read]))
    assert outcome(shop.ask.impact("dw.public.orders", "note")) == ("unknown", [], ["spark"])
    assert outcome(shop.ask.impact("dw.public.orders", "id")) == SAFE
    unread = {row["name"]: row["might_read"] for row in shop.ask.unused()["rows"]}
    assert (unread["dw.public.orders"], unread["dw.public.copy"]) == (["spark"], [])
    shop.run("t", "SELECT id FROM orders")
    assert outcome(shop.ask.impact(name, "id")) == UNKNOWN


def test_a_topic_is_not_one_whose_name_ends_like_it(dw):
    for name in ("orders", "eu.orders"):
        dw.take(event(name, "COMPLETE", 1, inputs=[dataset(name, "kafka://broker:9092")]))
    assert outcome(dw.ask.impact("orders")) == ("breaks", ["orders"], [])


def test_a_schema_beside_a_name_is_refused(shop, command):
    refused = command("impact", "orders", "--schema", "raw")
    assert (refused.code, "in the name" in refused.err) == (2, True)


def test_a_filter_reaches_every_reader_though_a_value_goes_to_the_same_table(shop):
    shop.run("load", "INSERT INTO copy (id, note) SELECT id, note FROM orders WHERE note > ''")
    shop.run("other", "SELECT id FROM copy")
    assert names(shop.ask.impact("orders.note")["downstream_jobs"]) == ["shop.other"]


def test_a_mistyped_column_is_never_safe(shop):
    with pytest.raises(UserError, match=r"no known column .nite.*\n.*\n +note"):
        shop.ask.impact("orders", "nite")
    shop.run("t", "SELECT legacy_code FROM unscanned")
    assert shop.ask.impact("unscanned", "legacy_cod")["verdict"] == "unknown"
    assert outcome(shop.ask.impact("unscanned", "LEGACY_CODE")) == BREAKS
    assert "spelling" in shop.ask.impact("unscanned", "fax")["rests_on"][0]


def test_a_hidden_dag_is_not_named_and_not_passed_over(shop):
    shop.run("t", "SELECT id FROM orders")
    shop.take(task("SELECT note FROM orders", dag_id="secret", live={"sql": LIVE}))
    answer = shop.seen_by(Viewer(frozenset({"shop"}))).impact("orders", "note")
    assert outcome(answer) == ("breaks", ["(other DAGs)"], [])
    assert "secret" not in str(answer)


def test_questions_that_share_what_is_loaded_do_not_change_each_others_answers(shop):
    shop.run("t", "INSERT INTO copy (note) SELECT legacy_code FROM unscanned")
    shop.take(pod())
    asked = [("unscanned", "fax"), ("unscanned", "legacy_code"), ("unscanned",), ("copy", "note")]
    together = shop.ask.answer(lambda context: [impact(context, *one) for one in asked * 2])
    assert decode(together) == [shop.ask.impact(*one) for one in asked * 2]


@pytest.mark.parametrize(("skipped", "expected"), [("note", UNKNOWN), ("other", SAFE)])
def test_a_name_in_a_branch_that_the_run_did_not_take(shop, skipped, expected):
    live = {"sql": LIVE, "skippedNames": [skipped]}
    shop.take(task("SELECT id FROM orders", name="t", live=live))
    assert outcome(shop.ask.impact("orders", "note")) == expected


def test_safe_says_what_it_rests_on(shop):
    shop.take(task(name="python"))
    answer = shop.ask.impact("orders", "note")
    assert answer["verdict"] == "safe"
    assert "Tasks that reported no lineage: 1." in answer["rests_on"][0]
    assert "dashboards" in answer["rests_on"][-1]


def test_the_exit_code_is_the_verdict(shop, command):
    shop.run("t", "SELECT note FROM orders")
    shop.take(event("python", "COMPLETE", 1, inputs=[dataset("dw.public.copy")]))
    asked = ("orders.id", "orders.note", "copy.id", "nowhere", "")
    assert [command("impact", *name.split()).code for name in asked] == [0, 1, 3, 2, 2]
    assert command("impact", "orders", "--column", "note").out.startswith("Breaks: 1 job fails")


def test_names_stay_text_in_markdown(shop, command):
    shop.take(
        task("SELECT note FROM orders", name="a`b", facts={"owner": "@all<b>"}, live={"sql": LIVE})
    )
    out = command("impact", "orders.note", "--markdown").out
    assert "- `` shop.a`b `` (@\u2060all\\<b\\>)" in out


@pytest.mark.parametrize("index", [None, 0, 7])
def test_every_pass_of_a_loop_counts(shop, command, index):
    for number, column in enumerate(["note", "id"], 1):
        instance = {"loop": {"index": number}, "map_index": index}
        sql = f"INSERT INTO copy (id) SELECT {column} FROM orders"
        shop.take(task(sql, name="t", run=number, instance=instance, live={"sql": LIVE}))
    assert outcome(shop.ask.impact("orders", "note")) == BREAKS
    runs = command("runs", "--task", "t", "--json").json
    places = [(run["map_index"], run["loop_index"]) for run in runs if run["kind"] == "TASK"]
    assert sorted(places) == [(index, 1), (index, 2)]


def test_a_loop_whose_passes_share_a_run_is_a_blind_spot(shop):
    shop.take(task("SELECT id FROM copy", name="t", live={"sql": LIVE, "task": {"inLoop": True}}))
    assert outcome(shop.ask.impact("orders", "note")) == UNKNOWN
