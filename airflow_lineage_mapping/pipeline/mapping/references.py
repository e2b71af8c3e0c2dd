"""Carry renamings and exclusions into every facet that refers to a dataset or a job.

Each function takes a facet and gives it back, a changed copy, or None when nothing is left of it.
Nothing is changed in place: earlier stages may share an object between events, or between two
places in one.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from airflow_lineage_mapping.config.technologies import Scope
from airflow_lineage_mapping.event.access import Json
from airflow_lineage_mapping.event.facets import CHILDREN, CONTEXT
from airflow_lineage_mapping.event.merging import distinct, united
from airflow_lineage_mapping.pipeline.mapping.naming import identity_in
from airflow_lineage_mapping.pipeline.mapping.resolver import Fold, Resolution

Lookup = Callable[[Scope, str, str], Resolution]
Change = Callable[[Json], Json | None]

_LINEAGE_FACETS = frozenset({"columnLineage", "lineage"})


def with_facets(owner: Json, changes: dict[str, Change], group: str = "facets") -> Json:
    """The run, job or dataset with each of these facets that it has passed through its change."""
    facets = before = owner.get(group) or {}
    for key, change in changes.items():
        if key in before and not before[key].get("_deleted"):
            facets = _with(facets, key, change(before[key]))
    return owner if facets is before else {**owner, group: facets}


def _with(owner: Json, key: str, value: Any) -> Json:
    """The owner with this value, or without the key for None."""
    if value is owner.get(key):
        return owner
    if value is None:
        return {other: kept for other, kept in owner.items() if other != key}
    return {**owner, key: value}


def with_each(owner: Json, key: str, change: Change) -> Json:
    """The owner with each item of a list changed, and those that have become equal joined."""
    before = owner.get(key)
    if not isinstance(before, list):
        return owner
    after = [change(item) if isinstance(item, dict) else item for item in before]
    if after == before:
        return owner
    return {**owner, key: distinct(item for item in after if item is not None)}


class References:
    def __init__(self, lookup: Lookup) -> None:
        self._lookup = lookup

    def in_run(self, run: Json) -> Json:
        return with_facets(
            run,
            {
                "parent": self._parent,
                "parentRun": self._parent,
                "jobDependencies": self._dependencies,
                CHILDREN: lambda body: with_each(body, "children", self._job),
                CONTEXT: self._context,
            },
        )

    def in_job(self, job: Json) -> Json:
        def lineage(body: Json) -> Json:
            return with_each(body, "entries", self._entry)

        return with_facets(job, {"parent": self._parent, "lineage": lineage})

    def in_dataset(self, dataset: Json, fold: Fold | None) -> Json:
        if _LINEAGE_FACETS.isdisjoint(dataset.get("facets") or ()):
            return dataset
        return with_facets(
            dataset,
            {
                "columnLineage": lambda body: self._column_lineage(body, fold),
                "lineage": lambda body: self._lineage(body, fold),
            },
        )

    def _renamed(self, scope: Scope, item: Json) -> Json | None:
        named = identity_in(item)
        if named is None:
            return item
        found = self._lookup(scope, *named)
        if found.excluded_by is not None:
            return None
        if found.identity != named:
            item = {**item, "namespace": found.identity[0], "name": found.identity[1]}
        if found.fold and isinstance(item.get("field"), str):
            item = {**item, "field": found.fold(item["field"])}
        return item

    def _job(self, item: Json) -> Json | None:
        return self._renamed("job", item)

    def _dataset(self, item: Json) -> Json | None:
        return self._renamed("dataset", item)

    def _typed(self, item: Json) -> Json | None:
        return self._renamed("job" if item.get("type") == "JOB" else "dataset", item)

    def _holder(self, holder: Json) -> Json | None:
        """Something with a ``job`` in it, which goes if the job does."""
        if not isinstance(holder.get("job"), dict):
            return holder
        job = self._job(holder["job"])
        return job and _with(holder, "job", self.in_job(job))

    def _parent(self, body: Json) -> Json | None:
        root = self._holder(body["root"]) if isinstance(body.get("root"), dict) else None
        if parent := self._holder(body):
            return _with(parent, "root", root)
        # The nearest ancestor that is left stands in for an excluded parent.
        header = {key: value for key, value in body.items() if key.startswith("_")}
        return root and {**header, **root, "root": dict(root)}

    def _context(self, body: Json) -> Json:
        if not isinstance(body.get("triggeredBy"), dict):
            return body
        return _with(body, "triggeredBy", self._parent(body["triggeredBy"]))

    def _dependencies(self, body: Json) -> Json:
        return with_each(with_each(body, "upstream", self._holder), "downstream", self._holder)

    def _column_lineage(self, body: Json, fold: Fold | None) -> Json | None:
        if not (fold or self._changes_a_source(body)):
            return body
        after = with_each(
            self._columns(body, "inputFields", self._dataset, fold), "dataset", self._dataset
        )
        return after if after is body or after.get("fields") or after.get("dataset") else None

    def _changes_a_source(self, column_lineage: Json) -> bool:
        """Many edges come from a few tables, which most often keep their names."""
        fields = column_lineage.get("fields") or {}
        lists = (*(f["inputFields"] for f in fields.values()), column_lineage.get("dataset") or ())
        for named in {(one["namespace"], one["name"]): None for some in lists for one in some}:
            found = self._lookup("dataset", *named)
            if found.identity != named or found.excluded or found.fold:
                return True
        return False

    def _lineage(self, body: Json, fold: Fold | None) -> Json:
        return with_each(self._columns(body, "inputs", self._typed, fold), "inputs", self._typed)

    def _entry(self, entry: Json) -> Json | None:
        named = identity_in(entry)
        fold = (
            self._lookup("dataset", *named).fold if named and entry.get("type") != "JOB" else None
        )
        renamed = self._typed(entry)
        return renamed and self._lineage(renamed, fold)

    def _columns(self, body: Json, key: str, change: Change, fold: Fold | None) -> Json:
        """``fields``, which gives each of the target's columns a list of sources under ``key``."""
        before = body.get("fields")
        if not isinstance(before, dict):
            return body
        after: Json = {}
        for column, written in before.items():
            sources = with_each(written, key, change)
            # No sources would say that the column is a constant.
            if sources is written or sources[key]:
                name = fold(column) if fold else column
                after[name] = united([after[name], sources]) if name in after else sources
        return body if after == before else {**body, "fields": after}
