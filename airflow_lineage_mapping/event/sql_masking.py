"""Mask secrets in SQL so that it still parses, and names the same tables and columns.

    ALTER ROLE etl PASSWORD 'x'       the literal is masked
    UPDATE u SET token = s.token      nothing is

The text is split once into code and quoted tokens. Each kind is then searched as one string, so
Python does work for each credential and none for each token.
"""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import accumulate, compress, count, pairwise

from airflow_lineage_mapping.event.credentials import (
    GENERATED,
    IDENTIFIED,
    MASK,
    NAME_PATTERNS,
    compiled,
    is_credential_name,
    lower,
    mask_credentials,
    mask_each,
    mask_keys_in_calls,
)

_LITERAL = f"'{MASK}'"
# NUL stands for a token in the code, and \1 parts the scripts that are masked as one.
_OTHER_TOKENS = (
    r'|"[^"\x01]*+(?>""[^"\x01]*+)*+"|`[^`\x01]*+`|--[^\n\x01]*+|/\*(?<!\*/\*)(?>[^*\x01]++|\*(?!/))*+'
    r"|\$(?<![\w$]\$)((?>[^\W\d]\w{0,62}+)?+\$)(?>[^$\x01]++|\$(?!\2))*+(?>\$\2)?+"
)
# Dialects disagree on whether a backslash escapes a quote, and the dialect is not always known.
_TOKENIZERS = (
    rf"('[^'\x01]*+(?>''[^'\x01]*+)*+'?{_OTHER_TOKENS})",
    rf"('(?>[^'\\\x01]++|\\[^\x01]|'')*+'?{_OTHER_TOKENS})",
)
_HOLDS_SQL = (
    r"""\0(?:['"]|\$\w*+\$)(?>\s++|--[^\n\0]*+|/\*[^*\0]*+\*/)*+(?:<<|#variable|(?:begin|declare"""
    r"|select|insert|update|delete|merge|create|alter|call|with|where|and|set|on|join|if|copy)\s)"
)
_DEEPEST = 2
# A token may be a currency.
_SYMBOL = r"'[A-Z]{2,5}'"
_TYPE = r"(?>\s++(?:n?varchar2?|text|string)(?>\(\w++\))?+(?=\s*+(?::?=|default)))?+"
_BEFORE_VALUE = (
    rf"{_TYPE}(?>\s*+(?:=>|:=|=|to\b|default\b|\())?+\s*+(?>(?:md5|sha\d?+)\()?+[en]?+\0"
)
# What precedes a credential's literal, each with a word that it holds.
_CLAUSES = (
    *((word, pattern + _BEFORE_VALUE) for word, pattern in NAME_PATTERNS.items()),
    ("identified", IDENTIFIED + _BEFORE_VALUE),
    ("identified", IDENTIFIED + r"\s*+\0\s*+replace\s*+\0"),
    ("password for", r"password for\s[^=;]{1,100}+=\s*+\0"),
    ("credentials as", r"with credentials as\s*+\0"),
    ("pragma", r"pragma\s++(?:re)?key\s*+=\s*+\0"),
    ("attach", r"attach\s++(?>database\s++)?+\0\s*+as\s++\w++\s++key\s*+\0"),
)
_LOGONS = (
    r"\.logon\s++[\w./-]++,\s*+([^\s\0\x01;,]++)",
    r"connect\s++\w++/([^\s\0\x01;@/]++)",
    r"identified by \S++ replace ([^\s\0\x01;]++)",
)
# The variables of psql, sqlcmd and SQL*Plus.
_CLIENT_VARIABLES = tuple(
    rf"{word} (\w++)(?> ?=)?+ ?([^\s\0\x01;]++)" for word in (r"\\set", ":setvar", "define")
)
_BETWEEN_KEY_AND_VALUE = frozenset(("", "=", "=>", ":=", ":"))
_SETTINGS = (
    r"(?:create|alter)\s++(?>or\s++replace\s++)?+(?:\w++\s++)??"
    r"(?:user|role|login|secret|server|stage|credential|connection|catalog)\s[^;\x01]*+",
    r"options\s*+\([^()]*+",
    r"properties\s*+\([^()]*+",
    r"with\s*+\(\s*+\0[^()]*+",
    r"set(?:(?<=\Aset)|(?<=;\nset)|(?<=; set))\s++\0\s*+=\s*+\0",
    r"identified\s[^;\x01]*+",
    r"set\s++(?:password\s++for|\w++\.\w++\.)[^;\x01]*+",
)
_BARE = r"([^\s\0\x01;,()]++)(?![\0(])"
_SET = (
    r"set\s++(?>session\s++|local\s++)?+(?!new\.|old\.)([a-z][\w.:-]{2,200}+)"
    r"\s*+=\s*+([^\s\0\x01;(]++)(?![\0(])"
)
_BEFORE_NAME = (
    r"(?i)(?:\.|\b(?:from|join|into|table|update|schema|database|use|as|identifier\s*\()"
    r"|search_path\s*(?:to|=)[^;]*)\s*$"
)


