"""Put the effects of migrations and changed DAGs together, and ask what each would break.

A task or view that the same change rewrites is judged by its new SQL. So a pull request that drops
a column and mends its readers is safe.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import msgspec

from airflow_lineage_mapping.event.access import Json
from airflow_lineage_mapping.proposals.changed_dags import compare_dags, missing_columns
from airflow_lineage_mapping.proposals.effects import Effects, TableChange
from airflow_lineage_mapping.proposals.known_tables import Ask, KnownTables, Place, Reading
from airflow_lineage_mapping.proposals.migrations import Migration, add_migrations
from airflow_lineage_mapping.proposals.rendered import RenderedDags
from airflow_lineage_mapping.queries.verdicts import (
    DEFINED_BY_DATABASE,
    AffectedJob,
    Impact,
    judge,
)

_LISTS = ("jobs", "blind_spots", "downstream_jobs", "downstream_blind_spots")


def assess(
    ask: Ask, place: Place, migrations: Sequence[Migration], dags: RenderedDags | None
) -> Json:
    known, effects = KnownTables(ask, place), Effects()
    if dags:
        compare_dags(effects, ask, known, dags)
    if migrations:
        add_migrations(effects, ask, known, migrations)
    if migrations and not dags and not any(one.sql.strip() for one in migrations):
        effects.doubt(migrations[0].name, "It is empty.", "Check the command that wrote it.")
    _drop_dependent_views(effects, ask, known)
    effects.failing += missing_columns(effects)
    whole = Impact(changes=[], jobs=effects.failing, blind_spots=effects.blind_spots)
    whole.rests_on = effects.notes
    for change in dict.fromkeys(effects.changes):
        one = _impact_of(ask, change)
        _judge_by_new_sql(one, change, effects)
        _add(whole, one)
    # A generated column may be dropped together with what it is computed from.
    drops = [change for change in whole.changes if change.action == "drop" and change.column]
    whole.jobs = [job for job in whole.jobs if not any(one.subject == job.name for one in drops)]
    whole.rests_on = list(dict.fromkeys(whole.rests_on))
    whole.downstream = list({_place(row): row for row in reversed(whole.downstream)}.values())[::-1]
    answer: Json = msgspec.to_builtins(whole.conclude())
    return answer


def _impact_of(ask: Ask, change: TableChange) -> Impact:
    asked = {"dataset": change.table.id, "column": change.column, "change": change.action}
    return msgspec.convert(ask("/impact", **asked, unlisted=True), Impact)


def _drop_dependent_views(effects: Effects, ask: Ask, known: KnownTables) -> None:
    """Those that a CASCADE takes, unless the script makes them again."""
    waiting = list(effects.cascades)
    passed: set[str] = set()
    while waiting:
        change = waiting.pop()
        broken = _impact_of(ask, change).jobs
        views = {job.name for job in broken if job.kind in DEFINED_BY_DATABASE} - passed
        passed |= views
        for view in (table for name in sorted(views) for table in known.named(name)):
            waiting.append(TableChange(view, None, "drop", change.origin))
            if view.name not in effects.rewritten:
                effects.changes.append(waiting[-1])


def _judge_by_new_sql(one: Impact, change: TableChange, effects: Effects) -> None:
    def stands(job: AffectedJob, *, breaks: bool) -> bool:
        if job.name == change.origin:
            return False
        if (new := effects.rewritten.get(job.name)) is None or job.name in effects.unclear:
            return True
        # What its old SQL does not explain, such as a trigger's work, may well go on.
        old = new.before
        return bool(breaks and old and not any(_reasons(one, change, old)))

    had_users = bool(one.jobs or one.blind_spots)
    one.jobs = [job for job in one.jobs if stands(job, breaks=True)]
    one.blind_spots = [job for job in one.blind_spots if stands(job, breaks=False)]
    for name, (job, reading, _) in effects.rewritten.items():
        if reading and name != change.origin:
            for jobs, reason in _reasons(one, change, reading):
                jobs.append(msgspec.structs.replace(job, reason=reason))
    if had_users and not (one.jobs or one.blind_spots):
        one.downstream, one.downstream_jobs, one.downstream_blind_spots = [], [], []


def _reasons(
    one: Impact, change: TableChange, reading: Reading
) -> Iterator[tuple[list[AffectedJob], str]]:
    lineage = reading.lineage
    for name, use in lineage.uses.items():
        if any(table.id == change.table.id for table in reading.tables(name)):
            writes = name in lineage.outputs
            if found := judge(use, one.changes[0], writes=writes, sql=reading.sql):
                yield one.jobs if found.is_certain else one.blind_spots, found.reason


def _add(whole: Impact, one: Impact) -> None:
    for part in (*_LISTS, "changes", "downstream", "rests_on"):
        getattr(whole, part).extend(getattr(one, part))
    whole.truncated |= one.truncated


def _place(row: Json) -> tuple[str, str, str | None]:
    return row["namespace"], row["name"], row["column"]
