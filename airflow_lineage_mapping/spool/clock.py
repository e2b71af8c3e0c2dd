"""The time by which spool files are named. It follows the wall clock, but never backwards.

It is the time since boot plus an offset that only rises. The offset is kept as the modification
time of a file, which every user may look at and which needs no room on a full disk.
"""

from __future__ import annotations

import os
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from airflow_lineage_mapping.spool.permissions import make_file

# More than any file system rounds a time by.
_TOLERANCE_NS = 2 * 10**9


class SpoolClock:
    def __init__(self, state_dir: Path) -> None:
        self._file = state_dir / f"clock-{_boot_id()}"

    def now(self) -> int:
        """In nanoseconds since 1970."""
        return self.read()[0]

    def read(self) -> tuple[int, bool]:
        """The time, and whether the clock is set. If not, that is the wall clock's time."""
        since_boot = time.monotonic_ns()
        offset, kept = time.time_ns() - since_boot, self._offset()
        if kept is None or offset > kept + _TOLERANCE_NS:
            return since_boot + offset, False
        return since_boot + kept, True

    def set(self, not_before: int) -> None:
        """Needed after a boot, and after the wall clock has jumped ahead."""
        offset = max(self.now(), not_before) - time.monotonic_ns()
        # A new file's own time must never be taken for the offset.
        draft = self._file.with_name(f"{self._file.name}.{os.urandom(4).hex()}")
        make_file(draft)
        os.utime(draft, ns=(offset, offset))
        draft.rename(self._file)
        for earlier in self._file.parent.glob("clock-*"):
            if not earlier.name.startswith(self._file.name):
                earlier.unlink(missing_ok=True)

    def _offset(self) -> int | None:
        with suppress(OSError):
            return self._file.stat().st_mtime_ns
        return None


@cache
def _boot_id() -> str:
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_bytes()[:8].decode()
    return "0"
