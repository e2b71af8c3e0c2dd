"""The memory with which stored events are processed again. It knows no run.

An event behind a job's current lineage gets today's definitions. Any other is history: a table's
newer columns would make a wrong ``SELECT *`` of an old one, so it gets what it could have known.
"""

from __future__ import annotations

from typing import TypeVar

import msgspec
from msgspec.structs import replace

from airflow_lineage_mapping.definitions.record import Definition, Family, Kind, Source
from airflow_lineage_mapping.definitions.registry import Registry
from airflow_lineage_mapping.event.access import Event, facet, parse_time
from airflow_lineage_mapping.event.dataset_id import DatasetId
from airflow_lineage_mapping.event.facets import ENRICHMENT
from airflow_lineage_mapping.pipeline.enrich.programs import REPORTED_BY
from airflow_lineage_mapping.pipeline.enrich.sql.hook_queries import (
    SESSION_STATEMENTS,
    SETTINGS,
    Setting,
)
from airflow_lineage_mapping.pipeline.enrich.tasks.run_records import Runs
from airflow_lineage_mapping.pipeline.state import Key, Memory, Records
from airflow_lineage_mapping.store.write.stored_state import StoredMemory

T = TypeVar("T")


class ReplayMemory(Memory):
    def __init__(self, stored: StoredMemory) -> None:
        self._stored = stored
        self._registry = _ReplayRegistry(stored.definitions)
        super().__init__(self._registry)

    def use(self, stored: StoredMemory) -> None:
        """Each batch sees the store anew."""
        self._stored, self._registry.stored = stored, stored.definitions

    def turn_to(self, raw: Event, processed: Event, *, is_current: bool, anew: bool) -> None:
        notes = facet(processed.get("run") or processed.get("job"), ENRICHMENT)
        used = (*notes.get("rememberedSchemas", ()), *notes.get("rememberedProcedures", ()))
        registry = self._registry
        registry.now, registry.is_current = parse_time(raw["eventTime"]).timestamp(), is_current
        registry.used_before = {
            u["name"].lower(): parse_time(u["seenAt"]).timestamp() for u in (() if anew else used)
        }

        if settings := notes.get(SESSION_STATEMENTS):
            self.put(SETTINGS, raw["run"]["runId"], value=msgspec.convert(settings, list[Setting]))
        if reporters := notes.get(REPORTED_BY):
            runs, run_id = Runs(self), raw["run"]["runId"]
            runs.save(run_id, replace(runs.get(run_id), reporters=reporters))

    def get(self, records: Records[T], *key: Key) -> T | None:
        own = super().get(records, *key)
        return self._stored.get(records, *key) if own is None and records.lasting else own

    def put(self, records: Records[T], *key: Key, value: T | None) -> None:
        super().put(records, *key, value=value)
        # New rules give new keys. What the store has under a key may be newer than this event.
        if records.lasting and self._stored.get(records, *key) is None:
            self._stored.put(records, *key, value=value)


class _ReplayRegistry(Registry):
    """What the replayed events teach, in front of the store's definitions."""

    is_steady = False

    def __init__(self, stored: Registry) -> None:
        super().__init__(stored.canonical)
        self.stored = stored
        self.now, self.is_current = 0.0, False
        #: When each definition that the event used the first time was seen, by name.
        self.used_before: dict[str, float] = {}

    def add(self, definition: Definition) -> None:
        super().add(definition)
        # Columns that only now follow from a job's SQL serve the jobs after it.
        if self.is_current and definition.complete and definition.source is not Source.EVENT:
            known = self.stored.exact(Family.RELATION, definition.id)
            if known is None or not (known.complete or known.dropped):
                self.stored.add(definition)

    def _lookup(
        self, family: Family, id_: DatasetId, any_case: bool
    ) -> tuple[DatasetId, list[Definition]]:
        canonical, own = super()._lookup(family, id_, any_case)
        is_told = any(one.complete or one.dropped or one.altered or one.body for one in own)
        if is_told and not self.is_current:
            return canonical, own
        stored = map(self._as_then, self.stored._lookup(family, id_, any_case)[1])
        return canonical, [one for one in stored if one] or own

    def _children_of(self, table: DatasetId, kind: Kind, any_case: bool) -> list[Definition]:
        stored = map(self._as_then, self.stored._children_of(table, kind, any_case))
        return [one for one in stored if one]

    def _as_then(self, stored: Definition) -> Definition | None:
        # A table that is made, read and dropped each night was there when it was read.
        if stored.dropped and stored.since >= self.now:
            stored = replace(stored, dropped=False)
        if (seen := self.used_before.get(stored.id.name.lower())) is not None:
            return replace(stored, since=seen)
        return stored if self.is_current or stored.since < self.now else None
