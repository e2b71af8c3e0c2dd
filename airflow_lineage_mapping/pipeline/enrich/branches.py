"""Count the columns that a template names in a branch which this run did not take as maybe used."""

from __future__ import annotations

from airflow_lineage_mapping.definitions.dbt.jobs import NODE_FACET
from airflow_lineage_mapping.definitions.registry import Registry
from airflow_lineage_mapping.event.access import Event, job_facet, run_facet
from airflow_lineage_mapping.event.column_use import SIDES, ColumnUse, add_use, read_use
from airflow_lineage_mapping.event.dataset_id import DatasetId
from airflow_lineage_mapping.event.facets import CONTEXT, SKIPPED_NAMES
from airflow_lineage_mapping.pipeline.enrich.airflow_facts import as_strings


def add_skipped_columns(event: Event, registry: Registry) -> None:
    stated = run_facet(event, CONTEXT).get(SKIPPED_NAMES)
    if not (names := as_strings(stated or job_facet(event, NODE_FACET).get(SKIPPED_NAMES))):
        return
    for key, side in zip(("inputs", "outputs"), SIDES, strict=True):
        for dataset in (one for one in event.get(key, ()) if read_use(one, side)):
            known, maybe = registry.relation(DatasetId.of(dataset)), names
            if known and known.complete:
                maybe = [column for column in known.column_names if column.lower() in names]
            if maybe:
                add_use(dataset, side, ColumnUse(maybe=tuple(maybe)))
