"""The registry of definitions for one batch of events, saved in the transaction that stores them.

A definition is also looked for under the address that was asked for, and moved to its canonical id
if it is found there. So what was learned before a data source was declared is not lost. Nor is a
row whose namespace is empty because an upgrade could recover only its hash.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace
from sqlalchemy import and_, or_, select
from sqlalchemy.engine import Connection

from airflow_lineage_mapping.batches import batched
from airflow_lineage_mapping.definitions.record import Definition, Family
from airflow_lineage_mapping.definitions.registry import (
    Canonical,
    Name,
    Namesakes,
    Registry,
)
from airflow_lineage_mapping.event.access import encode
from airflow_lineage_mapping.event.dataset_id import DatasetId, split_name
from airflow_lineage_mapping.store.db.database import Store
from airflow_lineage_mapping.store.db.keys import name_key
from airflow_lineage_mapping.store.db.lookups import Lookups
from airflow_lineage_mapping.store.db.statements import Row, among, delete_among, upsert, within
from airflow_lineage_mapping.store.db.tables import definitions
from airflow_lineage_mapping.store.db.types import key_of
from airflow_lineage_mapping.store.read.tags import note_column_tags

_DECODER = msgspec.json.Decoder(Definition)
_PAGE = 200
_IN_SQL = (Family.RELATION, Family.ROUTINE)


class StoredRegistry(Registry):
    """Call ``save`` after changing it, or ``close`` after only reading."""

    def __init__(self, store: Store, canonical: Canonical = lambda id_: id_) -> None:
        super().__init__(canonical)
        self._store = store
        self.lookups = Lookups(store)
        self._loaded: set[Name] = set()
        # Each event asks about each of its tables several times.
        self._found: dict[tuple[Family, DatasetId], tuple[DatasetId, Name]] = {}
        self._loaded_children: set[Name] = set()
        self._unsaved: dict[tuple[DatasetId, Family, str], Definition] = {}
        self._moved: set[int] = set()

    def __enter__(self) -> StoredRegistry:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self.lookups.close()

    def save(self, connection: Connection) -> None:
        """Write what changed. Raises if a lookup failed: the batch was then enriched wrongly."""
        self.close()
        self.lookups.require_success()
        delete_among(connection, definitions.c.key, self._moved)
        upsert(connection, definitions, [_row(one) for one in self._unsaved.values()])
        if any(column.tags for one in self._unsaved.values() for column in one.columns):
            note_column_tags(connection)
        self._moved.clear()
        self._unsaved.clear()

    def prefetch(self, names: Iterable[tuple[Family, DatasetId]]) -> None:
        asked = {
            Name.of(family, address)
            for family, id_ in names
            if (family, id_) not in self._found
            for address in (id_, self._canonical(family, id_))
        }
        self._load(asked - self._loaded)

    def prefetch_tables(self, ids: Iterable[DatasetId]) -> None:
        """Load all that SQL on these tables will ask about, in two queries and not three each."""
        ids = set(ids)
        self.prefetch((family, id_) for id_ in ids for family in _IN_SQL)
        self._load_children({Name.of(Family.RELATION, self.canonical(id_)) for id_ in ids})

    def _candidates(
        self, scope: DatasetId | None, start: str | None, end: str | None
    ) -> Iterator[Definition]:
        unsaved = {_key(one): one for one in self._unsaved.values()}
        for key, stored in stored_within(self._store, scope, start, end):
            if key not in unsaved and key not in self._moved:
                yield stored
        yield from unsaved.values()

    def _namesakes(self, family: Family, id_: DatasetId) -> tuple[DatasetId, Namesakes]:
        if (family, id_) not in self._found:
            # SQL asks for both, and a second query would cost as much as the first.
            self.prefetch((one, id_) for one in (_IN_SQL if family in _IN_SQL else (family,)))
            canonical = self._canonical(family, id_)
            self._found[family, id_] = canonical, Name.of(family, canonical)
        canonical, name = self._found[family, id_]
        return canonical, self._known.get(name, {})

    def _child_names(self, table: Name) -> Iterable[Name]:
        if table not in self._loaded_children:
            self._load_children({table})
        return super()._child_names(table)

    def _load_children(self, tables: set[Name]) -> None:
        if tables:
            rows = self.lookups.rows("record", definitions.c.parent_key, map(name_key, tables))
            children = (_DECODER.decode(record) for (record,) in rows)
            self.prefetch((child.family, child.id) for child in children)
            self._loaded_children |= tables

    def _keep(self, definition: Definition, before: Definition | None) -> None:
        super()._keep(definition, before)
        if definition != before:
            self._unsaved[definition.id, definition.family, definition.signature] = definition

    def _load(self, names: set[Name]) -> None:
        if not names:
            return
        wanted = {name_key(name): name for name in names}
        rows = self.lookups.rows("key, name_key, record", definitions.c.name_key, wanted)
        self._loaded |= names
        misplaced = []
        for key, of_name, record in rows:
            stored = _DECODER.decode(record)
            address = stored.id._replace(namespace=wanted[of_name].namespace)
            if self._canonical(stored.family, address) == stored.id:
                self._index(stored)
            else:
                self._moved.add(key)
                misplaced.append(replace(stored, id=address))
        for stored in misplaced:
            self.add(stored)


def stored_within(
    store: Store, scope: DatasetId | None, start: str | None = None, end: str | None = None
) -> Iterator[tuple[int, Definition]]:
    """Each row's key and record, dropped ones too, in order of name and a page at a time."""
    table = definitions.c
    query = select(table.key).where(*within(table.name, start, end))
    query = query.order_by(table.namespace, table.name, table.key)
    if scope:
        query = query.where(table.namespace == scope.namespace)
    if scope and scope.parts:
        name = scope.name.lower()
        below = and_(table.name >= f"{name}.", table.name < f"{name}/")
        query = query.where(or_(table.name == name, below))
    with store.read() as connection:
        keys = list(connection.execute(query).scalars())
    for page in batched(keys, _PAGE):
        with store.read() as connection:
            rows = connection.execute(select(table.key, table.record).where(among(table.key, page)))
            records = {key: record for key, record in rows}  # noqa: C416
        yield from ((key, _DECODER.decode(records[key])) for key in page if key in records)


def stored_databases(store: Store) -> list[DatasetId]:
    """Each namespace with each first part of the names in it."""
    table = definitions.c
    with store.read() as connection:
        rows = connection.execute(select(table.namespace, table.name, table.key))
        samples = {(namespace, split_name(name)[0]): key for namespace, name, key in rows}
        records = connection.execute(select(table.record).where(among(table.key, samples.values())))
        ids = (_DECODER.decode(record).id for record in records.scalars())
        return sorted(DatasetId(id_.namespace, id_.parts[:1]) for id_ in ids if id_.namespace)


def delete_definitions(store: Store, rows: Iterable[tuple[int, Definition]]) -> int:
    """Forget these as if they had never been known, and say how many of them existed."""
    with store.lock("process"):
        exists = {key: not definition.dropped for key, definition in rows}
        with store.write() as connection:
            delete_among(connection, definitions.c.key, exists)
    return sum(exists.values())


def _key(definition: Definition) -> int:
    name = Name.of(definition.family, definition.id)
    return key_of(name_key(name), definition.id.name, definition.signature)


def _row(definition: Definition) -> Row:
    name, parent = Name.of(definition.family, definition.id), definition.parent
    return {
        "key": _key(definition),
        "name_key": name_key(name),
        "parent_key": parent and name_key(Name.of(Family.RELATION, parent)),
        "namespace": name.namespace,
        "name": name.lowered,
        "record": encode(definition),
    }
