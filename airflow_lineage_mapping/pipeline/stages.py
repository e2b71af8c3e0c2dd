"""The order of the stages: normalize and mask, then enrich, then map.

A stage that fails costs the event only that stage's work, and the reason goes with the event.
Exclusion applies whatever happens.
"""

from __future__ import annotations

import logging

from airflow_lineage_mapping.config import Config
from airflow_lineage_mapping.definitions.events import absorb
from airflow_lineage_mapping.definitions.record import Definition
from airflow_lineage_mapping.definitions.registry import Registry
from airflow_lineage_mapping.event.access import Event, decode, encode
from airflow_lineage_mapping.event.deleted_dags import deleted_dags
from airflow_lineage_mapping.event.gap import Gap, report_gap
from airflow_lineage_mapping.event.masking import mask_event
from airflow_lineage_mapping.event.observation import remove_observation
from airflow_lineage_mapping.pipeline.enrich import Enricher
from airflow_lineage_mapping.pipeline.enrich.sql.definition_jobs import formula_events, job_event
from airflow_lineage_mapping.pipeline.mapping import Mapper
from airflow_lineage_mapping.pipeline.normalize import normalize
from airflow_lineage_mapping.pipeline.state import Memory
from airflow_lineage_mapping.sql import dialect_for

log = logging.getLogger(__name__)

_OUR_FAULT = (
    "This is a fault in airflow-lineage-mapping. Report it with the relay's log, "
    'and run "lineage-mapping replay --reprocess" after an upgrade.'
)


def prepare(raw: object) -> Event:
    """Make any producer's event valid and safe to keep. Raises UserError if it is no event."""
    event = normalize(raw)
    mask_event(event)
    return event


class Pipeline:
    def __init__(self, config: Config) -> None:
        self._enricher = Enricher(config)
        self._mapper = Mapper(config)
        #: What a registry of definitions needs, to give two addresses of a database one record.
        self.canonical = self._mapper.canonical
        self.mapped = self._mapper.mapped

    def new_memory(self) -> Memory:
        """For a command that stores nothing."""
        return Memory(Registry(self.canonical))

    def definition_jobs(
        self, changed: Definition, memory: Memory, *, described: bool
    ) -> tuple[Event | None, list[Event]]:
        """The event for a changed view, partition or synonym, and those for generated columns."""
        id_ = changed.id
        found = self._mapper.resolve("dataset", id_.namespace, id_.name)
        if found.excluded:
            return None, []
        dialect = dialect_for(id_.namespace) or dialect_for(found.technology)
        own = job_event(changed, dialect, memory, described=described)
        return own, list(formula_events(changed, dialect, memory))

    def process(
        self, event: Event, memory: Memory, *, analyse_sql: bool = True, encoded: bytes = b""
    ) -> Event | None:
        """Enrich and map a prepared event in place. Return None if it is dropped.

        ``encoded`` is the event's JSON, for a caller that has it already.
        """
        memory.asked = set()
        if absorb(event, memory.definitions) or deleted_dags(event):
            return None
        before = encoded or encode(event)
        try:
            enriched = self._enricher.enrich(event, memory, analyse_sql=analyse_sql)
        except Exception as error:
            enriched = _with_failure(decode(before), "Enrichment", error)
        if enriched is None:
            return None
        remove_observation(enriched)
        try:
            return self._mapper.map(enriched, memory)
        except Exception as error:
            # Mapping changes nothing until it has worked all out.
            return self._mapper.exclude(_with_failure(enriched, "Mapping", error))


def _with_failure(event: Event, stage: str, error: Exception) -> Event:
    log.error("%s failed; the event goes on without it.", stage, exc_info=error)
    report_gap(event, Gap(f"{stage} failed: {error!r}", _OUR_FAULT, hides_tables=True))
    return event
