"""Events, runs, the graph and the outbox, in SQLite or PostgreSQL."""

from airflow_lineage_mapping.store.db.database import Store

__all__ = ["Store"]
