"""Events as the zip that IBM imports: a ``.json`` file for each, numbered in order."""

from __future__ import annotations

import time
import zipfile
from collections.abc import Iterable
from typing import BinaryIO


def write_zip(target: BinaryIO, bodies: Iterable[bytes]) -> int:
    """Says how many events were written."""
    count, now = 0, time.localtime()[:6]
    with zipfile.ZipFile(target, "w") as archive:
        for count, body in enumerate(bodies, 1):
            member = zipfile.ZipInfo(f"event-{count:09}.json", now)
            member.external_attr = 0o644 << 16
            archive.writestr(member, body + b"\n", zipfile.ZIP_DEFLATED)
    return count
