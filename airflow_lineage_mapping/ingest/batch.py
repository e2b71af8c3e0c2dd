"""Process a batch of new events, and the events that follow from the definitions they changed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from airflow_lineage_mapping.definitions.events import DEFINITIONS
from airflow_lineage_mapping.definitions.record import Family
from airflow_lineage_mapping.event.access import Event, datasets, encode, job_facet
from airflow_lineage_mapping.event.dataset_id import DatasetId
from airflow_lineage_mapping.ingest.needs import Needs
from airflow_lineage_mapping.pipeline.enrich.sql.definition_jobs import HAS_JOB, drop_event
from airflow_lineage_mapping.pipeline.normalize import digest as digest_of
from airflow_lineage_mapping.pipeline.stages import Pipeline, prepare
from airflow_lineage_mapping.store.write.event_log import Arrival
from airflow_lineage_mapping.store.write.stored_state import StoredMemory


class Batch:
    def __init__(self, pipeline: Pipeline, memory: StoredMemory, *, analyse_sql: bool) -> None:
        self._pipeline, self._memory, self._analyse_sql = pipeline, memory, analyse_sql
        self._needs = Needs(memory)
        #: Each id whose definition changed, and whether a scan or a dump told of it.
        self._changed: dict[DatasetId, bool] = {}

    def process(self, events: Mapping[str, Event]) -> list[Arrival]:
        """The events come by their digests."""
        # Other jobs' tables may have thousands of partitions that nothing will ask about.
        with_sql = (event for event in events.values() if job_facet(event, "sql"))
        named = (DatasetId.of(dataset) for event in with_sql for dataset in datasets(event))
        self._memory.definitions.prefetch_tables(named)
        arrivals = [self._process(digest, event) for digest, event in events.items()]
        following = [prepare(event) for event in self._following()]
        arrivals += [self._process(digest_of(event), event) for event in following]
        self._needs.save()
        return arrivals

    def _process(self, digest: str, event: Event) -> Arrival:
        raw, described = encode(event), bool(job_facet(event, DEFINITIONS))
        processed = self._pipeline.process(
            event, self._memory, analyse_sql=self._analyse_sql, encoded=raw
        )
        for id_ in self._needs.note(processed, self._memory.asked):
            self._changed[id_] = described or self._changed.get(id_, False)
        return Arrival(digest, raw, processed)

    def _following(self) -> Iterator[Event]:
        self._memory.prefetch(HAS_JOB.key(id_.namespace, id_.name) for id_ in self._changed)
        for id_, described in sorted(self._changed.items()):
            found = self._memory.definitions.exact(Family.RELATION, id_)
            if found is None:
                continue
            if event := self._pipeline.definition_job(found, self._memory, described=described):
                yield event
            elif described and found.dropped and self._needs.is_needed(id_):
                yield drop_event(id_)
