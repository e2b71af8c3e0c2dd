"""Turn a script into a Span: drop its comments, hide its strings, replace drivers' placeholders.

Line breaks are kept, so that lines can be counted. A quote that is never closed is an ordinary
character, which costs only its own statement.

A group that repeats possessively is written ``(?>...)*+`` throughout this project. Before Python
3.11.5, and so on Debian 12, ``(?:...)*+`` keeps the characters of an attempt that failed.
"""

from __future__ import annotations

import re
from dataclasses import replace
from functools import cache

from airflow_lineage_mapping.sql.dialects import Traits
from airflow_lineage_mapping.sql.limits import Deadline, Exhausted
from airflow_lineage_mapping.sql.text.rewrites import rewritten
from airflow_lineage_mapping.sql.text.span import Span
from airflow_lineage_mapping.sql.text.substitution import substituted

#: Stands for a bound or masked value. A string parses wherever a value may be.
VALUE = "'?'"
#: A pattern for that, and for ``'?name'``, which stands for ``%(name)s``.
ANY_VALUE = r"'\?(\w*)'"
#: Stands for a masked or unrendered piece of a name.
UNKNOWN = "__unknown__"

#: Stands for a call that could not be parsed.
UNPARSED = "__unparsed__"
#: ``:name`` becomes a plain word with this prefix, because it may be a variable.
BOUND = "__bound__"

_PLACEHOLDERS = (
    r"%\([^()\n]{1,200}\)[sd]",
    r"%(?<![^\W_]%)(?<!\)%)[sd](?![^\W_])",
    r"\*\*\*++",
    r"\$\{[^{}\n]{1,200}\}",
    r"\$\(\w++\)",
    r"\{\{[^{}\n]{1,200}\}\}",
)
# Not after a value or a bracket: x::int, doc:key, {'a' :b} and list[:n] hold no placeholder.
_BOUND = r""":(?<![\w:\[\])'"`]:)(?<!['"\]]\s:)\w++"""
_BRACKETED = r"[qQ]'(?<!\w..)(?:\[.*?\]|\{.*?\}|\(.*?\)|<.*?>|(?P<mark>[^\w\s']).*?(?P=mark))'"
_DELIMITER = re.compile(
    r"^[ \t]*+DELIMITER[ \t]++([;$/|#@]++)[ \t\r]*+$(.*?)(?=^[ \t]*+DELIMITER\b|\Z)",
    re.I | re.M | re.S,
)
_PSQL = re.compile(
    r"^\\(?P<copy>copy\b[^\n]*+)|^\\(?!(?:ir?|include\w*+)\s)[a-z]++(?:[ \t][^\n]*+)?(?=\r?$)"
    r"|(?<=[ \t)])\\g(?:set|exec|x)?(?:[ \t]++\w++)?[ \t]*+(?=\r?$)"
    r"|(?P<stdin>\bFROM STDIN\b[^;]{0,200}+;)(?:(?!FROM STDIN).)*?^\\\.",
    re.I | re.M | re.S,
)
# MySQL runs what is in /*!50001 ... */. No server has the version 999999.
_VERSION = re.compile(r"\AM?!(?:999999.*|\d*)", re.S)
_COMMENT_MARK = re.compile(r"/\*|\*/")
_NON_ASCII = re.compile(r"[^\x00-\x7f]")
_VALUE_END = re.compile(
    r"(?:\)|(?<![\w$])(?!(?:SELECT|DISTINCT|ALL|TOP|FROM|JOIN|ON|USING|WHERE|BY|HAVING|QUALIFY|LIMIT"
    r"|OFFSET|FETCH|FIRST|NEXT|AND|OR|NOT|IN|IS|BETWEEN|[IR]?LIKE|REGEXP|ESCAPE|CASE|WHEN|THEN|ELSE|AS"
    r"|INTO|SET|VALUES|TO|DEFAULT|INTERVAL|ZONE|RETURN|IMMEDIATE|IF|ELSEIF|WHILE|UNTIL|TABLE|UPDATE"
    r"|CALL|BEGIN|DO|LOOP)\Z)[\w$]++)\Z",
    re.I,
)
_NEEDS_BRACKETS = re.compile(r"\b(?:IN|TOP|VALUES)\s*$", re.I)


def is_marked(name: str) -> bool:
    """Whether a name, or a piece of it, is known only at run time."""
    return "__" in name and (UNKNOWN in name.lower() or BOUND in name.lower())


def _quoted(quote: str, *, escapes: bool) -> str:
    if escapes:
        return rf"{quote}(?>[^{quote}\\]++|\\.|{quote}{quote})*+{quote}"
    return rf"{quote}(?>[^{quote}]++|{quote}{quote})*+{quote}"


@cache
def _patterns(traits: Traits) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """One that quickly finds where something may start, and one that tells what it is."""
    strings = [rf"(?<=\b[eE]){_quoted(chr(39), escapes=True)}"]
    for quote in traits.string_quotes:
        if '"' in traits.string_quotes:
            strings.append(rf"(?<=\b[rR]){quote}(?!{quote})[^{quote}]*+{quote}")
        if traits.triple_quotes:
            strings.append(rf"{quote * 3}.*?{quote * 3}")
        strings.append(_quoted(quote, escapes=traits.backslash_escapes))
    if traits.dollar_quotes:
        strings.append(r"(?<![\w$])(?P<tag>\$(?:[^\W\d]\w*+)?\$).*?(?P=tag)")
    names = [
        r"\[(?>[^\]\n]|\]\]){1,256}+\]" if quote == "[" else _quoted(quote, escapes=False)
        for quote in traits.name_quotes
    ]
    kinds = {
        "comment": "|".join(rf"{start}[^\n\r]*+" for start in traits.line_comments),
        "block": r"/\*",
        "bracketed": _BRACKETED,
        "string": "|".join(strings),
        "name": "|".join(names),
        "percent": "%%",
        "placeholder": "|".join(_PLACEHOLDERS + traits.placeholders),
        "bound": _BOUND,
        "blank": r"[\ufeff\xa0\u200b\u3000]",
    }
    # A pattern that begins with one set of characters is searched for fastest.
    starts = (
        r"""['"`\[$%{#&?\ufeff\xa0\u200b\u3000/*:-]"""
        r"(?:(?<![/*:-])|(?<=-)-|(?<=/)[*/]|(?<=\*)\*\*|(?<=:)(?<!::)['\w])"
    )
    whole = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in kinds.items())
    return re.compile(starts), re.compile(whole, re.S)


