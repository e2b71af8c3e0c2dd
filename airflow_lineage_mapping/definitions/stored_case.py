"""Spell a name that someone typed as its engine stores it.

    snowflake://acme  dw.raw.orders  ->  DW.RAW.ORDERS
    trino://lake:443  Lake.Raw.Orders  ->  lake.raw.orders

Where the engine folds to upper case, a name in quotes keeps its own. Producers drop the quotes, so
they are looked for in the SQL.
"""

from __future__ import annotations

import re
from dataclasses import replace
from functools import cached_property

from airflow_lineage_mapping.event.dataset_id import UNKNOWN_SCHEMA, DatasetId
from airflow_lineage_mapping.event.namespaces import ATHENAS_CATALOG
from airflow_lineage_mapping.sql import dialect_for, traits_of

_PLAIN = re.compile(r"[A-Za-z_][\w$#]*", re.ASCII)


def has_misreported_names(namespace: str) -> bool:
    """Whether producers are known to name this engine's tables otherwise than it does."""
    return bool(traits_of(namespace).stored_case) or dialect_for(namespace) in ("mysql", "bigquery")


class StoredCase:
    def __init__(self, namespace: str, sql: str = "") -> None:
        self._dialect, self._sql = dialect_for(namespace), sql
        self._traits = traits_of(namespace)
        self.case = self._traits.stored_case

    def table(self, table: DatasetId) -> DatasetId:
        first, *rest = table.parts
        if len(rest) == 2 and self._dialect in ("oracle", "athena"):
            # A service and a data catalog are named outside SQL.
            first = ATHENAS_CATALOG if first.lower() == ATHENAS_CATALOG.lower() else first
        else:
            first = self._name(first)
        return table._replace(parts=(first, *map(self._name, rest)))

    def column(self, name: str) -> str:
        """Databricks keeps the case that a column was made with."""
        return name if self._dialect == "databricks" else self._name(name)

    def _name(self, name: str) -> str:
        if self._dialect == "oracle" and "@" in name:  # a table behind a link
            table, _, link = name.rpartition("@")
            return f"{self._name(table)}@{link.upper()}"
        if self.case is None or name == UNKNOWN_SCHEMA or not _PLAIN.fullmatch(name):
            return name
        if self.case == "lower":
            return name.lower()
        return self._always_quoted.get(name.upper(), name.upper())

    @cached_property
    def _always_quoted(self) -> dict[str, str]:
        """By their upper case."""
        if '"' not in self._sql:
            return {}
        from airflow_lineage_mapping.sql.text.lexer import read_or_leave  # tasks never need it

        # A block of code between dollars has names too.
        script = read_or_leave(self._sql, replace(self._traits, dollar_quotes=False))
        bare = set(re.findall(r"[\w$#]+", script.mask))
        quoted = (
            script.text[slice(*found.span(1))] for found in re.finditer('"(~+)"', script.mask)
        )
        return {name.upper(): name for name in quoted if name.upper() not in bare}
