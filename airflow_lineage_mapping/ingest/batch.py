"""Process a batch of new events, and the events that follow from the definitions they changed."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from airflow_lineage_mapping.definitions.events import DEFINITIONS
from airflow_lineage_mapping.definitions.record import Family
from airflow_lineage_mapping.event.access import Event, datasets, job_facet
from airflow_lineage_mapping.event.dataset_id import DatasetId
from airflow_lineage_mapping.ingest.incoming import Incoming
from airflow_lineage_mapping.ingest.needs import Needs
from airflow_lineage_mapping.pipeline.enrich.sql.definition_jobs import (
    GENERATED,
    HAS_JOB,
    drop_event,
)
from airflow_lineage_mapping.pipeline.stages import Pipeline, prepare
from airflow_lineage_mapping.store.write.event_log import Arrival
from airflow_lineage_mapping.store.write.stored_state import StoredMemory


class Batch:
    def __init__(self, pipeline: Pipeline, memory: StoredMemory, *, analyse_sql: bool) -> None:
        self._pipeline, self._memory, self._analyse_sql = pipeline, memory, analyse_sql
        self._needs = Needs(memory)
        #: Each id whose definition changed, and whether a scan or a dump told of it.
        self._changed: dict[DatasetId, bool] = {}

    def process(self, batch: Collection[Incoming]) -> list[Arrival]:
        # Other jobs' tables may have thousands of partitions that nothing will ask about.
        with_sql = (one.event for one in batch if job_facet(one.event, "sql"))
        named = (DatasetId.of(dataset) for event in with_sql for dataset in datasets(event))
        self._memory.definitions.prefetch_tables(named)
        arrivals = list(map(self._process, batch))
        following = [Incoming(prepare(event)) for event in self._following()]
        arrivals += map(self._process, following)
        self._needs.save()
        return arrivals

    def _process(self, new: Incoming) -> Arrival:
        described = bool(job_facet(new.event, DEFINITIONS))
        processed = self._pipeline.process(
            new.event, self._memory, analyse_sql=self._analyse_sql, encoded=new.raw
        )
        for id_ in self._needs.note(processed, self._memory.asked):
            self._changed[id_] = described or self._changed.get(id_, False)
        return Arrival(new.digest, new.raw, processed)

    def _following(self) -> Iterator[Event]:
        self._memory.prefetch(
            records.key(id_.namespace, id_.name)
            for id_ in self._changed
            for records in (HAS_JOB, GENERATED)
        )
        for id_, described in sorted(self._changed.items()):
            found = self._memory.definitions.exact(Family.RELATION, id_)
            if found is None:
                continue
            own, columns = self._pipeline.definition_jobs(found, self._memory, described=described)
            yield from columns
            if own:
                yield own
            elif described and found.dropped and self._needs.is_needed(id_):
                yield drop_event(id_)
