"""Keep Python's garbage collector from walking over objects that are all still in use."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_MANY = 20_000


@contextmanager
def collector_paused() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            if gc.get_count()[0] > max(_MANY, gc.get_threshold()[0]):
                # A collection is due. What is left of an import or a large file stays, so
                # one walk can do for two generations.
                gc.collect(1)
            gc.enable()
