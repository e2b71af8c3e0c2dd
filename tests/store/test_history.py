"""The graph over time: what stays, what ages, what is dropped, and what history says of it."""

import random
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import event as hooks
from sqlalchemy import func, select

from airflow_lineage_mapping.event.column_edge import read_edges
from airflow_lineage_mapping.event.column_use import ColumnUse, add_use
from airflow_lineage_mapping.event.gap import Coverage, Gap, write_coverage
from airflow_lineage_mapping.pipeline.exclusion import Exclusion
from airflow_lineage_mapping.store.db import tables
from airflow_lineage_mapping.store.read.tasks import tasks_not_run
from airflow_lineage_mapping.store.read.viewer import EVERYONE, Viewer
from airflow_lineage_mapping.store.write.expiry import expire
from tests.store.support import NOON, at, config_for, dag, event, files, made, task
from tests.support.events import dataset

DAY = 24 * 60
LONG_AGO = NOON - timedelta(days=900)
DROP = {"lifecycleStateChange": "DROP"}


def daily(day, flow="", **more):
    """A task's success, on one of the 500 days before noon."""
    return task("COMPLETE", (day - 500) * DAY, flow, day=day, **more)


def add(lab, events, singly):
    lab.add_singly(events) if singly else lab.add(*events)


def history(lab, viewer=EVERYONE, **asked):
    """Oldest first, as "day +a>b reason"."""

    def line(one):
        day = (datetime.fromisoformat(one["at"]) - NOON).days + 500
        ends = ((one["source_name"], one["source_column"]), (one["name"], one["column"]))
        what = ">".join(".".join(filter(None, end)) for end in ends if end[0])
        sign = "+" if one["change"] == "came" else "-"
        return day, " ".join(filter(None, (f"{day} {sign}{what}", one["reason"])))

    found = lab.seen_by(viewer).changes(**{"since": LONG_AGO, **asked})["changes"]
    return [text for _, text in sorted(map(line, found))]


def uses(lab):
    use = tables.job_datasets.c
    query = select(tables.datasets.c.name, use.use, use.state)
    with lab.store.read() as connection:
        rows = connection.execute(query.where(tables.datasets.c.key == use.dataset_key))
        return {name: (used, state) for name, used, state in rows}


def reading(name, *columns):
    add_use(found := dataset(name), "inputFacets", ColumnUse(named=columns))
    return found


AGEING = {
    "a monthly branch stays": (range(1, 35), "a>b a>rare"),
    "it goes after 35 days": (range(1, 38), "a>b"),
    "but not before five successes": ((90, 180, 270, 360), "a>b a>rare"),
    "and then it does": ((90, 180, 270, 360, 450), "a>b"),
}


@pytest.mark.parametrize("singly", [True, False])
@pytest.mark.parametrize(("days", "expected"), AGEING.values(), ids=AGEING)
def test_an_output_that_is_no_longer_written(lab, days, expected, singly):
    days = [*days[:3], *days[-3:]] if len(days) > 6 else days
    add(lab, [daily(0, "a>rare"), *(daily(day, "a>b") for day in days)], singly)
    assert lab.tables() == set(expected.split())
    gone = [] if "rare" in expected else [f"{days[-1]} -a>rare no longer written"]
    assert history(lab, dataset="rare")[0] == "0 +a>rare"
    assert [line.partition(" ")[2] for line in history(lab, dataset="rare")[1:]] == [
        line.partition(" ")[2] for line in gone
    ]


def test_a_runs_other_map_indexes_are_no_successes_without_its_output(lab):
    beside = task("COMPLETE", 1 - 500 * DAY, "a>b", day=0, index=1)
    later = [daily(day, "a>b", index=0) for day in (90, 180, 270, 360)]
    lab.add_singly([daily(0, "a>rare", index=0), beside, *later])
    assert lab.tables() == {"a>b", "a>rare"}


def test_dated_files_do_not_pile_up(lab):
    lab.add(*(daily(day, "a>", outputs=[dataset(f"{day}.csv", "s3://out")]) for day in range(30)))
    assert lab.tables() == {f"a>{day}.csv" for day in range(19, 30)}


