"""What a name means at one place in a query.

A column that could belong to two tables is a gap: people act on lineage, and a wrong edge misleads
them more than a missing one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Literal

from sqlglot import exp

from airflow_lineage_mapping.sql.context import Context
from airflow_lineage_mapping.sql.flow import (
    IDENTITY,
    NOTHING,
    TRANSFORMATION,
    Column,
    Flow,
    Gap,
    Item,
    Origin,
    Relation,
    flow_of,
    pick_wildcard,
    undecided,
)
from airflow_lineage_mapping.sql.text.lexer import BOUND, UNKNOWN

_NO_COLUMNS = {"default", "nextval", "currval", "current_user", "session_user", "current_role"}
_NO_COLUMNS |= {"current_schema", "current_catalog", "localtime", "localtimestamp", UNKNOWN}
# Those of T-SQL's spatial types.
_PROPERTIES = ("lat", "long", "stx", "sty", "stsrid")


class Scope:
    def __init__(
        self,
        context: Context,
        read_query: Callable[[exp.Expr, Scope], Relation],
        outer: Scope | None = None,
    ) -> None:
        self.context = context
        self.read_query = read_query
        self.outer = outer
        #: A function for a CTE that has yet to be traced.
        self.ctes: dict[str, Relation | Callable[[], Relation]] = {}
        #: By alias or name, in lower case.
        self.named: dict[str, Relation] = {}
        #: Where bare names are looked for. A join with USING is one relation here.
        self.visible: list[Relation] = []
        #: The select items that may be used by folded name; a function if not yet traced.
        self.aliases: dict[str, Flow | Callable[[], Flow]] = {}
        #: Whether an alias hides a known column ("first"). If not: whether it comes before a column
        #: that a table with no schema may have ("second"), after it ("last"), or either ("unsure").
        self.alias_rule: Literal["first", "second", "last", "unsure"]
        self.alias_rule = "first" if context.traits.alias_wins else "second"
        self.windows: dict[str, exp.Expr] = {}
        #: What COLUMNS(...) stands for while an item is traced once for each column.
        self.each_column: Column | None = None
        self.rows = Flow([])

    def child(self) -> Scope:
        return Scope(self.context, self.read_query, self)

    def beside(self) -> Scope:
        """A child whose tables and conditions decide this scope's rows."""
        scope = self.child()
        scope.rows = self.rows
        return scope

    def chain(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.outer

    def add(self, relation: Relation, *names: str) -> None:
        self.visible.append(relation)
        self.rows.parts.append((IDENTITY, relation.rows))
        for name in names:
            self.named[name.lower()] = relation

    def include(self, relation: Relation) -> None:
        """What decides that relation's rows decides ours."""
        self.rows.parts.append((IDENTITY, relation.rows))

    def subquery(self, node: exp.Expr) -> Relation:
        relation = self.read_query(node, self)
        self.include(relation)
        return relation

    def cte(self, name: str) -> Relation | None:
        name = self.context.fold(name)
        scope: Scope | None = self
        while scope is not None:
            if found := scope.ctes.get(name):
                return found if isinstance(found, Relation) else found()
            scope = scope.outer
        return None

    def source(self, name: str) -> Relation | None:
        name = name.lower()
        return next((scope.named[name] for scope in self.chain() if name in scope.named), None)

    def has_start_of(self, path: list[str]) -> bool:
        """Whether the path begins with a known column, or with a table and more."""
        return bool(self.known(path[0]) or (path[1:] and self.source(path[0])))

    def starred(self) -> list[Item]:
        return [item for relation in self.visible for item in relation.starred()]

    def resolve(self, path: list[str]) -> Flow:
        """``[schema.][table.]column[.field...]``"""
        name, size = path[0], len(path)
        if size == 1:
            # Most bare names are a known column that nothing hides.
            may_be_hidden = self.alias_rule == "first" or self.context.variables
            plain = None if may_be_hidden else self.known(name)
            flow = plain or self._bare(name) or self._missing(name)
        elif size == 2 and (own := self.named.get(name.lower())) and (column := own.find(path[1])):
            flow = self._placed(column.flow)
        else:
            flow, used = self._qualified(path)
            for name in path[used:]:
                flow = flow.field(name)
        self.context.usage.named.append(flow)
        return flow

    def _qualified(self, path: list[str]) -> tuple[Flow, int]:
        for scope in self.chain():
            for size in range(min(len(path) - 1, 3), 0, -1):
                relation = scope.named.get(".".join(path[:size]).lower())
                if relation is not None and (flow := relation.known_or_open(path[size])):
                    return self._placed(flow), size + 1
        for scope in self.chain():
            if flow := scope.known(".".join(path)):  # ClickHouse's Nested columns
                return flow, len(path)
            if self.context.traits.struct_paths and (flow := scope.known(path[0])):
                return flow, 1
        return self._unmatched(path)

    def _unmatched(self, path: list[str]) -> tuple[Flow, int]:
        context, last = self.context, path[-1].lower()
        first = path[0].lower().removeprefix(BOUND)
        if record := context.variables.get(first) or context.variables.get(f"{first}."):
            if record.fields and record.fields.table and not record.fields.known_or_open(path[1]):
                context.usage.absent(path[1], [record.fields], context.place)
                return context.gap(f"{path[0]} has no column {path[1]}, as it is known."), len(path)
            return record, 1
        if (
            last in _NO_COLUMNS
            or last in context.pseudo_columns
            or (context.traits.struct_paths and first in context.pseudo_columns)
            or path[0].lower().startswith(BOUND)
        ):
            return NOTHING, len(path)
        relation = self.source(path[0])
        if relation is not None:
            context.usage.absent(path[1], [relation], context.place)
        elif owner := self.source(".".join(path[:-1])):
            context.usage.absent(path[-1], [owner], context.place)
        elif context.traits.packages:  # a package's variable or function
            return self.called(path) or NOTHING, len(path)
        if relation is not None and relation.table and type(relation.rows) is Origin:
            # The schema is out of date: the SQL says whose column it is.
            return Origin(relation.table, path[1], relation.table.content), 2
        if relation is None and last in context.variables:  # qualified with a block's label
            return context.variables[last], len(path)
        if relation is None and context.traits.transact and last in _PROPERTIES:
            return self.resolve(path[:-1]), len(path) - 1
        if relation is None and context.traits.implicit_tables:
            relation = context.catalog.table([(part, False) for part in path[:-1]]).read()
            self.add(relation, ".".join(path[:-1]))
            return relation.known_or_open(path[-1]) or self._missing(path[-1]), len(path)
        if relation is None and context.traits.struct_paths and (flow := self._bare(path[0])):
            return flow, 1
        return self._missing(".".join(path)), len(path)

    def known(self, name: str) -> Flow | None:
        """The column of this scope's relations that is known to have the name."""
        found: Column | None = None
        folded = name.lower()
        for relation in self.visible:
            if (names := relation.names) is not None and folded not in names:
                continue
            if (column := relation.find(name)) is None:
                continue
            if found is None or (found.name != name and column.name == name):
                found = column
            elif column.name == found.name and not self.context.traits.alias_wins:
                message = f"Column {name} is in more than one table."
                both = Gap(message, self.context.place, candidates=[found.flow, column.flow])
                return self.alias(self.context.fold(name)) or both
        return found.flow if found else None

    def define(self, folded: str, node: exp.Expr, trace: Callable[[exp.Expr, Scope], Flow]) -> None:
        """An alias that is traced on first use. Within its own expression the name is a column."""

        def traced() -> Flow:
            del self.aliases[folded]
            flow = self.aliases[folded] = trace(node, self)
            return flow

        self.aliases.setdefault(folded, traced)

    def alias(self, folded: str) -> Flow | None:
        found = self.aliases.get(folded)
        return found if found is None or isinstance(found, Flow) else found()

    def _bare(self, name: str) -> Flow | None:
        folded = name.lower()
        if folded.startswith(BOUND):
            return self.context.variables.get(folded.removeprefix(BOUND), NOTHING)
        if self.context.traits.variable_wins and folded in self.context.variables:
            return self.context.variables[folded]
        for scope in self.chain():
            flow = scope.alias(self.context.fold(name)) if scope.alias_rule == "first" else None
            if flow := flow or scope.known(name) or scope._uncertain(name, folded):
                return flow
        return None

    def _uncertain(self, name: str, folded: str) -> Flow | None:
        """No relation here is known to have the name."""
        context = self.context
        wildcards = [wildcard for relation in self.visible for wildcard in relation.wildcards]
        tables = [w for w in wildcards if not w.weak and folded not in w.hidden]
        is_seen = any(folded in wildcard.seen for wildcard in tables)
        is_column = is_seen or (tables and self.alias_rule == "last")
        if not is_column and (flow := self.alias(context.fold(name))):
            if tables and self.alias_rule == "unsure":
                message = f"{name} may be an alias or a column of {tables[0].label}."
                return self._placed(undecided(message, name, tables))
            return flow
        row = self.named.get(folded)
        if row and context.traits.row_values and not (is_seen or _may_hold_namesake(row, folded)):
            return row.as_value()
        if not wildcards:
            return None
        if (
            folded in context.variables
            or folded in context.pseudo_columns
            or folded in _NO_COLUMNS
            or UNKNOWN in folded
        ):
            return None
        outer = [] if is_seen else list(self.chain())[1:]
        if known := next(filter(None, (scope.known(name) for scope in outer)), None):
            if not tables:
                return None
            message = f"Column {name} may belong to {tables[0].label} or the outer query."
            return self._placed(undecided(message, name, tables, known))
        outside = [w for s in outer for r in s.visible for w in r.wildcards if not w.weak]
        if outside and not tables:
            message = f"{name} may be a field of an element or a column of {outside[0].label}."
            return self._placed(undecided(message, name, outside))
        context.usage.maybe += [wildcard.make(name) for wildcard in outside]
        flow = pick_wildcard(wildcards, name)
        return self._placed(flow) if flow else None

    def _missing(self, name: str) -> Flow:
        context, folded = self.context, name.lower()
        if folded in context.variables:
            return context.variables[folded]
        if folded in _NO_COLUMNS or folded in context.pseudo_columns:
            return NOTHING
        if row := self.source(name):
            return Flow([(TRANSFORMATION, row.as_value())])
        if value := self.called([name]):
            return value
        if "." not in name:
            relations = [relation for scope in self.chain() for relation in scope.visible]
            context.usage.absent(name, relations, context.place)
        return context.gap(f"Column {name} is in none of the query's tables, as they are known.")

    def called(self, path: list[str]) -> Flow | None:
        """Oracle calls a function without brackets, if it takes no argument."""
        context = self.context
        if not context.traits.packages:
            return None
        if (rows := context.invoke([(part, False) for part in path], None, self)) is None:
            return None
        return self.value_of(rows)

    def value_of(self, rows: Relation) -> Flow:
        """What a function returns, as the value of its call."""
        self.include(rows)
        return flow_of(rows.items[0]) if len(rows.items) == 1 else rows.as_value()

    def _placed(self, flow: Flow) -> Flow:
        if type(flow) is Gap and flow.place is None:
            flow.place = self.context.place
        return flow


def _may_hold_namesake(relation: Relation, name: str) -> bool:
    """``SELECT status FROM status`` reads a column, not the row."""
    return any(
        w.label.lower().rpartition(".")[2] == name and not w.weak for w in relation.wildcards
    )
