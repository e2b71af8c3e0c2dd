"""``sql``: show the lineage of a SQL file. It needs no configuration and no store."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
import yaml

from airflow_lineage_mapping.cli.output import AsJson, notice, print_json, print_table
from airflow_lineage_mapping.problems import Problem, UserError
from airflow_lineage_mapping.sql import DIALECTS, Lineage, SqlProblem, analyze, dialect_for
from airflow_lineage_mapping.sql.limits import MAX_SCRIPT_CHARS
from airflow_lineage_mapping.sql.templates import without_jinja

_SCHEMA_FORM = 'Map each table to its columns, as in {"public.orders": ["id", "amount"]}.'


def _dialect(name: str) -> str:
    if dialect := dialect_for(name):
        return dialect
    raise typer.BadParameter(f"{name!r} is not known. Use one of {', '.join(DIALECTS)}.")


def sql(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", allow_dash=True, help="- reads standard input.")
    ],
    dialect: Annotated[
        str | None,
        typer.Option(
            "--dialect",
            "-d",
            parser=_dialect,
            metavar="NAME",
            help=f"{', '.join(DIALECTS)}. Default: standard SQL.",
        ),
    ] = None,
    database: Annotated[
        str | None,
        typer.Option("--default-database", "--database", help="Completes the names of tables."),
    ] = None,
    schema: Annotated[
        str | None,
        typer.Option("--default-schema", "--schema", help="Completes the names of tables."),
    ] = None,
    schemas: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="Tables' columns, in JSON or YAML or as a .sql file of DDL. Repeatable.",
        ),
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="TABLE", help="The table that a bare SELECT fills.")
    ] = None,
    variables: Annotated[
        list[str] | None,
        typer.Option("--var", metavar="NAME=TEXT", help="The text of {{ NAME }}. Repeatable."),
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(help="The files' encoding. Default: UTF-8, UTF-16 or UTF-32.")
    ] = None,
    tables: Annotated[bool, typer.Option("--tables", help="List tables, not columns.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show the lineage of a SQL file."""
    trace = partial(analyze, dialect=dialect, default_database=database, default_schema=schema)
    columns: dict[str, list[str]] = {}
    procedures: dict[str, str] = {}
    for path in schemas or ():
        if path.suffix.lower() in (".sql", ".ddl"):
            made = trace(_read(path, encoding), schemas=columns)
            _report(path, made.problems)
            columns |= {name: found for name, found in made.schema_changes.items() if found}
            procedures |= {name: text for name, text in made.procedures.items() if text}
        else:
            columns |= _listed_columns(path, _read(path, encoding))

    text, doubts = without_jinja(_read(file, encoding), _values(variables or ()))
    trace = partial(trace, text, schemas=columns, procedures=procedures)
    result = trace(default_target=target)
    if not result.outputs:
        result = trace(default_target="result")
    _show(result, only_tables=tables, as_json=as_json)
    _report(file, doubts)
    _report(file, result.problems)
    _advise(result, dialect=dialect, has_jinja="{{" in text)
    if doubts or any(problem.kind != "columns" for problem in result.problems):
        raise typer.Exit(1)


def _read(path: Path, encoding: str | None) -> str:
    try:
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
            content = file.read(MAX_SCRIPT_CHARS + 1)
        if len(content) <= MAX_SCRIPT_CHARS:
            return content.decode(encoding or json.detect_encoding(content))
        problem = Problem(f"It has more than {MAX_SCRIPT_CHARS:,} bytes.", "Split it.", str(path))
    except OSError as error:
        fix = "Check the path, or give - to read standard input."
        problem = Problem(f"{error.strerror}.", fix, str(path))
    except LookupError:
        problem = Problem(f"The encoding {encoding} is not known.", "Give one such as cp1252.")
    except UnicodeDecodeError as error:
        fix = "Save it as UTF-8, or name its encoding, as in --encoding cp1252."
        line = error.object.count(b"\n", 0, error.start) + 1
        problem = Problem(f"This is not {error.encoding.upper()} text.", fix, str(path), line)
    raise UserError(problem)


def _listed_columns(path: Path, text: str) -> dict[str, list[str]]:
    try:
        # With BaseLoader, columns named "on" or "2027" stay text.
        is_json = path.suffix.lower() == ".json"
        listed = json.loads(text) if is_json else yaml.load(text, yaml.BaseLoader)
    except (json.JSONDecodeError, yaml.YAMLError, RecursionError) as error:
        cause = " ".join(str(error).split())
        raise UserError(Problem(f"It cannot be read: {cause}", _SCHEMA_FORM, str(path))) from None
    if not isinstance(listed, dict):
        raise UserError(Problem("It is not a mapping.", _SCHEMA_FORM, str(path)))
    for table, columns in listed.items():
        names = [*columns, *columns.values()] if isinstance(columns, dict) else columns
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            cause = f"The columns of {table} are not a list of names."
            raise UserError(Problem(cause, _SCHEMA_FORM, str(path)))
    return {table: list(columns) for table, columns in listed.items()}


def _values(assignments: Iterable[str]) -> dict[str, str]:
    values = {}
    for assignment in assignments:
        name, equals, values[name] = assignment.partition("=")
        if not equals:
            raise UserError(Problem(f"--var {name} has no value.", f"Write --var {name}=TEXT."))
    return values


def _show(result: Lineage, *, only_tables: bool, as_json: bool) -> None:
    roles = [("input", name, None) for name in result.inputs]
    changes = [("output", name, write.change) for name, write in sorted(result.writes.items())]
    rows = [*roles, *changes]
    if as_json:
        tables = [dict(zip(("role", "name", "change"), row, strict=True)) for row in rows]
        print_json(tables if only_tables else [edge._asdict() for edge in result.edges])
        return
    if rows:
        print_table(("Role", "Table", "Change"), rows)
    if result.edges and not only_tables:
        print()
        print_table(
            ("Target", "Source", "Type", "How", "Expression"),
            (
                (
                    f"{edge.target_table}{f'.{edge.target_column}' if edge.target_column else ''}",
                    f"{edge.source_table}.{edge.source_column}",
                    edge.type,
                    edge.subtype + ", masking" * edge.masking,
                    edge.description,
                )
                for edge in result.edges
            ),
        )


def _report(path: Path, problems: Iterable[SqlProblem]) -> None:
    for problem in problems:
        notice(f"{path}:{problem.line}: {problem.message}")


def _advise(result: Lineage, *, dialect: str | None, has_jinja: bool) -> None:
    kinds = {problem.kind for problem in result.problems}
    if "columns" in kinds:
        notice("  Fix: give the tables' columns with --schemas FILE.")
    if "statement" in kinds and has_jinja:
        notice("  Fix: give each {{ NAME }} its text with --var NAME=TEXT, or render the file.")
    elif "statement" in kinds and not dialect:
        notice("  Fix: name the dialect with --dialect.")
    if not (result.inputs or result.writes or kinds):
        uncalled = ", ".join(name for name, text in result.procedures.items() if text)
        advice = f" Add a CALL of {uncalled} to see its lineage." if uncalled else ""
        notice(f"No table is read or written.{advice}")
