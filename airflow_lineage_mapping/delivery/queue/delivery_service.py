"""Deliver every destination's queue in background threads, each independent of the others.

Of the relays that share a store, the one that holds the "deliver" lock does this. The others keep
asking for it, and take over when it is free.
"""

from __future__ import annotations

import logging
import math
import threading
import time
from typing import Protocol

from airflow_lineage_mapping.config import Config
from airflow_lineage_mapping.config.destinations import (
    Destination,
    FileDestination,
    FolderDestination,
    HttpDestination,
)
from airflow_lineage_mapping.delivery.failures import reason_of
from airflow_lineage_mapping.delivery.profiles.shaping import Shaper
from airflow_lineage_mapping.delivery.queue.batches import BatchWriter
from airflow_lineage_mapping.delivery.queue.dispatch import Dispatcher
from airflow_lineage_mapping.delivery.queue.recorder import DeliveryRecorder
from airflow_lineage_mapping.delivery.senders.file_sender import Folder, JsonLines
from airflow_lineage_mapping.delivery.senders.handed_secrets import Credentials
from airflow_lineage_mapping.delivery.senders.http_sender import HttpSender
from airflow_lineage_mapping.delivery.senders.openmetadata_sender import OpenMetadataSender
from airflow_lineage_mapping.delivery.senders.transports import TransportSender
from airflow_lineage_mapping.pipeline.exclusion import Exclusion
from airflow_lineage_mapping.store import Store

log = logging.getLogger(__name__)

_CHECK_EVERY = 0.5
_FOLDER_WRITERS = 8
_LONGEST_STOP = 10
# A worker that fails is started again at each check, so a lasting error is renewed in this time.
_ERROR_HOLDS = 3


class _Worker(Protocol):
    recorder: DeliveryRecorder

    def run(self) -> None: ...
    def wake(self) -> None: ...
    def retry_now(self) -> None: ...
    def stop(self) -> None: ...


class DeliveryService:
    def __init__(self, config: Config, store: Store, credentials: Credentials) -> None:
        self._config, self._store, self._credentials = config, store, credentials
        self._running: dict[str, tuple[_Worker, threading.Thread]] = {}
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._supervise, name="delivery", daemon=True)
        self._seen_credentials = credentials.version
        self._last_error = ""
        self._failed_at = -math.inf
        self._generation: object = None
        self.is_outdated = False
        """The store was restored or replaced, so all that has it open should start again."""

    @property
    def error(self) -> str | None:
        """What stops delivery, apart from the destinations themselves."""
        if time.monotonic() < self._failed_at + _ERROR_HOLDS:
            return self._last_error
        return next(filter(None, (w.recorder.store_error for w in self._workers())), None)

    def start(self) -> None:
        # Asking now lets the first task hand them over.
        for destination in self._config.destinations.values():
            auth = destination.auth if isinstance(destination, HttpDestination) else None
            if isinstance(destination, HttpDestination) and auth and auth.conn_id:
                self._credentials.get(auth.conn_id, destination.url)
        self._thread.start()

    def wake(self) -> None:
        for worker in self._workers():
            worker.wake()

    def retry_now(self) -> None:
        for worker in self._workers():
            worker.retry_now()

    def stop(self) -> None:
        """Give requests in flight a moment, record their results, and abandon the rest."""
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()

    def _workers(self) -> list[_Worker]:
        return [worker for worker, _ in self._running.copy().values()]

    def _supervise(self) -> None:
        lock = self._store.lock("deliver")
        while not self._stopping.is_set():
            try:
                self._watch_store()
                if not lock.held():
                    self._stop_workers()
                if lock.acquire(wait=False):
                    self._start_workers()
            except Exception as error:
                self._log_error(error)
            if self._seen_credentials != self._credentials.version:
                self._seen_credentials = self._credentials.version
                self.retry_now()
            self._stopping.wait(_CHECK_EVERY)
        self._stop_workers()
        lock.release()

    def _watch_store(self) -> None:
        if self._store.is_replaced():
            self.is_outdated = True
            return
        with self._store.read() as connection:
            generation = self._store.generation(connection)
        self._generation = self._generation or generation
        self.is_outdated = generation != self._generation

    def _start_workers(self) -> None:
        for name, destination in self._config.destinations.items():
            if name not in self._running or not self._running[name][1].is_alive():
                worker = self._worker_for(name, destination)
                thread = threading.Thread(target=self._run, args=(worker,), name=name, daemon=True)
                thread.start()
                self._running[name] = worker, thread

    def _stop_workers(self) -> None:
        for worker in self._workers():
            worker.stop()
        deadline = time.monotonic() + _LONGEST_STOP
        for _, thread in self._running.values():
            thread.join(max(0, deadline - time.monotonic()))
        self._running = {}

    def _run(self, worker: _Worker) -> None:
        try:
            worker.run()
        except Exception as error:
            self._log_error(error)

    def _log_error(self, error: Exception) -> None:
        self._failed_at = time.monotonic()
        if (reason := reason_of(error)) != self._last_error:
            self._last_error = reason
            log.error("Delivery was interrupted and will go on: %s", reason)

    def _worker_for(self, name: str, destination: Destination) -> _Worker:
        queue = self._store, name, Shaper(destination, Exclusion(self._config), self._config.tags)
        if isinstance(destination, FileDestination):
            return BatchWriter(*queue, JsonLines(destination))
        if isinstance(destination, FolderDestination):
            return Dispatcher(*queue, Folder(destination), _FOLDER_WRITERS)
        if isinstance(destination, HttpDestination):
            kind = OpenMetadataSender if destination.profile == "openmetadata" else HttpSender
            return Dispatcher(*queue, kind(destination, self._credentials), destination.concurrency)
        transport = TransportSender(destination)
        return Dispatcher(*queue, transport, transport.concurrency)
