"""All that is asked of sqlglot's tokenizer, parser, generator and identifier rules.

A query that does not parse raises Unreadable. One that could exhaust the stack, or make the parser
backtrack without end, raises OverLimit: compiled sqlglot cannot be interrupted.
"""

from __future__ import annotations

import re
from functools import cache, cached_property, lru_cache
from itertools import pairwise

from sqlglot import Dialect, ErrorLevel, Generator, Parser, Tokenizer, exp
from sqlglot.errors import ParseError, TokenError
from sqlglot.tokens import Token, TokenType

from airflow_lineage_mapping.sql import limits
from airflow_lineage_mapping.sql.dialects import Traits
from airflow_lineage_mapping.sql.limits import OverLimit, Unreadable
from airflow_lineage_mapping.sql.text.lexer import BOUND, VALUE

_OPENERS = {TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE, TokenType.CASE}
_CLOSERS = {TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE, TokenType.END}
_PREFIXES = {TokenType.NOT, TokenType.DASH, TokenType.PLUS, TokenType.TILDE}
# A query has about one node for each token; backtracking makes more.
_NODES_PER_TOKEN, _SPARE_NODES = 20, 100_000


_RENAMED, _MAX_RENAMED_FUNCTIONS = "___", 5


@cache
def _dialect(name: str) -> Dialect:
    return Dialect.get_or_raise(name)


@lru_cache(maxsize=50_000)
def normal_form(dialect: str, text: str, quoted: bool) -> str:
    return _dialect(dialect).normalize_identifier(exp.Identifier(this=text, quoted=quoted)).name


class Grammar:
    """Holds sqlglot's stateful objects, so each analysis has its own."""

    def __init__(self, traits: Traits) -> None:
        self._names = traits.parsers
        self._tools: dict[str, tuple[Tokenizer, Parser]] = {}

    def parse(self, text: str) -> exp.Expr:
        if len(text) > limits.MAX_QUERY_CHARS:
            raise OverLimit(f"The query has more than {limits.MAX_QUERY_CHARS:,} characters.")
        errors = []
        for name in self._names:
            try:
                return self._parse_as(name, text)
            except (ParseError, TokenError) as error:
                errors.append(error)
        raise _explained(errors[0])

    def _parse_as(self, name: str, text: str) -> exp.Expr:
        if name not in self._tools:
            self._tools[name] = _dialect(name).tokenizer(), _dialect(name).parser()
        tokenizer, parser = self._tools[name]
        tokens = tokenizer.tokenize(text)
        if len(tokens) > 2 * limits.MAX_NESTING:
            _check_nesting(tokens)
        parser.max_nodes = _NODES_PER_TOKEN * len(tokens) + _SPARE_NODES
        trees = _parse_tokens(parser, tokens, text)
        if len(trees) != 1 or trees[0] is None:
            raise Unreadable("A query is missing.")
        return trees[0]

    def describe(self, node: exp.Expr) -> str:
        """An expression's SQL. The generator may change the tree, so trace it first."""
        try:
            text = " ".join(self._generator.generate(node, copy=False).split())
        except Exception:  # a description is not worth an edge
            return ""
        text = text.replace(BOUND, ":").replace(f"{_RENAMED}(", "(").replace(VALUE, "?")
        most = limits.MAX_DESCRIPTION_CHARS
        return text if len(text) <= most else f"{text[: most - 3]}..."

    @cached_property
    def _generator(self) -> Generator:
        return _dialect(self._names[0]).generator(unsupported_level=ErrorLevel.IGNORE)


def _parse_tokens(parser: Parser, tokens: list[Token], text: str) -> list[exp.Expr | None]:
    """A user's function may have a built-in's name and other arguments: parse it as unknown."""
    for _ in range(_MAX_RENAMED_FUNCTIONS):
        try:
            return parser.parse(tokens, text)
        except ParseError as error:
            name = _misfit_function(error, tokens)
            if name is None:
                raise
            for token, following in pairwise(tokens):
                if token.text == name and following.token_type == TokenType.L_PAREN:
                    token.text = f"{name}{_RENAMED}"
    return parser.parse(tokens, text)


def _misfit_function(error: ParseError, tokens: list[Token]) -> str | None:
    first = error.errors[0] if error.errors else {"description": ""}
    if not re.match("The number of provided arguments|Required keyword", first["description"]):
        return None
    depth = 0
    before = [token for token in tokens if (token.line, token.col) <= (first["line"], first["col"])]
    for token, earlier in pairwise(reversed(before)):
        depth += (token.token_type == TokenType.R_PAREN) - (token.token_type == TokenType.L_PAREN)
        if token.token_type == TokenType.L_PAREN and depth <= 0:
            is_new = earlier.token_type == TokenType.VAR and not earlier.text.endswith(_RENAMED)
            return earlier.text if is_new else None
    return None


def _check_nesting(tokens: list[Token]) -> None:
    depth = prefixes = 0
    for token in tokens:
        kind = token.token_type
        if kind in _PREFIXES:
            prefixes += 1
        elif kind in _OPENERS:
            depth += 1
        else:
            depth -= depth > 0 and kind in _CLOSERS
            prefixes = 0
            continue
        if depth + prefixes > limits.MAX_NESTING:
            raise OverLimit(f"The query is nested more than {limits.MAX_NESTING} levels deep.")


def _explained(error: ParseError | TokenError) -> Unreadable:
    if not isinstance(error, ParseError) or not error.errors:
        return Unreadable("A quote is not closed, or a literal is malformed.")
    first = error.errors[0]
    if "AST nodes" in first["description"]:
        return OverLimit("The query takes too many steps to parse.")
    cause = re.sub(r" but got <Token.*| for <class.*", "", first["description"], flags=re.S)
    place = f"{first['start_context'][-30:]}{first['highlight'][:30]}{first['end_context'][:15]}"
    return Unreadable(f"{cause[:120].rstrip('.')}, near '{' '.join(place.split())}'.")
