import subprocess
import urllib.request
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from airflow_lineage_mapping.event.access import encode
from tests.relay.runs import assert_all_arrive, numbered, to
from tests.support.relay import is_alive
from tests.support.services import Postgres, free_port, wait_for

TOKEN = "a-token-for-the-tests"


class Hub:
    def __init__(self, host):
        self.host, self.port = host, free_port()
        self.endpoint = {
            "url": f"http://127.0.0.1:{self.port}/api/v1/lineage",
            "auth": {"key": TOKEN},
        }
        self.process = None

    def start(self):
        self.process = subprocess.Popen(self.host.command("serve", "--port", str(self.port)))
        wait_for(lambda: self.post([]), "the hub to listen")
        return self

    def post(self, events):
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
        request = urllib.request.Request(f"{self.endpoint['url']}/batch", encode(events), headers)
        with suppress(OSError), urllib.request.urlopen(request, timeout=30):
            return True
        return False

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait()


@pytest.fixture
def make_hub(make_host, catalog):
    with ExitStack() as stack:

        def make(name="hub", **config):
            hub = Hub(make_host(name, destinations=to(catalog), hub={"token": TOKEN}, **config))
            stack.callback(hub.stop)
            return hub

        yield make


def test_a_hubs_own_export_is_not_sent_again_through_a_worker(make_host, make_hub, catalog, cli):
    hub = make_hub().start()
    worker, events = make_host("worker", forward_to=hub.endpoint), numbered(1, 2)
    worker.emit(*events)
    assert_all_arrive(events, lambda: catalog.events)
    file = worker.folder / "export.zip"
    cli("--config", hub.host.file, "export", "--output", file)

    assert "2 queued" in cli("--config", worker.file, "import", file).out
    assert [cli("--config", host.file, "drain").code for host in (worker, hub.host)] == [0, 0]

    assert len(catalog.events) == 2


def test_workers_keep_events_until_the_hub_is_up_and_stay_light(make_host, make_hub, catalog):
    hub = make_hub()
    workers = [make_host(f"worker{n}", forward_to=hub.endpoint) for n in range(2)]
    batches = [numbered(3, 10, f"worker{n}_") for n in range(2)]
    workers[0].spool.write(b'{"not": "an event"}')
    workers[0].spool.write(b'{"cut sh')
    for worker, batch in zip(workers, batches, strict=True):
        worker.emit(*batch)
    wait_for(lambda: workers[0].report().last_error)
    hub.start()
    assert_all_arrive(batches[0] + batches[1], lambda: catalog.events)
    assert workers[0].spool.backlog().damaged == 2
    relay = workers[0].relay()
    libraries = {part for region in relay.memory_maps() for part in Path(region.path).parts}
    assert "pydantic_core" in libraries
    assert not {"sqlalchemy", "sqlglot"} & libraries
    assert relay.children() == []


@pytest.mark.extended
def test_a_restart_of_postgresql_loses_nothing(make_host, make_hub, catalog):
    server = Postgres()
    try:
        catalog.delay = 0.02
        hub = make_hub(store_url=server.create_database()).start()
        worker = make_host(forward_to=hub.endpoint)
        events = numbered(4, 50)
        worker.emit(*events[:100])
        catalog.wait_for(10)
        server.stop()
        worker.emit(*events[100:])
        wait_for(lambda: worker.report().last_error)
        server.start()
        assert_all_arrive(events, lambda: catalog.events)
        assert hub.host.spool.backlog().damaged == worker.spool.backlog().damaged == 0
        hub.stop()
    finally:
        server.remove()


@pytest.mark.extended
def test_when_the_delivering_hub_is_killed_the_other_carries_on(make_hub, catalog, postgres):
    url = postgres.create_database()
    catalog.delay = 0.03
    events = numbered(4, 40)
    first = make_hub("first", store_url=url).start()
    assert first.post(events[:4])
    catalog.wait_for(4)
    second = make_hub("second", store_url=url).start()
    assert second.post(events[4:60])
    assert first.post(events[60:120])
    catalog.wait_for(20)
    relay = first.host.relay()
    first.process.kill()
    relay.kill()
    wait_for(lambda: not is_alive(relay))
    assert len(catalog.accepted) < 120
    assert second.post(events[100:])
    assert_all_arrive(events, lambda: catalog.events)
    # Only what was in flight at the kill may come twice.
    assert len(catalog.accepted) < len(events) + 40
