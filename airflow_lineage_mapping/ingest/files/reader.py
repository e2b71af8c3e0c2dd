"""Paths in; valid, masked events out, in a sensible order.

Whatever cannot be used is reported with its file and line, and the rest goes on.
"""

from __future__ import annotations

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from airflow_lineage_mapping.event.access import MAX_EVENT_BYTES, Event, datasets, encode, facet
from airflow_lineage_mapping.event.facets import WHOLE_TABLE
from airflow_lineage_mapping.event.masking import mask_event
from airflow_lineage_mapping.ingest.files.formats import Format, Logged, events_in, format_of
from airflow_lineage_mapping.ingest.files.ordering import Merger, RunPairing
from airflow_lineage_mapping.ingest.files.sources import (
    DEFAULT_ENCODING,
    STANDARD_INPUT,
    Report,
    Source,
    Sources,
)
from airflow_lineage_mapping.pipeline.normalize import normalize
from airflow_lineage_mapping.problems import Problem, UserError

MAX_BAD_IN_A_ROW = 1000

# What is being done, how much of it is done, and out of how much; 0 when that is not known.
Progress = Callable[[str, int, int], None]


def require_paths(paths: Sequence[Path]) -> None:
    if missing := [path for path in paths if path != STANDARD_INPUT and not path.exists()]:
        fix = "check the path, or give - to read standard input."
        raise UserError(*(Problem("No such file or folder.", fix, str(path)) for path in missing))


class Reader:
    """``on_csv`` gets the name and text of each relationship CSV among the files, if given."""

    def __init__(
        self,
        report: Report,
        progress: Progress,
        on_csv: Callable[[str, str], None] | None = None,
        encoding: str = DEFAULT_ENCODING,
    ) -> None:
        self._report = report
        self._progress = progress
        self._on_csv = on_csv
        self._encoding = encoding
        self._pairing = RunPairing()
        self.logged_events = 0
        """How many of those read so far were in task logs."""

    def events(self, paths: Sequence[Path]) -> Iterator[tuple[Event, int]]:
        """Each event with its size. Those of several files are merged by time."""
        arguments = [Sources(path, self._report, self._encoding) for path in paths]
        found = self._read(arguments)
        if len(arguments) > 1 or arguments[0].are_many:
            ordered = self._merged(found)
        else:
            ordered = ((event, len(body)) for _, event, body in found)
        for event, size in ordered:
            self._pairing.assign_run(event)
            yield event, size

    def _read(self, arguments: list[Sources]) -> Iterator[tuple[str, Event, bytes]]:
        total = sum(sources.size for sources in arguments)
        before = 0
        for sources in arguments:
            for source in sources:
                for event, body in self._readable(source):
                    self._progress("Reading", before + sources.done, total)
                    yield source.name, event, body
            before += sources.size

    def _merged(self, found: Iterator[tuple[str, Event, bytes]]) -> Iterator[tuple[Event, int]]:
        try:
            with Merger() as merger:
                for file, event, body in found:
                    merger.add(file, event, body)
                for done, sized_event in enumerate(merger):
                    self._progress("Processing", done, merger.count)
                    yield sized_event
        except sqlite3.OperationalError as error:
            fix = "point TMPDIR at a disk with room for the unpacked events."
            raise UserError(Problem(f"The events cannot be put in order: {error}.", fix)) from None

    def _readable(self, source: Source) -> Iterator[tuple[Event, bytes]]:
        try:
            yield from self._events_of(source)
        except UnicodeError:
            self._report(source.undecodable())
        except UserError as error:
            self._report(error.problems[0])

    def _events_of(self, source: Source) -> Iterator[tuple[Event, bytes]]:
        kind = format_of(source)
        if kind is Format.CSV:
            if self._on_csv:
                self._on_csv(source.name, source.read_text(MAX_EVENT_BYTES))
            else:
                cause = "This is a relationship CSV, which names assets in the store."
                fix = "give it to import, on a host that has the store."
                self._report(Problem(cause, fix, source.name))
            return
        line = bad_in_a_row = 0
        for line, value in events_in(source, kind):
            try:
                yield _prepared(value.event if isinstance(value, Logged) else value)
                self.logged_events += isinstance(value, Logged)
                bad_in_a_row = 0
            except UnicodeError:
                self._report(source.undecodable(line))
                bad_in_a_row += 1
            except UserError as error:
                self._report(replace(error.problems[0], file=source.name, line=line))
                bad_in_a_row += 1
            if bad_in_a_row == MAX_BAD_IN_A_ROW:
                cause = f"The rest was not read, after {bad_in_a_row:,} bad events in a row."
                self._report(Problem(cause, "check that it is the right file.", source.name, line))
                return
        if not line and kind is Format.LOG and source.named and source.suffix != ".log":
            fix = "give JSON, JSON Lines, a task's log or a relationship CSV, plain or packed."
            self._report(Problem("No events were found in it.", fix, source.name))


def _prepared(value: Any) -> tuple[Event, bytes]:
    if isinstance(value, Problem):
        raise UserError(value)
    event = normalize(value)
    if _restore_whole_table_inputs(event):
        normalize(event)
    mask_event(event)
    return event, encode(event)


def _restore_whole_table_inputs(event: Event) -> bool:
    """Undo what a zip export moved. Says whether there was any."""
    moved = [dataset for dataset in datasets(event) if facet(dataset, WHOLE_TABLE)]
    for dataset in moved:
        lineage = dataset["facets"].setdefault("columnLineage", {})
        lineage["dataset"] = dataset["facets"].pop(WHOLE_TABLE).get("inputFields")
    return bool(moved)
