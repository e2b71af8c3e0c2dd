"""The state of the walk over one expression. It has its own stack, and so needs no recursion."""

from __future__ import annotations

from collections.abc import Iterable

from sqlglot import exp

from airflow_lineage_mapping.sql.flow import (
    CONDITIONAL,
    IDENTITY,
    THEN,
    Flow,
)
from airflow_lineage_mapping.sql.query.scope import Scope
from airflow_lineage_mapping.sql.query.stars import Trace


class Walk:
    def __init__(self, scope: Scope, trace: Trace) -> None:
        self.scope = scope
        #: For a part that is a value of its own.
        self.trace = trace
        self.parts: list[tuple[int, Flow]] = []
        self.stack: list[tuple[exp.Expr, int]] = []
        #: The last node whose value is one part as it is: a field, or what a routine returns.
        self.keeper: exp.Expr | None = None

    def push(self, nodes: Iterable[object], how: int, inner: int = IDENTITY) -> None:
        how, stack = THEN[how][inner], self.stack
        for node in nodes:
            if not node:
                continue
            if type(node) is list:
                for item in node:
                    if isinstance(item, exp.Expr):
                        stack.append((item, how))
            elif isinstance(node, exp.Expr):
                stack.append((node, how))

    def steer(self, node: exp.Expr, how: int, *keys: str) -> None:
        """The named arguments steer; the others flow."""
        for key, value in node.args.items():
            self.push((value,), how, CONDITIONAL if key in keys else IDENTITY)

    def operator(self, node: exp.Expr, how: int) -> None:
        self.push(node.args.values(), how)
