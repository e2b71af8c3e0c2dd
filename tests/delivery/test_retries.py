"""The delivery service against a catalog that misbehaves, on real sockets."""

import time
from email.utils import formatdate

import pytest
from sqlalchemy.exc import SQLAlchemyError

from airflow_lineage_mapping.delivery.queue import schedule
from airflow_lineage_mapping.event.access import encode
from airflow_lineage_mapping.store.queues import outbox
from tests.delivery.rig import by_job, http, runs
from tests.support.catalog import DRIP, DRIP_BODY, HANG, RESET, Reply
from tests.support.events import run_event, run_uuid
from tests.support.services import wait_for

WHOLE = ["START", "COMPLETE"]

PASSING_FAULTS = {
    **{str(status): status for status in (401, 403, 404, 405, 408, 429, 500, 502, 503, 504)},
    "silence": HANG,
    "a header that drips": DRIP,
    "a body that drips": DRIP_BODY,
    "a reset in the middle of a 200": RESET,
    "a redirect to a login page": Reply(302, headers={"Location": "/login?next=x"}),
    "a redirect that keeps the method": Reply(307, headers={"Location": "/elsewhere"}),
}


@pytest.mark.parametrize("fault", PASSING_FAULTS.values(), ids=PASSING_FAULTS)
def test_a_passing_fault_loses_nothing_and_keeps_order(rig, catalog, fault):
    catalog.script = [fault] * 5
    relay = rig(a=http(catalog, timeout="300ms")).add(*runs(6)).start()

    status = relay.settle()

    assert (status.delivered, status.set_aside) == (12, 0)
    assert status.last_error
    assert all(sorted(kinds, reverse=True) == kinds for kinds in by_job(catalog.events).values())
    assert len({encode(event) for event in catalog.events}) == 12
    assert {request.path for request in catalog.requests} == {"/api/v1/lineage"}


@pytest.mark.parametrize("error", [SQLAlchemyError, OSError])
def test_results_wait_for_a_store_that_fails(rig, catalog, monkeypatch, error):
    def fail(*_):
        raise error("out of order")

    relay = rig(a=http(catalog)).add(*runs(3))
    with monkeypatch.context() as patch:
        patch.setattr(outbox, "record", fail)
        relay.start()
        assert "out of order" in wait_for(lambda: relay.delivery_service.error, "an error", 10)

    assert relay.settle().delivered == 6
    assert list(by_job(catalog.events).values()) == [WHOLE] * 3


def test_the_backlog_leaves_once_connections_are_accepted_again(rig, catalog):
    catalog.stop()
    relay = rig(a=http(catalog)).add(*runs(20)).start()
    assert "Connection refused" in relay.wait_for_error()
    assert relay.status().is_failing

    catalog.start()

    assert not relay.settle().is_failing
    assert by_job(catalog.events) == {f"job{n}": WHOLE for n in range(20)}


@pytest.mark.parametrize(("status", "as_date"), [(429, False), (503, True)])
def test_retry_after_holds_back_every_run(rig, catalog, status, as_date):
    def later(request):
        when = formatdate(time.time() + 1.6, usegmt=True) if as_date else "0.6"
        return Reply(status, headers={"Retry-After": when})

    catalog.script = [later]
    rig(a=http(catalog, concurrency=1)).add(*runs(2)).start().settle()

    assert catalog.requests[1].at - catalog.requests[0].at >= 0.55


def test_retry_now_ends_any_wait(rig, catalog):
    catalog.script = [Reply(429, headers={"Retry-After": "3000"})]
    relay = rig(a=http(catalog)).add(run_event()).start()
    relay.wait_for_error()

    relay.delivery_service.retry_now()

    assert relay.settle().delivered == 1


@pytest.mark.parametrize("status", [400, 413, 422, 500])
def test_a_poison_event_is_set_aside_with_the_reply_and_blocks_nothing(rig, catalog, status):
    catalog.answer = lambda r: Reply(status, b"bad facet") if b"poison" in r.body else 201
    poison = run_event("load", "START", run_facets={"poison": {}})
    relay = rig(a=http(catalog)).add(poison, run_event("load"), *runs(5)).start()

    result = relay.settle()

    assert (result.delivered, result.set_aside) == (11, 1)
    assert result.last_error == f"HTTP {status}: bad facet"
    assert by_job(catalog.events)["load"] == ["COMPLETE"]


def test_a_long_stretch_of_unreadable_runs_does_not_pass_for_an_outage(rig, catalog):
    catalog.answer = lambda request: 500 if b"spark" in request.body else 201
    relay = rig(a=http(catalog)).add(*runs(40, prefix="spark"), *runs(10)).start()

    status = relay.settle()

    assert (status.delivered, status.set_aside) == (20, 80)


@pytest.mark.parametrize(("status", "count"), [(500, 1), (500, 200), (503, 200)])
def test_a_long_outage_sets_nothing_aside_and_is_probed_singly(rig, catalog, status, count):
    relay = rig(a=http(catalog)).add(*runs(3, prefix="before")).start()
    relay.settle()
    catalog.answer, before = status, len(catalog.requests)
    relay.add(*runs(count))
    wait_for(lambda: len(catalog.requests) >= before + 10)
    began, sent = time.monotonic(), len(catalog.requests)
    wait_for(lambda: len(catalog.requests) >= sent + 6)
    # At most two probes for each pause, and no pause is under half of the longest back-off.
    assert time.monotonic() - began > 0.1

    catalog.answer = 201

    assert relay.settle().set_aside == 0
    assert list(by_job(catalog.events).values()) == [WHOLE] * (3 + count)


