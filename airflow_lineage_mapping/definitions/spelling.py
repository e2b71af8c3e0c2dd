"""Give a dump's names back the case in which it writes them.

SQL Server, SQLite and DuckDB ignore the case of a name but keep it, and events show it as it is
kept. The SQL engine gives such names in lower case.
"""

from __future__ import annotations

import re

from msgspec.structs import replace

from airflow_lineage_mapping.definitions.record import Definition
from airflow_lineage_mapping.event.dataset_id import DatasetId
from airflow_lineage_mapping.sql import traits_of
from airflow_lineage_mapping.sql.text.lexer import read_or_leave

KEEP_CASE = frozenset({"tsql", "sqlite", "duckdb"})

_WORD = r'\[[^\]\n]+\]|"[^"\n]+"|`[^`\n]+`|[\w$#@]+'
_NAMED = re.compile(
    r"\b(?:USE|CREATE\s+(?:\w+\s+){0,2}?(?:TABLE|VIEW|PROC\w*|FUNCTION|MACRO|TRIGGER|SYNONYM))\s+"
    rf"(?:IF\s+NOT\s+EXISTS\s+)?((?:(?:{_WORD})\.){{0,2}}(?:{_WORD}))",
    re.IGNORECASE,
)
_COLUMN = re.compile(rf"(?:[(,.]|\bAS\b|\bSELECT\b)\s*(?=({_WORD}))", re.IGNORECASE)


class Spellings:
    def __init__(self, text: str, scope: DatasetId) -> None:
        self._parts = _by_lower_case(list(scope.parts))
        #: By a name's last two parts or fewer, in lower case: its own part, and its statement.
        self._made: dict[tuple[str, ...], tuple[str, str]] = {}
        _, *pieces = _NAMED.split(read_or_leave(text, traits_of(scope.namespace)).text)
        for name, rest in zip(pieces[::2], pieces[1::2], strict=True):
            parts = _by_lower_case(words := re.findall(_WORD, name))
            for lowered, part in parts.items():
                self._parts.setdefault(lowered, part)
            ending = tuple(_bare(word).lower() for word in words[-2:])
            self._made[ending] = (_bare(words[-1]), rest)

    def restore(self, found: Definition) -> Definition:
        written = _by_lower_case(_COLUMN.findall(self._statement(found.id)[1]))
        return replace(
            found,
            id=self._id(found.id),
            parent=found.parent and self._id(found.parent),
            columns=tuple(replace(c, name=written.get(c.name, c.name)) for c in found.columns),
            search_path=tuple(self._parts.get(name, name) for name in found.search_path),
        )

    def _id(self, id_: DatasetId) -> DatasetId:
        place = (self._parts.get(part, part) for part in id_.parts[:-1])
        return id_._replace(parts=(*place, self._statement(id_)[0]))

    def _statement(self, id_: DatasetId) -> tuple[str, str]:
        made = self._made.get(id_.parts[-2:]) or self._made.get(id_.parts[-1:])
        return made or (self._parts.get(id_.parts[-1], id_.parts[-1]), "")


def _bare(word: str) -> str:
    return word.strip('[]"`')


def _by_lower_case(words: list[str]) -> dict[str, str]:
    """The first spelling of each."""
    return {bare.lower(): bare for bare in map(_bare, reversed(words))}
