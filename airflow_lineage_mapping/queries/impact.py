"""What breaks if a table or column changes: breaks, safe, or cannot tell.

A job breaks if it names the column, or takes it by star or position. The answer is safe only if no
job might: none uses the table in a way that we could not read, and none may use tables unseen.
"""

import re
from difflib import get_close_matches
from typing import Annotated

from msgspec import Struct
from sqlalchemy import select

from airflow_lineage_mapping.definitions.record import Column
from airflow_lineage_mapping.event.dataset_id import join_name, split_name
from airflow_lineage_mapping.problems import Problem, UserError
from airflow_lineage_mapping.queries import spellings, usage
from airflow_lineage_mapping.queries.blind_spots import among_users
from airflow_lineage_mapping.queries.context import QueryContext
from airflow_lineage_mapping.queries.coverage import assumptions
from airflow_lineage_mapping.queries.models import DatasetName, Parameter
from airflow_lineage_mapping.queries.usage import Usage, affected, blind
from airflow_lineage_mapping.queries.verdicts import (
    Action,
    AffectedJob,
    Impact,
    KnownTable,
    SchemaChange,
    judge,
)
from airflow_lineage_mapping.store.db import keys
from airflow_lineage_mapping.store.db.statements import Row, fetch
from airflow_lineage_mapping.store.db.tables import IS_CURRENT, datasets, jobs
from airflow_lineage_mapping.store.read import names, walk
from airflow_lineage_mapping.store.read.definitions import definitions_of
from airflow_lineage_mapping.store.read.records import JOB_HEADS, load_datasets
from airflow_lineage_mapping.store.read.viewer import EVERYONE

_Change = Annotated[
    Action,
    Parameter("`require` is NOT NULL without a default. `extend` and `reorder` take no column."),
]
_Unlisted = Annotated[bool, Parameter("Answer even if the table is known to lack the column.")]


class Tables(Struct):
    tables: list[KnownTable]


class Callers(Struct):
    jobs: list[AffectedJob]


class Namespaces(Struct):
    namespaces: list[str]


def impact(
    context: QueryContext,
    dataset: DatasetName,
    column: str | None = None,
    change: _Change = "drop",
    namespace: str | None = None,
    limit: Annotated[int, Parameter("Most rows downstream.", ge=1, le=100_000)] = 10_000,
    unlisted: _Unlisted = False,
) -> Impact:
    """Which jobs break if a table or column changes, which might, and what lies downstream."""
    table, column = _subject(context, dataset, column, namespace)
    users, known, every = context.once(_about, table["key"])
    if not users and context.is_former(table):
        cause = (
            f'The mapping rules exclude or rename "{dataset}", so its jobs are not under that name.'
        )
        raise names.NotFoundError(
            Problem(cause, 'see what it becomes, with "lineage-mapping explain".')
        )
    is_checked = not unlisted and change != "require"
    column = column and _spelling(table, column, known, is_complete=is_checked and bool(every))
    first = every[0].name if every else None
    asked = SchemaChange(table["namespace"], table["name"], column, change, first)
    answer = Impact(changes=[asked], jobs=[], blind_spots=[], rests_on=[*context.once(assumptions)])
    for user in users:
        _judge(context, user, asked, answer)
    for other, user in context.once(_users_of_other_spellings, table["key"]):
        if judge(user.use, asked, writes=user.writes, sql=user.job["details"].sql):
            reason = spellings.doubt(other, asked.name)
            answer.blind_spots.append(affected(context, user.job, reason, spellings.ONE_NAME))
    # A new column harms few jobs. To doubt it for every pod would teach people not to listen.
    hiders = usage.hiders(context, [table["namespace"]])
    if change != "extend":
        answer.blind_spots += hiders
    elif hiders:
        said = f"Jobs whose tables are unknown, and that we take to use no star: {len(hiders):,}."
        answer.rests_on.insert(0, said)
    if change != "require" and (column or asked.takes_the_table):
        if column and column not in known:
            _doubt_the_name(asked, known, answer)
        _follow(context, (table["key"], column), limit, answer)
    return answer.conclude()


def _subject(
    context: QueryContext, dataset: str, column: str | None, namespace: str | None
) -> tuple[Row, str | None]:
    if column is not None and not column.strip():
        raise UserError(Problem("The column's name is empty.", "name it, or leave it out."))
    return names.find_table_and_column(*context.scope, dataset, column, namespace)


def _about(context: QueryContext, key: int) -> tuple[list[Usage], list[str], tuple[Column, ...]]:
    """A table's users, the columns that are known, and all its columns if those are."""
    table, users = load_datasets(context.connection, [key])[key], usage.usages(context, [key])
    usage.infer_uses(context, users)
    return users, _known_columns(context, table, users), _complete_columns(context, table)


def _users_of_other_spellings(context: QueryContext, key: int) -> list[tuple[Row, Usage]]:
    table = load_datasets(context.connection, [key])[key]
    others = {row["key"]: row for row in spellings.of_table(context.connection, table)}
    users = usage.usages(context, others) if others else []
    usage.infer_uses(context, users)
    return [(others[user.dataset_key], user) for user in users]


def _known_columns(context: QueryContext, table: Row, users: list[Usage]) -> list[str]:
    listed = [column.name for column in names.columns_of(*context.scope, [table])[table["key"]]]
    seen = (one.use for one in users if usage.may_see(context, one.job))
    return list(dict.fromkeys([*listed, *(name for use in seen if use for name in use.named)]))


