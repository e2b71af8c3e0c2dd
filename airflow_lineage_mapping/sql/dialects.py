"""How the dialects differ, as data, and what people call them. Nothing here loads sqlglot."""

from __future__ import annotations

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Traits:
    """One dialect's rules for names."""

    #: How many parts a full table name has: database.schema.table, or schema.table.
    name_parts: int = 3
    #: The schema that a connection uses unless told otherwise.
    usual_schema: str | None = None


DIALECTS = {
    "athena": Traits(usual_schema="default"),
    "bigquery": Traits(),
    "clickhouse": Traits(2, "default"),
    "databricks": Traits(usual_schema="default"),
    "duckdb": Traits(usual_schema="main"),
    "hive": Traits(2, "default"),
    "mysql": Traits(2),
    "oracle": Traits(2),
    "postgres": Traits(usual_schema="public"),
    "redshift": Traits(usual_schema="public"),
    "snowflake": Traits(usual_schema="PUBLIC"),
    "spark": Traits(2, "default"),
    "sqlite": Traits(2, "main"),
    "teradata": Traits(2),
    "trino": Traits(),
    "tsql": Traits(usual_schema="dbo"),
}
_STANDARD = Traits()

_OTHER_NAMES = {
    "athena": "awsathena",
    "bigquery": "gcpbigquery googlebigquery googlesql bq",
    "clickhouse": "clickhousedb",
    "databricks": "databrickssql unitycatalog",
    "duckdb": "motherduck md",
    "hive": "hive2 hivecli hiveserver2 hiveql impala",
    "mysql": "mariadb tidb singlestore starrocks doris oceanbase",
    "postgres": "postgresql pg psql alloydb greenplum cockroachdb timescaledb crate vertica",
    "redshift": "redshiftconnector",
    "spark": "spark2 sparksql",
    "sqlite": "sqlite3",
    "trino": "presto prestodb starburst",
    "tsql": "mssql sqlserver azuresql synapse azuresynapse fabric fabricwarehouse transactsql",
}
_BY_NAME = {name: name for name in DIALECTS} | {
    other: name for name, others in _OTHER_NAMES.items() for other in others.split()
}


def dialect_for(name: str | None) -> str | None:
    """The key in DIALECTS for a dialect's name, a connection type, a URL or a namespace.

    ``postgresql``, ``mssql+pyodbc``, ``jdbc:oracle:thin:@db`` and ``awsathena://host`` all work.
    """
    scheme = re.split(r"[:+]", (name or "").lower().removeprefix("jdbc:"), maxsplit=1)[0]
    return _BY_NAME.get(re.sub(r"[\s_-]", "", scheme))


def traits_of(name: str | None) -> Traits:
    """The rules of a dialect, or of standard SQL if the name is unknown."""
    return DIALECTS.get(dialect_for(name) or "", _STANDARD)
