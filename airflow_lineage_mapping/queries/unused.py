"""The tables and columns that no job is known to read, each with the jobs that might."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from airflow_lineage_mapping.event.column_use import ColumnUse
from airflow_lineage_mapping.queries import spellings, usage
from airflow_lineage_mapping.queries.context import QueryContext
from airflow_lineage_mapping.queries.coverage import assumptions
from airflow_lineage_mapping.queries.usage import Usage
from airflow_lineage_mapping.queries.verdicts import AffectedJob, each_once
from airflow_lineage_mapping.store.db import keys
from airflow_lineage_mapping.store.db.statements import Row
from airflow_lineage_mapping.store.read import names
from airflow_lineage_mapping.store.read.listings import known_datasets
from airflow_lineage_mapping.store.read.records import Column


class Unread(Struct):
    id: str
    namespace: str
    name: str
    #: Null for the whole table.
    column: str | None
    #: The jobs that write it or only name it, and would break if it were dropped.
    writers: list[str]
    #: The names of the blind spots that might read it.
    might_read: list[str]


class Unused(Struct):
    rows: list[Unread]
    blind_spots: list[AffectedJob]
    rests_on: list[str]


def unused(context: QueryContext) -> Unused:
    """The tables and columns that no job is known to read, with the blind spots."""
    every = usage.usages(context, None)
    usage.infer_uses(context, (one for one in every if not one.writes))
    readers: dict[int, list[Usage]] = defaultdict(list)
    writers: dict[int, set[str]] = defaultdict(set)
    for one in every:
        if one.writes or (one.use and one.use.no_rows):
            writers[one.dataset_key].add(usage.affected(context, one.job, "").name)
        else:
            readers[one.dataset_key].append(one)
    used = {*readers, *writers}
    listed = (table for page in known_datasets(*context.scope) for table in page)
    tables = [table for table in listed if table["key"] in used or not context.is_former(table)]
    in_part = (table for table in tables if _is_read_by_name(readers[table["key"]]))
    columns = names.columns_of(*context.scope, in_part)
    doubts, others, rows = _Doubts(context), spellings.among_tables(tables), []
    for table in sorted(tables, key=lambda table: (table["namespace"], table["name"])):
        key = table["key"]
        named = keys.public_id(key), table["namespace"], table["name"]
        for column, doubtful in _unread(columns.get(key, []), readers[key]):
            might = doubts.of(table, doubtful)
            for other in others[key]:
                might = sorted({*might, *doubts.through(table, other, readers[other["key"]])})
            rows.append(Unread(*named, column, sorted(writers[key]), might))
    return Unused(rows, each_once(doubts.blind_spots), assumptions(context))


class _Doubts:
    """Who might read what seems unread. Many columns and tables share one answer."""

    def __init__(self, context: QueryContext) -> None:
        self._context = context
        self.blind_spots: list[AffectedJob] = []
        self._hiding: dict[str, set[str]] = {}
        self._names: dict[tuple[object, ...], list[str]] = {}

    def of(self, table: Row, readers: list[Row]) -> list[str]:
        namespace = table["namespace"]
        asked = (table["key"], *(job["key"] for job in readers)) if readers else (namespace,)
        if asked not in self._names:
            reason = f"It reads {table['name']}, and not all of its columns there are known."
            might = self._note([usage.blind(self._context, job, reason) for job in readers])
            if namespace not in self._hiding:
                self._hiding[namespace] = self._note(usage.hiders(self._context, [namespace]))
            self._names[asked] = sorted(might | self._hiding[namespace])
        return self._names[asked]

    def through(self, table: Row, other: Row, readers: list[Usage]) -> list[str]:
        """Those who read it under another spelling."""
        if (asked := (other["name"], table["key"])) not in self._names:
            said = spellings.doubt(other, table["name"]), spellings.ONE_NAME
            jobs = [usage.affected(self._context, one.job, *said) for one in readers]
            self._names[asked] = sorted(self._note(jobs))
        return self._names[asked]

    def _note(self, jobs: list[AffectedJob]) -> set[str]:
        self.blind_spots += jobs
        return {job.name for job in jobs}


def _is_read_by_name(readers: list[Usage]) -> bool:
    return bool(readers) and not any(r.use and (r.use.star or r.use.position) for r in readers)


def _unread(columns: list[Column], readers: list[Usage]) -> Iterator[tuple[str | None, list[Row]]]:
    """Each column that nobody reads, or None for the table, with the jobs that might."""
    if not readers:
        yield None, []
        return
    named = {name.lower() for one in readers if one.use for name in one.use.named}
    for column in columns:
        if column.name.lower() not in named:
            yield column.name, [one.job for one in readers if _might_read(one.use, column.name)]


def _might_read(use: ColumnUse | None, column: str) -> bool:
    return use is None or use.partial or column.lower() in map(str.lower, use.maybe)
