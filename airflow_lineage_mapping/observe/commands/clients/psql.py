"""psql: libpq's ways to name a database, variables, and the backslash commands."""

from __future__ import annotations

import re
from pathlib import Path
from urllib.parse import parse_qsl, unquote

from airflow_lineage_mapping.event.observation import Connection
from airflow_lineage_mapping.observe.commands.clients.options import (
    read_sections,
    server_namespace,
    split_options,
)
from airflow_lineage_mapping.observe.commands.clients.session import Session
from airflow_lineage_mapping.observe.commands.shell.values import UNKNOWN, Invocation, Stream
from airflow_lineage_mapping.observe.copy_options import delimiter_of, has_header
from airflow_lineage_mapping.observe.templates import literal

_VALUED = {
    "c": "command",
    "f": "file",
    "o": "output",
    "v": "set",
    "--": "variable",
    "d": "dbname",
    "h": "host",
    "p": "port",
    "U": "username",
    "F": "field-separator",
    "L": "log-file",
    "P": "pset",
    "R": "record-separator",
    "T": "table-attr",
}
_FROM_ENVIRONMENT = {
    **{key: f"PG{key.upper()}" for key in ("host", "hostaddr", "port", "user", "options")},
    "dbname": "PGDATABASE",
    "service": "PGSERVICE",
}
_URI = re.compile(
    r"postgres(?:ql)?://(?:([^@/:]*)[^@/]*@)?([^/?]*?)(?::(\d+))?(?:/([^?]*))?(?:\?(.*))?"
)
_PAIR = re.compile(r"(\w+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|(\S*))")
_VARIABLE = r"""(?<!:):(?P<quote>['"]?)(?P<name>\w+)(?P=quote)"""
_TOKEN = re.compile(
    r"""(?P<comment>--[^\n]*|/\*.*?\*/)
      | (?<!\w)[eE]'(?>[^'\\]++|\\.)*+' | '[^']*+' | "[^"]*+"
      | (?<![\w$])(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag)
      | \\(?P<command>[A-Za-z_]+|[^\s;:])(?P<rest>[^\n]*) | (?P<end>\\?;|\Z) | """
    + _VARIABLE,
    re.S | re.X,
)
_ARGUMENT = re.compile(r"""(?>'(?>[^'\\]|\\.|'')*+'|`[^`]*`|"[^"]*"|[^\s'`"\\])++|\\.*""")
_COPY_IN = re.compile(
    r"""\s*copy\s+((?:[\w.$]|"[^"]*")+)\s*(\([^)]*\))?\s*from\s+('[^']*'|[^\s;(]+)(.*)""",
    re.I | re.S,
)
_COPY_OUT = re.compile(r"(\s*copy\b.*\bto\s+)('[^']*'|[^\s;(]+)(.*)", re.I | re.S)
_END_OF_ROWS = re.compile(r"^\\\.\s*$|\Z", re.M)
_UNSEEN = {
    "gexec": r"\gexec runs SQL that a query makes",
    "!": r"\! starts another program",
}


def read(call: Invocation) -> Session:
    options, operands = split_options(call.words[1:], _VALUED)
    given = dict(zip(("dbname", "username"), operands, strict=False)) | dict(options)
    settings = _settings(call, given)
    output = call.folder.locate(given["output"]) if "output" in given else call.stdout
    session = Session(_connection(settings), call.folder, output)
    if given.keys() & {"V", "version", "l", "list", "help"}:
        return session
    if UNKNOWN in operands[1:] or (UNKNOWN in operands and "dbname" in dict(options)):
        session.unread.append("some of its arguments are known only as it runs")
    pairs = [value.partition("=") for name, value in options if name in ("set", "variable")]
    reader = _Reader(session, call, settings, {name: value for name, _, value in pairs})
    actions = [option for option in options if option[0] in ("command", "file")]
    for kind, value in actions or [("file", "-")]:
        if kind == "command":
            reader.run(Stream(value), is_argument=True)
        else:
            reader.run(call.stdin if value == "-" else Stream(file=call.folder.locate(value)))
    return session


def _settings(call: Invocation, given: dict[str, str]) -> dict[str, str]:
    """A connection string wins over options, those over a service, and that over variables."""
    environment = call.environment
    usual = {key: environment.get(name, "") for key, name in _FROM_ENVIRONMENT.items()}
    stated = {key: given.get(key, "") for key in ("host", "port")}
    stated |= {"user": given.get("username", "")} | _database_argument(given.get("dbname", ""))
    if service := stated.get("service") or usual["service"]:
        file = environment.get("PGSERVICEFILE") or f"{environment.get('HOME')}/.pg_service.conf"
        usual |= read_sections(call.folder.read_file(file), service) or {"host": UNKNOWN}
    usual["user"] = usual["user"] or environment.get("USER", UNKNOWN)
    return usual | {key: value for key, value in stated.items() if value}


def _database_argument(text: str) -> dict[str, str]:
    if uri := _URI.fullmatch(text):
        parts = zip(("user", "host", "port", "dbname"), uri.groups(), strict=False)
        return {key: unquote(value) for key, value in parts if value} | dict(parse_qsl(uri[5]))
    if "=" in text:
        return {key: quoted or plain for key, quoted, plain in _PAIR.findall(text)}
    return {"dbname": text} if text else {}


