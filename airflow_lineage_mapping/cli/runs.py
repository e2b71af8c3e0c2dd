"""``runs``: DAG > task > query as a tree."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import typer
from msgspec import structs
from sqlalchemy.engine import Connection

from airflow_lineage_mapping.cli.options import Since, Until, duration
from airflow_lineage_mapping.cli.output import AsJson, print_json_items, print_table
from airflow_lineage_mapping.cli.store_options import (
    Dag,
    Job,
    Limit,
    RunId,
    Task,
    open_graph,
    say_nothing_found,
    say_there_are_more,
)
from airflow_lineage_mapping.durations import format_duration
from airflow_lineage_mapping.store.db.tables import STATUSES
from airflow_lineage_mapping.store.read import run_search
from airflow_lineage_mapping.store.read.records import Run
from airflow_lineage_mapping.store.read.viewer import EVERYONE

_SHOWN = 20
_PAGE, _ALL_AT_ONCE = 200, 2**62
_LONGEST_NOTE = 80


def _seconds(text: str) -> float:
    return duration(text).total_seconds()


def runs(
    ctx: typer.Context,
    dag: Dag = None,
    task: Task = None,
    run: RunId = None,
    job: Job = None,
    dataset: Annotated[
        str | None, typer.Option(help="Show only runs that read or wrote this dataset.")
    ] = None,
    status: Annotated[
        list[str] | None,
        typer.Option(help=f"Show only this status: {', '.join(STATUSES)}. It can be repeated."),
    ] = None,
    min_duration: Annotated[
        float | None,
        typer.Option(
            parser=_seconds, metavar="TIME", help="Show only runs this long or longer, such as 5m."
        ),
    ] = None,
    max_duration: Annotated[
        float | None,
        typer.Option(parser=_seconds, metavar="TIME", help="Show only runs this long or shorter."),
    ] = None,
    since: Since = None,
    until: Until = None,
    latest: Annotated[
        bool, typer.Option("--latest", help="Show only each job's latest run.")
    ] = False,
    limit: Limit = None,
    as_json: AsJson = False,
) -> None:
    """Show DAG runs with their tasks and queries, newest first.

    Example: lineage-mapping runs --dataset mart.sales --status failed --since 2d
    """
    statuses = run_search.checked_statuses(status or ())
    durations = min_duration, max_duration
    wanted = run_search.RunFilter(
        dag, task, job, run, None, statuses, *durations, since, until, latest, dataset=dataset
    )
    if limit is None and not as_json:
        limit = _SHOWN
    with open_graph(ctx) as store, store.read() as connection:
        listing = _Listing(connection, wanted, limit or None)
        if as_json:
            print_json_items(listing.records())
        elif rows := list(listing.rows(_ALL_AT_ONCE)):
            _print_tree([(depth, one) for depth, one, _ in rows])
        else:
            say_nothing_found(store, "runs")
    if listing.has_more:
        say_there_are_more(limit)


@dataclass
class _Listing:
    connection: Connection
    wanted: run_search.RunFilter
    limit: int | None
    has_more: bool = False

    @property
    def _whole(self) -> bool:
        """Children that do not meet such a filter would look as if they did."""
        wanted = self.wanted
        timed = wanted.min_duration is not None or wanted.max_duration is not None
        return not (timed or wanted.statuses or wanted.dataset)

    def records(self) -> Iterator[dict[str, object]]:
        """A page at a time, so that memory stays flat."""
        # Only a filter that picks out tasks can bring a run up again, as the parent of another.
        listed: set[str] = set()
        for depth, one, matches in self.rows(_PAGE):
            if (self._whole or matches) and one.run_id not in listed:
                if self._whole and self.wanted.any_level:
                    listed.add(one.run_id)
                yield structs.asdict(one) | {"depth": depth}

    def rows(self, page_size: int) -> Iterator[tuple[int, Run, bool]]:
        """Each run with its depth, and whether it meets the filter itself."""
        after, left = None, self.limit or _ALL_AT_ONCE
        while left:
            size = min(left, page_size)
            found = run_search.find_runs(self.connection, EVERYONE, self.wanted, size + 1, after)
            page, self.has_more = found[:size], len(found) > size
            tree = run_search.run_tree(self.connection, EVERYONE, page, with_children=self._whole)
            matches = {row["run_id"] for row in page}
            described = run_search.describe_runs(self.connection, EVERYONE, [r for _, r in tree])
            for (depth, _), one in zip(tree, described, strict=True):
                yield depth, one, one.run_id in matches
            if not self.has_more:
                return
            after, left = (page[-1]["first_at"], page[-1]["run_id"]), left - size


def _print_tree(rows: list[tuple[int, Run]]) -> None:
    lines = []
    above: list[Run] = []
    for depth, run in rows:
        parent = above[depth - 1] if depth else None
        above[depth:] = [run]
        started = run.started_at and f"{run.started_at:%Y-%m-%d %H:%M:%S}"
        took = None if run.duration is None else format_duration(run.duration)
        name = "| " * depth + _name(run, parent)
        lines.append((name, run.status, started, took, *_notes(run, parent)))
    headings = ("RUN", "STATUS", "STARTED (UTC)", "TOOK", "OWNERS", "TAGS", "DESCRIPTION OR ERROR")
    print_table(headings, lines)


def _name(run: Run, parent: Run | None) -> str:
    name = run.name.removeprefix(f"{parent.name}.") if parent else run.name
    if run.kind == "DAG" and run.dag_run_id:
        return f"{name} {run.dag_run_id}"
    if run.kind == "TASK":
        name += "" if run.map_index is None else f"[{run.map_index}]"
        name += "" if run.loop_index is None else f" pass {run.loop_index}"
        name += f" try {run.try_number}" if (run.try_number or 0) > 1 else ""
    return name


def _notes(run: Run, parent: Run | None) -> list[str]:
    """Airflow hands a DAG's owners, tags and description down, and once is enough."""

    def of(one: Run) -> list[str]:
        return [", ".join(one.owners), ", ".join(one.tags), one.error or one.description or ""]

    inherited = [*of(parent), parent.description] if parent else []
    return ["" if note in inherited else _cut(note) for note in of(run)]


def _cut(note: str) -> str:
    return note if len(note) <= _LONGEST_NOTE else f"{note[: _LONGEST_NOTE - 3]}..."
