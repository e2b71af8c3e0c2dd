"""What ``analyze()`` takes and returns. Nothing here loads sqlglot.

Tables are dotted names, completed with the default database and schema. They and their columns are
spelt as in ``schemas`` where they match it, and otherwise in the dialect's normal form. Files are
named by their URI, path or ``@database.schema.stage/path``.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

#: Each table's columns, in table order. A function is asked for the name in the dialect's normal
#: form and then, unless quotes fix its case, as written, in lower case and in upper case.
Schemas = Mapping[str, Sequence[str]] | Callable[[str], Sequence[str] | None]
#: What earlier results gave as ``procedures``, under the same names.
Procedures = Mapping[str, str] | Callable[[str], str | None]

#: The standard's lifecycle states.
Change = Literal["CREATE", "OVERWRITE", "TRUNCATE", "ALTER", "RENAME", "DROP"]
#: statement: not understood at all, so its tables may be missing from the result.
#: columns: its tables are in the result, but some of its column edges are not.
#: limit: as "statement", because a limit of size, depth or time was passed.
ProblemKind = Literal["statement", "columns", "limit"]


class Recalled(tuple[str, ...]):
    """Columns that may be out of date. Give them so in ``schemas``: an INSERT with fewer values is
    then a gap, even where the engine would fill the first columns.
    """


class Edge(NamedTuple):
    """One source column's part in one target column, or in the whole target table."""

    source_table: str
    source_column: str
    target_table: str
    target_column: str | None
    type: Literal["DIRECT", "INDIRECT"]
    #: DIRECT: IDENTITY, TRANSFORMATION, AGGREGATION. INDIRECT on a column: CONDITIONAL, WINDOW.
    #: INDIRECT on the whole table: JOIN, FILTER, GROUP_BY, SORT.
    subtype: str
    masking: bool = False
    #: The expression as written, on one line and cut short if long. Empty for a plain copy.
    description: str = ""


@dataclass(frozen=True)
class SqlProblem:
    """Something that could not be resolved."""

    statement: int  # counted from 0
    line: int  # counted from 1
    message: str
    kind: ProblemKind

    def __str__(self) -> str:
        return f"line {self.line}: {self.message}"


@dataclass(frozen=True)
class Write:
    """What a script did to one output."""

    change: Change | None = None  # None: rows were added, changed or removed
    is_view: bool = False
    renamed_from: str | None = None


@dataclass
class Lineage:
    """The lineage of one script. Lists are sorted, and the same input gives the same result."""

    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    #: Each (source, target, type, subtype) occurs once.
    edges: list[Edge] = field(default_factory=list)
    problems: list[SqlProblem] = field(default_factory=list)
    statements: int = 0
    #: The inputs and outputs that are files or stages. Edges may name them too.
    files: set[str] = field(default_factory=set)
    #: An entry for each output, and a DROP for each table that was only dropped (no output).
    writes: dict[str, Write] = field(default_factory=dict)
    #: Names that were traced through: temporary tables, and build tables that are gone by the end.
    temporary: set[str] = field(default_factory=set)
    #: A lasting table's columns after the script's DDL; None if it is gone or they are unknown.
    schema_changes: dict[str, list[str] | None] = field(default_factory=dict)
    #: The text of each procedure that the script created; None for one that it dropped.
    procedures: dict[str, str | None] = field(default_factory=dict)
