"""Give the registry what events show of tables: their schema facets, and DDL that completed."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from airflow_lineage_mapping.definitions.objects import definition_of
from airflow_lineage_mapping.definitions.record import (
    Column,
    Definition,
    Family,
    Kind,
    Source,
    columns_in,
)
from airflow_lineage_mapping.definitions.registry import Registry
from airflow_lineage_mapping.event.access import (
    Event,
    Json,
    datasets,
    facet,
    integration_of,
    lifecycle_change,
    schema_fields,
    tag_text,
)
from airflow_lineage_mapping.event.dataset_id import DatasetId, holds_files
from airflow_lineage_mapping.event.facets import OWN_TAG_SOURCE, PRODUCER
from airflow_lineage_mapping.event.unchecked import as_dict, as_text
from airflow_lineage_mapping.pipeline.enrich.sql.script import Origin, origin_of
from airflow_lineage_mapping.pipeline.enrich.sql.table_names import fields_of
from airflow_lineage_mapping.pipeline.enrich.sql.tracing import Traced

# These list only the columns of a data frame, as dbt lists only those that someone documented.
_PARTIAL_SCHEMAS = frozenset({"SPARK", "FLINK"})


def learn_schemas(event: Event, registry: Registry, time: float) -> None:
    tables = [
        (DatasetId.of(dataset), dataset)
        for dataset in datasets(event)
        if _describes_a_table(dataset) or _column_tags(dataset)
    ]
    if not tables or event.get("producer") == PRODUCER:  # it came from the registry
        return
    registry.prefetch((Family.RELATION, id_) for id_, _ in tables)
    complete = integration_of(event) not in _PARTIAL_SCHEMAS
    complete &= origin_of(event) is not Origin.MANIFEST
    has_completed = event.get("eventType", "COMPLETE") == "COMPLETE"
    for id_, dataset in tables:
        shown = partial(Definition, id_, _kind(dataset), Source.EVENT, time)
        if has_completed and lifecycle_change(dataset) == "DROP":
            registry.add(shown(dropped=True))
        elif columns := _columns(dataset):
            is_whole = complete and bool(schema_fields(dataset)) and not holds_files(id_.namespace)
            registry.add(shown(columns, complete=is_whole))


def add_known_types(event: Event, registry: Registry) -> None:
    """Catalogs replace a table's schema with an event's, so names alone would cost it its types."""
    for dataset in datasets(event):
        untyped = [field for field in schema_fields(dataset) if not field.get("type")]
        if untyped and (known := registry.relation(DatasetId.of(dataset))):
            types = {column.name.lower(): column.type for column in known.columns}
            types |= {column.name: column.type for column in known.columns}
            for field in untyped:
                if type_ := types.get(field["name"]) or types.get(field["name"].lower()):
                    field["type"] = type_


def _describes_a_table(dataset: Json) -> bool:
    described = facet(dataset, "schema") or facet(dataset, "lifecycleStateChange")
    return bool(described) and not holds_files(dataset["namespace"])


def _kind(dataset: Json) -> Kind:
    stated = facet(dataset, "datasetType").get("datasetType")
    return Kind.of_relation(stated) if stated else Kind.TABLE


def _column_tags(dataset: Json) -> dict[str, list[str]]:
    """By the column's name as the schema facet spells it."""
    tags: dict[str, list[str]] = {}
    if not (stated := facet(dataset, "tags").get("tags")):
        return tags
    for tag in map(as_dict, stated):
        if (column := as_text(tag.get("field"))) and tag.get("source") != OWN_TAG_SOURCE:
            tags.setdefault(column, []).append(tag_text(tag))
    names = {field["name"] for field in fields_of(dataset)} if tags else set()
    spellings = {name.lower(): name for name in names}
    for column in tags.keys() - names:
        if spelt := spellings.get(column.lower()):
            tags.setdefault(spelt, []).extend(tags.pop(column))
    return tags


def _columns(dataset: Json) -> tuple[Column, ...]:
    tags = _column_tags(dataset)
    columns = columns_in(fields_of(dataset)) or list(map(Column, tags))
    if tags:
        columns = [replace(column, tags=tuple(tags.get(column.name, ()))) for column in columns]
    return tuple(columns)


def learn_ddl(traced: Traced, registry: Registry, time: float) -> None:
    """For a script that ran to its end."""
    if namespace := traced.script.connection.namespace:
        for definition in _left_by(traced, namespace, time):
            registry.add(definition)


def _left_by(traced: Traced, namespace: str, time: float) -> Iterator[Definition]:
    def whole(name: str) -> DatasetId:
        return DatasetId.parse(namespace, traced.script.connection.whole_name(name))

    lineage, described = traced.lineage, set()
    for found in lineage.objects:
        definition = definition_of(found, namespace, Source.DDL, time)
        described.add((definition.family, found.name.lower()))
        if found.parent:
            definition = replace(definition, parent=whole(found.parent))
        if definition.family is Family.ROUTINE:
            yield replace(definition, id=whole(found.name))
        elif definition.family is Family.TRIGGER and definition.parent:
            parts = (*definition.parent.parts, definition.id.parts[-1])
            yield replace(definition, id=DatasetId(namespace, parts))
        elif id_ := traced.ids.get(found.name):
            yield replace(definition, id=id_)
    for name, columns in (lineage.schema_changes | _model_columns(traced)).items():
        if (Family.RELATION, name.lower()) not in described and name in traced.ids:
            yield _reshaped(traced, name, columns, time)


def _reshaped(traced: Traced, name: str, columns: list[str] | None, time: float) -> Definition:
    write = traced.lineage.writes.get(name)
    dropped = write is None or write.change == "DROP"
    is_model = traced.script.target is not None and name not in traced.lineage.schema_changes
    return Definition(
        traced.ids[name],
        Kind.VIEW if write and write.is_view else Kind.TABLE,
        # A model's query does not say whether it makes a table or a view.
        Source.RESULT if is_model else Source.DDL,
        time,
        tuple(map(Column, columns or ())),
        complete=bool(columns),
        dropped=dropped,
        altered=not (columns or dropped),
    )


def _model_columns(traced: Traced) -> dict[str, list[str] | None]:
    """A dbt model has the columns of its query, documented or not."""
    script, lineage = traced.script, traced.lineage
    if script.origin is not Origin.MANIFEST or not (script.target and lineage.target_columns):
        return {}
    target = DatasetId.parse(script.connection.namespace or "", script.target)
    columns = [traced.spell(target, column) for column in lineage.target_columns]
    return {name: columns for name in lineage.outputs if traced.ids.get(name) == target}
