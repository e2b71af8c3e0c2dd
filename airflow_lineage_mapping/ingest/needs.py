"""Which definitions each job's SQL used or lacked, and which jobs must be traced again.

A need is kept with a fingerprint of what was known. A table that is dropped and made again each
night, with the same columns, therefore causes no work. Nor does a drop: the job's lineage stays as
it last ran.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing

from sqlalchemy import select

from airflow_lineage_mapping.event.access import Event, identity
from airflow_lineage_mapping.event.dataset_id import DatasetId
from airflow_lineage_mapping.pipeline.state import Records
from airflow_lineage_mapping.store import Store
from airflow_lineage_mapping.store.db.keys import job_key
from airflow_lineage_mapping.store.db.tables import jobs
from airflow_lineage_mapping.store.db.types import hash_of
from airflow_lineage_mapping.store.write.stored_state import StoredMemory

# By a definition's name: each job's key, and its fingerprint.
_NEEDED_BY = Records("needed by", list[tuple[int, int]], lasting=True)
#: The keys of the jobs that wait to be traced again.
STALE_JOBS = Records("stale jobs", list[int], lasting=True)
_HAS_NEEDS = Records("has needs", bool, lasting=True)
_UNKNOWN = 0


def count_stale_jobs(store: Store) -> int:
    with closing(StoredMemory(store)) as memory:
        return len(memory.get(STALE_JOBS) or ())


def stale_jobs(store: Store, memory: StoredMemory) -> list[int]:
    """In a store that an earlier version filled, every job is stale at first."""
    if not memory.get(_HAS_NEEDS):
        with store.read() as connection:
            memory.put(STALE_JOBS, value=list(connection.scalars(select(jobs.c.key))) or None)
        memory.put(_HAS_NEEDS, value=True)
    return memory.get(STALE_JOBS) or []


class Needs:
    """For one batch of events. ``save`` comes before the memory is saved."""

    def __init__(self, memory: StoredMemory) -> None:
        self._memory, self._registry = memory, memory.definitions
        self._noted: dict[str, dict[int, int]] = defaultdict(dict)
        self._changed: set[DatasetId] = set()

    def note(self, event: Event | None, asked: Iterable[DatasetId]) -> set[DatasetId]:
        """Call it after each event. Gives the ids whose definitions that event changed."""
        changed, self._registry.changed = self._registry.changed, set()
        self._changed |= changed
        # What the job itself changed is in the fingerprint, so it does not make the job stale.
        if event and "job" in event and event.get("eventType", "COMPLETE") == "COMPLETE":
            job = job_key(*identity(event["job"]))
            for id_ in {canonical for one in asked for canonical in self._canonical(one)}:
                fingerprint = self._fingerprint(id_)
                is_dropped_by_it = id_ in changed and fingerprint == _UNKNOWN
                if not is_dropped_by_it:
                    self._noted[_name(id_)][job] = fingerprint
        return changed

    def is_needed(self, id_: DatasetId) -> bool:
        return _name(id_) in self._noted or bool(self._memory.get(_NEEDED_BY, _name(id_)))

    def save(self) -> None:
        """Remember what each job needed, and which jobs the changed definitions made stale."""
        memory, names = self._memory, {*self._noted, *map(_name, self._changed)}
        memory.prefetch(map(_NEEDED_BY.key, names))
        for name, noted in self._noted.items():
            known = dict(memory.get(_NEEDED_BY, name) or ())
            if not noted.items() <= known.items():
                memory.put(_NEEDED_BY, name, value=list((known | noted).items()))
        stale = {
            job
            for id_ in self._changed
            for job, fingerprint in memory.get(_NEEDED_BY, _name(id_)) or ()
            if self._fingerprint(id_) not in (fingerprint, _UNKNOWN)
        }
        if stale:
            memory.put(STALE_JOBS, value=sorted(stale.union(memory.get(STALE_JOBS) or ())))

    def _canonical(self, id_: DatasetId) -> list[DatasetId]:
        """A name of one part may be a database's."""
        as_table = self._registry.canonical(id_)
        return (
            [as_table, self._registry.canonical_scope(id_)] if len(id_.parts) == 1 else [as_table]
        )

    def _fingerprint(self, id_: DatasetId) -> int:
        essence = self._registry.essence_of(id_)
        return hash_of(essence) if essence else _UNKNOWN


def _name(id_: DatasetId) -> str:
    return f"{id_.namespace} {id_.name.lower()}"
