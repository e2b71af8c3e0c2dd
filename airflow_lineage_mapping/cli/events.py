"""``events``: what is delivered, one event in full, and what was changed in it."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from airflow_lineage_mapping.cli.options import Since, Until, config_of
from airflow_lineage_mapping.cli.output import (
    AsJson,
    notice,
    print_json,
    print_json_array,
    print_table,
    printable,
)
from airflow_lineage_mapping.cli.store_options import (
    Dag,
    Job,
    Limit,
    RunId,
    Task,
    open_store,
    say_nothing_found,
    say_there_are_more,
)
from airflow_lineage_mapping.event.access import decode
from airflow_lineage_mapping.pipeline.exclusion import Exclusion
from airflow_lineage_mapping.queries.stored_events import both_forms, not_excluded
from airflow_lineage_mapping.store import Store
from airflow_lineage_mapping.store.db.bodies import event_bodies, raw_bodies
from airflow_lineage_mapping.store.read import event_search
from airflow_lineage_mapping.store.read.event_diff import Change, changes
from airflow_lineage_mapping.store.read.event_search import EventFilter
from airflow_lineage_mapping.store.read.viewer import EVERYONE

if TYPE_CHECKING:
    from airflow_lineage_mapping.store.read.records import StoredEvent

_SHOWN, _SHOWN_BEFORE_FOLLOWING = 50, 10
_POLL_SECONDS = 0.5
_BATCH = 200


def events(
    ctx: typer.Context,
    id: Annotated[int | None, typer.Argument(help="Show this one event in full.")] = None,
    dag: Dag = None,
    task: Task = None,
    run: RunId = None,
    job: Job = None,
    type: Annotated[
        list[str] | None,
        typer.Option(
            help="Show only this type: START, RUNNING, COMPLETE, FAIL, ABORT, OTHER, JOB or"
            " DATASET. It can be repeated."
        ),
    ] = None,
    dataset: Annotated[
        str | None, typer.Option(help="Show only those that read or write this dataset.")
    ] = None,
    since: Since = None,
    until: Until = None,
    limit: Limit = None,
    follow: Annotated[
        bool,
        typer.Option(
            "--follow", "-f", help="Keep printing new events. With --json, print one a line."
        ),
    ] = False,
    diff: Annotated[
        bool, typer.Option("--diff", help="Show what differs from the event that was emitted.")
    ] = False,
    emitted: Annotated[
        bool, typer.Option("--emitted", help="Print events as they arrived, with secrets masked.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List the stored events, oldest first, or show one of them.

    Example: lineage-mapping events --dag shop --type FAIL --since 2h

    Example: lineage-mapping events 42 --diff
    """
    types = event_search.checked_types(type or ())
    wanted = EventFilter(dag, task, run, job, types, dataset, since, until)
    if diff and (emitted or (as_json and id is None)):
        raise typer.BadParameter("--diff goes without --emitted, and with --json only for one id.")
    if id is not None and (follow or wanted != EventFilter()):
        raise typer.BadParameter("Give an event's id, or filters, but not both.")
    exclusion = Exclusion(config_of(ctx))
    with open_store(ctx) as store:
        if id is not None:
            _show_one(store, exclusion, id, diff=diff, emitted=emitted, as_json=as_json)
            return
        as_json |= emitted
        if limit is None and (follow or not as_json):
            limit = _SHOWN_BEFORE_FOLLOWING if follow else _SHOWN
        batches = _batches(store, exclusion, wanted, limit, follow=follow)
        with suppress(KeyboardInterrupt) if follow else nullcontext():
            if as_json:
                bodies = _bodies(store, exclusion, batches, emitted=emitted)
                if follow:
                    sys.stdout.writelines(f"{body}\n" for body in bodies)
                else:
                    print_json_array(bodies)
            else:
                _print_list(store, exclusion, batches, diff=diff, follow=follow)


def _show_one(
    store: Store, exclusion: Exclusion, id_: int, *, diff: bool, emitted: bool, as_json: bool
) -> None:
    with store.read() as connection:
        event_search.find_event(connection, EVERYONE, id_)
        arrived, delivered = both_forms(connection, exclusion, id_)
    if not diff:
        event = arrived if emitted else delivered
        print_json([event] if as_json else event)
    elif as_json:
        print_json(list(changes(arrived, delivered)))
    else:
        _print_changes(list(changes(arrived, delivered)))


def _batches(
    store: Store, exclusion: Exclusion, wanted: EventFilter, limit: int | None, *, follow: bool
) -> Iterator[list[StoredEvent]]:
    after = 0
    if limit:
        with store.read() as connection:
            newest = event_search.find_events(
                connection, EVERYONE, wanted, limit=limit + 1, newest_first=True
            )
        if len(newest) > limit:
            after = newest[-1].id
            say_there_are_more(limit)
    while True:
        with store.read() as connection:
            found = event_search.find_events(
                connection, EVERYONE, wanted, limit=_BATCH, after=after
            )
            caught_up = len(found) < _BATCH
            after = event_search.newest_id(connection) if caught_up else found[-1].id
            found = not_excluded(connection, exclusion, found)
        yield found
        if caught_up and not follow:
            return
        if caught_up:
            sys.stdout.flush()
            time.sleep(_POLL_SECONDS)


def _bodies(
    store: Store, exclusion: Exclusion, batches: Iterable[list[StoredEvent]], *, emitted: bool
) -> Iterator[str]:
    for batch in filter(None, batches):
        with store.read() as connection:
            found = (raw_bodies if emitted else event_bodies)(connection, (e.id for e in batch))
        for body in exclusion.of_bodies(found).values():
            # Escaped, so that no terminal obeys a character in a name.
            yield body.decode() if body.isascii() else json.dumps(decode(body))


def _print_list(
    store: Store,
    exclusion: Exclusion,
    batches: Iterable[list[StoredEvent]],
    *,
    diff: bool,
    follow: bool,
) -> None:
    found = (event for batch in batches for event in batch)
    if diff or follow:
        for event in found:
            typer.secho(printable("  ".join(" ".join(c.split()) for c in _cells(event))), bold=diff)
            if diff:
                _print_changes(_changes(store, exclusion, event.id))
    elif rows := [_cells(event) for event in found]:
        print_table(("ID", "TIME (UTC)", "TYPE", "RUN", "JOB"), rows)
    else:
        say_nothing_found(store, "events")


def _cells(event: StoredEvent) -> list[str]:
    when = f"{event.time:%Y-%m-%d %H:%M:%S}"
    return [str(event.id), when, event.type or "-", event.run_id or "-", event.job_name or "-"]


def _changes(store: Store, exclusion: Exclusion, id_: int) -> list[Change]:
    with store.read() as connection:
        return list(changes(*both_forms(connection, exclusion, id_)))


def _print_changes(found: list[Change]) -> None:
    if not found:
        notice("It is delivered as it was emitted.")
    for change in found:
        typer.secho(printable(f"@ {' '.join(change.path.split())}"), fg="cyan")
        if change.change != "added":
            _print_value("-", change.before, "red")
        if change.change != "removed":
            _print_value("+", change.after, "green")


def _print_value(sign: str, value: Any, colour: str) -> None:
    lines = json.dumps(value, indent=2, ensure_ascii=False).split("\n")
    typer.secho(printable("\n".join(f"{sign} {line}" for line in lines)), fg=colour)
