"""The relay's child: move events from the spool and the hub's inbox into the store.

It is a process of its own so that a crash in SQL analysis interrupts no delivery, and so that
analysis and delivery each have a core. For each line on its input it does one batch and answers
with one line. It ends when its input does.
"""

from __future__ import annotations

import faulthandler
import gc
import logging
import os
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import msgspec
from sqlalchemy import exc

from airflow_lineage_mapping.config import Config
from airflow_lineage_mapping.event.access import decode, encode
from airflow_lineage_mapping.ingest.files.own_exports import without_own_exports
from airflow_lineage_mapping.ingest.incoming import Incoming
from airflow_lineage_mapping.ingest.intake import Intake
from airflow_lineage_mapping.pipeline.normalize import normalize
from airflow_lineage_mapping.pipeline.stages import prepare
from airflow_lineage_mapping.problems import UserError
from airflow_lineage_mapping.relay.crash_guard import (
    SET_ASIDE_AFTER,
    SKIP_ANALYSIS_AFTER,
    CrashGuard,
)
from airflow_lineage_mapping.relay.startup import describe, inherited_settings, pinned_config
from airflow_lineage_mapping.spool.directory import Spool, is_masked
from airflow_lineage_mapping.store import Store
from airflow_lineage_mapping.store.queues import inbox, outbox
from airflow_lineage_mapping.store.write.expiry import expire

log = logging.getLogger(__name__)
Key = TypeVar("Key")

_BATCH = 200
_TIDY_EVERY = 60


class Processor:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._spool = Spool(config.state_dir)
        self._store = Store.open(config, cache_mb=8)
        self._guard = CrashGuard(config.state_dir)
        self._intake = Intake(config, self._store)
        self._analyse_sql = True
        self._tidy_at = 0.0
        self._was_over_limit = False

    def step(self) -> int:
        """Handle one batch from each source, and say how much work that was."""
        if is_time_to_tidy := time.monotonic() >= self._tidy_at:
            self._tidy_at = time.monotonic() + _TIDY_EVERY
            self._spool.recover_abandoned()
        try:
            handled = self._take_spooled() + self._take_received()
            # New events come first, and the rest of a scan may be among them.
            if handled < _BATCH:
                handled += self._retrace()
        finally:
            # Last, so that a crash in it cannot keep every new processor from the events.
            if is_time_to_tidy:
                self._tidy()
        if not handled:
            self._guard.forget()
        return handled

    def _retrace(self) -> int:
        """Trace again some of the jobs whose definitions have changed."""
        retracing = self._intake.retracing
        if not retracing.next_jobs():  # an idle relay takes no lock
            return 0
        with self._store.lock("process"):
            jobs = {f"job {key}": key for key in retracing.next_jobs()}
            suspect = max(jobs, key=self._guard.crashes, default="")
            if crashes := self._guard.crashes(suspect):
                jobs = {suspect: jobs[suspect]}
            if crashes >= SKIP_ANALYSIS_AFTER:
                log.error("Tracing a job again crashed twice. Its next run renews its lineage.")
                retracing.give_up(jobs.values())
            else:
                with self._guard.working_on(jobs):
                    retracing.trace(jobs.values())
        return len(jobs)

    def _tidy(self) -> None:
        with self._store.write() as connection:
            outbox.forget_expired_discards(connection)
        over_limit = expire(self._store, self._config).over_limit
        if over_limit and not self._was_over_limit:
            log.warning("The store is over disk_limit. Undelivered events and the graph are kept.")
        self._was_over_limit = over_limit

    def _take_spooled(self) -> int:
        batch = self._spool.oldest(_BATCH)
        done = self._process(batch, self._spool.set_aside)
        # Removing last means that a crash repeats events, which intake then recognises.
        self._spool.remove(done)
        return len(done)

    def _take_received(self) -> int:
        with self._store.read() as connection:
            batch = dict(inbox.oldest(connection, _BATCH))
        if done := self._process(batch, partial(self._set_aside_received, batch)):
            with self._store.write() as connection:
                inbox.remove(connection, done)
        return len(done)

    def _process(
        self, batch: Mapping[Key, bytes], set_aside: Callable[[Key, str], None]
    ) -> list[Key]:
        """Store or set aside the first events of a batch, and say which."""
        if not batch:
            return []
        first = next(iter(batch))
        if crashes := self._guard.crashes(first):
            batch = {first: batch[first]}
        if crashes >= SET_ASIDE_AFTER:
            set_aside(first, f"the processor crashed, hung or was killed on it {crashes} times")
            return [first]
        # Waiting for the lock is no hang.
        with self._store.lock("process"), self._guard.working_on(batch):
            self._analyse_sql = crashes < SKIP_ANALYSIS_AFTER
            self._add(batch, set_aside)
        self._store.require_same_file()
        return list(batch)

    def _set_aside_received(self, batch: Mapping[int, bytes], id_: int, reason: str) -> None:
        self._spool.set_aside(f"received-{time.time_ns()}.json", reason, batch[id_])

    def _add(self, batch: Mapping[Key, bytes], set_aside: Callable[[Key, str], None]) -> None:
        """Store a batch. An event that cannot be stored must not hold up the others."""
        try:
            events = [_read(key, body) for key, body in batch.items()]
        except (ValueError, RecursionError, msgspec.DecodeError, UserError) as error:
            return self._narrow_down(batch, set_aside, error)
        try:
            with self._store.read() as connection:
                events = without_own_exports(connection, events)
            self._intake.add_under_lock(events, analyse_sql=self._analyse_sql)
        except Exception as error:
            if _is_outage(error):
                raise
            self._narrow_down(batch, set_aside, error)
        return None

    def _narrow_down(
        self, batch: Mapping[Key, bytes], set_aside: Callable[[Key, str], None], error: Exception
    ) -> None:
        items = list(batch.items())
        if len(items) == 1:
            set_aside(items[0][0], describe(error))
        else:
            self._add(dict(items[: len(items) // 2]), set_aside)
            self._add(dict(items[len(items) // 2 :]), set_aside)


def _read(key: object, body: bytes) -> Incoming:
    # The hub has masked those in the inbox, whose keys are numbers.
    needs_masking = isinstance(key, str) and not is_masked(key)
    return Incoming((prepare if needs_masking else normalize)(decode(body)))


def _is_outage(error: Exception) -> bool:
    """Whether the store or the disk is at fault, rather than an event."""
    if isinstance(error, exc.DataError | exc.IntegrityError):
        return False
    return isinstance(error, exc.DBAPIError | exc.TimeoutError | OSError | UserError)


def main() -> None:
    # Only answers may reach the relay on this pipe; whatever a library prints goes to the log.
    answers = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)
    logging.basicConfig(format="%(message)s")
    faulthandler.enable()
    # When memory runs out, the kernel should take this process and not a task.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    processor = None
    for _ in sys.stdin.buffer:
        try:
            if processor is None:
                processor = Processor(pinned_config(inherited_settings(), Path(sys.argv[1])))
                # Events are trees of dicts: collecting often would only walk them for nothing.
                gc.freeze()
                gc.set_threshold(100_000)
            answer: dict[str, object] = {"handled": processor.step()}
        except Exception as error:
            answer = {"error": describe(error)}
        answers.write(encode(answer) + b"\n")


if __name__ == "__main__":
    main()
