import os
import random
import resource
import signal
import time

import psutil
import pytest

from airflow_lineage_mapping.event.access import encode, run_facet
from tests.relay.runs import assert_all_arrive, emitter, numbered, to
from tests.support.events import dataset, run_event
from tests.support.relay import stop_relay
from tests.support.services import wait_for

# Loaded by every process of the relay: the analysis of one statement ends its process.
CRASHING_ANALYSIS = """
import os, signal, sys
if "airflow_lineage_mapping.relay.processor" in sys.orig_argv:
    import airflow_lineage_mapping.sql as sql
    analyze = sql.analyze
    def crashing(text, **options):
        if "fatal" in text:
            os.kill(os.getpid(), signal.SIGSEGV)
        return analyze(text, **options)
    sql.analyze = crashing
"""


def test_killing_either_process_at_random_points_loses_and_reorders_nothing(make_host, catalog):
    chance = random.Random(7)
    catalog.delay = 0.005
    destinations = {**to(catalog), "file": {"type": "file", "path": "state/events.jsonl"}}
    host = make_host(destinations=destinations)
    events = numbered(10, 70)
    for start in range(0, 600, 100):
        host.emit(*events[start : start + 100])
        waiting, delivered = host.spool.backlog().count, len(catalog.accepted)
        wait_for(
            lambda w=waiting, d=delivered: (
                host.spool.backlog().count < max(w, 1) or len(catalog.accepted) > d
            )
        )
        time.sleep(chance.uniform(0, 0.05))
        if start % 200:
            for child in host.relay().children():
                child.kill()
        else:
            stop_relay(host.state_dir, signal.SIGKILL)
    host.emit(*events[600:])
    assert_all_arrive(events, lambda: catalog.events)
    assert host.run("drain").returncode == 0
    assert_all_arrive(events, host.written)


@pytest.mark.extended
def test_sql_that_crashes_twice_goes_on_without_analysis(host, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(CRASHING_ANALYSIS)
    events = [
        run_event(
            f"shop.{name}",
            inputs=[dataset("dw.public.a", columns=["x"])],
            job_facets={"sql": {"query": f"CREATE TABLE {name} AS SELECT x FROM a"}},
        )
        for name in ("before", "fatal", "after")
    ]
    emitter(host, events, env=os.environ | {"PYTHONPATH": str(tmp_path)}).wait()
    wait_for(lambda: len(host.written()) == 3)
    results = {
        event["job"]["name"]: (bool(event["outputs"]), bool(run_facet(event, "extractionError")))
        for event in host.written()
    }
    assert results == {
        "shop.before": (True, False),
        "shop.fatal": (False, True),
        "shop.after": (True, False),
    }
    assert (host.state_dir / "relay.log").read_text().count("Segmentation fault") == 2


def test_damaged_spool_files_are_kept_aside_and_block_nothing(host, tmp_path):
    events = numbered(1, 3)
    damaged = [encode(events[0])[:50], b"", b"\0" * 99, b"[1]", b"\xff\xfe", b"[" * 100_000]
    host.spool.write(encode(events[0]))
    for body in damaged:
        host.spool.write(body)
    (tmp_path / "private.json").write_bytes(encode(run_event("private.job")))
    (host.spool.folder / "link.v1.json").symlink_to(tmp_path / "private.json")
    # A writer killed between writing and renaming, long ago.
    (host.spool.folder / f"{1:020d}-abc.part").write_bytes(encode(left := numbered(1, 1, "x")[0]))
    host.emit(*events[1:])
    assert_all_arrive([left, *events], host.written)
    kept = [path.read_bytes() for path in sorted(host.spool.damaged.iterdir())]
    assert kept[:-1] == damaged
    assert host.run("status").returncode == 1


@pytest.mark.extended
def test_over_the_disk_limit_undelivered_events_are_kept(make_host, catalog):
    catalog.answer = 503
    host = make_host(destinations=to(catalog), disk_limit="2KB")
    host.emit(*(events := numbered(2, 2)))
    wait_for(host.spool.is_empty)
    # A relay tidies as it starts.
    host.stop()
    assert host.run("drain").returncode == 1
    wait_for(lambda: "over disk_limit" in (host.state_dir / "relay.log").read_text())
    assert "with a disk_limit of 2.0 kB" in host.run("status").stdout
    catalog.answer = 201
    assert_all_arrive(events, lambda: catalog.events)


def test_events_wait_in_the_spool_while_the_store_cannot_grow(make_host, catalog):
    host = make_host(destinations=to(catalog))
    events = numbered(5, 20)
    host.emit(events[0])
    catalog.wait_for(1)
    processes = [host.relay(), *host.relay().children()]
    for process in processes:
        process.rlimit(psutil.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
    host.emit(*events[1:])
    wait_for(lambda: host.report().last_error)
    assert host.spool.backlog().count == 99
    for process in processes:
        process.rlimit(psutil.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    assert_all_arrive(events, lambda: catalog.events)
    assert host.spool.backlog().damaged == 0
