"""What the commands that read the store have in common."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer
from sqlalchemy.exc import DBAPIError

from airflow_lineage_mapping.cli.options import config_of, settings_of
from airflow_lineage_mapping.cli.output import notice
from airflow_lineage_mapping.problems import UserError
from airflow_lineage_mapping.relay.todays_graph import require_stores_rules, todays_graph
from airflow_lineage_mapping.store import Store
from airflow_lineage_mapping.store.db.engines import describe
from airflow_lineage_mapping.store.read.event_search import newest_id

Dag = Annotated[str | None, typer.Option(help="Show only this DAG, and what runs under its tasks.")]
Task = Annotated[str | None, typer.Option(help="Show only this task, and what runs under it.")]
Job = Annotated[str | None, typer.Option(help="Show only the job with exactly this name.")]
RunId = Annotated[
    str | None, typer.Option(help="Show only this OpenLineage run id, or this run_id of a DAG run.")
]
Limit = Annotated[
    int | None,
    typer.Option(
        "--limit",
        "-n",
        min=0,
        max=10**9,
        help="Show only this many of the latest. Give 0 for all, the default with --json.",
    ),
]


@contextmanager
def open_store(ctx: typer.Context) -> Iterator[Store]:
    """Looking makes no store. If damaged events were left out, the command exits with 1."""
    config = config_of(ctx)
    if config.forward_to and not config.store_url:
        notice("This host forwards its events, so they are in the hub's store and not here.")
    with Store.open(config, create=False) as store:
        try:
            yield store
        except DBAPIError as error:
            raise UserError(store.explain(error)) from None
        if count := len(store.damaged_events):
            notice(f"This is incomplete. Events that could not be read from the store: {count:,}.")
            raise typer.Exit(1)


@contextmanager
def open_graph(ctx: typer.Context) -> Iterator[Store]:
    """For reading the graph under today's rules, which no relay may have applied yet."""
    with (
        open_store(ctx) as store,
        todays_graph(store, settings_of(ctx), config_of(ctx), notice) as graph,
    ):
        yield graph


@contextmanager
def open_for_events(ctx: typer.Context) -> Iterator[Store]:
    """For adding or queueing events, which no other rules than the store's may do."""
    with open_store(ctx) as store:
        require_stores_rules(store, settings_of(ctx), config_of(ctx))
        yield store


def say_nothing_found(store: Store, things: str) -> None:
    with store.read() as connection:
        is_new = newest_id(connection) == 0
    where = describe(store.url)
    notice(f"No events have reached {where} yet." if is_new else f"No {things} match.")


def say_there_are_more(shown: int | None) -> None:
    notice(f"These are the latest {shown}. --limit 0 shows all.")
