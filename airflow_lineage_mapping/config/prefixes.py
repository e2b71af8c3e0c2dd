"""Find which of many prefixes a text starts with, in time that hardly grows with their number."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

T = TypeVar("T")


class PrefixIndex(Generic[T]):
    """Sorted prefixes, each linked to the longest other one that it starts with.

    Every prefix of a text is on the chain of links from the text's neighbour in sorted order.
    """

    def __init__(self, entries: Iterable[tuple[str, T]]) -> None:
        self._values: dict[str, list[T]] = {}
        for prefix, value in entries:
            self._values.setdefault(prefix, []).append(value)
        self._prefixes = sorted(self._values)
        self._shorter: list[int] = []
        for at, prefix in enumerate(self._prefixes):
            self._shorter.append(self._longest(prefix, at - 1))

    def prefixes_of(self, text: str) -> Iterator[T]:
        """The values of the prefixes that ``text`` starts with: longest first, then as given."""
        at = self._longest(text, bisect_right(self._prefixes, text) - 1)
        while at >= 0:
            yield from self._values[self._prefixes[at]]
            at = self._shorter[at]

    def extensions_of(self, text: str) -> Iterator[T]:
        """The values of the longer prefixes that start with ``text``."""
        for at in range(bisect_right(self._prefixes, text), len(self._prefixes)):
            if not self._prefixes[at].startswith(text):
                return
            yield from self._values[self._prefixes[at]]

    def _longest(self, text: str, at: int) -> int:
        while at >= 0 and not text.startswith(self._prefixes[at]):
            at = self._shorter[at]
        return at
