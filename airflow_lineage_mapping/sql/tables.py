"""A table as a script sees it: its columns, and everything that the script has written to it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from typing import NamedTuple, cast

from airflow_lineage_mapping.event.dataset_id import join_name
from airflow_lineage_mapping.sql.flow import (
    NOTHING,
    STAR,
    Column,
    Flow,
    Gap,
    Item,
    Origin,
    Place,
    Relation,
    Wildcard,
    flow_of,
    merged,
    pick_wildcard,
)
from airflow_lineage_mapping.sql.result import Change, DeclaredColumn, SchemaObject
from airflow_lineage_mapping.sql.text.lexer import is_marked
from airflow_lineage_mapping.sql.text.splitter import Branch


@dataclass(frozen=True)
class Content:
    """What a table that the script created holds at one moment."""

    columns: dict[str, Flow] = field(default_factory=dict)
    wildcards: tuple[Wildcard, ...] = ()
    rows: Flow = NOTHING
    #: What was written without knowing to which columns.
    stray: Flow | None = None

    def behind(self, column: str | None) -> Flow:
        if column is None:
            return self.rows
        if column == STAR:
            stars = (wildcard.gap() for wildcard in self.wildcards)
            return merged((*self.columns.values(), *stars, self.stray or NOTHING))
        flow = self.columns.get(column) or pick_wildcard(list(self.wildcards), column) or NOTHING
        return flow if self.stray is None else merged((flow, self.stray))


class Load(NamedTuple):
    """One write of one column. With no column it is what decided the rows, or a gap."""

    column: str | None
    flow: Flow
    place: Place


@lru_cache(maxsize=256)
def _spellings(names: tuple[str, ...]) -> dict[str, str]:
    spellings = dict(zip(map(str.lower, reversed(names)), reversed(names), strict=True))
    spellings.update(zip(names, names, strict=True))
    spellings.pop("", None)
    return spellings


class _KnownColumns(Relation):
    """A query uses few of a table's columns, so each is made when it is first asked for."""

    def __init__(self, table: Table, names: tuple[str, ...]) -> None:
        self.rows = self._stored = Origin(table, None, table.content)
        self.table, self.wildcards, self._in_order = table, [], names
        self.names = self._spellings = _spellings(names)
        self._made: dict[str, Column] = {}

    @cached_property
    def items(self) -> list[Item]:  # type: ignore[override]
        nameless = Column("", Origin(self._stored.table, "", self._stored.content))
        return [self.find(name) or nameless for name in self._in_order]

    def starred(self) -> list[Item]:
        self._stored.table.is_starred = True
        return self.items

    def find(self, name: str) -> Column | None:
        if column := self._made.get(name):
            return column
        spelt = self._spellings.get(name) or self._spellings.get(name.lower())
        if spelt is None:
            return None
        if (column := self._made.get(spelt)) is None:
            origin = Origin(self._stored.table, spelt, self._stored.content)
            column = self._made[spelt] = Column(spelt, origin)
        return column


