"""What one event says about datasets and columns, and nothing else of it.

Equal lineage has equal bytes, so the runs of a job mostly share one report.
"""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterator
from typing import Any

import msgspec

from airflow_lineage_mapping.event.access import (
    Event,
    Json,
    encode,
    facet,
    identity,
    job_facet,
    lifecycle_change,
)
from airflow_lineage_mapping.event.column_edge import COLUMN_LINEAGE, Basis, ColumnEdge, read_edges
from airflow_lineage_mapping.event.column_use import ColumnUse, read_use
from airflow_lineage_mapping.event.facets import COVERAGE, PRODUCER, is_ours
from airflow_lineage_mapping.event.gap import Coverage, producers_gaps, read_coverage
from airflow_lineage_mapping.event.unchecked import objects_in
from airflow_lineage_mapping.store.db.types import hash_of

_DESCRIPTION = re.compile(rb'"description":"[^"\\]*+(?>\\.[^"\\]*+)*+"')


class Output(msgspec.Struct, omit_defaults=True):
    namespace: str
    name: str
    #: As in the ``columnLineage`` facet. None if nothing is said of its columns.
    fields: Json | None = None
    dataset: list[Json] = []
    #: That of the edges that name none.
    basis: Basis = Basis.SQL
    #: The datasets that feed it, if they are stated.
    sources: list[tuple[str, str]] | None = None
    dropped: bool = False
    use: ColumnUse | None = None

    def edges(self) -> Iterator[ColumnEdge]:
        body = {"_producer": PRODUCER, "fields": self.fields, "dataset": self.dataset}
        named = {"namespace": self.namespace, "name": self.name}
        edges = read_edges({**named, "facets": {COLUMN_LINEAGE: body}})
        if self.basis is Basis.SQL:
            return edges
        return (e._replace(basis=self.basis) if e.basis is Basis.SQL else e for e in edges)


class Report(msgspec.Struct, omit_defaults=True):
    inputs: list[tuple[str, str]] = []
    outputs: list[Output] = []
    #: By the input's position.
    uses: dict[int, ColumnUse] = {}
    coverage: Coverage | None = None


def unpack(packed: bytes) -> Report:
    return msgspec.json.decode(zlib.decompress(packed), type=Report)


def outline_of(report: bytes) -> int:
    """What two reports share if they differ only in descriptions, as a new date makes them."""
    return hash_of(_DESCRIPTION.sub(b"\0", report))


def report_of(event: Event) -> bytes | None:
    """The event's report as JSON. None when it names no dataset and says nothing of gaps."""
    written = [event["dataset"]] if event.get("dataset") else event.get("outputs") or ()
    by_hand = job_facet(event, "jobType").get("integration") == "CSV"
    outputs = [_output(one, Basis.DECLARATION if by_hand else Basis.PLAN) for one in written]
    outputs += map(_stated_output, _datasets_in(job_facet(event, "lineage").get("entries")))
    inputs, coverage = event.get("inputs") or (), _coverage(event)
    if not (inputs or outputs or coverage):
        return None
    uses = {at: use for at, one in enumerate(inputs) if (use := read_use(one, "inputFacets"))}
    return encode(Report([identity(one) for one in inputs], outputs, uses, coverage))


def is_dropped(dataset: Json) -> bool:
    return lifecycle_change(dataset) == "DROP"


def _coverage(event: Event) -> Coverage | None:
    if facet(event.get("run") or event.get("job"), COVERAGE):
        return read_coverage(event)
    gaps = producers_gaps(event)
    return Coverage(tuple(gaps)) if gaps else None


def _output(dataset: Json, others_basis: Basis) -> Output:
    output = Output(*identity(dataset))
    if columns := facet(dataset, COLUMN_LINEAGE):
        output.fields, output.dataset = columns.get("fields") or {}, columns.get("dataset") or []
        is_traced = is_ours(columns) and others_basis is not Basis.DECLARATION
        output.basis = Basis.SQL if is_traced else others_basis
    if stated := facet(dataset, "lineage"):
        _add_stated(output, stated)
    output.dropped, output.use = is_dropped(dataset), read_use(dataset, "outputFacets")
    return output


def _stated_output(entry: Json) -> Output:
    output = Output(*identity(entry))
    _add_stated(output, entry)
    return output


def _add_stated(output: Output, entry: Json) -> None:
    """Take an entry of the standard's ``lineage`` facet, in the terms of ``columnLineage``."""
    inputs = _datasets_in(entry.get("inputs"))
    output.sources = [identity(source) for source in inputs]
    if isinstance(fields := entry.get("fields"), dict) and fields:
        output.basis, output.dataset = Basis.DECLARATION, _columns_in(inputs)
        output.fields = {
            column: {"inputFields": _columns_in(_datasets_in(made.get("inputs")))}
            for column, made in fields.items()
            if isinstance(made, dict)
        }


def _datasets_in(entries: Any) -> list[Json]:
    return [
        entry
        for entry in objects_in(entries)
        if entry.get("type") == "DATASET"
        and all(isinstance(entry.get(part), str) for part in ("namespace", "name"))
    ]


def _columns_in(inputs: list[Json]) -> list[Json]:
    return [
        {
            **{part: source[part] for part in ("namespace", "name", "field")},
            "transformations": objects_in(source.get("transformations")),
        }
        for source in inputs
        if isinstance(source.get("field"), str)
    ]
