"""Update the runs that a batch of events touches, and their relatives.

A child may come before its parent, and a DAG's end before its last task's. So each side looks for
the other, and the result is the same in any order.
"""

from __future__ import annotations

import uuid
import zlib
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from copy import copy
from typing import Any

from sqlalchemy import bindparam, select
from sqlalchemy.engine import Connection

from airflow_lineage_mapping.event.access import TERMINAL_TYPES, parent_run_id
from airflow_lineage_mapping.store.db import keys
from airflow_lineage_mapping.store.db.documents import RunFacts
from airflow_lineage_mapping.store.db.statements import (
    Row,
    among,
    delete_among,
    fetch,
    insert,
    upsert,
)
from airflow_lineage_mapping.store.db.tables import events, reports, run_reports, runs
from airflow_lineage_mapping.store.write import run_state
from airflow_lineage_mapping.store.write.current import FAILURES, News
from airflow_lineage_mapping.store.write.parsed_event import ParsedEvent
from airflow_lineage_mapping.store.write.reports import outline_of

#: The rank of a report that is not merged with the others of its run.
APART = -(2**62)
#: Between a run's id and the number of an earlier round of it.
ROUND = "#"
#: The rank of the gaps that release 0.1.0 noted for a job, which its reports did not hold.
UPGRADED_GAPS = 2**62
# A run's last word on an output's columns is that of its end, even if a START has a later time.
_AT_THE_END = 2**60
_INHERITED = ("dag_id", "dag_run_id", "task_id")
_SILENT_ENDS = ("skipped", "upstream_failed", "failed")


