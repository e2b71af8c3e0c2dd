"""Collect what is seen of the running task, and keep our own faults away from it.

``active`` is the running task's recorder. It is None between tasks, in a forked child and after a
fault of ours, and then every patch only calls what it wraps.
"""

from __future__ import annotations

import logging
import os
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import TYPE_CHECKING

from airflow_lineage_mapping.event.gap import Gap
from airflow_lineage_mapping.event.observation import (
    PROGRAMS,
    Connection,
    Observation,
    Outcome,
    Statement,
)

if TYPE_CHECKING:
    from airflow_lineage_mapping.observe.drivers.connections import Sessions
    from airflow_lineage_mapping.observe.rows.tracker import RowTracker

log = logging.getLogger(__name__)

MAX_STATEMENTS = 5000
MAX_SQL_CHARACTERS = 4_000_000
_MAX_GAPS = 100
_TOO_MUCH = Gap(
    f"The task sent more than {MAX_STATEMENTS} different statements, or more than "
    f"{MAX_SQL_CHARACTERS} characters of them. The later ones were not recorded.",
    "Split the task into several.",
    hides_tables=True,
)

active: Recorder | None = None
_broken_patches: list[Gap] = []


class Entry:
    """A statement, and its place in the record."""

    __slots__ = ("generation", "place", "statement")

    def __init__(self, statement: Statement, place: int | None) -> None:
        self.statement = statement
        #: None if the record is full.
        self.place = place
        #: The recorder's generation when it was last put in the order. None before its first run.
        self.generation: int | None = None


class Recorder:
    def __init__(self, watched: tuple[str, ...]) -> None:
        self.seen = Observation(watched=watched)
        #: The parts that the ``observe`` setting leaves on.
        self.watched = watched
        #: Each part's findings, as anything that msgspec can encode.
        self.parts = self.seen.parts
        #: Each is set by its part, if that is on.
        self.sessions: Sessions | None = None
        self.rows: RowTracker | None = None
        #: The task declared that it has no blind spot.
        self.is_whole = False
        #: What is left to do once every part has finished.
        self.last_steps: list[Callable[[], None]] = []
        self._faults: list[Gap] = []
        self._entries: dict[tuple[Connection, int, str, str], Entry] = {}
        self._characters = 0
        self._generation = 0
        self._gaps: dict[Gap, None] = {}
        self._lock = threading.Lock()

    def add_sql(
        self, sql: str, connection: Connection, session: int = 0, outcome: Outcome = Outcome.DONE
    ) -> None:
        """Record a statement or script that ran. Its literals are blanked here."""
        from airflow_lineage_mapping.observe.templates import template_of

        entry = self.entry(template_of(sql, connection.dialect).text, connection, session)
        entry.statement.outcome = outcome
        self.ran(entry, always=session != 0)

    def entry(
        self, template: str, connection: Connection, session: int, setting: str = ""
    ) -> Entry:
        """The one record of a template under a ``SET`` or ``USE``. A new one counts as failed."""
        key = (connection, session, setting, template)
        with self._lock:
            if found := self._entries.get(key):
                return found
            made = Statement(template, connection, session, Outcome.FAILED, count=0)
            self._characters += len(template)
            if len(self._entries) >= MAX_STATEMENTS or self._characters > MAX_SQL_CHARACTERS:
                self.add_gap(_TOO_MUCH)
                return Entry(made, None)
            self._entries[key] = entry = Entry(made, len(self.seen.statements))
            self.seen.statements.append(made)
            return entry

    def ran(self, entry: Entry, *, always: bool = False) -> None:
        """Count a run. It joins the order unless nothing new was written since it last did.

        A loop over tables may fill one temporary table from each, and empty it by one statement.
        """
        entry.statement.count += 1
        if (entry.generation == self._generation and not always) or entry.place is None:
            return
        is_new, entry.generation = entry.generation is None, self._generation
        if is_new and entry.statement.sql[:6].lower() != "select":
            self._generation += 1
        order = self.seen.order
        if len(order) >= 4 * MAX_STATEMENTS:
            self.add_gap(_TOO_MUCH)
        elif order[-1:] != [entry.place]:
            order.append(entry.place)

    def add_gap(self, gap: Gap) -> None:
        """A gap's text must hold no value of the user's data."""
        if len(self._gaps) < _MAX_GAPS or (gap.hides_tables and len(self._gaps) < 2 * _MAX_GAPS):
            self._gaps[gap] = None

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Around our own code, and never around the task's."""
        try:
            yield
        except Exception as error:
            self.fail(error)

    def fail(self, error: Exception) -> None:
        """Turn observation off for the rest of this task, and say so."""
        global active
        if active is self:
            active = None
        self._faults = self._faults or [_fault("Observation of this task stopped", error)]

    def observation(self) -> Observation:
        gaps = [gap for gap in self._gaps if not self.is_whole or gap is _TOO_MUCH]
        self.seen.gaps = [*_broken_patches, *self._faults, *gaps]
        if self.is_whole:
            self.parts.pop(PROGRAMS, None)
        return self.seen


@contextmanager
def paused() -> Iterator[None]:
    """Around work of our own that runs as a task."""
    global active
    before, active = active, None
    try:
        yield
    finally:
        active = before


def note_broken_patch(library: str, error: Exception) -> None:
    _broken_patches.append(_fault(f"{library} could not be observed", error))


def _fault(what: str, error: Exception) -> Gap:
    """Names the error's type and place only, because its message may quote the user's data."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{PurePath(frame.filename).name.partition(',')[0]}:{frame.lineno}"
    reason = f"{what} after a fault in lineage mapping ({type(error).__name__} at {place})."
    log.warning("%s The task is not affected.", reason)
    fix = "Report this fault to the maintainers of airflow-lineage-mapping, with this reason."
    return Gap(reason, fix, hides_tables=True)


def _stop_in_child() -> None:
    global active
    active = None


os.register_at_fork(after_in_child=_stop_in_child)
