"""What each name in one event becomes.

This adds to the resolver what only an event or the memory of earlier ones can say: that a path is
a table's location, and that a name is already the result of mapping. A rewrite may match its own
result, so a mapped dataset or job is recognised by the original in its asset facet, and a bare
reference by the ``settled`` facet, which is written only for names that would change again.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from airflow_lineage_mapping.config.technologies import Scope
from airflow_lineage_mapping.event.access import (
    Event,
    Json,
    datasets,
    facet,
    identity,
    integration_of,
)
from airflow_lineage_mapping.event.facets import ASSET, SETTLED
from airflow_lineage_mapping.pipeline.mapping.addresses import parse_address
from airflow_lineage_mapping.pipeline.mapping.resolver import Identity, Resolution
from airflow_lineage_mapping.pipeline.state import Memory, Records

Resolve = Callable[[Scope, str, str, str], Resolution]

_LISTS: dict[Scope, str] = {"dataset": "datasets", "job": "jobs"}
# By a path's namespace, and by its namespace and name: the table that lies there.
_HAS_LOCATIONS = Records("has locations", bool, lasting=True)
_TABLE_AT = Records("location", tuple[str, str], lasting=True)


def identity_in(value: object) -> Identity | None:
    """The namespace and name of a reference in a facet whose shape nobody has checked."""
    if isinstance(value, dict):
        namespace, name = value.get("namespace"), value.get("name")
        if isinstance(namespace, str) and isinstance(name, str):
            return namespace, name
    return None


def reference(named: Identity) -> Json:
    return {"namespace": named[0], "name": named[1]}


def items(owner: Json, key: str) -> list[Json]:
    value = owner.get(key)
    return value if isinstance(value, list) else []


def holder_key(event: Event) -> str:
    """Which part of the event has the facets that are about the whole of it."""
    return next(key for key in ("run", "job", "dataset") if event.get(key))


def is_warehouse_link(link: Json) -> bool:
    """Spark without a metastore names a table by its warehouse folder, which is no address."""
    if link["type"].upper() != "TABLE":
        return False
    address = parse_address(link["namespace"])
    return bool(address.path and address.scheme and address.scheme.traits.files)


class Naming:
    def __init__(self, resolve: Resolve, keep: Resolve, event: Event, memory: Memory) -> None:
        self._resolve, self._keep, self._memory = resolve, keep, memory
        written = facet(event[holder_key(event)], SETTLED)
        self._settled: dict[tuple[Scope, Identity], None] = {
            (scope, named): None
            for scope, key in (_LISTS.items() if written else ())
            for named in map(identity_in, items(written, key))
            if named
        }
        self._newly_settled: dict[tuple[Scope, Identity], None] = {}
        self._known: dict[tuple[Scope, str, str], Resolution] = {}
        own = list(datasets(event))
        #: What was learnt since an event was mapped must not change it.
        self.is_new = not any(facet(owner, ASSET) for owner in (event.get("job"), *own))
        self.job = self._own_job(event) if event.get("job") else None
        self._own = self._own_datasets(own)

    def of_dataset(self, dataset: Json) -> Resolution:
        """For one of the event's own inputs and outputs."""
        return self._own[id(dataset)]

    def of_reference(self, scope: Scope, namespace: str, name: str) -> Resolution:
        key = scope, namespace, name
        found = self._known.get(key)
        if found is None:
            found = self._remembered(self._alone(scope, (namespace, name)))
            self._known[key] = self._settle(scope, found, (namespace, name))
        return found

    def of_symlink(self, link: Json) -> Resolution:
        """A symlink is another name, so it must not be replaced by the name that it stands for."""
        if is_warehouse_link(link):
            return self._keep("dataset", link["namespace"], link["name"], "")
        return self._settle("dataset", self._alone("dataset", identity(link)), identity(link))

    def settle_location(self, found: Resolution) -> None:
        if found.location:
            self._settle("dataset", self._resolve("dataset", *found.original, ""), found.original)

    def settled(self) -> Json | None:
        """The body of the ``settled`` facet, if it needs writing."""
        if self._newly_settled.keys() <= self._settled.keys():
            return None
        names = self._settled | self._newly_settled
        return {
            key: [reference(named) for of, named in names if of == scope]
            for scope, key in _LISTS.items()
        }

    def _alone(self, scope: Scope, named: Identity, integration: str = "") -> Resolution:
        decide = self._keep if (scope, named) in self._settled else self._resolve
        return decide(scope, *named, integration)

    def _settle(self, scope: Scope, found: Resolution, was: Identity) -> Resolution:
        if found.identity != was and not found.excluded:
            again = self._resolve(scope, *found.identity, "")
            if (
                again.identity != found.identity
                or again.excluded
                or again.fold not in (None, found.fold)
            ):
                self._newly_settled[scope, found.identity] = None
        return found

    def _own_job(self, event: Event) -> Resolution:
        job = event["job"]
        integration = integration_of(event)
        found = self._recognised("job", job, integration) or self._alone(
            "job", identity(job), integration
        )
        self._known["job", *identity(job)] = found
        return found

    def _own_datasets(self, own: list[Json]) -> dict[int, Resolution]:
        decided, tables = {}, {}
        for dataset in own:
            named = identity(dataset)
            recognised = self._recognised("dataset", dataset)
            found = self._linked(dataset, recognised or self._alone("dataset", named))
            if found.location:
                tables[named] = found
            if recognised or found.location:
                decided[id(dataset)] = self._known["dataset", *named] = found
        # Only now, so that a path finds its table wherever in the event the symlink is.
        for dataset in own:
            if id(dataset) not in decided:
                named = identity(dataset)
                found = tables.get(named) or self._remembered(self._alone("dataset", named))
                decided[id(dataset)] = found
                self._known.setdefault(("dataset", *named), found)
        return decided

    def _recognised(self, scope: Scope, owner: Json, integration: str = "") -> Resolution | None:
        """The resolution that gave the owner its name, if today's rules still give that name."""
        asset = facet(owner, ASSET)
        if not (original := asset and identity_in(asset.get("original"))):
            return None
        found = self._resolve(scope, *original, integration)
        if table := identity_in(asset.get("symlink")):
            found = _joined(found, self._resolve(scope, *table, ""))
        return found if found.identity == identity(owner) else None

    def _linked(self, dataset: Json, found: Resolution) -> Resolution:
        """Turn a path with a TABLE symlink into the table, and note where tables lie."""
        if not facet(dataset, "symlinks"):
            return found
        if found.is_file:
            tables = [table for table in self._links(dataset, "TABLE") if _is_table(table)]
            if not tables:
                return found
            table = max(tables, key=lambda table: table.data_source is not None)
            self._remember(found, table)
            return _joined(found, table)
        for path in self._links(dataset, "LOCATION"):
            if path.is_file and _is_table(found):
                self._remember(path, found)
        return found

    def _links(self, dataset: Json, kind: str) -> Iterator[Resolution]:
        for link in items(facet(dataset, "symlinks"), "identifiers"):
            if link["type"].upper() == kind:
                yield self._alone("dataset", identity(link))

    def _remember(self, path: Resolution, table: Resolution) -> None:
        named = table.symlink or table.original
        if self._memory.get(_TABLE_AT, *path.identity) != named:
            self._memory.put(_TABLE_AT, *path.identity, value=named)
            self._memory.put(_HAS_LOCATIONS, path.identity[0], value=True)

    def _remembered(self, found: Resolution) -> Resolution:
        if not (self.is_new and found.is_file and found.steps):
            return found
        namespace, name = found.identity
        # Asking by namespace first spares a look-up for each of a bucket's countless files.
        if not self._memory.get(_HAS_LOCATIONS, namespace):
            return found
        table = self._memory.get(_TABLE_AT, namespace, name)
        return _joined(found, self._resolve("dataset", *table, "")) if table else found


def _is_table(found: Resolution) -> bool:
    return not found.is_file and (found.rule is not None or "://" in found.identity[0])


def _joined(path: Resolution, table: Resolution) -> Resolution:
    return table._replace(
        original=path.original,
        symlink=table.original,
        location=path.identity,
        excluded_by=path.excluded_by if path.excluded else table.excluded_by,
    )
