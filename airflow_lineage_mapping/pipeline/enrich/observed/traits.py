"""Say so where the server reaches tables that no statement names, and no definition shows how."""

from __future__ import annotations

from collections.abc import Iterator

from airflow_lineage_mapping.definitions.record import Kind
from airflow_lineage_mapping.definitions.registry import Registry
from airflow_lineage_mapping.event.access import Event
from airflow_lineage_mapping.event.dataset_id import DatasetId
from airflow_lineage_mapping.event.gap import Gap
from airflow_lineage_mapping.event.observation import Observation, Trait

_SCAN = 'Run "lineage-mapping scan" on its database.'


def undefined_traits(event: Event, seen: Observation, registry: Registry) -> Iterator[Gap]:
    traits: dict[tuple[str, ...], dict[Trait, None]] = {}
    for database, schema, name, trait in seen.traits:
        traits.setdefault((database, schema, name), {})[trait] = None
    for side in ("inputs", "outputs") if traits else ():
        for table in map(DatasetId.of, event.get(side, ())):
            for trait in traits.get(table.parts, ()):
                is_idle = trait is Trait.TRIGGERED and side == "inputs"
                if not (is_idle or _is_defined(table, trait, registry)):
                    reason = f"{table.name} {trait}, and no definition shows where that leads."
                    yield Gap(reason, _SCAN, hides_tables=True, namespace=table.namespace)


def _is_defined(table: DatasetId, trait: Trait, registry: Registry) -> bool:
    if trait is Trait.TRIGGERED:
        return bool(registry.triggers(table))
    if trait is Trait.PARTITIONED:
        return bool(registry.partitions(table))
    known = registry.relation(table)
    if trait is Trait.PARTITION:
        return bool(known and known.parent)
    return bool(known and known.kind is not Kind.TABLE)
