"""Carry over to the graph what new definitions show to exist, to be gone, or to be back."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime

from sqlalchemy import select
from sqlalchemy.engine import Connection

from airflow_lineage_mapping.definitions.record import Definition, Family, Source
from airflow_lineage_mapping.definitions.registry import Canonical
from airflow_lineage_mapping.event.access import Json
from airflow_lineage_mapping.event.dataset_id import DatasetId
from airflow_lineage_mapping.store.db import keys
from airflow_lineage_mapping.store.db.database import Store
from airflow_lineage_mapping.store.db.statements import Row, among, fetch
from airflow_lineage_mapping.store.db.tables import datasets, event_datasets, events
from airflow_lineage_mapping.store.definitions import StoredRegistry
from airflow_lineage_mapping.store.write import assets, drops, graph
from airflow_lineage_mapping.store.write.drops import ADDED, DROPPED, Change

#: A table's definition before and after.
Step = tuple[Definition, Definition]
#: A table as mapping would put it in an event. None if it is excluded.
Mapped = Callable[[DatasetId], Json | None]

# What a run drops is on its event, which also says whether that is only a working table.
_WITHOUT_A_RUN = (Source.SCAN, Source.DUMP)


class GraphRegistry(StoredRegistry):
    """Save it after the batch's events, so that their datasets are in the graph."""

    def __init__(self, store: Store, canonical: Canonical, mapped: Mapped) -> None:
        super().__init__(store, canonical)
        self._mapped = mapped
        self._steps: list[Step] = []
        self._listed: set[DatasetId] = set()

    def save(self, connection: Connection) -> None:
        super().save(connection)
        if self._listed:
            assets.add_defined(connection, filter(None, map(self._mapped, self._listed)))
            self._listed = set()
        if self._steps:
            graph.remake(connection, drops.apply(connection, _changes(connection, self._steps)))
            self._steps = []

    def _keep(self, definition: Definition, before: Definition | None) -> None:
        super()._keep(definition, before)
        is_listed = definition.source in _WITHOUT_A_RUN and not definition.dropped
        if is_listed and definition.family is Family.RELATION:
            self._listed.add(definition.id)

    def _note_change(self, definition: Definition, before: Definition | None) -> None:
        super()._note_change(definition, before)
        if before and definition.family is Family.RELATION:
            self._steps.append((before, definition))


def _changes(connection: Connection, steps: Sequence[Step]) -> list[Change]:
    by_key = defaultdict(list)
    for step in steps:
        by_key[keys.definition_key(step[1].id.namespace, step[1].id.name)].append(step)
    rows = fetch(connection, select(datasets).where(among(datasets.c.definition_key, by_key)))
    found = []
    for row in rows:
        if not row["details"].has_shards:
            for step in by_key[row["definition_key"]]:
                found += _of_step(connection, row, *step)
    return found


def _of_step(
    connection: Connection, row: Row, before: Definition, after: Definition
) -> list[Change]:
    differences = list(_differences(before, after))
    if not differences:
        return []
    at = min(datetime.fromtimestamp(after.since, UTC), datetime.now(UTC))
    named = event_datasets.c
    at_that_time = select(events.c.job_key).where(
        events.c.time == at, named.event_id == events.c.id, named.dataset_key == row["key"]
    )
    job = connection.scalar(at_that_time.limit(1))
    return [Change(row["key"], column, at, reason, job) for column, reason in differences]


def _differences(before: Definition, after: Definition) -> Iterator[tuple[str | None, str]]:
    if before.dropped != after.dropped and after.source in _WITHOUT_A_RUN:
        yield None, DROPPED if after.dropped else ADDED
    if after.complete and (before.complete or before.altered) and not after.dropped:
        old, new = ({name.lower(): name for name in one.column_names} for one in (before, after))
        yield from ((name, DROPPED) for folded, name in old.items() if folded not in new)
        yield from ((name, ADDED) for folded, name in new.items() if folded not in old)
