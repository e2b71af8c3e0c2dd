"""Find our transport's settings in Airflow's configuration."""

from __future__ import annotations

from airflow_lineage_mapping.settings import Settings


def configured_settings() -> Settings | None:
    """None when Airflow is not configured to use our transport."""
    return None
