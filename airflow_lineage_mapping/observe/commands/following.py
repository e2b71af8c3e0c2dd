"""Follow one process of a task, and record what the programs in it did."""

from __future__ import annotations

import re
from itertools import count
from typing import Any

from airflow_lineage_mapping.event.gap import Gap
from airflow_lineage_mapping.event.observation import Connection, Outcome
from airflow_lineage_mapping.event.vocabulary import BETWEEN_SCRIPTS
from airflow_lineage_mapping.observe.commands.clients import CLIENTS
from airflow_lineage_mapping.observe.commands.programs import blind_spot, note_program, unseen
from airflow_lineage_mapping.observe.commands.shell.interpreter import invocations
from airflow_lineage_mapping.observe.commands.shell.values import (
    TASK_INPUT,
    UNKNOWN,
    Invocation,
    Stream,
    Unreadable,
)
from airflow_lineage_mapping.observe.dbt.following import DbtCommands, is_dbt
from airflow_lineage_mapping.observe.recorder import Recorder
from airflow_lineage_mapping.observe.templates import template_of

_SPELL_OUT = (
    "Give the client its address and its SQL as plain text, in variables that the task sets, or in "
    "files that are still there when the command ends."
)
_NAME_COLUMNS = "Load from a CSV file with a header line, and tell the client that it has one."
_UNKNOWN_VALUE = re.compile(rf"((?:[=<>]|\b(?:limit|offset))\s*){UNKNOWN}(?![\w.])", re.I)
# As psql, mysql, sqlite3 and duckdb start a line, in English.
_ERROR = (
    r"(?m)^(?:(?:psql:.*:\d+: )?ERROR:  |psql: error: |ERROR \d+ \("
    r"|(?:Parse|Runtime) error|Error: (?:in prepare|stepping|near line)"
    r"|(?:Binder|Catalog|Constraint|Conversion|IO|Parser) Error: )"
)
_ERRORS: tuple[re.Pattern[Any], ...] = re.compile(_ERROR), re.compile(_ERROR.encode())
# Drivers number their sessions downwards from -1.
_sessions = count(1)


class Process:
    def __init__(self, recording: Recorder, command: Invocation) -> None:
        self.task_input = ""
        self._recording = recording
        try:
            calls = invocations(command)
        except Unreadable as error:
            calls = []
            reason = f"A shell command could not be followed, because {error}."
            note_program(recording, unseen(reason))
        follows_dbt = "dbt" in recording.watched
        self._dbt = DbtCommands(recording, [c for c in calls if follows_dbt and is_dbt(c)])
        self._calls = [call for call in calls if not (follows_dbt and is_dbt(call))]
        self.has_clients = any(call.program in CLIENTS for call in self._calls)
        self._printed_error = False

    def printed(self, output: bytes | str) -> None:
        if self.has_clients and not self._printed_error:
            self._printed_error = bool(_ERRORS[isinstance(output, bytes)].search(output))

    def end(self, exit_code: int | None) -> None:
        self._dbt.end()
        for call in self._calls:
            if call.program in CLIENTS and "commands" in self._recording.watched:
                self._client(call, exit_code)
            elif gap := blind_spot(call):
                note_program(self._recording, gap)

    def _client(self, call: Invocation, exit_code: int | None) -> None:
        if call.stdin.file is None:
            call = call._replace(stdin=Stream(call.stdin.text.replace(TASK_INPUT, self.task_input)))
        try:
            session = CLIENTS[call.program](call)
        except Unreadable as error:
            self._unread(call, str(error), None)
            return
        if exit_code != 0:
            reason = f"A command with {call.program} failed or had not ended, so it is not known "
            fix = "Make the command succeed, and have the task wait for it."
            self._gap(f"{reason}which of its statements took effect.", fix, session.connection)
            return
        if self._printed_error:
            reason = f"{call.program} went on after an error, so it is not known which of its "
            fix = "Correct the statement that fails. The task's log names it."
            self._gap(f"{reason}statements took effect.", fix, session.connection)
            return
        for why in session.unread:
            self._unread(call, why, session.connection)
        if session.loads_unnamed_columns:
            reason = f"{call.program} loaded rows whose source columns have no known names."
            self._recording.add_gap(Gap(reason, _NAME_COLUMNS))
        session.roll_back()
        for connection, statements in session.scripts:
            if script := self._script(call, statements, connection):
                self._recording.add_sql(script, connection, next(_sessions))
        for connection, statements in session.undone:
            if script := self._script(call, statements, connection):
                self._recording.add_sql(script, connection, next(_sessions), Outcome.ROLLED_BACK)

    def _script(self, call: Invocation, statements: list[str], connection: Connection) -> str:
        script = BETWEEN_SCRIPTS.join(statements)
        if UNKNOWN in script:
            script = _UNKNOWN_VALUE.sub(r"\1NULL", template_of(script, connection.dialect).text)
        if UNKNOWN in script:
            self._unread(call, "part of its SQL is made as the command runs", connection)
        return script.replace(UNKNOWN, "${unknown}")

    def _unread(self, call: Invocation, why: str, connection: Connection | None) -> None:
        self._gap(
            f"Not all that {call.program} ran is known, because {why}.", _SPELL_OUT, connection
        )

    def _gap(self, reason: str, fix: str, connection: Connection | None) -> None:
        namespace = connection.namespace if connection else None
        self._recording.add_gap(Gap(reason, fix, hides_tables=True, namespace=namespace))
