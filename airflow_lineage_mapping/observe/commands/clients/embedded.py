"""sqlite3 and duckdb, whose shells share their arguments and their dot commands."""

from __future__ import annotations

import re
import shlex
from pathlib import Path

from airflow_lineage_mapping.event.observation import Connection
from airflow_lineage_mapping.observe.commands.clients.session import Session, pieces_of
from airflow_lineage_mapping.observe.commands.shell.values import (
    UNKNOWN,
    Folder,
    Invocation,
    Stream,
    Unreadable,
)
from airflow_lineage_mapping.observe.drivers.driver import embedded

_VALUED = {"c", "s", "f", "cmd", "init", "separator", "nullvalue", "newline", "vfs", "mmap"}
_TOKEN = re.compile(
    r"""(?P<comment>--[^\n]*|/\*.*?\*/) | '[^']*+' | "[^"]*+" | (?P<end>;|\Z)""", re.S | re.X
)
_DOT_COMMAND = re.compile(r"\s*\.([a-z]\w*)([^\n]*)")
_UNSEEN = ("shell", "system", "dump", "backup", "restore", "clone", "save")


def read(call: Invocation) -> Session:
    options, operands, words = [], [], iter(call.words[1:])
    for word in words:
        if word.startswith("-") and not word[:3].isspace() and "\n" not in word:
            name = word.lstrip("-")
            options.append((name, next(words, "") if name in _VALUED else ""))
        else:
            operands.append(word)
    dialect = call.program.removesuffix("3")
    place, *texts = operands or [""]
    session = Session(_connection(dialect, place, call.folder), call.folder, call.stdout)
    names = {name for name, _ in options}
    reader = _Reader(session)
    for name, value in options:
        if name in ("init", "f"):
            reader.run(Stream(file=call.folder.locate(value)))
        elif name in ("cmd", "c", "s"):
            reader.run(Stream(value))
        elif name == "separator":
            reader.separator = value
    for text in texts:
        reader.run(Stream(text))
    if not texts and not names & {"c", "s", "f", "no-stdin", "version", "help"}:
        reader.run(call.stdin)
    return session


def _connection(dialect: str, place: str, folder: Folder) -> Connection:
    place = place.removeprefix("file:").partition("?")[0]
    if UNKNOWN in str(folder.locate(place)):
        raise Unreadable("its database file is known only as it runs")
    return embedded(dialect, place, Path(folder.path))


class _Reader:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._usual_output = session.output
        self._is_once = False
        self.separator = ","

    def run(self, stream: Stream) -> None:
        with self._session.reading(stream) as text:
            for piece in pieces_of(text, _DOT_COMMAND, _TOKEN):
                if isinstance(piece, str):
                    self._send(piece)
                else:
                    self._dot_command(piece[1], piece[2])

    def _send(self, sql: str) -> None:
        self._session.send(sql)
        if self._is_once:
            self._session.output, self._is_once = self._usual_output, False

    def _dot_command(self, command: str, rest: str) -> None:
        session = self._session
        try:
            words = shlex.split(rest)
        except ValueError:
            words = rest.split()
        skips_header = re.search(r"-skip\s+1\b", rest)
        names = [word for word in words if not word.startswith("-") and not word.isdecimal()]
        match command, names:
            case "read", [name]:
                self.run(Stream(file=session.folder.locate(name)))
            case "open", [name]:
                session.connect(_connection(session.connection.dialect, name, session.folder))
            case "cd", [name]:
                session.folder = session.folder._replace(path=str(session.folder.locate(name)))
            case "output" | "once", _:
                session.output = session.folder.locate(names[0]) if names else self._usual_output
                self._is_once = command == "once"
            case "separator", [separator, *_]:
                self.separator = separator.replace("\\t", "\t")
            case "import", [*_, name, table]:
                file = session.folder.locate(name)
                session.load(table, "", file, self.separator if skips_header else None)
            case _ if command in _UNSEEN:
                session.unread.append(f".{command} is not followed")
