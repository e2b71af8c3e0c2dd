"""A bounded sample of a stream of rows: its first rows, and a random share of the rest."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from random import Random
from typing import Any

HEAD = 1000
_MOST_ROWS = 12_000
_MOST_CELLS = 110_000

# Our own, so that a task that seeded the shared one gets the same numbers.
_random = Random(0).random


class Sample:
    def __init__(
        self, columns: tuple[str, ...], keys: tuple[int | str, ...] = (), scale: float = 1
    ):
        """``keys`` says where in a row each column is, unless that is just by position."""
        self.columns, self.keys = columns, keys
        #: Each row, and its values as they were then. A list or a dict may be changed later.
        self.kept: list[tuple[Any, tuple[Any, ...]]] = []
        self.total = 0
        #: How many rows each kept row stands for, past the head.
        self.stride = 1
        self._limit = int(scale * min(_MOST_ROWS, _MOST_CELLS // max(len(columns), 1))) + 20
        self.head = min(HEAD, self._limit // 4)
        #: The last batch that had no rows, which may be handed on like any other.
        self.empty: object = None
        self._next = 0

    def add_one(self, row: Any) -> None:
        self.total += 1
        if self.total > self._next:
            self._keep(row)
            self._next = self.total + self._gap()
            if len(self.kept) > self._limit:
                self._thin()

    def add(self, rows: Sequence[Any]) -> None:
        if not len(rows):
            self.empty = rows
        if self.total + len(rows) <= self._next:
            self.total += len(rows)
            return
        chosen = [rows[position] for position in self.positions(len(rows))]
        if not self.keys and set(map(type, chosen)) == {tuple}:
            self.kept += zip(chosen, chosen, strict=True)
            return
        for row in chosen:
            self._keep(row)

    def positions(self, count: int) -> list[int]:
        """Which of the next ``count`` rows to keep. The caller adds them with ``put``."""
        while len(self.kept) + count // self.stride > self._limit:
            self._thin()
        start, self.total = self.total, self.total + count
        at = max(self._next, start) - start
        if self.stride == 1:
            chosen = list(range(at, count))
            at = count
        else:
            chosen = list(range(at, min(count, self.head - start)))
            at, spread = at + len(chosen), 2 * self.stride - 1
            while at < count:
                chosen.append(at)
                at += 1 + int(_random() * spread)
        self._next = start + at
        return chosen

    def put(self, rows: Iterable[tuple[Any, ...]]) -> None:
        self.kept += [(None, row) for row in rows]

    def tap(self, rows: Iterator[Any]) -> Iterator[Any]:
        """The same rows. Those between two samples pass without any Python being run."""

        def note(row: Any) -> Any:
            self.add_one(row)
            return row

        def stretches() -> Iterator[Iterator[Any]]:
            while True:
                skipped = max(self._next - self.total, 0)
                yield islice(rows, skipped)
                before = self.total = self.total + skipped
                yield map(note, islice(rows, 1))
                if self.total == before:
                    self.total -= skipped
                    yield rows
                    return

        return chain.from_iterable(stretches())

    def _keep(self, row: Any) -> None:
        if type(row) is tuple and not self.keys:
            self.kept.append((row, row))
        elif (values := _values(row, self.keys, self.columns)) is not None:
            self.kept.append((row, values))

    def _gap(self) -> int:
        return 0 if self.total < self.head else int(_random() * (2 * self.stride - 1))

    def _thin(self) -> None:
        self.stride *= 2
        del self.kept[self.head + 1 :: 2]


def _values(row: Any, keys: tuple[Any, ...], columns: tuple[str, ...]) -> tuple[Any, ...] | None:
    """None for a row of a kind that cannot be read without running the user's code."""
    try:
        if isinstance(row, Mapping):
            return tuple([row[key] for key in keys or columns])
        if isinstance(row, tuple | list) or type(row).__name__ in ("Row", "ndarray", "record"):
            if keys and isinstance(keys[0], str):  # named placeholders that are filled in order
                return tuple(row)[: len(keys)]
            return tuple([row[key] for key in keys]) if keys else tuple(row)
        if isinstance(row, str | int | float):
            return (row,)
        return tuple([vars(row)[name] for name in columns]) if not keys else None
    except (LookupError, TypeError):
        return None
