"""``export``: the store's events or graph as a file for a catalog, a colleague or a document."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import Annotated, BinaryIO

import typer

from airflow_lineage_mapping.cli.asking import tell_blind_spots
from airflow_lineage_mapping.cli.options import Since, Until, config_of
from airflow_lineage_mapping.cli.output import notice, printable
from airflow_lineage_mapping.cli.store_options import open_graph, open_store
from airflow_lineage_mapping.config import Config
from airflow_lineage_mapping.event.access import decode
from airflow_lineage_mapping.export.zips import write_zip
from airflow_lineage_mapping.pipeline.exclusion import Exclusion
from airflow_lineage_mapping.problems import Problem, UserError
from airflow_lineage_mapping.store import Store
from airflow_lineage_mapping.store.read.event_search import EventFilter, iter_events


class Format(StrEnum):
    ZIP = "zip"
    CSV = "csv"
    HTML = "html"
    MERMAID = "mermaid"


_BY_SUFFIX = {f".{format}": format for format in Format} | {".mmd": Format.MERMAID}
# An export holds SQL, so like the store it is for its owner alone.
_MODE = 0o600
_PICTURES = "For html and mermaid"


def export(
    ctx: typer.Context,
    format: Annotated[
        Format | None,
        typer.Option(help="Write this format. The ending of --output can stand for it."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Write this file, and not standard output."),
    ] = None,
    since: Since = None,
    until: Until = None,
    dataset: Annotated[
        str | None,
        typer.Option(help="Draw only the graph around this dataset.", rich_help_panel=_PICTURES),
    ] = None,
    column: Annotated[
        str | None, typer.Option(help="Draw only this column's lineage.", rich_help_panel=_PICTURES)
    ] = None,
    depth: Annotated[
        int | None,
        typer.Option(
            min=1, help="Stop this many hops from the dataset.", rich_help_panel=_PICTURES
        ),
    ] = None,
) -> None:
    """Write events as a zip, or the graph as a relationship CSV, a page or a Mermaid diagram.

    Example: lineage-mapping export --output lineage.html

    Example: lineage-mapping export --format mermaid --dataset mart.sales --column gross
    """
    output = None if output == Path("-") else output
    format = format or _BY_SUFFIX.get(output.suffix.lower() if output else "")
    if format is None:
        raise UserError(Problem("No format is given.", f"add --format {'|'.join(Format)}."))
    if format is not Format.ZIP and (since or until):
        cause = "--since and --until choose events, and only a zip holds events."
        raise UserError(Problem(cause, "leave them out."))
    if format in (Format.ZIP, Format.CSV) and (dataset or column or depth):
        cause = "--dataset, --column and --depth are for html and mermaid."
        raise UserError(Problem(cause, "leave them out."))
    with (open_store if format is Format.ZIP else open_graph)(ctx) as store:
        if format is Format.ZIP:
            _write_zip(store, config_of(ctx), output, since, until)
        elif format is Format.CSV:
            _write_csv(store, config_of(ctx), output)
        else:
            from airflow_lineage_mapping.export.graph_file import html, mermaid

            draw = html if format is Format.HTML else mermaid
            _write_text(output, draw(store, config_of(ctx), dataset, column, depth).encode())
        if format in (Format.ZIP, Format.CSV):
            _tell_what_is_missing(store, config_of(ctx))


def _tell_what_is_missing(store: Store, config: Config) -> None:
    """A page and a diagram show their blind spots. These formats have no place for them."""
    from airflow_lineage_mapping.queries.routes import Reader

    tell_blind_spots([job for job in Reader(store, config).coverage()["jobs"] if job["reason"]])


def _write_zip(
    store: Store,
    config: Config,
    output: Path | None,
    since: datetime | None,
    until: datetime | None,
) -> None:
    if output is None and sys.stdout.isatty():
        raise UserError(Problem("A zip is not for a terminal.", "add --output FILE."))
    exclusion = Exclusion(config)
    stored = iter_events(store, EventFilter(since=since, until=until))
    events = filter(None, (exclusion.of_event(decode(body)) for _, body in stored))
    with _opened(output) as target:
        count = write_zip(target, events)
    notice(f"Events: {count:,}.")


def _write_csv(store: Store, config: Config, output: Path | None) -> None:
    from airflow_lineage_mapping.export.relationship_csv import MAX_RECORDS, csv_parts

    parts = csv_parts(store, config)
    first, second = next(parts), next(parts, None)
    if second and output is None:
        cause = f"There are over {MAX_RECORDS:,} records, which take several files."
        raise UserError(Problem(cause, "add --output FILE."))
    for number, part in enumerate(chain([first, second] if second else [first], parts), 1):
        path = output.with_stem(f"{output.stem}-{number}") if output and number > 1 else output
        _write_text(path, part)


def _write_text(path: Path | None, content: bytes) -> None:
    with _opened(path) as target:
        if target.isatty():
            content = printable(content.decode().replace("\r\n", "\n")).encode()
        target.write(content)


@contextmanager
def _opened(path: Path | None) -> Iterator[BinaryIO]:
    if path is None:
        yield sys.stdout.buffer
        sys.stdout.flush()
        return
    try:
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, _MODE), "wb") as target:
            # A file that was there keeps its mode otherwise. Not every file system has modes.
            if path.is_file():
                with suppress(OSError):
                    os.fchmod(target.fileno(), _MODE)
            yield target
    except OSError as error:
        fix = "give --output a file in a folder that you may write to."
        raise UserError(Problem(f"Cannot be written: {error.strerror}.", fix, str(path))) from None
    notice(f"Wrote {path}.")
