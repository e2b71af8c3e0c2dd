"""What can be told about SQL from its text alone, without loading a parser.

These tests only compare and classify. No edge comes from them.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from hashlib import blake2b

from airflow_lineage_mapping.event.vocabulary import TRANSACTION, WITHOUT_QUOTES
from airflow_lineage_mapping.sql import traits_of
from airflow_lineage_mapping.sql.text.lexer import read_or_leave
from airflow_lineage_mapping.sql.text.span import Span

_NAME = re.compile(r"[\w$#.]+")
_WRITING = "insert|update|delete|merge|create|truncate|copy|into|alter|drop"
_WRITING_WORD = re.compile(rf"(?<![\w$#.])(?!(?<=for )update)(?:{_WRITING})(?![\w$#.])", re.I)
_QUERY = re.compile(r"[\s(]*(?:SELECT|WITH)\b")
# Escapes and comments that only some dialects have, and T-SQL's next statement.
_UNSURE = re.compile(r"[\\#]|(?<!:)//|\b(?:exec|execute|sp_executesql)\b", re.I)

_SESSION = re.compile(r"(?:use|set|reset|alter session)\b")
_MOVES_SESSION = re.compile(r"use |(?:set|alter session set) [\w ]*(?:search_path|schema|catalog)")
_NO_LINEAGE = re.compile(
    r"(?:show|describe|desc|pragma|commit|rollback|savepoint|release)\b"
    rf"|(?:begin|start|end)(?: (?:{TRANSACTION})\b[\w ,]*)?$"
)
_ABOUT_SESSION = re.compile(
    r"select (?>(?:\d+|@@[\w.]+|(?:pg_catalog\.)?(?:current_\w+|session_user|user|version|database"
    r"|schema_name|schema|db_name|now|sysdate|sys_context|pg_backend_pid|last_query_id"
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
        statements = list(_statements(sql))
        self._statements = list(filter(None, (_plain(one.text) for one in statements)))
        self._text = "; ".join(self._statements)
        names = set(_NAME.findall(self._text))
        # In T-SQL, db..orders is orders in the default schema.
        self._names = names | {name.rpartition("..")[2] for name in names if ".." in name}
        #: One for each statement. Two texts that differ only in layout have the same.
        self.digests = [digest(statement) for statement in self._statements]
        has_the_word = not names.isdisjoint(_WRITING.split("|"))
        self.may_write = has_the_word and any(map(_may_write, statements))

    def mentions(self, name: str) -> bool:
        """Whether a name stands in the text as it is: not as a part of a longer, dotted one."""
        name = name.lower()
        return name in (self._names if _NAME.fullmatch(name) else self._text) and bool(name)

    def names_table(self, parts: Sequence[str]) -> bool:
        """Whether the text has a table's name, whole or without its leading parts."""
        return any(self.mentions(".".join(parts[start:])) for start in range(len(parts)))

    def only_sets_session(self) -> bool:
        """``USE`` and ``SET`` move no data, but decide what later statements' names mean."""
        return bool(self._statements) and all(
            _SESSION.match(statement) and "select" not in statement
            for statement in self._statements
        )

    def has_own_session(self) -> bool:
        """Whether it chooses a schema and then works in it, as one call to a hook does."""
        return any(map(_MOVES_SESSION.match, self._statements)) and not self.only_sets_session()

    def is_housekeeping(self) -> bool:
        """Whether it only asks about the session or the catalog, or controls a transaction."""
        return len(self._text) < _LONGEST_HOUSEKEEPING and all(
            _NO_LINEAGE.match(statement)
            or _ABOUT_SESSION.match(statement)
            or (not self.may_write and _reads_only_catalog(statement))
            for statement in self._statements
        )


# An event's SQL is asked about several times, and its run's next event has the same.
read_text = lru_cache(maxsize=4)(SqlText)


def _statements(sql: str) -> Iterator[Span]:
    script = read_or_leave(sql, traits_of(None))
    for found in re.finditer("[^;]+", script.mask):
        yield Span(script.text[found.start() : found.end()], found[0])


def _may_write(statement: Span) -> bool:
    """A plain query's strings and quoted names are only data. Elsewhere they may be SQL."""
    is_plain = _QUERY.match(statement.mask) and not _UNSURE.search(statement.text)
    return bool(_WRITING_WORD.search(statement.mask if is_plain else statement.text))


def _plain(statement: str) -> str:
    return " ".join(statement.translate(WITHOUT_QUOTES).lower().split())


def digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=12).hexdigest()


def _reads_only_catalog(statement: str) -> bool:
    sources = _SOURCE.findall(statement)
    return bool(sources) and all(_CATALOG.fullmatch(name) and not more for name, more in sources)
