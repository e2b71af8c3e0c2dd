"""The jobs at which a trail through the graph may go on unseen. Every answer carries them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from airflow_lineage_mapping.event.column_use import ColumnUse
from airflow_lineage_mapping.queries.context import QueryContext
from airflow_lineage_mapping.queries.usage import (
    WHOLE,
    Usage,
    blind,
    columns_by_table,
    hiders,
    may_see,
    usages,
)
from airflow_lineage_mapping.queries.verdicts import AffectedJob, each_once
from airflow_lineage_mapping.store.read.records import dataset_names, gaps_of
from airflow_lineage_mapping.store.read.walk import Direction, Node


def on_trail(
    context: QueryContext, nodes: Iterable[Node], directions: Sequence[Direction]
) -> list[AffectedJob]:
    columns = columns_by_table(nodes)
    writes = None if len(directions) > 1 else "upstream" in directions
    return among_users(context, columns, usages(context, columns, writes=writes))


def among_users(
    context: QueryContext, columns: Mapping[int, set[str]], users: Iterable[Usage]
) -> list[AffectedJob]:
    """The same, given the trail's columns by table, and those who use its tables."""
    names = dataset_names(context.connection, columns)
    found = []
    for usage in users:
        reason = _doubt(usage, names[usage.dataset_key][1], columns[usage.dataset_key])
        if reason or not may_see(context, usage.job):
            found.append(blind(context, usage.job, reason or ""))
    return each_once([*found, *hiders(context, {namespace for namespace, _ in names.values()})])


def _doubt(usage: Usage, table: str, columns: set[str]) -> str | None:
    """``columns`` are those that the trail passes. It may pass the whole table as well."""
    verb, use = "writes" if usage.writes else "reads", usage.use
    by_column = columns != {WHOLE}
    if by_column and use is None and not usage.is_traced:
        return f"It {verb} {table}, and has no column lineage for it."
    if WHOLE not in columns and use and not _may_use(use, columns):
        return None
    if gaps_of(usage.job) or (by_column and use and use.partial):
        return f"It {verb} {table}, and part of its lineage is missing."
    return None


def _may_use(use: ColumnUse, columns: set[str]) -> bool:
    takes_any = use.star or use.position or use.partial
    return takes_any or not columns.isdisjoint(map(str.lower, (*use.named, *use.maybe)))
