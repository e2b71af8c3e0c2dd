"""Where and how a task runs: each test starts an Airflow of its own."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import pytest

from airflow_lineage_mapping.event.access import encode, job_type, run_id
from airflow_lineage_mapping.provider.configured import TRANSPORT_TYPE
from airflow_lineage_mapping.spool.directory import Spool
from airflow_lineage_mapping.spool.log_fallback import MARKER
from demo.local_airflow import (
    AIRFLOW_3,
    AIRFLOW_VERSION,
    end_processes,
    free_port,
    is_listening,
    read_events,
)
from tests.scheduler.conftest import with_password
from tests.scheduler.reading import (
    DAGS,
    PROVIDER,
    ancestors,
    connection,
    edges,
    last_of,
    neighbours,
    of_job,
    task_logs,
)
from tests.support.catalog import HANG, Catalog
from tests.support.events import run_event
from tests.support.services import require, wait_for

pytestmark = [pytest.mark.scheduler, pytest.mark.extended]

COPIED = ["b.x <- a.x IDENTITY"]


@pytest.mark.skipif(AIRFLOW_VERSION < (3, 4), reason="this Airflow has no loops")
def test_every_pass_of_a_loop_counts(launch):
    airflow = launch()
    airflow.start_scheduler()
    assert airflow.run("looping") == {"looping": "success"}
    airflow.finished_events()
    sources = json.loads(airflow.lineage_mapping("upstream", "total", "--json").stdout)
    assert sorted(one["name"] for one in sources) == ["main.part1", "main.part2"]


def test_in_a_thread_and_after_deferring(launch):
    airflow = launch(env={"AIRFLOW__OPENLINEAGE__EXECUTE_IN_THREAD": "true"})
    airflow.start_scheduler()
    airflow.start("triggerer", "triggerer", "--skip-serve-logs")
    assert airflow.run("deferring") == {"deferring": "success"}
    events = airflow.finished_events()

    assert edges(last_of(events, "deferring.copy"), "main.") == COPIED
    waits = of_job(events, "deferring.wait")
    assert (waits[0]["eventType"], waits[-1]["eventType"]) == ("START", "COMPLETE")
    assert {(run_id(one), *neighbours(one, "downstream")) for one in waits} == {
        (run_id(waits[0]), "copy")
    }
    runs = json.loads(airflow.lineage_mapping("runs", "--task", "wait", "--json").stdout)
    assert [run["status"] for run in runs if run["kind"] == "TASK"] == ["success"]


def test_a_trigger_that_leaves_only_an_xcom_is_the_parent(launch):
    airflow = launch(DAGS / "slow_trigger.py")
    airflow.start_scheduler()
    assert airflow.run("slow_trigger")["slow_trigger"] == "success"
    events = of_job(airflow.finished_events(), "one_copy")
    assert list(map(ancestors, events)) == [("slow_trigger.start", "slow_trigger")] * 2


def test_dags_test_keeps_each_tasks_sql_to_itself(launch):
    airflow = launch()
    airflow.commands(["dags", "test", "two_workers"])
    assert airflow.lineage_mapping("drain").returncode == 0
    events = read_events(airflow.home / "lineage/events.jsonl")

    assert edges(last_of(events, "two_workers.first"), "main.") == COPIED
    assert edges(last_of(events, "two_workers.second"), "main.") == ["c.x <- b.x IDENTITY"]
    assert [event["job"]["name"] for event in events if job_type(event) == "QUERY"] == []


def test_a_broken_configuration_fails_no_task_and_loses_no_event(launch):
    airflow = launch(transport={"config": "lineage.yaml"})
    config = airflow.home / "lineage.yaml"
    config.write_text("retention: 30d\nrulez: []\n")
    airflow.start_scheduler()
    assert airflow.run("one_copy") == {"one_copy": "success"}

    wait_for(lambda: "lineage.yaml:2:" in task_logs(airflow), "the reason in the task's log")
    assert Spool(airflow.home / "lineage").backlog().count >= 3
    assert read_events(airflow.home / "lineage/events.jsonl") == []

    config.write_text("retention: 30d\nrules: []\n")
    assert edges(last_of(airflow.finished_events(), "one_copy.copy"), "main.") == COPIED


def test_a_scheduler_delivers_what_was_pending_when_its_host_went_down(launch):
    airflow = launch()
    Spool(airflow.home / "lineage").write(encode(run_event("left_over")))
    airflow.start("scheduler", "scheduler", "--skip-serve-logs")
    delivered = airflow.home / "lineage/events.jsonl"
    airflow.wait_until(lambda: of_job(read_events(delivered), "left_over"), "the event")


def on_disposable_host(launch, catalog, **settings):
    transport = {"destinations": {"catalog": {"type": "http", "url": catalog.url}}, **settings}
    env = {"AIRFLOW_IS_EXECUTOR_CONTAINER": "true", "AIRFLOW__CORE__TASK_SUCCESS_OVERTIME": "12"}
    airflow = launch(transport=transport, env=env)
    airflow.start_scheduler()
    assert airflow.run("one_copy") == {"one_copy": "success"}
    log = airflow.home / "scheduler.log"
    airflow.wait_until(lambda: "TaskInstance Finished" in log.read_text(), "the task's process")
    airflow.stop()
    return airflow


def test_a_disposable_host_waits_for_a_slow_catalog(launch):
    with Catalog(delay=2) as catalog:
        airflow = on_disposable_host(launch, catalog)
        assert edges(last_of(catalog.events, "one_copy.copy"), "main.") == COPIED
    assert MARKER not in task_logs(airflow)


def test_a_disposable_host_leaves_undelivered_events_in_the_tasks_log(launch, cli, tmp_path):
    # Airflow 3 ends the process after 12 seconds here, so the default 30 must be cut short.
    with Catalog(HANG) as catalog:
        airflow = on_disposable_host(launch, catalog, **({} if AIRFLOW_3 else {"flush_timeout": 8}))

    elsewhere = tmp_path / "lineage.yaml"
    elsewhere.write_text("state_dir: elsewhere\nrelay: {autostart: false}\n")
    [log] = airflow.home.glob("logs/dag_id=one_copy/**/attempt=1.log")
    assert cli("--config", elsewhere, "import", log).code == 0
    assert cli("--config", elsewhere, "drain").code == 0
    events = read_events(tmp_path / "elsewhere/events.jsonl")
    assert [event["eventType"] for event in of_job(events, "one_copy.copy")] == [
        "START",
        "COMPLETE",
    ]
    assert edges(last_of(events, "one_copy.copy"), "main.") == COPIED


# Airflow 2 has sudo run plain `airflow`, and sudo looks for it only in the system's folders.
SUDO = """#!/bin/bash
exec {sudo} "${{@/#airflow/{airflow}}}"
"""


@pytest.fixture
def open_folder():
    """Another user cannot enter pytest's folders."""
    if os.geteuid() != 0:
        pytest.skip("only root can become another user without a password")
    sudo = require(shutil.which("sudo"), "sudo")
    probe = [sudo, "-u", "nobody", sys.executable, "-c", "import airflow_lineage_mapping"]
    if subprocess.run(probe).returncode:
        pytest.skip("this environment is closed to other users")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        wrapper = Path(folder, "sudo")
        wrapper.write_text(
            SUDO.format(sudo=sudo, airflow=Path(sys.executable).with_name("airflow"))
        )
        wrapper.chmod(0o755)
        yield Path(folder)


