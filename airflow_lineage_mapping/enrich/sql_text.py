"""What can be told about SQL from its text alone, without loading a parser.

These tests only compare and classify. No edge comes from them.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from hashlib import blake2b

_COMMENT_OR_STRING = re.compile(r"('[^']*+')|--[^\n]*+|/\*.*?(?:\*/|\Z)", re.DOTALL)
_QUOTES = str.maketrans("", "", '"`[]')
_WORD = re.compile(r"[\w$#]+")
_WRITING_WORDS = frozenset(
    {"insert", "update", "delete", "merge", "create", "truncate", "copy", "into", "alter", "drop"}
)

_SESSION = re.compile(r"(?:use|set|reset|alter session)\b")
_NO_LINEAGE = re.compile(
    r"(?:show|describe|desc|pragma|commit|rollback|savepoint|release)\b"
    r"|(?:begin|start|end)(?: (?:transaction|tran|work)\b[\w ,]*)?$"
)
_ABOUT_SESSION = re.compile(
    r"select (?:(?:\d+|@@[\w.]+|(?:pg_catalog\.)?(?:current_\w+|session_user|user|version|database"
    r"|schema|schema_name|db_name|now|sysdate|sys_context|pg_backend_pid|last_query_id"
    r"|sqlite_version|currentdatabase) ?(?:\([^()]*\))?)(?: as \w+)? ?,? ?)++(?:from dual)?$"
)
_SOURCE = re.compile(r"\b(?:from|join) (?:table ?\( ?)?([\w$.]+)((?: as)?(?: \w+)? ?,)?")
_CATALOG = re.compile(
    r"(?:[\w$]+\.)?(?:information_schema|pg_catalog)\.\w+|sqlite_(?:master|schema)"
    r"|svv_(?:redshift_)?columns|all_tab_columns"
)
# Housekeeping is short. Longer text is not worth the search.
_LONGEST_HOUSEKEEPING = 20_000


class SqlText:
    """SQL in lower case, without comments, identifier quotes or layout."""

    def __init__(self, sql: str) -> None:
        bare = _COMMENT_OR_STRING.sub(lambda found: found[1] or " ", sql)
        self._text = " ".join(bare.translate(_QUOTES).lower().split())
        self._words = frozenset(_WORD.findall(self._text))
        self._statements = [part.strip() for part in self._text.split(";") if part.strip()]
        #: One for each statement. Two texts that differ only in layout have the same.
        self.digests = [digest(statement) for statement in self._statements]
        self.may_write = not _WRITING_WORDS.isdisjoint(self._words)

    def mentions(self, name: str) -> bool:
        """Whether a name, dotted or not, stands whole in the text."""
        name = name.lower()
        words = _WORD.findall(name)
        if not words or not self._words.issuperset(words):
            return False
        return words == [name] or any(
            not _WORD.fullmatch(self._text[at - 1 : at])
            and not _WORD.fullmatch(self._text[at + len(name) : at + len(name) + 1])
            for at in self._places(name)
        )

    def _places(self, name: str) -> Iterator[int]:
        at = self._text.find(name)
        while at >= 0:
            yield at
            at = self._text.find(name, at + 1)

    def only_sets_session(self) -> bool:
        """``USE`` and ``SET`` move no data, but decide what later statements' names mean."""
        return bool(self._statements) and all(
            _SESSION.match(statement) and "select" not in statement
            for statement in self._statements
        )

    def is_housekeeping(self) -> bool:
        """Whether it only asks about the session or the catalog, or controls a transaction."""
        return len(self._text) < _LONGEST_HOUSEKEEPING and all(
            _NO_LINEAGE.match(statement)
            or _ABOUT_SESSION.match(statement)
            or (not self.may_write and _reads_only_catalog(statement))
            for statement in self._statements
        )


# An event's SQL is asked about several times, and its run's next event has the same.
read_text = lru_cache(maxsize=16)(SqlText)


def digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=12).hexdigest()


def _reads_only_catalog(statement: str) -> bool:
    sources = _SOURCE.findall(statement)
    return bool(sources) and all(_CATALOG.fullmatch(name) and not more for name, more in sources)
