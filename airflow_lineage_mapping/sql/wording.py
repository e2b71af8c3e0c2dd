"""Describe expressions: the commonest, such as ``a.x = b.y``, faster than sqlglot's generator."""

from __future__ import annotations

import re
from collections.abc import Callable

from sqlglot import exp

_SIMPLE_TEXT = re.compile(r"[\w.%#/ -]*")
_OPERATORS: dict[type, str]
_OPERATORS = {exp.EQ: "=", exp.NEQ: "<>", exp.GT: ">", exp.GTE: ">=", exp.LT: "<", exp.LTE: "<="}
_OPERATORS |= {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.And: "AND", exp.Or: "OR"}
_FUNCTIONS = (exp.Sum, exp.Avg, exp.Min, exp.Max, exp.Count, exp.Abs, exp.Coalesce)


class _NotPlain(Exception):
    pass


class ItemText(str):
    """The text of a whole select item, once its tree is let go."""


def is_item(node: exp.Expr | str) -> bool:
    """Whether it is a whole select item that lies within no other."""
    if isinstance(node, str):
        return type(node) is ItemText
    while isinstance(outer := node.parent, exp.Alias | exp.Paren):
        node = outer
    if type(outer) is not exp.Select:
        return False
    while outer.parent:
        if outer.arg_key == "expressions" and type(outer.parent) is exp.Select:
            return False
        outer = outer.parent
    return True


def plain_sql(node: exp.Expr) -> str | None:
    try:
        return _sql(node)
    except _NotPlain:
        return None


def _sql(node: exp.Expr) -> str:
    if type(node) is not exp.Column:
        return _WRITERS.get(type(node), _refuse)(node)
    args = node.args
    if args.get("db"):
        raise _NotPlain
    table = args.get("table")
    return f"{_name(table)}.{_name(args['this'])}" if table else _name(args["this"])


def _refuse(node: exp.Expr) -> str:
    raise _NotPlain


def _name(node: exp.Expr) -> str:
    if type(node) is not exp.Identifier or node.args.get("quoted"):
        raise _NotPlain
    text: str = node.args["this"]
    return text


def _literal(node: exp.Expr) -> str:
    text: str = node.args["this"]
    if not _SIMPLE_TEXT.fullmatch(text):
        raise _NotPlain
    return f"'{text}'" if node.args["is_string"] else text


def _operator(node: exp.Expr) -> str:
    args = node.args
    return f"{_sql(args['this'])} {_OPERATORS[type(node)]} {_sql(args['expression'])}"


def _function(node: exp.Expr) -> str:
    return f"{node.key.upper()}({', '.join(map(_sql, [node.this, *node.expressions]))})"


def _between(node: exp.Expr) -> str:
    if node.args.get("symmetric"):
        raise _NotPlain
    return f"{_sql(node.this)} BETWEEN {_sql(node.args['low'])} AND {_sql(node.args['high'])}"


def _membership(node: exp.Expr) -> str:
    if not node.expressions:
        raise _NotPlain
    return f"{_sql(node.this)} IN ({', '.join(map(_sql, node.expressions))})"


def _case(node: exp.Expr) -> str:
    words = ["CASE", *([_sql(node.this)] if node.this else [])]
    words += [f"WHEN {_sql(one.this)} THEN {_sql(one.args['true'])}" for one in node.args["ifs"]]
    if otherwise := node.args.get("default"):
        words.append(f"ELSE {_sql(otherwise)}")
    return " ".join([*words, "END"])


_WRITERS: dict[type, Callable[[exp.Expr], str]] = {
    exp.Literal: _literal,
    exp.Null: lambda node: "NULL",
    exp.Paren: lambda node: f"({_sql(node.this)})",
    exp.Between: _between,
    exp.In: _membership,
    exp.Case: _case,
    **dict.fromkeys(_OPERATORS, _operator),
    **dict.fromkeys(_FUNCTIONS, _function),
}
