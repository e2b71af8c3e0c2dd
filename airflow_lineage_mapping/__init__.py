"""Column lineage, task flow and mapping rules for Airflow's OpenLineage events."""

__version__ = "0.1.0"
