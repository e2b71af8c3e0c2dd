"""Find the evidence that a written column holds a column that was read.

From the strongest to the weakest:

- The written rows are the very objects that were read.
- The written values are the very objects that were read, in rows that Python built anew.
- The values are equal. Rows are paired by a column that is unique among those read. Every pair must
  agree, against odds of 2**30 that shuffled pairs would, and a key needs a second column's support.
  A join's key need not be written: the pairs of one read then lead on to those of another.
"""

from __future__ import annotations

import math
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property
from itertools import product
from operator import itemgetter
from typing import Any, NamedTuple
from uuid import UUID

from airflow_lineage_mapping.event.column_edge import Basis
from airflow_lineage_mapping.observe.rows.frames import FRAME_LIBRARIES
from airflow_lineage_mapping.observe.rows.tracker import Stream
from airflow_lineage_mapping.observe.rows.values import from_sql, normalized

_LEAST_ODDS = 30 * math.log(2)
_MOST_KEYS = 8
#: Of a sampled read, this share of the expected rows is enough.
ENOUGH = 0.7
_LARGEST_SHARED = max(n for n in (256, 1024, 65536) if int(str(n)) is int(str(n)))
_OWN_OBJECTS = frozenset({float, Decimal, date, datetime, UUID})
# As unique as ``id``, which would call our audit hook for every value.
_identity = object.__hash__

#: A row that was read and a row that was written, by their places in the samples.
Pair = tuple[int, int]


class Table:
    """A stream's sample, by column."""

    def __init__(self, stream: Stream) -> None:
        self.stream, sample = stream, stream.sample
        self.width = len(sample.columns)
        self.kept = [kept for kept in sample.kept if len(kept[1]) == self.width]
        self.is_whole = sample.stride == 1 and len(self.kept) >= sample.total
        self._columns: dict[int, Sequence[Any]] = {}

    @cached_property
    def cells(self) -> list[Sequence[Any]]:
        rows = list(map(itemgetter(1), self.kept))
        return [list(map(itemgetter(number), rows)) for number in range(self.width)] if rows else []

    def column(self, number: int) -> Sequence[Any]:
        if number not in self._columns:
            cells = self.cells[number]
            values = list(map(from_sql, cells)) if self.stream.is_sql else cells
            self._columns[number] = normalized(values)
        return self._columns[number]

    @cached_property
    def rows_by_id(self) -> dict[int, int]:
        return {_identity(row): at for at, (row, _) in enumerate(self.kept) if row is not None}

    @cached_property
    def ids(self) -> list[list[int]]:
        return [list(map(_identity, cells)) for cells in self.cells]

    @cached_property
    def values_by_id(self) -> list[dict[int, Any]]:
        return list(map(dict, map(zip, self.ids, self.cells)))

    @cached_property
    def keys(self) -> dict[int, dict[Any, int]]:
        """For each unique column: the row of each value."""
        found: dict[int, dict[Any, int]] = {}
        for number in range(self.width):
            values = self.column(number)
            if len(set(values[:50])) < len(values[:50]) - values[:50].count(None):
                continue
            index = dict(zip(values, range(len(values)), strict=True))
            index.pop(None, None)
            if index and len(index) == len(values) - values.count(None):
                found[number] = index
            if len(found) == _MOST_KEYS:
                break
        return found

    def weight(self, rows: Sequence[int]) -> float:
        """How many rows of the whole stream these stand for."""
        sample = self.stream.sample
        if self.is_whole:
            return len(rows)
        head = sum(row < sample.head for row in rows)
        rest = max(sample.total - sample.head, 1) / max(len(self.kept) - sample.head, 1)
        return head + (len(rows) - head) * rest


class Claim(NamedTuple):
    source: int
    source_column: int
    column: int
    basis: Basis
    #: The written rows that it explains, and how many more they stand for.
    rows: frozenset[int]
    weight: float
    #: It rests on objects and not on equality, so no other claim is its rival.
    is_certain: bool = True


def same_rows(number: int, read: Table, written: Table) -> Iterator[Claim]:
    if written.rows_by_id.keys().isdisjoint(map(_identity, map(itemgetter(0), read.kept))):
        return
    known, ids = read.rows_by_id, map(_identity, map(itemgetter(0), written.kept))
    pairs = [(known[id_], at) for at, id_ in enumerate(ids) if id_ in known]
    names, keys = read.stream.sample.columns, written.stream.sample.keys
    rows, weight = frozenset(at for _, at in pairs), read.weight([at for at, _ in pairs])
    by_name = isinstance(written.kept[pairs[0][1]][0], dict)
    for column in range(written.width):
        key = keys[column] if keys else written.stream.sample.columns[column] if by_name else column
        source = (
            names.index(key) if key in names else key if by_name or isinstance(key, int) else column
        )
        if isinstance(source, int) and source < read.width:
            before, now = read.cells[source], written.cells[column]
            if all(before[one] is now[other] for one, other in pairs):
                yield Claim(number, source, column, Basis.TRANSFER, rows, weight)


