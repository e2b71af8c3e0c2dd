"""All that is asked of sqlglot's tokenizer, parser, generator and identifier rules.

A query that does not parse raises Unreadable. One that could exhaust the stack, or make the parser
backtrack without end, raises OverLimit: compiled sqlglot cannot be interrupted.
"""

from __future__ import annotations

import re
import threading
from functools import cache, lru_cache

from sqlglot import Dialect, ErrorLevel, Generator, Parser, Tokenizer, exp
from sqlglot.errors import ParseError, TokenError
from sqlglot.tokenizer_core import Token

from airflow_lineage_mapping.sql import limits
from airflow_lineage_mapping.sql.dialects import Traits
from airflow_lineage_mapping.sql.limits import OverLimit, Unreadable
from airflow_lineage_mapping.sql.nesting import check_nesting
from airflow_lineage_mapping.sql.repairs import repair_call
from airflow_lineage_mapping.sql.text.lexer import ANY_VALUE, BOUND, UNKNOWN, UNPARSED
from airflow_lineage_mapping.sql.text.rewrites import LET, METHOD, RENAMED
from airflow_lineage_mapping.sql.wording import plain_sql

# A query has about one node for each token; backtracking makes more.
_NODES_PER_TOKEN, _SPARE_NODES = 20, 100_000


_TEXT = "lineage_text"
# Each repair parses again, so a query gets fewer the longer it is.
_MAX_REPAIRS, _REPARSED_CHARS = 40, 1_000_000


_AS_WRITTEN = {
    BOUND: ":",
    f"{RENAMED}(": "(",
    f" + {METHOD}": ".",
    LET: "WITH",
    UNPARSED: "...",
    UNKNOWN: "?",
}
_MARK = re.compile("|".join([*map(re.escape, _AS_WRITTEN), ANY_VALUE]), re.I)


@cache
def _dialect(name: str) -> Dialect:
    return Dialect.get_or_raise(name)


@lru_cache(maxsize=50_000)
def normal_form(dialect: str, text: str, quoted: bool) -> str:
    if text.islower() and keeps_lower_case(dialect):
        return text
    return _normalized(dialect, text, quoted)


@cache
def keeps_lower_case(dialect: str) -> bool:
    return _normalized(dialect, "a", quoted=False) == "a"


def _normalized(dialect: str, text: str, quoted: bool) -> str:
    return _dialect(dialect).normalize_identifier(exp.Identifier(this=text, quoted=quoted)).name


class _Tools(threading.local):
    """sqlglot's objects hold state, and take as long to make as a short query takes to parse."""

    def __init__(self) -> None:
        self._made: dict[str, tuple[Tokenizer, Parser, Generator]] = {}

    def of(self, name: str) -> tuple[Tokenizer, Parser, Generator]:
        if name not in self._made:
            dialect = _dialect(name)
            generator = dialect.generator(unsupported_level=ErrorLevel.IGNORE)
            self._made[name] = dialect.tokenizer(), dialect.parser(), generator
        return self._made[name]


_TOOLS = _Tools()


class Grammar:
    def __init__(self, traits: Traits) -> None:
        self._names = traits.parsers

    def parse(self, text: str) -> exp.Expr:
        if len(text) > limits.MAX_QUERY_CHARS:
            raise OverLimit(f"The query has more than {limits.MAX_QUERY_CHARS:,} characters.")
        errors = []
        attempts = [(name, 0) for name in self._names]
        attempts.append((self._names[0], min(_MAX_REPAIRS, _REPARSED_CHARS // (len(text) + 1))))
        for name, repairs in attempts:
            try:
                return self._parse_as(name, text, repairs)
            except (ParseError, TokenError) as error:
                errors.append(error)
        raise _explained(errors[0])

    def _parse_as(self, name: str, text: str, repairs: int) -> exp.Expr:
        tokenizer, parser, _ = _TOOLS.of(name)
        tokens = tokenizer.tokenize(text)
        check_nesting(tokens)
        parser.max_nodes = _NODES_PER_TOKEN * len(tokens) + _SPARE_NODES
        try:
            trees = _parse_tokens(parser, tokens, text, repairs)
        finally:  # they would keep the query in memory
            tokenizer.tokenize("")
            parser.reset()
        if len(trees) != 1 or trees[0] is None:
            raise Unreadable("A query is missing.")
        trees[0].meta[_TEXT] = text
        return trees[0]

    def knows(self, function: str) -> bool:
        parser = _dialect(self._names[0]).parser_class
        return function.upper() in parser.FUNCTIONS or function.upper() in parser.FUNCTION_PARSERS

    def describe(self, node: exp.Expr) -> str:
        """An expression's SQL. The generator may change the tree, so trace it first."""
        try:
            text = plain_sql(node) or " ".join(
                _TOOLS.of(self._names[0])[2].generate(node, copy=False).split()
            )
        except Exception:  # a description is not worth an edge
            return ""
        if "__" in text or "'?" in text:
            text = _MARK.sub(lambda mark: _AS_WRITTEN.get(mark[0].lower(), "?"), text)
        most = limits.MAX_DESCRIPTION_CHARS
        return text if len(text) <= most else f"{text[: most - 3]}..."


def written_name(call: exp.Expr) -> str | None:
    """The name by which a function was called; sqlglot has one class for its synonyms."""
    text, meta = call.root().meta.get(_TEXT), call.meta
    return text[meta["start"] : meta["end"] + 1].lower() if text and "start" in meta else None


def _parse_tokens(
    parser: Parser, tokens: list[Token], text: str, repairs: int
) -> list[exp.Expr | None]:
    for _ in range(repairs):
        try:
            return parser.parse(tokens, text)
        except ParseError as error:
            if not repair_call(error, tokens):
                raise
    return parser.parse(tokens, text)


def _explained(error: ParseError | TokenError) -> Unreadable:
    if not isinstance(error, ParseError) or not error.errors:
        return Unreadable("A quote is not closed, or a literal is malformed.")
    first = error.errors[0]
    if "AST nodes" in first["description"]:
        return OverLimit("The query takes too many steps to parse.")
    cause = re.sub(r" but got <Token.*| for <class.*", "", first["description"], flags=re.S)
    place = f"{first['start_context'][-30:]}{first['highlight'][:30]}{first['end_context'][:15]}"
    return Unreadable(f"{cause[:120].rstrip('.')}, near '{' '.join(place.split())}'.")