class RunBatch:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._stored: dict[str, Row] = {}
        self._named: set[str] = set()
        #: Earlier rounds whose success was known under the run's own id.
        self._set_aside: set[str] = set()
        self.rows: dict[str, Row] = {}
        #: Earlier runs that have only now turned out to belong to a DAG.
        self.adopted: list[Row] = []
        #: By job: why its current lineage may have changed.
        self.news: dict[int, News] = defaultdict(News)

    def record(self, parsed_events: Sequence[ParsedEvent]) -> None:
        self._named = {seen.run_id for seen in parsed_events}
        parents = {
            parent.lower() for seen in parsed_events if (parent := parent_run_id(seen.event))
        }
        self._load(runs.c.run_id, self._named | parents)
        for seen in parsed_events:
            self._observe(seen)
        self._load(
            runs.c.run_id, {run["parent_run_id"] for run in self._changed()} - {None, *parents}
        )
        self._record_reports(parsed_events)
        ended = [run for run in self.rows.values() if run["facts"].tasks]
        new = self._named - self._stored.keys()
        dag_runs = {id_ for id_ in self._named if self.rows[id_]["kind"] == "DAG"}
        self._load(runs.c.parent_run_id, new | dag_runs | {run["run_id"] for run in ended})
        # Which map indexes count depends on whether their DAG run is still going.
        for run in self.rows.values():
            if run["map_index"] is not None and run["parent_run_id"] in dag_runs:
                self.news[run["job_key"]].only_adds = False
        self._inherit()
        self._apply_final_states(ended)
        self._save()

    def _observe(self, seen: ParsedEvent) -> None:
        if seen.run_id not in self.rows:
            self.rows[seen.run_id] = run_state.new_run(seen.run_id, seen.micros)
        elif run_state.is_restart(self.rows[seen.run_id], seen):
            self._restart(self.rows[seen.run_id], seen.micros)
        if run := self._round_of(self.rows[seen.run_id], seen.micros):
            run_state.observe(run, seen)
            run["listed"] &= run["run_id"] == seen.run_id

    def _restart(self, run: Row, time: int) -> None:
        """Set aside what the run did so far, as an unlisted run of its own."""
        id_, restarts = run["run_id"], (*run["facts"].restarts, time)
        earlier = round_at(id_, restarts, time - 1)
        self.rows[earlier] = {**run, "run_id": earlier, "listed": False}
        self._named.add(earlier)
        if (before := self._stored.get(id_)) and before["succeeded_at"]:
            self._set_aside.add(earlier)
        moved = run_reports.update().where(run_reports.c.run_id == id_)
        self._connection.execute(moved.values(run_id=earlier))
        run["facts"] = RunFacts(time, time, restarts=restarts)
        self.news[run["job_key"]].only_adds = False

    def _round_of(self, run: Row, time: int) -> Row | None:
        """The row for what a run did at that time. None if that has expired."""
        id_ = round_at(run["run_id"], run["facts"].restarts, time)
        if id_ not in self.rows:
            self._load(runs.c.run_id, {id_})
        if id_ in self.rows:
            self._named.add(id_)
        return self.rows.get(id_)

    def _changed(self) -> list[Row]:
        return [
            run
            for id_, run in self.rows.items()
            if id_ in self._named or run != self._stored.get(id_)
        ]

    def _load(self, column: Any, ids: set[str]) -> None:
        for run in fetch(self._connection, select(runs).where(among(column, ids))) if ids else ():
            if run["run_id"] not in self.rows:
                self.rows[run["run_id"]] = run
                self._stored[run["run_id"]] = {**run, "facts": copy(run["facts"])}

    def _record_reports(self, parsed_events: Sequence[ParsedEvent]) -> None:
        bodies: dict[int, bytes] = {}
        ranks: dict[tuple[str, int], int] = {}
        for seen in parsed_events:
            if seen.report is None or seen.report_key is None:
                continue
            task = self._task_of_query(self.rows[seen.run_id])
            run = self._round_of(task or self.rows[seen.run_id], seen.micros)
            if not run or (task and seen.type != "COMPLETE"):
                continue
            owner = run["run_id"]
            rank = APART if task else rank_of(seen)
            run["facts"].datasets = True
            self._named.add(owner)
            bodies[seen.report_key] = seen.report
            ranks[owner, seen.report_key] = max(rank, ranks.get((owner, seen.report_key), rank))
        if ranks:
            self._save_reports(bodies, ranks)

    def _task_of_query(self, run: Row) -> Row | None:
        """A hook query's lineage is its task's: numbered query jobs come and go between runs."""
        parent = self.rows.get(run["parent_run_id"]) if run["kind"] == "QUERY" else None
        is_hook = parent and parent["kind"] == "TASK" and run["name"].startswith(parent["name"])
        return parent if is_hook else None

    def _save_reports(self, bodies: dict[int, bytes], ranks: dict[tuple[str, int], int]) -> None:
        connection, outlines = self._connection, {k: outline_of(b) for k, b in bodies.items()}
        for key in connection.scalars(select(reports.c.key).where(among(reports.c.key, bodies))):
            del bodies[key]
        packed = [{"key": key, "packed": zlib.compress(body, 1)} for key, body in bodies.items()]
        insert(connection, reports, packed)
        owners = among(run_reports.c.run_id, {run for run, _ in ranks})
        for run, key, rank, _ in connection.execute(select(run_reports).where(owners)).all():
            if ranks.get((run, key), rank) <= rank:
                ranks.pop((run, key), None)
        rows = [
            {"run_id": run, "report_key": key, "rank": rank, "outline": outlines[key]}
            for (run, key), rank in ranks.items()
        ]
        upsert(connection, run_reports, rows)

    def _inherit(self) -> None:
        """What runs under a task, such as a Spark application, belongs to that task's DAG."""
        while True:
            heirs = []
            for run in self.rows.values():
                if parent := self.rows.get(run["parent_run_id"]):
                    run["top"] = run["kind"] == "DAG"
                    if parent["dag_id"] and not run["dag_id"] and run["kind"] != "DAG":
                        run.update({column: parent[column] for column in _INHERITED})
                        heirs.append(run["run_id"])
            if not heirs:
                break
            self._load(runs.c.parent_run_id, self._stored.keys() & heirs)
        self.adopted = [
            self.rows[id_]
            for id_, before in self._stored.items()
            if self.rows[id_]["dag_id"] and not before["dag_id"]
        ]

    def _apply_final_states(self, dag_runs: Iterable[Row]) -> None:
        tries: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
        for run in list(self.rows.values()):
            if not run["facts"].silent:
                if run["kind"] == "TASK":
                    tries[run["parent_run_id"]][run["task_id"]].append(run)
            elif self.rows.get(run["parent_run_id"]):
                del self.rows[run["run_id"]]
        for dag_run in dag_runs:
            heard = tries[dag_run["run_id"]]
            for task_runs in heard.values():
                run_state.apply_final_state(dag_run, task_runs)
            for task, (state, namespace, name) in dag_run["facts"].tasks.items():
                if task not in heard and state in _SILENT_ENDS:
                    silent = _silent_run(dag_run, task, state, namespace, name)
                    self.rows[silent["run_id"]] = silent

    def _save(self) -> None:
        for run in self.rows.values():
            if run["run_id"] not in self._stored:
                run_state.derive(run)
        changed = self._changed()
        for run in changed:
            before = self._stored.get(run["run_id"])
            if before:
                run_state.derive(run)
            self._announce(run, before)
        upsert(self._connection, runs, changed)
        delete_among(self._connection, runs.c.run_id, self._stored.keys() - self.rows.keys())
        if self.adopted:
            self._connection.execute(
                events.update().where(events.c.run_id == bindparam("run")),
                [
                    {"run": run["run_id"], "dag_id": run["dag_id"], "task_id": run["task_id"]}
                    for run in self.adopted
                ],
            )

    def _announce(self, run: Row, before: Row | None) -> None:
        same_round = before and before["facts"].restarts == run["facts"].restarts
        had_succeeded = run["run_id"] in self._set_aside or bool(
            same_round and before and before["succeeded_at"]
        )
        if before and before["job_key"] != run["job_key"]:
            self.news[before["job_key"]].revise()
        if had_succeeded and not run["succeeded_at"]:
            self.news[run["job_key"]].revise()
            self.news[run["job_key"]].withdrawn = True
        if run["succeeded_at"] or run["map_index"] is not None or run["status"] in FAILURES:
            self.news[run["job_key"]].add(run, is_fresh=not had_succeeded)


def rank_of(seen: ParsedEvent) -> int:
    """The place of an event's report among those of its run."""
    return seen.micros + _AT_THE_END * (seen.type in TERMINAL_TYPES)


def round_at(run_id: str, restarts: Sequence[int], time: int) -> str:
    """The id of the row for what a run did at that time, given when it was started again."""
    number = bisect_right(restarts, time)
    return run_id if number == len(restarts) else f"{run_id}{ROUND}{number}"


def _silent_run(dag_run: Row, task: str, state: str, namespace: str, name: str) -> Row:
    """Stands for a task that sent no event, until one arrives."""
    run_id = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{dag_run['run_id']} {task}"))
    ended = dag_run["facts"].ended
    return {
        **run_state.new_run(run_id, ended),
        **{
            column: dag_run[column]
            for column in ("dag_id", "dag_run_id", "last_event_id", "listed")
        },
        "job_key": keys.job_key(namespace, name),
        "namespace": namespace,
        "name": name,
        "kind": "TASK",
        "parent_run_id": dag_run["run_id"],
        "task_id": task,
        "top": False,
        "facts": RunFacts(ended, ended, silent=True, verdict=state),
    }
