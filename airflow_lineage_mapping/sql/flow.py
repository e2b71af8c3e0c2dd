"""The graph that tracing builds: what each value is made of, down to the columns of tables.

Nothing is resolved until the script ends. So a CTE costs the same however often it is read, a
recursive one is a cycle, and a table can turn out to be temporary after it was read.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from sqlglot import exp

    from airflow_lineage_mapping.sql.tables import Content, Table

# How a part takes part. MASKED is a flag on the first three; from CONDITIONAL on, no value flows.
IDENTITY, TRANSFORMATION, AGGREGATION, MASKED = 0, 1, 2, 4
CONDITIONAL, WINDOW, JOIN, FILTER, GROUP_BY, SORT = range(8, 14)


def _then(outer: int, inner: int) -> int:
    if outer >= CONDITIONAL or inner >= CONDITIONAL:
        return outer if outer >= CONDITIONAL else inner
    return max(outer & 3, inner & 3) | (outer | inner) & MASKED


#: THEN[outer][inner]: how the part of a part takes part.
THEN = [[_then(outer, inner) for inner in range(SORT + 1)] for outer in range(SORT + 1)]
#: As a column's name: all the columns, whichever they are.
STAR = "*"
_MAX_FIELD_DEPTH = 8
_SHAPED_PARTS = 3
_LONG_WALK = 100
_MAX_STEPS = 4


class Place(NamedTuple):
    statement: int
    line: int
    #: The routine, trigger, view or partition whose definition is being read.
    definition: str | None = None


class Flow:
    """A value, or all that decides a relation's rows."""

    __slots__ = ("fields", "keeps_fields", "node", "parts")

    def __init__(self, parts: list[tuple[int, Flow]], node: exp.Expr | str | None = None) -> None:
        self.parts = parts
        #: The expression that describes it, or that expression's text once its tree is let go.
        self.node = node
        #: Set for a struct or a whole row.
        self.fields: Relation | None = None
        #: An array or an element of one has the fields of its parts.
        self.keeps_fields = False

    @property
    def is_constant(self) -> bool:
        return type(self) is Flow and not self.parts

    def field(self, name: str) -> Flow:
        """One field. Unless the query built the struct, its source is the whole column."""
        return self if name == STAR else self._field(name, _MAX_FIELD_DEPTH, {})

    def _field(self, name: str, depth: int, made: dict[Flow, Flow]) -> Flow:
        if self.fields is not None and (found := self.fields.known_or_open(name)):
            # In a path such as {0,id}, a number is a place in the array around the object.
            is_place = found is NOTHING and name.isdecimal() and not self.fields.find(name)
            return self if is_place else found
        if self.fields is not None and name.isdecimal() and not self.fields.wildcards:
            by_place = self.fields.items[int(name) - 1 : int(name)]  # ClickHouse's pair.1
            return merged(map(flow_of, by_place or self.fields.items))
        if not (self.keeps_fields and depth):
            return Flow([(TRANSFORMATION, self)])
        if self not in made:  # many ways may lead to one struct
            parts = [
                (how, part._field(name, depth - 1, made) if how < CONDITIONAL else part)
                for how, part in self.parts
            ]
            made[self] = Flow(parts, self.node)
            made[self].keeps_fields = True
        return made[self]

    def shape(self, depth: int = _MAX_FIELD_DEPTH) -> Relation | None:
        """The fields, if they are known."""
        if self.fields is not None or not self.keeps_fields or not depth:
            return self.fields
        values = islice((part for how, part in self.parts if how < CONDITIONAL), _SHAPED_PARTS)
        return next((shape for part in values if (shape := part.shape(depth - 1))), None)


#: A constant.
NOTHING = Flow([])


class Origin(Flow):
    """A table's column or, with no column, the reading of its rows."""

    __slots__ = ("column", "content", "table")

    def __init__(self, table: Table, column: str | None, content: Content | None) -> None:
        self.parts = NOTHING.parts
        self.node = self.fields = None
        self.keeps_fields = False
        self.table = table
        self.column = column
        #: What the script had put into the table when it was read.
        self.content = content


