"""Spell a table and its columns the same throughout an event, or a column's path would be cut.

Some producers leave a column's quotes on its name. Some write a table or a column in another case
in ``columnLineage`` than in the event's own datasets, whose spelling then wins.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property
from operator import itemgetter

from airflow_lineage_mapping.event.access import (
    Event,
    Json,
    datasets,
    facet,
    identity,
    schema_fields,
)
from airflow_lineage_mapping.event.column_edge import COLUMN_LINEAGE
from airflow_lineage_mapping.event.dataset_id import holds_files
from airflow_lineage_mapping.event.merging import united
from airflow_lineage_mapping.pipeline.mapping.column_case import with_folded_columns

_QUOTED = re.compile(r'"((?:[^"]|"")+)"|`([^`]+)`')
_QUOTE = re.compile('["`]')
_NAME = itemgetter("name")
_BIGQUERY_PARTITION = re.compile(r"\$\w+`?$")


def respell(event: Event) -> None:
    tables = [dataset for dataset in datasets(event) if not holds_files(dataset["namespace"])]
    for table in tables:
        if _QUOTE.search("".join(map(_NAME, schema_fields(table)))):
            table.update(with_folded_columns(table, _unquoted))
        _keep_table_of_dropped_partition(table)
    if traced := [dataset for dataset in datasets(event) if facet(dataset, COLUMN_LINEAGE)]:
        own = _Tables(tables)
        for dataset in traced:
            _respell_lineage(dataset, own)


def _keep_table_of_dropped_partition(table: Json) -> None:
    """Mapping makes ``rides$20270104`` one with ``rides``, which is still there."""
    if table["namespace"] == "bigquery" and _BIGQUERY_PARTITION.search(table["name"]):
        table.get("facets", {}).pop("lifecycleStateChange", None)


class _Table:
    def __init__(self, dataset: Json) -> None:
        self.dataset = dataset

    @cached_property
    def _columns(self) -> dict[str, str | None]:
        return _by_any_case(field["name"] for field in schema_fields(self.dataset))

    def spell(self, column: str) -> str:
        column = _unquoted(column)
        return self._columns.get(column) or self._columns.get(column.lower()) or column


class _Tables:
    def __init__(self, tables: list[Json]) -> None:
        self._exact = {identity(table): _Table(table) for table in reversed(tables)}
        self._names = _by_any_case(" ".join(named) for named in self._exact)
        self._by_text = {" ".join(named): table for named, table in self._exact.items()}

    def find(self, reference: Json) -> _Table:
        named = identity(reference)
        if named not in self._exact:
            spelt = self._names.get(" ".join(named).lower())
            self._exact[named] = self._by_text[spelt] if spelt else _Table(reference)
        return self._exact[named]


def _respell_lineage(dataset: Json, own: _Tables) -> None:
    body = facet(dataset, COLUMN_LINEAGE)
    fields: Json = body.get("fields") or {}
    sources = (source for entry in fields.values() for source in entry["inputFields"])
    for source in (*sources, *(body.get("dataset") or ())):
        if not holds_files(source["namespace"]):
            table = own.find(source)
            source["namespace"], source["name"] = identity(table.dataset)
            source["field"] = table.spell(source["field"])
    if fields and not holds_files(dataset["namespace"]):
        target, spelt = _Table(dataset), dict[str, list[Json]]()
        for column, entry in fields.items():
            spelt.setdefault(target.spell(column), []).append(entry)
        body["fields"] = {column: united(entries) for column, entries in spelt.items()}


def _by_any_case(names: Iterable[str]) -> dict[str, str | None]:
    """Each name by itself, and by its lower case unless two have the same."""
    exact: dict[str, str | None] = {name: name for name in names}
    lowered: dict[str, str | None] = {}
    for name in exact:
        lowered[name.lower()] = None if name.lower() in lowered else name
    return lowered | exact


def _unquoted(column: str) -> str:
    found = _QUOTED.fullmatch(column)
    return (found[2] or found[1].replace('""', '"')) if found else column
