"""Tell when two scripts differ only in their dates, and carry a result from one to the other.

    WHERE day >= '2027-01-01'  and  WHERE day >= '2027-01-02'  have one template.

A date can steer the analysis: in a file's path, a table's name, a PIVOT value or dynamic SQL. It
then shows in the result, or in the names and definitions that were looked up. So a result is
carried over only if its dates show nowhere but whole in the edges' descriptions.
"""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache

from airflow_lineage_mapping.pipeline.enrich.sql.sql_text import digest
from airflow_lineage_mapping.sql import Edge, Lineage

# It starts with a literal, which makes the search several times as fast.
_DATE = re.compile(
    r"2(?<!\d2)0\d\d(?:-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?|\d{4}(?:T\d{6})?)(?!\d)",
    re.ASCII,
)
_LIKE_A_DATE = re.compile(r"20\d\d\D?\d\d\D?\d\d")
_CUT_IN_A_NUMBER = re.compile(r"\d[-:. T]?\.\.\.")
_DIGITS_TO_ZERO = str.maketrans("123456789", "0" * 9)


class Dates:
    """The dates in a script. It does not hold the script."""

    def __init__(self, text: str) -> None:
        self._values = sorted(set(_DATE.findall(text)))
        # Of each date the template keeps the layout, and which of the others it equals or follows.
        marks = {
            value: f"\0{rank} {value.translate(_DIGITS_TO_ZERO)}\0"
            for rank, value in enumerate(self._values)
        }
        #: What the script shares with those that have any dates, and with those that have these.
        self.keys = digest(_replaced(text.replace("\0", "\0-"), marks)), digest(text)

    def __len__(self) -> int:
        return len(self._values)

    def only_describe(self, lineage: Lineage, *looked_up: object) -> bool:
        """Whether any other dates would give this result too, but for its descriptions."""
        if not self._values:
            return True
        described = "\n".join({edge.description for edge in _all_edges(lineage)})
        # Other problems quote pieces of the text.
        is_quoted = any(problem.cause != "unknown_columns" for problem in lineage.problems)
        if is_quoted or _CUT_IN_A_NUMBER.search(described):
            return False
        rest = repr(
            [
                dataclasses.replace(lineage, edges=[], results=[]),
                [edge._replace(description="") for edge in _all_edges(lineage)],
                [[(c.name, c.star_of) for c in result.columns] for result in lineage.results],
                _replaced(described, dict.fromkeys(self._values, "")),
                looked_up,
            ]
        )
        years = {value[:4] for value in self._values}
        return not (_LIKE_A_DATE.search(rest) or any(year in rest for year in years))

    def carried_to(self, others: Dates, lineage: Lineage) -> Lineage:
        """The result of the script that has the same template, and those dates."""
        if others._values == self._values:
            return lineage

        def moved(edges: Iterable[Edge]) -> Iterator[Edge]:
            for edge in edges:
                if "20" in edge.description:
                    edge = edge._replace(description=self.moved_to(others, edge.description))
                yield edge

        results = [
            result._replace(
                columns=tuple(c._replace(edges=tuple(moved(c.edges))) for c in result.columns),
                rows=tuple(moved(result.rows)),
            )
            for result in lineage.results
        ]
        return dataclasses.replace(lineage, edges=list(moved(lineage.edges)), results=results)

    def moved_to(self, others: Dates, text: str) -> str:
        """Text from this script's result, with the dates of one that has the same template."""
        if others._values == self._values:
            return text
        new = dict(zip(self._values, others._values, strict=True))
        return self._pattern.sub(lambda found: new[found[0]], text)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        # Backwards, a time comes before the date that it starts with.
        return re.compile("|".join(map(re.escape, reversed(self._values))))


# A script is looked for among the traced ones, and then among the analysed ones.
dates_in = lru_cache(maxsize=2)(Dates)


def _replaced(text: str, dates: dict[str, str]) -> str:
    return _DATE.sub(lambda found: dates.get(found[0], found[0]), text) if dates else text


def _all_edges(lineage: Lineage) -> Iterator[Edge]:
    yield from lineage.edges
    for result in lineage.results:
        yield from result.rows
        for column in result.columns:
            yield from column.edges