class Gap(Flow):
    """A value whose source is not known. It is a problem only if it reaches an output."""

    __slots__ = ("candidates", "lacks", "message", "place", "values")

    def __init__(
        self,
        message: str,
        place: Place | None = None,
        *,
        lacks: Sequence[str] = (),
        candidates: Sequence[Flow] = (),
        values: Sequence[Flow] = (),
    ) -> None:
        super().__init__([])
        self.message = message
        self.place = place
        #: The tables whose columns would settle it.
        self.lacks = lacks
        #: It is one of these.
        self.candidates = candidates
        #: All of these flow, but it is not known to which columns.
        self.values = values


def merged(flows: Iterable[Flow], how: int = IDENTITY) -> Flow:
    return Flow([(how, flow) for flow in flows])


class Column:
    __slots__ = ("flow", "name")

    def __init__(self, name: str | None, flow: Flow) -> None:
        self.name = name
        self.flow = flow


@dataclass(frozen=True, eq=False)
class Wildcard:
    """Any number of columns whose names are not known: ``*`` of a table with no schema."""

    label: str
    make: Callable[[str], Flow]
    #: In lower case, names that it is known to have, and known not to have.
    seen: set[str] = field(default_factory=set)
    hidden: frozenset[str] = frozenset()
    #: What else may feed its columns.
    doubt: Gap | None = None
    #: The fields of an array's element: not part of ``*``, and a last resort for a bare name.
    weak: bool = False
    #: The one value that each of its columns is a part of, such as a record.
    whole: Flow | None = None

    def column(self, name: str) -> Flow:
        self.seen.add(name.lower())
        flow = self.make(name)
        return flow if self.doubt is None else merged((flow, self.doubt))

    def gap(self) -> Gap:
        message = f"* cannot be expanded: the columns of {self.label} are not known."
        return Gap(message, lacks=[self.label], values=[self.make(STAR)])


Item = Column | Wildcard


def flow_of(item: Item) -> Flow:
    return item.flow if isinstance(item, Column) else item.gap()


def names_of(items: Iterable[Item]) -> list[str]:
    """Of those that are columns and have a name."""
    return [item.name for item in items if isinstance(item, Column) and item.name]


def lower_names(items: Iterable[Item]) -> set[str]:
    """Of those that are columns, with "" for one that has no name."""
    return {(item.name or "").lower() for item in items if isinstance(item, Column)}


def are_constants(items: Iterable[Item]) -> bool:
    return all(isinstance(item, Column) and item.flow.is_constant for item in items)


def placed(item: Item) -> Flow:
    """The value of one of the item's columns, when only its position is known."""
    return item.whole if isinstance(item, Wildcard) and item.whole else flow_of(item)


class Relation:
    """The columns of a table or a query, in order, and what decides its rows."""

    __slots__ = ("_index", "items", "names", "rows", "table", "wildcards")

    def __init__(self, items: list[Item], rows: Flow = NOTHING, table: Table | None = None) -> None:
        self.items = items
        self.rows = rows
        #: The table that changes if the relation is the target of an UPDATE or a DELETE.
        self.table = table
        self.wildcards = [item for item in items if type(item) is Wildcard]
        self._index: dict[str, Column] | None = None
        #: Once it is known, it holds the lower case of each name that ``find`` would find.
        self.names: Container[str] | None = None

    def find(self, name: str) -> Column | None:
        """A known column: of exactly that name, or else of that name in another case."""
        index = self._index
        if index is None:
            named = [(c.name, c) for c in reversed(self.items) if type(c) is Column and c.name]
            index = self.names = self._index = {name.lower(): column for name, column in named}
            index.update(named)
        return index.get(name) or index.get(name.lower())

    def known_or_open(self, name: str) -> Flow | None:
        column = self.find(name)
        return column.flow if column else pick_wildcard(self.wildcards, name)

    def starred(self) -> list[Item]:
        """What ``*`` stands for."""
        if not self.wildcards:
            return self.items
        return [item for item in self.items if not (type(item) is Wildcard and item.weak)]

    def as_value(self) -> Flow:
        row = merged(map(flow_of, self.starred()), TRANSFORMATION)
        row.fields = self
        return row

    def renamed(self, names: list[str]) -> Relation:
        """``AS t (a, b)``: the names replace the first ones."""
        items = self.starred()
        known = next((i for i, item in enumerate(items) if type(item) is Wildcard), len(items))
        unknown = items[known] if known < len(items) else None
        beyond = flow_of(unknown) if unknown else Gap("A column list is longer than its query.")
        if unknown and known == len(items) - 1:
            beyond = placed(unknown)
        first: list[Item] = [
            Column(name, flow_of(items[i]) if i < known else beyond) for i, name in enumerate(names)
        ]
        return Relation(first + items[min(len(names), known) :], self.rows, self.table)


