"""Event in, event out: each dataset and job gets its one identity and its place.

Only the event's top level is changed in place, and only once all is worked out. What goes into it
is newly made, so later stages may change it freely.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache

from airflow_lineage_mapping.config import Config
from airflow_lineage_mapping.config.technologies import Scope
from airflow_lineage_mapping.event.access import Event, Json, datasets, facet, identity
from airflow_lineage_mapping.event.dataset_id import DatasetId, join_name
from airflow_lineage_mapping.event.facets import (
    ASSET,
    CONTEXT,
    COVERAGE,
    ENRICHMENT,
    PRODUCER,
    SETTLED,
    set_facet,
)
from airflow_lineage_mapping.pipeline.mapping.branches import AssetPath
from airflow_lineage_mapping.pipeline.mapping.classify import dataset_path, job_path
from airflow_lineage_mapping.pipeline.mapping.column_case import with_folded_columns
from airflow_lineage_mapping.pipeline.mapping.explanation import Explanation, explain
from airflow_lineage_mapping.pipeline.mapping.naming import (
    Naming,
    holder_key,
    identity_in,
    items,
    reference,
)
from airflow_lineage_mapping.pipeline.mapping.references import (
    Change,
    References,
    with_each,
    with_facets,
)
from airflow_lineage_mapping.pipeline.mapping.resolver import Identity, Resolution, Resolver
from airflow_lineage_mapping.pipeline.mapping.rulebook import Rulebook
from airflow_lineage_mapping.pipeline.mapping.shards import join_shards
from airflow_lineage_mapping.pipeline.state import Memory

_CACHED_NAMES = 16_384


class Mapper:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.rulebook = Rulebook(config)
        self._resolver = Resolver(self.rulebook)
        #: A dataset's identity after its data source is resolved, and before rewrites.
        self.canonical = lru_cache(_CACHED_NAMES)(self._canonical)
        self._resolve = lru_cache(_CACHED_NAMES)(self._resolver.resolve)

    def resolve(self, scope: Scope, namespace: str, name: str, integration: str = "") -> Resolution:
        """What a name becomes, leaving aside what only events say: symlinks and kinds."""
        return self._resolve(scope, namespace, name, integration)

    def _canonical(self, dataset: DatasetId) -> DatasetId:
        return DatasetId.parse(*self.resolve("dataset", dataset.namespace, dataset.name).shard)

    def mapped(self, dataset: DatasetId) -> Json | None:
        """A dataset as it would stand in a mapped event. None if it is excluded."""
        event = self.map({"dataset": dataset.reference()}, Memory())
        return event and event["dataset"]

    def explain(
        self, scope: Scope, namespace: str, name: str, integration: str = ""
    ) -> Explanation:
        found = self.resolve(scope, namespace, name, integration)
        return explain(self.rulebook, scope, found, integration)

    def map(self, event: Event, memory: Memory) -> Event | None:
        """None if the event's job, or a dataset event's dataset, is excluded."""
        naming = Naming(self._resolve, self._resolver.keep, event, memory)
        return _Mapping(naming, memory, self._server).apply(event)

    def _server(self, namespace: str, database: str) -> str | None:
        """What the namespace of a database's tables becomes. None if that is in doubt."""
        found = self.resolve("dataset", namespace, join_name((database or "_", "_", "_")))
        sources = self.config.data_sources.values()
        by_database = any(point.database for source in sources for point in source.endpoints)
        return None if by_database and not found.data_source else found.identity[0]

    def exclude(self, event: Event) -> Event | None:
        """Drop what is excluded, and change nothing else."""
        if not self.config.exclude:
            return event
        return _Excluding(Naming(self._resolve, self._resolver.keep, event, Memory())).apply(event)


