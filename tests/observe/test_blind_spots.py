"""Work that cannot be followed is a gap, so that the task never looks complete."""

import asyncio
import http.client
import socket
import sqlite3
import sys
from contextlib import closing

import psycopg
import psycopg2
import pytest

from airflow_lineage_mapping.observe.drivers import connections
from tests.observe.support import lineage


async def asynchronously(url):
    async with await psycopg.AsyncConnection.connect(url) as connection:
        await connection.execute("INSERT INTO copy (id) SELECT id FROM customers")


UNSEEN = {
    "AsyncCursor": lambda url: asyncio.run(asynchronously(url)),
    "asynchronous mode": lambda url: psycopg2.connect(url, async_=True).close(),
    "backup()": lambda url: sqlite3.connect(":memory:").backup(sqlite3.connect(":memory:")),
    "not made by sqlite3.connect()": lambda url: sqlite3.Connection(":memory:").close(),
}


@pytest.mark.parametrize("words", UNSEEN)
def test_a_part_of_a_known_driver(shop, words):
    gaps = lineage(UNSEEN[words], shop).coverage.gaps
    assert any(words in gap.reason and gap.hides_tables for gap in gaps)


def test_asynchronous_work_on_airflows_own_database_is_no_gap(shop, monkeypatch):
    monkeypatch.setattr(connections, "airflow_database", shop)
    assert lineage(UNSEEN["AsyncCursor"], shop).gaps == []


def test_another_driver(tmp_path, monkeypatch):
    (tmp_path / "rare_db.py").write_text("apilevel = paramstyle = ''\ndef connect(): pass")
    monkeypatch.syspath_prepend(tmp_path)
    [gap] = lineage(__import__, "rare_db").coverage.gaps
    assert "rare_db" in gap.reason and gap.hides_tables
    assert lineage(lambda: sys.modules["rare_db"].connect()).coverage.gaps == (gap,)


def test_another_driver_is_found_though_modules_were_removed(tmp_path, monkeypatch):
    (tmp_path / "rarer_db.py").write_text("apilevel = paramstyle = ''\ndef connect(): pass")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "older", sys)
    monkeypatch.setitem(sys.modules, "newer", sys)

    def program():
        monkeypatch.delitem(sys.modules, "older")
        __import__("rarer_db")

    [gap] = lineage(program).coverage.gaps
    assert "rarer_db" in gap.reason


def test_a_socket_may_hide_tables_and_a_call_over_http_does_not():
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
        [raw] = lineage(lambda: socket.create_connection(address).close()).coverage.gaps
        with closing(http.client.HTTPConnection(*address)) as client:
            [call] = lineage(client.connect).coverage.gaps
    assert (raw.hides_tables, call.hides_tables) == (True, False)
