"""Import and compile what observation otherwise loads when a task first needs it. Patch nothing."""

from __future__ import annotations

from importlib import import_module

from airflow_lineage_mapping.event.observation import Connection
from airflow_lineage_mapping.observe import drivers
from airflow_lineage_mapping.observe.drivers import unknown
from airflow_lineage_mapping.observe.drivers.plans import Plans

_MODULES = """
    commands commands.following dbt drivers.catalogs drivers.session
    rows rows.copying rows.text rows.verdicts
"""
# The most used dialects, each with its drivers' placeholders.
_USUAL = (("postgres", "%"), ("postgres", "%$"), ("mysql", "%"), ("snowflake", "%?:"))


def load() -> None:
    for name in _MODULES.split():
        import_module(f"{__package__}.{name}")
    drivers.load_patches()
    for dialect, placeholders in _USUAL:
        plans = Plans(Connection(dialect), placeholders)
        for parameters in (None, (1,)):
            plans.of("SELECT 1", parameters)
    unknown.examine_modules()
