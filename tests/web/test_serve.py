"""The hub: who may reach it, and that what it takes arrives."""

import time

import httpx
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from playwright.sync_api import expect

from airflow_lineage_mapping.config import load_config
from airflow_lineage_mapping.relay import control
from airflow_lineage_mapping.settings import Settings
from airflow_lineage_mapping.store import Store
from airflow_lineage_mapping.web import guard
from airflow_lineage_mapping.web.hub import hub
from tests.support.events import read_events
from tests.support.services import wait_for
from tests.web.conftest import serving, settled, stored
from tests.web.graphs import edge, task

TOKEN = "0123456789abcdef0123"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture
def client_of(tmp_path):
    """A client of a hub in this process, which opens no socket."""
    config = load_config(Settings(inline={"state_dir": str(tmp_path)}))
    with Store.open(config) as store:

        def make(on_loopback=True, **settings):
            given = load_config(Settings(inline={"state_dir": str(tmp_path), "hub": settings}))
            app = hub(store, given, on_loopback=on_loopback)
            return TestClient(app, base_url="http://localhost:8790")

        yield make


def status(headers, token=None, allowed_hosts=(), on_loopback=True):
    app = FastAPI()
    app.get("/")(lambda: "in")
    client = TestClient(guard.Guard(app, token, allowed_hosts, on_loopback))
    return client.get("/", headers={"Host": "localhost:8790", **headers}).status_code


NAMED = {"allowed_hosts": ["Hub.example.com"]}
PUBLIC = {"token": TOKEN, "on_loopback": False}
ACCESS = {
    "localhost": ({}, {}, 200),
    "the IPv4 address": ({"Host": "127.0.0.1:8790"}, {}, 200),
    "the IPv6 address": ({"Host": "[::1]:8790"}, {}, 200),
    "a name that was rebound to loopback": ({"Host": "other.example.com:8790"}, {}, 403),
    "a name that only starts like loopback": ({"Host": "127.0.0.1.example.com"}, {}, 403),
    "a host that is not a name": ({"Host": "[:"}, {}, 403),
    "the page's own origin": ({"Origin": "http://localhost:8790"}, {}, 200),
    "another site": ({"Origin": "https://other.example.com"}, {}, 403),
    "another port of this machine": ({"Origin": "http://localhost:3000"}, {}, 403),
    "a file or a sandbox": ({"Origin": "null"}, {}, 403),
    "an allowed name": ({"Host": "hub.example.com:443"}, NAMED, 200),
    "a proxy that changes Host": ({"Origin": "https://hub.example.com"}, NAMED, 200),
    "a token also counts on loopback": ({}, {"token": TOKEN}, 401),
    "any name with the token": ({"Host": "hub:8790", **BEARER}, PUBLIC, 200),
    "only allowed names once there are some": ({"Host": "hub", **BEARER}, PUBLIC | NAMED, 403),
    "the scheme in lower case": ({"Authorization": f"bearer {TOKEN}"}, PUBLIC, 200),
    "a wrong token": ({"Authorization": f"Bearer {TOKEN}x"}, PUBLIC, 401),
    "a token that is not ASCII": ({"Authorization": "Bearer é".encode("latin-1")}, PUBLIC, 401),
    "a made-up cookie": ({"Cookie": "lineage_session=99999999999.00"}, PUBLIC, 401),
}


@pytest.mark.parametrize(("headers", "settings", "expected"), ACCESS.values(), ids=ACCESS)
def test_access(headers, settings, expected):
    assert status(headers, **settings) == expected


def test_every_route_but_health_needs_the_token(client_of):
    client = client_of(on_loopback=False, token=TOKEN)
    described = client.get("/openapi.json", headers=BEARER).json()
    assert {"/api/v1/lineage/batch", "/api/v1/events", "/metrics"} <= set(described["paths"])
    assert described["security"] == [{"token": []}]
    routes = [(method, path) for path, item in described["paths"].items() for method in item]
    routes += [("get", "/"), ("get", "/openapi.json"), ("post", "/session")]
    answered = {path for method, path in routes if client.request(method, path).status_code != 401}
    assert answered == {"/health"}


def test_a_session_only_reads_and_expires(client_of, monkeypatch):
    client = client_of(token=TOKEN)
    cookie = client.post("/session", headers=BEARER).headers["set-cookie"]
    assert "HttpOnly" in cookie
    assert TOKEN not in cookie
    assert client.get("/api/v1/overview").status_code == 200
    assert client.post("/api/v1/lineage", json={}).status_code == 401
    assert client.post("/session").status_code == 401
    later = time.time() + guard.SESSION_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert client.get("/api/v1/overview", headers={"Cookie": cookie}).status_code == 401


