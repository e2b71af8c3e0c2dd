"""Valid syntax that sqlglot refuses or misreads, and what to say instead for the same lineage."""

from __future__ import annotations

import re
from functools import cache

from airflow_lineage_mapping.sql.text.span import NAME, STRING, WORD, Span, compiled, may_match

#: Marks a method that was turned into a function, for descriptions to turn back.
METHOD = "__method__"

_UNIT = r"(?:YEAR|MONTH|DAY|HOUR|MINUTE|SECOND)(?: \(\d\))?"
_NAMES = rf"{WORD}(?> , {WORD})*+"
# The dialects that parse first, a pattern, and its replacement, in which \1 is the first group.
_REWRITES = [
    # sqlglot forgets which names were columns in what stands before a method.
    ("oracle tsql duckdb bigquery", r"\)\.(\w++)(?=\()", rf") + {METHOD}\1"),
    ("teradata", r"\( (?:NOT )?(?:CASESPECIFIC|CS|UPPERCASE|UC) \)|WITH TIES", ""),
    ("teradata", rf"\) {_UNIT} TO {_UNIT}", ")"),
    ("teradata", rf"\( NAMED ({WORD}) \)", r" AS \1"),
    ("teradata", rf"\( (?:\w++ , )?(?:FORMAT|TITLE) {STRING} \)", ""),
    ("teradata", r"(?<=\))\s*+(?:YEAR|MONTH|DAY|HOUR|MINUTE|SECOND) \(\d\)", " "),
    ("teradata", r"INTERVAL (\w++) \(\d\)", r"INTERVAL \1"),
    ("teradata oracle", rf"AT (?:LOCAL|{STRING})", ""),
    ("teradata", r"RESET WHEN", ","),
    ("teradata", r"\*\*", "*"),
    ("oracle", r"PARTITION BY \([^()]*+\)(?= (?:LEFT|RIGHT) (?:OUTER )?JOIN\b)", ""),
    ("oracle", rf"({STRING}) RETURNING \w++(?: \([\d,\s]++\))?(?= \))", r"\1"),
    ("tsql", r"(?:WITH )?\( NOLOCK \)", " "),
    ("mysql", r"SQL_(?:CALC_FOUND_ROWS|NO_CACHE|CACHE|\w+_RESULT)", ""),
    ("tsql", r"WITH XMLNAMESPACES \([^()]*+\) ,", "WITH"),
    ("tsql", r"WITH XMLNAMESPACES \([^()]*+\)", ""),
    ("duckdb", r"USING KEY \([^()]*+\)", ""),
    ("duckdb", r"RECURRING\.(\w++)", r"\1"),
    ("databricks spark", rf"STREAM \( ({NAME}) \)", r"\1"),
    ("databricks spark", r"(FROM|JOIN) STREAM(?=\s++\w++[.(])", r"\1"),
    ("bigquery", rf"(?:APPENDS|CHANGES) \( TABLE ({NAME})(?: ,(?>[^()]|\([^()]*+\))*+)? \)", r"\1"),
    ("bigquery databricks spark", rf"\|> DROP ({_NAMES})", r"|> SELECT * EXCEPT (\1)"),
    ("snowflake", r"([(,\[]) \*\*(?= [\[\w])", r"\1"),
    ("postgres", rf"USING (\([^()]*+\)) AS {WORD}", r"USING \1"),
    ("tsql", r"!([<>])", r"\1"),
    ("postgres", r"(ORDER BY [^();]{1,200}?) USING [<>]", r"\1"),
    ("databricks spark", rf"TABLE_CHANGES \( ({STRING}) ,[^()]*+\)", r"IDENTIFIER(\1)"),
]
# DuckDB's PIVOT t ON key IN (1 AS low): only the name matters.
_PIVOT_VALUES = (
    rf"PIVOT\b(?:(?!PIVOT)[^;]){{0,2000}}? ON (?:{NAME} , )*{NAME} IN \(([^()]*? AS [^()]*+)\)"
)
_PIVOT_VALUE = rf"(?:{STRING}|[\w.-]++) AS ({WORD})"

# Of many rows of constants, the first says all.
_ROW = r"\((?>[-+\d.,\s]++|[NE]?'~*+'|NULL|TRUE|FALSE|DEFAULT)*+\)"
_CONSTANT_ROWS = re.compile(rf"(VALUES\s*+{_ROW})(?>\s*+,\s*+{_ROW})++")
_LONG_SCRIPT = 20_000


@cache
def _rules(dialect: str) -> list[tuple[str, str]]:
    return [(old, new) for dialects, old, new in _REWRITES if dialect in dialects.split()]


def rewritten(script: Span, dialect: str) -> Span:
    if len(script.mask) > _LONG_SCRIPT:
        script = _substituted(script, _CONSTANT_ROWS, r"\1")
    for pattern, template in _rules(dialect):
        if may_match(pattern, script.mask):
            script = _substituted(script, compiled(pattern), template)
    if dialect == "duckdb" and "PIVOT" in script.mask:
        for found in reversed(list(compiled(_PIVOT_VALUES).finditer(script.mask))):
            start, end = found.span(1)
            values = Span(script.text[start:end], script.mask[start:end])
            values = _substituted(values, compiled(_PIVOT_VALUE), r"\1")
            script = Span(
                script.text[:start] + values.text + script.text[end:],
                script.mask[:start] + values.mask + script.mask[end:],
            )
    return script


def _substituted(span: Span, pattern: re.Pattern[str], template: str) -> Span:
    texts: list[str] = []
    masks: list[str] = []
    done = 0
    for found in pattern.finditer(span.mask):
        start, end = found.span()
        first = slice(*found.span(1)) if pattern.groups else slice(0)
        lines = "\n" * found[0].count("\n")
        texts += span.text[done:start], template.replace(r"\1", span.text[first]), lines
        masks += span.mask[done:start], template.upper().replace(r"\1", span.mask[first]), lines
        done = end
    return Span("".join(texts) + span.text[done:], "".join(masks) + span.mask[done:])
