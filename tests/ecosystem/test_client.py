"""The real OpenLineage client, sending to a hub that runs as a process of its own."""

import json
from datetime import UTC, datetime

import pytest
import requests
from openlineage.client import OpenLineageClient
from openlineage.client.event_v2 import (
    DatasetEvent,
    InputDataset,
    Job,
    JobEvent,
    OutputDataset,
    Run,
    RunEvent,
    RunState,
    StaticDataset,
)
from openlineage.client.facet_v2 import sql_job
from openlineage.client.uuid import generate_new_uuid

from tests.ecosystem.tools import serving
from tests.support.events import WAREHOUSE
from tests.support.relay import Host
from tests.support.services import free_port, wait_for

pytestmark = pytest.mark.extended

TOKEN = "a-token-for-this-test-only"


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    host, port = Host(tmp_path_factory.mktemp("hub"), hub={"token": TOKEN}), free_port()
    with serving(host.command("serve", "--port", port), port, host.folder / "serve.log") as url:
        host.url = url
        yield host


def client_of(hub, key=TOKEN, **transport):
    auth = {"type": "api_key", "apiKey": key}
    return OpenLineageClient(
        config={"transport": {"type": "http", "url": hub.url, "auth": auth, **transport}}
    )


def events_of(name):
    """A run, a job and a dataset event, each with that name."""
    now = datetime.now(UTC).isoformat()
    query = f"INSERT INTO public.{name} (gross) SELECT net + tax FROM public.orders"
    load = {
        "eventTime": now,
        "job": Job("scripts", name, {"sql": sql_job.SQLJobFacet(query)}),
        "inputs": [InputDataset(WAREHOUSE, "shop.public.orders")],
        "outputs": [OutputDataset(WAREHOUSE, f"shop.public.{name}")],
    }
    run = Run(str(generate_new_uuid()))
    return [
        RunEvent(eventType=RunState.START, run=run, **load),
        RunEvent(eventType=RunState.COMPLETE, run=run, **load),
        JobEvent(**load),
        DatasetEvent(eventTime=now, dataset=StaticDataset(WAREHOUSE, f"shop.public.{name}")),
    ]


TRANSPORTS = {"plain": {}, "gzipped": {"compression": "gzip"}, "queued": {"type": "async_http"}}


@pytest.mark.parametrize("name", TRANSPORTS)
def test_every_kind_of_event_arrives_and_is_enriched(hub, spec, name):
    before = len(hub.written())
    client = client_of(hub, **TRANSPORTS[name])
    for event in events_of(name):
        client.emit(event)
    assert client.close(30)
    wait_for(lambda: len(hub.written()) == before + 4, "four more events")

    for event in hub.written()[before:]:
        spec.check(event)
    rows = json.loads(hub.run("upstream", name, "--column", "gross", "--json").stdout)
    assert {row["column"] for row in rows} == {"net", "tax"}


def test_a_wrong_token_is_an_error_that_the_client_raises(hub):
    with pytest.raises(requests.HTTPError, match="401"):
        client_of(hub, "wrong").emit(events_of("refused")[0])