class _Excluding:
    """One pass over an event that leaves out what is excluded."""

    def __init__(self, naming: Naming) -> None:
        self._naming = naming
        self._references = References(self._lookup)

    def apply(self, event: Event) -> Event | None:
        parts: Json = {}
        if found := self._naming.job:
            if found.excluded:
                return None
            parts["job"] = self._job(event, found)
        if event.get("dataset"):
            kept = self._datasets([event["dataset"]])
            if not kept:
                return None
            parts["dataset"] = kept[0]
        for side in ("inputs", "outputs"):
            if event.get(side):
                parts[side] = self._datasets(event[side])
        if event.get("run"):
            parts["run"] = self._run(event)
        event.update(parts)
        return event

    def _lookup(self, scope: Scope, namespace: str, name: str) -> Resolution:
        return _unchanged(self._naming.of_reference(scope, namespace, name), (namespace, name))

    def _run(self, event: Event) -> Json:
        def remembered(body: Json) -> Json:
            namespaces = {dataset["name"]: dataset["namespace"] for dataset in datasets(event)}

            def table(entry: Json) -> Json | None:
                if (name := str(entry.get("name"))) not in namespaces:
                    return entry
                found = self._lookup("dataset", namespaces[name], name)
                return None if found.excluded else {**entry, "name": found.identity[1]}

            return with_each(body, "rememberedSchemas", table)

        return with_facets(self._references.in_run(event["run"]), {ENRICHMENT: remembered})

    def _job(self, event: Event, found: Resolution) -> Json:
        return self._references.in_job(event["job"])

    def _datasets(self, written: list[Json]) -> list[Json]:
        def link(item: Json) -> Json | None:
            return None if self._naming.of_symlink(item).excluded else item

        return [
            self._references.in_dataset(_with_links(dataset, link), None)
            for dataset in written
            if not self._naming.of_dataset(dataset).excluded
        ]


class _Mapping(_Excluding):
    """The same pass, which also renames, merges and places."""

    def __init__(
        self, naming: Naming, memory: Memory, server: Callable[[str, str], str | None]
    ) -> None:
        super().__init__(naming)
        self._references = References(naming.of_reference)
        self._server = server
        self._memory = memory if naming.is_new else None

    def apply(self, event: Event) -> Event | None:
        gaps = self._gaps(event)
        if super().apply(event) is None:
            return None
        if gaps:
            key = holder_key(event)
            event[key] = with_facets(event[key], {COVERAGE: gaps})
        if settled := self._naming.settled():
            key = holder_key(event)
            event[key] = _own_copy(event[key])
            set_facet(event[key], SETTLED, settled)
        return event

    def _gaps(self, event: Event) -> Change | None:
        """A gap that hides the tables of a server must name it as those tables do."""
        holder = event[holder_key(event)]
        if not (self._naming.is_new and facet(holder, COVERAGE).get("gaps")):
            return None
        own = [(d["namespace"], self._naming.of_dataset(d).identity[0]) for d in datasets(event)]
        connection = facet(holder, CONTEXT).get("sql")
        database = str(connection.get("database", "")) if isinstance(connection, dict) else ""

        def moved(gap: Json) -> Json:
            if not isinstance(namespace := gap.get("namespace"), str):
                return gap
            homes: set[str | None] = {after for before, after in own if before == namespace}
            home, *others = homes or {self._server(namespace, database)}
            rest = {key: value for key, value in gap.items() if key != "namespace"}
            return {**gap, "namespace": home} if home and not others else rest

        return lambda body: with_each(body, "gaps", moved)

    def _lookup(self, scope: Scope, namespace: str, name: str) -> Resolution:
        return self._naming.of_reference(scope, namespace, name)

    def _job(self, event: Event, found: Resolution) -> Json:
        job = super()._job(event, found)
        return _placed(job, found, job_path(event, found), _earlier_names([(job, found)]))

    def _datasets(self, written: list[Json]) -> list[Json]:
        groups: dict[Identity, list[tuple[Json, Resolution]]] = {}
        for dataset in written:
            found = self._naming.of_dataset(dataset)
            if not found.excluded:
                groups.setdefault(found.identity, []).append((dataset, found))
        return [self._dataset(group) for group in groups.values()]

    def _dataset(self, group: list[tuple[Json, Resolution]]) -> Json:
        shards: dict[Identity, list[Json]] = {}
        for dataset, found in group:
            shards.setdefault(found.shard, []).append(self._renamed(dataset, found))
        first, found = group[0]
        dataset = join_shards(list(shards.values()))
        path = dataset_path(dataset, found, self._memory)
        placed = _placed(
            {**dataset, **reference(identity(first))}, found, path, _earlier_names(group)
        )
        if ASSET in placed.get("facets", ()):
            _set_hierarchy(placed, found, path)
            if way := _way_to_definition(found):
                placed["facets"][ASSET] = facet(placed, ASSET) | way
        return placed

    def _renamed(self, dataset: Json, found: Resolution) -> Json:
        """The dataset's facets, with every name in them mapped."""

        def link(item: Json) -> Json | None:
            other = self._naming.of_symlink(item)
            is_idle = other.identity == found.identity and identity(dataset) != found.identity
            return None if other.excluded or is_idle else {**item, **reference(other.identity)}

        def source(body: Json) -> Json:
            same = (key for key in ("name", "uri") if body.get(key) == dataset["namespace"])
            namespace = (found.location or found.identity)[0]
            # Some namespaces are bare words, which are no URI.
            return body | {key: namespace for key in same if key == "name" or ":" in namespace}

        renamed = self._references.in_dataset(_with_links(dataset, link), found.fold)
        if found.identity != identity(dataset):
            renamed = with_facets(renamed, {"dataSource": source})
            if found.location:
                self._naming.settle_location(found)
                renamed = _with_location(renamed, found.location)
        return with_folded_columns(renamed, found.fold) if found.fold else renamed


