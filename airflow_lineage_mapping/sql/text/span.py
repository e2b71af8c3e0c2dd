"""A piece of SQL that patterns can search without being misled by strings or brackets.

    text   Insert into "t" (a) select 'x;' from u
    mask   INSERT INTO "~" (A) SELECT '~~' FROM U
    flat   INSERT INTO "~" (~) SELECT '~~' FROM U

Patterns are regular expressions in upper case, matched on ``flat`` as whole words. A space in one
stands for any gap between two tokens.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cache

from airflow_lineage_mapping.sql.limits import Unreadable

#: The parts of a dotted name as written, each with whether it was quoted.
Name = list[tuple[str, bool]]

STRING = r"'~*+'"
GROUP = r"\(~*+\)"
WORD = r'(?:"~*+"|[\w$#@]++)'
_PART = r'"~*+"|[\w$#@]++(?>-[\w$#@]++)*+'
NAME = rf"(?:{_PART})(?>\s*+\.\.?\s*+(?:{_PART}))*+"
#: Blanks within a line; a space in a pattern would match a line break too.
BLANKS = r"[^\S\n]*+"

_BRACKET = re.compile(r"[()\[\]{}]")
_CLOSERS = (")", "]", "}")
_CASE = re.compile(r"(?:CASE(?<![\w.$@#]CASE)|END(?<![\w.$@#]END))(?![\w$#])")
_ANGLE = re.compile(r"\b(?:STRUCT|ARRAY|MAP)\s*<(?![>=])|>")
_NAME_OR_STRING = f"{NAME}|{STRING}"
_NAME_PIECE = re.compile(rf"{_PART}|\.\.")
_PLAIN_NAMES = re.compile(r"(?!.*CASE)\w++(?>\s*+,\s*+\w++)*+", re.S)
_QUERY = re.compile(r"[\s(]*+(?:SELECT|SEL|WITH|VALUES|FROM|TABLE|PIVOT|UNPIVOT)[\s(*'\"]")


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    spaced = pattern.replace(" ", r"(?:\s++|(?<!\w)|(?!\w))")
    return re.compile(rf"(?:(?<![\w.$@#])|(?!\w))(?:{spaced})(?:(?![\w$#])|(?<!\w))")


@cache
def _keywords(pattern: str) -> tuple[str, ...] | None:
    """For each alternative, the longest word that it must hold. None if one needs no word."""
    outermost = _hide_nested(re.sub(r"\\.|\[.*?\]", "~", pattern), _BRACKET, _CLOSERS)
    needed = [re.findall(r"[A-Z_]++(?![?*{])", part) for part in outermost.split("|")]
    return tuple(max(found, key=len) for found in needed) if all(needed) else None


def may_match(pattern: str, text: str) -> bool:
    """Looking for plain words is many times faster than a search that finds nothing."""
    keywords = _keywords(pattern)
    for keyword in keywords or ():
        if keyword in text:
            return True
    return keywords is None


def _hide_nested(text: str, marks: re.Pattern[str], closers: tuple[str, ...]) -> str:
    """Blank what is between each outermost opening mark and its closing one."""
    pieces, depth, done, opened = [], 0, 0, 0
    for mark in marks.finditer(text):
        if mark[0] not in closers:
            depth += 1
            if depth == 1:
                opened = mark.end()
        elif depth:
            depth -= 1
            if not depth:
                pieces += [text[done:opened], "~" * (mark.start() - opened)]
                done = mark.start()
    return "".join(pieces) + text[done:]


class Span:
    """``take`` and its like consume from the front; the other methods leave the span as it is."""

    __slots__ = ("_flat", "mask", "offset", "text")

    def __init__(self, text: str, mask: str, offset: int = 0, flat: str | None = None) -> None:
        self.text = text
        self.mask = mask
        self.offset = offset
        self._flat = flat

    @property
    def flat(self) -> str:
        if self._flat is None:
            flat = _hide_nested(self.mask, _BRACKET, _CLOSERS)
            if "CASE" in flat:
                flat = _hide_nested(flat, _CASE, ("END",))
            if "<" in flat and may_match("STRUCT|ARRAY|MAP", flat):
                flat = _hide_nested(flat, _ANGLE, (">",))
            self._flat = flat
        return self._flat

    def __bool__(self) -> bool:
        return bool(self.mask)

    def __add__(self, other: Span) -> Span:
        return _joined([self, other])

    def cut(self, start: int = 0, end: int | None = None, *, inside: bool = False) -> Span:
        """A part without its outer blanks. Say ``inside`` if it lies within brackets."""
        raw = self.mask[start:end]
        if (mask := raw.strip()) is not raw:
            start += len(raw) - len(raw.lstrip())
        end = start + len(mask)
        flat = None if inside or self._flat is None else self._flat[start:end]
        return Span(self.text[start:end], mask, self.offset + start, flat)

    def part(self, match: re.Match[str], group: int | str = 0) -> Span:
        return self.cut(*match.span(group)) if match[group] else words()

    def starts(self, pattern: str) -> re.Match[str] | None:
        return compiled(pattern).match(self._flat or self.flat)

    def find(self, pattern: str) -> re.Match[str] | None:
        flat = self._flat or self.flat
        return compiled(pattern).search(flat) if may_match(pattern, flat) else None

    def find_all(self, pattern: str) -> Iterator[re.Match[str]]:
        flat = self._flat or self.flat
        return compiled(pattern).finditer(flat) if may_match(pattern, flat) else iter(())

    def holds(self, pattern: str) -> bool:
        """Whether the pattern occurs at any depth."""
        return may_match(pattern, self.mask) and bool(compiled(pattern).search(self.mask))

    def words_within(self, pattern: str) -> Iterator[Span]:
        """The matches at any depth."""
        return (self.cut(*m.span(), inside=True) for m in compiled(pattern).finditer(self.mask))

    def before(self, pattern: str) -> Span:
        found = self.find(pattern)
        return self.cut(0, found.start() if found else None)

    def after(self, pattern: str) -> Span:
        found = self.find(pattern)
        return self.cut(found.end()) if found else words()

    def split(self, pattern: str = ",") -> list[Span]:
        """The pieces between the matches, without empty ones."""
        if not self.mask:
            return []
        pieces, start = [], 0
        for found in self.find_all(pattern):
            pieces.append(self.cut(start, found.start()))
            start = found.end()
        return [piece for piece in (*pieces, self.cut(start)) if piece]

    def clauses(self, keywords: str) -> dict[str, Span]:
        """What follows the first use of each keyword. The key "" has what precedes them all."""
        clauses: dict[str, Span] = {}
        keyword, start = "", 0
        for found in self.find_all(keywords):
            following = " ".join(found[0].split())
            if following == keyword or following in clauses or self._is_operator(found):
                continue
            clauses[keyword] = self.cut(start, found.start())
            keyword, start = following, found.end()
        clauses[keyword] = self.cut(start)
        return clauses

    def _is_operator(self, found: re.Match[str]) -> bool:
        """``a IS DISTINCT FROM b`` starts no clause."""
        before = self.flat[max(found.start() - 40, 0) : found.start()]
        return found[0] == "FROM" and before.rstrip().endswith("DISTINCT")

    def replaced(self, pattern: str, change: Callable[[Span], Span]) -> Span:
        """At any depth, put what ``change`` makes of a match's first group in the match's place."""
        pieces, start = [], 0
        for found in compiled(pattern).finditer(self.mask):
            pieces.append(self.cut(start, found.start(), inside=True))
            pieces.append(change(self.cut(*found.span(1), inside=True)))
            start = found.end()
        return _joined([*pieces, self.cut(start, inside=True)])

    def skip(self, count: int) -> Span:
        """Consume characters and return them."""
        taken = self.cut(0, count)
        self._drop(count)
        return taken

    def _drop(self, count: int) -> None:
        rest = self.cut(count)
        self.text, self.mask, self.offset = rest.text, rest.mask, rest.offset
        self._flat = rest._flat

    def take(self, pattern: str) -> Span:
        """Consume a match at the front and return it; without one the result is empty."""
        found = compiled(pattern).match(self._flat or self.flat)
        return self.skip(found.end()) if found else Span("", "")

    def take_until(self, pattern: str) -> Span:
        found = self.find(pattern)
        return self.skip(found.start() if found else len(self.mask))

    def names(self) -> list[Name]:
        """The name with which each entry of a list begins."""
        if _PLAIN_NAMES.fullmatch(self.mask):
            return [[(word.strip(), False)] for word in self.text.split(",")]
        return [entry.take_name() for entry in self.split()]

    def take_group(self) -> Span:
        """Consume a leading ``(...)`` and return what is inside."""
        return self.take(GROUP).cut(1, -1, inside=True) if self.mask[:1] == "(" else words()

    def take_name(self) -> Name:
        found = self.starts(_NAME_OR_STRING)
        if not found:
            raise Unreadable(f"A name is missing before '{self.text[:30] or 'the end'}'.")
        written, mask = self.text[: found.end()], self.mask[: found.end()]
        self._drop(found.end())
        if mask.isidentifier():
            return [(written, False)]
        if mask[0] == "'":
            return [(written[1:-1], True)]
        parts: Name = []
        for piece in _NAME_PIECE.finditer(mask):
            text = written[piece.start() : piece.end()]
            if piece[0][0] == '"':
                parts.append((text[1:-1].replace(text[-1] * 2, text[-1]), True))
            else:
                parts.append(("" if text == ".." else text, False))
        return parts

    def unwrapped(self) -> Span:
        """Without any parentheses that enclose all of it."""
        span = self
        while span.mask.startswith("(") and compiled(GROUP).fullmatch(span.flat):
            span = span.cut(1, -1, inside=True)
        return span

    def is_query(self) -> bool:
        return _QUERY.match(self.mask) is not None

    def string(self) -> str | None:
        """The value, if the span is one string literal, or several joined by ``||`` or ``+``."""
        if not re.fullmatch(rf"[NER]?{STRING}(?>\s*+(?:\|\||\+)?\s*+[NER]?{STRING})*+", self.mask):
            return None
        pieces = (self.part(found).text for found in re.finditer(STRING, self.mask))
        return "".join(map(_unquote, pieces))


def _joined(spans: list[Span]) -> Span:
    text, mask = " ".join(s.text for s in spans), " ".join(s.mask for s in spans)
    return Span(text, mask, spans[0].offset).cut()


def words(text: str = "") -> Span:
    """Plain keywords and names, to put a statement together from."""
    return Span(text, text.upper())


def _unquote(literal: str) -> str:
    if literal[0] == "$":
        size = literal.index("$", 1) + 1
        return literal[size:-size]
    quote = literal[0]
    size = 3 if len(literal) >= 6 and literal[:3] == quote * 3 == literal[-3:] else 1
    body = literal[size:-size].replace(quote * 2, quote)
    return body.replace(f"\\{quote}", quote).replace("\\n", "\n")


def with_dots(name: Name) -> str:
    return ".".join(text for text, _ in name)


def dotted_name(text: str) -> Name:
    """A name that was given in a string, such as ``'"Sales".orders'``."""
    pieces = re.findall(r'"([^"]*)"|`([^`]*)`|\[([^\]]*)\]|([^.]+)', text)
    return [("".join(piece), not piece[-1]) for piece in pieces] or [(text, True)]