class _Script:
    """``tokens[i]`` is the literal, quoted name or comment that follows ``code[i]``."""

    def __init__(self, sql: str, tokenizer: str) -> None:
        parts = compiled(tokenizer).split(sql)
        self.code: list[str] = parts[::3]
        self.tokens: list[str] = parts[1::3]
        # A closing $tag$ counts as code, so that no value runs on into it.
        for at in compress(count(), parts[2::3]):
            tag = "$" + parts[3 * at + 2]
            if self.tokens[at].endswith(tag, len(tag)):
                self.tokens[at] = self.tokens[at][: -len(tag)]
                self.code[at + 1] = tag + self.code[at + 1]

    def __str__(self) -> str:
        parts = [""] * (2 * len(self.tokens) + 1)
        parts[::2], parts[1::2] = self.code, self.tokens
        return "".join(parts)

    def parts_of(self, at: int) -> tuple[str, str, str]:
        """A token's opening quote, body and closing quote."""
        token = self.tokens[at]
        if token[0] == "$":
            start = token.index("$", 1) + 1
            return token[:start], token[start:], ""
        if token.endswith(token[0], 1):
            return token[0], token[1:-1], token[0]
        return token[0], token[1:], ""

    def follows_name_word(self, at: int) -> bool:
        before = self.code[at]
        if before.strip() == ",":
            before = "".join(self.code[max(0, at - 8) : at + 1])
        return _ends_in_name_word(before[-60:])


@lru_cache(maxsize=1024)
def _ends_in_name_word(code: str) -> bool:
    return bool(compiled(_BEFORE_NAME).search(code))


def mask_sql_credentials(sql: str) -> str:
    """``PASSWORD 'x'`` and its like, and whatever the literals and comments hold."""
    return _mask_script(mask_keys_in_calls(_plain(sql)), 0)


def mask_sql_secrets(sql: str, hidden: list[str], names: set[str]) -> str:
    """``hidden`` goes everywhere. ``names`` are also names, and go only as a whole literal."""
    if "\\'" in sql:
        # Where the literals end is in doubt, so no quotes may be added.
        sql = replace_all(sql, hidden)
    script = _Script(_plain(sql), _TOKENIZERS[0])
    literals = {f"'{name}'" for name in names}
    for at in compress(count(), map(literals.__contains__, script.tokens)):
        if not script.follows_name_word(at):
            script.tokens[at] = _LITERAL
    code = "\0".join(script.code)
    for word in map(re.escape, filter(code.__contains__, hidden)):
        # An unquoted secret becomes a literal, so that the statement still parses.
        code = re.sub(rf"{word}(?<![\w.]{word})(?![\w.])", _LITERAL, code)
    script.code = code.split("\0")
    return replace_all(str(script), hidden)


def compile_patterns() -> None:
    for pattern in NAME_PATTERNS.values():
        compiled(pattern + r"\W")
    words = " ".join(word for word, _ in _CLAUSES)
    mask_sql_credentials(f"""{words} '{words}' password "x" """)