@pytest.mark.parametrize("singly", [True, False])
def test_history_is_the_same_however_runs_are_batched(lab, singly):
    sources = ["a.x", "a.x", "a.y", "a.y", "c.y"]
    add(lab, [daily(day, outputs=[made("b", v=one)]) for day, one in enumerate(sources)], singly)
    assert history(lab) == [
        *("0 +a.x>b.v", "0 +a>b", "2 +a.y>b.v", "2 -a.x>b.v replaced"),
        *("4 +c.y>b.v", "4 +c>b", "4 -a.y>b.v replaced", "4 -a>b replaced"),
    ]
    assert len(history(lab, since=NOON - timedelta(days=497))) == 4
    assert history(lab, Viewer(frozenset(["other"]))) == []
    assert lab.ask.changes(since=LONG_AGO, limit=3)["truncated"]
    assert lab.ask.changes(until=LONG_AGO.replace(year=1, month=1, day=2))["changes"] == []


def test_each_hop_says_when_it_was_seen_and_how_its_job_is(lab):
    owned = {"ownership": {"owners": [{"name": "ann"}]}}
    remembered = {"rememberedSchemas": [{"name": "a", "seenAt": at(-600 * DAY)}]}
    about = {"job_facets": owned, "run_facets": {"lineageMapping_enrichment": remembered}}
    lab.add_singly([daily(0, "a>b"), daily(1, "a>b"), daily(2, "a>c", **about)])
    lab.add(task("FAIL", 0, day=9, run_facets={"errorMessage": {"message": "no space"}}))
    hops = [lab.ask.lineage(name)["rows"][0]["via"][0] for name in "bc"]

    def day(text):
        return (datetime.fromisoformat(text) - NOON).days + 500

    assert [(day(hop["first_seen"]), day(hop["last_seen"])) for hop in hops] == [(0, 1), (2, 2)]
    hop = hops[1]
    assert (hop["status"], hop["error"], hop["owners"]) == ("failed", "no space", ["ann"])
    assert (day(hop["last_success"]), day(hop["old_definition"])) == (2, -100)


def rounds(*flows):
    kinds = ("START", "COMPLETE")
    return [task(k, 2 * n + m, flow) for n, flow in enumerate(flows) for m, k in enumerate(kinds)]


@pytest.mark.parametrize("singly", [True, False])
def test_the_same_run_id_again(lab, singly):
    add(lab, rounds("a>t", "b>t", "c>t"), singly)
    assert (lab.tables(), lab.statuses()) == ({"c>t"}, [("shop.load", "success")])
    assert lab.ask.runs(nested=True)["runs"][0]["duration"] == 60
    lab.add(task("START", 10, "d>t"))
    assert (lab.tables(), lab.statuses()) == ({"c>t"}, [("shop.load", "running")])
    lab.add(task("FAIL", 11))
    assert (lab.tables(), lab.statuses()) == ({"c>t"}, [("shop.load", "failed")])


def test_a_run_from_the_future_holds_only_until_the_next(lab):
    def now(flow, day):
        return task("COMPLETE", 0, flow, day=day) | {"eventTime": datetime.now(UTC).isoformat()}

    lab.add(task("START", 9000 * DAY), task("COMPLETE", 9000 * DAY + 1, "old>t"))
    assert lab.ask.runs(nested=True)["runs"][0]["duration"] == 60
    lab.add(now("new>t", 2))
    assert lab.tables() == {"new>t"}


def test_column_use_is_kept_without_edges_and_for_failed_runs(lab):
    lab.add(daily(0, inputs=[reading("a", "x"), dataset("blind")]))
    lab.add(task("FAIL", 0, day=1, inputs=[reading("a", "y"), reading("new", "z")]))
    assert uses(lab) == {
        "a": (ColumnUse(named=("x", "y")), None),
        "blind": (None, None),
        "new": (ColumnUse(named=("z",)), "attempted"),
    }
    assert [one["name"] for one in lab.ask.job("shop.load")["inputs"]] == ["a", "blind"]
    lab.add(task("COMPLETE", 1, day=2, inputs=[reading("a", "w"), reading("blind", "b")]))
    assert {name: use.named for name, (use, _) in uses(lab).items()} == {
        "a": ("w",),
        "blind": ("b",),
    }


