"""Keep the results that were used last, up to a total weight."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Hashable, Iterator
from typing import Generic, TypeVar

T = TypeVar("T")

# One text has several results when, say, its table exists at the end of a run but not at the start.
_VERSIONS = 3


class Cache(Generic[T]):
    def __init__(self, capacity: int) -> None:
        self._entries: OrderedDict[Hashable, list[tuple[T, int]]] = OrderedDict()
        self._capacity, self._weight = capacity, 0

    def versions(self, key: Hashable) -> Iterator[T]:
        """Newest first."""
        if key in self._entries:
            self._entries.move_to_end(key)
            yield from (result for result, _ in self._entries[key])

    def keep(self, key: Hashable, result: T, weight: int) -> None:
        versions = self._entries.setdefault(key, [])
        self._entries.move_to_end(key)
        versions.insert(0, (result, weight))
        self._weight += weight
        if len(versions) > _VERSIONS:
            self._weight -= versions.pop()[1]
        while self._weight > self._capacity and len(self._entries) > 1:
            self._weight -= sum(old for _, old in self._entries.popitem(last=False)[1])
