"""What a task was seen to do, from inside its own process. It holds names and never a value.

It travels on the task's last event, as ``observed`` in the ``lineageMapping_context`` facet. The
relay turns it into datasets, edges and gaps, and removes it before the event is delivered.
"""

from __future__ import annotations

import enum
import re
from contextlib import suppress
from typing import Any

import msgspec

from airflow_lineage_mapping.event.access import Event, run_facet
from airflow_lineage_mapping.event.column_edge import Basis
from airflow_lineage_mapping.event.facets import CONTEXT
from airflow_lineage_mapping.event.gap import Gap

OBSERVED = "observed"
#: A part with a Gap for each program that the task started and that we cannot see into.
PROGRAMS = "programs"
#: A part with the jobs of dbt's models. They leave it in the task, as events of their own.
DBT_JOBS = "dbt"
#: A part that says that the operator called another system, and answers for that itself.
CALLS = "calls"
#: In a statement, where a value was filled in. Its number is a column of the statement's Write.
PLACEHOLDER = re.compile(r":_(\d+)\b")
#: The standard's namespace for data that is passed on and not stored.
XCOM_NAMESPACE = "inmemory://"


class Connection(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel"):
    dialect: str
    #: As Airflow's own events spell it. None for a database in memory.
    namespace: str | None = None
    database: str | None = None
    #: The schemas in which bare names are looked up. Empty if that is not known.
    search_path: tuple[str, ...] = ()
    role: str | None = None


class Outcome(enum.StrEnum):
    DONE = "done"
    #: It ran, so its rows were read, but what it wrote was not committed.
    ROLLED_BACK = "rolled_back"
    FAILED = "failed"


class Statement(msgspec.Struct, omit_defaults=True):
    #: One statement or a script, with its literals blanked and without its comments.
    sql: str
    connection: Connection
    #: Statements of one connection and session share temporary tables, ``SET`` and ``USE``.
    session: int = 0
    #: The best of its runs.
    outcome: Outcome = Outcome.DONE
    count: int = 1
    #: The names of its result's columns.
    columns: tuple[str, ...] = ()


class Rows(msgspec.Struct, omit_defaults=True, rename="camel"):
    """Rows that came into Python or left it, through a statement, a file or an XCom."""

    #: Empty names stand for columns that have only a position.
    columns: tuple[str, ...] = ()
    #: Its place in ``statements``.
    statement: int | None = None
    #: A file's path or URI.
    file: str | None = None
    #: As ``dag.task.key``.
    xcom: str | None = None
    #: The key of these rows in a dict that a task returned. It stands in for the XCom's own key.
    entry: str | None = None
    #: It may hold no table, as an XCom or a JSON file may not, so it counts only with an edge.
    incidental: bool = False
    #: The task wrote this file and removed it again.
    is_temporary: bool = False


class Link(msgspec.Struct, frozen=True, omit_defaults=True):
    """Evidence that a written column holds a column that was read."""

    column: int
    #: As (place in ``reads``, column). Several fit equally, and count only if they have one origin.
    sources: tuple[tuple[int, int], ...]
    basis: Basis
    #: The values run 1, 2, 3, as any counter's do, so the names have to agree as well.
    counter: bool = False


class Write(Rows, omit_defaults=True):
    links: list[Link] = []
    #: Columns whose links explain only some of the rows.
    partly: tuple[int, ...] = ()
    #: How many of ``reads`` had begun when the first row was written, and the last.
    reads_before: tuple[int, int] = (0, 0)
    #: It has several rows, and so is more than a setting or a watermark.
    is_bulk: bool = False


class Declaration(msgspec.Struct, frozen=True, omit_defaults=True):
    """A task's own word on where a table's or a file's columns come from."""

    target: str
    #: For each column, its sources as (table or file, column).
    columns: dict[str, tuple[tuple[str, str], ...]]
    #: For tables that the task was not seen to use.
    connection: Connection | None = None


class Trait(enum.StrEnum):
    """What makes a statement on a table reach other tables."""

    VIEW = "is a view"
    PARTITION = "is part of another table"
    PARTITIONED = "has partitions"
    TRIGGERED = "has triggers"


class Observation(msgspec.Struct, omit_defaults=True):
    #: In the order of their first run.
    statements: list[Statement] = []
    #: Places in ``statements``, as they ran. A repeat is listed if something was written between.
    order: list[int] = []
    gaps: list[Gap] = []
    reads: list[Rows] = []
    writes: list[Write] = []
    declarations: list[Declaration] = []
    #: As (database, schema, table, trait): the server's word on names that the statements hold.
    traits: list[tuple[str, str, str, Trait]] = []
    #: What the other parts of observation found, under each part's name.
    parts: dict[str, Any] = {}
    #: The parts that watched the task from its start to its end.
    watched: tuple[str, ...] = ()


def read_observation(event: Event) -> Observation | None:
    """None if the task was not observed, or by a version whose record we cannot read."""
    if OBSERVED in (context := run_facet(event, CONTEXT)):
        with suppress(msgspec.ValidationError):
            return msgspec.convert(context[OBSERVED], Observation)
    return None


def remove_observation(event: Event) -> None:
    run_facet(event, CONTEXT).pop(OBSERVED, None)