def replace_all(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, MASK)
    return text


def is_identifier(word: str, sql: str) -> bool:
    """Whether the word is in a name, however backslashes are read. ``x = word`` may be a value."""
    return all(_names(_Script(sql, tokenizer), word) for tokenizer in _tokenizers(sql))


def _names(script: _Script, word: str, depth: int = 0) -> bool:
    escaped = re.escape(word)
    alone = rf"(?<!={escaped})(?<!= {escaped})|(?=[\w.$])"
    in_name = rf"(?<=[^\W\d]{escaped})" if word[0].isdigit() else alone
    if re.fullmatch(r"[\w.$]+", word) and re.search(
        f"{escaped}(?:{in_name})", "\0".join(script.code)
    ):
        return True
    bodies = []
    for at in [at for at, token in enumerate(script.tokens) if word in token and token[0] != "'"]:
        token = script.tokens[at]
        if token[0] == "`" or (
            token[0] == '"' and (script.code[at + 1][:1] == "." or script.follows_name_word(at))
        ):
            return True
        if token[0] == "$" and compiled(_HOLDS_SQL).match(f"\0{token.lower()}"):
            bodies.append(script.parts_of(at)[1])
    if not bodies or depth == _DEEPEST:
        return False
    return _names(_Script("\1".join(bodies), _TOKENIZERS[0]), word, depth + 1)


def _plain(sql: str) -> str:
    return sql.replace("\0", " ").replace("\1", " ")


def _tokenizers(sql: str) -> tuple[str, ...]:
    return _TOKENIZERS if "\\'" in sql else _TOKENIZERS[:1]


def _mask_script(sql: str, depth: int) -> str:
    if not _may_hold_credential(sql):
        return sql
    for tokenizer in _tokenizers(sql):
        script = _Script(sql, tokenizer)
        quoted = lower("\0".join(["", *script.tokens, ""]))
        code = lower("\0".join(script.code))
        settings = _Settings(code)
        values = {
            *_after_names(script, code, settings),
            *_after_quoted_names(script, quoted, settings),
        }
        _mask_bare_values(script, code, settings)
        _mask_tokens(script, quoted, depth)
        for at in values:
            opening, body, closing = script.parts_of(at)
            if body and opening[0] in "'\"$":
                script.tokens[at] = opening + MASK + closing
        sql = str(script)
    return sql


def _may_hold_credential(sql: str) -> bool:
    lowered = lower(sql)
    return (
        any(word in lowered for word in ("identified", "pragma", "attach", ".logon", "connect "))
        or any(
            w in lowered and compiled(p + r"\W").search(lowered) for w, p in NAME_PATTERNS.items()
        )
        or mask_credentials(sql) != sql
    )


def _after_names(script: _Script, code: str, settings: _Settings) -> Iterator[int]:
    """The values in ``PASSWORD 'x'``."""
    for word, pattern in _CLAUSES:
        if word in code:
            for at, _ in _tokens_at(pattern, code):
                literal = script.tokens[at]
                if word == "token" and compiled(_SYMBOL).fullmatch(literal):
                    continue
                if literal[0] != '"' or at in settings.tokens:
                    yield at


def _mask_bare_values(script: _Script, lowered: str, settings: _Settings) -> None:
    code = "\0".join(script.code)
    pieces, done = [], 0
    for start, end in sorted(_bare_values(lowered, settings)):
        if start >= done:
            pieces.append(code[done:start])
            done = end
    if pieces:
        script.code = _LITERAL.join([*pieces, code[done:]]).split("\0")


