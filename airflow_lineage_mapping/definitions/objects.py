"""Definitions as the SQL engine takes them and gives them."""

from __future__ import annotations

from typing import cast

from airflow_lineage_mapping.definitions.record import Column, Definition, Kind, Source
from airflow_lineage_mapping.definitions.registry import Registry
from airflow_lineage_mapping.event.dataset_id import DatasetId
from airflow_lineage_mapping.sql import SchemaObject
from airflow_lineage_mapping.sql.result import ObjectKind


def definition_of(found: SchemaObject, namespace: str, source: Source, since: float) -> Definition:
    kind = Kind(found.kind)
    lacks_columns = kind not in (Kind.ROUTINE, Kind.TRIGGER) and not found.columns
    return Definition(
        DatasetId.parse(namespace, found.name),
        kind,
        source,
        since,
        tuple(Column(c.name, c.type, c.description, formula=c.formula) for c in found.columns),
        complete=bool(found.columns),
        body=found.body,
        search_path=found.search_path,
        parent=DatasetId.parse(namespace, found.parent) if found.parent else None,
        description=found.description,
        dropped=found.dropped,
        altered=lacks_columns and not found.dropped,
    )


def stored_objects(registry: Registry, id_: DatasetId, *, any_case: bool) -> list[Definition]:
    """What has that name, unless it is a plain table, and the triggers of that table."""
    relation = registry.relation(id_, any_case=any_case)
    is_plain = relation is None or (relation.kind is Kind.TABLE and relation.parent is None)
    return [
        *([] if relation is None or is_plain else [relation]),
        *registry.routines(id_, any_case=True),
        *registry.triggers(id_, any_case=any_case),
    ]


def object_of(definition: Definition, asked: DatasetId) -> SchemaObject:
    """``asked`` is the name that led to it, which may be spelt otherwise than its id."""
    name, parent = asked, definition.parent
    if definition.kind is Kind.TRIGGER:
        name, parent = asked._replace(parts=asked.parts + definition.id.parts[-1:]), asked
    return SchemaObject(
        cast(ObjectKind, definition.kind.value),
        name.name,
        definition.body,
        definition.search_path,
        parent.name if parent else None,
    )
