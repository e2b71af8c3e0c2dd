"""Which columns of each table a script depends on: it fails or changes if one of them is dropped.

    WITH s AS (SELECT * FROM orders) SELECT id FROM s WHERE state = 1
    orders: named id, state

Tracing notes each value that the SQL names, and each list of values that is taken whole: written,
returned, or paired by position. A column that only the second kind reaches was taken by a star.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from airflow_lineage_mapping.event.column_use import ColumnUse
from airflow_lineage_mapping.sql.flow import (
    STAR,
    Flow,
    Gap,
    Item,
    Origin,
    Place,
    Relation,
    Wildcard,
    flow_of,
    tables_read,
)
from airflow_lineage_mapping.sql.result import MissingColumn
from airflow_lineage_mapping.sql.tables import Content, Table
from airflow_lineage_mapping.sql.text.lexer import is_marked

_Columns = defaultdict[Table, set[str]]


class Usage:
    def __init__(self) -> None:
        self.named: list[Flow] = []
        self.maybe: list[Flow] = []
        self.taken: list[Flow] = []
        #: Values whose tables were used in a way that is not understood.
        self.unclear: list[Flow] = []
        self._unread_words: set[str] = set()
        self._absent: list[tuple[str, Sequence[Relation], Place]] = []

    def take(self, items: Iterable[Item]) -> None:
        self.taken += map(flow_of, items)

    def by_position(self, items: Sequence[Item], count: int) -> None:
        """The first values matter by their place: if one goes, another takes it."""
        for item in items[:count]:
            if isinstance(item, Wildcard):
                self.take([item])
            else:
                self.named.append(item.flow)

    def name(self, relation: Relation, name: str, place: Place) -> Flow | None:
        """The SQL says that the relation has this column."""
        flow = relation.known_or_open(name)
        if flow is None:
            self.absent(name, [relation], place)
        else:
            self.named.append(flow)
        return flow

    def absent(self, name: str, relations: Sequence[Relation], place: Place) -> None:
        """One of the relations should have the column, and none is known to."""
        self._absent.append((name, relations, place))

    def unread(self, text: str) -> None:
        """A statement was given up, so any table that it mentions may have more uses."""
        self._unread_words.update(re.findall(r"\w+", text.lower()))

    def missing(self) -> list[MissingColumn]:
        found = (
            MissingColumn(
                tuple(sorted({t.name for t in tables})), name, place.statement, place.line
            )
            for name, relations, place in self._absent
            if (tables := _lasting_tables(relations)) and _is_name(name)
        )
        return list(dict.fromkeys(found))

    def of(self, tables: list[Table], *, is_cut_short: bool) -> dict[str, ColumnUse]:
        walk = _Walk()
        named = walk.columns(self.named)
        written = [table for table in tables if not table.is_traced_through]
        taken = walk.columns([*self.taken, *(load.flow for t in written for load in t.loads)])
        walk.candidates += self.maybe
        maybe = walk.columns(walk.candidates)  # it grows while it is read
        unclear = _Walk().columns(self.unclear)
        for table in written:
            for load in table.loads:
                if load.column:
                    named[table].add(load.column)
        for name, relations, _ in self._absent:
            owners = _lasting_tables(relations)
            for table in owners:
                (named if len(owners) == 1 else maybe)[table].add(name)

        uses: dict[str, ColumnUse] = {}
        for table in tables:
            names, guesses, whole = named[table], maybe[table], taken[table]
            is_unclear = is_marked(" ".join([*names, *guesses]))
            takes_all = table.is_starred and len(names | whole) >= len(table.layout)
            use = ColumnUse(
                tuple(sorted(filter(_is_name, names) if is_unclear else names - {STAR})),
                tuple(sorted(filter(_is_name, guesses - names))) if guesses else (),
                star=takes_all or STAR in names or not whole <= names,
                position=table.is_positional,
                whole_rows=table.takes_whole_rows,
                partial=is_cut_short
                or table in unclear
                or STAR in guesses
                or is_unclear
                or self._is_unread(table),
            )
            for owner in _with_models(table) if table.model else (table,):
                if not (owner.is_traced_through or owner.is_stand_in):
                    uses[owner.name] = use | uses[owner.name] if owner.name in uses else use
        return dict(sorted(uses.items()))

    def _is_unread(self, table: Table) -> bool:
        words = self._unread_words
        return bool(words) and words.issuperset(re.findall(r"\w+", table.parts[-1].lower()))


def _is_name(name: str) -> bool:
    return name not in (STAR, "") and not is_marked(name)


def _lasting_tables(relations: Sequence[Relation]) -> set[Table]:
    """Those that the relations show whole, as a subquery with a star does."""
    return {
        table
        for relation in relations
        for table in tables_read(relation.rows)
        if not table.is_traced_through and all(map(relation.find, table.columns or [""]))
    }


def _with_models(table: Table) -> list[Table]:
    chain = [table]
    while (model := chain[-1].model) and model not in chain:
        chain.append(model)
    return chain


class _Walk:
    """Visits each flow once, so a later search does not find what an earlier one has."""

    def __init__(self) -> None:
        self._seen: set[object] = set()
        self.candidates: list[Flow] = []

    def columns(self, roots: list[Flow]) -> _Columns:
        found: _Columns = defaultdict(set)
        seen, done = self._seen, 0
        while stack := roots[done:][::-1]:
            done = len(roots)
            while stack:
                flow = stack.pop()
                if flow in seen:
                    continue
                seen.add(flow)
                if type(flow) is Origin:
                    if flow.column:
                        found[flow.table].add(flow.column)
                    if flow.content is not None and flow.table.is_traced_through:
                        stack += self._behind(flow.content, flow.column)
                elif type(flow) is Gap:
                    stack += flow.values
                    self.candidates += flow.candidates
                else:
                    for _, part in flow.parts:
                        stack.append(part)
        return found

    def _behind(self, content: Content, column: str | None) -> list[Flow]:
        # A table whose columns are not known gives a new Origin for each mention of one.
        key = id(content), column
        is_new = key not in self._seen
        self._seen.add(key)
        return [content.behind(column)] if is_new else []
