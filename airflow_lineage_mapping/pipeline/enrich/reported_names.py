"""Correct the names that a producer gave a warehouse's tables, before anything is traced.

    dw.raw.orders on Snowflake      DW.RAW.ORDERS
    mart.raw.orders on MySQL        raw.orders
    acme._script4be1.tmp            no table at all

A name that the database itself gave is left as it is.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache

from airflow_lineage_mapping.definitions.record import Family, Source
from airflow_lineage_mapping.definitions.registry import Registry
from airflow_lineage_mapping.definitions.stored_case import StoredCase, has_misreported_names
from airflow_lineage_mapping.event.access import Event, Json, datasets, facet, integration_of
from airflow_lineage_mapping.event.column_edge import COLUMN_LINEAGE
from airflow_lineage_mapping.event.dataset_id import DatasetId
from airflow_lineage_mapping.event.facets import PRODUCER
from airflow_lineage_mapping.event.merging import FACET_GROUPS, distinct_datasets, united
from airflow_lineage_mapping.pipeline.enrich.airflow_facts import sql_of
from airflow_lineage_mapping.pipeline.enrich.sql.connection import lacks_schema, name_parts
from airflow_lineage_mapping.pipeline.enrich.sql.script import DATABASE, Origin, origin_of
from airflow_lineage_mapping.pipeline.enrich.sql.sql_text import read_text
from airflow_lineage_mapping.pipeline.enrich.sql.table_names import fields_of
from airflow_lineage_mapping.pipeline.mapping.column_case import with_folded_columns
from airflow_lineage_mapping.sql import dialect_for

Fold = Callable[[str], str]
#: What a table becomes, and what its columns' names are passed through. None drops it.
Change = Callable[[DatasetId], tuple[DatasetId, Fold] | None]

# The datasets that BigQuery makes for a script, for a session and for a query's result.
_HIDDEN_DATASET = re.compile(r"_script[0-9a-f]+|_[0-9a-f]{40}|_SESSION")


def correct_names(event: Event, registry: Registry) -> None:
    # A relationship CSV names the store's own datasets.
    is_exact = integration_of(event) in (DATABASE, "CSV") or (
        "job" not in event and event.get("producer") == PRODUCER
    )
    if not is_exact and any(has_misreported_names(one["namespace"]) for one in datasets(event)):
        _apply(event, cache(_Corrections(event, registry).of))


def drop_without_schema(event: Event) -> list[DatasetId]:
    """Drop what Airflow reported as ``dw.None.orders``, and say which tables those were."""
    unnamed = [
        table
        for table in map(DatasetId.of, datasets(event))
        if lacks_schema(table.parts) and integration_of(event) == "AIRFLOW"
        if not read_text(sql_of(event) or "").mentions(".".join(table.parts[-2:]))
    ]
    if unnamed:
        _apply(event, lambda table: None if table in unnamed else (table, str))
    return unnamed


class _Corrections:
    def __init__(self, event: Event, registry: Registry) -> None:
        self._registry = registry
        self._case_in = cache(lambda namespace: StoredCase(namespace, sql_of(event) or ""))
        self._by_airflow = origin_of(event) is Origin.PARSER
        self._looked_up = {
            DatasetId.of(one) for one in datasets(event) if self._by_airflow and fields_of(one)
        }

    def of(self, table: DatasetId) -> tuple[DatasetId, Fold] | None:
        if _is_bigquerys_own(table):
            return None
        is_looked_up, case = table in self._looked_up, self._case_in(table.namespace)
        if self._by_airflow:
            table = _without_extra_parts(table)
        if case.case is None or (is_looked_up and case.case == "upper"):
            return table, str
        if is_looked_up:  # under the name that was typed
            return case.table(table), str
        known = self._registry.exact(Family.RELATION, table) if case.case == "upper" else None
        if known is None or known.source not in (Source.SCAN, Source.DUMP):
            table = case.table(table)
            known = self._registry.relation(table)
        elif known.id.parts[-2:] != table.parts[-2:]:  # a data source gave it another case
            table = case.table(table)
        stored = set(known.column_names if known and known.complete else ())
        return table, lambda column: column if column in stored else case.column(column)


def _is_bigquerys_own(table: DatasetId) -> bool:
    if table.namespace != "bigquery" or len(table.parts) < 2:
        return False
    dataset, name = table.parts[-2:]
    return bool(_HIDDEN_DATASET.fullmatch(dataset)) or (dataset[:1], name[:4]) == ("_", "anon")


def _without_extra_parts(table: DatasetId) -> DatasetId:
    """Airflow puts the connection's defaults before a name that has its own."""
    dialect, parts = dialect_for(table.namespace), table.parts
    if dialect == "mysql" and len(parts) == 3:
        database = parts[1] if name_parts(table.name)[1] else parts[0]
        return table._replace(parts=(database, parts[2]))
    if dialect == "snowflake" and len(parts) > 3:
        return table._replace(parts=(parts[0], *parts[2:])[-3:])
    return table


def _apply(event: Event, change: Change) -> None:
    for side in ("inputs", "outputs"):
        if side in event:
            changed = (_changed(dataset, change) for dataset in event[side])
            event[side] = distinct_datasets(filter(None, changed))
    if "dataset" in event:
        event["dataset"] = _changed(event["dataset"], change) or event["dataset"]


def _changed(dataset: Json, change: Change) -> Json | None:
    if (found := change(DatasetId.of(dataset))) is None:
        return None
    table, fold = found
    dataset = with_folded_columns(dataset, fold) | table.reference()
    for group in dataset.keys() & FACET_GROUPS:
        dataset[group] = {key: _within(body, change) for key, body in dataset[group].items()}
    if fields := facet(dataset, COLUMN_LINEAGE).get("fields"):
        folded: dict[str, list[Json]] = {}
        for column, entry in fields.items():
            folded.setdefault(fold(column), []).append(entry)
        facet(dataset, COLUMN_LINEAGE)["fields"] = {c: united(same) for c, same in folded.items()}
    return dataset


def _within(value: object, change: Change) -> object:
    """A facet's content, with each reference to a table changed. None for one that is dropped."""
    if isinstance(value, list):
        pairs = ((item, _within(item, change)) for item in value)
        return [after for before, after in pairs if after is not None or before is None]
    if not isinstance(value, dict):
        return value
    inner = {key: _within(item, change) for key, item in value.items()}
    if not all(isinstance(inner.get(key), str) for key in ("namespace", "name")):
        return inner
    if (found := change(DatasetId.of(inner))) is None:
        return None
    if isinstance(field := inner.get("field"), str):
        inner["field"] = found[1](field)
    return inner | found[0].reference()
