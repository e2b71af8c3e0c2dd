"""`status`, the API, the page, /health and the metrics give one account."""

import json
import os
from contextlib import closing
from types import SimpleNamespace

import pytest
import yaml
from fastapi.testclient import TestClient

from airflow_lineage_mapping.config import load_config
from airflow_lineage_mapping.delivery.failures import Refused, Retry
from airflow_lineage_mapping.delivery.queue.recorder import DeliveryRecorder
from airflow_lineage_mapping.event.access import encode
from airflow_lineage_mapping.relay import control
from airflow_lineage_mapping.relay.relay_lock import RelayLock
from airflow_lineage_mapping.settings import Settings
from airflow_lineage_mapping.spool.directory import Spool
from airflow_lineage_mapping.spool.log_fallback import to_log_lines
from airflow_lineage_mapping.store.queues import outbox
from airflow_lineage_mapping.web import reloading_hub
from tests.delivery.rig import Rig, runs
from tests.support.events import dataset, run_event

CATALOG = {"type": "http", "url": "http://catalog.invalid/"}


class Scene(Rig):
    """Two events wait. Nothing is sent: the test says what the relay has found."""

    def __init__(self, folder):
        super().__init__(folder, a=CATALOG)
        self.spool = Spool(self.config.state_dir)
        self.spool.create()
        self.lock = RelayLock.acquire(self.config.state_dir)
        self.add(*runs(1))

    def relay_says(self, **news):
        control.publish(self.config.state_dir, control.RelayReport(**news))

    def catalog_says(self, failure):
        recorder = DeliveryRecorder(self.store, "a", None)
        recorder.note_failure(failure)
        recorder.save([], {1: failure.reason} if isinstance(failure, Refused) else {})

    def stop_relay(self):
        self.lock = self.lock and self.lock.close()


@pytest.fixture
def scene(tmp_path):
    with Scene(tmp_path) as made:
        yield made
        made.stop_relay()


@pytest.fixture
def client(scene, monkeypatch):
    monkeypatch.setattr(reloading_hub, "_FILE_SETTLES", 0)
    settings = Settings(scene.file)
    with closing(reloading_hub.ReloadingHub(settings, load_config(settings), "127.0.0.1")) as app:
        yield TestClient(app, base_url="http://localhost")


SCENES = {
    "events on their way": (lambda s: None, "sending", True),
    "a catalog that is down": (lambda s: s.catalog_says(Retry("HTTP 503")), "failing", False),
    "a slow catalog after a refusal": (lambda s: s.catalog_says(Refused("422")), "sending", False),
    "an old error and no relay": (
        lambda s: (s.catalog_says(Retry("HTTP 503")), s.stop_relay()),
        "stopped",
        False,
    ),
    "a processor that keeps dying": (
        lambda s: (s.spool.write(b"{}"), s.relay_says(last_error="It ended with status -9.")),
        "blocked",
        False,
    ),
    "results that cannot be recorded": (
        lambda s: s.relay_says(delivery_error="disk I/O error"),
        "blocked",
        False,
    ),
    "events in task logs": (lambda s: s.spool.count_logged(118), "sending", False),
    "a damaged spool file": (lambda s: s.spool.set_aside("x", "why", b""), "sending", False),
}


@pytest.mark.parametrize(("happen", "state", "healthy"), SCENES.values(), ids=SCENES)
def test_every_face_gives_the_same_account(scene, client, cli, happen, state, healthy):
    happen(scene)

    status, api = cli("--config", scene.file, "status", "--json"), client.get("/api/v1/delivery")

    (row,), (destination,) = json.loads(status.out), api.json()["destinations"]
    assert (row["state"], row["healthy"], status.code) == (state, healthy, int(not healthy))
    assert (destination["state"], api.json()["healthy"]) == (state, healthy)
    assert row["problems"] == api.json()["problems"] + destination["problems"]
    assert client.get("/health").json() == {"status": "ok" if healthy else "unhealthy"}
    metrics = client.get("/metrics").text.splitlines()
    assert f"lineage_mapping_healthy {healthy:d}" in metrics
    assert (
        f'lineage_mapping_destination_failing{{destination="a"}} {state == "failing":d}' in metrics
    )


