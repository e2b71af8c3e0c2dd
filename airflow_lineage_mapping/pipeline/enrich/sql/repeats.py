"""Trace a script once for all the runs that repeat it.

Tracing depends on the script and on the definitions that it asks about, and on nothing else. If
those are as they were, but for values that only describe, the same facets go on the new datasets.
"""

from __future__ import annotations

from collections.abc import Hashable
from hashlib import sha256

from msgspec.structs import replace

from airflow_lineage_mapping.definitions.record import Definition, Family
from airflow_lineage_mapping.definitions.registry import Registry
from airflow_lineage_mapping.event.access import Json, decode, encode
from airflow_lineage_mapping.event.dataset_id import DatasetId
from airflow_lineage_mapping.event.merging import FACET_GROUPS
from airflow_lineage_mapping.pipeline.enrich.sql.analysis import Analyses
from airflow_lineage_mapping.pipeline.enrich.sql.cache import Cache
from airflow_lineage_mapping.pipeline.enrich.sql.run_values import (
    RunValues,
    split_at_values,
    values_in,
)
from airflow_lineage_mapping.pipeline.enrich.sql.script import Script
from airflow_lineage_mapping.pipeline.enrich.sql.tracing import Traced, trace
from airflow_lineage_mapping.pipeline.state import Memory

#: In bytes, roughly.
CAPACITY = 16_000_000
_KEY_WEIGHT, _VALUE_WEIGHT = 400, 80

#: A dataset's facets, by group and key.
_Facets = dict[str, Json]


class Traces:
    def __init__(self) -> None:
        self._analyses = Analyses()
        # None marks a script that came once. Most that do not come again are thus never packed.
        self._cache: Cache[_Repeat | None] = Cache(CAPACITY)

    def of(self, script: Script, memory: Memory) -> Traced:
        """Changes the script's datasets in place."""
        registry = memory.definitions
        if not registry.is_steady:
            return trace(script, self._analyses, memory)
        values, rest = values_in(script.sql), encode(replace(script, sql=""))
        checksum = sha256(rest).digest()
        any_values, these_values = ((key, checksum) for key in values.keys)
        for key in (any_values, these_values):
            for repeat in self._cache.versions(key):
                if repeat and repeat.still_holds(registry):
                    return repeat.on(script, values, memory)
        if any(True for _ in self._cache.versions(any_values)):
            return self._trace_and_keep(script, memory, (any_values, these_values), rest)
        self._cache.keep(any_values, None, _KEY_WEIGHT)
        return trace(script, self._analyses, memory)

    def _trace_and_keep(
        self, script: Script, memory: Memory, keys: tuple[Hashable, Hashable], rest: bytes
    ) -> Traced:
        before = [_facets(dataset) for dataset in _datasets(script)]
        earlier, memory.asked = memory.asked, set()
        try:
            traced = trace(script, self._analyses, memory)
        finally:
            asked, memory.asked = memory.asked, earlier | memory.asked
        values = values_in(script.sql)
        essences = {id_: memory.definitions.essence_of(id_) for id_ in asked}
        repeat = _Repeat(traced, before, values, essences)
        is_general = values.only_describe(traced.lineage, essences, rest)
        if (weight := _KEY_WEIGHT + repeat.weight) < CAPACITY // 10:
            self._cache.keep(keys[0] if is_general else keys[1], repeat, weight)
        return traced


class _Repeat:
    """What tracing did to a script. It holds neither the script's text nor its datasets."""

    def __init__(
        self,
        traced: Traced,
        before: list[_Facets],
        values: RunValues,
        essences: dict[DatasetId, bytes],
    ) -> None:
        self._values = values
        self._essences = {id_: hash(essence) for id_, essence in essences.items()}
        reported = _datasets(traced.script)
        places = {id(dataset): place for place, dataset in enumerate(reported)}
        changes = [_changes(*pair) for pair in zip(before, reported, strict=True)]
        sides = [
            [places.get(id(dataset), dataset) for dataset in side]
            for side in (traced.inputs, traced.outputs)
        ]
        self._datasets = split_at_values(encode([changes, *sides]).decode())
        self._traced = traced.detached()
        # The lineage takes about as much room as the facets that were made from it.
        self.weight = 2 * sum(map(len, self._datasets)) + _VALUE_WEIGHT * len(values)

    def still_holds(self, registry: Registry) -> bool:
        return all(hash(registry.essence_of(id_)) == was for id_, was in self._essences.items())

    def on(self, script: Script, values: RunValues, memory: Memory) -> Traced:
        memory.asked.update(self._essences)
        reported, traced = _datasets(script), self._traced.attached(script, memory)
        changes, *sides = decode(self._values.moved_to(values, self._datasets))
        for dataset, groups in zip(reported, changes, strict=True):
            for group, facets in groups.items():
                dataset[group] = {
                    key: dataset[group][key] if body is None else body
                    for key, body in facets.items()
                }
        traced.inputs, traced.outputs = (
            [reported[one] if isinstance(one, int) else one for one in side] for side in sides
        )
        traced.lineage = self._values.carried_to(values, traced.lineage)
        traced.recalled = {
            key: _as_now(known, memory.definitions) for key, known in traced.recalled.items()
        }
        return traced


def _as_now(known: Definition, registry: Registry) -> Definition:
    """It says the same as it did, but may have been seen again since."""
    if known.family is Family.ROUTINE:
        return [known, *registry.routines(known.id, any_case=True)][-1]
    return registry.exact(known.family, known.id) or known


def _datasets(script: Script) -> list[Json]:
    return [*script.inputs, *script.outputs]


def _facets(dataset: Json) -> _Facets:
    return {group: dict(dataset[group]) for group in FACET_GROUPS if group in dataset}


def _changes(before: _Facets, dataset: Json) -> _Facets:
    """The dataset's facets, with None for each that it had already."""
    return {
        group: {
            key: None if body is before.get(group, {}).get(key) else body
            for key, body in facets.items()
        }
        for group, facets in _facets(dataset).items()
    }
