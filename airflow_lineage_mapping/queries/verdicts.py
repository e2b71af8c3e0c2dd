"""Whether a change reaches a job, and the shapes in which ``impact`` says so."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from airflow_lineage_mapping.event.column_use import ColumnUse
from airflow_lineage_mapping.event.dataset_id import split_name
from airflow_lineage_mapping.event.vocabulary import WITHOUT_QUOTES

#: "require" makes a column NOT NULL without a default. The last two are about a whole table: it
#: gains a column, or has them in another order.
Action = Literal["drop", "rename", "retype", "require", "extend", "reorder"]
Verdict = Literal["safe", "breaks", "unknown"]
#: The kinds of job that stand for the definition of the table whose name they have.
DEFINED_BY_DATABASE = ("VIEW", "MATERIALIZED_VIEW", "SYNONYM", "PARTITION")
_SENTENCE_END = re.compile(r"(?<=\.) ")
_COMMENT = re.compile(r"('[^']*')|--[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_ADDS_ROWS = re.compile(
    r"\b(?:(?:insert(?:\s+\w+)??|replace)\s+into|insert|copy(?:\s+into)?|(merge)(?:\s+into)?)"
    r"\s+([^\s(]+)(?(1)[^;]*?\bthen\s+insert|(?:\s+as\s+\w+)?)"
    r"(?:\s*\(((?:\s*\w+\s*,)*\s*\w+\s*)\))?(?=(\s+to\b)?)"
)


class KnownTable(Struct, frozen=True):
    id: str
    namespace: str
    name: str
    columns: tuple[str, ...]
    #: Whether those are all of its columns, in order.
    complete: bool
    #: One for each column, if they are complete.
    types: tuple[str | None, ...] = ()


class SchemaChange(Struct, frozen=True):
    namespace: str
    name: str
    #: None for the whole table.
    column: str | None
    action: Action
    #: If the table's columns are all known.
    first_column: str | None = None

    @property
    def takes_the_table(self) -> bool:
        return self.column is None and self.action not in ("extend", "reorder")

    def spares(self, kind: str | None, job: str) -> bool:
        """Whether the job is a definition that goes along with what changes, or is not touched."""
        if kind != "GENERATED_COLUMN":
            return kind in DEFINED_BY_DATABASE and job == self.name
        *table, column = split_name(job)
        is_own = self.action == "require" or _has([self.column or column], column)
        return is_own and tuple(table) == tuple(split_name(self.name))

    @property
    def subject(self) -> str:
        return f"{self.name}.{self.column}" if self.column else self.name


class Finding(NamedTuple):
    #: Otherwise the job is a blind spot.
    is_certain: bool
    reason: str


class AffectedJob(Struct, kw_only=True):
    """A job that a change reaches or may reach. A blind spot that is no job has no id."""

    name: str
    reason: str
    fix: str | None = None
    owners: list[str] = []
    id: str | None = None
    namespace: str | None = None
    kind: str | None = None
    dag_id: str | None = None
    task_id: str | None = None


class Impact(Struct, kw_only=True):
    verdict: Verdict = "unknown"
    changes: list[SchemaChange]
    #: They fail or change at once.
    jobs: list[AffectedJob]
    #: They might.
    blind_spots: list[AffectedJob]
    #: The columns and tables that are made from what changes, as ``/lineage`` gives them.
    downstream: list[Any] = []
    #: The jobs further down, which use those.
    downstream_jobs: list[AffectedJob] = []
    #: Where the trail may go on unseen.
    downstream_blind_spots: list[AffectedJob] = []
    #: ``downstream`` stops at its limit. The verdict never does.
    truncated: bool = False
    #: Whom to tell: the owners of all those jobs.
    owners: list[str] = []
    #: What no lineage can show, as sentences.
    rests_on: list[str] = []

    def conclude(self) -> Impact:
        """List each job once, in the gravest place, and give the verdict."""
        self.jobs = each_once(self.jobs)
        self.blind_spots = each_once(self.blind_spots, but=self.jobs)
        self.downstream_jobs = each_once(self.downstream_jobs, but=self.jobs)
        self.downstream_blind_spots = each_once(self.downstream_blind_spots, but=self.blind_spots)
        told = (*self.jobs, *self.blind_spots, *self.downstream_jobs)
        self.owners = sorted({owner for job in told for owner in job.owners})
        self.verdict = "breaks" if self.jobs else "unknown" if self.blind_spots else "safe"
        return self


def each_once(jobs: Iterable[AffectedJob], but: Iterable[AffectedJob] = ()) -> list[AffectedJob]:
    listed = {job.id or job.name for job in but}
    reasons: dict[str, list[str]] = defaultdict(list)
    first: dict[str, AffectedJob] = {}
    for job in jobs:
        if (key := job.id or job.name) not in listed:
            first.setdefault(key, job)
            reasons[key].append(job.reason)
    for key, job in first.items():
        texts = dict.fromkeys(reasons[key])
        sentences = (sentence for text in texts for sentence in _SENTENCE_END.split(text))
        job.reason = " ".join(dict.fromkeys(sentences))
    return sorted(first.values(), key=lambda job: job.name)


def _why_it_breaks(use: ColumnUse, change: SchemaChange) -> str | None:
    if use.star:
        return f"It takes every column of {change.name} with a star."
    is_named = change.column is not None and _has(use.named, change.column)
    if use.position and (is_named or _moves_positions(use, change)):
        return f"It takes the columns of {change.name} by position."
    return f"It names {change.subject}." if is_named else None


def _moves_positions(use: ColumnUse, change: SchemaChange) -> bool:
    """Some engines let an INSERT fill only the first columns, which are then among those named."""
    from airflow_lineage_mapping.sql import traits_of

    if (
        use.whole_rows
        or change.action == "reorder"
        or not traits_of(change.namespace).short_inserts
    ):
        return True
    is_after_them = change.first_column is not None and _has(use.named, change.first_column)
    return not (change.action == "extend" or is_after_them)


def _why_it_might(use: ColumnUse, change: SchemaChange) -> str | None:
    if use.partial:
        return f"Part of what it does with {change.name} could not be read."
    if change.column and _has(use.maybe, change.column):
        return f"It names a column {change.column}, which may be that of {change.name}."
    return None


def _leaves_unfilled(
    use: ColumnUse | None, sql: str | None, change: SchemaChange
) -> Finding | None:
    """For a job that writes the table. Only its SQL can tell whether it adds rows."""
    column, listed = change.column or "", list(_inserted_columns(sql or "", change.name))
    breaks = Finding(True, f"It adds rows without {change.subject}.")
    if use and _has(use.named, column):
        # It may be named by another statement, such as a later UPDATE.
        return breaks if any(names and not _has(names, column) for names in listed) else None
    if use and not (use.partial or use.star) and listed:
        return breaks
    return Finding(False, f"It fails if it adds rows without {change.subject}.")


def _inserted_columns(sql: str, table: str) -> Iterator[list[str]]:
    """The column list of each statement that adds rows to the table. It is empty if it has none."""
    known = f".{table.translate(WITHOUT_QUOTES).lower()}"
    plain = without_comments(sql).translate(WITHOUT_QUOTES).lower()
    for _, name, listed, copies_out in _ADDS_ROWS.findall(plain):
        # Either may leave out the first parts.
        if not copies_out and (known.endswith(f".{name}") or name.endswith(known)):
            yield [one.strip() for one in listed.split(",") if one]


def without_comments(sql: str) -> str:
    return _COMMENT.sub(lambda found: found[1] or " ", sql)


def judge(
    use: ColumnUse | None, change: SchemaChange, *, writes: bool, sql: str | None
) -> Finding | None:
    """None if a job that uses the table in this way is not concerned."""
    if change.takes_the_table:
        return Finding(True, f"It {'writes' if writes else 'reads'} {change.name}.")
    if change.action == "require":
        return _leaves_unfilled(use, sql, change) if writes else None
    if use is None:
        return Finding(False, f"It uses {change.name}, and does not say which columns.")
    if why := _why_it_breaks(use, change):
        return Finding(True, why)
    return Finding(False, why) if (why := _why_it_might(use, change)) else None


def _has(columns: Iterable[str], column: str) -> bool:
    # Producers disagree about case. To name a job too many is the lesser fault.
    return column.lower() in map(str.lower, columns)
