"""When a task has ended, ask a server what its statements left unsaid.

That is the search path, the columns of a table that was filled by position, and which tables are
views or have triggers or partitions. The question goes over a connection of our own, so the task's
transactions are untouched. Without an answer in time, the relay has only its definitions.
"""

from __future__ import annotations

import re
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from airflow_lineage_mapping.event.observation import Connection, Observation, Statement, Trait
from airflow_lineage_mapping.observe.drivers.driver import Answer, Catalog

_MOST_SECONDS = 2.0
_MOST_TABLES = 50
_NAME = r"""(?:\w++|"[^"]+")"""
_MOST_WORDS = 5000
_USES_A_TABLE = re.compile(
    rf"\b(?:from|join|into|update|table|view|copy|call|truncate)\s+(?!pg_){_NAME}", re.I
)
_BY_POSITION = re.compile(
    rf"\b(?:insert\s+into|copy)\s+({_NAME}(?:\.{_NAME})?)\s+(?:\(\s*)?(?:values|select|with|from|to)\b",
    re.I,
)


def ask(seen: Observation, catalogs: dict[Connection, Catalog]) -> Callable[[], None]:
    """Start asking. Gives a function that waits for the answers, and adds them to ``seen``.

    A thread asks, so that other work goes on and a silent server cannot hold up the task's end.
    """
    own = {key: [one for one in seen.statements if one.connection == key] for key in catalogs}
    questions = {
        connection: question
        for connection, catalog in catalogs.items()
        if (question := _question(own[connection], catalog))
    }
    answers: dict[Connection, Answer] = {}
    is_too_late = threading.Event()

    def ask_each() -> None:
        for connection, question in questions.items():
            with suppress(Exception):
                if not is_too_late.is_set():
                    answers[connection] = question()

    def add_answers() -> None:
        thread.join(_MOST_SECONDS)
        is_too_late.set()
        for connection, answer in answers.copy().items():
            _add(seen, connection, own[connection], answer)

    if not questions:
        return lambda: None
    (thread := threading.Thread(target=ask_each, daemon=True)).start()
    return add_answers


def _question(own: list[Statement], catalog: Catalog) -> Callable[[], Answer] | None:
    if not (ran := [one for one in own if one.count and _USES_A_TABLE.search(one.sql)]):
        return None
    # In a session of its own, a bare name may mean another table.
    named = ((one, name) for one in ran for name in _BY_POSITION.findall(one.sql))
    tables = list(dict.fromkeys(name for one, name in named if "." in name or not one.session))
    return partial(catalog, tables[:_MOST_TABLES], _words(ran))


def _add(seen: Observation, connection: Connection, own: list[Statement], answer: Answer) -> None:
    known = replace(connection, search_path=answer.search_path or connection.search_path)
    for statement in own:
        statement.connection = known
    # They never ran, so they are not in the order, and only their columns count.
    seen.statements += [
        Statement(f"SELECT * FROM {table}", known, count=0, columns=tuple(names))
        for table, names in answer.columns
        if names
    ]
    database = connection.database or ""
    seen.traits += [(database, schema, name, Trait[is_]) for schema, name, is_ in answer.traits]


def _words(statements: list[Statement]) -> list[str]:
    words = dict.fromkeys(word for one in statements for word in re.findall(_NAME, one.sql))
    return [word.strip('"') if word[0] == '"' else word.lower() for word in words][:_MOST_WORDS]
