"""``status``: how delivery stands. It reports a broken configuration or store, and goes on."""

from __future__ import annotations

from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer
from rich.filesize import decimal

from airflow_lineage_mapping.cli.options import duration, settings_of
from airflow_lineage_mapping.cli.output import AsJson, print_json, print_table, printable
from airflow_lineage_mapping.durations import format_duration
from airflow_lineage_mapping.event.access import Json
from airflow_lineage_mapping.problems import UserError
from airflow_lineage_mapping.queries.health import DestinationStatus, Health, health_of_host
from airflow_lineage_mapping.relay.ownership import require_owner

MaxAge = Annotated[
    timedelta,
    typer.Option(
        parser=duration, metavar="AGE", help="Count a longer wait than this as unhealthy."
    ),
]


def status(
    ctx: typer.Context,
    max_age: MaxAge = "5m",  # type: ignore[assignment]
    as_json: AsJson = False,
) -> None:
    """Show what each destination has taken and what waits.

    It exits with 1 if anything is unhealthy.

    Example: lineage-mapping status --max-age 15m
    """
    settings = settings_of(ctx)
    health = health_of_host(settings, max_age)
    try:
        require_owner(settings)
    except UserError as error:
        health.problems.insert(0, str(error))
    rows = [_row(one, health) for one in health.destinations or [DestinationStatus("spool")]]
    if as_json:
        print_json(rows)
    else:
        _print(rows, health)
    if health.all_problems():
        raise typer.Exit(1)


def _row(status: DestinationStatus, health: Health) -> Json:
    """Events that are not yet processed count as pending for every destination."""
    unprocessed = health.unprocessed if status.is_configured else 0
    return asdict(status) | {
        "pending": status.pending + unprocessed,
        "oldest_age": status.oldest_age,
        "unprocessed": unprocessed,
        "relay_running": health.relay_running,
        "healthy": not (status.problems or health.problems),
        "problems": [*health.problems, *status.problems],
    }


def _ago(moment: datetime | None) -> str:
    if moment is None:
        return ""
    return f"{format_duration(max(0, (datetime.now(UTC) - moment).total_seconds()))} ago"


def _print(rows: list[Json], health: Health) -> None:
    cells = [
        (
            row["name"],
            "ok" if row["healthy"] else "unhealthy",
            *(f"{row[count]:,}" for count in ("pending", "delivered", "set_aside")),
            "" if row["oldest_age"] is None else format_duration(row["oldest_age"]),
            _ago(row["last_success_at"]),
            row["last_error"] and f"{_ago(row['last_error_at'])}: {row['last_error']}",
        )
        for row in rows
    ]
    counts = "Pending", "Delivered", "Set aside"
    print_table(("Destination", "Health", *counts, "Oldest", "Last success", "Last error"), cells)
    relay = f"running as process {health.relay_pid}" if health.relay_running else "not running"
    print(f"\nRelay: {relay}. Events not yet processed: {health.unprocessed:,}.")
    if health.store_bytes and health.disk_limit:
        size, limit = decimal(health.store_bytes), decimal(health.disk_limit)
        print(f"Store: {size}, with a disk_limit of {limit}.")
    for line in health.all_problems():
        print(printable(line))
