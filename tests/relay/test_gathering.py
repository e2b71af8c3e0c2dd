"""The relay lets events gather before it has them processed. Its clock is the test's."""

import time
from types import SimpleNamespace

import pytest

from airflow_lineage_mapping.config import load_config
from airflow_lineage_mapping.delivery.senders.handed_secrets import Credentials
from airflow_lineage_mapping.relay import local
from airflow_lineage_mapping.relay.child import ProcessorChild
from airflow_lineage_mapping.settings import Settings


@pytest.fixture
def is_processing_after_poke(host, monkeypatch):
    clock = SimpleNamespace(time=time.time)
    monkeypatch.setattr(local, "time", clock)
    host.spool.create()
    settings = Settings(host.file)
    child = ProcessorChild(settings, host.state_dir)
    work = local.LocalWork(settings, load_config(settings), Credentials(), child)

    def poke(at):
        clock.monotonic = lambda: at
        work.advance(poked=True)
        return child.busy

    yield poke
    work.stop()


def test_an_event_waits_for_its_task_to_exit_and_later_ones_do_not_put_it_off(
    is_processing_after_poke,
):
    assert not is_processing_after_poke(at=100.0)
    assert not is_processing_after_poke(at=100.09)
    assert is_processing_after_poke(at=100.11)