def test_gaps_are_those_of_the_runs_that_count(lab):
    def hidden():
        with lab.store.read() as connection:
            return connection.execute(select(tables.jobs.c.hides_tables)).scalar_one()

    write_coverage(first := daily(0), Coverage((Gap("a shell", "use a hook", hides_tables=True),)))
    lab.add(first)
    assert (hidden(), lab.ask.job("shop.load")["gaps"][0]["fix"]) == (True, "use a hook")
    lab.add(daily(1, "a>b"))
    assert (hidden(), lab.ask.gaps()["gaps"]) == (False, [])
    lab.add(daily(2, "a>b", run_facets={"extractionError": {"errors": [{"errorMessage": "?"}]}}))
    assert hidden()


def listing(day, *names):
    start = dag("START", (day - 500) * DAY, day=day)
    start["job"]["facets"]["airflow"] = {"tasks": {name: {"operator": "Op"} for name in names}}
    return start


def test_tasks_that_have_not_run_and_tasks_that_were_deleted(lab):
    rule = {"scope": "job", "name": r"shop\.secret"}
    exclusion = Exclusion(config_for(lab.folder, exclude=[rule]))

    def waiting():
        with lab.store.read() as connection:
            return [row["name"] for row in tasks_not_run(connection, EVERYONE, exclusion)]

    lab.add(listing(0, "load", "rare", "secret"), daily(1, "a>b"))
    assert waiting() == ["shop.rare"]
    lab.add(listing(2, "rare"))
    lab.add(listing(-5, "load", "older"))
    assert (lab.tables(), waiting()) == (set(), ["shop.rare"])
    assert [job["name"] for job in lab.ask.jobs()["jobs"]] == ["shop"]
    assert history(lab) == ["1 +a>b", "2 -a>b job removed"]
    lab.add(listing(3, "load"))
    assert (lab.tables(), waiting()) == ({"a>b"}, [])


def test_a_dag_that_has_been_silent_for_400_days_leaves(lab):
    lab.add(listing(0, "load"), daily(0, "a>b"), daily(399, "c>d", of="other"))
    expire(lab.store, lab.config, NOON)
    assert lab.tables() == {"a>b", "c>d"}
    lab.add(daily(402, "c>d", of="other"))
    expire(lab.store, lab.config, NOON)
    assert lab.tables() == {"c>d"}


def dropping(day, name, of="admin"):
    return daily(day, name="drop", of=of, outputs=[dataset(name, lifecycleStateChange=DROP)])


FILL, READ = daily(0, "a>t"), daily(1, "t>z", name="read")
DROPS = {
    "a dropped table leaves": ([FILL, READ, dropping(2, "t")], ""),
    "its edges come back with it": ([FILL, READ, dropping(2, "t"), daily(3, "a>t")], "a>t t>z"),
    "late news of a drop changes nothing": ([FILL, READ, dropping(0, "t")], "a>t t>z"),
    "a late run does not bring it back": ([dropping(2, "t"), FILL, READ], ""),
    "a DAG's working table stays": ([FILL, READ, dropping(2, "t", of="shop")], "a>t t>z"),
    "unless nothing is made from it": ([FILL, dropping(2, "t", of="shop")], ""),
    "so does one that another DAG drops every night": (
        [FILL, READ, dropping(2, "t"), daily(3, "a>t"), dropping(4, "t")],
        "a>t t>z",
    ),
}


@pytest.mark.parametrize("singly", [True, False])
@pytest.mark.parametrize(("events", "expected"), DROPS.values(), ids=DROPS)
def test_drops(lab, events, expected, singly):
    add(lab, events, singly)
    assert lab.tables() == set(expected.split())


@pytest.mark.parametrize("singly", [True, False])
def test_runs_that_bring_a_table_back_remove_none_of_its_edges(lab, singly):
    lab.add(FILL, dropping(2, "t"))
    add(lab, [daily(3, "c>t"), daily(4, "c>t")], singly)
    assert lab.tables() == {"c>t"}
    assert [line for line in history(lab) if "-c>t" in line] == []


@pytest.mark.parametrize("singly", [True, False])
def test_a_column_that_a_definition_loses(lab, singly):
    def shape(day, *columns):
        return daily(day, name="alter", outputs=[dataset("b", columns=columns)])

    load = daily(1, outputs=[made("b", x="a.x", SSN="a.ssn")])
    add(lab, [shape(0, "x", "ssn"), load, shape(2, "x", "note")], singly)
    assert lab.columns() == {"a.x>b.x"}
    assert [column["name"] for column in lab.ask.asset("b")["columns"]] == ["x", "note"]
    assert history(lab)[3:] == ["2 +b.note added", "2 -a.ssn>b.SSN dropped", "2 -b.SSN dropped"]
    changes = lab.ask.changes(since=LONG_AGO)["changes"]
    assert {one["job"] for one in changes if one["kind"] == "column"} == {"shop.alter"}
    lab.add(shape(3, "x", "ssn"))
    assert lab.columns() == {"a.x>b.x", "a.ssn>b.SSN"}


