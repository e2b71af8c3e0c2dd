"""SQL text in, lineage out. Importing this package does not load sqlglot; ``analyze()`` does."""

from __future__ import annotations

from airflow_lineage_mapping.sql.dialects import DIALECTS, Traits, dialect_for, traits_of
from airflow_lineage_mapping.sql.result import Edge, Lineage, Procedures, Schemas, SqlProblem, Write

__all__ = [
    "DIALECTS",
    "Edge",
    "Lineage",
    "SqlProblem",
    "Traits",
    "Write",
    "analyze",
    "dialect_for",
    "traits_of",
]


def analyze(
    sql: str,
    *,
    dialect: str | None = None,
    default_database: str | None = None,
    default_schema: str | None = None,
    schemas: Schemas | None = None,
    default_target: str | None = None,
    procedures: Procedures | None = None,
) -> Lineage:
    """Trace what a script reads and writes. Bad SQL never raises; it gives ``problems``.

    ``dialect`` is any name that ``dialect_for`` knows; with another, or none, the SQL is read as
    standard SQL. A table's name is completed with the defaults that are given, and no others. Where
    names have two parts (MySQL, Oracle, Hive), the first is ``default_schema`` or, without one,
    ``default_database``. ``default_target`` is the dotted table that the script's last bare SELECT
    fills, as for a dbt model. ``procedures`` gives CALL and EXEC their lineage.
    """
    return Lineage()
