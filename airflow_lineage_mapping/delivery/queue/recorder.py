"""Write down what became of a destination's events, for ``status`` and in the log.

A result is kept until the store takes it. Otherwise a full disk would send events over and over.
"""

from __future__ import annotations

import logging
import math
import threading
import time
from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import UTC, datetime

from sqlalchemy.engine import Connection

from airflow_lineage_mapping.delivery.failures import (
    Failure,
    MissingCredential,
    Refused,
    Retry,
    reason_of,
)
from airflow_lineage_mapping.store import Store
from airflow_lineage_mapping.store.queues import outbox

log = logging.getLogger(__name__)

_LOG_EVERY = 60
_RETRY_EVERY = 0.5


class StoreRestored(Exception):
    """The worker has been told to stop."""


class DeliveryRecorder:
    def __init__(self, store: Store, name: str, stopping: threading.Event) -> None:
        self._store, self._name, self._stopping = store, name, stopping
        with store.read() as connection:
            self._progress = outbox.progress_of(connection, name)[1]
            self._generation = store.generation(connection)
        self.store_error: str | None = None
        """Why results cannot be recorded, for as long as they cannot."""
        self._logged_at = -math.inf
        self._has_warned = False

    def require_same_store(self, connection: Connection) -> None:
        """In a restored store, the ids that the worker holds may stand for other events."""
        if self._store.generation(connection) != self._generation:
            self._stopping.set()
            raise StoreRestored

    def note_success(self) -> None:
        self._progress.last_success_at, self._progress.waiting_for = datetime.now(UTC), None
        self._progress.is_failing = False
        if self._has_warned:
            self._has_warned = False
            log.info('"%s" takes events again.', self._name)

    def note_failure(self, failure: Failure) -> None:
        progress = self._progress
        progress.last_error, progress.last_error_at = failure.reason, datetime.now(UTC)
        progress.waiting_for = failure.conn_id if isinstance(failure, MissingCredential) else None
        progress.is_failing = isinstance(failure, Retry)
        if not isinstance(failure, Refused):
            self._warn(failure.reason)

    def note_store_error(self, error: Exception) -> None:
        self.store_error = reason_of(error)
        self._warn(self.store_error)

    def _warn(self, reason: str) -> None:
        if time.monotonic() >= self._logged_at + _LOG_EVERY:
            self._logged_at, self._has_warned = time.monotonic(), True
            log.warning('Delivery to "%s": %s', self._name, reason)

    def save(self, delivered: Collection[int], set_aside: Mapping[int, str]) -> bool:
        """Take outbox ids. False if the worker has to stop before the store has taken them."""
        while True:
            try:
                with self._store.write() as connection:
                    self.require_same_store(connection)
                    progress = replace(self._progress)
                    outbox.record(connection, self._name, progress, delivered, set_aside)
                break
            except StoreRestored:
                return False
            except Exception as error:
                self.note_store_error(error)
                if self._stopping.wait(_RETRY_EVERY):
                    return False
        self.store_error = None
        if set_aside:
            reason = next(iter(set_aside.values()))
            log.warning('"%s" refused %d, now set aside: %s', self._name, len(set_aside), reason)
        return True
