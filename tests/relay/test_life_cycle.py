import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

import airflow_lineage_mapping
from airflow_lineage_mapping.event.access import encode
from airflow_lineage_mapping.provider import relay_calls
from airflow_lineage_mapping.relay import control
from airflow_lineage_mapping.relay.relay_lock import RelayLock
from airflow_lineage_mapping.relay.service import Mode, Relay
from airflow_lineage_mapping.settings import Settings
from airflow_lineage_mapping.transport import MappingConfig, MappingTransport
from tests.relay.runs import assert_all_arrive, emitter, numbered, to
from tests.support.relay import is_alive
from tests.support.services import wait_for

BRIEF = {"idle_timeout": "100ms"}


def test_it_stays_for_a_backlog_delivers_it_unasked_and_leaves(make_host, catalog):
    catalog.stop()
    host = make_host(destinations=to(catalog), relay=BRIEF)
    host.emit(*(events := numbered(3, 3)))
    relay = host.relay()
    wait_for(host.spool.is_empty)
    time.sleep(1)
    processes = [relay, *relay.children()]
    catalog.start()
    assert_all_arrive(events, lambda: catalog.events)
    wait_for(lambda: not any(map(is_alive, processes)), "both processes to end")


def test_an_event_that_arrives_as_it_leaves_is_not_left_waiting(make_host, monkeypatch):
    host = make_host(relay=BRIEF)
    host.spool.create()
    late = numbered(1, 1)
    release, exits = RelayLock.release, []

    def release_after_one_more_event(lock):
        if not exits:
            host.emit(*late)
        exits.append(lock)
        release(lock)

    monkeypatch.setattr(RelayLock, "release", release_after_one_more_event)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    Relay(RelayLock.acquire(host.state_dir), Settings(host.file), Mode.ON_DEMAND).run()
    assert (len(host.written()), len(exits)) == (1, 2)


def test_a_backlog_leaves_after_a_restart_of_the_host(host):
    relay_calls.resume(Settings(host.file))
    assert not host.state_dir.exists()
    (event,) = numbered(1, 1)
    host.spool.write(encode(event))
    relay_calls.resume(Settings(host.file))
    assert_all_arrive([event], host.written)


def test_a_changed_file_applies_to_the_very_next_event(host, catalog):
    first, second = numbered(1, 2)
    host.emit(first)
    wait_for(host.written)
    host.configure(destinations=to(catalog))
    host.emit(second)
    assert_all_arrive([second], lambda: catalog.events)
    assert len(host.written()) == 1


def test_changed_inline_keys_and_variables_reach_a_running_relay(host, catalog, monkeypatch):
    catalog.answer = lambda request: 201 if request.headers.get("x-key") == "new-key" else 401
    auth = {"header": "X-Key", "prefix": "", "key": "${CATALOG_KEY}"}
    inline = {"config": str(host.file), "destinations": to(catalog, auth=auth)}
    events = numbered(1, 3)
    host.emit(events[0])
    wait_for(host.written)
    for event, key in zip(events[1:], ("old-key", "new-key"), strict=True):
        monkeypatch.setenv("CATALOG_KEY", key)
        MappingTransport(MappingConfig.from_dict(inline)).emit(event)
        wait_for(lambda: catalog.requests)
    assert_all_arrive(events[1:], lambda: catalog.events)


BREAKAGES = {
    "an unknown key": (lambda text: text + "rulez: []\n", "rulez"),
    "a misspelt state_dir": (lambda text: text.replace("state_dir", "state_dri"), "state_dri"),
}


@pytest.mark.extended
@pytest.mark.parametrize(("damage", "named"), BREAKAGES.values(), ids=BREAKAGES)
def test_events_wait_out_a_broken_file_and_the_log_says_why(host, caplog, damage, named):
    host.file.write_text(damage(host.file.read_text()))
    events = numbered(1, 3)
    host.emit(events[0])
    wait_for(lambda: control.report(Settings(host.file).state_dir).problem)
    host.emit(events[1])
    assert f"{host.file}:" in caplog.text
    assert named in caplog.text
    caplog.clear()
    host.configure()
    host.emit(events[2])
    assert caplog.text == ""
    assert_all_arrive(events, host.written)


@pytest.mark.extended
def test_a_new_version_takes_over_from_a_running_relay(host, tmp_path):
    package = tmp_path / "site" / "airflow_lineage_mapping"
    shutil.copytree(Path(airflow_lineage_mapping.__file__).parent, package)
    events = numbered(1, 2)
    emitter(host, events[:1], cwd=package.parent).wait()
    wait_for(host.written)
    (package / "__init__.py").write_text('__version__ = "99.0"\n')
    (package / "relay" / "control.py").touch()
    wait_for(lambda: "Relay 99.0 started" in (host.state_dir / "relay.log").read_text())
    emitter(host, events[1:], cwd=package.parent).wait()
    assert_all_arrive(events, host.written)


def test_a_connection_is_asked_for_once_and_again_when_refused(make_host, catalog, monkeypatch):
    passwords = iter(["first-secret", "second-secret"])
    valid = "first-secret"
    catalog.answer = lambda request: 201 if valid in request.headers["authorization"] else 401
    monkeypatch.setattr(relay_calls, "connection_secret", lambda _: {"password": next(passwords)})
    host = make_host(destinations=to(catalog, auth={"conn_id": "catalog"}))
    events = numbered(1, 4)
    for count, event in enumerate(events[:2], 1):
        host.emit(event)
        catalog.wait_for(count)
    valid = "second-secret"
    host.emit(events[2])
    wait_for(lambda: host.report().wanted_connections == ["catalog"])
    host.emit(events[3])
    assert_all_arrive(events, lambda: catalog.events)
    kept = [path.read_bytes() for path in host.state_dir.rglob("*") if path.is_file()]
    assert not any(b"-secret" in content for content in kept)


def test_without_autostart_events_wait_for_drain_or_a_foreground_relay(make_host, catalog, cli):
    host = make_host(destinations=to(catalog), relay={"autostart": False})
    events = numbered(2, 2)
    catalog.answer = 503
    host.emit(*events[:2])
    assert not host.report().running
    failed = cli("--config", host.file, "drain")
    assert (failed.code, host.report().running) == (1, False)
    assert "2 left in catalog" in failed.err
    assert "503" in failed.err
    catalog.answer = 201
    assert cli("--config", host.file, "drain").code == 0
    assert len(catalog.events) == 2
    with subprocess.Popen(host.command("relay")) as relay:
        host.emit(*events[2:])
        try:
            assert_all_arrive(events, lambda: catalog.events)
        finally:
            relay.terminate()
    assert relay.returncode == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_another_user_can_add_events_but_neither_read_them_nor_own_the_relay(make_host):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        host = make_host(Path(folder) / "host")
        host.spool.create()
        events = numbered(1, 1)
        as_nobody = (
            "import os, sys, airflow_lineage_mapping.transport, encodings.utf_8_sig\n"
            "os.setgid(65534); os.setuid(65534)\n"
        )
        blind = f"assert not os.access({str(host.spool.folder)!r}, os.R_OK)"
        assert emitter(host, events, before=as_nobody, then=blind).wait() == 0
        assert not host.report().running
        relay_calls.prepare_host(Settings(host.file))
        assert_all_arrive(events, host.written)
        host.stop()