def _bare_values(code: str, settings: _Settings) -> Iterator[tuple[int, int]]:
    for match in compiled(rf"{IDENTIFIED}\s++(?!random\s|values\s){_BARE}").finditer(code):
        yield match.span(1)
    for match in compiled(rf"password\s*+=\s*+(?!null\b){_BARE}").finditer(code):
        if settings.hold(match.start()):
            yield match.span(1)
    for match in compiled(rf"password\s++{GENERATED}").finditer(code):
        if settings.hold(match.start()):
            yield match.span(1)
    for pattern in _CLIENT_VARIABLES:
        named = compiled(pattern).finditer(code)
        yield from (match.span(2) for match in named if is_credential_name(match[1]))
    for pattern in _LOGONS:
        yield from (match.span(1) for match in compiled(pattern).finditer(code))
    has_variables = compiled(r"declare\s|begin\s++(?!transaction|work)\w").search(code)
    for match in compiled(_SET).finditer(code):
        # UPDATE has a SET too, and a variable may take a column's value.
        name, start = match[1], match.start()
        is_setting = not has_variables or "." in name or "_key" in name or ":" in name
        if is_setting and is_credential_name(name):
            before = code[max(0, start - 80) : start].rstrip(" \t\r\n\0")
            if before[-1:] in ";\1" or (name.count(".") > 2 and "." not in match[2]):
                yield match.span(2)


def _after_quoted_names(script: _Script, quoted: str, settings: _Settings) -> Iterator[int]:
    """The values in ``'password' = 'x'``."""
    for word, pattern in NAME_PATTERNS.items():
        if word in quoted:
            for at, place in _tokens_at(pattern + r"""['"`]\0(?=['"$])""", quoted):
                between = script.code[at].strip()
                if between == ",":
                    if script.code[at - 1][-11:].lower() == "set_config(":
                        yield at
                elif between in _BETWEEN_KEY_AND_VALUE and (
                    quoted[place] != '"' or at in settings.tokens
                ):
                    yield at


def _mask_tokens(script: _Script, quoted: str, depth: int) -> None:
    """Tokens are free text, except those that hold SQL: a routine's body, or dynamic SQL."""
    holding_sql = _tokens_at(_HOLDS_SQL, quoted) if depth < _DEEPEST else ()
    inner = {at: script.parts_of(at) for at, _ in holding_sql}
    for at in inner:
        script.tokens[at] = ""
    if becomes := mask_each(script.tokens):
        script.tokens = list(map(becomes.__getitem__, script.tokens))
    if inner:
        _mask_inner_sql(script, inner, depth)


def _mask_inner_sql(script: _Script, inner: dict[int, tuple[str, str, str]], depth: int) -> None:
    # Dynamic SQL doubles the quotes of its own literals.
    bodies = [body.replace(mark * 2, mark) for _, body, mark in inner.values()]
    masked = _mask_script("\1".join(bodies), depth + 1).split("\1")
    for (at, (opening, body, mark)), before, after in zip(
        inner.items(), bodies, masked, strict=True
    ):
        script.tokens[at] = (
            opening + (body if before == after else after.replace(mark, mark * 2)) + mark
        )


def _tokens_at(pattern: str, text: str) -> Iterator[tuple[int, int]]:
    """For each match, which NUL of the text its last one is, and where the match ends."""
    seen, done = -1, 0
    for match in compiled(pattern).finditer(text):
        end = match.end()
        seen += text.count("\0", done, end)
        done = end
        yield seen, end


class _Settings:
    """The parts of the code where double quotes hold a value, and not the name of a column."""

    def __init__(self, code: str) -> None:
        self._code = code

    @cached_property
    def _edges(self) -> list[int]:
        """Where each part begins and ends."""
        edges: list[int] = []
        found = (
            match.span() for each in _SETTINGS for match in compiled(each).finditer(self._code)
        )
        for start, end in sorted(found):
            if not edges or start > edges[-1]:
                edges += start, end
            edges[-1] = max(edges[-1], end)
        return edges

    @cached_property
    def tokens(self) -> set[int]:
        counts = (self._code.count("\0", *span) for span in pairwise([0, *self._edges]))
        edges = list(accumulate(counts))
        return set().union(*map(range, edges[::2], edges[1::2]))

    def hold(self, place: int) -> bool:
        return bisect(self._edges, place) % 2 == 1