def test_a_blocked_run_at_the_head_of_the_queue_starves_no_other(rig, catalog):
    catalog.answer = lambda request: 403 if b"stream" in request.body else 201
    stream = [run_event("stream", "RUNNING", run_facets={"n": {"n": n}}) for n in range(2500)]
    relay = rig(a=http(catalog)).add(*stream, *runs(5)).start()

    assert list(by_job(catalog.wait_for(10))) != ["stream"]
    wait_for(lambda: relay.status().pending == 2500)
    assert relay.status().set_aside == 0


def test_a_run_longer_than_the_window_keeps_its_order(rig, catalog, monkeypatch):
    monkeypatch.setattr(schedule, "WINDOW", 3)
    catalog.script = [201] * 7 + [503, 503] + [201] * 60 + [RESET]
    stream = [run_event("stream", "RUNNING", run_facets={"n": {"n": n}}) for n in range(130)]
    relay = rig(a=http(catalog)).add(*stream[:110], *runs(10)).start()
    catalog.wait_for(30)

    relay.add(*stream[110:]).settle()

    assert [event for event in catalog.events if event["job"]["name"] == "stream"] == stream


def test_runs_go_together_up_to_the_limit_over_kept_connections(rig, catalog):
    catalog.delay = 0.05
    rig(a=http(catalog, concurrency=8)).add(*runs(40)).start().settle()

    assert catalog.peak_concurrency == catalog.connections == 8
    assert list(by_job(catalog.events).values()) == [WHOLE] * 40


def test_a_parents_start_is_answered_before_its_children_leave(rig, catalog):
    catalog.delay = 0.05
    parent = {"run": {"runId": run_uuid("dag")}, "job": {"namespace": "airflow", "name": "dag"}}
    tasks = [run_event(f"dag.t{n}", "START", run_facets={"parent": parent}) for n in range(3)]
    rig(a=http(catalog)).add(run_event("dag", "START"), *tasks).start().settle()

    first, *others = catalog.requests
    assert first.event["job"]["name"] == "dag"
    assert min(request.at for request in others) >= first.at + 0.045


def test_a_parent_that_is_stuck_does_not_hold_its_children(rig, catalog):
    catalog.answer = lambda request: 503 if request.event["job"]["name"] == "dag" else 201
    parent = {"run": {"runId": run_uuid("dag")}, "job": {"namespace": "airflow", "name": "dag"}}
    task = run_event("dag.t", "START", run_facets={"parent": parent})
    rig(a=http(catalog)).add(run_event("dag", "START"), task).start()

    assert catalog.wait_for(1) == [task]


def test_destinations_are_independent(rig, catalog):
    catalog.answer = lambda request: HANG if request.path.endswith("stuck") else 201
    stuck = {"type": "http", "url": f"{catalog.url}/stuck", "timeout": "1s"}
    relay = rig(stuck=stuck, fine=http(catalog)).add(*runs(5)).start()

    assert relay.settle("fine").delivered == 10
    assert relay.status("stuck").pending == 10


def test_stopping_records_what_was_in_flight(rig, catalog):
    catalog.delay = 0.2
    relay = rig(a=http(catalog)).add(*runs(3)).start()
    wait_for(lambda: len(catalog.requests) == 3)

    relay.delivery_service.stop()

    assert relay.status().delivered == len(catalog.accepted)
    rig(a=http(catalog)).start().settle()
    assert list(by_job(catalog.events).values()) == [WHOLE] * 3


def test_one_of_two_relays_delivers_and_the_other_takes_over(rig, catalog):
    first, second = rig(a=http(catalog)).start(), rig(a=http(catalog))
    first.add(*runs(1, prefix="early")).settle()
    second.start().add(*runs(20)).settle()
    first.delivery_service.stop()

    second.add(*runs(1, prefix="late")).settle()

    assert list(by_job(catalog.events).values()) == [WHOLE] * 22


def test_delivery_goes_on_after_postgresql_restarts(rig, catalog, postgres):
    catalog.delay = 0.02
    settings = {"store_url": postgres.create_database()}
    relay = rig(settings=settings, a=http(catalog, concurrency=2)).add(*runs(30)).start()
    catalog.wait_for(10)

    postgres.stop()
    postgres.start()

    assert relay.settle().delivered == 60
    for kinds in by_job(catalog.events).values():
        assert sorted(kinds, reverse=True) == kinds
        assert set(kinds) == set(WHOLE)


FILTERS = {
    "the whole job name must match": ({"job": "shop"}, ["shop"]),
    "a pattern on the job": ({"job": r"shop\..*"}, ["shop.load"]),
    "namespace": ({"namespace": "spark"}, ["app"]),
    "event types in any case": ({"event_types": ["start", "FAIL"]}, ["app", "shop"]),
    "one job type": ({"job_types": "dag"}, ["shop"]),
    "all must hold": ({"job": "shop.*", "event_types": "COMPLETE"}, ["shop.load"]),
}


@pytest.mark.parametrize(("wanted", "expected"), FILTERS.values(), ids=FILTERS)
def test_filters(rig, catalog, wanted, expected):
    dag = {"jobType": {"processingType": "BATCH", "integration": "AIRFLOW", "jobType": "DAG"}}
    rig(a=http(catalog, filter=wanted)).add(
        run_event("shop", "START", job_facets=dag),
        run_event("shop.load"),
        run_event("app", "FAIL", namespace="spark"),
    ).start().settle()

    assert sorted(by_job(catalog.events)) == expected
