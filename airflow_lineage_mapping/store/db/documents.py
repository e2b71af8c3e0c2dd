"""The typed records that rows hold as JSON. Times in them are microseconds since 1970.

A field may be added with a default. Renaming or retyping one needs a migration.
"""

from __future__ import annotations

from typing import Any, Literal

from msgspec import Struct, field

from airflow_lineage_mapping.definitions.record import Column
from airflow_lineage_mapping.event.access import Json

_LONGEST_SQL = 100_000


class Level(Struct):
    type: str
    name: str


class Reference(Struct):
    namespace: str
    name: str


class Placement(Struct, omit_defaults=True):
    """Where mapping put a dataset or job, and what it was called before."""

    technology: str | None = None
    data_source: str | None = None
    rule: Any = None
    original: Reference | None = None
    symlink: Reference | None = None
    #: Its name before rewrites, if they changed it. Its definition is kept under that.
    shard: Reference | None = None
    column_case: str | None = None
    path: list[Level] = []


class Details(Struct, omit_defaults=True):
    """What events say of a dataset or job. Each part is from the latest event that has it."""

    #: By facet: the time of the event from which it was taken.
    at: dict[str, int] = {}
    description: str | None = None
    owners: list[str] = []
    tags: list[str] = []
    mapping: Placement = field(default_factory=Placement)


class DatasetDetails(Details, omit_defaults=True):
    #: Of a file. A table's are in the registry of definitions.
    columns: list[Column] = []
    #: Rewrites have made one dataset of several tables, so it outlasts any one of them.
    has_shards: bool = False


class JobDetails(Details, omit_defaults=True):
    sql: str | None = None
    integration: str | None = None
    #: The namespace and name of the jobs "upstream" and "downstream".
    neighbours: dict[str, list[tuple[str, str]]] = {}
    #: By table: when the definition that its latest SQL was traced with was last confirmed.
    definitions: dict[str, int] = {}


def sql_in(body: Json) -> str | None:
    """As much of an ``sql`` facet's query as a job keeps."""
    return str(body.get("query") or "")[:_LONGEST_SQL] or None


class Standing(Struct, omit_defaults=True):
    """Which runs a job's current lineage rests on."""

    #: These and their events do not expire.
    runs: list[str] = []
    #: That of the latest success, and how many of its runs count.
    generation: int | None = None
    members: int = 0
    #: When the last few generations succeeded.
    successes: dict[int, int] = {}
    #: When the job was last forgotten or found deleted. No earlier run counts.
    since: int | None = None
    #: What took it out, if that can change its mind: its earlier runs then count again.
    retired_by: Literal["rule", "listing"] | None = None
    #: Runs before this that no longer count were never mapped under today's rules.
    remapped: int | None = None
    #: A hash of a DAG's list of tasks, and the time of the run that gave it.
    tasks: tuple[int, int] | None = None


class RunFacts(Struct, omit_defaults=True):
    """What a run's events said. Its status and times follow from this."""

    first: int
    last: int
    started: int | None = None
    ended: int | None = None
    #: A task's first end. A later one only says that someone marked it.
    stopped: int | None = None
    outcome: str | None = None
    error: str | None = None
    #: Its state by its DAG run's last event.
    verdict: str | None = None
    root: str | None = None
    #: For each task of a DAG run that has ended: its state, and its job's namespace and name.
    tasks: dict[str, tuple[str, str, str]] = {}
    #: When it was started again under the same id, after it had ended.
    restarts: tuple[int, ...] = ()
    #: It stands for a task that sent no event.
    silent: bool = False
    datasets: bool = False
    progressed: bool = False
    #: It was stated, and never ran.
    declared: bool = False
    streaming: bool = False
    #: It states all that its job writes, so nothing of earlier runs stays.
    whole: bool = False
