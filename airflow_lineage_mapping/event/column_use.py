"""Which of a dataset's columns a run depends on, whether or not an edge leaves them.

It travels as the input or output facet ``lineageMapping_columns``. A dataset without that facet
was touched in a way that we could not see, so any of its columns may matter.
"""

from __future__ import annotations

from contextlib import suppress
from typing import Literal

import msgspec

from airflow_lineage_mapping.event.access import Json
from airflow_lineage_mapping.event.facets import COLUMNS, with_header

Side = Literal["inputFacets", "outputFacets"]
SIDES: tuple[Side, ...] = ("inputFacets", "outputFacets")


class ColumnUse(msgspec.Struct, frozen=True, omit_defaults=True):
    #: Read or written by name, anywhere: a filter, a sort key, an unused column of a CTE.
    named: tuple[str, ...] = ()
    #: Names that belong to this table or to another; nothing says which.
    maybe: tuple[str, ...] = ()
    #: A star took every column into something that was written or returned.
    star: bool = False
    #: Columns were filled or read by their position.
    position: bool = False
    #: Part of what was done to the table could not be read, so other columns may be used too.
    partial: bool = False
    #: Dropped or renamed by the run, and so gone under these names.
    dropped: tuple[str, ...] = ()
    #: No row was read, as for a grant, an index or a foreign key, so the table feeds nothing.
    no_rows: bool = False
    #: Rows were loaded without a column list, as by COPY, and must have a value for every column.
    whole_rows: bool = False

    def __or__(self, other: ColumnUse) -> ColumnUse:
        named = {*self.named, *other.named}
        return ColumnUse(
            tuple(sorted(named)),
            tuple(sorted({*self.maybe, *other.maybe} - named)),
            self.star or other.star,
            self.position or other.position,
            self.partial or other.partial,
            tuple(sorted({*self.dropped, *other.dropped})),
            self.no_rows and other.no_rows,
            self.whole_rows or other.whole_rows,
        )


def read_use(dataset: Json, side: Side) -> ColumnUse | None:
    if COLUMNS in dataset.get(side, ()):
        with suppress(msgspec.ValidationError):
            return msgspec.convert(dataset[side][COLUMNS], ColumnUse)
    return None


def add_use(dataset: Json, side: Side, use: ColumnUse) -> None:
    """Add to what the dataset already says."""
    both = use | (read_use(dataset, side) or use)
    dataset.setdefault(side, {})[COLUMNS] = with_header(COLUMNS, both)