def test_run_as_user_writes_to_the_spool_and_never_owns_the_relay(open_folder, postgres, launch):
    airflow = launch(
        home=open_folder,
        database_url=with_password(postgres.create_database(), "unused"),
        env={
            "AIRFLOW__LOGGING__FILE_TASK_HANDLER_NEW_FOLDER_PERMISSIONS": "0o777",
            "AIRFLOW__LOGGING__FILE_TASK_HANDLER_NEW_FILE_PERMISSIONS": "0o666",
            "PATH": f"{open_folder}{os.pathsep}{os.environ['PATH']}",
        },
    )
    for shared in [open_folder / "scratch", open_folder / "logs", *open_folder.glob("logs/**/")]:
        shared.chmod(0o777)
    airflow.start_scheduler()
    assert airflow.run("as_nobody", timeout=240) == {"as_nobody": "success"}, task_logs(airflow)

    assert edges(last_of(airflow.finished_events(), "as_nobody.copy"), "main.") == COPIED
    assert (open_folder / "scratch/scratch.db").owner() == "nobody"
    assert {path.owner() for path in open_folder.glob("lineage/**/*")} == {"root"}


@pytest.mark.skipif(PROVIDER < (2, 5), reason="its client's composite always sends to all")
def test_spark_is_given_the_http_transport_of_a_composite(launch):
    with Catalog() as hub:
        url = f"http://127.0.0.1:{hub.port}"
        transports = [{"type": TRANSPORT_TYPE}, {"type": "http", "name": "hub", "url": url}]
        airflow = launch(
            transport={"type": "composite", "continue_on_success": False, "transports": transports}
        )
        airflow.start_scheduler()
        assert airflow.run("spark_job", "one_copy") == dict.fromkeys(
            ("spark_job", "one_copy"), "success"
        )
        events = airflow.finished_events()

    injected = json.loads((airflow.home / "spark.json").read_text())
    assert injected["spark.openlineage.transport.transports.hub.url"] == url
    assert edges(last_of(events, "one_copy.copy"), "main.") == COPIED
    assert hub.requests == []