def _connection(settings: dict[str, str]) -> Connection:
    database = settings["dbname"] or settings["user"]
    host = settings["host"] or settings["hostaddr"]
    namespace = server_namespace("postgres", host, settings["port"] or "5432", database)
    path = re.search(r"search[_-]path=(\S+)", settings["options"])
    return Connection("postgres", namespace, database, tuple(path[1].split(",")) if path else ())


class _Reader:
    def __init__(
        self,
        session: Session,
        call: Invocation,
        settings: dict[str, str],
        variables: dict[str, str],
    ) -> None:
        self._session, self._call = session, call
        self._settings, self._variables = settings, variables
        self._pending: list[str] = []

    def run(self, stream: Stream, *, is_argument: bool = False) -> None:
        """The text of ``-c`` goes to the server as it is, without psql's variables."""
        with self._session.reading(stream) as text:
            at = 0
            while at <= len(text) and (token := _TOKEN.search(text, at)):
                self._pending.append(text[at : token.start()])
                at = token.end() + (not token[0])
                statement = ""
                if token["command"] in ("q", "quit") and "\\if" not in text:
                    break
                if token["command"]:
                    rest = text[token.start("rest") :] if is_argument else token["rest"]
                    at = token.start("rest") + len(rest)
                    statement = self._backslash(token["command"], rest)
                elif token["end"] is not None:
                    statement = self._take_pending()
                elif token["name"] and not is_argument:
                    self._pending.append(self._value(token))
                else:
                    self._pending.append(" " if token["comment"] else token[0])
                rows = self._call.stdin.file if is_argument else None
                if self._send(statement, rows) and not is_argument:
                    at = next(_END_OF_ROWS.finditer(text, min(at, len(text)))).end()

    def _take_pending(self) -> str:
        statement, self._pending = "".join(self._pending), []
        return statement

    def _value(self, variable: re.Match[str]) -> str:
        value = self._variables.get(variable["name"])
        if value is None:
            return "''" if variable["quote"] == "'" else variable[0]
        if variable["quote"] == '"':
            return '"' + value.replace('"', '""') + '"'
        return literal(value) if variable["quote"] else value

    def _send(self, statement: str, rows: Path | None) -> bool:
        """Returns whether rows of data follow in the script."""
        session = self._session
        if load := _COPY_IN.fullmatch(statement):
            source = load[3].lower()
            if source not in ("stdin", "pstdin"):
                rows = None if source == "program" else session.folder.locate(load[3].strip("'"))
            if source == "pstdin":
                rows = self._call.stdin.file
            if "://" not in source:
                delimiter = delimiter_of(load[4]) if has_header(load[4]) else None
                session.load(load[1], load[2] or "", rows, delimiter)
                return source == "stdin"
        elif (unload := _COPY_OUT.fullmatch(statement)) and "://" not in unload[2]:
            is_output = unload[2].lower() in ("stdout", "pstdout", "program")
            file = session.output if is_output else session.folder.locate(unload[2].strip("'"))
            statement = unload[1] + (literal(file) if file else "STDOUT")
        session.send(statement)
        return False

    def _backslash(self, command: str, rest: str) -> str:
        """Carry out a backslash command. Returns the statement that it sends, if any."""
        session = self._session
        if command == "copy":
            return f"COPY {rest.rstrip().rstrip(';')}"
        words = _ARGUMENT.findall(rest)
        following = words.pop() if words and words[-1].startswith("\\") else ""
        arguments = [self._argument(word) for word in words]
        if command in _UNSEEN:
            session.unread.append(_UNSEEN[command])
        statement = self._take_pending() if command in ("g", "gx", "gset", "gexec") else ""
        if command == "gset":
            self._variables |= dict.fromkeys(re.findall(r"(?i)\bas\s+(\w+)", statement), UNKNOWN)
        self._change_state(command, arguments)
        if following := following.removeprefix("\\\\"):
            self._send(statement, None)
            self.run(Stream(following))
            return ""
        return statement

    def _change_state(self, command: str, arguments: list[str]) -> None:
        session = self._session
        match command, arguments:
            case "set", [name, *values]:
                self._variables[name] = "".join(values)
            case "getenv", [name, variable]:
                self._variables[name] = self._call.environment.get(variable, "")
            case "i" | "include", [name]:
                self.run(Stream(file=session.folder.locate(name)))
            case "ir" | "include_relative", [name] if session.current_file:
                self.run(
                    Stream(file=session.folder.locate(str(session.current_file.parent / name)))
                )
            case "cd", [name]:
                session.folder = session.folder._replace(path=str(session.folder.locate(name)))
            case "o" | "out", _:
                session.output = session.folder.locate(arguments[0]) if arguments else None
            case "c" | "connect", [database, *others]:
                stated = dict(zip(("user", "host", "port"), others, strict=False))
                stated |= _database_argument(database)
                self._settings |= {key: value for key, value in stated.items() if value != "-"}
                session.connect(_connection(self._settings))

    def _argument(self, word: str) -> str:
        def piece(found: re.Match[str]) -> str:
            if found["name"]:
                return self._value(found)
            return UNKNOWN if found[0][0] == "`" else re.sub(r"\\(.)|'(')", r"\1\2", found[0][1:-1])

        return re.sub(rf"{_VARIABLE}|'(?>[^'\\]|\\.|'')*+'|`[^`]*`", piece, word)
