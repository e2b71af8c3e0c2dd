"""Find datasets, columns and jobs by any part of their names, best first.

    orders          mart.orders, then staging.daily_orders
    products.price  the column price of shop.products

Case and quotes do not count. SQL only narrows the names down, so that every database gives the same
answer. The page's snapshot/search.js gives it for an exported file.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Any

from msgspec import Struct
from sqlalchemy import Table, Text, cast, func, or_, select, true
from sqlalchemy.engine import Connection

from airflow_lineage_mapping.batches import batched
from airflow_lineage_mapping.event.vocabulary import WITHOUT_QUOTES
from airflow_lineage_mapping.store.db.statements import among, fetch
from airflow_lineage_mapping.store.db.tables import datasets, definitions, jobs, terms
from airflow_lineage_mapping.store.read import records
from airflow_lineage_mapping.store.read.browse import visible_datasets
from airflow_lineage_mapping.store.read.definitions import definitions_of, stated_columns
from airflow_lineage_mapping.store.read.names import columns_of
from airflow_lineage_mapping.store.read.records import Dataset, Job
from airflow_lineage_mapping.store.read.viewer import Viewer

_MOST_PIECES = 8


class FoundColumn(Dataset):
    column: str


class Found(Struct):
    datasets: list[Dataset]
    columns: list[FoundColumn]
    jobs: list[Job]
    #: Those of the three lists that stop at the limit.
    more: list[str]


def _plain(text: str) -> str:
    return text.lower().translate(WITHOUT_QUOTES)


def _dotted(name: str) -> str:
    return "." + name.replace(" ", ".").replace("/", ".").lstrip(".")


class _Wanted:
    def __init__(self, text: str) -> None:
        self.words = _plain(text).split()
        self._ending = _dotted(" ".join(self.words))
        #: What a column's own name must hold. The rest may be in its table's.
        self.last = ".".join(self.words).rpartition(".")[2]

    def is_in(self, text: str) -> bool:
        return all(map(text.__contains__, self.words))

    def rank(self, name: str, own: str) -> tuple[bool, bool, int, str]:
        """The very name first, and then the shortest."""
        return not _dotted(name).endswith(self._ending), self.last not in own, len(own), name


def _pieces(*words: str) -> list[str]:
    """Only ASCII is compared, since databases disagree about the case of other letters."""
    return re.findall("[a-z0-9_]+", " ".join(words))[:_MOST_PIECES]


def _may_hold(text: Any, *words: str) -> Any:
    found: Any = true()
    for piece in _pieces(*words):
        found &= func.lower(text, type_=Text).contains(piece, autoescape=True)
    return found


def search(connection: Connection, viewer: Viewer, text: str, limit: int) -> Found:
    wanted = _Wanted(text)
    if not wanted.words:
        return Found([], [], [], [])
    tables = _best(connection, datasets, viewer.lists_dataset(datasets.c.key), wanted)
    makers = _best(connection, jobs, records.IS_JOB & viewer.lists_dag(jobs.c.dag_id), wanted)
    columns = list(islice(_columns(connection, viewer, wanted, limit + 1), limit + 1))
    table_rows = records.load_datasets(connection, tables[:limit])
    job_rows = records.load_jobs(connection, makers[:limit])
    sizes = {"datasets": len(tables), "columns": len(columns), "jobs": len(makers)}
    return Found(
        [records.as_dataset(table_rows[key]) for key in tables[:limit]],
        columns[:limit],
        [records.as_job(job_rows[key]) for key in makers[:limit]],
        more=[kind for kind, size in sizes.items() if size > limit],
    )


def _best(connection: Connection, table: Table, is_seen: Any, wanted: _Wanted) -> list[int]:
    """The keys of the datasets or jobs that match."""
    asset = table.c
    query = select(asset.key, asset.namespace, asset.name).where(
        _may_hold(asset.namespace + "/" + asset.name, *wanted.words), is_seen
    )
    ranked = [
        (wanted.rank(plain, plain), namespace, key)
        for key, namespace, name in connection.execute(query).all()
        if wanted.is_in(f"{_plain(namespace)}/{(plain := _plain(name))}")
    ]
    return [key for *_, key in sorted(ranked)]


def _columns(
    connection: Connection, viewer: Viewer, wanted: _Wanted, at_once: int
) -> Iterator[FoundColumn]:
    """Each candidate is checked against its table's columns: it may be dropped, or hidden."""
    plain = cache(_plain)
    candidates = {
        (key, table, own)
        for key, table, column in _candidates(connection, viewer, wanted)
        if wanted.last in (own := plain(column))
    }
    ranked = sorted(
        (wanted.rank(whole, own), key, own)
        for key, table, own in candidates
        if wanted.is_in(whole := f"{plain(table)}.{own}")
    )
    places = list(dict.fromkeys((key, own) for _, key, own in ranked))
    for chunk in batched(places, at_once):
        chosen = among(datasets.c.key, {key for key, _ in chunk})
        query = select(datasets).where(chosen, viewer.sees_dataset(datasets.c.key))
        rows = {row["key"]: row for row in fetch(connection, query)}
        known = columns_of(connection, viewer, rows.values())
        for key, own in chunk:
            for column in known.get(key, ()):
                if _plain(column.name) == own:
                    yield FoundColumn(**records.dataset_fields(rows[key]), column=column.name)


def _candidates(
    connection: Connection, viewer: Viewer, wanted: _Wanted
) -> Iterator[tuple[int, str, str]]:
    """A dataset's key and name, and a column that an edge, a definition or a file's schema has."""
    table, term = datasets.c, terms.c
    in_edges = select(table.key, table.name, term.column_name).where(
        term.kind == "column", _may_hold(term.column_name, wanted.last), term.asset_key == table.key
    )
    whole = table.name + "." + term.column_name
    yield from connection.execute(in_edges.where(_may_hold(whole, *wanted.words))).all()

    def states(word: str) -> Any:
        record = _as_text(connection, definitions.c.record)
        defining = select(definitions.c.name_key).where(_may_hold(record, word))
        has_schema = _may_hold(_as_text(connection, table.details), "columns", word)
        return or_(table.definition_key.in_(defining), has_schema)

    others = [piece for piece in _pieces(*wanted.words) if piece not in wanted.last]
    stating = visible_datasets(viewer).where(
        states(wanted.last), *(or_(_may_hold(table.name, one), states(one)) for one in others)
    )
    rows = fetch(connection, stating)
    defined = definitions_of(connection, rows)
    for row in rows:
        for column in stated_columns(row, defined.get(row["key"])):
            yield row["key"], row["name"], column.name


def _as_text(connection: Connection, record: Any) -> Any:
    is_sqlite = connection.dialect.name == "sqlite"
    return cast(record, Text) if is_sqlite else func.encode(record, "escape")
