"""Put a job's current lineage together from its latest success and from earlier runs.

A run replaces only the lineage of the outputs that it wrote. So an earlier run still counts for an
output that no later one wrote, and for an input that no later one read if that fed no output.
That ends when the job has succeeded without it for 35 days and at least five times.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from airflow_lineage_mapping.event.column_use import ColumnUse
from airflow_lineage_mapping.event.dataset_id import DatasetId, holds_files
from airflow_lineage_mapping.event.gap import Coverage
from airflow_lineage_mapping.store.db.statements import Row
from airflow_lineage_mapping.store.db.types import time_of
from airflow_lineage_mapping.store.write.run_lineage import Edges, RunLineage

#: The keys of reports that are merged with each other, earliest first.
Series = tuple[int, ...]

AGE = timedelta(days=35)
SUCCESSES = 5
# A job that writes a new name each time would otherwise cost more with every run.
_MOST_EARLIER, _MOST_EARLIER_FOR_FILES = 200, 10


@dataclass
class Layer:
    """Runs whose lineage adds up, with the series of each."""

    at: datetime
    series: dict[str, list[Series]] = field(default_factory=dict)

    def distinct(self) -> list[Series]:
        return sorted({one for series in self.series.values() for one in series})


class Part(NamedTuple):
    """What one series gives to the job."""

    series: Series
    inputs: dict[DatasetId, ColumnUse | None]
    outputs: dict[DatasetId, ColumnUse | None]
    edges: Edges
    coverage: Coverage | None
    at: datetime
    is_latest: bool = True


def whole(series: Series, made: RunLineage, at: datetime) -> Part:
    inputs = dict.fromkeys(made.edges.sources()) | made.inputs
    outputs = {id_: output.use for id_, output in made.outputs.items()}
    return Part(series, inputs, outputs, made.edges, made.coverage, at)


def in_layers(runs: Iterable[Row], series: Callable[[str], list[Series]]) -> list[Layer]:
    """Runs that have succeeded, newest first. Of a task's tries, each is a layer of its own."""
    layers: dict[object, Layer] = {}
    slots = set()
    for run in sorted(runs, key=lambda r: (r["succeeded_at"], r["last_event_id"]), reverse=True):
        slot = run["generation"], run["map_index" if run["kind"] == "TASK" else "run_id"]
        together = run["run_id"] if slot in slots else run["generation"]
        slots.add(slot)
        layer = layers.setdefault(together, Layer(run["succeeded_at"]))
        layer.series[run["run_id"]] = series(run["run_id"])
    return list(layers.values())


def has_aged(run: Row, successes: Mapping[int, int]) -> bool:
    """``successes`` are those of its job, in microseconds by generation."""
    at = run["succeeded_at"]
    others = (time_of(micros) for of, micros in successes.items() if of != run["generation"])
    later = [time for time in others if time > at]
    return len(later) >= SUCCESSES and max(later) - at > AGE


def still_counting(
    latest: Layer, earlier: Sequence[Layer], lineage: Callable[[Series], RunLineage]
) -> tuple[list[Part], list[str]]:
    """What the earlier layers add to the latest, and the runs that it comes from."""
    written: set[DatasetId] = set()
    read: set[DatasetId] = set()
    passed: set[Series] = set()
    parts, run_ids, layers, file_layers = [], [], 0, 0
    for layer in (latest, *earlier):
        new = [one for one in layer.distinct() if one not in passed]
        rests = [_rest(one, lineage, layer.at, written, read) for one in new if layer is not latest]
        found = [part for part in rests if part]
        ids = (id_ for part in found for id_ in part.outputs or part.inputs)
        only_files = bool(found) and all(holds_files(id_.namespace) for id_ in ids)
        file_layers += only_files
        if found and not (only_files and file_layers > _MOST_EARLIER_FOR_FILES):
            parts += found
            counting = {part.series for part in found}
            run_ids += [id_ for id_, own in layer.series.items() if counting.intersection(own)]
            if (layers := layers + 1) == _MOST_EARLIER:
                break
        passed.update(new)
        for made in map(lineage, new):
            written.update(made.outputs)
            read.update(made.inputs)
    return parts, run_ids


def _rest(
    series: Series,
    lineage: Callable[[Series], RunLineage],
    at: datetime,
    written: set[DatasetId],
    read: set[DatasetId],
) -> Part | None:
    made = lineage(series)
    outputs = {id_: output.use for id_, output in made.outputs.items() if id_ not in written}
    if made.outputs and not outputs:
        return None
    edges = made.edges.into(outputs)
    idle = made.inputs.keys() - made.edges.sources()
    inputs = {id_: made.inputs.get(id_) for id_ in edges.sources() | (idle - read)}
    return (
        Part(series, inputs, outputs, edges, made.coverage, at, False)
        if inputs or outputs
        else None
    )


def joined_coverage(given: Iterable[Coverage | None]) -> Coverage | None:
    coverages = list(given)
    if not any(coverages):
        return None
    gaps = tuple(dict.fromkeys(gap for one in coverages if one for gap in one.gaps))
    return Coverage(gaps, not gaps and all(one and one.moves_no_data for one in coverages))


def joined_use(one: ColumnUse | None, other: ColumnUse | None) -> ColumnUse | None:
    if one == other:
        return one
    unseen = ColumnUse(partial=True)
    return (one or unseen) | (other or unseen)
