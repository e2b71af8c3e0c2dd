"""mysql and mariadb: option files, ``source`` and ``use``."""

from __future__ import annotations

import re

from airflow_lineage_mapping.event.observation import Connection
from airflow_lineage_mapping.observe.commands.clients.options import (
    read_sections,
    server_namespace,
    split_options,
)
from airflow_lineage_mapping.observe.commands.clients.session import Session, pieces_of
from airflow_lineage_mapping.observe.commands.shell.values import UNKNOWN, Invocation, Stream

_VALUED = {"e": "execute", "h": "host", "P": "port", "u": "user", "D": "database", "S": "socket"}
_TOKEN = re.compile(
    r"""(?P<comment>(?:--\s|\#)[^\n]*|/\*(?!!).*?\*/)
      | '(?>[^'\\]++|\\.)*+' | "(?>[^"\\]++|\\.)*+" | `[^`]*+`
      | ^[ \t]*delimiter[ \t]+(?P<delimiter>[^\s;]+)(?P<bodies>.*?)(?:^[ \t]*delimiter[ \t]+;|\Z)
      | (?P<end>;|\\[gG]|\Z)""",
    re.I | re.M | re.S | re.X,
)
# The client's own commands end with their line, and need no semicolon.
_COMMAND = re.compile(r"\s*(source\s|\\\.|use\s|\\u|system\s|\\!)[ \t]*([^;\n]*);?", re.I)


def read(call: Invocation) -> Session:
    options, operands = split_options(call.words[1:], _VALUED, attached="p")
    given = dict(options) | dict(zip(("database",), operands, strict=False))
    settings = _usual_settings(call, given) | given
    database = settings.get("database")
    namespace = server_namespace("mysql", settings["host"], settings["port"], database)
    session = Session(Connection("mysql", namespace, database), call.folder, call.stdout)
    if not given.keys() & {"V", "version", "help"}:
        texts = [value for name, value in options if name == "execute"]
        _run(session, Stream(" ".join(texts)) if texts else call.stdin)
    return session


def _usual_settings(call: Invocation, given: dict[str, str]) -> dict[str, str]:
    environment = call.environment
    settings = {
        "host": environment.get("MYSQL_HOST", ""),
        "port": environment.get("MYSQL_TCP_PORT", "3306"),
    }
    home = f"{environment.get('HOME')}/.my.cnf"
    usual = ["/etc/my.cnf", "/etc/mysql/my.cnf", given.get("defaults-extra-file"), home]
    files = [given["defaults-file"]] if "defaults-file" in given else usual
    for name in filter(None, [] if "no-defaults" in given else files):
        text = call.folder.read_file(name)
        if text != UNKNOWN:
            settings |= read_sections(re.sub(r"(?m)^!.*", "", text), "client", "mysql")
        elif name in given.values():
            settings["host"] = UNKNOWN
    # A login path is kept in an encrypted file.
    return settings | ({"host": UNKNOWN} if "login-path" in given else {})


def _run(session: Session, stream: Stream) -> None:
    with session.reading(stream) as text:
        for piece in pieces_of(text, _COMMAND, _TOKEN):
            if isinstance(piece, str):
                session.send(piece)
            else:
                _own_command(session, piece[1].lower(), piece[2].strip())


def _own_command(session: Session, command: str, argument: str) -> None:
    if command.startswith(("source", "\\.")):
        _run(session, Stream(file=session.folder.locate(argument)))
    elif command.startswith(("use", "\\u")):
        session.send(f"USE {argument}")
    else:
        session.unread.append("system starts another program")