def test_many_inputs_and_outputs_cost_their_sum(lab):
    lab.add(files(300), event("load", "COMPLETE", 1, ">t", inputs=[dataset("out/7", "s3://out")]))
    with lab.store.read() as connection:
        counted = (tables.table_edges, tables.bundles)
        assert [connection.scalar(select(func.count()).select_from(t)) for t in counted] == [1, 600]
    up = lab.ask.lineage("t")["rows"]
    assert (len(up), sum(len(row["via"]) for row in up)) == (301, 301)
    assert len(lab.ask.lineage("in/3", direction="downstream")["rows"]) == 301
    near = lab.ask.graph("in/3", limit=11)
    assert (len(near["edges"]), near["datasets"][0]["more_downstream"]) == (10, 290)
    whole = lab.ask.graph(limit=1000)
    assert (len(whole["edges"]), len(whole["bundles"][0]["targets"])) == (600, 300)
    assert len(history(lab, dataset="in/3")) == 1


def test_many_map_indexes_cost_no_more_as_they_pile_up(lab):
    def indexes(day, numbers):
        return [task("COMPLETE", day, f"in{day}_{n}>t", index=n, day=day) for n in numbers]

    def values_sent(events):
        sizes = []

        def note(connection, cursor, statement, parameters, *rest):
            sizes.append(0 if statement.startswith("UPDATE lineage_jobs") else len(str(parameters)))

        hooks.listen(lab.store.engine, "before_cursor_execute", note)
        lab.add(*events)
        hooks.remove(lab.store.engine, "before_cursor_execute", note)
        return sum(sizes)

    lab.add(*indexes(1, range(300)), dag("COMPLETE", 1), dag("START", 2, day=2))
    lab.add(*indexes(2, range(30)))
    early = values_sent(indexes(2, range(30, 40)))
    lab.add(*indexes(2, range(40, 280)))
    assert values_sent(indexes(2, range(280, 290))) < early * 1.2
    assert {f"in2_{n}>t" for n in range(290)} <= lab.tables()
    lab.add(dag("COMPLETE", 3, day=2))
    assert lab.tables() == {f"in2_{n}>t" for n in range(290)}


def random_runs(seed):
    """Two tasks that change their sources and outputs, fail, and are sometimes skipped."""
    dice = random.Random(seed)
    for day in range(dice.randint(2, 7)):
        states = {name: dice.choice(["success"] * 3 + ["failed", "skipped"]) for name in "pq"}
        for name, state in states.items():
            outputs = [
                made(t, v=f"{dice.choice('ab')}.x") for t in dice.sample("stu", dice.randint(0, 2))
            ]
            kind = "FAIL" if state == "failed" else "COMPLETE"
            yield task("START", 10 * day, name=name, day=day, outputs=outputs)
            yield task(kind, 10 * day + 1, name=name, day=day)
        yield dag("COMPLETE", 10 * day + 2, day=day, **states)


@pytest.mark.parametrize("seed", range(4))
def test_each_output_has_the_edges_of_the_last_success_that_wrote_it_in_any_order(lab, seed):
    events, latest = list(random_runs(seed)), {}
    for day in range(0, len(events), 5):
        states = events[day + 4]["run"]["facets"]["airflowState"]["tasksState"]
        for name, start in (("p", events[day]), ("q", events[day + 2])):
            for output in start["outputs"] if states[name] == "success" else ():
                latest[name, output["name"]] = next(read_edges(output)).source.name
    shuffled = random.Random(seed).sample(events, len(events))
    for order, singly in ((events, True), (shuffled, False), (shuffled, True)):
        lab.empty()
        add(lab, order, singly)
        assert lab.tables() == {f"{source}>{target}" for (_, target), source in latest.items()}


def test_a_table_that_is_dropped_again_and_again_went_once(lab):
    lab.add_singly([FILL, dropping(2, "t"), dropping(3, "t")])
    assert history(lab) == ["0 +a>t", "2 -a>t dropped", "2 -t dropped"]
