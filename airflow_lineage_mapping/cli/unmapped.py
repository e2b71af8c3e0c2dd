"""``unmapped``: what no rule or data source covers, in the store or in event files."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from airflow_lineage_mapping.cli.options import config_of
from airflow_lineage_mapping.cli.output import AsJson, notice, print_json, print_table, printable
from airflow_lineage_mapping.cli.reading import Watcher
from airflow_lineage_mapping.config import Config
from airflow_lineage_mapping.ingest.files.reader import Reader, require_paths
from airflow_lineage_mapping.pipeline.mapping import Mapper
from airflow_lineage_mapping.pipeline.mapping.unmapped import (
    Asset,
    Unmapped,
    assets_in,
    combined_yaml,
    report,
)


def unmapped(
    ctx: typer.Context,
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[FILE...]", allow_dash=True, help="Read these event files, and not the store."
        ),
    ] = None,
    as_json: AsJson = False,
    as_yaml: Annotated[bool, typer.Option("--yaml", help="Print only the YAML.")] = False,
) -> None:
    """List the namespaces that no rule or data source covers, and draft YAML for them.

    It also lists those whose names break OpenLineage's rules or do not fit their technology.

    Example: lineage-mapping unmapped --yaml
    """
    config = config_of(ctx)
    with Watcher() as watcher:
        assets = _in_files(config, files, watcher) if files else _in_store(ctx)
    rows = report(Mapper(config), assets)
    if as_json:
        print_json(rows)
    elif as_yaml:
        print(printable(combined_yaml(rows)), end="")
    elif rows:
        _print(rows)
    else:
        notice("Everything is mapped." if assets else "There are no events yet.")
    watcher.exit_if_any_problem()


def _in_store(ctx: typer.Context) -> list[Asset]:
    from airflow_lineage_mapping.cli.store_options import open_store
    from airflow_lineage_mapping.store.read.listings import original_names

    with open_store(ctx) as store, store.read() as connection:
        return list(original_names(connection))


def _in_files(config: Config, files: list[Path], watcher: Watcher) -> list[Asset]:
    """What would be stored: enrichment finds datasets that an event does not list."""
    from airflow_lineage_mapping.pipeline.stages import Pipeline

    require_paths(files)
    pipeline = Pipeline(config)
    memory = pipeline.new_memory()
    read = Reader(watcher.report, watcher.progress).events(files)
    events = filter(None, (pipeline.process(event, memory) for event, _ in read))
    seen = Counter(asset for event in events for asset in dict.fromkeys(assets_in(event)))
    return [(*asset[:3], count, asset[3]) for asset, count in seen.items()]


def _print(rows: list[Unmapped]) -> None:
    print_table(
        ("SCOPE", "NAMESPACE", "TECHNOLOGY", "NAMES", "SEEN", "PROBLEM", "EXAMPLE"),
        (
            (
                row.scope,
                row.namespace,
                row.technology,
                row.names,
                row.count,
                ", ".join(row.reasons),
                row.example,
            )
            for row in rows
        ),
    )
    if advice := [f"{row.namespace}: {row.advice}" for row in rows if row.advice]:
        print("", *map(printable, advice), sep="\n")
    if suggestion := combined_yaml(rows):
        print("\n# For lineage.yaml. Where it has one of these keys, add the lines under that.")
        print(printable(suggestion), end="")
