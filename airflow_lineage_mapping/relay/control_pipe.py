"""The named pipe on which a relay takes messages. It is open for as long as a relay is there.

It carries JSON lines, so a credential never touches the disk. Messages wait in it while the relay
loads.
"""

from __future__ import annotations

import errno
import os
from contextlib import suppress
from pathlib import Path

import msgspec

from airflow_lineage_mapping.event.access import Json, decode, encode

_FILE = "relay.pipe"


class ControlPipe:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self._unread = b""

    @classmethod
    def open(cls, state_dir: Path) -> ControlPipe:
        with suppress(FileExistsError):
            os.mkfifo(state_dir / _FILE, 0o600)
        # Opened for writing too, so that it never reads as ended between two senders.
        return cls(os.open(state_dir / _FILE, os.O_RDWR | os.O_NONBLOCK))

    def messages(self) -> list[Json]:
        with suppress(BlockingIOError):
            self._unread += os.read(self.descriptor, 1 << 20)
        *lines, self._unread = self._unread.split(b"\n")
        found = []
        for line in filter(None, lines):
            # A long message can be cut by a full pipe. Its sender's next event repeats it.
            with suppress(msgspec.DecodeError):
                found.append(decode(line))
        return found


def send(state_dir: Path, message: Json | None) -> bool:
    """Leave a message, without waiting, and say if a relay is there. None only looks."""
    try:
        pipe = os.open(f"{state_dir}/{_FILE}", os.O_WRONLY | os.O_NONBLOCK)
    except OSError as error:
        if error.errno in (errno.ENXIO, errno.ENOENT, errno.EACCES):
            return False
        raise
    try:
        if message is not None:
            with suppress(BlockingIOError):
                os.write(pipe, b"\n" + encode(message) + b"\n")
    except BrokenPipeError:
        return False
    finally:
        os.close(pipe)
    return True
