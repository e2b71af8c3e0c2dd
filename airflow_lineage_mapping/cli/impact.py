"""``impact``: what breaks if a table or column changes. Its exit code is the verdict."""

from __future__ import annotations

import enum
from pathlib import Path
from typing import Annotated

import typer

from airflow_lineage_mapping.cli.asking import Hub, client_of
from airflow_lineage_mapping.cli.output import print_json, printable
from airflow_lineage_mapping.cli.reading import Encoding
from airflow_lineage_mapping.export.impact_report import as_markdown, as_text
from airflow_lineage_mapping.problems import Problem, UserError

EXIT_CODES = {"safe": 0, "breaks": 1, "unknown": 3}


class Change(enum.StrEnum):
    DROP = "drop"
    RENAME = "rename"
    RETYPE = "retype"


def _option(text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(help=text)
    return option


def impact(
    ctx: typer.Context,
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]", help="Name a table, or a column as table.column."),
    ] = None,
    column: Annotated[str | None, _option("Ask about this column alone.")] = None,
    change: Annotated[Change, _option("Say what is done to it.")] = Change.DROP,
    sql: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE...", help="Check these migrations, or a folder of them."),
    ] = None,
    dags: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Compare the SQL of these DAGs with what last ran."),
    ] = None,
    namespace: Annotated[str | None, _option("Look only in this namespace.")] = None,
    database: Annotated[str | None, _option("Take the SQL to run in this database.")] = None,
    schema: Annotated[str | None, _option("Take the SQL to run in this schema.")] = None,
    dialect: Annotated[str | None, _option("Read the SQL in this dialect.")] = None,
    encoding: Encoding = "utf-8-sig",
    hub: Hub = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Write for a pull request.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object.")] = False,
) -> None:
    """Show what breaks if a table or column is dropped, and whom to tell.

    It exits with 0 for safe, 1 for breaks, and 3 if it cannot tell.

    Example: lineage-mapping impact raw.orders --column legacy_code

    Example: lineage-mapping impact --sql migrations/*.sql --dags dags --markdown
    """
    names = names or []
    is_proposal = bool(sql or dags)
    if (column or (names and not sql)) if is_proposal else len(names) != 1:
        fix = "give one NAME with or without --column, or else --sql and --dags."
        raise UserError(Problem("It is not clear what is to change.", fix))
    if not is_proposal and (database or schema or dialect):
        cause = "--database, --schema and --dialect are for --sql and --dags."
        raise UserError(Problem(cause, "put the database or the schema in the name."))
    with client_of(ctx, hub) as client:
        if is_proposal:
            # A shell gives `--sql *.sql` as one option and many arguments.
            files = [*(sql or ()), *names]
            place = {"namespace": namespace, "database": database, "schema": schema}
            answer = client.impact_of_changes(
                files, dags, dialect=dialect, encoding=encoding, **place
            )
        else:
            answer = client.impact(names[0], column, change.value, namespace)
    if as_json:
        print_json(answer)
    else:
        print(printable(as_markdown(answer) if markdown else as_text(answer)))
    raise typer.Exit(EXIT_CODES[answer["verdict"]])
