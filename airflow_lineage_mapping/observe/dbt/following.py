"""Collect the artifacts of the dbt commands in one process, and record their jobs on the task.

Results count only if they are newer than the process and name the same command line, so neither an
old run nor another task's is taken for this one. A command without results is a gap.
"""

from __future__ import annotations

import re
import threading
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from airflow_lineage_mapping.definitions.dbt.jobs import Job, Project
from airflow_lineage_mapping.definitions.dbt.manifest import Manifest, Metadata, Node
from airflow_lineage_mapping.event.access import Event, Json, job_facet, parse_time
from airflow_lineage_mapping.event.gap import Gap, add_gaps
from airflow_lineage_mapping.event.observation import DBT_JOBS, Connection
from airflow_lineage_mapping.observe.branches import note_skipped_names
from airflow_lineage_mapping.observe.commands.programs import note_program, unseen
from airflow_lineage_mapping.observe.commands.shell.values import Invocation, Unreadable
from airflow_lineage_mapping.observe.dbt import debug_log, freshness
from airflow_lineage_mapping.observe.dbt.command import BUILDING, PASSIVE, Command
from airflow_lineage_mapping.observe.recorder import Recorder
from airflow_lineage_mapping.observe.templates import template_of
from airflow_lineage_mapping.sql import dialect_for

# dbt takes about a second to start, so the next command cannot overwrite results sooner.
_POLL_SECONDS = 0.1
_KEEP_ARTIFACTS = (
    "Give the command a --project-dir and a --target-path of its own, and leave them and "
    "profiles.yml in place until it has ended."
)
_PLAIN_HOOKS = "Write the hook as plain SQL with {{ this }}, or move its work into a model."
_HOUSEKEEPING = re.compile(r"\s*(?:grant|revoke|analyze|vacuum|set|alter session|commit|$)", re.I)


class _Result(msgspec.Struct):
    unique_id: str
    status: str
    timing: list[Json] = []
    compiled_code: str | None = None


class _Results(msgspec.Struct):
    metadata: Metadata
    results: list[_Result]
    args: Json = {}


def is_dbt(call: Invocation) -> bool:
    return call.program in ("dbt", "dbt-ol")


