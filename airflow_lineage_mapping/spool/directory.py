"""The queue between the processes that emit events and the relay: one file for each event.

A file appears whole, by rename, under a name that sorts by time, so writers need no lock. It is
removed only once its event is safe elsewhere. One that cannot be used moves to ``damaged/``.
"""

from __future__ import annotations

import fcntl
import heapq
import logging
import os
import time
from collections import deque
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from io import FileIO
from pathlib import Path
from typing import NamedTuple

from airflow_lineage_mapping.event.access import MAX_EVENT_BYTES
from airflow_lineage_mapping.spool.clock import SpoolClock
from airflow_lineage_mapping.spool.permissions import make_file, make_folder, make_state_dir

log = logging.getLogger(__name__)

_SUFFIX = ".v1.json"
_UNFINISHED = ".part"
# The first release masked less, and its names lack this.
_MASKED = "-masked"
_ABANDONED_AFTER_NS = 600 * 10**9
_NAMES_PER_LISTING = 20_000
_BATCH_BYTES = 2 * 1024 * 1024


class Backlog(NamedTuple):
    count: int  # type: ignore[assignment]
    oldest_time: datetime | None
    damaged: int
    logged: int = 0
    """Events that the spool could not take, which went to their tasks' logs."""


class Spool:
    def __init__(self, state_dir: Path) -> None:
        self.state_dir = state_dir
        self.folder = state_dir / "spool"
        self.damaged = state_dir / "damaged"
        self.logged = state_dir / "logged"
        self._clock = SpoolClock(state_dir)
        self._listed: deque[str] = deque()

    def create(self) -> None:
        """Other users, as whom ``run_as_user`` tasks run, may drop files in but not look."""
        if self.logged.exists() and self.folder.exists():
            return
        make_state_dir(self.state_dir)
        make_folder(self.folder, 0o1733)
        with suppress(OSError):
            make_file(self.logged)

    def is_ours(self) -> bool:
        return self.folder.stat().st_uid == os.geteuid()

    def locked_out_user(self) -> int | None:
        """The owner of the state directory, if the spool in it is root's."""
        with suppress(OSError):
            if self.folder.stat().st_uid == 0:
                return self.state_dir.stat().st_uid or None
        return None

    def write(self, body: bytes, at: int | None = None) -> str:
        """Give the file's name. It outlives any process at once, and a power cut after ``sync``.

        ``at`` gives it another place in the order than the last.
        """
        try:
            is_ours = self.is_ours()
        except FileNotFoundError:
            self.create()
            is_ours = self.is_ours()
        now, is_set = self._clock.read()
        if not is_set:
            # Only the directory's owner can. Others go by the wall clock until it has.
            with suppress(OSError):
                self._clock.set(not_before=max(map(_time_of, self.names()), default=0) + 1)
            now = self._clock.now()
        stem = f"{at or now:020d}-{os.urandom(12).hex()}{_MASKED}"
        unfinished = f"{self.folder}/{stem}{_UNFINISHED}"
        descriptor = os.open(unfinished, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            if not is_ours:
                # The relay must read it. Nobody else can list the folder or guess the name.
                os.fchmod(descriptor, 0o644)
            written = 0
            while written < len(body):
                written += os.write(descriptor, body[written:])
            os.rename(unfinished, f"{self.folder}/{stem}{_SUFFIX}")  # noqa: PTH104
        except OSError:
            Path(unfinished).unlink(missing_ok=True)
            raise
        finally:
            os.close(descriptor)
        return stem + _SUFFIX

    def sync(self, name: str) -> None:
        with suppress(FileNotFoundError), self._open(name) as file:
            os.fsync(file)

    def write_all(self, bodies: Iterable[bytes], first_at: int) -> int:
        """Write and sync events at a given place in the order. Says how many."""
        names = [self.write(body, first_at + number) for number, body in enumerate(bodies)]
        self.sync_all(names)
        return len(names)

    def sync_all(self, names: Iterable[str]) -> None:
        for name in names:
            self.sync(name)
        # The renames too. A user who may not list the folder cannot open it either.
        with suppress(PermissionError, FileNotFoundError):
            folder = os.open(self.folder, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def first_time(self) -> int:
        """What is written with an earlier ``at`` than this leaves before all that waits."""
        return min(filter(None, map(_time_of, self.names())), default=self._clock.now())

    def count_logged(self, change: int) -> None:
        """The count is the size of a file with no content, which can change on a full disk."""
        with suppress(OSError), self.logged.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.truncate(max(0, os.fstat(file.fileno()).st_size + change))

    def oldest(self, limit: int) -> dict[str, bytes]:
        """The next events by name, in order. They come again until they are removed."""
        if not self._listed:
            self._listed = self._list()
        batch: dict[str, bytes] = {}
        size = 0
        while self._listed and len(batch) < limit and size < _BATCH_BYTES:
            name = self._listed.popleft()
            if (body := self._read(name)) is not None:
                batch[name] = body
                size += len(body)
        self._listed.extendleft(reversed(batch))
        return batch

    def bodies(self) -> Iterator[bytes]:
        return (body for _, body in self.files())

    def files(self, but: Container[str] = ()) -> Iterator[tuple[str, bytes]]:
        for name in sorted(self.names()):
            if name not in but and (body := self._read(name)):
                yield name, body

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            with suppress(FileNotFoundError):
                os.unlink(f"{self.folder}/{name}")  # noqa: PTH108
            if self._listed and self._listed[0] == name:
                self._listed.popleft()

    def set_aside(self, name: str, reason: object, body: bytes | None = None) -> None:
        """Keep a spool file, or a body from elsewhere, where a person can mend and import it."""
        make_folder(self.damaged, 0o700)
        if body is None:
            (self.folder / name).rename(self.damaged / name)
        else:
            (self.damaged / name).write_bytes(body)
        log.error("Set aside %s: %s", self.damaged / name, reason)

    def adopt(self, other: Spool) -> None:
        """Move the events of another spool here, under the names that keep their order."""
        import shutil

        for name in sorted(other.names()):
            shutil.move(other.folder / name, self.folder / f"{name}{_UNFINISHED}")
            (self.folder / f"{name}{_UNFINISHED}").rename(self.folder / name)

    def is_empty(self) -> bool:
        return next(self.names(), None) is None

    def backlog(self) -> Backlog:
        times = [_time_of(name) for name in self.names()]
        ahead = self._clock.now() - time.time_ns()
        oldest = datetime.fromtimestamp((min(times) - ahead) / 1e9, UTC) if times else None
        logged = self.logged.stat().st_size if self.logged.exists() else 0
        return Backlog(len(times), oldest, len(list(self.damaged.glob("*"))), logged)

    def recover_abandoned(self) -> None:
        """Queue what a killed writer left. If it is cut short it will be set aside."""
        for name in list(self.names(_UNFINISHED)):
            if self._clock.now() - _time_of(name) > _ABANDONED_AFTER_NS:
                (self.folder / name).rename((self.folder / name).with_suffix(_SUFFIX))

    def names(self, suffix: str = _SUFFIX) -> Iterator[str]:
        with suppress(FileNotFoundError), os.scandir(self.folder) as entries:
            yield from (entry.name for entry in entries if entry.name.endswith(suffix))

    def _list(self) -> deque[str]:
        started = self._clock.now()
        names = heapq.nsmallest(_NAMES_PER_LISTING, self.names())
        ended = self._clock.now()
        # A listing can show a file made while it ran yet miss an earlier one, so those wait.
        return deque(name for name in names if not started <= _time_of(name) <= ended)

    def _open(self, name: str) -> FileIO:
        # Other users can put anything here, so follow no link and wait on no pipe.
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        return FileIO(os.open(f"{self.folder}/{name}", flags))

    def _read(self, name: str) -> bytes | None:
        try:
            with self._open(name) as file:
                return file.read(min(os.fstat(file.fileno()).st_size, MAX_EVENT_BYTES))
        except FileNotFoundError:
            return None
        except OSError as error:
            self.set_aside(name, error)
            return None


def is_masked(name: str) -> bool:
    return name.endswith(_MASKED + _SUFFIX)


def _time_of(name: str) -> int:
    return int(name[:20]) if name[:20].isdecimal() else 0
