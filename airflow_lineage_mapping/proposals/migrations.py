"""Migrations, read together as the one script that a deployment would run."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from airflow_lineage_mapping.event.dataset_id import split_name
from airflow_lineage_mapping.event.vocabulary import BETWEEN_SCRIPTS
from airflow_lineage_mapping.ingest.files.sources import Sources
from airflow_lineage_mapping.problems import Problem, refuse
from airflow_lineage_mapping.proposals.effects import Effects, Rewritten
from airflow_lineage_mapping.proposals.known_tables import Ask, KnownTables
from airflow_lineage_mapping.queries.verdicts import AffectedJob, KnownTable, without_comments

MAX_CHARACTERS = 10 * 1024**2
# Of dbmate, goose, sql-migrate, node-pg-migrate, Play and MyBatis.
_MARK = r"^(?:--|#)[ -]*(?:(?:migrate:|\+goose +|\+migrate +){0}\b|!{0}s\b|{0} migration\W*$)"
_ROLLBACK = re.compile(
    rf"(?:{_MARK.format('down')}|^--[ -]*//@undo\b).*?(?={_MARK.format('up')}|\Z)",
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)
# The way back as a file of its own: 001.down.sql, down.sql, and Flyway's U1__name.sql.
_ROLLBACK_FILE = re.compile(r"(?:(?:^|[/.])down|(?:^|/)U[\d._]+__[^/]*)\.sql$")
_VERSION = re.compile(r"V?\d+(?:[._]\d+)*")
_AS_SQL = "give its SQL, from `alembic upgrade FROM:TO --sql` or `manage.py sqlmigrate APP NAME`."


class Migration(NamedTuple):
    name: str
    sql: str


def read_migrations(paths: Iterable[Path], encoding: str) -> list[Migration]:
    """Files, and the ``.sql`` files of folders. The way back is read only if it is all there is."""

    migrations = []
    for path in paths:
        if path.suffix == ".py":
            refuse(Problem("This migration is Python.", _AS_SQL, str(path)))
        found = [
            Migration(source.name, source.read_text(MAX_CHARACTERS))
            for source in Sources(path, refuse, encoding)
            if source.named or source.suffix == ".sql"
        ]
        if not found:
            refuse(Problem("There is no SQL here.", "give .sql files or their folder.", str(path)))
        migrations += found
    names = {one.name for one in migrations}
    forward = [one for one in migrations if not _is_rollback(one.name, names)] or migrations
    # A shell puts V10 before V9.
    return sorted(forward, key=_version) if all(map(_version, forward)) else forward


def _is_rollback(name: str, names: set[str]) -> bool:
    """``7_tear_down.sql`` is a migration like any other, unless ``7_tear_up.sql`` is there too."""
    stem = re.sub(r"[._](?:down|rollback|undo)\.sql$", "", name)
    has_twin = stem != name and not names.isdisjoint((f"{stem}_up.sql", f"{stem}.sql"))
    return has_twin or bool(_ROLLBACK_FILE.search(name))


def _version(migration: Migration) -> list[int]:
    found = _VERSION.match(Path(migration.name).name)
    return [int(number) for number in re.findall(r"\d+", found[0])] if found else []


def add_migrations(
    effects: Effects, ask: Ask, known: KnownTables, migrations: Sequence[Migration]
) -> None:
    texts = [_without_rollback(one.sql) + BETWEEN_SCRIPTS for one in migrations]
    ends = list(accumulate(text.count("\n") for text in texts))
    reading = known.read("".join(texts))
    origin = migrations[0].name if len(migrations) == 1 else "the migrations"
    effects.add_ddl(origin, reading)
    for line, reason, fix in reading.doubts("Check this statement by hand, or give --dialect."):
        number = min(bisect_left(ends, line), len(ends) - 1)
        own_line = line - (ends[number - 1] if number else 0)
        effects.doubt(f"{migrations[number].name}:{own_line}", reason, fix)
    for found in reading.lineage.objects:
        is_view = found.kind in ("view", "materialized_view")
        is_made = is_view and split_name(found.name)[-1].lower() not in reading.screening.kept
        tables = reading.tables(found.name) if is_made or found.dropped else []
        for table in tables:
            body = known.read(found.body) if found.body and not found.dropped else None
            if len(tables) == 1:  # Of several, any may stay as it is.
                job = AffectedJob(name=table.name, reason="", kind="VIEW")
                effects.rewritten[table.name] = Rewritten(job, body)
            if found.kind == "view" and body:
                _doubt_writers(effects, ask, table)
    for routine, is_gone in reading.screening.routines.items():
        _add_routine(effects, ask, origin, routine, is_gone=is_gone)
    effects.notes.append("Constraints, indexes, triggers and privileges are not checked.")


def _doubt_writers(effects: Effects, ask: Ask, view: KnownTable) -> None:
    for job in ask(f"/assets/{view.id}")["writers"]:
        if job["kind"] == "TASK":
            reason = f"It writes {view.name}, which the migration makes a view."
            said = {"reason": reason, "fix": "Check that it can write to the view."}
            effects.blind_spots.append(
                msgspec.convert(ask(f"/jobs/{job['id']}") | said, AffectedJob)
            )


def _add_routine(effects: Effects, ask: Ask, origin: str, routine: str, *, is_gone: bool) -> None:
    callers = msgspec.convert(ask("/callers", routine=routine)["jobs"], list[AffectedJob])
    if is_gone and not callers:
        reason = f"It drops or renames the routine {routine}, whose callers are not known."
        effects.doubt(origin, reason, "Search the DAGs for its name.")
    own = split_name(routine)[-1].lower()
    for job in callers:
        new = effects.rewritten.get(job.name)
        if new and not (new.reading and own in new.reading.sql.lower()):
            continue
        if is_gone:
            effects.failing.append(job)
        else:
            fix = "Compare the routine's parameters and what it writes by hand."
            effects.blind_spots.append(replace(job, reason=f"{job.reason} That changes.", fix=fix))


def _without_rollback(sql: str) -> str:
    """Some tools keep the way back in the same file, under a comment. Line numbers stay.

    If no statement is left, the comment was only a heading.
    """
    forward = _ROLLBACK.sub(lambda found: "\n" * found[0].count("\n"), sql)
    return forward if without_comments(forward).strip() else sql