class DbtCommands:
    def __init__(self, recording: Recorder, calls: Sequence[Invocation]) -> None:
        self._recording = recording
        self._started = datetime.now(UTC)
        self._waiting: list[Command] = []
        self._found: list[tuple[Command, _Results, Manifest]] = []
        self._read: dict[Path, int] = {}
        self._taken: set[str | None] = set()
        commands = [Command(call) for call in calls]
        self._checking = [command for command in commands if command.subcommand == "source"]
        for command in commands:
            if command.subcommand in BUILDING:
                self._waiting.append(command)
            elif command.subcommand not in (*PASSIVE, "source"):
                reason = "The task ran a dbt command, such as run-operation, that records no SQL."
                note_program(recording, unseen(reason))
        self._has_ended = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="lineage-dbt", daemon=True)
        # Each command of a script overwrites the results of the one before.
        if self._waiting and len(commands) > 1:
            self._watcher.start()

    def end(self) -> None:
        self._has_ended.set()
        if self._watcher.is_alive():
            self._watcher.join()
        self._collect()
        if self._waiting:
            self._lose("its run_results.json is missing, or is that of another run")
        for command, results, manifest in self._found:
            try:
                self._record(command, results, manifest)
            except Unreadable as error:
                self._lose(str(error))
        for command in self._checking:
            try:
                for sql, connection in freshness.queries_of(command, self._started):
                    self._recording.add_sql(sql, connection)
            except Unreadable as error:
                self._lose(str(error))

    def _lose(self, why: str) -> None:
        reason = f"What a dbt command built is not known, because {why}."
        note_program(self._recording, Gap(reason, _KEEP_ARTIFACTS, hides_tables=True))

    def _watch(self) -> None:
        with self._recording.guard():
            while self._waiting and not self._has_ended.wait(_POLL_SECONDS):
                self._collect()

    def _collect(self) -> None:
        """A file that is missing or half written is tried again."""
        folders = set()
        for command in self._waiting:
            with suppress(Unreadable):
                folders.add(command.target_folder)
        for folder in folders:
            with suppress(OSError, ValueError, msgspec.DecodeError):
                changed = (folder / "run_results.json").stat().st_mtime_ns
                if self._read.get(folder) != changed:
                    self._take(folder)
                    self._read[folder] = changed

    def _take(self, folder: Path) -> None:
        results = msgspec.json.decode((folder / "run_results.json").read_bytes(), type=_Results)
        metadata = results.metadata
        if (
            parse_time(metadata.generated_at) < self._started
            or metadata.invocation_id in self._taken
        ):
            return
        for command in self._waiting:
            with suppress(Unreadable):
                if command.target_folder == folder and command.could_have_written(results.args):
                    text = (folder / "manifest.json").read_bytes()
                    self._found.append((command, results, msgspec.json.decode(text, type=Manifest)))
                    self._waiting.remove(command)
                    self._taken.add(metadata.invocation_id)
                    return

    def _record(self, command: Command, results: _Results, manifest: Manifest) -> None:
        namespace = command.namespace(results.args)
        dialect = dialect_for(manifest.metadata.adapter_type) or ""
        ran = {one.unique_id: one for one in results.results if one.status != "skipped"}
        nodes = [manifest.nodes[name] for name in ran if name in manifest.nodes]
        is_own_manifest = manifest.metadata.invocation_id == results.metadata.invocation_id
        logged = _macro_queries(command, results, manifest, nodes)
        project = Project(manifest, namespace, command.project_folder, logged)
        for node in nodes:
            own = node.compiled_code if is_own_manifest else None
            node.compiled_code = ran[node.unique_id].compiled_code or own
            connection = Connection(dialect, namespace, node.database)
            self._record_hooks(node, connection)
            for asker in manifest.askers(node):
                for sql in logged.get(asker, ()):
                    self._recording.add_sql(sql, connection)
        events = self._recording.parts.setdefault(DBT_JOBS, [])
        for job in project.jobs(nodes):
            events.append(_event(job, [ran[node.unique_id] for node in job.nodes], dialect))

    def _record_hooks(self, node: Node, connection: Connection) -> None:
        """Hooks count as the task's own SQL. dbt keeps a model's hooks only as templates."""
        hooks = [*(node.setting("pre-hook") or ()), *(node.setting("post-hook") or ())]
        texts = [hook["sql"] for hook in hooks]
        texts += [node.compiled_code or ""] * (node.resource_type == "operation")
        for text in texts:
            sql = node.with_own_name(text)
            if all(map(_HOUSEKEEPING.match, sql.split(";"))):
                continue
            if re.search(r"\{[{%]", sql):
                reason = (
                    f"A hook of the dbt model {node.name} is a template, so its SQL is unknown."
                )
                gap = Gap(reason, _PLAIN_HOOKS, hides_tables=True, namespace=connection.namespace)
                self._recording.add_gap(gap)
            else:
                self._recording.add_sql(sql, connection)


def _macro_queries(
    command: Command, results: _Results, manifest: Manifest, nodes: list[Node]
) -> dict[str, list[str]]:
    if not any(map(manifest.askers, nodes)):
        return {}
    folder = command.call.folder.locate(
        results.args.get("log_path") or str(command.project_folder / "logs")
    )
    return debug_log.queries_in(folder / "dbt.log", results.metadata.invocation_id)


def _event(job: Job, results: list[_Result], dialect: str) -> Event:
    """The job's last event, but for what only the task's own event can tell."""
    event = job.body
    event["job"]["name"] = job.name
    if sql := job_facet(event, "sql"):
        note_skipped_names(event["job"], (node.raw_code for node in job.nodes))
        sql["query"] = template_of(sql["query"], dialect).text
    failed = any(result.status in ("error", "partial success") for result in results)
    steps = [step for result in results for step in result.timing]
    times = [step[key] for step in steps for key in ("started_at", "completed_at") if step.get(key)]
    now = datetime.now(UTC).isoformat()
    event |= {
        "eventType": "FAIL" if failed else "COMPLETE",
        "startTime": min(times, default=now),
        "eventTime": max(times, default=now),
        "run": {"facets": {}},  # gaps go on the job of an event whose run is empty
    }
    add_gaps(event, job.gaps)
    return event
