"""SQL text in, lineage out. Importing this package does not load sqlglot; ``analyze()`` does."""

from __future__ import annotations

from collections.abc import Sequence

from airflow_lineage_mapping.collector import collector_paused
from airflow_lineage_mapping.sql.dialects import DIALECTS, Traits, dialect_for, traits_of
from airflow_lineage_mapping.sql.result import (
    ColumnChange,
    DeclaredColumn,
    Edge,
    Feed,
    Lineage,
    MissingColumn,
    Objects,
    Procedures,
    Recalled,
    Result,
    ResultColumn,
    SchemaObject,
    Schemas,
    SqlProblem,
    Write,
)

__all__ = [
    "DIALECTS",
    "ColumnChange",
    "DeclaredColumn",
    "Edge",
    "Feed",
    "Lineage",
    "MissingColumn",
    "Recalled",
    "Result",
    "ResultColumn",
    "SchemaObject",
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
    search_path: Sequence[str] = (),
    objects: Objects | None = None,
) -> Lineage:
    """Trace what a script reads and writes. Bad SQL never raises; it gives ``problems``.

    ``dialect`` is any name that ``dialect_for`` knows; with another, or none, the SQL is read as
    standard SQL. A table's name is completed with the defaults that are given, and no others. Where
    names have two parts (MySQL, Oracle, Hive), either default gives the first. ``default_target``
    is the dotted table that the script's last bare SELECT fills, as for a dbt model.
    ``procedures`` gives CALL and EXEC their lineage. ``search_path`` lists several schemas in the
    place of ``default_schema``. ``objects`` gives the views, routines, triggers, partitions and
    synonyms that the database holds.
    """
    with collector_paused():
        from airflow_lineage_mapping.sql.catalog import Catalog
        from airflow_lineage_mapping.sql.script import analyze_script

    traits = traits_of(dialect)
    # It runs only between statements. No variable may keep the catalog, which holds their trees.
    with collector_paused():
        return analyze_script(
            sql,
            traits,
            Catalog(traits, default_database, search_path or [default_schema], schemas, objects),
            default_target,
            procedures,
        )
