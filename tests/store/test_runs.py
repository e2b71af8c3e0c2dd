import pytest

from tests.store.support import at, dag, event, id_of, task
from tests.store.test_graph import orders

STATUSES = {
    "a START alone is running": ([task("START", 1)], "load:running"),
    "an end wins over a later START": ([task("COMPLETE", 1), task("START", 2)], "load:success"),
    "the later end wins": ([task("FAIL", 1), task("COMPLETE", 2)], "load:success"),
    "of two ends at one time, the failure": ([task("FAIL", 1), task("COMPLETE", 1)], "load:failed"),
    "the DAG settles a killed task": (
        [task("START", 1), dag("FAIL", 2, load="failed")],
        "shop:failed load:failed",
    ),
    "a try that was retried has failed": (
        [task("START", 1), task("START", 2, attempt=2), dag("COMPLETE", 3, load="success")],
        "shop:success load:failed load:success",
    ),
    "a state that says nothing leaves no run running": (
        [task("START", 1), dag("FAIL", 2, load="***")],
        "shop:failed load:unknown",
    ),
    "a task that was cleared after the DAG's end is running": (
        [task("FAIL", 1), dag("FAIL", 2, load="failed"), task("START", 3, attempt=2)],
        "shop:failed load:failed load:running",
    ),
    "tasks that never ran are listed once": (
        [task("FAIL", 1), dag("FAIL", 2, load="failed", next="upstream_failed", other="skipped")],
        "shop:failed load:failed next:upstream_failed other:skipped",
    ),
    "one skipped map index does not make the others so": (
        [
            task("COMPLETE", 1, index=0),
            task("COMPLETE", 1, index=1),
            dag("COMPLETE", 2, load="skipped"),
        ],
        "shop:success load:success load:success",
    ),
    "nor does one successful index settle another of a failed DAG": (
        [task("START", 1, index=0), task("COMPLETE", 1, index=1), dag("FAIL", 2, load="success")],
        "shop:failed load:success load:unknown",
    ),
}


@pytest.mark.parametrize(("events", "expected"), STATUSES.values(), ids=STATUSES)
def test_statuses_in_any_order(lab, events, expected):
    for batches in orders(events)[0 if lab.store.file else -2 :]:
        lab.empty()
        for batch in batches:
            lab.add(*batch)
        found = [f"{name.removeprefix('shop.')}:{status}" for name, status in lab.statuses()]
        assert found == expected.split()


def test_a_deferred_task_lasts_from_its_first_start(lab):
    lab.add_singly([task("COMPLETE", 9), task("START", 7), task("START", 4)])
    (run,) = lab.ask.runs()["runs"]
    times = [time.replace("Z", "+00:00") for time in (run["started_at"], run["ended_at"])]
    assert (times, run["duration"]) == ([at(4), at(9)], 300)


def test_spark_belongs_to_its_task_in_any_order(lab):
    submit = task("START", 1)
    app = event("app", "START", 2, job_type="APPLICATION", parent=submit)
    save = event("app.save", "COMPLETE", 3, "a>b", job_type="SQL_JOB", parent=app)
    for batches in orders([dag("START", 0), submit, app, save]):
        lab.empty()
        for batch in batches:
            lab.add(*batch)
        assert len(lab.ask.events(dag="shop", task="load")["events"]) == 3
        assert [run["name"] for run in lab.ask.runs()["runs"]] == ["shop"]
        assert [run["name"] for run in lab.ask.runs(parent=id_of(submit))["runs"]] == ["app"]
        job = lab.ask.job("app.save")
        assert (job["parent"]["name"], job["controlled_by"]["name"]) == ("app", "shop.load")
        assert {one["name"] for one in lab.ask.graph(dag="shop")["datasets"]} == {"a", "b"}


def test_an_event_that_was_not_enriched_still_has_its_dag(lab):
    stock = {
        "dag": {"dag_id": "shop"},
        "task": {"task_id": "load"},
        "taskInstance": {"map_index": -1},
    }
    lab.add(event("shop.load", "START", 1, run_facets={"airflow": stock}))
    (run,) = lab.ask.runs(dag="shop", task="load")["runs"]
    assert run["map_index"] is None


@pytest.mark.parametrize("junk", [None, 1, "x", [], [1], {"a": []}, 2**70])
def test_unchecked_facets_may_hold_anything(lab, junk):
    keys = "dagId taskId mapIndex children tasksState path original technology entries dag"
    body = dict.fromkeys(keys.split(), junk)
    of_run = dict.fromkeys(["lineageMapping_task", "lineageMapping_children", "airflowState"], body)
    of_job = dict.fromkeys(["lineageMapping_asset", "lineage"], body)
    lab.add(event("odd", "COMPLETE", 1, "a>b", run_facets=of_run, job_facets=of_job))
    assert lab.tables() == {"a>b"}
    assert lab.ask.job("odd")["last_run"]["status"] == "success"
