"""Events as lines of a task's log, for when this host cannot keep them. ``import`` reads them.

An event is gzip in base64, which no log escapes, cut into lines of ``number:count:checksum:text``.
A ``~`` stands between all their characters. Unbroken base64 can spell a password by chance, or the
``eyJ`` that Airflow 3 takes for the start of a JWT, and Airflow would mask that part of the line.
0.1.0 wrote the base64 alone, on one line.
"""

from __future__ import annotations

import base64
import gzip
import io
import re
import zlib
from collections.abc import Iterator

from airflow_lineage_mapping.event.access import MAX_EVENT_BYTES
from airflow_lineage_mapping.problems import Problem

MARKER = "LINEAGE_EVENT "
# Keeps a line under 16 KB, where container runtimes split it. On Airflow 3's log socket, a much
# longer one can also mix with what another thread of the task logs, and then both are dropped.
_PART_SIZE = 6000
# Either the marker or the numbers may be damaged, so one of them is enough.
_AFTER_MARKER = rf"{MARKER}(?=H4sI|\*\*\*|\d[~*]|\d?\s*$)"
_BEFORE_NUMBERS = r" (?=\d~[\d~]*:~[\d~]+:~)"
_MARKED = re.compile(rf"(?:{_AFTER_MARKER}|{_BEFORE_NUMBERS})([A-Za-z0-9+/=:~*]*)")
_PART = re.compile(r"(?:(\d{1,9}):(\d{1,9}):(\w{8}):|(?=H4sI))(.*)")

_CUT = Problem(
    "The event on this line cannot be read: a part of it is missing.",
    "give the whole log as one file, with its long lines uncut.",
)
_MASKED = Problem(
    "The event on this line cannot be read: Airflow masked a part of it as a secret.",
    "run the task again. If one of its passwords is a single character, change that first.",
)


def to_log_lines(body: bytes) -> list[str]:
    text = base64.b64encode(gzip.compress(body, mtime=0)).decode()
    parts = [text[start : start + _PART_SIZE] for start in range(0, len(text), _PART_SIZE)]
    checksum = zlib.crc32(body)
    return [
        MARKER + "~".join(f"{number}:{len(parts)}:{checksum:08x}:{part}")
        for number, part in enumerate(parts, 1)
    ]


class LogReader:
    """Joins the lines of each event in one log, in whatever order they come."""

    def __init__(self) -> None:
        self._begun: dict[str | None, tuple[int, dict[int, str]]] = {}
        self._finished: set[str | None] = set()

    def read(self, line_number: int, line: str) -> Iterator[bytes | Problem]:
        """The events that this line completes."""
        for text in _MARKED.findall(line):
            if not (match := _PART.fullmatch(text.replace("~", ""))):
                yield _MASKED if "*" in text else _CUT
                continue
            number, count, checksum, part = match.groups()
            _, parts = self._begun.setdefault(checksum, (line_number, {}))
            parts[int(number or 1)] = part
            if len(parts) >= int(count or 1):
                del self._begun[checksum]
                self._finished.add(checksum)
                yield _unpack("".join(parts[at] for at in sorted(parts)))

    def unfinished(self) -> list[tuple[int, Problem]]:
        """The first line of each event that lacks one."""
        return [(at, _CUT) for key, (at, _) in self._begun.items() if key not in self._finished]


def _unpack(text: str) -> bytes | Problem:
    if "*" in text:
        return _MASKED
    try:
        with gzip.open(io.BytesIO(base64.b64decode(text))) as packed:
            return packed.read(MAX_EVENT_BYTES) or _CUT
    except (EOFError, OSError, ValueError, zlib.error):
        return _CUT
