"""What is known of one table, view, routine or trigger, from one source at one time."""

from __future__ import annotations

import enum

import msgspec
from msgspec.structs import replace

from airflow_lineage_mapping.event.access import Json
from airflow_lineage_mapping.event.dataset_id import DatasetId


class Kind(enum.StrEnum):
    TABLE = "table"
    VIEW = "view"
    MATERIALIZED_VIEW = "materialized_view"
    SYNONYM = "synonym"
    ROUTINE = "routine"
    #: Its id is its table's, with its own name as one more part.
    TRIGGER = "trigger"
    #: A role's search path. Its id is the database, and its ``signature`` the role.
    SEARCH_PATH = "search_path"

    @property
    def is_view(self) -> bool:
        return self in (Kind.VIEW, Kind.MATERIALIZED_VIEW)

    @classmethod
    def of_relation(cls, stated: str) -> Kind:
        """From another tool's word, such as ``MATERIALIZED VIEW``. All but views are tables."""
        kind = cls.__members__.get(stated.upper().replace(" ", "_"), cls.TABLE)
        return kind if kind.is_view else cls.TABLE


class Family(enum.StrEnum):
    """Kinds that share their names: a table and a view cannot have the same, a function can."""

    # The values are part of the store's keys.
    RELATION = "columns"
    ROUTINE = "procedure"
    TRIGGER = "trigger"
    SEARCH_PATH = "search_path"


_FAMILIES = {
    Kind.ROUTINE: Family.ROUTINE,
    Kind.TRIGGER: Family.TRIGGER,
    Kind.SEARCH_PATH: Family.SEARCH_PATH,
}


class Source(enum.StrEnum):
    #: An event's schema facet.
    EVENT = "event"
    #: DDL that a task ran, or the columns that follow from a model's query.
    DDL = "ddl"
    #: The result columns that a driver reported.
    RESULT = "result"
    DUMP = "dump"
    DBT = "dbt"
    SCAN = "scan"


class Column(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    name: str
    type: str | None = None
    description: str | None = None
    tags: tuple[str, ...] = ()
    #: What a generated column is computed from.
    formula: str | None = None


def columns_in(fields: list[Json]) -> list[Column]:
    """From the fields of a normalized ``schema`` facet."""
    return [Column(f["name"], f.get("type") or None, f.get("description") or None) for f in fields]


class Definition(msgspec.Struct, frozen=True, omit_defaults=True):
    #: After the data source is resolved and before rewrites, so two addresses share it.
    id: DatasetId
    kind: Kind
    source: Source
    #: Seconds since 1970, from which it holds.
    since: float
    #: In table order.
    columns: tuple[Column, ...] = ()
    #: A partial list never replaces a complete one, expands a star or settles a bare name.
    complete: bool = False
    #: A view's query, or the whole CREATE statement of a routine or trigger.
    body: str | None = None
    #: The schemas in which the body's bare names are looked up.
    search_path: tuple[str, ...] = ()
    #: A partition's or a trigger's table, the table that it inherits from, or a synonym's target.
    parent: DatasetId | None = None
    #: Where an external table's files are.
    location: DatasetId | None = None
    description: str | None = None
    tags: tuple[str, ...] = ()
    #: It no longer exists. The record stays, as it last was, so no late event brings it back.
    dropped: bool = False
    #: Its columns changed in a way that is not known, so no earlier list is complete any longer.
    altered: bool = False
    #: A routine's argument types, which tell overloads apart. Empty if they are not known.
    #: In JSON it is "arguments", since a "signature" is masked as a credential.
    signature: str = msgspec.field(default="", name="arguments")
    #: The role whose scan last saw it. Another role's may miss it for lack of a privilege.
    seen_by: str = ""
    #: With the search path of a role that scanned: the engine's functions that reach no table.
    built_ins: tuple[str, ...] = ()

    @property
    def family(self) -> Family:
        return _FAMILIES.get(self.kind, Family.RELATION)

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def formulas(self) -> dict[str, str]:
        return {column.name: column.formula for column in self.columns if column.formula}

    @property
    def essence(self) -> tuple[object, ...]:
        """All that lineage can depend on."""
        structure: tuple[object, ...] = (self.kind, self.column_names, self.complete, self.dropped)
        structure += tuple(self.formulas.items())
        return (*structure, self.body, self.search_path, self.parent, self.location, self.built_ins)

    def confirms(self, other: Definition) -> bool:
        """Whether it says just the same, and no earlier, as most events do."""
        return self.since >= other.since and replace(other, since=self.since) == self
