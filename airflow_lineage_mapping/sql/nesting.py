"""Refuse a query that would exhaust the parser's stack or take it very long.

Compiled sqlglot recurses on the C stack, where an overflow ends the process, and cannot be
interrupted. It recurses for brackets, and for chains that have none: ``FROM FROM ...``.
"""

from __future__ import annotations

from sqlglot import TokenType
from sqlglot.tokenizer_core import Token

from airflow_lineage_mapping.sql import limits
from airflow_lineage_mapping.sql.limits import OverLimit

_OPEN, _CLOSE, _PREFIX, _LINK, _BREAK, _JOIN, _CONDITION = range(7)
_ROLES = {
    TokenType[name]: role
    for role, names in enumerate(
        (
            "L_PAREN L_BRACKET L_BRACE CASE",
            "R_PAREN R_BRACKET R_BRACE END",
            "DASH PLUS TILDE",
            "NOT SELECT FROM WITH INTERVAL ARROW FARROW COLON_EQ PIPE_GT LT DISTINCT",
            "COMMA AND OR WHEN DPIPE UNION EXCEPT INTERSECT",
            "JOIN",
            "ON USING",
        )
    )
    for name in names.split()
}
_DEEPENING = {kind for kind, role in _ROLES.items() if role in (_OPEN, _PREFIX, _LINK, _JOIN)}
_DEEPENING.add(TokenType.STRUCT)
# Each level of STRUCT( is tried as a type first, which doubles the work and makes no nodes.
_MAX_STRUCTS = 12


def check_nesting(tokens: list[Token]) -> None:
    deepening = [token.token_type for token in tokens if token.token_type in _DEEPENING]
    # No token adds more than two levels, so most queries need no closer look.
    if 2 * len(deepening) <= limits.MAX_NESTING and TokenType.STRUCT not in deepening:
        return
    kinds = [token.token_type for token in tokens]
    #: For each open bracket: the depth before it, the depth within it, and the STRUCTs around.
    levels = [(0, 0, 0)]
    depth = 0
    #: For each open bracket: the joins that have had no condition, which are parsed as nested.
    joins = [0]
    for index, kind in enumerate(kinds):
        role = _ROLES.get(kind)
        if role is None:
            continue
        before = kinds[index - 1]
        if role == _OPEN:
            depth += before == TokenType.R_BRACKET  # a[1][1]...
            levels.append((depth, depth + 1, levels[-1][2] + (before == TokenType.STRUCT)))
            joins.append(joins[-1])
            depth += 1
        elif role == _CLOSE and len(levels) > 1:
            depth = levels.pop()[0]
            joins.pop()
        elif role == _JOIN:
            joins[-1] += 1
        elif role == _LINK or (role == _PREFIX and _ROLES.get(before) == _PREFIX):
            depth += 1
        elif role in (_BREAK, _CONDITION):
            depth = levels[-1][1]
        if role == _CONDITION or kind == TokenType.SELECT:
            around = joins[-2] if len(joins) > 1 else 0
            joins[-1] = max(joins[-1] - 1, around) if role == _CONDITION else around
        is_too_deep = depth + joins[-1] > limits.MAX_NESTING
        if is_too_deep or levels[-1][2] > _MAX_STRUCTS:
            most = limits.MAX_NESTING if is_too_deep else _MAX_STRUCTS
            raise OverLimit(f"The query is nested more than {most} levels deep.")
