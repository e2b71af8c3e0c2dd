"""The state of one analysis: its dialect, its session, and what it has found so far."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from sqlglot import exp

from airflow_lineage_mapping.sql.calls import Arguments, Body
from airflow_lineage_mapping.sql.catalog import Catalog
from airflow_lineage_mapping.sql.dialects import Traits
from airflow_lineage_mapping.sql.flow import Flow, Gap, Place, Relation, tables_read
from airflow_lineage_mapping.sql.limits import Deadline, Dynamic, Exhausted, OverLimit
from airflow_lineage_mapping.sql.parsing import Grammar, keeps_lower_case, normal_form
from airflow_lineage_mapping.sql.result import (
    Cause,
    ColumnChange,
    Feed,
    ProblemKind,
    Procedures,
    SchemaObject,
    SqlProblem,
)
from airflow_lineage_mapping.sql.tables import Table
from airflow_lineage_mapping.sql.text.lexer import read_script
from airflow_lineage_mapping.sql.text.span import Name, Span
from airflow_lineage_mapping.sql.text.splitter import Branch, Step, split_script
from airflow_lineage_mapping.sql.uses import Usage
from airflow_lineage_mapping.sql.wording import ItemText, is_item

if TYPE_CHECKING:
    from airflow_lineage_mapping.sql.query.scope import Scope


class Context:
    def __init__(self, traits: Traits, catalog: Catalog, procedures: Procedures | None) -> None:
        self.traits = traits
        self.catalog = catalog
        self.grammar = Grammar(traits)
        self.deadline = Deadline()
        self.pseudo_columns = set(traits.pseudo_columns.split())
        self.place = Place(0, 1)
        #: The branch of procedural code that holds the current statement.
        self.branch: Branch = ()
        #: How many nodes of expressions have been traced.
        self.nodes = 0
        self.inputs: set[Table] = set()
        self.problems: list[SqlProblem] = []
        self.last_query: tuple[Relation, Place] | None = None
        self._described: list[Flow] = []
        self.usage = Usage()
        self.results: list[tuple[Relation, Place]] = []
        self.feeds: list[Feed] = []
        self.column_changes: list[ColumnChange] = []

        # By name in lower case.
        self.variables: dict[str, Flow] = {}
        self.cursors: dict[str, Relation] = {}
        #: Variables that hold a known string, and prepared statements.
        self.strings: dict[str, str] = {}
        #: Variables that have been given a value.
        self.assigned: set[str] = set()
        #: Strings that hold only within a branch, because it replaced an earlier value.
        self.chosen: dict[str, Branch] = {}

        #: The code that is running, from the script itself to the innermost call.
        self.calls: list[Body] = []
        #: Runs code, and gives the rows that it returns.
        self.run: Callable[[Body], Relation | None] = lambda body: None
        #: Runs a function that a query calls. None if its code is not known.
        self.invoke: Callable[[Name, Arguments | None, Scope], Relation | None]
        self.invoke = lambda *call: None
        #: Whether the statement is a query that does nothing but call functions.
        self.only_calls = False
        #: The declarations of each package, by its name in lower case.
        self.packages: dict[str, dict[str, str]] = {}
        self._recall = procedures.get if isinstance(procedures, Mapping) else procedures
        self._dialect = traits.parsers[0]
        self._keeps_lower_case = keeps_lower_case(self._dialect)

    def normal(self, text: str, quoted: bool) -> str:
        return normal_form(self._dialect, text, quoted)

    def fold(self, name: str) -> str:
        """The key for an alias or a CTE, from its normal form."""
        return name if self.traits.exact_names else name.lower()

    def name_of(self, node: exp.Expr) -> str:
        """The normal form of an identifier, or of the one that a column or a definition wraps."""
        while type(node) is not exp.Identifier:
            inner = node.args.get("this")
            if not isinstance(inner, exp.Expr):
                return normal_form(self._dialect, node.name, type(node) is exp.Literal)
            node = inner
        args = node.args
        text: str = args["this"]
        if self._keeps_lower_case and text.islower():
            return text
        return normal_form(self._dialect, text, bool(args.get("quoted")))

    def is_certain(self, table: Table) -> bool:
        """Whether the current statement runs whenever the one that made the table did."""
        return not self.branch or self.branch == table.branch

    def forget_choices(self) -> None:
        """Once a branch is left, it is not known whether it ran."""
        for name, branch in list(self.chosen.items()):
            if self.branch[: len(branch)] != branch:
                del self.chosen[name]
                self.strings.pop(name, None)

    def described(self, flow: Flow) -> Flow:
        self._described.append(flow)
        return flow

    def release_trees(self) -> None:
        """An expression keeps its statement's whole tree, which is far larger than its text."""
        for flow in self._described:
            if isinstance(flow.node, exp.Expr):
                text = self.grammar.describe(flow.node)
                flow.node = ItemText(text) if is_item(flow.node) else text
        self._described.clear()

    def gap(self, message: str) -> Gap:
        return Gap(message, self.place)

    def report(self, message: str, kind: ProblemKind, cause: Cause = "other") -> None:
        self.problems.append(SqlProblem(*self.place[:2], message, kind, cause=cause))

    def give_up(self, error: Exception) -> None:
        kind: ProblemKind = "limit" if isinstance(error, OverLimit | Exhausted) else "statement"
        self.report(str(error), kind, "dynamic" if isinstance(error, Dynamic) else "other")

    def report_routine(self, name: str, kind: ProblemKind, message: str = "") -> None:
        message = message or f"The body of the routine {name} is not known."
        self.problems.append(
            SqlProblem(*self.place[:2], message, kind, name, cause="unknown_routine")
        )

    def note_reads(self, rows: Flow, *, but: Iterable[Table] = ()) -> None:
        self.inputs |= tables_read(rows).difference(but)
        self.usage.taken.append(rows)

    def name_column(self, relation: Relation, name: str) -> Flow | None:
        return self.usage.name(relation, name, self.place)

    def name_columns(self, table: Table, names: Iterable[str]) -> None:
        for name in names:
            self.name_column(table.read(), name)

    def read(self, text: str) -> Span:
        return read_script(text, self.traits, self.deadline)

    def steps(self, stored: SchemaObject) -> Iterator[Step]:
        return split_script(self.read(stored.body or ""), self.traits)

    def hand_back(self, relation: Relation) -> None:
        """Rows go to the client, unless a routine that keeps them to itself is running."""
        self.usage.take(relation.starred())
        if all(not body.name or self.traits.returns_selects for body in self.calls):
            self.results.append((relation, self.place))

    def rows_of(self, body: Body) -> Relation | None:
        """Run code whose rows go to the statement around it, not to the client."""
        count = len(self.results)
        rows = self.run(body)
        del self.results[count:]
        return rows

    def routines(self, name: str) -> list[SchemaObject]:
        objects = self.catalog.objects
        if (found := objects.routines(name)) or ("routine", name.lower()) in objects.changed:
            return found
        text = self._recall(name.lower()) if self._recall else None
        return [SchemaObject("routine", name, text)] if text else []
