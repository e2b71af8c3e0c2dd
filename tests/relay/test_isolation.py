"""One event, one damaged row or one jump of the clock never stops or reorders the rest."""

import json
import os
import sqlite3
import time
import zlib
from contextlib import closing

import pytest

from airflow_lineage_mapping.config import load_config
from airflow_lineage_mapping.event.access import encode
from airflow_lineage_mapping.queries.routes import Reader
from airflow_lineage_mapping.settings import Settings
from airflow_lineage_mapping.spool import clock
from airflow_lineage_mapping.spool.directory import Spool
from airflow_lineage_mapping.store import Store
from tests.relay.runs import assert_all_arrive, emitter, numbered, to
from tests.support.events import run_event

# Loaded by every process of the relay: storing one event gets its process killed.
KILLED_WHILE_STORING = """
import os, sys
if "airflow_lineage_mapping.relay.processor" in sys.orig_argv:
    from airflow_lineage_mapping.ingest import intake
    add_events = intake.add_events
    def killed(connection, arrivals):
        if any(arrival.event["job"]["name"] == "shop.huge" for arrival in arrivals):
            os.kill(os.getpid(), 9)
        return add_events(connection, arrivals)
    intake.add_events = killed
"""


@pytest.mark.extended
def test_an_event_that_gets_the_processor_killed_is_set_aside(host, tmp_path, cli):
    (tmp_path / "sitecustomize.py").write_text(KILLED_WHILE_STORING)
    events, huge = numbered(2, 5), run_event("shop.huge")
    sent = [*events[:3], huge, *events[3:]]
    emitter(host, sent, env=os.environ | {"PYTHONPATH": str(tmp_path)}).wait()

    assert_all_arrive(events, host.written)
    assert [json.loads(file.read_bytes()) for file in host.spool.damaged.iterdir()] == [huge]
    assert [cli("--config", host.file, name).code for name in ("status", "drain")] == [1, 1]


def stored_with_damage(make_host, cli, catalog, change):
    host = make_host(destinations=to(catalog), relay={"autostart": False})
    (host.folder / "events.json").write_bytes(encode(events := numbered(3, 1)))
    cli("--config", host.file, "import", host.folder / "events.json")
    with closing(sqlite3.connect(host.state_dir / "lineage.db")) as store, store:
        store.create_function("packed", 1, lambda text: zlib.compress(text.encode()))
        store.execute(f"{change} WHERE id = 2")
    return host, [events[0], events[2]]


DAMAGE = {
    "cut short": "UPDATE lineage_bodies SET packed = substr(packed, 1, length(packed) - 3)",
    "zeroed": "UPDATE lineage_bodies SET packed = zeroblob(99)",
    "text": "UPDATE lineage_bodies SET packed = 'oops'",
    "not JSON": "UPDATE lineage_bodies SET packed = packed('oops')",
    "another size": "UPDATE lineage_bodies SET delivered_size = delivered_size - 7",
    "no size": "UPDATE lineage_bodies SET delivered_size = 'x'",
    "gone": "DELETE FROM lineage_bodies",
}


