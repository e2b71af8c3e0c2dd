"""Events as lines of a task's log, for when this host cannot keep them. ``import`` reads them.

A line is gzip in base64, which no log escapes, with a ``~`` after every second character. Unbroken
base64 can spell a password by chance, or the ``eyJ`` that Airflow 3 takes for the start of a JWT,
and Airflow would mask that part of the line. Lines from 0.1.0 have no ``~``.
"""

from __future__ import annotations

import base64
import gzip
import io
import re
import zlib

from airflow_lineage_mapping.event.access import MAX_EVENT_BYTES

MARKER = "LINEAGE_EVENT "
_LINE = re.compile(MARKER.encode() + rb"(H4~?sI[A-Za-z0-9+/=~]*)(\*\*\*)?")


class MaskedLine(ValueError):
    """Airflow hid a part of the line as a secret."""


def to_log_line(body: bytes) -> str:
    packed = base64.b64encode(gzip.compress(body, mtime=0)).decode()
    return MARKER + "~".join(re.findall("..", packed))


def from_log_line(line: bytes) -> bytes | None:
    """The event in a line, or None when it holds none. Raises ValueError if it is not whole."""
    if not (match := _LINE.search(line)):
        return None
    if match[2]:
        raise MaskedLine
    try:
        with gzip.open(io.BytesIO(base64.b64decode(match[1]))) as packed:
            return packed.read(MAX_EVENT_BYTES)
    except (EOFError, OSError, zlib.error) as error:
        raise ValueError(f"the packed event is incomplete ({error})") from error
