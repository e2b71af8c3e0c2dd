"""The definitions that are known, by name. This registry lives as long as its process.

Every method takes an id at any address of its database. ``canonical`` turns that into the id under
which it is kept, and which the definitions that come back have. What was dropped is never returned.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from airflow_lineage_mapping.definitions.precedence import combine, current_overloads
from airflow_lineage_mapping.definitions.record import Definition, Family, Kind
from airflow_lineage_mapping.event.access import encode
from airflow_lineage_mapping.event.dataset_id import DatasetId
from airflow_lineage_mapping.sql import traits_of

Canonical = Callable[[DatasetId], DatasetId]


class Name(NamedTuple):
    """What the spellings and overloads of one name have in common."""

    family: Family
    namespace: str
    lowered: str

    @classmethod
    def of(cls, family: Family, id_: DatasetId) -> Name:
        return cls(family, id_.namespace, id_.name.lower())


#: The definitions of one Name, by their exact parts and signature.
Namesakes = dict[tuple[tuple[str, ...], str], Definition]


class Registry:
    #: Whether its answers change only through ``add``.
    is_steady = True

    def __init__(self, canonical: Canonical = lambda id_: id_) -> None:
        self.canonical = canonical
        #: Canonical ids of which something changed that lineage can depend on. A table is among
        #: them when one of its triggers or partitions is, and a database when a search path is.
        self.changed: set[DatasetId] = set()
        self._known: dict[Name, Namesakes] = {}
        self._children: dict[Name, set[Name]] = defaultdict(set)
        self._essences: dict[Name, bytes] = {}

    def relation(self, id_: DatasetId, *, any_case: bool = False) -> Definition | None:
        """A table, view or synonym. With ``any_case``, the freshest of its spellings."""
        id_, found = self._lookup(Family.RELATION, id_, any_case)
        newest = max(
            found, key=lambda one: (one.since, not one.dropped, one.id == id_), default=None
        )
        return None if newest is None or newest.dropped else newest

    def routines(self, id_: DatasetId, *, any_case: bool = False) -> list[Definition]:
        """The overloads of a function or procedure. A body is None if it could not be read."""
        return current_overloads(self._lookup(Family.ROUTINE, id_, any_case)[1])

    def triggers(self, table: DatasetId, *, any_case: bool = False) -> list[Definition]:
        return self._children_of(table, Kind.TRIGGER, any_case)

    def partitions(self, table: DatasetId, *, any_case: bool = False) -> list[Definition]:
        """Those directly below it. A partition's ``parent`` leads the other way."""
        return self._children_of(table, Kind.TABLE, any_case)

    def search_path(
        self, namespace: str, database: str, role: str | None = None
    ) -> tuple[str, ...] | None:
        """A role's schemas, in order. Without a role, those that all known roles agree on."""
        roles = self._roles(namespace, database)
        paths = {one.search_path for one in roles if role in (None, one.signature)}
        return paths.pop() or None if len(paths) == 1 else None

    def built_ins(self, namespace: str, database: str) -> set[str]:
        """The names, in lower case, that a scan found to be the engine's own functions."""
        return {name for one in self._roles(namespace, database) for name in one.built_ins}

    def search_paths(self, namespace: str, database: str) -> set[tuple[str, ...]]:
        """Those of all its roles."""
        return {one.search_path for one in self._roles(namespace, database)}

    def essence_of(self, id_: DatasetId) -> bytes:
        """All that lineage can depend on under a name, in any case, as text. Empty if nothing."""
        name = Name.of(Family.RELATION, self.canonical(id_))
        if name not in self._essences:
            self._essences[name] = self._essence_of(id_)
        return self._essences[name]

    def add(self, definition: Definition) -> None:
        """Take in evidence. To drop something, add it with ``dropped``."""
        id_, namesakes = self._namesakes(definition.family, definition.id)
        parent = definition.parent and self.canonical(definition.parent)
        new = replace(definition, id=id_, parent=parent)
        known = namesakes.get((id_.parts, new.signature))
        if known is None or new.confirms(known):
            kept, has_changed = new, known is None
        else:
            kept = combine(known, new)
            has_changed = kept.essence != known.essence
        if has_changed:
            self._note_change(kept, known)
        # Of several spellings or overloads, the freshest counts.
        if has_changed or len(namesakes) > 1:
            self._forget_essences(kept, known)
        self._keep(kept, known)

    def exact(self, family: Family, id_: DatasetId, signature: str = "") -> Definition | None:
        """The record of just this spelling and signature, even if it says "dropped"."""
        id_, namesakes = self._namesakes(family, id_)
        return namesakes.get((id_.parts, signature))

    def within(
        self, scope: DatasetId | None = None, start: str | None = None, end: str | None = None
    ) -> Iterator[Definition]:
        """All that exist, or those whose canonical id starts with these parts, in any case.

        ``start`` and ``end`` limit that to a range of names in lower case, without its end.
        """
        for one in self._candidates(scope, start, end):
            name = one.id.name.lower()
            is_in_range = (start or "") <= name and (end is None or name < end)
            if is_in_range and not one.dropped and _is_within(one.id, scope):
                yield one

    def prefetch(self, names: Iterable[tuple[Family, DatasetId]]) -> None:
        """Say what is about to be looked up, so that a store can load it in one query."""

    def canonical_scope(self, scope: DatasetId) -> DatasetId:
        """The canonical id of a database or a schema, which rules know only by its tables."""
        padding = max(traits_of(scope.namespace).name_parts - len(scope.parts), 1)
        table = self.canonical(DatasetId(scope.namespace, scope.parts + ("_",) * padding))
        return DatasetId(table.namespace, table.parts[:-padding])

    def _candidates(
        self, scope: DatasetId | None, start: str | None, end: str | None
    ) -> Iterable[Definition]:
        return [one for namesakes in self._known.values() for one in namesakes.values()]

    def _roles(self, namespace: str, database: str) -> list[Definition]:
        _, found = self._lookup(Family.SEARCH_PATH, DatasetId(namespace, (database,)), True)
        return [one for one in found if not one.dropped]

    def _canonical(self, family: Family, id_: DatasetId) -> DatasetId:
        if family is Family.SEARCH_PATH:
            return self.canonical_scope(id_)
        if family is Family.TRIGGER:
            table = self.canonical(DatasetId(id_.namespace, id_.parts[:-1]))
            return DatasetId(table.namespace, table.parts + id_.parts[-1:])
        return self.canonical(id_)

    def _lookup(
        self, family: Family, id_: DatasetId, any_case: bool
    ) -> tuple[DatasetId, list[Definition]]:
        id_, namesakes = self._namesakes(family, id_)
        return id_, [one for one in namesakes.values() if any_case or one.id == id_]

    def _namesakes(self, family: Family, id_: DatasetId) -> tuple[DatasetId, Namesakes]:
        id_ = self._canonical(family, id_)
        return id_, self._known.get(Name.of(family, id_), {})

    def _children_of(self, table: DatasetId, kind: Kind, any_case: bool) -> list[Definition]:
        table = self.canonical(table)
        name = Name.of(Family.RELATION, table)
        return [
            child
            for child_name in sorted(self._child_names(name))
            for child in self._known[child_name].values()
            if child.kind is kind and child.parent and not child.dropped
            if child.parent == table or (any_case and Name.of(name.family, child.parent) == name)
        ]

    def _child_names(self, table: Name) -> Iterable[Name]:
        return self._children.get(table, ())

    def _keep(self, definition: Definition, before: Definition | None) -> None:
        self._index(definition)

    def _note_change(self, definition: Definition, before: Definition | None) -> None:
        self.changed.update(_concerned(definition, before))

    def _essence_of(self, id_: DatasetId) -> bytes:
        found = [
            self.relation(id_, any_case=True),
            *self.routines(id_, any_case=True),
            *self.triggers(id_, any_case=True),
        ]
        if len(spellings := self._lookup(Family.RELATION, id_, True)[1]) > 1:
            found += spellings
        known = sorted(encode((one.id, one.essence)) for one in found if one)
        if known and self.partitions(id_, any_case=True):
            known.append(b"partitioned")
        if len(id_.parts) == 1 and (paths := self.search_paths(id_.namespace, *id_.parts)):
            known.append(encode((sorted(paths), sorted(self.built_ins(id_.namespace, *id_.parts)))))
        return b" ".join(known)

    def _forget_essences(self, definition: Definition, before: Definition | None) -> None:
        if definition.family is Family.SEARCH_PATH:  # a database has another canonical id
            self._essences.clear()
        for id_ in _concerned(definition, before):
            self._essences.pop(Name.of(Family.RELATION, id_), None)

    def _index(self, definition: Definition) -> None:
        name = Name.of(definition.family, definition.id)
        self._known.setdefault(name, {})[definition.id.parts, definition.signature] = definition
        if definition.parent:
            self._children[Name.of(Family.RELATION, definition.parent)].add(name)


def _concerned(definition: Definition, before: Definition | None) -> Iterator[DatasetId]:
    return filter(None, (definition.id, definition.parent, before.parent if before else None))


def _is_within(id_: DatasetId, scope: DatasetId | None) -> bool:
    if scope is None:
        return True
    start = [part.lower() for part in id_.parts[: len(scope.parts)]]
    return id_.namespace == scope.namespace and start == [part.lower() for part in scope.parts]
