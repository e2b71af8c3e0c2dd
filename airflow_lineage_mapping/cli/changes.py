"""``changes``: the edges, columns and tables that came and went."""

from __future__ import annotations

from typing import Annotated

import typer

from airflow_lineage_mapping.cli.options import Since, Until, config_of
from airflow_lineage_mapping.cli.output import AsJson, print_json, print_table
from airflow_lineage_mapping.cli.store_options import (
    Limit,
    open_graph,
    say_nothing_found,
    say_there_are_more,
)
from airflow_lineage_mapping.queries import history
from airflow_lineage_mapping.queries.context import QueryContext
from airflow_lineage_mapping.store.read.viewer import EVERYONE

_SHOWN = 200


def changes(
    ctx: typer.Context,
    name: Annotated[str | None, typer.Argument(help="Show only what touches this dataset.")] = None,
    since: Since = None,
    until: Until = None,
    limit: Limit = None,
    as_json: AsJson = False,
) -> None:
    """Show the edges, columns and tables that came and went in the last 7 days, newest first.

    Example: lineage-mapping changes mart.sales --since 30d
    """
    most = _SHOWN if limit is None and not as_json else limit or None
    with open_graph(ctx) as store:
        with store.read() as connection:
            context = QueryContext(store, config_of(ctx), connection, EVERYONE)
            found = history.changes(context, name, since, until, most)
        if as_json:
            print_json(found.changes)
        elif found.changes:
            print_table(("WHEN (UTC)", "CHANGE", "WHAT", "JOB", "WHY"), map(_line, found.changes))
        else:
            say_nothing_found(store, "changes")
    if found.truncated:
        say_there_are_more(most)


def _line(change: history.GraphChange) -> tuple[object, ...]:
    def named(name: str | None, column: str | None) -> str:
        return ".".join(filter(None, (name or "(many)", column)))

    target = named(change.name, change.column)
    what = f"{change.kind} {target}"
    if change.kind == "edge":
        what = f"{named(change.source_name, change.source_column)} -> {target}"
        what += f" ({change.subtype.lower()})" if change.subtype else ""
    return f"{change.at:%Y-%m-%d %H:%M:%S}", change.change, what, change.job, change.reason
