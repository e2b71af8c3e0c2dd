"""Remember which event was in hand when the processor died.

Compiled sqlglot can end its process on odd SQL. The event's digest is written down before the work
and blanked after, so what the file holds at start-up is a list of crashes.
"""

from __future__ import annotations

import faulthandler
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_CRASHES_ALLOWED = 2
# Far beyond the analyser's own time limit, which cannot interrupt compiled code.
_HUNG_AFTER = 180


class CrashGuard:
    def __init__(self, state_dir: Path) -> None:
        self._file = os.open(state_dir / "crashes", os.O_RDWR | os.O_CREAT, 0o600)
        self._end = os.fstat(self._file).st_size
        self._crashes = Counter(os.pread(self._file, self._end, 0).decode().split())

    @contextmanager
    def __call__(self, digest: str) -> Iterator[bool]:
        line = f"{digest}\n".encode()
        os.pwrite(self._file, line, self._end)
        try:
            yield self._crashes[digest] < _CRASHES_ALLOWED
        finally:
            os.pwrite(self._file, b" " * len(line), self._end)

    @contextmanager
    def batch(self) -> Iterator[None]:
        """End the process if the block hangs."""
        faulthandler.dump_traceback_later(_HUNG_AFTER, exit=True)
        try:
            yield
        finally:
            faulthandler.cancel_dump_traceback_later()

    def forget(self) -> None:
        """Call when nothing is waiting, so that no event can still need its record."""
        if self._end:
            os.ftruncate(self._file, 0)
            self._end = 0
            self._crashes.clear()