def same_values(number: int, read: Table, written: Table, columns: set[int]) -> Iterator[Claim]:
    if all(row is None for row, _ in read.kept):  # its values were made for the sample
        return
    for column in columns:
        ids, values = written.ids[column], written.values_by_id[column]
        for source, source_ids in enumerate(read.ids):
            common = set(filter(values.__contains__, source_ids))
            if own := {id_ for id_ in common if _is_own_object(values[id_])}:
                rows = dict(zip(source_ids, range(len(source_ids)), strict=True))
                # Python shares small numbers, so those are only known to be equal.
                alike = [at for at, id_ in enumerate(ids) if id_ in common]
                hits = [rows[ids[at]] for at in alike if ids[at] in own]
                weight = read.weight(hits) + len(alike) - len(hits)
                yield Claim(number, source, column, Basis.EQUAL_ROWS, frozenset(alike), weight)


def equal_values(number: int, read: Table, written: Table, columns: set[int]) -> list[Claim]:
    claims: dict[tuple[int, int], Claim] = {}
    for key, index in read.keys.items() if _are_enough(len(read.kept)) else ():
        for column in range(written.width):
            if (key, column) in claims or index.keys().isdisjoint(written.column(column)):
                continue
            for claim in _paired_by(number, read, written, key, column):
                known = claims.get((claim.source_column, claim.column))
                if known is None or len(known.rows) < len(claim.rows):
                    claims[claim.source_column, claim.column] = claim
    return [claim for claim in claims.values() if claim.column in columns]


def _paired_by(number: int, read: Table, written: Table, key: int, column: int) -> list[Claim]:
    values = written.column(column)
    pairs, others = _pairs(read.keys[key], enumerate(values)), set(range(written.width)) - {column}
    claims = list(_agreeing(number, read, written, key, others, pairs))
    # The key may come from somewhere else and only look these rows up, as in a join.
    is_enough = claims and claims[0].weight >= ENOUGH * (len(values) - values.count(None))
    if claims and (read.is_whole or is_enough or len(dict(pairs)) == len(pairs)):
        claims.append(claims[0]._replace(source_column=key, column=column))
    return claims


def joined_values(
    number: int, read: Table, driving: Table, written: Table, columns: set[int]
) -> Iterator[Claim]:
    """Columns that a join took from ``read``, by a key that ``driving`` has and was not written."""
    joins = [
        (foreign, key)
        for foreign, key in product(map(driving.column, range(driving.width)), read.keys)
        if _are_enough(len(read.keys[key])) and not read.keys[key].keys().isdisjoint(foreign)
    ]
    for index, column in product(driving.keys.values(), set(range(written.width)) - columns):
        if joins and (rows := _pairs(index, enumerate(written.column(column)))):
            for foreign, key in joins:
                pairs = _pairs(read.keys[key], ((at, foreign[row]) for row, at in rows))
                yield from _agreeing(number, read, written, key, columns, pairs)


def _pairs(index: dict[Any, int], values: Iterable[tuple[int, Any]]) -> list[Pair]:
    return [(index[value], at) for at, value in values if value in index]


def _agreeing(
    number: int, read: Table, written: Table, key: int, columns: set[int], pairs: list[Pair]
) -> Iterator[Claim]:
    """The columns on which all these pairs of a read and a written row agree."""
    distinct = list({source for source, _ in pairs})
    if not _are_enough(len(distinct)):
        return
    sources, targets = zip(*pairs, strict=True)
    pick_read, pick_written = itemgetter(*sources), itemgetter(*targets)
    rows, weight = frozenset(targets), read.weight(sources)
    for target in columns:
        now = written.column(target)
        for source in set(range(read.width)) - {key}:
            before = read.column(source)
            if any(before[one] != now[other] for one, other in pairs[:4]):
                continue
            if pick_read(before) == pick_written(now) and _is_telling(before, distinct):
                yield Claim(number, source, target, Basis.EQUAL_ROWS, rows, weight, False)


def _are_enough(rows: int) -> bool:
    return math.lgamma(rows + 1) >= _LEAST_ODDS


def _is_telling(values: Sequence[Any], rows: list[int]) -> bool:
    """Whether a shuffle of these rows is unlikely enough to leave the column as it is."""
    counts = Counter(itemgetter(*rows)(values)).values()
    repeats = sum(math.lgamma(count + 1) for count in counts if count > 1)
    return math.lgamma(len(rows) + 1) - repeats >= _LEAST_ODDS


def is_counter(table: Table, column: int) -> bool:
    """0, 1, 2 or 1, 2, 3 in the order of the rows: what ``enumerate`` or an index would give."""
    head = list(table.column(column)[: table.stream.sample.head])
    return bool(head) and head[0] in (0, 1) and head == [head[0] + n for n in range(len(head))]


def is_renumbered(claim: Claim, written: Table) -> bool:
    """In rows whose other values are the objects that were read, a copied counter's would be too.

    Nothing tells if the numbers are so small that Python shares them, or if a frame held them.
    """
    if claim.is_certain or any(name in sys.modules for name in FRAME_LIBRARIES):
        return False
    cells = written.cells[claim.column]
    return is_counter(written, claim.column) and any(
        type(cells[at]) is int and _is_own_object(cells[at]) for at in claim.rows
    )


def _is_own_object(value: Any) -> bool:
    """Whether Python made it anew when it was read, and does not share it with any equal value."""
    kind = type(value)
    if kind is str or kind is bytes:
        return len(value) > 1
    if kind is int:
        return not -5 <= value <= _LARGEST_SHARED
    return kind in _OWN_OBJECTS and (kind is not float or value == value)
