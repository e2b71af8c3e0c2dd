"""The parts of dbt's ``manifest.json`` that lineage needs. The rest is skipped while decoding."""

from __future__ import annotations

import re
from graphlib import TopologicalSorter
from typing import Any

import msgspec

from airflow_lineage_mapping.event.access import Json

#: The kinds of node that build a table or a view.
BUILDERS = ("model", "snapshot", "seed")
_SENDS_SQL = re.compile(r"\b(?:run_query|statement|adapter\.execute)\s*\(")


class Documented(msgspec.Struct):
    """A column, and what a node has in common with one."""

    name: str
    description: str | None = None
    data_type: str | None = None
    tags: list[str] = []
    meta: Json = {}
    config: Json | None = None

    @property
    def all_tags(self) -> list[str]:
        """``meta: {pii: true}`` counts as the tag ``pii``."""
        stated = self.setting("tags") or []
        flags = [key for key, value in self.all_meta.items() if value is True]
        return list(
            dict.fromkeys([*self.tags, *([stated] if isinstance(stated, str) else stated), *flags])
        )

    @property
    def all_meta(self) -> Json:
        return {**self.meta, **(self.setting("meta") or {})}

    def setting(self, key: str) -> Any:
        return (self.config or {}).get(key)


class Dependencies(msgspec.Struct):
    nodes: list[str] = []
    macros: list[str] = []


class Macro(msgspec.Struct):
    package_name: str = ""
    macro_sql: str = ""
    depends_on: Dependencies = msgspec.field(default_factory=Dependencies)


class Node(Documented, kw_only=True):
    unique_id: str
    resource_type: str
    package_name: str = ""
    database: str | None = None
    schema: str | None = None
    alias: str | None = None
    #: A source's table.
    identifier: str | None = None
    relation_name: str | None = None
    original_file_path: str = ""
    language: str = "sql"
    raw_code: str | None = None
    compiled_code: str | None = None
    columns: dict[str, Documented] = {}
    depends_on: Dependencies = msgspec.field(default_factory=Dependencies)
    group: str | None = None
    #: The model that a generic test is about.
    attached_node: str | None = None
    #: How a source's freshness is checked.
    loaded_at_field: str | None = None
    loaded_at_query: str | None = None
    freshness: Json | None = None

    def with_own_name(self, template: str) -> str:
        """Fill in ``{{ this }}``."""
        return re.sub(r"\{\{\s*this\s*\}\}", lambda _: self.relation_name or "", template)

    @property
    def parts(self) -> tuple[str, ...]:
        table = self.identifier or self.alias or self.name
        return tuple(filter(None, (self.database, self.schema, table)))

    @property
    def materialized(self) -> str:
        return self.setting("materialized") or self.resource_type

    @property
    def builds_relation(self) -> bool:
        return self.resource_type in BUILDERS and self.materialized != "ephemeral"


class Metadata(msgspec.Struct):
    dbt_schema_version: str
    generated_at: str
    invocation_id: str | None = None
    adapter_type: str | None = None


class Manifest(msgspec.Struct):
    metadata: Metadata
    nodes: dict[str, Node]
    sources: dict[str, Node] = {}
    macros: dict[str, Macro] = {}
    groups: dict[str, Json] | None = None

    def find(self, unique_id: str) -> Node | None:
        return self.nodes.get(unique_id) or self.sources.get(unique_id)

    def relations_read_by(self, node: Node) -> list[Node]:
        """An ephemeral model is no table: what it reads takes its place."""
        return [parent for parent in self._parents(node) if parent.materialized != "ephemeral"]

    def _parents(self, node: Node) -> list[Node]:
        found: dict[str, Node] = {}
        waiting = list(node.depends_on.nodes)
        for unique_id in waiting:
            if unique_id not in found and (parent := self.find(unique_id)):
                found[unique_id] = parent
                waiting += parent.depends_on.nodes if parent.materialized == "ephemeral" else ()
        return list(found.values())

    def askers(self, node: Node) -> list[str]:
        """The ids of those that send SQL as they are compiled: it, and ephemeral models in it."""
        parts = [node, *(one for one in self._parents(node) if one.materialized == "ephemeral")]
        return [one.unique_id for one in parts if self._sends_sql(one)]

    def _sends_sql(self, node: Node) -> bool:
        """dbt's own macros ask only the catalog."""
        own = ("dbt", f"dbt_{self.metadata.adapter_type}")
        texts, passed, waiting = [node.raw_code or ""], set(), list(node.depends_on.macros)
        for name in waiting:
            if name not in passed and (macro := self.macros.get(name)):
                passed.add(name)
                if macro.package_name not in own:
                    texts.append(macro.macro_sql)
                    waiting += macro.depends_on.macros
        return any(map(_SENDS_SQL.search, texts))

    def owners_of(self, node: Node) -> list[str]:
        stated = node.all_meta.get("owner") or node.all_meta.get("owners")
        if not stated and node.group:
            group = (self.groups or {}).get(f"group.{node.package_name}.{node.group}", {})
            owner = group.get("owner") or {}
            stated = owner.get("email") or owner.get("name")
        names = stated if isinstance(stated, list) else [stated]
        return [name for name in names if isinstance(name, str)]

    def in_build_order(self) -> list[Node]:
        graph = {name: node.depends_on.nodes for name, node in self.nodes.items()}
        order = TopologicalSorter(graph).static_order()
        return [self.nodes[name] for name in order if name in self.nodes]
