"""The mock catalog in a process of its own, so that it shares no interpreter with an emitter."""

from __future__ import annotations

import multiprocessing
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Any

from tests.support.catalog import Catalog


class RemoteCatalog:
    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe
        self.url: str = pipe.recv()

    def stock(self, kind: str) -> dict[str, Any]:
        return {"type": kind, "url": self.url.removesuffix("/api/v1/lineage")}

    def destinations(self) -> dict[str, Any]:
        return {"catalog": {"type": "http", "url": self.url}}

    def wait_for(self, count: int) -> float:
        """When that many events had arrived, by ``time.monotonic``."""
        self._pipe.send(count)
        return self._pipe.recv()


@contextmanager
def remote_catalog(delay: float) -> Iterator[RemoteCatalog]:
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=_serve, args=(theirs, delay))
    process.start()
    try:
        yield RemoteCatalog(ours)
    finally:
        process.kill()
        process.join()


def _serve(pipe: Connection, delay: float) -> None:
    with Catalog(delay=delay) as catalog:
        pipe.send(catalog.url)
        while count := pipe.recv():
            deadline = time.monotonic() + 300
            while len(catalog.accepted) < count and time.monotonic() < deadline:
                time.sleep(0.05)
            pipe.send(catalog.accepted[count - 1].at)
