"""Tell from a template what it does to its transaction and its session."""

from __future__ import annotations

import enum
import re
from typing import NamedTuple

from airflow_lineage_mapping.event.vocabulary import TRANSACTION, TRANSACTION_MODES


class Kind(enum.Enum):
    BEGIN = enum.auto()
    COMMIT = enum.auto()
    ROLLBACK = enum.auto()
    SAVEPOINT = enum.auto()
    ROLLBACK_TO = enum.auto()
    #: It changes what bare names mean.
    SETTING = enum.auto()
    DDL = enum.auto()
    OTHER = enum.auto()


class Step(NamedTuple):
    kind: Kind
    #: The statements, or a savepoint's name.
    text: str


_WORK = rf"(?:\s+(?:{TRANSACTION}))?"
_CONTROLS = {
    Kind.BEGIN: rf"(?:begin{_WORK}|start\s+transaction)"
    rf"(?:\s+(?:{TRANSACTION_MODES}|with)\b[\w\s,]*)?",
    Kind.ROLLBACK_TO: rf"rollback{_WORK}\s+to\s+(?:savepoint\s+)?(?P<to>\S+)",
    Kind.SAVEPOINT: r"(?:savepoint|save\s+tran\w*)\s+(?P<name>\S+)",
    Kind.COMMIT: rf"(?:commit|end){_WORK}(?:\s+and\s+no\s+chain)?",
    Kind.ROLLBACK: rf"(?:rollback|abort){_WORK}(?:\s+and\s+no\s+chain)?",
}
_CONTROL = re.compile("|".join(f"(?P<{k.name}>{text})" for k, text in _CONTROLS.items()), re.I)
_SETTING = re.compile(
    r"use\s|(?:re)?set\s+(?:session\s+|local\s+)?(?:search_path|schema|catalog|all)\b"
    r"|alter\s+session\s+set\s+current_schema|select\s+[\w.]*set_config\s*\(\s*'search_path'",
    re.I,
)
_DDL = re.compile(r"(?:create|alter|drop|truncate|rename)\s(?!(?:or\s+replace\s+)?temp)", re.I)
# Semicolons inside these do not end a statement.
_HAS_BODY = re.compile(
    r"\$\w*\$|\b(?:procedure|function|trigger|declare)\b|\bbegin\s+(?!tran|work)\w", re.I
)
_PIECE = re.compile(r"""(?>[^;'"]+|'[^']*'?|"[^"]*"?)+""")
#: What it makes can be seen on its own connection only.
PRIVATE = re.compile(r"\b(?:temp|temporary|volatile|pg_temp|attach)\b|\s#\w", re.I)


def steps_of(template: str) -> list[Step]:
    pieces = [piece.strip() for piece in _PIECE.findall(template) if piece.strip()]
    if len(pieces) > 1 and _HAS_BODY.search(template):
        first, last = _step(pieces[0]), _step(pieces[-1])
        if last.kind is Kind.ROLLBACK and first.kind is Kind.BEGIN:
            return [first, Step(Kind.OTHER, template), last]
        is_closed = pieces[-1].lower().startswith("commit")
        return [Step(Kind.OTHER, template), *[last] * is_closed]
    return [_step(piece) for piece in pieces]


def _step(text: str) -> Step:
    if control := _CONTROL.fullmatch(text):
        name = control["to"] or control["name"] or ""
        return Step(Kind[str(control.lastgroup)], name.strip('"`').lower())
    if _SETTING.match(text):
        return Step(Kind.SETTING, text)
    return Step(Kind.DDL if _DDL.match(text) else Kind.OTHER, text)