def test_a_full_disk_is_unhealthy_though_nothing_can_be_written(scene, client, cli, monkeypatch):
    full = SimpleNamespace(f_files=9, f_favail=9, f_blocks=9, f_bfree=0, f_bavail=0, f_frsize=4096)
    monkeypatch.setattr(os, "statvfs", lambda _: full)

    status = cli("--config", scene.file, "status")

    assert (status.code, "is full" in status.out) == (1, True)
    assert client.get("/health").status_code == 503


def test_received_events_that_a_hung_relay_leaves_unprocessed_become_late(scene, client, cli):
    with scene.store.write() as connection:
        connection.execute(outbox.outbox.delete())
    client.post("/api/v1/lineage", content=encode(run_event()))

    (row,) = json.loads(cli("--config", scene.file, "status", "--json", "--max-age", "1ms").out)

    assert (row["state"], row["unprocessed"], row["healthy"]) == ("late", 1, False)


@pytest.mark.parametrize("record", ["WARNING - %s", '{"event": "%s"}'], ids=["text", "JSON"])
def test_events_in_task_logs_are_reported_until_they_are_imported(scene, cli, tmp_path, record):
    scene.spool.count_logged(1)
    assert "could not take: 1." in cli("--config", scene.file, "status").out
    [line] = to_log_lines(encode(run_event("logged")))
    (log := tmp_path / "attempt=1.log").write_text(record % line)

    cli("--config", scene.file, "import", log)

    assert cli("--config", scene.file, "status").code == 0


def test_a_refused_event_is_named_and_a_discarded_one_is_not_shown_as_delivered(scene, client, cli):
    scene.catalog_says(Refused("HTTP 422"))
    (destination,) = client.get("/api/v1/delivery").json()["destinations"]
    assert destination["refused"] == [
        {"id": 1, "job_name": "job0", "type": "START", "reason": "HTTP 422"}
    ]

    cli("--config", scene.file, "replay", "--set-aside", "--discard")
    discarded = [{"destination": "a", "reason": "HTTP 422"}]
    assert client.get("/api/v1/events/1").json()["discarded"] == discarded

    cli("--config", scene.file, "replay", "--destination", "a")
    assert client.get("/api/v1/events/1").json()["discarded"] == []


def change(scene, **keys):
    scene.file.write_text(json.dumps(json.loads(scene.file.read_text()) | keys))


def test_the_hub_follows_its_file(scene, client):
    scene.add(run_event(inputs=[dataset("dw.public.orders", namespace="postgres://eu:5432")]))

    def get(path, token):
        return client.get(f"/api/v1/{path}", headers={"Authorization": f"Bearer {token}"})

    change(scene, hub={"token": "old"})
    (unmapped,) = (one for one in get("unmapped", "old").json()["unmapped"] if "eu" in one["yaml"])
    change(
        scene,
        hub={"token": "new"},
        destinations={"a": CATALOG, "b": CATALOG},
        **yaml.safe_load(unmapped["yaml"]),
    )

    assert get("delivery", "old").status_code == 401
    assert [one["state"] for one in get("delivery", "new").json()["destinations"]] == [
        "sending",
        "ok",
    ]
    assert "postgres://eu" not in get("unmapped", "new").text


@pytest.mark.parametrize("text", ["", "hub: [", "state_dir: state"])
def test_a_hub_that_others_can_reach_never_loses_its_token(scene, monkeypatch, text):
    monkeypatch.setattr(reloading_hub, "_FILE_SETTLES", 0)
    change(scene, hub={"token": (token := "a-token-for-the-tests")})
    settings = Settings(scene.file)
    with closing(reloading_hub.ReloadingHub(settings, load_config(settings), "hub")) as app:
        client = TestClient(app)
        scene.file.write_text(text)

        assert client.post("/api/v1/lineage/batch", content=b"[]").status_code == 401
        bearer = {"Authorization": f"Bearer {token}"}
        assert (
            client.post("/api/v1/lineage/batch", content=b"[]", headers=bearer).status_code == 200
        )
        assert client.get("/health").json() == {"status": "unhealthy"}