@pytest.mark.parametrize("change", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_row_is_left_out_and_the_answer_says_so(make_host, cli, catalog, change):
    host, sound = stored_with_damage(make_host, cli, catalog, change)

    listed = cli("--config", host.file, "events", "--json")

    assert [event["job"] for event in json.loads(listed.out)] == [event["job"] for event in sound]
    assert (listed.code, "incomplete" in listed.err) == (1, True)
    config = load_config(Settings(host.file))
    with Store.open(config) as store:
        page = Reader(store, config).events()
    assert ([event["id"] for event in page["events"]], page["damaged"]) == ([1, 3], [2])


def test_every_command_gets_past_a_damaged_row(make_host, cli, catalog):
    host, sound = stored_with_damage(make_host, cli, catalog, DAMAGE["zeroed"])

    def run(*words):
        return cli("--config", host.file, *words)

    assert "is damaged" in run("events", "2").err
    for name in ("all.zip", "all.html"):
        assert run("export", "--output", host.folder / name).code == 1
        assert (host.folder / name).exists()
    assert run("replay", "--destination", "catalog").code == 1
    assert run("replay", "--destination", "catalog", "--reprocess").code == 1
    drained = run("drain")
    assert (drained.code, "1 set aside" in drained.err) == (1, True)
    assert_all_arrive(sound, lambda: catalog.events)


def copy_by_sqlite(source, target):
    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
        old.backup(new)


def move_into_place(source, target):
    for file in target.parent.glob(f"{target.name}-*"):
        file.unlink()
    source.rename(target)


@pytest.mark.parametrize(
    "restore", [copy_by_sqlite, pytest.param(move_into_place, marks=pytest.mark.extended)]
)
def test_new_events_are_sent_after_a_backup_is_restored(make_host, catalog, restore):
    catalog.answer = lambda request: 503 if b"stuck" in request.body else 201
    host = make_host(destinations=to(catalog))
    store, backup = host.state_dir / "lineage.db", host.folder / "backup.db"
    host.emit(*numbered(1, 1, "first"))
    catalog.wait_for(1)
    copy_by_sqlite(store, backup)
    # One still waits, under an id that the restored store will give to another.
    host.emit(*numbered(1, 1, "stuck"), *numbered(5, 1, "before"))
    catalog.wait_for(6)
    restore(backup, store)
    catalog.answer = 201
    host.emit(*(events := numbered(4, 2, "after")))

    assert_all_arrive(events, lambda: [e for e in catalog.events if "after" in e["job"]["name"]])


@pytest.mark.extended
def test_new_events_are_sent_after_postgresqls_tables_are_emptied(make_host, catalog, postgres):
    catalog.answer = lambda request: 503 if b"stuck" in request.body else 201
    host = make_host(destinations=to(catalog), store_url=postgres.create_database())
    host.emit(*numbered(1, 1, "stuck"), *numbered(5, 1, "before"))
    catalog.wait_for(5)
    with Store.open(load_config(Settings(host.file))) as store:
        assert store.lock("deliver").is_taken()
        assert not store.lock("migrate").is_taken()
        with store.write() as connection:
            connection.exec_driver_sql("TRUNCATE lineage_outbox RESTART IDENTITY")
    host.emit(*(events := numbered(4, 2, "after")))

    assert_all_arrive(events, lambda: [e for e in catalog.events if "after" in e["job"]["name"]])


@pytest.mark.parametrize("steps", [[0, -60], [0, -1, -86_400], [3600, 0, 7200, -5]])
def test_the_spool_keeps_its_order_when_the_clock_steps(tmp_path, monkeypatch, steps):
    now = time.time_ns
    bodies = [str(number).encode() for number in range(len(steps))]
    for body, seconds in zip(bodies, steps, strict=True):
        monkeypatch.setattr(time, "time_ns", lambda seconds=seconds: now() + seconds * 10**9)
        Spool(tmp_path).write(body)

    assert list(Spool(tmp_path).oldest(10).values()) == bodies


def test_the_spool_keeps_its_order_over_a_boot_with_an_earlier_clock(tmp_path, monkeypatch):
    Spool(tmp_path).write(b"1")
    now = time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: now() - 3600 * 10**9)
    monkeypatch.setattr(clock, "_boot_id", lambda: "next")
    Spool(tmp_path).write(b"2")

    assert list(Spool(tmp_path).oldest(10).values()) == [b"1", b"2"]
    assert [file.name for file in tmp_path.glob("clock-*")] == ["clock-next"]


def test_import_syncs_what_it_queues_for_the_hub(make_host, catalog, cli, monkeypatch):
    host = make_host(forward_to={"url": catalog.url}, relay={"autostart": False})
    (host.folder / "events.json").write_bytes(encode(numbered(1, 3)))
    synced = set()
    monkeypatch.setattr(os, "fsync", lambda file: synced.add(os.fstat(_number(file)).st_ino))

    cli("--config", host.file, "import", host.folder / "events.json")

    written = [host.spool.folder, *host.spool.folder.iterdir()]
    assert (len(written), {path.stat().st_ino for path in written} - synced) == (4, set())


def _number(file):
    return file if isinstance(file, int) else file.fileno()