def pick_wildcard(wildcards: list[Wildcard], name: str) -> Flow | None:
    """The column of the one wildcard that can have it; a Gap if several can."""
    folded = name.lower()
    able = [wildcard for wildcard in wildcards if folded not in wildcard.hidden]
    if len(able) > 1:
        able = [w for w in able if not w.weak] or able
        able = [w for w in able if folded in w.seen] or able
    if len(able) > 1:
        labels = " or ".join(sorted({wildcard.label for wildcard in able})[:4])
        return undecided(
            f"Column {name} may belong to {labels}, whose columns are not known.", name, able
        )
    return able[0].column(name) if able else None


def undecided(message: str, name: str, wildcards: list[Wildcard], *others: Flow) -> Gap:
    """A name that may be a column of any of the wildcards, or one of the other values."""
    candidates = [*(wildcard.make(name) for wildcard in wildcards), *others]
    return Gap(message, lacks=[wildcard.label for wildcard in wildcards], candidates=candidates)


#: The expressions on the way to a column, outermost first.
Steps = tuple["exp.Expr | str", ...]
#: A lasting column or a gap, how it takes part, and the way to it.
Leaf = tuple[Origin | Gap, int, Steps]


class Resolver:
    """Finds the leaves behind flows, once the script has ended.

    After a long walk that finds little, its steps are remembered from the last to the first. Many
    walks along one chain then do not each go to its end. Long lists of leaves are never copied.
    """

    def __init__(self) -> None:
        self._known: dict[Flow, list[Leaf]] = {}

    def leaves(self, root: Flow) -> list[Leaf]:
        if type(root) is Origin and not root.table.is_traced_through:
            return [(root, IDENTITY, ())]
        found, steps = self._walk(root)
        if len(steps) > _LONG_WALK + 4 * len(found):
            for flow in dict.fromkeys(flow for flow, _ in reversed(steps)):
                behind, taken = self._walk(flow, _LONG_WALK)
                if len(taken) < _LONG_WALK:
                    self._known[flow] = behind
        return found

    def _walk(self, root: Flow, most: int = -1) -> tuple[list[Leaf], dict[tuple[Flow, int], None]]:
        stack: list[tuple[Flow, int, Steps]] = [(root, IDENTITY, ())]
        steps: dict[tuple[Flow, int], None] = {}
        found: list[Leaf] = []
        while stack and len(steps) != most:
            flow, how, way = stack.pop()
            if (step := (flow, how)) in steps:
                continue
            steps[step] = None
            if type(flow) is Gap or (type(flow) is Origin and not flow.table.is_traced_through):
                found.append((flow, how, way))
            elif flow in self._known:
                for leaf, inner, own in reversed(self._known[flow]):
                    stack.append((leaf, THEN[how][inner], (way + own)[:_MAX_STEPS]))
            elif type(flow) is not Origin:
                if flow.node is not None and len(way) < _MAX_STEPS:
                    way += (flow.node,)
                then = THEN[how]
                for inner, part in flow.parts[::-1]:
                    stack.append((part, then[inner], way))
            elif flow.content is not None:
                stack.append((flow.content.behind(flow.column), how, way))
        return found, steps


def tables_read(rows: Flow) -> set[Table]:
    """The tables that a relation reads. A CTE that nothing uses reads none."""
    tables, stack, seen = set(), [rows], {rows}
    while stack:
        flow = stack.pop()
        if type(flow) is Origin:
            tables.add(flow.table)
        for how, part in flow.parts:
            if how == IDENTITY and part not in seen:
                seen.add(part)
                stack.append(part)
    return tables
