"""Keep Python's garbage collector from walking over objects that are all still in use."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_MANY = 20_000


@contextmanager
def collector_paused() -> Iterator[None]:
    if not gc.isenabled():
        # Another thread may end its pause at any moment, so the switch is left alone.
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        if gc.get_count()[0] > max(_MANY, gc.get_threshold()[0]):
            # A collection is due. What is left of an import or a large file stays, so
            # one walk can do for two generations.
            gc.collect(1)
        gc.enable()
