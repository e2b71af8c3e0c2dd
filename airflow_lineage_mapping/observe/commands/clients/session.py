"""What one run of a client sent, with its files named as other tasks name them."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from airflow_lineage_mapping.event.observation import Connection
from airflow_lineage_mapping.event.vocabulary import TRANSACTION
from airflow_lineage_mapping.observe.commands.shell.values import (
    DATA_FILE,
    UNKNOWN,
    Folder,
    Stream,
    Unreadable,
    open_unobserved,
)
from airflow_lineage_mapping.observe.templates import literal

MAX_INCLUDES = 1000
_MAX_INCLUDE_DEPTH = 20
_MAX_HEADER = 100_000
_FILE_LITERAL = re.compile(
    r"(\b(?:from|to|join|infile|attach(?:\s+database)?|read_\w+\s*\()\s*)'([^'\n:]+\.\w+)'", re.I
)
_QUERY = re.compile(r"\s*select\b|\s*with\b(?!.*\b(?:insert|update|delete|merge)\b)", re.I | re.S)
# END is kept as well, since it may close the body of a trigger.
_TRANSACTION = re.compile(
    rf"""\s*(?: (?P<begin>begin(?!\s+atomic)|start\s+transaction)[\w\s,]{{0,60}}
            | (?:commit|(?P<end>end)|(?P<rollback>rollback|abort))
              (?:\s+(?:{TRANSACTION}))?\s* )""",
    re.I | re.X,
)
_BY_POSITION = re.compile(r"\s*(?:load\s+data\b|copy\s+[^\s(]+\s*(?:\([^)]*\)\s*)?from\s)", re.I)
_HEADING = re.compile(r"[^\W\d][\w ()/%#.-]*")


class Session:
    def __init__(self, connection: Connection, folder: Folder, output: Path | None) -> None:
        self.folder = folder
        #: Where the rows of a query go.
        self.output = output
        #: The statements of each connection that the client made.
        self.scripts: list[tuple[Connection, list[str]]] = [(connection, [])]
        #: Those that were rolled back.
        self.undone: list[tuple[Connection, list[str]]] = []
        #: Why some of its SQL is missing here. Each completes "because".
        self.unread: list[str] = []
        #: Rows were loaded from a source whose columns have no known names.
        self.loads_unnamed_columns = False
        self._files: list[Path] = []
        self._includes = 0
        self._begun_at: int | None = None

    @property
    def connection(self) -> Connection:
        return self.scripts[-1][0]

    @property
    def current_file(self) -> Path | None:
        return self._files[-1] if self._files else None

    def connect(self, connection: Connection) -> None:
        self.roll_back()
        self.scripts.append((connection, []))

    def roll_back(self) -> None:
        """Undo the open transaction, as the end of a connection does too."""
        if self._begun_at is not None:
            connection, statements = self.scripts[-1]
            self.undone.append((connection, statements[self._begun_at :]))
            del statements[self._begun_at :]
        self._begun_at = None

    def send(self, sql: str) -> None:
        if self.output and DATA_FILE.search(self.output.name) and _QUERY.match(sql):
            sql = f"COPY ({sql}\n) TO {literal(self.output)}"
        self.loads_unnamed_columns |= bool(_BY_POSITION.match(sql))
        if boundary := _TRANSACTION.fullmatch(sql):
            self._pass(boundary)
        if sql.strip() and (not boundary or boundary["end"]):
            self.scripts[-1][1].append(_FILE_LITERAL.sub(self._absolute, sql))

    def load(self, table: str, columns: str, file: Path | None, delimiter: str | None) -> None:
        """Fill a table by position. ``delimiter`` is None for a file without a header."""
        names = _header(file, delimiter) if file and delimiter else []
        source = literal(file) if file else "STDIN"
        if names:
            if not columns:  # Unlike the INSERT, a COPY needs a value for every column.
                self.scripts[-1][1].append(f"COPY {table} FROM STDIN")
            listed = ", ".join(f'"{name}"' for name in names)
            self.send(f"INSERT INTO {table} {columns} SELECT {listed} FROM read_csv({source})")
        else:
            self.send(f"COPY {table} {columns} FROM {source}")

    @contextmanager
    def reading(self, stream: Stream) -> Iterator[str]:
        """The text of a script. Empty, and noted, if it cannot be read."""
        self._includes += 1
        if self._includes > MAX_INCLUDES or len(self._files) > _MAX_INCLUDE_DEPTH:
            raise Unreadable("it includes too many files")
        text = self.folder.read(stream)
        if text.strip() == UNKNOWN:
            what = "a file of its SQL" if stream.file else "the SQL that is piped into it"
            self.unread.append(f"{what} is missing, too large, or made as the command runs")
            text = ""
        self._files.append(stream.file or self.folder.locate("-"))
        yield text
        self._files.pop()

    def _pass(self, boundary: re.Match[str]) -> None:
        if boundary["rollback"]:
            self.roll_back()
        elif not boundary["begin"]:
            self._begun_at = None
        elif self._begun_at is None:
            self._begun_at = len(self.scripts[-1][1])

    def _absolute(self, found: re.Match[str]) -> str:
        is_file = DATA_FILE.search(found[2]) or found[1][:2].lower() in ("at", "in", "re")
        return found[1] + literal(self.folder.locate(found[2])) if is_file else found[0]


def pieces_of(
    text: str, commands: re.Pattern[str], tokens: re.Pattern[str]
) -> Iterator[str | re.Match[str]]:
    """A script's statements without comments, and the client's own commands between them."""
    at, pending = 0, ""
    while at <= len(text):
        if not pending.strip() and (command := commands.match(text, at)):
            yield command
            at = command.end()
            continue
        token = next(tokens.finditer(text, at))
        pending += text[at : token.start()]
        at = token.end() + (not token[0])
        if token.lastgroup == "bodies":
            yield f"\nDELIMITER {token['delimiter']}{token['bodies']}\nDELIMITER ;\n"
        elif token["end"] is None:
            pending += " " if token["comment"] else token[0]
        elif pending.strip():
            yield pending
            pending = ""


def _header(file: Path, delimiter: str) -> list[str]:
    """Nothing unless each field looks like a name, so that no row of data is taken for one."""
    try:
        if not file.is_file():
            return []
        with open_unobserved(file) as lines:
            names = next(csv.reader([lines.readline(_MAX_HEADER)], delimiter=delimiter[0]))
    except (OSError, ValueError, csv.Error):
        return []
    return names if all(map(_HEADING.fullmatch, names)) else []
