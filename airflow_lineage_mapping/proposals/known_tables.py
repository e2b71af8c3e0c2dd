"""Read SQL that has not run yet against the tables that the graph knows.

Such SQL seldom says where it will run, so a name stands for every known table that ends with it.
In a task's SQL it stands for the one that the task already uses, or that in the usual schema.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import msgspec

from airflow_lineage_mapping.event.access import Json
from airflow_lineage_mapping.event.dataset_id import split_name
from airflow_lineage_mapping.problems import Problem, UserError
from airflow_lineage_mapping.proposals.screening import Screening, screen
from airflow_lineage_mapping.queries.verdicts import KnownTable
from airflow_lineage_mapping.sql import DIALECTS, Lineage, analyze, dialect_for, traits_of

#: ``LineageClient.get``.
Ask = Callable[..., Json]


class Place(NamedTuple):
    """What the user said of where the SQL will run."""

    dialect: str | None = None
    namespace: str | None = None
    database: str | None = None
    schema: str | None = None


@dataclass
class Reading:
    """A script's lineage, and the known tables that each name in it may stand for."""

    sql: str
    lineage: Lineage
    screening: Screening
    tables: Callable[[str], list[KnownTable]]

    def in_full(self, name: str) -> list[str]:
        """A name of the screening, as the search path and the defaults complete it."""
        known, ending = {*self.lineage.uses, *self.lineage.writes}, f".{name}".lower()
        return sorted(one for one in known if f".{one}".lower().endswith(ending)) or [name]

    def doubts(self, fix: str) -> Iterator[tuple[int, str, str]]:
        """Each with its line. A statement whose columns alone are in doubt hides no change."""
        yield from self.screening.doubts
        for problem in self.lineage.problems:
            if problem.kind != "columns" or problem.routine:
                yield problem.line, problem.message, fix


class KnownTables:
    def __init__(self, ask: Ask, place: Place) -> None:
        if place.dialect and not dialect_for(place.dialect):
            cause = f'There is no dialect "{place.dialect}".'
            raise UserError(Problem(cause, f"use one of: {', '.join(DIALECTS)}."))
        self._ask, self._place = ask, place
        self._ending_in = cache(self._find)

    def read(self, sql: str, used: Collection[Json] | None = None) -> Reading:
        """``used`` are a task's present datasets. Of several dialects, the best fit wins."""
        ids = None if used is None else {dataset["id"] for dataset in used}
        own = _dialects_of(dataset["namespace"] for dataset in used or ())
        dialects = self._stated or own or self._in_graph
        return max((self._read_as(dialect, sql, ids) for dialect in dialects), key=_fit)

    def named(self, name: str, id_: str | None = None) -> list[KnownTable]:
        """By the whole name that the graph has."""
        return [t for t in self._ending_in(name) if t.name == name and id_ in (None, t.id)]

    @cached_property
    def _stated(self) -> list[str | None]:
        return _dialects_of([self._place.dialect or self._place.namespace])

    @cached_property
    def _in_graph(self) -> list[str | None]:
        return _dialects_of(self._ask("/namespaces")["namespaces"]) or [None]

    def _read_as(self, dialect: str | None, sql: str, used: set[str] | None) -> Reading:
        screening = screen(sql, traits_of(dialect))
        usual = (traits_of(dialect).usual_schema or "").lower()

        def tables(name: str) -> list[KnownTable]:
            found = self._ending_in(name)
            if self._stated or used is not None:
                found = [t for t in found if dialect_for(t.namespace) in (dialect, None)] or found
            if used is None:
                return found
            found = [t for t in found if t.id in used] or found
            return [t for t in found if _schema_of(t) == usual] or found

        def columns(name: str) -> tuple[str, ...] | None:
            found = tables(name)
            agree = found and all(t.complete and t.columns == found[0].columns for t in found)
            # Without columns, IF NOT EXISTS would seem to make the table anew.
            is_kept = found and split_name(name)[-1].lower() in screening.kept
            return found[0].columns if agree or is_kept else None

        database, schema = self._place.database, self._place.schema
        lineage = analyze(
            sql, dialect=dialect, default_database=database, default_schema=schema, schemas=columns
        )
        return Reading(sql, lineage, screening, tables)

    def _find(self, name: str) -> list[KnownTable]:
        found = self._ask("/tables", name=name, namespace=self._place.namespace)["tables"]
        return msgspec.convert(found, list[KnownTable])


def _dialects_of(names: Iterable[str | None]) -> list[str | None]:
    return [*sorted(set(filter(None, map(dialect_for, names))))]


def _schema_of(table: KnownTable) -> str | None:
    return next(iter(split_name(table.name.lower())[-2:-1]), None)


def _fit(reading: Reading) -> tuple[int, int]:
    lineage = reading.lineage
    names = {*lineage.uses, *lineage.writes}
    return -len(lineage.problems) - len(reading.screening.doubts), sum(
        bool(reading.tables(name)) for name in names
    )
