"""Run ``analyze()`` once for SQL that comes again: a run's START and end, a DAG's next run.

A result is reused only if every table and routine that it asked about still gives the same
answer. The SQL may have other dates, unless they steer the analysis. The cache is bounded by the
size of its results and holds no SQL.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from airflow_lineage_mapping import sql
from airflow_lineage_mapping.pipeline.enrich.sql.cache import Cache
from airflow_lineage_mapping.pipeline.enrich.sql.connection import Connection
from airflow_lineage_mapping.pipeline.enrich.sql.dates import Dates, dates_in
from airflow_lineage_mapping.pipeline.enrich.sql.table_names import Tables

#: Edges, tables and columns held, each a few hundred bytes.
CAPACITY = 100_000
_LONG_TEXT, _LONG_CAPACITY = 50_000, 200_000

ColumnsOf = Callable[[str], Sequence[str] | None]


@dataclass
class _Analysis:
    dates: Dates
    lineage: sql.Lineage = field(default_factory=sql.Lineage)
    columns: dict[str, Sequence[str] | None] = field(default_factory=dict)
    objects: dict[str, list[sql.SchemaObject]] = field(default_factory=dict)
    weight: int = 0

    def still_holds(self, columns_of: ColumnsOf, tables: Tables) -> bool:
        return all(columns_of(name) == found for name, found in self.columns.items()) and all(
            tables.objects(name) == found for name, found in self.objects.items()
        )


class Analyses:
    def __init__(self) -> None:
        # Together, one long script would push out all others, and the next would push it out.
        self._usual, self._long = Cache[_Analysis](CAPACITY), Cache[_Analysis](_LONG_CAPACITY)

    def of(
        self,
        text: str,
        connection: Connection,
        target: str | None,
        columns_of: ColumnsOf,
        tables: Tables,
    ) -> sql.Lineage:
        """The result is shared between callers, who must not change it."""
        dates, cache = dates_in(text), self._long if len(text) > _LONG_TEXT else self._usual
        any_dates, these_dates = ((key, connection, target) for key in dates.keys)
        for key in (any_dates, these_dates):
            for analysis in cache.versions(key):
                if analysis.still_holds(columns_of, tables):
                    return analysis.dates.carried_to(dates, analysis.lineage)
        analysis = _analyse(text, dates, connection, target, columns_of, tables)
        is_general = dates.only_describe(analysis.lineage, analysis.columns, analysis.objects)
        cache.keep(any_dates if is_general else these_dates, analysis, analysis.weight)
        return analysis.lineage


def _analyse(
    text: str,
    dates: Dates,
    connection: Connection,
    target: str | None,
    columns_of: ColumnsOf,
    tables: Tables,
) -> _Analysis:
    analysis = _Analysis(dates)
    analysis.lineage = lineage = sql.analyze(
        text,
        dialect=connection.dialect,
        # An Oracle service is no schema.
        default_database=None if connection.dialect == "oracle" else connection.database,
        default_schema=connection.schema,
        search_path=connection.search_path,
        default_target=target,
        schemas=lambda name: analysis.columns.setdefault(name, columns_of(name)),
        objects=lambda name: analysis.objects.setdefault(name, tables.objects(name)),
    )
    listed = (lineage.edges, lineage.inputs, lineage.outputs, lineage.problems, lineage.uses)
    columns = (*analysis.columns.values(), *lineage.schema_changes.values())
    objects = (*lineage.objects, *(one for found in analysis.objects.values() for one in found))
    analysis.weight = (
        10
        + len(dates)
        + sum(len(items) for items in listed)
        + sum(len(names or ()) // 4 + 1 for names in columns)
        + sum(len(one.body or "") // 200 for one in objects)
    )
    return analysis
