"""What each catalog needs done to an event before it shows the event's lineage.

A profile is a row of the table below. Its steps change a destination's own copy of the event, in
order. The reasons are with the steps, and in docs/catalogs.md.
"""

from __future__ import annotations

from dataclasses import dataclass

from airflow_lineage_mapping.delivery.profiles import atlan, columns, jobs, limits, namespaces
from airflow_lineage_mapping.delivery.profiles.parcel import Step


@dataclass(frozen=True)
class Profile:
    steps: tuple[Step, ...] = ()
    runs_only: bool = False
    """A job event is sent as a completed run, and a dataset event not at all."""
    event_types: tuple[str, ...] | None = None
    """What is sent unless the destination's filter names event types."""
    max_bytes: int | None = None


PROFILES: dict[str | None, Profile] = {
    None: Profile(),
    "marquez": Profile(
        (
            jobs.repeat_datasets,
            jobs.complete_job_type,
            columns.keep_direct,
            columns.declare_in_schemas,
            columns.describe_the_old_way,
            namespaces.spell_as_marquez,
            limits.fit_marquez_tables,
        )
    ),
    "datahub": Profile(
        (jobs.repeat_datasets, jobs.name_the_engine, columns.keep_direct, columns.type_every_field),
        runs_only=True,
    ),
    "openmetadata": Profile(
        (jobs.repeat_datasets, columns.keep_direct, columns.list_sources_as_inputs),
        runs_only=True,
        event_types=("COMPLETE",),
    ),
    "atlan": Profile(
        (
            atlan.place_in_two_levels,
            jobs.repeat_datasets,
            atlan.describe_as_airflow_task,
            columns.keep_direct,
            columns.mark_as_direct,
            columns.declare_in_schemas,
            namespaces.spell_as_standard,
            atlan.pair_with_start,
        ),
        runs_only=True,
    ),
    "ibm": Profile((jobs.repeat_datasets, columns.drop_dataset_array), runs_only=True),
    "collibra": Profile((jobs.repeat_datasets, namespaces.spell_as_standard)),
    "datazone": Profile(runs_only=True, max_bytes=300_000),
    "datarentgen": Profile((jobs.describe_dag_run_as_airflow_2,), runs_only=True),
}