def _spelling(table: Row, column: str, known: list[str], *, is_complete: bool) -> str:
    """A table whose columns are not all known may well have this one."""
    try:
        return names.column_among(table, known, column)
    except names.NotFoundError:
        if is_complete:
            raise
        return column


def _doubt_the_name(asked: SchemaChange, known: list[str], answer: Impact) -> None:
    reason = f'No task or scan has shown a column "{asked.column}" in {asked.name}.'
    near = get_close_matches(str(asked.column).lower(), list(map(str.lower, known)), 1, 0.8)
    if near:
        fix = f'If you did not mean "{near[0]}", scan the database.'
        answer.blind_spots.append(AffectedJob(name=asked.name, reason=reason, fix=fix))
    else:
        answer.rests_on.insert(0, f"{reason} Check its spelling.")


def _judge(context: QueryContext, user: Usage, asked: SchemaChange, answer: Impact) -> None:
    job = user.job
    if asked.spares(job["kind"], job["name"]):
        return
    if found := judge(user.use, asked, writes=user.writes, sql=job["details"].sql):
        if found.is_certain:
            answer.jobs.append(affected(context, job, found.reason))
        else:
            answer.blind_spots.append(blind(context, job, found.reason))


def _follow(context: QueryContext, start: walk.Node, limit: int, answer: Impact) -> None:
    done = walk.walk(*context.scope, [start], "downstream", indirect=True, limit=limit)
    answer.downstream, answer.truncated = walk.rows_of(context.connection, done), done.truncated
    edges = done.edges
    # The verdict must not depend on who asks, or on the limit.
    if context.viewer.restricted or done.truncated:
        near = walk.walk(
            context.connection, EVERYONE, [start], "downstream", depth=1, indirect=True
        )
        edges = [*edges, *near.edges]
    first = {edge["job_key"] for edge in edges if walk.end_of(edge, "source") == start}
    named = {job.id for job in answer.jobs}
    for key, job in usage.load_jobs(context, {edge["job_key"] for edge in edges}).items():
        if answer.changes[0].spares(job["kind"], job["name"]):
            continue
        if key not in first:
            answer.downstream_jobs.append(affected(context, job, usage.BUILDS_ON_IT))
        elif keys.public_id(key) not in named:
            answer.jobs.append(affected(context, job, f"It reads {answer.changes[0].subject}."))
    further = [node for node in done.depths if node != start]
    columns = usage.columns_by_table(done.depths)
    readers = usage.usages(context, columns, writes=False)
    taking = usage.taking(further, readers)
    answer.downstream_jobs += (affected(context, job, usage.BUILDS_ON_IT) for job in taking)
    answer.downstream_blind_spots = among_users(context, columns, readers)


def tables(context: QueryContext, name: str, namespace: str | None = None) -> Tables:
    """The known tables that a name in SQL may stand for, with their columns."""
    parts = split_name(name)
    asked = [(name, namespace)]
    if namespace:
        place, mapped = context.mapper.resolve("dataset", namespace, name).identity
        asked.insert(0, (mapped, place))
    found = next(filter(None, (_ending_in(context, *one) for one in asked)), [])
    # Some producers leave out the database, which the SQL may name.
    if not found and len(parts) == 3:
        shorter = join_name(parts[1:])
        found = [
            r for r in _ending_in(context, shorter, namespace) if len(r["name"]) == len(shorter)
        ]
    return Tables([_known_table(context, row) for row in found])


def _ending_in(context: QueryContext, name: str, namespace: str | None) -> list[Row]:
    found = names.datasets_ending_in(*context.scope, name)
    return [row for row in found if namespace in (None, row["namespace"])]


def _known_table(context: QueryContext, row: Row) -> KnownTable:
    every = _complete_columns(context, row)
    columns = [one.name for one in every] or _known_columns(
        context, row, usage.usages(context, [row["key"]])
    )
    id_, types = keys.public_id(row["key"]), tuple(one.type for one in every)
    return KnownTable(id_, row["namespace"], row["name"], tuple(columns), bool(every), types)


def _complete_columns(context: QueryContext, table: Row) -> tuple[Column, ...]:
    found = definitions_of(context.connection, [table]).get(table["key"])
    return found.columns if found and found.complete else ()


def callers(context: QueryContext, routine: Annotated[str, Parameter(max_length=1000)]) -> Callers:
    """The jobs that are known to call a routine of this name, in whichever schema."""
    name = re.escape(split_name(routine or "?")[-1])
    call = re.compile(
        rf"\b(?:CALL|EXEC|EXECUTE)\s+(?:\S+\.)?\W?{name}\b|\b{name}\W?\s*\(", re.IGNORECASE
    )

    def calls(job: Row) -> bool:
        used = (f"{used}(" for used in job["details"].definitions)
        return any(map(call.search, (job["details"].sql or "", *used)))

    query = JOB_HEADS.add_columns(jobs.c.details).where(IS_CURRENT)
    found = filter(calls, fetch(context.connection, query))
    return Callers([affected(context, job, f"It calls {routine}.") for job in found])


def namespaces(context: QueryContext) -> Namespaces:
    """The namespaces that hold datasets."""
    query = select(datasets.c.namespace).distinct()
    if context.viewer.restricted:
        query = query.where(context.viewer.lists_dataset(datasets.c.key))
    return Namespaces(sorted(context.connection.scalars(query)))
