import json

import pytest

from airflow_lineage_mapping.provider.relay_calls import flush
from airflow_lineage_mapping.settings import Settings
from tests.relay.runs import numbered, steps_by_run, to
from tests.support.events import found_in_log


def flushed(host, caplog, limit=None):
    caplog.clear()
    flush(Settings(host.file), limit)
    assert "could not" not in caplog.text
    return [json.loads(body) for body in found_in_log(caplog.messages)]


def test_the_task_waits_until_the_catalog_has_everything(make_host, catalog, caplog):
    host = make_host(destinations=to(catalog))
    host.emit(*(events := numbered(2, 2)))
    assert flushed(host, caplog) == []
    assert steps_by_run(catalog.events) == steps_by_run(events)


NOT_DELIVERED = {
    "the catalog is down": lambda catalog: {"destinations": to(catalog)},
    "the hub is down": lambda catalog: {"forward_to": {"url": catalog.url}},
    "there is only a local file": lambda catalog: {},
    "the configuration is broken": lambda catalog: {"rulez": []},
}


@pytest.mark.extended
@pytest.mark.parametrize("config", NOT_DELIVERED.values(), ids=NOT_DELIVERED)
def test_what_is_left_goes_to_the_log_once(make_host, catalog, caplog, config):
    catalog.answer = 503
    host = make_host(**config(catalog))
    host.emit(*(events := numbered(2, 2)))
    assert flushed(host, caplog, limit=2) == events
    assert flushed(host, caplog) == []


def test_import_reads_the_log_back(make_host, catalog, caplog, cli, tmp_path):
    host = make_host(rulez=[])
    host.emit(*(events := numbered(2, 2)))
    flushed(host, caplog)
    (tmp_path / "attempt=1.log").write_text(caplog.text)
    elsewhere = make_host("elsewhere", destinations=to(catalog))
    assert cli("--config", elsewhere.file, "import", tmp_path / "attempt=1.log").code == 0
    assert steps_by_run(catalog.wait_for(4)) == steps_by_run(events)


def test_a_worker_waits_out_an_outage_once_and_logs_each_event_once(make_host, catalog, caplog):
    catalog.answer = 503
    host = make_host(forward_to={"url": catalog.url}, flush_timeout="1d")
    first, second = numbered(1, 2)
    host.emit(first)
    assert flushed(host, caplog, limit=0) == [first]
    host.emit(second)
    assert flushed(host, caplog) == [second]


def test_a_task_that_runs_as_another_user_logs_its_events(make_host, caplog, monkeypatch):
    host = make_host(disposable=True)
    host.spool.create()
    monkeypatch.setattr("os.geteuid", lambda: 65534)
    host.emit(*(events := numbered(1, 2)))
    assert [json.loads(body) for body in found_in_log(caplog.messages)] == events
