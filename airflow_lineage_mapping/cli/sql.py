"""``sql``: show the lineage of SQL files. It uses the store's definitions, but needs no store."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
import yaml

from airflow_lineage_mapping.cli.output import AsJson, notice, print_json, print_table, printable
from airflow_lineage_mapping.cli.reading import Encoding
from airflow_lineage_mapping.cli.sql_store import KnownDatabase, known_databases
from airflow_lineage_mapping.event.access import Json
from airflow_lineage_mapping.event.dataset_id import join_name, split_name
from airflow_lineage_mapping.ingest.files.sources import DEFAULT_ENCODING, Sources
from airflow_lineage_mapping.problems import Problem, UserError, refuse
from airflow_lineage_mapping.sql import DIALECTS, Lineage, SqlProblem, analyze, dialect_for
from airflow_lineage_mapping.sql.limits import MAX_SCRIPT_CHARS
from airflow_lineage_mapping.sql.templates import without_jinja

_SCHEMA_FORM = 'Map each table to its columns, as in {"public.orders": ["id", "amount"]}.'


def _dialect(name: str) -> str:
    if dialect := dialect_for(name):
        return dialect
    raise typer.BadParameter(f"{name!r} is not known. Use one of {', '.join(DIALECTS)}.")


def sql(
    ctx: typer.Context,
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            allow_dash=True,
            help="Read this file or folder. Give - for standard input.",
        ),
    ],
    dialect: Annotated[
        str | None,
        typer.Option(
            "--dialect",
            "-d",
            parser=_dialect,
            metavar="NAME",
            help=f"Read the SQL as one of {', '.join(DIALECTS)}. The default is standard SQL.",
        ),
    ] = None,
    database: Annotated[
        str | None,
        typer.Option(
            "--default-database", "--database", help="Take the SQL to run in this database."
        ),
    ] = None,
    schema: Annotated[
        str | None,
        typer.Option("--default-schema", "--schema", help="Take the SQL to run in this schema."),
    ] = None,
    schemas: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="Take tables' columns from this JSON, YAML or .sql file. It can be repeated.",
        ),
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="TABLE", help="Name the table that a bare SELECT fills.")
    ] = None,
    variables: Annotated[
        list[str] | None,
        typer.Option(
            "--var",
            metavar="NAME=TEXT",
            help="Put TEXT in the place of {{ NAME }}. It can be repeated.",
        ),
    ] = None,
    namespace: Annotated[
        str | None, typer.Option(help="Use this server's stored definitions.")
    ] = None,
    encoding: Encoding = DEFAULT_ENCODING,
    tables: Annotated[bool, typer.Option("--tables", help="List tables, not columns.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show the lineage of a SQL file, or of each in a folder.

    Example: lineage-mapping sql dags/sql --dialect postgres
    """
    values, rows, failed = _values(variables or ()), [], False
    with known_databases(ctx, namespace, dialect, database) as databases:
        tracer = _Tracer(dialect or dialect_for(namespace), database, schema, target, databases)
        for path in schemas or ():
            tracer.learn(path, _read(path, encoding))
        for path, script in _scripts(file, encoding):
            text, doubts = without_jinja(script, values)
            result, known = tracer.trace(text)
            if as_json:
                named = {"file": str(path)} if file.is_dir() else {}
                rows += [named | row for row in _rows(result, only_tables=tables)]
            else:
                if file.is_dir():
                    typer.secho(f"\n{printable(path)}", bold=True)
                _show(result, only_tables=tables)
            _report(path, [*doubts, *result.problems])
            _advise(result, dialect=known.dialect if known else dialect, has_jinja="{{" in text)
            failed |= bool(doubts) or any(p.kind != "columns" for p in result.problems)
            failed |= _report_missing(path, result, known)
    if as_json:
        print_json(rows)
    if failed:
        raise typer.Exit(1)


