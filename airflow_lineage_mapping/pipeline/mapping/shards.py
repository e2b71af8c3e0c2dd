"""Join the datasets that mapping has made one.

Their facets are united and the counts of different shards added. A facet that is true of one shard
only is dropped.
"""

from __future__ import annotations

from collections.abc import Sequence

from airflow_lineage_mapping.event.access import Json
from airflow_lineage_mapping.event.merging import FACET_GROUPS, merge_datasets, united

_COUNTS = ("rowCount", "size", "fileCount")
_STATISTICS = ("inputStatistics", "outputStatistics")
_OF_ONE_SHARD = ("version", "dataQualityMetrics", "subset")


def join_shards(shards: Sequence[Sequence[Json]]) -> Json:
    """The datasets come in groups that each hold the same rows."""
    if len(shards) == len(shards[0]) == 1:
        return shards[0][0]
    wholes = [merge_datasets(spellings, united) for spellings in shards]
    merged = merge_datasets(wholes, united)
    for group in FACET_GROUPS if len(wholes) > 1 else ():
        for key in (*_STATISTICS, *_OF_ONE_SHARD):
            bodies = [whole.get(group, {}).get(key) or {} for whole in wholes]
            if not any(bodies):
                continue
            facets = merged[group]
            if key in _STATISTICS:
                facets[key] = {**facets[key], **_sums(bodies)}
            elif any(body not in ({}, facets[key]) for body in bodies):
                del facets[key]
    return merged


def _sums(bodies: list[Json]) -> Json:
    counts = {key: [body[key] for body in bodies if type(body.get(key)) is int] for key in _COUNTS}
    return {key: sum(values) for key, values in counts.items() if values}
