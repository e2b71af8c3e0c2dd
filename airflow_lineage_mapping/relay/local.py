"""The relay's work on a host with a store: have events processed, and deliver them."""

from __future__ import annotations

import logging
import time
from contextlib import suppress

from airflow_lineage_mapping.config import Config
from airflow_lineage_mapping.delivery.failures import backoff
from airflow_lineage_mapping.delivery.queue.delivery_service import DeliveryService
from airflow_lineage_mapping.delivery.senders.handed_secrets import Credentials
from airflow_lineage_mapping.event.access import Json
from airflow_lineage_mapping.relay import former_stores
from airflow_lineage_mapping.relay.child import ProcessorChild
from airflow_lineage_mapping.relay.stored import has_no_backlog
from airflow_lineage_mapping.settings import Settings
from airflow_lineage_mapping.store import Store

log = logging.getLogger(__name__)

# Other users' tasks and other hubs cannot wake this relay, so it also looks by itself.
_LOOK_EVERY = 0.5
# Lets a trickle of events gather, since a batch has a fixed cost. After a quiet spell it also lets
# the task exit first: on busy cores, Airflow 3's supervisor more often misses the exit and idles.
_GATHER = 0.1


class LocalWork:
    def __init__(
        self, settings: Settings, config: Config, credentials: Credentials, child: ProcessorChild
    ) -> None:
        self._settings = settings
        self._config = config
        self._child = child
        self._store = Store.open(config, cache_mb=1)
        former_stores.note_in_use(config)
        self._delivery = DeliveryService(config, self._store, credentials)
        self._delivery.start()
        self._failures = 0
        self._gathering_since = self._due_at = 0.0
        self._wanted = False
        self.error: str | None = None
        self.error_at: float | None = None

    @property
    def delivery_error(self) -> str | None:
        return self._delivery.error

    @property
    def is_outdated(self) -> bool:
        return self._delivery.is_outdated

    def descriptors(self) -> list[int]:
        return [] if self._child.ended else self._child.descriptors

    def advance(self, *, poked: bool) -> float:
        if poked:
            if not self._wanted and not self._child.busy:
                self._gathering_since = time.monotonic()
            self._wanted = True
            self._delivery.wake()
        if not self._child.ended and (answer := self._child.answer()):
            self._hear(answer)
        if self._child.busy:
            return _LOOK_EVERY
        if self._wanted and not self._failures:
            self._due_at = self._gathering_since + _GATHER
        if (wait := self._due_at - time.monotonic()) > 0:
            return wait
        if self._child.ended:
            self._child = ProcessorChild(self._settings, self._config.state_dir)
        self._wanted, self._gathering_since = False, time.monotonic()
        self._child.ask()
        return _LOOK_EVERY

    def retry_now(self) -> None:
        self._failures = 0
        self._delivery.retry_now()

    def is_finished(self) -> bool:
        return has_no_backlog(self._store, self._config)

    def stop(self) -> None:
        if not self._child.ended:
            self._child.stop()
        self._delivery.stop()
        with suppress(Exception):
            former_stores.forget_if_empty(self._config, self._store)
        self._store.close()

    def _hear(self, answer: Json) -> None:
        error = answer.get("error")
        if error and error != self.error:
            log.error("Events wait: %s", error)
        self.error = error
        # A processor that died is replaced, so that is not yet a failure to process.
        self.error_at = time.time() if error and not self._is_new_crash() else None
        self._failures = self._failures + 1 if error else 0
        self._due_at = time.monotonic() + (self._pause() if error else _LOOK_EVERY)
        if answer.get("handled"):
            self._wanted = True
            self._delivery.wake()

    def _is_new_crash(self) -> bool:
        return self._child.ended and self._failures < 10

    def _pause(self) -> float:
        return 0.1 if self._is_new_crash() else backoff(self._failures)
