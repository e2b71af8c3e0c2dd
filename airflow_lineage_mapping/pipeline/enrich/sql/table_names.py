"""Turn the names in a script's lineage into datasets, and find what is known of each.

A table that the event lists keeps the event's spelling. Columns come from the event, else from the
registry, and only a complete list counts. A bare name that nothing completes has no dataset: the
caller reports it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Sequence
from functools import cached_property

from airflow_lineage_mapping.definitions.objects import object_of, stored_objects
from airflow_lineage_mapping.definitions.record import Definition, Family
from airflow_lineage_mapping.event.access import Json, schema_fields
from airflow_lineage_mapping.event.dataset_id import DatasetId, join_name, split_name
from airflow_lineage_mapping.event.file_names import file_identity
from airflow_lineage_mapping.event.namespaces import ATHENAS_CATALOG
from airflow_lineage_mapping.pipeline.enrich.sql.connection import name_parts
from airflow_lineage_mapping.pipeline.enrich.sql.script import Origin, Script
from airflow_lineage_mapping.pipeline.state import Memory
from airflow_lineage_mapping.sql import Lineage, Recalled, SchemaObject, traits_of

# One file is one database, so a bare name is a whole one.
_EMBEDDED = ("sqlite", "duckdb")


class Tables:
    def __init__(self, script: Script, memory: Memory) -> None:
        self._registry, self._asked = memory.definitions, memory.asked
        self._namespace, self._dialect = script.connection.namespace, script.connection.dialect
        self._connection, self._by_parser = script.connection, script.origin is Origin.PARSER
        self._columns: dict[str, list[str]] = {}
        self._spellings: dict[DatasetId, dict[str, str]] = {}
        # PostgreSQL's normal form is the stored name. Elsewhere that depends on the server.
        self._any_case = self._dialect != "postgres"
        # SQL Server keeps the case that a table was made with, and accepts any other.
        self._ignores_case = self._dialect == "tsql"
        self._datasets = (*script.inputs, *script.outputs)
        self._partial = script.origin in (Origin.MANIFEST, Origin.ENGINE)
        #: The names whose columns were asked for in vain.
        self.missed: set[str] = set()
        #: What the registry supplied, by the name that the event has for it.
        self.recalled: dict[tuple[Family, str], Definition] = {}

    @cached_property
    def _listed(self) -> dict[str, Json]:
        listed: dict[str, Json] = {}
        for dataset in self._datasets:
            is_better = dataset["name"] not in listed or fields_of(dataset)
            has_schema = all(name_parts(dataset["name"])[-2:-1])
            if dataset["namespace"] == self._namespace and is_better and has_schema:
                listed[dataset["name"]] = dataset
        return listed

    @cached_property
    def _alike(self) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
        """The listed names by their lower case, and by each of their endings.

        A script can name one table in thousands of schemas, so nothing scans.
        """
        called, ending_in = defaultdict(list), defaultdict(list)
        for name in self._listed:
            called[name.lower()].append(name)
            for ending in _endings(name):
                ending_in[ending].append(name)
        return called, ending_in

    def listed(self, name: str) -> Json | None:
        """The event's dataset for a name, which may lack its database or schema."""
        if name in self._listed:
            return self._listed[name]
        whole, *shorter = _endings(name)
        called, ending_in = self._alike
        alike = ending_in.get(whole) or [n for ending in shorter for n in called.get(ending, ())]
        if len(alike) != 1:
            return None
        dataset = self._listed[alike[0]]
        same_case = alike[0].endswith(name) or name.endswith(alike[0])
        return dataset if same_case or self._any_case or fields_of(dataset) else None

    def stated_columns(self, name: str) -> list[str] | None:
        """The columns that the event vouches for."""
        return None if self._partial else self._listed_columns(name) or None

    def columns(self, name: str) -> Sequence[str] | None:
        """The best that is known, which may be out of date."""
        if stated := self.stated_columns(name):
            return stated
        known = self.definition(name)
        if known is None or not known.complete:
            self.missed.add(name)
            return None
        self.recalled[Family.RELATION, self._own_spelling(name)] = known
        return Recalled(known.column_names)

    def definition(self, name: str) -> Definition | None:
        dataset = self.listed(name)
        id_ = self._ask(dataset["name"] if dataset else name)
        if id_ is None:
            return None
        # "Orders" is not ORDERS where names are folded, and the first release kept both.
        exact = self._registry.relation(id_) if traits_of(self._dialect).stored_case else None
        return exact or self._registry.relation(id_, any_case=self._any_case)

    def objects(self, name: str) -> list[SchemaObject]:
        if (id_ := self._ask(name)) is None:
            return []
        found = stored_objects(self._registry, id_, any_case=self._any_case)
        for one in found:
            if one.family is Family.ROUTINE:
                self.recalled[one.family, name] = one
        return [
            self._in_sql_terms(object_of(one, DatasetId.parse(id_.namespace, name)))
            for one in found
        ]

    @property
    def doubted(self) -> bool:
        """Whether columns were given that the event does not vouch for."""
        return any(family is Family.RELATION for family, _ in self.recalled)

    def forget_doubted(self) -> None:
        self.recalled = {k: v for k, v in self.recalled.items() if k[0] is not Family.RELATION}

    def spell(self, dataset: DatasetId, column: str) -> str:
        """A column as the dataset's schema facet spells it."""
        if dataset not in self._spellings:
            names = self._listed_columns(dataset.name)
            spellings = (*map(str.lower, names), *names)
            self._spellings[dataset] = dict(zip(spellings, names * 2, strict=True))
        spelling = self._spellings[dataset]
        return spelling.get(column) or spelling.get(column.lower(), column)

    def identities(self, lineage: Lineage, but: set[str]) -> dict[str, DatasetId]:
        """The dataset of each name in the lineage that has one."""
        names = {*lineage.inputs, *lineage.outputs, *lineage.writes, *lineage.schema_changes}
        names.update(lineage.uses, (edge.source_table for edge in lineage.edges))
        names.update(w.renamed_from for w in lineage.writes.values() if w.renamed_from)
        found = {name: file_identity(name, self._namespace) for name in lineage.files}
        if self._namespace:
            for name in names - lineage.files - but:
                spelt = self._spelling(name, names)
                whole = spelt and self._connection.whole_name(spelt)
                found[name] = DatasetId.parse(self._namespace, whole) if whole else None
        return {name: identity for name, identity in found.items() if identity}

    def _ask(self, name: str) -> DatasetId | None:
        if not self._namespace:
            return None
        self._asked.add(id_ := DatasetId.parse(self._namespace, self._connection.whole_name(name)))
        if self._dialect == "oracle" and not self._is_defined(id_):
            # A dump of Oracle does not name the service.
            self._asked.add(short := id_._replace(parts=id_.parts[-2:]))
            return short if self._is_defined(short) else id_
        return id_

    def _is_defined(self, id_: DatasetId) -> bool:
        registry = self._registry
        return bool(registry.relation(id_, any_case=True) or registry.routines(id_, any_case=True))

    def _in_sql_terms(self, found: SchemaObject) -> SchemaObject:
        if self._dialect != "oracle" or not found.parent:
            return found
        return found._replace(parent=join_name(split_name(found.parent)[-2:]))

    def _listed_columns(self, name: str) -> list[str]:
        if name not in self._columns:
            self._columns[name] = [field["name"] for field in fields_of(self.listed(name) or {})]
        return self._columns[name]

    def _spelling(self, name: str, others: Container[str]) -> str | None:
        dataset = self.listed(name)
        if dataset:
            spelt: str = dataset["name"]
            if self._by_parser and self._ignores_case and not fields_of(dataset):
                spelt = self._known_spelling(spelt) or spelt
            # "Orders" and orders can be two tables in one script.
            return name if spelt.lower() == name.lower() and spelt in others else spelt
        if len(split_name(name)) > 1:
            spelt = self._known_spelling(name) or self._like_its_neighbours(name)
            return name if spelt in others else spelt
        return name if self._dialect in _EMBEDDED else None

    def _own_spelling(self, name: str) -> str:
        """The registry's name is that of the data source, which may have more parts."""
        if dataset := self.listed(name):
            return str(dataset["name"])
        whole = self._connection.whole_name(self._like_its_neighbours(name))
        return self._known_spelling(name) or whole

    def _known_spelling(self, name: str) -> str | None:
        """Where the engine folds names, the SQL's are the stored ones already."""
        known = None if traits_of(self._dialect).stored_case else self.definition(name)
        return known.id.name if known and known.id.name.lower() == name.lower() else None

    def _like_its_neighbours(self, name: str) -> str:
        """With its database and schema as the event spells them."""
        *place, table = split_name(name)
        for length in range(len(place), 0, -1):
            if spelt := self._places.get(join_name(tuple(place[:length])).lower()):
                return join_name((*spelt, *place[length:], table))
        return name

    @cached_property
    def _places(self) -> dict[str, tuple[str, ...]]:
        database, schema = self._connection.database, self._connection.schema
        if self._dialect == "athena":
            catalogs = filter(None, (database, ATHENAS_CATALOG))
            return {catalog.lower(): (catalog,) for catalog in catalogs}
        if not self._ignores_case:
            return {}
        places = [split_name(name)[:-1] for name in self._listed]
        places.insert(0, tuple(filter(None, (database, schema))))
        starts = (place[:length] for place in places for length in (1, 2))
        return {join_name(start).lower(): start for start in starts}


def fields_of(dataset: Json) -> list[Json]:
    """The top-level columns of a dataset's schema facet, in table order."""
    fields = schema_fields(dataset)
    if fields and "ordinal_position" in fields[0] and all("ordinal_position" in f for f in fields):
        return sorted(fields, key=lambda field: field["ordinal_position"])
    return fields


def table_of(name: str) -> str:
    """The last part of a dotted name, in lower case."""
    return split_name(name)[-1].lower()


def _endings(name: str) -> list[str]:
    """``db.s.t``, ``s.t`` and ``t``, in lower case."""
    parts = split_name(name.lower())
    return [join_name(parts[start:]) for start in range(len(parts))]
