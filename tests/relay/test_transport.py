import copy
import datetime
import json
import os
import signal
import stat
import subprocess
import uuid

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openlineage.client import OpenLineageClient, event_v2, facet_v2
from openlineage.client.serde import Serde

from airflow_lineage_mapping.event.serialize import serialize
from airflow_lineage_mapping.relay.relay_lock import RelayLock
from airflow_lineage_mapping.relay.service import Mode, Relay
from airflow_lineage_mapping.settings import Settings
from tests.relay.runs import assert_all_arrive, emitter, numbered
from tests.support.events import PRODUCER, found_in_log, read_events, run_event
from tests.support.relay import stop_relay
from tests.support.services import wait_for

TRANSPORT = "airflow_lineage_mapping.transport.MappingTransport"
COMMON = {"eventTime": "2027-01-02T10:00:00+00:00", "producer": PRODUCER}


def client_events():
    schema = facet_v2.schema_dataset
    fields = [schema.SchemaDatasetFacetFields("id", "int")]
    orders = ("postgres://dw:5432", "dw.public.orders")
    job = event_v2.Job("airflow", "shop.load")
    return [
        event_v2.RunEvent(
            **COMMON,
            eventType=event_v2.RunState.START,
            run=event_v2.Run(str(uuid.uuid4())),
            job=job,
            inputs=[event_v2.InputDataset(*orders, {"schema": schema.SchemaDatasetFacet(fields)})],
        ),
        event_v2.JobEvent(**COMMON, job=job),
        event_v2.DatasetEvent(**COMMON, dataset=event_v2.Dataset(*orders)),
    ]


def test_the_type_alone_delivers_every_kind_of_event(airflow_home, spec):
    client = OpenLineageClient(config={"transport": {"type": TRANSPORT}})
    for event in client_events():
        client.emit(event)
    output = airflow_home / "lineage" / "events.jsonl"
    wait_for(lambda: len(read_events(output)) == 3)
    stop_relay(output.parent)
    kinds = {event["schemaURL"].rpartition("/")[2] for event in read_events(output)}
    assert kinds == {"RunEvent", "JobEvent", "DatasetEvent"}
    for event in read_events(output):
        spec.check(event)
    readable = [p for p in output.parent.rglob("*") if p.stat().st_mode & 0o044]
    assert readable == []
    assert stat.S_IMODE(output.parent.stat().st_mode) == 0o711


def test_events_come_out_as_the_clients_serializer_writes_them():
    for event in client_events():
        assert serialize(event) == json.loads(Serde.to_json(event))


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
)


@given(st.dictionaries(st.text(), JSON))
def test_any_facet_comes_out_as_the_clients_serializer_writes_it(body):
    assert serialize(body) == json.loads(Serde.to_json(body))


def test_odd_values_cost_no_event_and_the_callers_event_is_untouched(make_host):
    host = make_host(relay={"autostart": False})
    odd = {
        "id": uuid.UUID(int=0),
        "day": datetime.date(2027, 1, 2),
        "half": "caf\udce9",
        "nan": float("nan"),
        "span": datetime.timedelta(1),
        7: 2**70,
    }
    event = run_event(
        run_facets={"odd": odd}, job_facets={"sql": {"query": "-- s3://a:hunter22@b"}}
    )
    sql = copy.deepcopy(event["job"])
    host.emit(event)
    (spooled,) = map(json.loads, host.spool.bodies())
    assert spooled["run"]["facets"]["odd"].items() >= {
        ("id", "00000000-0000-0000-0000-000000000000"),
        ("day", "2027-01-02"),
        ("half", "caf?"),
        ("nan", None),
        ("span", "<<non-serializable: timedelta>>"),
        ("7", 2**70),
    }
    assert "hunter22" not in json.dumps(spooled)
    assert event["job"] == sql


def test_emitting_loads_nothing_heavy(host):
    heavy = "{'sqlglot', 'sqlalchemy', 'pydantic', 'airflow', 'typer'}"
    check = f"assert not {heavy} & set(sys.modules)"
    assert emitter(host, numbered(1, 1), then=check).wait() == 0


