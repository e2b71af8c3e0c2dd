"""Run ``analyze()`` once for SQL that comes again: a run's START and end, a DAG's next run.

A result is reused only if every table and routine that it asked about still gives the same
answer. The SQL may have another run's values, unless they steer the analysis. The cache is bounded
by the size of its results and holds no SQL.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from airflow_lineage_mapping import sql
from airflow_lineage_mapping.pipeline.enrich.sql.cache import Cache
from airflow_lineage_mapping.pipeline.enrich.sql.connection import Connection
from airflow_lineage_mapping.pipeline.enrich.sql.run_values import RunValues, values_in
from airflow_lineage_mapping.pipeline.enrich.sql.table_names import Tables

#: Edges, tables and columns held, each a few hundred bytes.
CAPACITY = 100_000
_LONG_TEXT, _LONG_CAPACITY = 50_000, 200_000

ColumnsOf = Callable[[str], Sequence[str] | None]
_Sources = dict[str, Callable[[str], Sequence[Any] | None]]


class _Analysis(NamedTuple):
    values: RunValues
    lineage: sql.Lineage
    #: By what was asked for and of which name, in the order of asking.
    answers: dict[tuple[str, str], Sequence[Any] | None]

    def still_holds(self, sources: _Sources) -> bool:
        """Asking is noted, so it stops where a new analysis would go another way."""
        return all(sources[what](name) == found for (what, name), found in self.answers.items())

    @property
    def weight(self) -> int:
        lineage = self.lineage
        listed = (lineage.edges, lineage.inputs, lineage.outputs, lineage.problems, lineage.uses)
        lists = (*self.answers.values(), *lineage.schema_changes.values())
        stored = (found or () for (what, _), found in self.answers.items() if what == "objects")
        return (
            10
            + len(self.values)
            + sum(len(items) for items in listed)
            + sum(len(items or ()) // 4 + 1 for items in lists)
            + sum(len(one.body or "") // 200 for one in chain(lineage.objects, *stored))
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
        values, cache = values_in(text), self._long if len(text) > _LONG_TEXT else self._usual
        sources: _Sources = {"columns": columns_of, "objects": tables.objects}
        any_values, these_values = ((key, connection, target) for key in values.keys)
        for key in (any_values, these_values):
            for analysis in cache.versions(key):
                if analysis.still_holds(sources):
                    return analysis.values.carried_to(values, analysis.lineage)
        analysis = _analyse(text, connection, target, sources)
        is_general = values.only_describe(analysis.lineage, analysis.answers)
        cache.keep(any_values if is_general else these_values, analysis, analysis.weight)
        return analysis.lineage


def _analyse(text: str, connection: Connection, target: str | None, sources: _Sources) -> _Analysis:
    answers: dict[tuple[str, str], Any] = {}

    def ask(what: str, name: str) -> Any:
        if (what, name) not in answers:
            answers[what, name] = sources[what](name)
        return answers[what, name]

    lineage = sql.analyze(
        text,
        dialect=connection.dialect,
        # An Oracle service is no schema.
        default_database=None if connection.dialect == "oracle" else connection.database,
        default_schema=connection.schema,
        search_path=connection.search_path,
        default_target=target,
        schemas=partial(ask, "columns"),
        objects=partial(ask, "objects"),
    )
    return _Analysis(values_in(text), lineage, answers)
