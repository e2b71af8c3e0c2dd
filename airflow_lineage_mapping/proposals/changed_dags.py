"""Compare the SQL of a folder's tasks with what each ran last.

A task that no longer writes a table or a column takes it away from its readers, as a drop would.
The folder may hold just the changed files. Only if it holds most DAGs may the others be deleted.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from glob import escape

from msgspec.structs import replace

from airflow_lineage_mapping.event.access import Json
from airflow_lineage_mapping.event.vocabulary import BETWEEN_SCRIPTS
from airflow_lineage_mapping.proposals.effects import Effects, Rewritten, TableChange
from airflow_lineage_mapping.proposals.known_tables import Ask, KnownTables, Reading
from airflow_lineage_mapping.proposals.rendered import (
    PLACEHOLDER,
    RenderedDags,
    RenderedTask,
)
from airflow_lineage_mapping.queries.verdicts import AffectedJob, KnownTable

_JOB_FIELDS = ("name", "owners", "id", "namespace", "kind", "dag_id", "task_id")
_TOKEN = re.compile(r"--[^\n]*|/\*.*?\*/|('[^']*'|[\w\0]+|[^\s;])", re.DOTALL)
_BY_HAND = "Check it by hand. A variable can be set as AIRFLOW_VAR_NAME."
_DATES = re.compile(r"\d{4}[-_]?\d\d[-_]?\d\d(?:[Tt]?[\d:.+]{6,})?")


def compare_dags(effects: Effects, ask: Ask, known: KnownTables, dags: RenderedDags) -> None:
    for file, error in dags.import_errors.items():
        fix = "Mend it, or run this where the DAG's imports and variables are at hand."
        effects.doubt(file, f"Airflow cannot load it: {error}", fix)
    before = {job["name"]: job for dag in dags.dag_ids for job in _jobs(ask, "TASK", dag)}
    comparison = _Comparison(effects, ask, known)
    for task in dags.tasks:
        earlier = before.pop(task.name, None)
        comparison.add(task, earlier and ask(f"/jobs/{earlier['id']}"))
    for removed in before.values():
        comparison.remove(ask(f"/jobs/{removed['id']}"))
    comparison.finish()
    comparison.doubt_absent(dags.dag_ids)
    if others := sum(not (task.scripts or task.error or task.does_nothing) for task in dags.tasks):
        effects.notes.append(
            f"Tasks without SQL to render: {others:,}. Changes to their code are not compared."
        )


def _jobs(ask: Ask, kind: str, dag: str | None = None) -> Iterator[Json]:
    page: Json = {"cursor": None, "more": True}
    while page["more"]:
        page = ask("/jobs", dag=dag, limit=1000, cursor=page["cursor"])
        yield from (job for job in page["jobs"] if job["kind"] == kind)


class _Comparison:
    def __init__(self, effects: Effects, ask: Ask, known: KnownTables) -> None:
        self._effects, self._ask, self._known = effects, ask, known
        #: What a task wrote and writes no longer. Another may have taken it over.
        self._abandoned: list[TableChange] = []
        self._written: set[tuple[str, str | None]] = set()

    def add(self, task: RenderedTask, earlier: Json | None) -> None:
        old_sql = earlier and earlier["sql"]
        if task.error:
            reason = f"Its SQL cannot be rendered: {task.error}"
            self._effects.doubt(task.name, reason, "Mend the template, or check the task by hand.")
        if earlier and task.does_nothing:
            self.remove(earlier)
        is_same = bool(old_sql) and any(_is_same(one, old_sql or "") for one in task.scripts)
        # The recorded SQL is that of one map index, so it cannot vouch for the others.
        if not task.scripts or (is_same and not task.is_expanded):
            return
        used = [*earlier["inputs"], *earlier["outputs"]] if earlier else []
        new = self._known.read(BETWEEN_SCRIPTS.join(task.scripts), used)
        old = self._known.read(old_sql or "", used)
        job = _job(earlier or _new_job(task))
        self._effects.rewritten[task.name] = Rewritten(job, new, old if old_sql else None)
        self._add_new_ddl(task.name, new, old)
        self._written.update((table.id, column) for table, column in _writes(new))
        doubts = [f"Its new SQL is not clear: {why}" for _, why, _ in new.doubts(_BY_HAND)]
        doubts += ["What only a run knows decides part of its SQL."] * task.is_steered
        if doubts or "\0" in _tokens(new.sql):
            self._effects.unclear.add(task.name)
        for reason in () if is_same else doubts:
            self._effects.doubt(task.name, reason, _BY_HAND)
        if earlier and not doubts:
            before = *_writes(old), *(self._of_map_indexes(earlier) if task.is_expanded else ())
            self._abandoned += [TableChange(t, column, "drop", task.name) for t, column in before]

    def _add_new_ddl(self, origin: str, new: Reading, old: Reading) -> None:
        """To drop what the task has always dropped is no change."""
        self._effects.add_ddl(origin, new)
        (usual := Effects()).add_ddl(origin, old)
        self._effects.changes = [one for one in self._effects.changes if one not in usual.changes]

    def _of_map_indexes(self, job: Json) -> Iterator[tuple[KnownTable, str | None]]:
        for output in job["outputs"]:
            edges = self._ask("/graph", dataset=output["id"], depth=1, columns=True)["column_edges"]
            own = job["id"], output["id"], "sql"
            filled = {
                e["target_column"] for e in edges if (e["job"], e["target"], e["basis"]) == own
            }
            for table in self._known.named(output["name"], output["id"]) if filled else ():
                yield from ((table, column and column.lower()) for column in (None, *filled))

    def remove(self, job: Json) -> None:
        self._effects.rewritten[job["name"]] = Rewritten(_job(job), None)
        for output in job["outputs"]:
            for table in self._known.named(output["name"], output["id"]):
                self._abandoned.append(TableChange(table, None, "drop", job["name"]))
        for child in job["children"]:  # such as dbt's models
            if child["kind"] != "DAG" and child["name"] not in self._effects.rewritten:
                self.remove(self._ask(f"/jobs/{child['id']}"))

    def finish(self) -> None:
        effects = self._effects
        for change in self._abandoned:
            if (change.table.id, change.column) not in self._written and self._is_orphan(change):
                effects.changes.append(change)

    def doubt_absent(self, dag_ids: list[str]) -> None:
        """A deleted DAG file leaves no trace in the folder."""
        tasks = list(_jobs(self._ask, "TASK"))
        home = {job["namespace"] for job in tasks if job["dag_id"] in dag_ids}
        known = {job["dag_id"] for job in tasks if job["namespace"] in home}
        if not (absent := known.difference(dag_ids)):
            return
        self._effects.notes.append(f"DAGs that are not in the folder: {len(absent):,}.")
        for job in tasks if 2 * len(absent) < len(known) else ():
            if job["dag_id"] in absent and (lost := next(self._needed_from(job, absent), None)):
                reason = f"Its DAG is not in the folder, and no other writes {lost}, which is read."
                fix = f'If it is deleted on purpose, run "forget --dag {job["dag_id"]}".'
                self._effects.doubt(job["name"], reason, fix)

    def _needed_from(self, job: Json, absent: set[str]) -> Iterator[str]:
        for output in self._ask(f"/jobs/{job['id']}")["outputs"]:
            table = self._ask(f"/assets/{output['id']}")
            writers, readers = (
                [one for one in table[side] if one["dag_id"] not in absent]
                for side in ("writers", "readers")
            )
            if readers and not writers and (output["id"], None) not in self._written:
                yield output["name"]

    def _is_orphan(self, change: TableChange) -> bool:
        """Whether no job is left that writes the table. A column counts if its table is not."""
        if change.column:
            return (change.table.id, None) in self._written
        writers = self._ask(f"/assets/{change.table.id}")["writers"]
        others = (job for job in writers if job["name"] not in self._effects.rewritten)
        return all(self._only_prepares(self._ask(f"/jobs/{job['id']}")) for job in others)

    def _only_prepares(self, job: Json) -> bool:
        """A task that creates or empties a table cannot stand in for the one that fills it."""
        if not job["sql"] or job["inputs"]:
            return False
        lineage = self._known.read(job["sql"], job["outputs"]).lineage
        return not (lineage.problems or lineage.feeds or any(lineage.filled.values()))


def _writes(reading: Reading) -> Iterator[tuple[KnownTable, str | None]]:
    lineage = reading.lineage
    written = {(name, None) for name in lineage.outputs}
    filled = {(name, column) for name, columns in lineage.filled.items() for column in columns}
    for name, column in (*sorted(written), *sorted(filled)):
        yield from ((table, column and column.lower()) for table in reading.tables(name))


def missing_columns(effects: Effects) -> Iterator[AffectedJob]:
    """The tasks whose new SQL names a column that does not exist, even after the change."""
    for job, reading, _ in effects.rewritten.values():
        if reading is None or job.kind != "TASK":
            continue
        for missing in reading.lineage.missing:
            tables = [table for name in missing.tables for table in reading.tables(name)]
            if not any((t.id, missing.column.lower()) in effects.new_columns for t in tables):
                lacking = " or ".join(missing.tables)
                reason = f"Its new SQL names {missing.column}, which {lacking} lacks."
                yield replace(job, reason=reason)


def _is_same(rendered: str, ran: str) -> bool:
    """But for comments, spacing, dates, and what only a run knows within a word or a string."""
    new, old = _tokens(rendered), _tokens(ran)
    return len(new) == len(old) and all(map(_fits, new, old))


def _fits(new: str, old: str) -> bool:
    return new == old or ("\0" in new and fnmatchcase(old, escape(new).replace("\0", "*")))


def _tokens(sql: str) -> list[str]:
    """With a NUL for each placeholder."""
    return list(filter(None, _TOKEN.findall(_DATES.sub("0", sql).replace(PLACEHOLDER, "\0"))))


def _new_job(task: RenderedTask) -> Json:
    return {"name": task.name, "kind": "TASK", "dag_id": task.dag_id, "task_id": task.task_id}


def _job(details: Json) -> AffectedJob:
    return AffectedJob(reason="", **{key: details[key] for key in _JOB_FIELDS if key in details})
