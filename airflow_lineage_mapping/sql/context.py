"""The state of one analysis: its dialect, its session, and what it has found so far."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING

from sqlglot import exp

from airflow_lineage_mapping.sql.catalog import Catalog
from airflow_lineage_mapping.sql.dialects import Traits
from airflow_lineage_mapping.sql.flow import Flow, Gap, Place, Relation, tables_read
from airflow_lineage_mapping.sql.limits import Deadline
from airflow_lineage_mapping.sql.parsing import Grammar, normal_form
from airflow_lineage_mapping.sql.result import ProblemKind, Procedures, SqlProblem
from airflow_lineage_mapping.sql.tables import Table

if TYPE_CHECKING:
    from airflow_lineage_mapping.sql.query.scope import Scope
    from airflow_lineage_mapping.sql.text.span import Span


class Context:
    def __init__(self, traits: Traits, catalog: Catalog, procedures: Procedures | None) -> None:
        self.traits = traits
        self.catalog = catalog
        self.grammar = Grammar(traits)
        self.deadline = Deadline()
        self.pseudo_columns = set(traits.pseudo_columns.split())
        self.place = Place(0, 1)
        #: The branch of procedural code that holds the current statement.
        self.branch: object = None
        #: How many nodes of expressions have been traced.
        self.nodes = 0
        self.inputs: set[Table] = set()
        self.problems: list[SqlProblem] = []
        self.last_query: tuple[Relation, Place] | None = None

        # By name in lower case.
        self.variables: dict[str, Flow] = {}
        self.cursors: dict[str, Relation] = {}
        #: Variables that hold a known string, and prepared statements.
        self.strings: dict[str, str] = {}

        #: Runs the code that a statement calls, and gives the rows of its last query.
        self.run_call: Callable[[Span, Scope], Relation | None] = lambda span, scope: None
        self.procedures: dict[str, str | None] = {}
        self._recall = procedures.get if isinstance(procedures, Mapping) else procedures
        self._dialect = traits.parsers[0]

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
        return normal_form(self._dialect, args["this"], bool(args.get("quoted")))

    def is_certain(self, table: Table) -> bool:
        """Whether the current statement runs whenever the one that made the table did."""
        return self.branch is None or self.branch is table.branch

    def gap(self, message: str) -> Gap:
        return Gap(message, self.place)

    def report(self, message: str, kind: ProblemKind) -> None:
        self.problems.append(SqlProblem(*self.place, message, kind))

    def note_reads(self, rows: Flow, *, but: Iterable[Table] = ()) -> None:
        self.inputs |= tables_read(rows).difference(but)

    def procedure(self, name: str) -> str | None:
        if name in self.procedures or self._recall is None:
            return self.procedures.get(name)
        return self._recall(name)
