"""Trace a task's statements, as one script for each connection and session.

Values that came from Python are given a table of their own, so that the SQL's tracing follows them
through expressions, temporary tables and triggers like any column:

    INSERT INTO t (a) VALUES (upper(:_0))
    INSERT INTO t (a) VALUES (upper((SELECT r.p0 FROM lineage_rows.w7 r)))
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from airflow_lineage_mapping.definitions.record import Column, Definition, Kind, Source
from airflow_lineage_mapping.event import observation
from airflow_lineage_mapping.event.access import Json, decode, encode
from airflow_lineage_mapping.event.dataset_id import DatasetId
from airflow_lineage_mapping.event.merging import distinct_datasets
from airflow_lineage_mapping.event.observation import PLACEHOLDER, Observation, Outcome, Statement
from airflow_lineage_mapping.event.vocabulary import BETWEEN_SCRIPTS
from airflow_lineage_mapping.observe.drivers.steps import Kind as StepKind
from airflow_lineage_mapping.observe.drivers.steps import steps_of
from airflow_lineage_mapping.observe.templates import outline, template_of
from airflow_lineage_mapping.pipeline.enrich.sql.connection import Connection, name_parts
from airflow_lineage_mapping.pipeline.enrich.sql.script import Origin, Script
from airflow_lineage_mapping.pipeline.enrich.sql.sql_text import SqlText
from airflow_lineage_mapping.pipeline.enrich.sql.tracer import Tracer
from airflow_lineage_mapping.pipeline.enrich.sql.tracing import Traced
from airflow_lineage_mapping.sql import dialect_for, traits_of
from airflow_lineage_mapping.sql.result import Result

#: The namespace of a database in memory, whose own tables are all temporary.
MEMORY = "memory://"
#: What stands for a value of the task's while its statement is traced.
FROM_PYTHON = re.compile(
    r"\(SELECT r\.p\d+ FROM lineage_rows\.w\d+ (?:AS )?r\)|(?<!\w)\(NULL\)", re.I
)
_ROWS_TABLE = re.compile(r"(?:^|\.)lineage_rows\.w(\d+)$", re.I)
_MARKER = "lineage_result_"
_COPY_IN = re.compile(r"copy\s+([^(]+?)\s*(?:\(([^)]*)\))?\s*from\s+stdin\b.*", re.I | re.S)
_WHOLE_TABLE = re.compile(
    r"select\s+\*\s+from\s+[\w.\"`\[\]-]+\s*(?:$|(?:where|order|limit)\b(?!.*\bunion\b))",
    re.I | re.S,
)
CALLS = re.compile(r"\s*(?:call|exec\w*|do|refresh|select\s+(?:\*\s+from\s+)?[\w.\"]+\s*\()", re.I)
_DEPENDS_ON_ORDER = re.compile(r"\b(?:create|drop|truncate|rename|alter|delete|use|reset)\b", re.I)


def write_of(table: str) -> int | None:
    """The place in ``writes`` that a table stands for, if it is one of ours."""
    found = _ROWS_TABLE.search(table)
    return int(found[1]) if found else None


@dataclass
class Group:
    """The statements of one connection and session."""

    statements: dict[int, Statement]
    #: All that ran, for what it read.
    read: Traced
    #: What was committed. None if nothing was, or the event's own SQL has said it all.
    committed: Traced | None
    #: It adds to the event, and is not only a second copy of the event's own SQL.
    is_new: bool
    results: dict[int, list[Result]] = field(default_factory=dict)


class Scripts:
    def __init__(self, seen: Observation, tracer: Tracer, time: float) -> None:
        self._seen, self._tracer, self._time = seen, tracer, time
        self._statements = {
            place: statement
            for place, statement in enumerate(seen.statements)
            if statement.outcome is not Outcome.FAILED
            and not SqlText(statement.sql).is_housekeeping()
        }
        self._reads = {read.statement for read in seen.reads}
        self._writes = {write.statement: place for place, write in enumerate(seen.writes)}
        self._own: set[int] = set()
        #: How Airflow names each connection, and the tables that it looked up there.
        self._named: dict[observation.Connection, Connection] = {}
        self._looked_up: list[Script] = []

    def reconcile(self, scripts: list[Script]) -> list[Script]:
        """Each statement counts once: an operator's own as Airflow has it, a hook's as we do."""
        outlines: dict[str, list[int]] = defaultdict(list)
        for place, statement in self._statements.items():
            outlines[outline(statement.sql)].append(place)
        return [s for s in scripts if not (s.sql and self._take_over(s, outlines))]

    def trace(self) -> list[Group]:
        orders: dict[tuple[observation.Connection, int], list[int]] = defaultdict(list)
        for place in self._seen.order:
            if statement := self._statements.get(place):
                orders[statement.connection, statement.session].append(place)
        self._learn_result_columns()
        return [
            group for (where, _), order in orders.items() if (group := self._group(where, order))
        ]

    def table_called(self, name: str, where: observation.Connection | None) -> DatasetId | None:
        """With no connection, the table that all of the task's connections would take it for."""
        choices = {where} if where else {s.connection for s in self._statements.values()}
        found = {self._sole_input(f"SELECT 1 FROM {name}", one) for one in choices}
        return found.pop() if len(found) == 1 else None

    def _sole_input(self, sql: str, where: observation.Connection) -> DatasetId | None:
        inputs = self._tracer.trace(Script(sql, self._connection(where))).inputs
        return DatasetId.of(inputs[0]) if len(inputs) == 1 else None

    def _take_over(self, script: Script, outlines: dict[str, list[int]]) -> bool:
        if script.is_child_job:
            return False  # no driver sent it
        places = [place for text in _outlines(script) for place in outlines.get(text, ())]
        sent = dict.fromkeys(self._statements[place].connection for place in places)
        there = script.connection
        same = [one for one in sent if one.namespace == there.namespace] or list(sent)
        if not there.namespace:
            return any(one.namespace for one in sent)
        same = [one for one in same if _agree(one.database, there.database)]
        if len({one.namespace for one in same}) == 1:
            self._named |= dict.fromkeys(same, there)
        if script.from_hook:
            self._looked_up.append(script)
            watches = (s.connection.namespace == there.namespace for s in self._seen.statements)
            return "sql" in self._seen.watched and bool(same or any(watches))
        self._own.update(p for p in places if self._statements[p].connection in same)
        if len(paths := {one.search_path for one in same}) == 1 and (path := paths.pop()):
            script.connection = replace(there, search_path=path)
        # Tracing replaces the datasets of the event's own SQL, so their columns are kept here.
        self._looked_up.append(replace(script, inputs=_copy(script.inputs), outputs=[]))
        return False

    def _connection(self, seen: observation.Connection) -> Connection:
        named = self._named.get(seen) or Connection()
        dialect = dialect_for(seen.dialect)
        path = seen.search_path or self._roles_path(seen)
        schema = path[0] if path else named.schema or traits_of(dialect).usual_schema
        return Connection(
            named.namespace or seen.namespace or MEMORY,
            dialect,
            named.database or seen.database,
            schema,
            path if len(path) > 1 or dialect in ("postgres", "redshift") else (),
        )

    def _roles_path(self, seen: observation.Connection) -> tuple[str, ...]:
        if not (seen.namespace and seen.database and seen.role):
            return ()
        path = self._tracer.registry.search_path(seen.namespace, seen.database, seen.role)
        return tuple(schema for schema in path or () if schema != "$user")

    def _learn_result_columns(self) -> None:
        """``SELECT * FROM t`` has just shown what the columns of t are."""
        ddl = SqlText(";".join(s.sql for s in self._statements.values() if _is_ddl(s.sql)))
        for statement in self._statements.values():
            if statement.columns and not statement.session and _WHOLE_TABLE.match(statement.sql):
                sql = re.split(r"\s(?:where|order|limit)\b", statement.sql, flags=re.I)[0]
                table = self._sole_input(sql, statement.connection)
                if table and table.namespace != MEMORY and not ddl.names_table(table.parts):
                    columns = tuple(map(Column, statement.columns))
                    known = self._tracer.registry.relation(table)
                    kind = known.kind if known else Kind.TABLE
                    self._tracer.registry.add(
                        Definition(table, kind, Source.RESULT, self._time, columns, complete=True)
                    )

    def _group(self, where: observation.Connection, order: list[int]) -> Group | None:
        statements = {place: self._statements[place] for place in order}
        session = statements[order[0]].session
        is_new = any(p not in self._own or self._is_fed(p) for p in statements if not self._sets(p))
        if not is_new and self._reads.isdisjoint(statements):
            return None
        if is_new and not session:
            order = [p for p in order if p not in self._own or p in self._reads or self._is_fed(p)]
        if not session and not any(_DEPENDS_ON_ORDER.search(s.sql) for s in statements.values()):
            order = list(dict.fromkeys(order))
        done = [place for place in order if not _is_undone(statements[place])]
        whole = len(done) == len(order)
        read = self._trace(where, order, completed=is_new and whole)
        committed = read if whole else self._trace(where, done, completed=is_new) if done else None
        return Group(statements, read, committed if is_new else None, is_new, _results(read))

    def _sets(self, place: int) -> bool:
        return SqlText(self._statements[place].sql).only_sets_session()

    def _is_fed(self, place: int) -> bool:
        return place in self._writes and bool(self._seen.writes[self._writes[place]].links)

    def _trace(self, where: observation.Connection, order: list[int], *, completed: bool) -> Traced:
        sql = BETWEEN_SCRIPTS.join(line for place in order for line in self._lines(place))
        connection, text = self._connection(where), SqlText(sql)

        def named(datasets: Iterator[Json]) -> list[Json]:
            here = (one for one in datasets if one["namespace"] == connection.namespace)
            return _copy(
                distinct_datasets(d for d in here if text.names_table(name_parts(d["name"])))
            )

        alike = [s for s in self._looked_up if _agree(s.connection.database, connection.database)]
        inputs = named(one for script in alike for one in script.inputs)
        outputs = named(one for script in alike for one in script.outputs) if text.may_write else []
        script = Script(sql, connection, Origin.PARSER, inputs, outputs, completed)
        script.from_hook = script.is_blanked = True
        return self._tracer.trace(script)

    def _lines(self, place: int) -> Iterator[str]:
        sql, write = self._statements[place].sql, self._writes.get(place)
        if place in self._reads:
            yield f"SELECT 1 AS {_MARKER}{place}"
        if write is not None and (copy := _COPY_IN.fullmatch(sql)):
            width = copy[2].count(",") + 1 if copy[2] else len(self._seen.writes[write].columns)
            values = ", ".join(f":_{number}" for number in range(width))
            listed = f" ({copy[2]})" if copy[2] else ""
            if width and not listed:  # Unlike the INSERT, it needs a value for every column.
                yield f"COPY {copy[1]} FROM STDIN"
            sql = f"INSERT INTO {copy[1]}{listed} VALUES ({values})" if width else sql
        value = "(NULL)" if write is None else rf"(SELECT r.p\1 FROM lineage_rows.w{write} r)"
        yield PLACEHOLDER.sub(value, sql).rstrip("; \n")
        if place in self._reads:
            yield f"SELECT 1 AS {_MARKER}"


