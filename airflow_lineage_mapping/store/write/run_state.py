"""A run's row, from its events in any order and from what its DAG said at its end.

Events only add to the row's ``facts``. Status, times and whether its lineage counts follow from
those, so a START that arrives after the end changes no status.
"""

from __future__ import annotations

from collections.abc import Iterable

from airflow_lineage_mapping.event.access import Event, job_facet, parent_run_id, run_facet
from airflow_lineage_mapping.event.facets import CHILDREN
from airflow_lineage_mapping.event.unchecked import dig, objects_in
from airflow_lineage_mapping.store.db.documents import RunFacts
from airflow_lineage_mapping.store.db.statements import Row
from airflow_lineage_mapping.store.db.tables import DEFINITION, TASK_ENDS, runs
from airflow_lineage_mapping.store.db.types import key_of, label, moment
from airflow_lineage_mapping.store.write.parsed_event import ParsedEvent, place_in_airflow

_OUTCOMES = {"COMPLETE": "success", "FAIL": "failed", "ABORT": "aborted"}
_STORED_QUERIES = ("VIEW", "PARTITION", "GENERATED_COLUMN")
_LONGEST_ERROR = 2000
_BLANK = dict.fromkeys(str(column.name) for column in runs.columns)


def new_run(run_id: str, time: int) -> Row:
    facts = RunFacts(time, time)
    return {**_BLANK, "run_id": run_id, "top": True, "last_event_id": 0, "facts": facts}


def is_restart(run: Row, seen: ParsedEvent) -> bool:
    """Airflow gives the same run id again when a logical date is repeated."""
    facts = run["facts"]
    is_over = facts.started is not None and facts.ended is not None
    return (
        is_over
        and seen.type == "START"
        and seen.micros > min(facts.ended, facts.last)
        and seen.stated_micros != facts.started
        and run["kind"] in ("TASK", None)
    )


def observe(run: Row, seen: ParsedEvent) -> None:
    event, facts = seen.event, run["facts"]
    run.update(place_in_airflow(event), job_key=seen.job_key, listed=seen.has_run)
    run.update(namespace=seen.job["namespace"], name=seen.job["name"])
    run["kind"] = seen.kind or run["kind"]
    run["last_event_id"] = max(run["last_event_id"], seen.id)
    if (parent := parent_run_id(event)) and parent.lower() != run["run_id"]:
        run["parent_run_id"] = label(parent.lower())
        facts.root = dig(run_facet(event, "parent"), "root", "run", "runId") or facts.root
    facts.first, facts.last = min(facts.first, seen.micros), max(facts.last, seen.micros)
    if seen.type == "START":
        facts.started = min(seen.stated_micros, facts.started or seen.stated_micros)
    elif seen.type in _OUTCOMES:
        if run["kind"] == "TASK":
            ends = (seen.stated_micros, facts.stopped or facts.ended or seen.stated_micros)
            facts.stopped = min(ends)
        _observe_end(facts, seen, _OUTCOMES[seen.type])
    kind = job_facet(event, "jobType")
    # A view that was dropped says so with an event that has none.
    facts.datasets |= seen.report is not None or (not seen.has_run and seen.kind in _STORED_QUERIES)
    facts.progressed |= seen.type == "RUNNING"
    facts.declared |= seen.type in (None, "JOB", DEFINITION)
    facts.streaming |= kind.get("processingType") in ("STREAMING", "SERVICE")
    facts.whole |= facts.declared or facts.streaming or kind.get("integration") == "CSV"


def _observe_end(facts: RunFacts, seen: ParsedEvent, outcome: str) -> None:
    # The later end counts: a failed task can be marked as successful. On a tie, a failure does.
    if facts.ended is not None:
        known = (min(facts.ended, facts.last), facts.outcome != "success")
        if (seen.micros, outcome != "success") < known:
            return
    error = run_facet(seen.event, "errorMessage").get("message")
    facts.ended, facts.outcome = seen.stated_micros, outcome
    facts.error = str(error)[:_LONGEST_ERROR] if error else None
    facts.tasks = _final_task_states(seen.event) or facts.tasks


def _final_task_states(event: Event) -> dict[str, tuple[str, str, str]]:
    """For each task of a DAG run: its state, and the namespace and name of its job."""
    states = run_facet(event, "airflowState").get("tasksState")
    namespace, dag = event["job"]["namespace"], event["job"]["name"]
    found = {
        label(task): (str(state), namespace, f"{dag}.{task}")
        for task, state in (states.items() if isinstance(states, dict) else ())
    }
    for child in objects_in(run_facet(event, CHILDREN).get("children")):
        if all(isinstance(child.get(key), str) for key in ("taskId", "state", "namespace", "name")):
            found[label(child["taskId"])] = (child["state"], child["namespace"], child["name"])
    return found


def apply_final_state(dag_run: Row, tries: Iterable[Row]) -> None:
    """Tell the runs of one task what their DAG run knew of it when it ended."""
    final = dag_run["facts"]
    last_tries: dict[int | None, Row] = {}
    for run in sorted(tries, key=lambda run: (run["try_number"] or 0, run["facts"].first)):
        run["facts"].verdict = None
        # A run that began later belongs to a task that was cleared since.
        if run["facts"].first <= final.ended:
            run["facts"].verdict = "failed"
            last_tries[run["map_index"]] = run
    for run in last_tries.values():
        state = final.tasks.get(run["task_id"], [None])[0]
        if len(last_tries) > 1:
            # Airflow gives one state for all of a task's map indexes: that of any one of them.
            has_ended = run["facts"].ended is not None
            all_well = state == "success" and (has_ended or final.outcome == "success")
            state = state if all_well or state == "failed" else None
        run["facts"].verdict = state if state in TASK_ENDS else "unknown"


def derive(run: Row) -> None:
    """Work out the columns that follow from the facts."""
    facts = run["facts"]
    run["status"] = _status(facts)
    started, ended = facts.started, facts.stopped or facts.ended
    run.update(first_at=moment(facts.first), started_at=moment(started), ended_at=moment(ended))
    run["duration"] = None if started is None or ended is None else max(ended - started, 0)
    run["succeeded_at"] = moment(_succeeded(run))
    if run["kind"] == "TASK":
        together = run["dag_run_id"] or run["parent_run_id"]
    else:
        together = facts.root or run["parent_run_id"]
    run["generation"] = key_of(run["job_key"], together or run["run_id"])


def _status(facts: RunFacts) -> str:
    # Airflow reports a task that skips itself as COMPLETE.
    if facts.outcome == "success" and facts.verdict == "skipped":
        return "skipped"
    return facts.outcome or facts.verdict or ("unknown" if facts.declared else "running")


def _succeeded(run: Row) -> int | None:
    """The time from which this run's lineage is its job's. None if it never is."""
    facts: RunFacts = run["facts"]
    if facts.streaming:
        # A stream that worked counts however it ends, and its end may follow its successor's start.
        worked = run["status"] != "failed" or facts.progressed
        return facts.first if facts.datasets and worked else None
    if run["status"] != "success":
        declared = facts.declared and facts.ended is None
        return facts.last if declared and facts.datasets else None
    return facts.last if facts.ended is None else min(facts.ended, facts.last)
