"""Tell when two scripts differ only in a run's values, and carry a result from one to the other.

    WHERE day >= '2027-01-01'  and  WHERE day >= '2027-01-02'  have one template.

Such values are dates, UUIDs, and numbers that are too long to be a column's position. One can steer
the analysis: in a file's path, a table's name, a PIVOT value or dynamic SQL. It then shows in the
result, or in the names and definitions that were looked up. So a result is carried over only if
nothing like its values shows anywhere, but for those values whole in the edges' descriptions.
"""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from airflow_lineage_mapping.pipeline.enrich.sql.sql_text import digest
from airflow_lineage_mapping.sql import Edge, Lineage

# A pattern that begins with one set of characters is searched for several times as fast.
_VALUE = re.compile(
    r"(['1-9](?:(?<=')[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}"
    r"|(?<=2)(?<!\d2)0\d\d(?:-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?|\d{4}T\d{6})(?!\d)"
    r"|(?<!')(?<!\d\d)\d{6,}))",
    re.ASCII,
)
_CUT_IN_A_VALUE = re.compile(r"(?:\d[-:. T]?|'[\da-f-]+)\.\.\.")
_TO_LAYOUT = str.maketrans("123456789abcdef", "0" * 15)


class RunValues:
    """Those of one script. It does not hold the script."""

    def __init__(self, text: str) -> None:
        pieces = split_at_values(text.replace("\0", "\0-"))
        self._values = sorted(set(pieces[1::2]), key=lambda value: (len(value), value))
        # Of each value the template keeps the layout, and which of the others it equals or follows.
        marks = {
            value: f"\0{rank} {value.translate(_TO_LAYOUT)}\0"
            for rank, value in enumerate(self._values)
        }
        #: What the script shares with those that have any values, and with those that have these.
        self.keys = digest(_joined(pieces, marks)), digest(text)

    def __len__(self) -> int:
        return len(self._values)

    def only_describe(self, lineage: Lineage, *looked_up: object) -> bool:
        """Whether any other values would give this result too, but for its descriptions."""
        if not self._values:
            return True
        described = " | ".join({edge.description for edge in _all_edges(lineage)})
        # Other problems quote pieces of the text.
        is_quoted = any(problem.cause != "unknown_columns" for problem in lineage.problems)
        # In JSON, a control character's escape would run into a value after it.
        if is_quoted or _CUT_IN_A_VALUE.search(described) or not described.isprintable():
            return False
        rest = repr(
            [
                dataclasses.replace(lineage, edges=[], results=[]),
                [(*edge[:4], edge.definition) for edge in _all_edges(lineage)],
                [[(c.name, c.star_of) for c in result.columns] for result in lineage.results],
                _joined(split_at_values(described), dict.fromkeys(self._values, " ")),
                looked_up,
            ]
        )
        return not any(re.search(pattern, rest) for pattern in set(map(_alike, self._values)))

    def carried_to(self, others: RunValues, lineage: Lineage) -> Lineage:
        """The result of the script that has the same template, and those values."""
        if others._values == self._values:
            return lineage
        new = self._changes_to(others)

        def moved(edges: Iterable[Edge]) -> Iterator[Edge]:
            for edge in edges:
                if edge.description and len(pieces := split_at_values(edge.description)) > 1:
                    edge = edge._replace(description=_joined(pieces, new))
                yield edge

        results = [
            result._replace(
                columns=tuple(c._replace(edges=tuple(moved(c.edges))) for c in result.columns),
                rows=tuple(moved(result.rows)),
            )
            for result in lineage.results
        ]
        return dataclasses.replace(lineage, edges=list(moved(lineage.edges)), results=results)

    def moved_to(self, others: RunValues, pieces: list[str]) -> str:
        """Text from this script's result, with the values of one that has the same template."""
        return _joined(pieces, self._changes_to(others))

    def _changes_to(self, others: RunValues) -> dict[str, str]:
        return dict(zip(self._values, others._values, strict=True))


# A script is looked for among the traced ones, and then among the analysed ones.
values_in = lru_cache(maxsize=2)(RunValues)
#: Every second piece is a value.
split_at_values = _VALUE.split


def _joined(pieces: list[str], changes: dict[str, str]) -> str:
    changed = pieces.copy()
    changed[1::2] = [changes.get(value, value) for value in pieces[1::2]]
    return "".join(changed)


def _alike(value: str) -> str:
    """A pattern for any value of its kind, also as a name or an expression may respell it."""
    if value.isdigit():
        return r"\d{7}"
    if value.startswith("'"):
        return r"(?i)[\da-f]{8}(?:[\W_]{0,3}[\da-f]{4}){4}"
    return rf"20(?:\d\d\D?\d\d\D?\d\d|{value[2:4]})"


def _all_edges(lineage: Lineage) -> Iterator[Edge]:
    yield from lineage.edges
    for result in lineage.results:
        yield from result.rows
        for column in result.columns:
            yield from column.edges