def _outlines(script: Script) -> set[str]:
    """The outline of each statement, whichever kind of placeholder its driver has."""
    dialect = script.connection.dialect or ""
    texts = {template_of(script.sql, dialect, marks).text for marks in ("", "%", "?:$@")}
    steps = (step for text in texts for step in steps_of(text))
    return {outline(text) for text in texts} | {outline(step.text) for step in steps}


def _results(traced: Traced) -> dict[int, list[Result]]:
    found: dict[int, list[Result]] = defaultdict(list)
    place = ""
    for result in traced.lineage.results:
        name = (result.columns[0].name or "").lower() if result.columns else ""
        if name.startswith(_MARKER):
            place = name.removeprefix(_MARKER)
        elif place.isdecimal():
            found[int(place)].append(result)
    return found


def _is_undone(statement: Statement) -> bool:
    """A plain query is seldom committed, and has done its work all the same."""
    if statement.outcome is Outcome.DONE or re.match(r"copy\b.*\bto\s", statement.sql, re.I | re.S):
        return False
    return SqlText(statement.sql).may_write or bool(CALLS.match(statement.sql))


def _is_ddl(sql: str) -> bool:
    return any(step.kind is StepKind.DDL and step.text[:1] not in "tT" for step in steps_of(sql))


def _agree(one: str | None, other: str | None) -> bool:
    return not (one and other) or one.lower() == other.lower()


def _copy(datasets: list[Json]) -> list[Json]:
    copied: list[Json] = decode(encode(datasets))
    return copied
