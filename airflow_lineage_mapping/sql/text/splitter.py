"""Cut a script into the steps that it may run, in order, without their control flow.

    IF x > 0 THEN DELETE FROM a; ELSE DELETE FROM b; END IF;
    test: x > 0    run: DELETE FROM a    run: DELETE FROM b

Every branch counts. A routine's definition is one step, however many statements it holds.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import Literal, NamedTuple

from airflow_lineage_mapping.event.vocabulary import TRANSACTION, TRANSACTION_MODES
from airflow_lineage_mapping.sql.dialects import Traits
from airflow_lineage_mapping.sql.text.span import BLANKS, GROUP, NAME, WORD, Span, compiled
from airflow_lineage_mapping.sql.text.transact import transact_statements

ROUTINE = (
    r"(?:CREATE|REPLACE|ALTER) (?:OR (?:REPLACE|ALTER) )?"
    r"(?:(?:DEFINER = \S+|(?:NON)?EDITIONABLE|SECURE|TEMP|TEMPORARY|TABLE|CONSTRAINT) )*"
    r"(?P<kind>PROCEDURE|PROC|FUNCTION|TRIGGER|PACKAGE|TYPE BODY|MACRO|EVENT|TASK|RULE)"
)
_WORK = f"{TRANSACTION.upper()}|DISTRIBUTED"
_BEGIN = rf"BEGIN(?! (?:;|\Z|(?:{_WORK})\b))"
_BLOCK_MARK = (
    rf"{_BEGIN}|CASE|END(?> CASE)?+(?! (?:IF|LOOP|WHILE|REPEAT|FOR)\b)|[;()]"
    r"|(?P<nested>PROCEDURE|FUNCTION)(?=[^;]{1,2000}?\b[IA]S\b)"
)
_TRANSACTION = rf"BEGIN (?:\Z|(?:{_WORK}|{TRANSACTION_MODES.upper()})\b)"
_CONDITION = r"(?:SQLSTATE (?:VALUE )?'~*'|NOT FOUND|\w++)"
_NOISE = (
    rf"<< \w+ >>|\w+ :(?= (?:BEGIN|LOOP|WHILE|REPEAT|FOR)\b)|/|LOOP|REPEAT"
    r"|#(?:VARIABLE_CONFLICT|PRINT_STRICT_PARAMS|OPTION) \w+"
    rf"|DECLARE (?:CONTINUE|EXIT|UNDO) HANDLER FOR {_CONDITION}(?> , {_CONDITION})*+"
)
_SEPARATOR = re.compile(
    r";|\n[ \t]*+/[ \t\r]*"
    r"(?=\n\s*(?:CREATE|INSERT|UPDATE|DELETE|MERGE|BEGIN|DECLARE|DROP|ALTER|COMMIT|TRUNCATE|SELECT"
    r"|WITH|CALL|EXEC|EXECUTE|GRANT|REVOKE|COMMENT|ANALYZE|RENAME|ROLLBACK|LOCK|PURGE|SET|PROMPT|REM"
    r"|SPOOL|SHOW|WHENEVER|DEFINE|EXIT|QUIT)\b|\s*(?:\Z|[/@]))"
)
# Patterns that start with one character are searched for many times faster.
_SEMICOLON, _SLASH_END = re.compile(";"), re.compile(r"/[ \t\r]*+(?:\n|\Z)")
_BATCH_END = re.compile(rf"^{BLANKS}GO\b[ \t\d;\r]*$", re.M)
_SLASH_LINE = re.compile(rf"(?<=;)\s*\n{BLANKS}/{BLANKS}$", re.M)
_DECLARES = (
    r"(?:IS|AS) (?!(?:SELECT|INSERT|UPDATE|DELETE|MERGE|CALL|CALLER|OWNER|RESTRICTED|EXECUTE"
    r"|LANGUAGE|WITH|COPY)\b)\w+"
)
_NO_DECLARATION = "INSERT|UPDATE|DELETE|MERGE INTO|CREATE|DROP|SELECT|WITH|CALL|COPY INTO"
_NO_CONTROL_FLOW = f"(?:{_NO_DECLARATION})(?! :)|{_TRANSACTION}"
# SQL*Plus's, psql's, sqlcmd's and SnowSQL's ways to run another file.
_INCLUDE = re.compile(
    r"(?:@@?|\\I(?:R|NCLUDE\w*+)?(?=\s)|__BOUND__R(?=\s)|!SOURCE|!LOAD)([^\n;]++)"
)
_TOKEN = re.compile(r"[^\s;]")


#: The branches of IF, CASE or a handler that hold some code, each as an object, outermost first.
Branch = tuple[object, ...]


class Step(NamedTuple):
    kind: Literal["run", "test", "declare", "loop", "define", "include"]
    span: Span
    branch: Branch = ()


def split_script(script: Span, traits: Traits, *, procedural: bool = False) -> Iterator[Step]:
    declares = traits.declare_section == "anywhere" or (
        traits.declare_section == "in bodies" and procedural
    )
    splitter = _Splitter(traits, declare_section=declares)
    client_line = _client_line(traits.client_lines)
    mask, position = script.mask, 0
    separators = _SEPARATOR if _SLASH_END.search(mask) else _SEMICOLON
    while token := _TOKEN.search(mask, position):
        start = token.start()
        if traits.client and (line := _INCLUDE.match(mask, start)):
            position = line.end()
            yield Step("include", script.cut(*line.span(1), inside=True))
        elif line := client_line.match(mask, start):
            position = line.end()
        elif declares and (opener := compiled("DECLARE").match(mask, start)):
            splitter.declaring, position = True, opener.end()
        elif routine := splitter.routine_at(mask, start):
            position = _routine_end(mask, routine, traits)
            yield Step("define", script.cut(start, position, inside=True))
        else:
            separator = separators.search(mask, start)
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


@cache
def _client_line(commands: tuple[str, ...]) -> re.Pattern[str]:
    """The dialect's own, psql's ``\\echo``, ``.LOGON`` of BTEQ and SQLite, and a slash."""
    own = [rf"{compiled(command).pattern}[^\n;]*" for command in commands]
    return re.compile("|".join([*own, r"[.\\]\w[^\n]*", rf"[/.]{BLANKS}(?=\n|\Z)"]))


def _routine_end(mask: str, routine: re.Match[str], traits: Traits) -> int:
    if traits.transact or routine["kind"] in ("PACKAGE", "TYPE BODY"):
        end = (_BATCH_END if traits.transact else _SLASH_LINE).search(mask, routine.end())
        return end.start() if end else len(mask)
    # Between "IS" and "BEGIN", PL/SQL has declarations that end in semicolons.
    head = mask[routine.end() : mask.find(";", routine.end())]
    declares = f"{_DECLARES}|DECLARE" if routine["kind"] == "TRIGGER" else _DECLARES
    waiting = int(traits.declare_section == "anywhere" and bool(compiled(declares).search(head)))
    in_brackets = routine["kind"] in ("MACRO", "RULE")  # only their bodies are
    depth = 0
    for mark in compiled(_BLOCK_MARK).finditer(mask, routine.end()):
        if mark[0] == ";":
            if depth <= 0 and not waiting:
                return mark.start()
        elif mark["nested"]:
            waiting += bool(waiting)
        elif in_brackets or mark[0] not in "()":
            waiting -= bool(waiting and not depth and mark[0] == "BEGIN")
            depth += -1 if mark[0].startswith(("END", ")")) else 1
    return len(mask)


class _Splitter:
    def __init__(self, traits: Traits, *, declare_section: bool) -> None:
        self._declare_section = declare_section
        self.declaring = False
        #: For each open block, the branch that it is in.
        self._blocks: list[Branch] = [()]
        #: In T-SQL, the branch of the next statement or block.
        self._next: Branch = ()
        self._transact = traits.transact

    def routine_at(self, mask: str, start: int) -> re.Match[str] | None:
        local = r"(?P<kind>PROCEDURE|FUNCTION)"
        found = compiled(local if self.declaring else ROUTINE).match(mask, start)
        is_option = found and found[0].startswith("ALTER") and not self._transact
        return None if is_option else found

    def steps(self, piece: Span) -> Iterator[Step]:
        """Peel the control flow off the front of what lies between two semicolons."""
        while piece and not piece.starts(_NO_CONTROL_FLOW):
            size = len(piece.mask)
            yield from self._peel(piece)
            if len(piece.mask) == size:
                break
        if piece.starts(_NO_DECLARATION):
            self.declaring = False
        if piece:
            yield Step("declare" if self.declaring else "run", piece, self._blocks[-1])

    def _peel(self, piece: Span) -> Iterator[Step]:
        if piece.take(_NOISE):
            return
        if piece.take(r"BEGIN(?: NOT)?(?: ATOMIC)?"):
            self.declaring = False
            self._blocks.append(self._blocks[-1])
        elif self._declare_section and piece.take("DECLARE"):
            self.declaring = True
        elif end := piece.take(rf"END(?: \w+)?(?: {WORD})? \Z"):
            if not end.starts("END (?:LOOP|WHILE|REPEAT|FOR)"):
                self._close()
        elif piece.take("ELSE|EXCEPTION"):
            self._fork()
        elif not self.declaring:
            yield from self._peel_condition(piece)

    def _close(self) -> None:
        self._blocks = self._blocks[:-1] or [()]

    def _fork(self) -> None:
        around = self._blocks[-2] if self._blocks[1:] else ()
        self._blocks[-1] = (*around, object())

    def _peel_condition(self, piece: Span) -> Iterator[Step]:
        if not piece.starts("IF|CASE|ELSIF|ELSEIF|WHEN|WHILE|UNTIL|FOR|FOREACH|FORALL"):
            return
        if piece.starts("IF|CASE|ELSIF|ELSEIF|WHEN") and piece.find("THEN"):
            if piece.take(r"\w+").mask in ("IF", "CASE"):
                self._blocks.append(())
            self._fork()
            yield Step("test", piece.take_until("THEN").split("WHEN").pop())
            piece.take("THEN")
        elif piece.take("WHILE|UNTIL"):
            yield Step("test", piece.take_until("LOOP|DO|END REPEAT"))
            piece.take("DO")
        elif piece.take("FOR|FOREACH"):
            yield Step("loop", piece.take_until("LOOP|DO"), self._blocks[-1])
            piece.take("DO")
        elif piece.take("FORALL"):
            yield Step(
                "loop", piece.take_until("INSERT|UPDATE|DELETE|MERGE|EXECUTE"), self._blocks[-1]
            )

    def transact_steps(self, statement: Span) -> Iterator[Step]:
        """In T-SQL each piece of control flow is a statement of its own."""
        branch, self._next = self._next or self._blocks[-1], ()
        if verb := statement.take("IF|WHILE|ELSE"):
            self._next = branch if verb.mask == "WHILE" else (*branch, object())
            yield Step("test", statement)
        elif statement.starts(rf"BEGIN(?: TRY| CATCH| ATOMIC WITH {GROUP})? \Z"):
            self._blocks.append((*branch, object()) if "CATCH" in statement.mask else branch)
        elif statement.starts("END"):
            self._close()
        elif not statement.starts(rf"GO|{NAME} : \Z"):
            yield Step("run", statement, branch)