class Table:
    def __init__(
        self, parts: tuple[str, ...], columns: Sequence[str] | None, *, is_file: bool = False
    ) -> None:
        self.parts = parts
        self.name = parts[0] if is_file else join_name(parts)
        self.is_file = is_file
        self.is_temporary = self.is_view = self.is_stand_in = False
        #: Column names, with a Wildcard for any that are not known.
        self.layout: list[str | Wildcard] = list(columns) if columns else [self._any_column()]
        #: The same, if all are known.
        self._names = tuple(columns or ())
        #: Columns that a positional INSERT passes over.
        self.generated: set[str] = set()
        self.content: Content | None = None
        #: For a temporary view: what its tables held when it was traced, and how to trace it again.
        self.depends_on: dict[Table, Content | None] = {}
        self.retrace: Callable[[], None] | None = None
        #: The branch of procedural code that made it.
        self.branch: Branch = ()
        self.loads: list[Load] = []
        self.change: Change | None = None
        self.renamed_from: str | None = None
        #: The table that this one was before it was renamed, untouched. An input if this one lasts.
        self.copied_from: Table | None = None
        self.is_written = self.is_reshaped = self.is_gone = self.may_be_stale = False
        #: What the database stores under its name: a view's query, say, or a partition's parent.
        self.definition: SchemaObject | None = None
        #: The types and comments that the script gives its columns.
        self.declared: dict[str, DeclaredColumn] = {}
        #: The table whose columns it shares: its model by LIKE, or the parent of a partition.
        self.model: Table | None = None
        self.is_starred = self.is_positional = self.is_redefined = self.is_guessed = False
        self.takes_whole_rows = False
        self._relation: Relation | None = None

    def rename(self, parts: tuple[str, ...]) -> None:
        """Its lineage goes along to the new name."""
        self.parts, self.name = parts, join_name(parts)

    @property
    def is_traced_through(self) -> bool:
        return self.is_temporary or (self.is_gone and self.content is not None)

    @property
    def columns(self) -> list[str] | None:
        return list(self._names) or None

    @property
    def parent(self) -> Table | None:
        """The table whose rows include this one's: it is a partition of it, or inherits from it."""
        return self.model if self.definition and self.definition.parent else None

    def ancestors(self) -> list[Table]:
        """Its parent, that table's parent, and so on."""
        chain = [self]
        while (parent := chain[-1].parent) and parent not in chain:
            chain.append(parent)
        return chain[1:]

    def _any_column(self) -> Wildcard:
        return Wildcard(self.name, lambda _: NOTHING)

    def reshape(self, layout: Sequence[str | Wildcard] | None) -> None:
        self.layout = list(layout) if layout else [self._any_column()]
        is_known = Wildcard not in map(type, self.layout)
        self._names = tuple(cast("list[str]", self.layout)) if is_known else ()
        self.is_reshaped = True
        self._relation = None

    def read(self) -> Relation:
        if self.retrace and any(t.content is not held for t, held in self.depends_on.items()):
            self.depends_on = {}
            self.retrace()
        if self._relation is None and (names := self._names):
            self._relation = _KnownColumns(self, names)
        elif self._relation is None:
            content = self.content
            origin = partial(Origin, self, content=content)
            items: list[Item] = [
                Column(entry, Origin(self, entry, content))
                if isinstance(entry, str)
                else Wildcard(self.name, origin, entry.seen, entry.hidden, weak=entry.weak)
                for entry in self.layout
            ]
            self._relation = Relation(items, Origin(self, None, content), self)
        return self._relation

    def may_have(self, column: str) -> bool:
        return not self._names or self.read().find(column) is not None

    def spell(self, name: str) -> str:
        column = self.read().find(name)
        return column.name if column and column.name else name

    def write(self, items: Sequence[Item], rows: Flow, place: Place, *, only: bool = False) -> None:
        """Add to the named columns. With ``only``, their earlier values are gone."""
        self.is_written = True
        if items and self.change == "TRUNCATE":
            self.change = "OVERWRITE"
        values: dict[str, list[Flow]] = {}
        wildcards, stray = [], []
        for item in items:
            if isinstance(item, Wildcard):
                wildcards.append(item)
                self.loads.append(Load(None, item.gap(), place))
            elif not item.name and type(item.flow) is Gap:
                stray.append(item.flow)
                self.loads.append(Load(None, item.flow, place))
            elif not item.name:
                message = f"A column of {self.name} has no name. Give it one with AS."
                gap = Gap(message, values=[item.flow])
                self.loads.append(Load(None, NOTHING if item.flow.is_constant else gap, place))
            elif is_marked(item.name):
                gap = Gap(f"A column of {self.name} is named by a parameter.", values=[item.flow])
                self.loads.append(Load(None, NOTHING if item.flow.is_constant else gap, place))
            else:
                name = self.spell(item.name)
                values.setdefault(name, []).append(item.flow)
                self.loads.append(Load(name, item.flow, place))
        self.loads.append(Load(None, rows, place))
        if (old := self.content) is None:
            return
        columns = dict(old.columns)
        for name, flows in values.items():
            if not only and (name in columns or old.wildcards):
                flows.append(old.behind(name))
            columns[name] = flows[0] if len(flows) == 1 else merged(flows)
        if wildcards and (old.wildcards or old.columns.keys() - values.keys()):
            stray += (wildcard.gap() for wildcard in wildcards)
        self.hold(
            Content(
                columns,
                old.wildcards or tuple(wildcards),
                merged((old.rows, rows)),
                merged([*stray, old.stray or NOTHING]) if stray else old.stray,
            )
        )

    def hold(self, content: Content) -> None:
        self.content = content
        self._relation = None

    def empty(self) -> None:
        if self.content is not None:
            self.hold(Content())

    def overwrite(self, *, keep: bool) -> None:
        """With ``keep``, the old rows may be there still: another branch may have run instead."""
        self.change = self.change if self.change == "CREATE" else "OVERWRITE"
        if not keep:
            self.empty()

    def clear_column(self, name: str) -> None:
        if content := self.content:
            self.hold(replace(content, columns={**content.columns, name: NOTHING}))

    def rename_column(self, old: str, new: str) -> None:
        old = self.spell(old)
        self.loads = [
            load._replace(column=new) if load.column == old else load for load in self.loads
        ]
        if old in self.declared:
            self.declared[new] = self.declared.pop(old)._replace(name=new)
        if content := self.content:
            moved = {old: NOTHING, new: content.behind(old)}
            self.hold(replace(content, columns=content.columns | moved))
        self.reshape([new if entry == old else entry for entry in self.layout])


def unplaced(message: str, items: Sequence[Item], lacks: Sequence[str] = ()) -> list[Item]:
    """What to write when it is not known which value goes to which column."""
    return [Column(None, Gap(message, lacks=lacks, values=list(map(flow_of, items))))]