@dataclass
class _Tracer:
    dialect: str | None
    database: str | None
    schema: str | None
    target: str | None
    databases: list[KnownDatabase]
    columns: dict[str, list[str]] = field(default_factory=dict)
    procedures: dict[str, str] = field(default_factory=dict)

    def learn(self, path: Path, text: str) -> None:
        if path.suffix.lower() not in (".sql", ".ddl"):
            self.columns |= _listed_columns(path, text)
            return
        made = self._analyze(text, None, None)
        _report(path, made.problems)
        self.columns |= {name: found for name, found in made.schema_changes.items() if found}
        self.procedures |= {name: text for name, text in made.procedures.items() if text}

    def trace(self, text: str) -> tuple[Lineage, KnownDatabase | None]:
        tried = [replace(known, found=set()) for known in self.databases]
        traced = [(self._trace(text, known), known) for known in tried]
        fitting = [(result, known) for result, known in traced if known.found]
        # A script that names its tables in full reads the same from any database of a server.
        if fitting and all(result == fitting[0][0] for result, _ in fitting):
            return fitting[0]
        if fitting:
            places = ", ".join(f"{known.id.namespace} {known.id.name}" for _, known in fitting)
            notice(f"Several databases have such tables, so none is used: {places}.")
            notice("  Fix: choose one with --namespace and --database.")
        return self._trace(text, None), None

    def _trace(self, text: str, known: KnownDatabase | None) -> Lineage:
        result = self._analyze(text, self.target, known)
        return result if result.outputs else self._analyze(text, "result", known)

    def _analyze(self, text: str, target: str | None, known: KnownDatabase | None) -> Lineage:
        run = partial(analyze, text, default_schema=self.schema, default_target=target)
        run = partial(run, procedures=self.procedures)
        if known is None:
            return run(dialect=self.dialect, default_database=self.database, schemas=self.columns)
        return run(
            dialect=known.dialect,
            default_database=known.id.name,
            search_path=() if self.schema else known.search_path,
            schemas=lambda name: self._given(name) or known.columns(name),
            objects=known.objects,
        )

    def _given(self, name: str) -> list[str] | None:
        """What ``--schemas`` says wins, and it may leave out the first parts of a name."""
        parts = split_name(name)
        endings = (join_name(parts[start:]) for start in range(len(parts)))
        return next(filter(None, map(self.columns.get, endings)), None)


def _scripts(path: Path, encoding: str) -> Iterator[tuple[Path, str]]:
    files = [path]
    if path.is_dir():
        files = sorted(f for f in path.rglob("*") if f.suffix.lower() == ".sql" and f.is_file())
    if not files:
        refuse(Problem("There is no .sql file in this folder.", "name another.", str(path)))
    return ((file, _read(file, encoding)) for file in files)


def _read(path: Path, encoding: str) -> str:
    sources = Sources(path, refuse, encoding)
    return "".join(source.read_text(MAX_SCRIPT_CHARS) for source in sources)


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


def _roles(result: Lineage) -> list[tuple[str, str, str | None]]:
    changes = [("output", name, write.change) for name, write in sorted(result.writes.items())]
    return [*(("input", name, None) for name in result.inputs), *changes]


def _rows(result: Lineage, *, only_tables: bool) -> list[Json]:
    if only_tables:
        return [dict(zip(("role", "name", "change"), row, strict=True)) for row in _roles(result)]
    return [edge._asdict() for edge in result.edges]


def _show(result: Lineage, *, only_tables: bool) -> None:
    if rows := _roles(result):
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


def _report_missing(path: Path, result: Lineage, known: KnownDatabase | None) -> bool:
    """Say whether the store's definitions show that a statement would fail."""
    for one in result.missing:
        notice(f"{path}:{one.line}: There is no column {one.column} in {' or '.join(one.tables)}.")
    if result.missing and known:
        notice('  Fix: correct the name. If the column is new, run "lineage-mapping scan" again.')
    return bool(result.missing and known)


def _advise(result: Lineage, *, dialect: str | None, has_jinja: bool) -> None:
    kinds = {problem.kind for problem in result.problems}
    if "columns" in kinds and not result.missing:
        notice("  Fix: scan the database, or give the tables' columns with --schemas FILE.")
    if "statement" in kinds and has_jinja:
        notice("  Fix: give each {{ NAME }} its text with --var NAME=TEXT, or render the file.")
    elif "statement" in kinds and not dialect:
        notice("  Fix: name the dialect with --dialect.")
    if not (result.inputs or result.writes or kinds):
        uncalled = ", ".join(name for name, text in result.procedures.items() if text)
        advice = f" Add a CALL of {uncalled} to see its lineage." if uncalled else ""
        notice(f"No table is read or written.{advice}")
