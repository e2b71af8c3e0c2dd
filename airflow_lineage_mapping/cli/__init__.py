"""The ``lineage-mapping`` command. A command's module is imported only when it is used."""

from __future__ import annotations

import ast
import atexit
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from airflow_lineage_mapping import __version__
from airflow_lineage_mapping.problems import UserError

# Command: the module and function that define it, and its heading in --help.
COMMANDS = {
    "impact": ("impact:impact", "Check a change"),
    "coverage": ("coverage:coverage", "Check a change"),
    "unused": ("coverage:unused", "Check a change"),
    "tagged": ("coverage:tagged", "Check a change"),
    "serve": ("serve:serve", "Explore lineage"),
    "upstream": ("graph:upstream", "Explore lineage"),
    "downstream": ("graph:downstream", "Explore lineage"),
    "changes": ("changes:changes", "Explore lineage"),
    "runs": ("runs:runs", "Explore lineage"),
    "events": ("events:events", "Explore lineage"),
    "export": ("export:export", "Explore lineage"),
    "mcp": ("mcp:mcp", "Explore lineage"),
    "scan": ("scan:scan", "Add or remove lineage"),
    "import": ("importing:import_files", "Add or remove lineage"),
    "definitions": ("definitions:definitions", "Add or remove lineage"),
    "forget": ("forget:forget", "Add or remove lineage"),
    "check": ("rules:check", "Try out rules and SQL"),
    "explain": ("rules:explain", "Try out rules and SQL"),
    "unmapped": ("unmapped:unmapped", "Try out rules and SQL"),
    "enrich": ("enrich:enrich", "Try out rules and SQL"),
    "sql": ("sql:sql", "Try out rules and SQL"),
    "status": ("status:status", "Deliver events"),
    "drain": ("relay:drain", "Deliver events"),
    "replay": ("replay:replay", "Deliver events"),
    "relay": ("relay:relay", "Deliver events"),
}


class _LazyCommands(TyperGroup):
    _is_listing = False

    def format_help(self, ctx: Any, formatter: Any) -> None:
        self._is_listing = True
        try:
            super().format_help(ctx, formatter)
        finally:
            self._is_listing = False

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Take ``--config`` after the command too."""
        for at, word in enumerate(args):
            if word.partition("=")[0] == "--config":
                end = at + (1 if "=" in word else 2)
                if end <= len(args):
                    args = [*args[at:end], *args[:at], *args[end:]]
                break
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        target, heading = COMMANDS[cmd_name]
        module, function = target.split(":")
        if self._is_listing:
            return TyperCommand(
                cmd_name, help=_docstring(module, function), rich_help_panel=heading
            )
        single = typer.Typer(add_completion=False)
        single.command(cmd_name, rich_help_panel=heading)(
            getattr(import_module(f"{__name__}.{module}"), function)
        )
        return typer.main.get_command(single)


def _docstring(module: str, function: str) -> str | None:
    """Read from the source, since importing every command takes most of a second."""
    for node in ast.parse(Path(__file__).with_name(f"{module}.py").read_bytes()).body:
        match node:
            case ast.FunctionDef(name=name) if name == function:
                return ast.get_docstring(node)
            # A command that a factory makes is given its help text last.
            case ast.Assign([ast.Name(name)], ast.Call(args=[*_, text])) if name == function:
                return str(ast.literal_eval(text))
    return None


app = typer.Typer(
    cls=_LazyCommands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def _options(
    ctx: typer.Context,
    config: Annotated[
        Path | None,
        typer.Option(help="Use this lineage.yaml, and not the one that Airflow names."),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Follow columns through Airflow's tasks, and learn what a change would break.

    To see the graph in a browser, run lineage-mapping serve. Every command takes --help.

    Example: lineage-mapping impact raw.orders --column legacy_code
    """
    ctx.obj = config


def main(args: Sequence[str] | None = None, prog_name: str = "lineage-mapping") -> None:
    # Imports and events make many objects and few cycles: collecting often only costs time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # To find plugins, which watch applications' models, it would read every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    try:
        app(args=args, prog_name=prog_name)
    except UserError as error:
        from airflow_lineage_mapping.cli.output import notice

        notice(str(error))
        sys.exit(2)
