"""Cut a script into the steps that it may run, in order, without their control flow.

    IF x > 0 THEN DELETE FROM a; ELSE DELETE FROM b; END IF;
    test: x > 0    run: DELETE FROM a    run: DELETE FROM b

Every branch counts. A routine's definition is one step, however many statements it holds.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from airflow_lineage_mapping.sql.dialects import Traits
from airflow_lineage_mapping.sql.text.span import BLANKS, GROUP, NAME, WORD, Span, compiled
from airflow_lineage_mapping.sql.text.transact import transact_statements

ROUTINE = (
    r"(?:CREATE|REPLACE|ALTER) (?:OR (?:REPLACE|ALTER) )?"
    r"(?:(?:DEFINER = \S+|(?:NON)?EDITIONABLE|SECURE|TEMP|TEMPORARY|TABLE|CONSTRAINT) )*"
    r"(?P<kind>PROCEDURE|PROC|FUNCTION|TRIGGER|PACKAGE|TYPE BODY|MACRO|EVENT|TASK|RULE)"
)
_BEGIN = r"BEGIN(?! (?:;|\Z|TRANSACTION\b|TRAN\b|WORK\b|DISTRIBUTED\b))"
_BLOCK_MARK = rf"{_BEGIN}|CASE|END(?: CASE)?+(?! (?:IF|LOOP|WHILE|REPEAT|FOR)\b)|[;()]"
_TRANSACTION = (
    r"BEGIN (?:\Z|(?:TRANSACTION|TRAN|WORK|DISTRIBUTED|ISOLATION|READ|NAME|DEFERRED|IMMEDIATE"
    r"|EXCLUSIVE)\b)"
)
_NOISE = (
    rf"<< \w+ >>|\w+ :(?= (?:BEGIN|LOOP|WHILE|REPEAT|FOR)\b)|/|LOOP|REPEAT"
    rf"|DECLARE (?:CONTINUE|EXIT|UNDO) HANDLER FOR (?:(?:SQLSTATE (?:VALUE )?'~*'|NOT FOUND|\w+)"
    rf"(?: , )?)+?(?<!,)(?! ,)"
)
_SEPARATOR = re.compile(
    r";|\n[ \t]*/[ \t\r]*(?=\n\s*(?:CREATE|INSERT|UPDATE|DELETE|MERGE|BEGIN|DECLARE|DROP|ALTER|COMMIT|TRUNCATE)\b|\s*\Z)"
)
_BATCH_END = re.compile(rf"^{BLANKS}GO\b[ \t\d;\r]*$", re.M)
_SLASH_LINE = re.compile(rf"(?<=;)\s*\n{BLANKS}/{BLANKS}$", re.M)
_TOKEN = re.compile(r"[^\s;]")


class Step(NamedTuple):
    kind: Literal["run", "test", "declare", "loop", "define"]
    span: Span
    #: In an ELSE or an exception handler, so what came just before may not have happened.
    alternative: bool = False


def split_script(script: Span, traits: Traits, *, procedural: bool = False) -> Iterator[Step]:
    splitter = _Splitter(traits, declare_section=traits.declare_section or procedural)
    client_line = re.compile(compiled(traits.client_lines).pattern + r"[^\n;]*|[.\\]\w[^\n]*")
    mask, position = script.mask, 0
    while token := _TOKEN.search(mask, position):
        start = token.start()
        if line := client_line.match(mask, start):
            position = line.end()
        elif routine := splitter.routine_at(mask, start):
            position = _routine_end(mask, routine, traits)
            yield Step("define", script.cut(start, position, inside=True))
        else:
            separator = _SEPARATOR.search(mask, start)
            end, position = separator.span() if separator else (len(mask), len(mask))
            piece = script.cut(start, end, inside=True)
            if not traits.transact:
                yield from splitter.steps(piece)
                continue
            for statement in transact_statements(piece):
                if statement.starts(ROUTINE):
                    position = statement.offset - script.offset
                    break
                yield from splitter.transact_steps(statement)


def _routine_end(mask: str, routine: re.Match[str], traits: Traits) -> int:
    if traits.transact or routine["kind"] == "PACKAGE":
        end = (_BATCH_END if traits.transact else _SLASH_LINE).search(mask, routine.end())
        return end.start() if end else len(mask)
    # Between "IS" and "BEGIN", PL/SQL has declarations that end in semicolons.
    head = mask[routine.end() : mask.find(";", routine.end())]
    declares = r"(?:IS|AS) (?!SELECT|INSERT|UPDATE|DELETE|MERGE|CALL|EXEC|LANGUAGE|WITH|COPY)[A-Z_]|DECLARE"
    waiting = traits.declare_section and compiled(declares).search(head) is not None
    depth = 0
    for mark in compiled(_BLOCK_MARK).finditer(mask, routine.end()):
        if mark[0] == ";":
            if depth <= 0 and not waiting:
                return mark.start()
        else:
            depth += -1 if mark[0].startswith(("END", ")")) else 1
            waiting = waiting and mark[0] != "BEGIN"
    return len(mask)


class _Splitter:
    def __init__(self, traits: Traits, *, declare_section: bool) -> None:
        self._declare_section = declare_section
        self._declaring = False
        #: For each open block, whether it has reached an ELSE or a handler.
        self._blocks: list[bool] = []
        self._after_else = False
        self._transact = traits.transact

    def routine_at(self, mask: str, start: int) -> re.Match[str] | None:
        local = r"(?P<kind>PROCEDURE|FUNCTION)"
        found = compiled(local if self._declaring else ROUTINE).match(mask, start)
        is_option = found and found[0].startswith("ALTER") and not self._transact
        return None if is_option else found

    def steps(self, piece: Span) -> Iterator[Step]:
        """Peel the control flow off the front of what lies between two semicolons."""
        while piece and not piece.starts(_TRANSACTION):
            size = len(piece.mask)
            yield from self._peel(piece)
            if len(piece.mask) == size:
                break
        if piece:
            yield Step("declare" if self._declaring else "run", piece, any(self._blocks))

    def _peel(self, piece: Span) -> Iterator[Step]:
        if piece.take(_NOISE):
            return
        if piece.take(r"BEGIN(?: NOT)?(?: ATOMIC)?"):
            self._declaring = False
            self._blocks.append(False)
        elif self._declare_section and piece.take("DECLARE"):
            self._declaring = True
        elif piece.take(rf"END(?: (?P<of>\w+))?(?: {WORD})? \Z").mask.split()[:2] not in (
            [],
            *(["END", loop] for loop in ("LOOP", "WHILE", "REPEAT", "FOR")),
        ):
            del self._blocks[-1:]
        elif piece.take("ELSE|EXCEPTION"):
            self._blocks[-1:] = [True]
        elif not self._declaring:
            yield from self._peel_condition(piece)

    def _peel_condition(self, piece: Span) -> Iterator[Step]:
        if not piece.starts("IF|CASE|ELSIF|ELSEIF|WHEN|WHILE|UNTIL|FOR|FOREACH|FORALL"):
            return
        if piece.starts("IF|CASE|ELSIF|ELSEIF|WHEN") and piece.find("THEN"):
            if piece.take("IF|CASE"):
                self._blocks.append(False)
            else:
                piece.take(r"\w+")
                self._blocks[-1:] = [True]
            yield Step("test", piece.take_until("THEN").split("WHEN").pop())
            piece.take("THEN")
        elif piece.take("WHILE|UNTIL"):
            yield Step("test", piece.take_until("LOOP|DO|END REPEAT"))
            piece.take("DO")
        elif piece.take("FOR|FOREACH"):
            yield Step("loop", piece.take_until("LOOP|DO"))
            piece.take("DO")
        elif piece.take("FORALL"):
            yield Step("loop", piece.take_until("INSERT|UPDATE|DELETE|MERGE|EXECUTE"))

    def transact_steps(self, statement: Span) -> Iterator[Step]:
        """In T-SQL each piece of control flow is a statement of its own."""
        after_else, self._after_else = self._after_else, False
        if statement.take("IF|WHILE"):
            self._after_else = after_else
            yield Step("test", statement)
        elif statement.starts("ELSE"):
            self._after_else = True
        elif statement.starts(rf"BEGIN(?: TRY| CATCH| ATOMIC WITH {GROUP})? \Z"):
            self._blocks.append(after_else or "CATCH" in statement.mask)
        elif statement.starts("END"):
            del self._blocks[-1:]
        elif not statement.starts(rf"GO|{NAME} : \Z"):
            yield Step("run", statement, after_else or any(self._blocks))
