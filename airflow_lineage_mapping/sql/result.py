"""What ``analyze()`` takes and returns. Nothing here loads sqlglot.

Tables are dotted names, completed with the default database and schema; a part that holds a dot is
quoted. They and their columns are spelt as in ``schemas`` where they match it, and otherwise in the
dialect's normal form. Files are named by their URI, path or ``@database.schema.stage/path``.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from airflow_lineage_mapping.event.column_use import ColumnUse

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

#: unknown_columns: ``tables`` need a schema. unknown_routine: so does the body of ``routine``.
#: unknown_view: a view that is refreshed or written. dynamic: it is put together at run time.
Cause = Literal["unknown_columns", "unknown_routine", "unknown_view", "dynamic", "other"]


class Recalled(tuple[str, ...]):
    """Columns that may be out of date. Give them so in ``schemas``: an INSERT with fewer values is
    then a gap, even where the engine would fill the first columns, unless their names show that.
    """


ObjectKind = Literal["table", "view", "materialized_view", "synonym", "routine", "trigger"]


class DeclaredColumn(NamedTuple):
    name: str
    type: str | None = None
    description: str | None = None
    #: What a generated column is computed from.
    formula: str | None = None


class SchemaObject(NamedTuple):
    """What a database stores under a name."""

    kind: ObjectKind
    #: A trigger's name is its table's, a dot, and its own.
    name: str
    #: A view's query, or the whole CREATE statement of a routine (of each overload) or a trigger.
    body: str | None = None
    #: The schemas in which the body's bare names are looked up. If empty, they are the caller's.
    search_path: tuple[str, ...] = ()
    #: A partition's or a trigger's table, or what a synonym stands for.
    parent: str | None = None
    #: Only in results, and empty unless all are known.
    columns: tuple[DeclaredColumn, ...] = ()
    description: str | None = None
    dropped: bool = False


#: For a full name: the objects of that name, and the triggers of that table.
Objects = Callable[[str], Sequence[SchemaObject]]


class Edge(NamedTuple):
    """One source column's part in one target column, or in the whole target table."""

    source_table: str
    source_column: str
    target_table: str
    target_column: str | None
    type: Literal["DIRECT", "INDIRECT"]
    #: DIRECT: IDENTITY, TRANSFORMATION, AGGREGATION. INDIRECT on a column: CONDITIONAL, WINDOW.
    #: INDIRECT on the whole table: JOIN, FILTER, GROUP_BY, SORT, and UNKNOWN_COLUMN for a value
    #: that goes to a column whose name is not known.
    subtype: str
    masking: bool = False
    #: The expression as written, on one line and cut short if long. Empty for a plain copy.
    #: Through CTEs, a value has its steps, outermost first: ``ROUND(total) <- SUM(net)``.
    description: str = ""
    #: The routine, trigger, view or partition in whose definition the target is written.
    definition: str | None = None


class ResultColumn(NamedTuple):
    #: None if the engine makes one up, and for a star that could not be expanded.
    name: str | None
    #: Their ``target_table`` is empty.
    edges: tuple[Edge, ...] = ()
    #: It stands for any number of columns whose names are not known.
    is_star: bool = False
    #: Each of those is a copy of this table's column of the same name.
    star_of: str | None = None
    #: It may have more sources than ``edges`` has.
    is_partial: bool = False


class Result(NamedTuple):
    """The rows that a query, a RETURNING or a COPY TO STDOUT hands to the client."""

    statement: int
    columns: tuple[ResultColumn, ...]
    #: What decides the rows.
    rows: tuple[Edge, ...] = ()


class Feed(NamedTuple):
    """Values that the client hands to a table: by VALUES, COPY FROM STDIN or parameters."""

    statement: int
    table: str
    #: The columns that are filled, in the statement's order. None if they are not known.
    columns: tuple[str, ...] | None
    #: Each parameter that is a column's whole value, by name or by position from 0, and the column.
    parameters: tuple[tuple[int | str, str], ...] = ()


class ColumnChange(NamedTuple):
    """What DDL did to a column that was there before the script."""

    table: str
    column: str
    action: Literal["drop", "rename", "retype"]
    #: The new name or type.
    to: str | None = None


class MissingColumn(NamedTuple):
    """A column that the SQL names and that none of its tables has, by ``schemas``."""

    tables: tuple[str, ...]
    column: str
    statement: int
    line: int


@dataclass(frozen=True)
class SqlProblem:
    """Something that could not be resolved."""

    statement: int  # counted from 0
    line: int  # counted from 1
    message: str
    kind: ProblemKind
    #: The routine whose body is not known, if that is the cause. It may use any table.
    routine: str | None = None
    #: The tables whose columns would settle it.
    tables: tuple[str, ...] = ()
    cause: Cause = "other"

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
    #: The columns that the script depends on, for each lasting table that it names. That includes
    #: tables that are neither input nor output, such as that of an unused CTE.
    uses: dict[str, ColumnUse] = field(default_factory=dict)
    #: The columns that the script gives values, even constant ones, for each output.
    filled: dict[str, set[str]] = field(default_factory=dict)
    #: These four are in the order of the script.
    results: list[Result] = field(default_factory=list)
    feeds: list[Feed] = field(default_factory=list)
    column_changes: list[ColumnChange] = field(default_factory=list)
    missing: list[MissingColumn] = field(default_factory=list)
    #: The lasting objects that the script created, altered or dropped, as it left them.
    objects: list[SchemaObject] = field(default_factory=list)
    #: The columns that the query gave ``default_target``, in order, if all are known.
    target_columns: list[str] | None = None
    #: Bare names that were put in the first of several schemas, since none is known to have them.
    guessed: set[str] = field(default_factory=set)
