"""What SQL that has not run yet would do to the tables that exist today.

    ALTER TABLE orders DROP COLUMN note          orders.note is dropped
    CREATE OR REPLACE VIEW v AS SELECT a FROM t  v.b is dropped, if v has one today

A change to a table that the graph does not know is a blind spot: it never counts as harmless.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from airflow_lineage_mapping.event.dataset_id import split_name
from airflow_lineage_mapping.proposals.known_tables import Reading
from airflow_lineage_mapping.queries.verdicts import Action, AffectedJob, KnownTable
from airflow_lineage_mapping.sql.text.lexer import is_marked

# Scans and scripts spell one type in many ways, so only another family of types counts as a change.
_FAMILIES = re.compile(
    r"(?P<text>n?(?:var)?char|\w*text|string|n?clob)|(?P<time>date|time)|(?P<truth>bool)"
    r"|(?P<number>(?:big|small|tiny)?(?:int(?!erval)|serial)|num|dec|float|real|double)",
    re.IGNORECASE,
)

#: A table's name in the script, a column or None, and what is done to it.
_Stated = tuple[str, str | None, Action]


class TableChange(NamedTuple):
    table: KnownTable
    column: str | None
    action: Action
    #: The file or the task that makes it.
    origin: str


class Rewritten(NamedTuple):
    job: AffectedJob
    #: Its new SQL. None if it is removed.
    reading: Reading | None
    #: The SQL that it last ran.
    before: Reading | None = None


@dataclass
class Effects:
    changes: list[TableChange] = field(default_factory=list)
    #: Tasks and views, by name.
    rewritten: dict[str, Rewritten] = field(default_factory=dict)
    #: Tasks whose new SQL is not all known, so that what they last ran counts as well.
    unclear: set[str] = field(default_factory=set)
    #: What is dropped together with the views on it.
    cascades: list[TableChange] = field(default_factory=list)
    #: Tasks whose new SQL cannot run.
    failing: list[AffectedJob] = field(default_factory=list)
    #: A table's id and a column in lower case, for each that DDL leaves.
    new_columns: set[tuple[str, str]] = field(default_factory=set)
    blind_spots: list[AffectedJob] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def doubt(self, origin: str, reason: str, fix: str) -> None:
        self.blind_spots.append(AffectedJob(name=origin, reason=reason, fix=fix))

    def add_ddl(self, origin: str, reading: Reading) -> None:
        said = list(_statements_say(reading))
        for name, column, action in said:
            self._add_stated(origin, reading, (name, column, action))
        for name, column in reading.screening.cascades:
            tables = (table for full in reading.in_full(name) for table in reading.tables(full))
            self.cascades += [TableChange(table, column, "drop", origin) for table in tables]
        altered = {(name, (column or "").lower()) for name, column, _ in said}
        renames = (one for one in reading.lineage.column_changes if one.action == "rename")
        old_names = {(one.table, str(one.to).lower()): one.column for one in renames}
        for name, columns in _replaced(reading):
            for table in reading.tables(name):
                if columns is None:
                    reason = f"It replaces {table.name} with one whose columns are not known."
                    self.doubt(origin, reason, "Name the columns, or scan what it is made from.")
                    continue
                self.new_columns.update((table.id, column.lower()) for column in columns)
                as_before = [old_names.get((name, column.lower()), column) for column in columns]
                differences = *_differences(table, as_before), *_retyped(table, name, reading)
                for column, action in differences:
                    if (name, (column or "").lower()) not in altered:
                        self.changes.append(TableChange(table, column, action, origin))

    def _add_stated(self, origin: str, reading: Reading, stated: _Stated) -> None:
        name, column, action = stated
        tables = reading.tables(name)
        if action == "extend":
            lacking = (t for t in tables if str(column).lower() not in map(str.lower, t.columns))
            self.changes += [TableChange(table, None, action, origin) for table in lacking]
        elif column and (column.startswith("?") or is_marked(column)):
            reason = f"It changes a column of {name} that a placeholder names."
            self.doubt(origin, reason, "Check the script with its placeholders filled in.")
        elif not tables and action != "require":
            fix = "Scan its database, or give --namespace, --database and --schema."
            self.doubt(origin, f"It changes {name}, which no task or scan has reported.", fix)
        else:
            for table in tables:
                if action == "require" or not _is_own(table, column, reading):
                    self.changes.append(TableChange(table, column, action, origin))
        if len(tables) > 1:
            every = ", ".join(table.name for table in tables)
            self.notes.append(f"{name} in {origin} was taken to be each of {every}.")


def _is_own(table: KnownTable, column: str | None, reading: Reading) -> bool:
    """Whether the column surely exists only from an earlier statement of the script."""
    if column is None or not table.complete or column.lower() in map(str.lower, table.columns):
        return False
    return (split_name(table.name)[-1].lower(), column.lower()) in reading.screening.added


def _statements_say(reading: Reading) -> Iterator[_Stated]:
    lineage = reading.lineage
    yield from ((one.table, one.column, one.action) for one in lineage.column_changes)
    for name, column, action in reading.screening.changes:
        yield from ((full, column, action) for full in reading.in_full(name))
    successors = {write.renamed_from: name for name, write in lineage.writes.items()}
    for name in lineage.schema_changes:
        if name in lineage.writes and lineage.writes[name].change != "DROP":
            continue
        # Only the script itself can have told the columns of a table that the graph lacks.
        is_own = name in lineage.temporary or lineage.schema_changes.get(successors.get(name, ""))
        if name in lineage.writes or not is_own or reading.tables(name):
            yield name, None, "rename" if name in successors else "drop"


def _retyped(table: KnownTable, name: str, reading: Reading) -> Iterator[tuple[str, Action]]:
    made = (one for one in reading.lineage.objects if one.name == name)
    after = {column.name.lower(): _family(column.type) for one in made for column in one.columns}
    for column, before in zip(table.columns, map(_family, table.types), strict=False):
        if before and after.get(column.lower()) not in (None, before):
            yield column, "retype"


def _family(type_: str | None) -> str | None:
    found = _FAMILIES.match(type_ or "")
    return found and found.lastgroup


def _replaced(reading: Reading) -> Iterator[tuple[str, list[str] | None]]:
    """Each table that has other columns afterwards, with those if they are known."""
    lineage = reading.lineage
    for name, columns in lineage.schema_changes.items():
        change = lineage.writes[name].change if name in lineage.writes else "DROP"
        if change != "DROP" and (columns is not None or change != "ALTER"):
            yield name, columns


def _differences(table: KnownTable, columns: list[str]) -> Iterator[tuple[str | None, Action]]:
    after = [column.lower() for column in columns]
    kept = [column.lower() for column in table.columns if column.lower() in after]
    for column in table.columns:
        if column.lower() not in after:
            yield column, "drop"
    if table.complete and kept != after:
        yield None, "extend" if after[: len(kept)] == kept else "reorder"
