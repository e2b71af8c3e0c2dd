"""Find the events in one plain file: JSON in any layout, an API's response or a task's log.

The content decides what a file is. What looks like an event is given as it stands, for
``normalize`` to judge; what cannot be read is given as a problem, and reading goes on.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import Any, NamedTuple

from airflow_lineage_mapping.event.access import MAX_EVENT_BYTES, decode
from airflow_lineage_mapping.event.vocabulary import JSON_ENDINGS
from airflow_lineage_mapping.ingest.files.json_values import JsonValues
from airflow_lineage_mapping.ingest.files.sources import Source
from airflow_lineage_mapping.problems import Problem
from airflow_lineage_mapping.spool.log_fallback import MARKER, LogReader

_JSON_START = re.compile(r"[\s\[\x1e\ufeff]*[{\]]|\s*\Z")
_LINE_OF_EVENT = re.compile(r'^\{\s*"event(Time|Type)"', re.MULTILINE)
_CSV_HEADING = re.compile(r"(source|target)[\W_]*columns", re.IGNORECASE)
# Matillion's polling response and ours; Marquez's; Airflow 3's API for logs.
_LISTS = ("results", "events", "content")


class Format(Enum):
    JSON = auto()
    CSV = auto()
    LOG = auto()


class Logged(NamedTuple):
    """An event that was in a task's log."""

    event: Any


class _LogText(NamedTuple):
    text: str


def format_of(source: Source) -> Format:
    head = source.head_text
    if source.named and source.suffix == ".csv":
        return Format.CSV
    if _JSON_START.match(head) or source.suffix in JSON_ENDINGS:
        return Format.JSON
    if source.suffix != ".log" and _CSV_HEADING.search(head, 0, 4096):
        return Format.CSV
    return Format.JSON if _LINE_OF_EVENT.search(head) and MARKER not in head else Format.LOG


def events_in(source: Source, kind: Format) -> Iterator[tuple[int, Any]]:
    log = LogReader()
    for line, value in (_log_lines if kind is Format.LOG else _json_entries)(source):
        if isinstance(value, _LogText):
            yield from ((line, _decoded(found)) for found in log.read(line, value.text))
        else:
            yield line, value
    yield from log.unfinished()


def _json_entries(source: Source) -> Iterator[tuple[int, Any]]:
    for line, value in JsonValues(source.text()):
        for entry in _unwrapped(value):
            yield line, entry


def _log_lines(source: Source) -> Iterator[tuple[int, _LogText]]:
    text = source.text()
    return enumerate(map(_LogText, iter(lambda: text.readline(MAX_EVENT_BYTES), "")), 1)


def _unwrapped(value: Any) -> Iterator[Any]:
    if not isinstance(value, dict) or "job" in value or "dataset" in value:
        yield value
    elif entries := [value[key] for key in _LISTS if isinstance(value.get(key), list)]:
        yield from map(_entry, entries[0])
    elif isinstance(text := value.get("content"), str) and MARKER in text:
        yield _LogText(text)  # Airflow 2's API for logs.
    else:
        yield _entry(value)


def _entry(entry: Any) -> Any:
    inner = entry.get("event") if isinstance(entry, dict) and "job" not in entry else None
    if isinstance(inner, str):  # A record of Airflow 3's log, whose message has this key.
        return _LogText(inner)
    return entry if inner is None else inner


def _decoded(found: bytes | Problem) -> Logged | Problem:
    try:
        return found if isinstance(found, Problem) else Logged(decode(found))
    except (ValueError, RecursionError) as error:
        return Problem(f"The event on this line cannot be read: {error}.", "run the task again.")
