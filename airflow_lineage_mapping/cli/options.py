"""What several commands take: the configuration, and moments in time."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer

from airflow_lineage_mapping.config import Config, load_config
from airflow_lineage_mapping.durations import parse_duration
from airflow_lineage_mapping.event.access import parse_time
from airflow_lineage_mapping.provider.configured import find_settings
from airflow_lineage_mapping.settings import Settings


def settings_of(ctx: typer.Context) -> Settings:
    return find_settings(ctx.obj)


def config_of(ctx: typer.Context) -> Config:
    return load_config(settings_of(ctx))


def duration(text: str) -> timedelta:
    try:
        return parse_duration(text)
    except (ValueError, OverflowError):
        raise typer.BadParameter(f"{text!r} is not a duration such as 30s, 5m or 2h.") from None


def _moment(text: str) -> datetime:
    try:
        return parse_time(text) if "-" in text else datetime.now(UTC) - parse_duration(text)
    except (ValueError, OverflowError):
        raise typer.BadParameter(
            f"{text!r} is not a time. Give one like 2027-01-31T08:00, or an age like 90m or 2d."
        ) from None


_WHEN = "a time (UTC unless it has an offset) or an age such as 2h."
Since = Annotated[
    datetime | None, typer.Option(parser=_moment, metavar="WHEN", help=f"Start at {_WHEN}")
]
Until = Annotated[
    datetime | None, typer.Option(parser=_moment, metavar="WHEN", help=f"End before {_WHEN}")
]