def test_the_page_may_load_nothing_from_elsewhere(client_of):
    client = client_of()
    policy = client.get("/").headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    assert client.get("/docs").status_code == 404


REFUSED = {
    "no token off loopback": ("", "hub.invalid", "it has no token"),
    "an empty host is every address": ("", "", "it has no token"),
    "a short token off loopback": ("hub: {token: abc}", "hub.invalid", "under 16 characters"),
    "a worker's configuration": (
        "forward_to: {url: 'http://localhost/api/v1/lineage'}",
        "127.0.0.1",
        "has forward_to",
    ),
}


@pytest.mark.parametrize(("settings", "host", "cause"), REFUSED.values(), ids=REFUSED)
def test_serve_refuses_before_it_listens(cli, tmp_path, monkeypatch, settings, host, cause):
    monkeypatch.setattr("socket.create_server", lambda *_, **__: pytest.fail("it listened"))
    (tmp_path / "lineage.yaml").write_text(settings)
    result = cli("--config", tmp_path / "lineage.yaml", "serve", "--host", host)
    assert result.code == 2
    assert cause in result.err


def test_a_port_in_use_is_explained(cli, shop_config, shop_hub):
    result = cli("--config", shop_config, "serve", "--port", httpx.URL(shop_hub.url).port)
    assert result.code == 2
    assert "Address already in use" in result.err


@pytest.mark.extended
@pytest.mark.parametrize("prefix", ["team/lineage/", "team/lineage"])
def test_behind_a_proxy_that_strips_a_prefix(tab, shop_hub, prefix):
    def forward(route):
        _, found, rest = route.request.url.partition("/team/lineage")
        if not found:
            return route.abort()
        return route.fulfill(response=route.fetch(url=shop_hub.url + rest.removeprefix("/")))

    tab.route("**", forward)
    tab.goto(f"{shop_hub.url}{prefix}#/runs?status=failed&task=bonus")
    expect(tab.locator("td:first-child a")).to_have_text(["payroll.bonus"])
    expect(tab.locator(".note")).to_contain_text("Only events stored on this host")


def test_enter_in_the_search_box_waits_for_a_slow_answer(tab, shop_hub):
    tab.clock.install()
    tab.goto(f"{shop_hub.url}#/runs")
    settled(tab).clock.pause_at(time.time() + 3600)
    held = []
    tab.route("**/search?q=salaries*", lambda route: held.append(route))
    tab.get_by_label("Search tables").fill("salaries")
    tab.keyboard.press("Enter")
    # The pause in typing now asks again, while Enter's question is still open.
    tab.clock.resume()
    wait_for(lambda: tab.title() and len(held) == 2, "both questions")
    with tab.expect_event("requestfinished"):
        held[0].continue_()
    tab.unroute_all()
    expect(tab.get_by_role("heading", name="salaries")).to_be_visible()


def test_from_an_empty_hub_with_a_token_to_a_graph(tab, tmp_path):
    with serving(stored(tmp_path, [], f"hub: {{token: {TOKEN}}}")) as served:
        tab.goto(f"{served.url}#/runs")
        for attempt in ("wrong", TOKEN):
            tab.get_by_label("Token").fill(attempt)
            tab.keyboard.press("Enter")
            if attempt != TOKEN:
                expect(tab.get_by_role("alert")).to_contain_text("not this hub's token")
        expect(tab.get_by_role("heading", name="No runs yet")).to_be_visible()
        tab.get_by_role("link", name="Graph").click()
        expect(tab.get_by_role("heading", name="No lineage yet")).to_be_visible()

        events = task("a.b", "dw.s.new", {"x": [edge("dw.s.old", "x")]})
        batch = f"{served.url}api/v1/lineage/batch"
        httpx.post(batch, json=events, headers=BEARER, trust_env=False).raise_for_status()
        wait_for(lambda: len(read_events(tmp_path / "state/events.jsonl")) == 2, "delivery")
        tab.reload()
        assert set(settled(tab).locator(".card .title").all_text_contents()) == {"new", "old"}
        tab.get_by_label("Sign out").click()
        expect(tab.get_by_label("Token")).to_be_visible()
        assert tab.request.get(f"{served.url}api/v1/graph").status == 401
        served.process.terminate()
        assert served.process.wait(30) == 0
    assert not control.report(tmp_path / "state").running