@pytest.fixture
def background(tmp_path):
    """Start a server that will listen on a port, and end it with the test."""
    with ExitStack() as stack:

        def start(port, *command, **options):
            server = stack.enter_context(
                subprocess.Popen(map(str, command), cwd=tmp_path, **options)
            )
            stack.callback(end_processes, [server.pid])
            wait_for(lambda: is_listening(port), command[0])

        yield start


@pytest.mark.skipif(not find_spec("celery"), reason="Celery is not in this environment")
def test_two_celery_workers_forward_to_a_hub(background, postgres, launch, tmp_path):
    redis, hub, token = free_port(), free_port(), "hub-token-2718-2818-2845"
    server = require(shutil.which("redis-server"), "Redis")
    background(redis, server, "--port", redis, "--bind", "127.0.0.1", "--save", "")
    hub_settings = {"state_dir": "hub", "hub": {"token": token}}
    hub_settings["store_url"] = postgres.create_database()
    (tmp_path / "hub.yaml").write_text(json.dumps(hub_settings))
    command = [sys.executable, "-m", "airflow_lineage_mapping.cli", "--config", "hub.yaml"]
    background(hub, *command, "serve", "--port", hub)

    forward_to = {"url": f"http://127.0.0.1:{hub}/api/v1/lineage", "auth": {"conn_id": "hub"}}
    airflow = launch(
        database_url=with_password(postgres.create_database(), "unused"),
        transport={"state_dir": "${HOST:-scheduler}", "forward_to": forward_to},
        env={
            "AIRFLOW__CORE__EXECUTOR": "CeleryExecutor",
            "AIRFLOW__CELERY__BROKER_URL": f"redis://127.0.0.1:{redis}/0",
            "AIRFLOW__CELERY__RESULT_BACKEND": f"redis://127.0.0.1:{redis}/1",
            "AIRFLOW__CELERY__SYNC_PARALLELISM": "1",
        },
    )
    key = connection(conn_type="http", password=token)
    airflow.commands(["connections", "add", "hub", "--conn-json", key])
    airflow.start_scheduler()
    for name in ("one", "two"):
        options = ["-q", name, "-H", name, "-c", "1", "--pid", f"{name}.pid", "--skip-serve-logs"]
        airflow.start(name, "celery", "worker", *options, env={"HOST": name})
    assert airflow.run("two_workers") == {"two_workers": "success"}
    at_hub = partial(read_events, tmp_path / "hub/events.jsonl")
    # Each host has its own relay, so the DAG's end can arrive before a task's start.
    for task in ("two_workers.first", "two_workers.second"):
        airflow.wait_until(lambda task=task: of_job(at_hub(), task), task)
    events = airflow.finished_events(at_hub)

    assert edges(last_of(events, "two_workers.first"), "main.") == COPIED
    assert edges(last_of(events, "two_workers.second"), "main.") == ["c.x <- b.x IDENTITY"]
    hosts = sorted(spool.parent.name for spool in airflow.home.glob("*/spool"))
    assert hosts == ["one", "scheduler", "two"]
    kept = [path for host in hosts for path in (airflow.home / host).rglob("*") if path.is_file()]
    assert [path for path in kept if token.encode() in path.read_bytes()] == []