def _comment_end(sql: str, start: int, *, nested: bool) -> int:
    depth = 1
    for mark in _COMMENT_MARK.finditer(sql, start):
        depth += -1 if mark[0] == "*/" else nested
        if not depth:
            return mark.end()
    return len(sql)


def _needs_brackets(masks: list[str]) -> bool:
    """Whether what is written so far ends in a word that a list must follow."""
    return _NEEDS_BRACKETS.search("".join(mask[-20:] for mask in masks[-5:])) is not None


def _ends_in_value(masks: list[str]) -> bool:
    written = " ".join(mask.rstrip()[-40:] for mask in masks[-5:]).rstrip()
    return _VALUE_END.search(written) is not None


def _placeholder(sql: str, start: int, end: int, masks: list[str]) -> tuple[str, str]:
    if re.search(r"[\w.]", sql[max(start - 1, 0) : start] + sql[end : end + 1]):
        return UNKNOWN, UNKNOWN
    name = sql[start + 2 : end - 2] if sql.startswith("%(", start) else ""
    text = f"'?{name}'" if name.isidentifier() else VALUE
    mask = f"'{'~' * (len(text) - 2)}'"
    return (f"({text})", f"({mask})") if _needs_brackets(masks) else (text, mask)


def _lexeme(found: re.Match[str], traits: Traits, masks: list[str]) -> tuple[str, str, int]:
    """The text and the mask to write for a match, and where to go on."""
    kind, text, end = found.lastgroup, found[0], found.end()
    if kind == "bracketed":  # Oracle's q'[it's]'
        kind, text = "string", "'" + text[3:-2].replace("'", "''") + "'"
    if kind in ("string", "name"):
        quote = "'" if kind == "string" else '"'
        return text, f"{quote}{'~' * (len(text) - 2)}{quote}", end
    if kind == "placeholder" and re.fullmatch(r"\$\w+", text):  # it may be a routine's parameter
        kind = "bound"
    if kind == "placeholder":
        return *_placeholder(found.string, found.start(), end, masks), end
    if kind == "bound" and traits.colon_paths and _ends_in_value(masks):
        return text, text, end
    if kind == "bound":
        text = BOUND + text[1:]
        text = f"({text})" if _needs_brackets(masks) else text
        return text, text, end
    if kind == "block" and traits.versioned_comments and found.string.startswith(("!", "M!"), end):
        close = _comment_end(found.string, end, nested=True)
        code = _VERSION.sub("", found.string[end : close - 2])
        inner = _lexed(code, replace(traits, versioned_comments=False), Deadline())
        return f" {inner.text} ", f" {inner.mask} ", close
    if kind == "block":
        end = _comment_end(found.string, end, nested=traits.nested_comments)
    text = "%" if kind == "percent" else " " + "\n" * found.string.count("\n", found.start(), end)
    return text, text, end


def _without_psql(found: re.Match[str]) -> str:
    if found[0].startswith("\\gexec"):  # it runs the query's rows as SQL
        return f"; EXECUTE IMMEDIATE {UNKNOWN};"
    kept = (
        f"{found['copy']};" if found["copy"] else found["stdin"] or ";" * found[0].startswith("\\g")
    )
    return kept + "\n" * (found[0].count("\n") - kept.count("\n"))


def read_script(sql: str, traits: Traits, deadline: Deadline) -> Span:
    if traits.client:
        sql = substituted(sql, traits.client)
    if traits.delimiters:
        sql = _DELIMITER.sub(lambda found: found[2].replace(found[1], ";"), sql)
    if traits.psql and "\\" in sql:
        sql = _PSQL.sub(_without_psql, sql)
    return rewritten(_lexed(sql, traits, deadline), traits.parsers[0])


def read_or_leave(sql: str, traits: Traits) -> Span:
    """For a caller that draws no edge. If this gives up, so will analysis, which says so."""
    try:
        return read_script(sql, traits, Deadline())
    except Exhausted:
        return Span(sql, sql)


def _lexed(sql: str, traits: Traits, deadline: Deadline) -> Span:
    starts, whole = _patterns(traits)
    texts: list[str] = []
    masks: list[str] = []
    done = position = 0
    while start := starts.search(sql, position):
        at = start.start()
        follows_q = at > done and sql[at - 1] in "qQ"
        found = (follows_q and whole.match(sql, at - 1)) or whole.match(sql, at)
        if follows_q or (not found and sql[at] in "'\"`$"):
            deadline.check()  # the search for its end may have read all the rest
        if not found:
            position = at + 1
            continue
        plain = sql[done : found.start()]
        masks.append(plain)
        text, mask, position = _lexeme(found, traits, masks)
        texts += (plain, text)
        masks.append(mask)
        done = position
    mask = "".join(masks) + sql[done:]
    # Upper-casing other letters can change the length.
    mask = (mask if mask.isascii() else _NON_ASCII.sub("_", mask)).upper()
    return Span("".join(texts) + sql[done:], mask)
