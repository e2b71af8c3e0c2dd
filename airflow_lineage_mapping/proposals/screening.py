"""Find what a script does to a schema without moving rows, which ``analyze()`` passes over.

DROP TABLE orders CASCADE               the views on orders go too
ALTER TABLE orders ADD tax int NOT NULL  each INSERT must now fill tax
DROP SCHEMA raw                         a doubt, as is any DROP that is not known to be harmless
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field

from airflow_lineage_mapping.event.dataset_id import join_name
from airflow_lineage_mapping.queries.verdicts import Action
from airflow_lineage_mapping.sql import Traits
from airflow_lineage_mapping.sql.limits import Deadline, Exhausted, Unreadable
from airflow_lineage_mapping.sql.statements.alters import KIND, NOT_COLUMNS
from airflow_lineage_mapping.sql.text.lexer import read_script
from airflow_lineage_mapping.sql.text.span import STRING, Name, Span
from airflow_lineage_mapping.sql.text.splitter import ROUTINE, split_script

_CALLABLE = r"(?:TEMPORARY |TABLE )?(?:PROCEDURE|PROC|FUNCTION|ROUTINE|MACRO|AGGREGATE|PACKAGE)"
_SWEEPING = (
    r"DROP (?:SCHEMA|DATABASE|CATALOG|OWNED)"
    r"|DROP (?:TYPE|DOMAIN|EXTENSION|USER|SEQUENCE|SERVER)(?=[^;]*\bCASCADE\b)"
    r"|ALTER (?:SCHEMA|DATABASE)(?=[^;]*\b(?:RENAME|SWAP)\b)"
)
_HARMLESS_TO_DROP = (
    r"DROP (?:\w+ ){0,2}?(?:INDEX|SEQUENCE|TRIGGER|RULE|POLICY|ROLE|USER|GROUP|TYPE|DOMAIN|TAG"
    r"|EXTENSION|STATISTICS|PUBLICATION|EVENT|WAREHOUSE|PREPARE|COLLATION|TABLESPACE)"
)
_NEXT_STATEMENT = r"\n\s*+(?:ALTER|DROP|RENAME) (?:TABLE|VIEW|SCHEMA)"
_FILLS_ITSELF = r"DEFAULT(?! NULL)|GENERATED|IDENTITY|AUTO_?INCREMENT|(?:BIG|SMALL)?SERIAL\d?|AS"
_DEEPEST = 5


@dataclass
class Screening:
    #: The line, the reason and the fix.
    doubts: list[tuple[int, str, str]] = field(default_factory=list)
    changes: list[tuple[str, str | None, Action]] = field(default_factory=list)
    #: The tables and columns that are dropped with CASCADE.
    cascades: list[tuple[str, str | None]] = field(default_factory=list)
    #: For each routine that is touched, whether it is gone under that name at the end.
    routines: dict[str, bool] = field(default_factory=dict)
    #: The rest is in lower case, and has only the last part of a table's name.
    added: set[tuple[str, str]] = field(default_factory=set)
    #: Tables and views of CREATE ... IF NOT EXISTS that were not dropped before.
    kept: set[str] = field(default_factory=set)


@dataclass
class _Column:
    table: str
    name: str
    not_null: bool = False
    has_default: bool = False
    is_new: bool = False


def screen(sql: str, traits: Traits) -> Screening:
    screener = _Screener(traits)
    with suppress(Exhausted, Unreadable):  # ``analyze()`` reports these.
        screener.script(sql)
    for one in screener.columns.values():
        if one.not_null and not one.has_default:
            screener.found.changes.append((one.table, one.name, "require"))
        if one.is_new:
            screener.found.changes.append((one.table, one.name, "extend"))
    return screener.found


class _Screener:
    def __init__(self, traits: Traits) -> None:
        self._traits, self._deadline, self._line = traits, Deadline(), 1
        self._freed: set[str] = set()
        self.found = Screening()
        self.columns: dict[tuple[str, str], _Column] = {}

    def script(self, sql: str, depth: int = 0) -> None:
        script, counted = read_script(sql, self._traits, self._deadline), 0
        for step in split_script(script, self._traits, procedural=bool(depth)):
            if not depth and step.span.offset > counted:
                self._line += script.text.count("\n", counted, step.span.offset)
                counted = step.span.offset
            with suppress(Unreadable):
                if step.kind == "define" and step.span.take(f"{ROUTINE}(?<!TRIGGER)(?<!RULE)"):
                    step.span.take("BODY|IF NOT EXISTS")
                    self.found.routines[_dotted(step.span.take_name())] = False
                elif step.kind == "run":
                    self._statement(step.span, depth)

    def _statement(self, span: Span, depth: int) -> None:
        if span.find(_NEXT_STATEMENT):
            self._doubt("It runs into the next statement.", "End it with ';', or give --dialect.")
        elif sweeping := span.take(_SWEEPING):
            reason = f"{' '.join(sweeping.mask.split())} may take many tables with it."
            self._doubt(reason, "Drop or rename the tables one by one.")
        elif span.take(rf"DROP {_CALLABLE}(?: BODY)?(?: IF EXISTS)?"):
            self.found.routines |= {_dotted(one.take_name()): True for one in span.split()}
        elif span.find("RENAME TO|SET SCHEMA") and span.take(rf"ALTER {_CALLABLE}(?: IF EXISTS)?"):
            self.found.routines[_dotted(span.take_name())] = True
        elif span.take(rf"DROP {KIND}(?: IF EXISTS)?"):
            self._drop([one.take_name() for one in span.split()], bool(span.find("CASCADE")))
        elif span.take(rf"ALTER {KIND}(?: IF EXISTS)?(?: ONLY)?"):
            self._alter(span.take_name(), span)
        elif span.take("RENAME COLUMN"):
            *table, (column, _) = span.take_name()
            self.found.changes.append((_dotted(table), column, "rename"))
        elif span.take(rf"CREATE {KIND} IF NOT EXISTS"):
            self.found.kept |= {_last(span.take_name())} - self._freed
        elif span.starts("DO|EXEC|EXECUTE") and depth < _DEEPEST and (code := span.find(STRING)):
            self.script(span.part(code).string() or "", depth + 1)
        elif span.starts("DROP") and not span.starts(_HARMLESS_TO_DROP):
            words = " ".join(span.text.split()[:3])
            self._doubt(f"It is not known what depends on '{words}'.", "Check it by hand.")

    def _drop(self, tables: list[Name], cascades: bool) -> None:
        self._freed.update(map(_last, tables))
        self.found.cascades += [(_dotted(table), None) for table in tables if cascades]

    def _alter(self, table: Name, actions: Span) -> None:
        if actions.starts(r"\*"):
            self._doubt("A star after the table's name is not read.", "Leave it out.")
        elif actions.starts("RENAME TO"):
            self._freed.add(_last(table))
        verb = ""
        for action in actions.split():
            verb = action.take(r"ADD|DROP|ALTER|MODIFY|SET UNUSED").mask or verb
            if verb and not action.starts(NOT_COLUMNS):
                action.take("COLUMNS?")
                action.take("IF (?:NOT )?EXISTS")
                for entry in action.take_group().split() or [action]:
                    self._change(verb, table, entry.take_name()[0][0], entry)

    def _change(self, verb: str, table: Name, name: str, rest: Span) -> None:
        key = _dotted(table).lower(), name.lower()
        if verb.startswith("SET"):
            self.found.changes.append((_dotted(table), name, "drop"))
        elif verb == "DROP":
            self.columns.pop(key, None)
            self.found.cascades += [(_dotted(table), name)] if rest.find("CASCADE") else []
        else:
            column = self.columns.setdefault(key, _Column(_dotted(table), name))
            if verb == "ADD":
                column.is_new = True
                self.found.added.add((_last(table), name.lower()))
            if rest.find("NOT NULL|PRIMARY KEY"):
                column.not_null = not rest.starts("DROP")
            if rest.find(_FILLS_ITSELF):
                column.has_default = not rest.starts("DROP")

    def _doubt(self, reason: str, fix: str) -> None:
        self.found.doubts.append((self._line, reason, fix))


def _dotted(name: Name) -> str:
    return join_name(tuple(text for text, _ in name))


def _last(name: Name) -> str:
    return name[-1][0].lower()
