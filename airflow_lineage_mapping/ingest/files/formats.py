"""Find the events in one plain file: JSON in any layout, an API's response or a task's log.

The content decides what a file is. What looks like an event is given as it stands, for
``normalize`` to judge; what cannot be read is given as a problem, and reading goes on.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import Any

from airflow_lineage_mapping.event.access import MAX_EVENT_BYTES, decode
from airflow_lineage_mapping.event.vocabulary import JSON_ENDINGS
from airflow_lineage_mapping.ingest.files.json_values import JsonValues
from airflow_lineage_mapping.ingest.files.sources import Source
from airflow_lineage_mapping.problems import Problem
from airflow_lineage_mapping.spool.log_fallback import MARKER, MaskedLine, from_log_line

_JSON_START = re.compile(r"[\s\[\x1e\ufeff]*[{\]]|\s*\Z")
_LINE_OF_EVENT = re.compile(r'^\{\s*"event(Time|Type)"', re.MULTILINE)
_CSV_HEADING = re.compile(r"(source|target)[\W_]*columns", re.IGNORECASE)
# Matillion's polling response and ours; Marquez's; Airflow 3's API for logs.
_LISTS = ("results", "events", "content")


class Format(Enum):
    JSON = auto()
    CSV = auto()
    LOG = auto()


def format_of(source: Source) -> Format:
    head = source.head_text
    if source.named and source.suffix == ".csv":
        return Format.CSV
    if _JSON_START.match(head) or source.suffix in JSON_ENDINGS:
        return Format.JSON
    if source.suffix != ".log" and _CSV_HEADING.search(head, 0, 4096):
        return Format.CSV
    return Format.JSON if _LINE_OF_EVENT.search(head) and MARKER not in head else Format.LOG


def events_in_json(source: Source) -> Iterator[tuple[int, Any]]:
    for line, value in JsonValues(source.text()):
        for event in _unwrapped(value):
            yield line, event


def events_in_log(source: Source) -> Iterator[tuple[int, Any]]:
    text = source.text()
    for number, line in enumerate(iter(lambda: text.readline(MAX_EVENT_BYTES), ""), 1):
        for event in _stranded(line):
            yield number, event


def _unwrapped(value: Any) -> Iterator[Any]:
    if not isinstance(value, dict) or "job" in value or "dataset" in value:
        yield value
    elif entries := [value[key] for key in _LISTS if isinstance(value.get(key), list)]:
        for entry in entries[0]:
            yield from _entry(entry)
    else:
        yield from _entry(value)


def _entry(entry: Any) -> Iterator[Any]:
    inner = entry.get("event") if isinstance(entry, dict) and "job" not in entry else None
    if isinstance(inner, str):  # A record of Airflow 3's log, whose message has this key.
        yield from _stranded(inner)
    else:
        yield entry if inner is None else inner


def _stranded(line: str) -> Iterator[Any]:
    for rest in line.split(MARKER)[1:]:
        try:
            if (body := from_log_line((MARKER + rest).encode(errors="replace"))) is not None:
                yield decode(body)
        except MaskedLine:
            yield Problem(
                "The event on this line cannot be read: Airflow masked a part of it as a secret.",
                "wait for the task's next run, which gives its lineage again.",
            )
        except (ValueError, RecursionError) as error:
            yield Problem(
                f"The event on this line cannot be read: {error}.",
                "get the log again, with its long lines whole.",
            )
