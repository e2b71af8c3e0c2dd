"""Turn the names in a script's lineage into datasets, and find each table's columns.

A table that the event lists keeps the event's spelling. Columns come from the event, else
from memory. A bare name that nothing completes has no dataset: the caller reports it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container

from airflow_lineage_mapping.enrich import remembered
from airflow_lineage_mapping.enrich.connection import name_parts
from airflow_lineage_mapping.enrich.files import file_identity
from airflow_lineage_mapping.enrich.remembered import Kind, Known, columns_of
from airflow_lineage_mapping.enrich.script import Script
from airflow_lineage_mapping.events import Json
from airflow_lineage_mapping.memory import Memory
from airflow_lineage_mapping.sql import Lineage

Identity = tuple[str, str]

# One file is one database, so a bare name is a whole one.
_EMBEDDED = ("sqlite", "duckdb")


class Tables:
    def __init__(self, script: Script, memory: Memory) -> None:
        self._memory = memory
        self._connection = script.connection
        # PostgreSQL's normal form is the stored name. Elsewhere that depends on the server.
        self._any_case = script.connection.dialect != "postgres"
        self._listed: dict[str, dict[str, Json]] = defaultdict(dict)
        for dataset in (*script.inputs, *script.outputs):
            if dataset["namespace"] == script.connection.namespace:
                same_table = self._listed[_last_part(dataset["name"])]
                if dataset["name"] not in same_table or columns_of(dataset):
                    same_table[dataset["name"]] = dataset
        #: What memory supplied, by kind and name.
        self.recalled: dict[tuple[Kind, str], Known] = {}

    def listed(self, name: str) -> Json | None:
        """The event's dataset for a name, which may lack its database or schema."""
        same_table = self._listed.get(_last_part(name), {})
        if name in same_table:
            return same_table[name]
        matches = [
            dataset
            for other, dataset in same_table.items()
            if _ends_alike(name, other, any_case=self._any_case or bool(columns_of(dataset)))
        ]
        return matches[0] if len(matches) == 1 else None

    def columns(self, name: str) -> list[str] | None:
        dataset = self.listed(name)
        if dataset and (found := columns_of(dataset)):
            return found
        known = self._recall("columns", dataset["name"] if dataset else name)
        return known.value if known else None

    def procedure(self, name: str) -> str | None:
        known = self._recall("procedure", name)
        return known.value if known else None

    def identities(self, lineage: Lineage) -> dict[str, Identity]:
        """The dataset of each name in the lineage that has one."""
        names = {*lineage.inputs, *lineage.outputs, *lineage.writes, *lineage.schema_changes}
        names.update(edge.source_table for edge in lineage.edges)
        names.update(w.renamed_from for w in lineage.writes.values() if w.renamed_from)
        namespace = self._connection.namespace
        found = {name: file_identity(name, namespace) for name in lineage.files}
        if namespace:
            for name in names - lineage.files:
                spelt = self._spelling(name, names)
                found[name] = (namespace, spelt) if spelt else None
        return {name: identity for name, identity in found.items() if identity}

    def _spelling(self, name: str, others: Container[str]) -> str | None:
        dataset = self.listed(name)
        if dataset:
            spelt: str = dataset["name"]
            # "Orders" and orders can be two tables in one script.
            return name if spelt.lower() == name.lower() and spelt in others else spelt
        parts = name.split(".")
        if len(parts) > 1 and all(parts):
            known = self._known("columns", name)
            return known.name if known and known.name not in others else name
        return name if self._connection.dialect in _EMBEDDED else None

    def _recall(self, kind: Kind, name: str) -> Known | None:
        known = self._known(kind, name)
        if known:
            self.recalled[kind, known.name] = known
        return known

    def _known(self, kind: Kind, name: str) -> Known | None:
        namespace = self._connection.namespace
        if not namespace:
            return None
        return remembered.recall(self._memory, kind, namespace, name, any_case=self._any_case)


def _last_part(name: str) -> str:
    return name.rpartition(".")[2].lower()


def _ends_alike(name: str, listed: str, *, any_case: bool) -> bool:
    """Whether ``listed`` can be the table ``name``, whose missing parts match anything."""
    wanted, given = name.split("."), name_parts(listed)
    if any_case:
        wanted, given = [p.lower() for p in wanted], [p.lower() for p in given]
    return all(not a or a == b for a, b in zip(reversed(wanted), reversed(given), strict=False))