def _unchanged(found: Resolution, named: Identity) -> Resolution:
    return Resolution(named, named, excluded_by=found.excluded_by)


def _own_copy(owner: Json) -> Json:
    return {**owner, "facets": dict(owner.get("facets") or {})}


def _with_links(dataset: Json, change: Change) -> Json:
    def links(body: Json) -> Json | None:
        after = with_each(body, "identifiers", change)
        return after if after is body or after["identifiers"] else None

    return with_facets(dataset, {"symlinks": links})


def _with_location(dataset: Json, location: Identity) -> Json:
    links = items(facet(dataset, "symlinks"), "identifiers")
    dataset = _own_copy(dataset)
    if location not in map(identity, links):
        link = {**reference(location), "type": "LOCATION"}
        set_facet(dataset, "symlinks", {"identifiers": [*links, link]})
    return dataset


def _earlier_names(group: Sequence[tuple[Json, Resolution]]) -> list[Identity]:
    """The originals besides the first: of merged datasets, or from mapping under other rules."""
    names: list[Identity | None] = []
    for owner, found in group:
        names.append(found.original)
        if asset := facet(owner, ASSET):
            names += map(identity_in, (asset.get("original"), *items(asset, "merged")))
    return [name for name in dict.fromkeys(names) if name][1:]


def _placed(owner: Json, found: Resolution, path: AssetPath, merged: list[Identity]) -> Json:
    """The job or dataset under its new name, with the asset facet if there is anything to say."""
    if found.rule is None and found.identity == found.original == identity(owner):
        return owner
    if found.identity == identity(owner) and not found.steps and facet(owner, ASSET):
        return _own_copy(owner)
    body: Json = {}
    if found.rule and found.shapes:
        body = {"technology": found.technology, "rule": found.rule.label}
        if found.data_source:
            body["dataSource"] = found.data_source
        if not path:
            body["problem"] = found.shapes.misfit()
    body["path"] = _levels(path)
    body["original"] = reference(found.original)
    if found.symlink:
        body["symlink"] = reference(found.symlink)
    if merged:
        body["merged"] = [reference(name) for name in merged]
    placed = _own_copy(owner) | reference(found.identity)
    set_facet(placed, ASSET, body)
    return placed


def _way_to_definition(found: Resolution) -> Json:
    """Definitions are kept under their names before rewrites, and in their own case."""
    way: Json = {"shard": reference(found.shard)} if found.shard != found.identity else {}
    return way | {"columnCase": found.fold.__name__} if found.fold else way


def _set_hierarchy(dataset: Json, found: Resolution, path: AssetPath) -> None:
    # A producer knows its own hierarchy better than a built-in template does.
    producer = facet(dataset, "hierarchy").get("_producer")
    is_theirs = producer is not None and not producer.startswith(PRODUCER.rpartition(":")[0])
    by_user = found.rule is not None and found.rule.position is not None and bool(path)
    if is_theirs and not by_user and found.original[1] == found.identity[1]:
        return
    if path:
        set_facet(dataset, "hierarchy", {"hierarchy": _levels(path)})
    elif found.rule or is_theirs:
        dataset["facets"].pop("hierarchy", None)


def _levels(path: AssetPath) -> list[Json]:
    return [{"type": kind, "name": name} for kind, name in path]
