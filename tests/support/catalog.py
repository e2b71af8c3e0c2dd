"""A catalog on loopback that answers as it is told to, and records what it was sent.

    with Catalog(delay=0.05) as catalog:
        catalog.script = [Reply(503), HANG]                  # the next two replies
        catalog.answer = lambda request: 400 if b"bad" in request.body else 201     # the rest
        ...
        catalog.wait_for(10)                                 # the events that got a 2xx

It is one thread with an event loop, and decodes nothing until asked, so benchmarks can use it.
"""

import asyncio
import gzip
import json
import socket
import struct
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from tests.support.services import wait_for

# Replies that never complete: silence, a header a byte at a time, a body likewise, a reset midway.
HANG, DRIP, DRIP_BODY, RESET = "hang", "drip", "drip body", "reset"


@dataclass
class Reply:
    status: int = 201
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    hang_up: bool = False


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: bytes
    at: float
    status: int | None = None

    @cached_property
    def event(self):
        return json.loads(self.body)


class Catalog:
    """``tls`` is a server's SSLContext. Header names are recorded in lower case."""

    def __init__(self, answer=201, *, delay=0.0, port=0, tls=None):
        self.answer, self.delay, self.port, self._tls = answer, delay, port, tls
        self.script = []
        self.requests = []
        self.accepted = []
        self.peak_concurrency = self.connections = self._busy = 0
        self._thread = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.stop()

    @property
    def url(self):
        return f"{'https' if self._tls else 'http'}://127.0.0.1:{self.port}/api/v1/lineage"

    @property
    def events(self):
        return [request.event for request in list(self.accepted)]

    def wait_for(self, count, timeout=60):
        wait_for(lambda: len(self.accepted) >= count, f"{count} events", timeout)
        return self.events

    def start(self):
        """After ``stop``, which makes it refuse connections, this listens on the same port."""
        listener = socket.create_server(("127.0.0.1", self.port), backlog=512)
        self.port = listener.getsockname()[1]
        started = threading.Event()
        self._thread = threading.Thread(
            target=lambda: asyncio.run(self._serve(listener, started)), daemon=True
        )
        self._thread.start()
        started.wait()
        return self

    def stop(self):
        if self._thread:
            self._loop.call_soon_threadsafe(self._stopped.set)
            self._thread.join()
            self._thread = None

    async def _serve(self, listener, started):
        self._loop, self._stopped = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._talk, sock=listener, ssl=self._tls, limit=2**20)
        started.set()
        await self._stopped.wait()
        server.close()

    async def _talk(self, reader, writer):
        self.connections += 1
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError, EOFError, asyncio.CancelledError):
            while await self._handle(await self._read(reader), reader, writer):
                pass
        writer.transport.abort()

    async def _read(self, reader):
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").splitlines()[:-1]
        headers = {k.lower(): v.strip() for k, _, v in (line.partition(":") for line in lines)}
        body = await reader.readexactly(int(headers.get("content-length", 0)))
        if headers.get("content-encoding") == "gzip":
            body = gzip.decompress(body)
        return Request(*first.split()[:2], headers, body, time.monotonic())

    async def _handle(self, request, reader, writer):
        self.requests.append(request)
        reply = self.script.pop(0) if self.script else self.answer
        reply = reply(request) if callable(reply) else reply
        self._busy += 1
        self.peak_concurrency = max(self.peak_concurrency, self._busy)
        try:
            if self.delay:
                await asyncio.sleep(self.delay)
            if isinstance(reply, str):
                return await self._misbehave(reply, reader, writer)
        finally:
            self._busy -= 1
        reply = Reply(reply) if isinstance(reply, int) else reply
        request.status = reply.status
        if 200 <= reply.status < 300:
            self.accepted.append(request)
        headers = {"Content-Length": len(reply.body), **reply.headers}
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        writer.write(f"HTTP/1.1 {reply.status} Mock\r\n{head}\r\n".encode() + reply.body)
        await writer.drain()
        return not reply.hang_up

    async def _misbehave(self, how, reader, writer):
        if how == HANG:
            await reader.read()
            return False
        head = b"HTTP/1.1 200 OK\r\n"
        writer.write(head + (b"X-Slow: " if how == DRIP else b"Content-Length: 9000\r\n\r\n{"))
        while how != RESET:
            await asyncio.sleep(0.02)
            writer.write(b"x")
            await writer.drain()
        no_linger = struct.pack("ii", 1, 0)
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, no_linger)
        return False