def test_the_relay_is_detached_and_nothing_is_left_behind(host, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CTX_TASK_ID", "load")
    me = psutil.Process()
    before = me.num_fds(), me.children()
    host.emit(*numbered(1, 3))
    assert (me.num_fds(), me.children()) == before
    assert os.getsid(host.relay().pid) != os.getsid(0)
    assert "AIRFLOW_CTX_TASK_ID" not in host.relay().environ()


def test_an_emitter_killed_just_after_emit_loses_nothing(host):
    events = numbered(1, 1)
    killed = emitter(host, events, then="import os; os.killpg(0, 9)", start_new_session=True)
    assert killed.wait() == -signal.SIGKILL
    assert_all_arrive(events, host.written)


def test_eight_writers_at_once_share_one_relay(host):
    batches = [numbered(2, 25, label=f"writer{n}_") for n in range(8)]
    writers = [emitter(host, batch) for batch in batches]
    assert [writer.wait() for writer in writers] == [0] * 8
    assert_all_arrive([event for batch in batches for event in batch], host.written)
    assert len(host.written()) == 400
    assert (host.state_dir / "relay.log").read_text().count(" started ") == 1


def test_an_event_that_the_disk_cannot_take_goes_to_the_log(host):
    no_room = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    events = numbered(1, 1)
    process = emitter(host, events, before=no_room, stderr=subprocess.PIPE)
    logged = found_in_log(process.communicate()[1].decode().splitlines())
    assert (process.returncode, list(map(json.loads, logged))) == (0, events)
    assert list(host.spool.folder.iterdir()) == []


STATE_DIRS = {
    "relative to the file": ("state_dir: here\n", "here"),
    "with a variable": ("state_dir: ${PLACE}/x\n", "there/x"),
    "with a variable's default": ("state_dir: ${NOWHERE:-spare}\n", "spare"),
    "saved on Windows": ("\ufeffstate_dir: 'here'  # ours\r\nrules: []\r\n", "here"),
    "on the next line": ("state_dir:\n  here\nrules: []\n", "here"),
    "in a file that is broken elsewhere": ("rules: [oops\nstate_dir: here\n", "here"),
    "in JSON": ('{"state_dir": "here"}', "here"),
    "by an alias": ("store_url: &it here\nstate_dir: *it\n", "here"),
    "only in a comment": ("# state_dir: here\n", "airflow/lineage"),
    "with a variable that is not set": ("state_dir: ${NOWHERE}\n", "airflow/lineage"),
}


@pytest.mark.parametrize(("text", "expected"), STATE_DIRS.values(), ids=STATE_DIRS)
def test_state_dir(tmp_path, monkeypatch, text, expected):
    monkeypatch.setenv("PLACE", "there")
    (tmp_path / "lineage.yaml").write_text(text)
    assert Settings(tmp_path / "lineage.yaml").state_dir == tmp_path / expected


def test_connections_are_found_beside_unquoted_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("HOST", "catalog")
    (tmp_path / "lineage.yaml").write_text(
        "destinations:\n"
        "  a: {type: http, url: 'https://${HOST}/x', auth: {conn_id: one}}\n"
        "  b: {type: http, url: 'https://b', auth: {key: ${KEY}}}\n"
    )
    assert list(Settings(tmp_path / "lineage.yaml").connections()) == [("one", "https://catalog/x")]


def test_the_task_syncs_an_event_only_when_no_relay_can(make_host, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", synced.append)
    host = make_host(relay={"autostart": False})
    host.transport().emit(run_event("shop.alone"))
    assert len(synced) == 1

    lock = RelayLock.acquire(host.state_dir)
    host.transport().emit(run_event("shop.relayed"))
    assert len(synced) == 1
    [request] = [message for message in lock.pipe.messages() if "sync" in message]
    assert b"shop.relayed" in (host.spool.folder / request["sync"]).read_bytes()
    Relay(lock, Settings(host.file), Mode.FOREGROUND)._hear(request)
    assert len(synced) == 2
    lock.close()
    # Both files, should they still wait a moment later, and their folder.
    wait_for(lambda: len(synced) == 5)


def test_with_no_relay_every_event_of_a_burst_is_synced(make_host, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", synced.append)
    make_host(relay={"autostart": False}).emit(*numbered(1, 9))
    assert len(synced) == 9


def test_other_users_can_reach_the_spool_if_a_command_made_the_state_directory(host, cli):
    host.configure(relay={"autostart": False})
    (host.folder / "event.json").write_text(json.dumps(run_event()))
    assert cli("--config", host.file, "import", host.folder / "event.json").code == 0
    assert stat.S_IMODE(host.state_dir.stat().st_mode) == 0o711
    open_to_others = [file for file in host.state_dir.iterdir() if file.stat().st_mode & 0o077]
    assert open_to_others == [host.spool.folder]
