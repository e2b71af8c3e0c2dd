"""The one way into the store, for the relay and for ``import``.

An event that the store already has is skipped, so a batch may be offered again after a crash. The
events, what the pipeline learned from them and their place in each queue are one transaction.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from airflow_lineage_mapping.config import Config
from airflow_lineage_mapping.delivery.queue.routing import enqueue
from airflow_lineage_mapping.event.access import Event, run_id
from airflow_lineage_mapping.event.deleted_dags import deleted_dags
from airflow_lineage_mapping.ingest.batch import Batch
from airflow_lineage_mapping.ingest.incoming import Incoming
from airflow_lineage_mapping.ingest.needs import stale_jobs
from airflow_lineage_mapping.ingest.retracing import Retracing
from airflow_lineage_mapping.pipeline.enrich.tasks.run_records import RUNS
from airflow_lineage_mapping.pipeline.stages import Pipeline
from airflow_lineage_mapping.store import Store
from airflow_lineage_mapping.store.write import graph
from airflow_lineage_mapping.store.write.event_log import Arrival, add_events, known_digests
from airflow_lineage_mapping.store.write.forgetting import retire_deleted
from airflow_lineage_mapping.store.write.stored_state import StoredMemory


class Intake:
    def __init__(self, config: Config, store: Store) -> None:
        self._config = config
        self._store = store
        self._pipeline = Pipeline(config)
        #: ``add`` finishes it. Who calls ``add_under_lock`` must see to it.
        self.retracing = Retracing(store, config, self._pipeline)
        self.retracing.notice_new_rules()

    def add(self, events: Iterable[Event]) -> int:
        """Process and store prepared events, in order. Returns how many were new."""
        return self.add_batch(list(map(Incoming, events)))

    def add_batch(self, batch: Sequence[Incoming]) -> int:
        with self._store.lock("process"):
            new = self.add_under_lock(batch)
        while self._retrace():
            pass
        return new

    def _retrace(self) -> bool:
        with self._store.lock("process"):
            if jobs := self.retracing.next_jobs():
                self.retracing.trace(jobs)
        return bool(jobs)

    def add_under_lock(self, batch: Sequence[Incoming], *, analyse_sql: bool = True) -> int:
        """For a caller that holds the store's "process" lock."""
        offered = {one.digest: one for one in batch}
        with self._store.read() as connection:
            known = known_digests(connection, list(offered))
        new = [one for digest, one in offered.items() if digest not in known]
        if new:
            memory = StoredMemory(self._store, self._pipeline.canonical, self._pipeline.mapped)
            stale_jobs(self._store, memory)  # before this batch adds jobs that are not
            events = [one.event for one in new]
            memory.prefetch(map(RUNS.key, filter(None, map(run_id, events))))
            deletions = list(filter(deleted_dags, events))
            arrivals = Batch(self._pipeline, memory, analyse_sql=analyse_sql).process(new)
            self._save(arrivals, memory, deletions)
        return len(new)

    def _save(self, arrivals: list[Arrival], memory: StoredMemory, deletions: list[Event]) -> None:
        with self._store.write() as connection:
            stored = zip(add_events(connection, arrivals), arrivals, strict=True)
            enqueue(connection, self._config, [(id_, a.event) for id_, a in stored if a.event])
            memory.save(connection)
            for event in deletions:
                graph.remake(connection, retire_deleted(connection, event))
