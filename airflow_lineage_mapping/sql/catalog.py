"""Which table a name means at this point of a script.

A bare name is a temporary table if there is one, then the first table on the search path that is
known to exist, and otherwise a table in the path's first schema.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache

from airflow_lineage_mapping.event.dataset_id import join_name, split_name
from airflow_lineage_mapping.event.vocabulary import COMPRESSED_ENDINGS, DATA_ENDINGS
from airflow_lineage_mapping.sql.dialects import Traits
from airflow_lineage_mapping.sql.flow import Gap
from airflow_lineage_mapping.sql.limits import Dynamic
from airflow_lineage_mapping.sql.objects import Registry
from airflow_lineage_mapping.sql.parsing import normal_form
from airflow_lineage_mapping.sql.result import Objects, Recalled, Schemas
from airflow_lineage_mapping.sql.tables import Content, Table
from airflow_lineage_mapping.sql.text.lexer import BOUND, UNKNOWN, UNPARSED
from airflow_lineage_mapping.sql.text.span import Name, with_dots

Parts = tuple[str, ...]
#: Entries of a search path that hold no lasting table of a user's.
NO_SCHEMAS = ("$user", "pg_temp", "pg_catalog", "")
_TEMPORARY_SCHEMAS = {"pg_temp", "_session", "global_temp", "temp", "session"}
_FILE_ENDINGS = (*DATA_ENDINGS, *COMPRESSED_ENDINGS)
_FILE_FORMATS = {"parquet", "delta", "csv", "json", "orc", "avro", "text", "binaryfile"}
_NOT_A_NAME = re.compile(
    rf"{UNKNOWN}|{BOUND}|{UNPARSED}|\*\*\*|^\?\w*$|\$[{{(]|&&\w|^&\w|\{{\{{", re.I
)


_is_no_name = lru_cache(maxsize=1000)(_NOT_A_NAME.search)


@lru_cache(maxsize=2)
def _by_lower_case(names: tuple[str, ...]) -> dict[str, str | None]:
    """Cached, because callers pass the same large mapping again and again."""
    index: dict[str, str | None] = {}
    for name in names:
        index[name.lower()] = None if name.lower() in index else name
    return index


class Catalog:
    def __init__(
        self,
        traits: Traits,
        database: str | None,
        path: Sequence[str | None],
        schemas: Schemas | None,
        objects: Objects | None,
    ) -> None:
        self._traits = traits
        self._schemas = schemas or {}
        self.objects = Registry(objects)
        named = [schema for schema in path if schema]
        if traits.name_parts == 2 and database and all(name == database for name in named):
            named = [database]
            database = None
        self.database = self._default(database) if database else None
        self.search_path = [self._default(schema) for schema in named]
        self.first_path = self.search_path
        #: The path to go back to when the transaction of a SET LOCAL ends.
        self.session_path: list[str] | None = None
        self.databases = {self.database}
        self._server: Parts = ()
        #: Every table met, with those that are gone.
        self.tables: list[Table] = []
        self._lasting: dict[Parts, Table] = {}
        self._temporary: dict[str, Table] = {}
        #: Temporary tables that were put into a schema by name.
        self._placed: set[Table] = set()
        #: The normal form of each name that ``schemas`` spells otherwise.
        self._normal: dict[Parts, Parts] = {}
        self._files: dict[str, Table] = {}
        self._found: dict[Parts, tuple[Parts, Sequence[str] | None]] = {}

    def _default(self, name: str) -> str:
        """Snowflake reads a connection's ``sales`` as SALES; PostgreSQL keeps ``Sales``."""
        if name.startswith('"'):
            return self.normal(name.strip('"'), True)
        return self.normal(name, quoted=not self.normal("a", False).isupper())

    def normal(self, text: str, quoted: bool) -> str:
        traits = self._traits
        return text if traits.exact_tables else normal_form(traits.parsers[0], text, quoted)

    def normal_parts(self, name: Name) -> Parts:
        if self._traits.exact_tables and name:  # `project.dataset.table` is one token
            return tuple(with_dots(name).split("."))
        return tuple([self.normal(text, quoted) for text, quoted in name])

    def is_database(self, name: str) -> bool:
        """In DuckDB, where a name may be that of a database or of a schema."""
        keys = self._lower_case_keys
        return name in self.databases or any(
            k.startswith(f"{name}.") and k.count(".") > 1 for k in keys
        )

    def candidates(self, name: Name) -> list[Parts]:
        """The full names that a name may stand for, the likeliest first."""
        for text, _ in name:
            if _is_no_name(text):
                raise Dynamic("A table's name is masked, or comes from a parameter.")
        parts = self.normal_parts(name)
        if self._server:
            return [self._server + parts]
        if self._traits.packages:  # the name of a link may hold dots
            link = next((i for i, part in enumerate(parts) if "@" in part), len(parts))
            parts = (*parts[:link], *filter(None, [".".join(parts[link:])]))
        database = (self.database,) if self.database else ()
        usual = self._traits.usual_schema or ""
        if len(parts) == 1:
            return [(*database, schema, *parts) for schema in self.search_path] or [parts]
        if len(parts) > 2:
            return [tuple(part or usual for part in parts)]
        if not self._traits.attaches:
            return [database + parts]
        attached = (parts[0], usual, parts[1])
        return [attached] if parts[0] in self.databases else [database + parts, attached]

    def table(self, name: Name) -> Table:
        if self._is_file(name):
            return self.file(name[-1][0])
        candidates = self.candidates(name)
        if temporary := self._find_temporary(name, candidates[0]):
            return temporary
        found: Parts | None = candidates[0]
        if len(candidates) > 1:
            found = next((parts for parts in candidates if self._exists(parts, name)), None)
        if name[-1][0].startswith(("#", "@")):  # made by an earlier task in the same session
            unknown = self.create(name, temporary=True)
            unknown.hold(Content(stray=Gap(f"{name[-1][0]} was filled before this script.")))
            return unknown
        table = self._lasting_table(found or candidates[0], name)
        if found is None and len(name) == 1:
            table.is_guessed = True
        return table

    def named(self, dotted: str, followed: tuple[Parts, ...] = ()) -> Table:
        """The table of a full name, as results and definitions spell it."""
        parts = split_name(dotted)
        return self._lasting_table(parts, [(part, True) for part in parts], followed)

    def _lasting_table(self, parts: Parts, name: Name, followed: tuple[Parts, ...] = ()) -> Table:
        """``followed`` has the synonyms and partitions that led here, which may form a circle."""
        spelt, columns = self._look_up(parts, name)
        table = self._lasting.get(spelt)
        if table is not None and not table.is_gone:
            return table
        is_first = table is None
        table = Table(spelt, columns if is_first else None)
        stored, parent = self.objects.relation(table.name), None
        if stored and stored.parent and spelt not in followed:
            parent = self.named(stored.parent, (*followed, spelt))
            if stored.kind == "synonym":
                return parent
        self._add(table)
        table.may_be_stale = isinstance(columns, Recalled)
        if is_first:
            table.definition, table.model = stored, parent
        return table

    def row_type(self, name: Name) -> list[str]:
        """The columns of a type, if it is the row of a table whose columns are known."""
        is_table = name and any(self._exists(parts, name) for parts in self.candidates(name))
        return (self.table(name).columns or []) if is_table else []

    def columns_before(self, table: Table) -> Sequence[str]:
        """The columns that the table's name had before the script, as far as they are known."""
        return self._found.get(self.normal_name(table), ((), None))[1] or ()

    @contextmanager
    def on_server(self, server: Name) -> Iterator[None]:
        """For SQL that is passed to a linked server, whose defaults are not known."""
        outer, self._server = self._server, self.normal_parts(server) or self._server
        try:
            yield
        finally:
            self._server = outer

    @contextmanager
    def searching(self, path: Sequence[str]) -> Iterator[None]:
        """Look for bare names where a definition says, if it does."""
        outer = self.search_path
        self.search_path = list(path) or outer
        try:
            yield
        finally:
            if path:
                self.search_path = outer

    def _is_file(self, name: Name) -> bool:
        traits, (last, quoted) = self._traits, name[-1]
        if len(name) == 2:  # Spark's parquet.`/path`
            return name[0][0].lower() in _FILE_FORMATS and "/" in last
        if len(name) > 2 or not quoted:
            return False
        if last.startswith("@"):
            return traits.stages
        is_path = "/" in last or last.lower().endswith(_FILE_ENDINGS)
        return "://" in last or (traits.quoted_files and is_path)

    def _find_temporary(self, name: Name, parts: Parts) -> Table | None:
        table = self._temporary.get(parts[-1].lower())
        if table is None or table.is_gone:
            return None
        if len(name) == 1 and len(self.normal_parts(name)) == 1:
            return table if table not in self._placed or table.parts == parts else None
        if parts[-2].lower() in _TEMPORARY_SCHEMAS or parts[-1].startswith("#"):
            return table
        return table if self._traits.temporary_in_schema and table.parts == parts else None

    def _exists(self, parts: Parts, name: Name) -> bool:
        spelt, columns = self._look_up(parts, name)
        table = self._lasting.get(spelt)
        if table:
            return not table.is_gone
        return columns is not None or self.objects.relation(join_name(spelt)) is not None

    def target(self, dotted: str) -> Table:
        """The table that the caller says a bare query fills. It keeps the caller's spelling."""
        given = split_name(dotted)
        name = [(part, True) for part in given]
        parts = self.candidates(name)[0]
        table = self.made(name) or self._add(Table(*self._look_up(parts, name)))
        if table.columns is None:
            table.rename(parts[: -len(given)] + given)
        return table

    def made(self, name: Name) -> Table | None:
        """The table of that name, if the script has met it and it is still there."""
        parts = self.candidates(name)[0]
        table = self._find_temporary(name, parts) or self._lasting.get(self.spelt(parts, name))
        return table if table and not table.is_gone else None

    def stored(self, name: Name) -> Table | None:
        """The table that a CREATE would find in its way, if it is known from before the script."""
        parts = self.candidates(name)[0]
        table = self._look_up(parts, name)[1] and self._lasting_table(parts, name)
        return table if table and table.content is None and table.columns else None

    def create(self, name: Name, *, temporary: bool = False) -> Table:
        """A new table, which takes the name from any that has it."""
        parts = self.candidates(name)[0]
        in_session = len(parts) > 1 and parts[-2].lower() in ("pg_temp", "_session")
        in_temp = self._traits.temp_schema and len(name) > 1 and name[0][0].lower() == "temp"
        temporary = temporary or in_session or in_temp or parts[-1].startswith(("#", "@"))
        table = Table(parts if temporary else self.spelt(parts, name), None)
        table.is_temporary = temporary
        is_qualified = len(name) > 1 and name[-2][0].lower() not in _TEMPORARY_SCHEMAS
        if temporary and is_qualified and self._traits.temporary_in_schema:
            self._placed.add(table)
        return self._add(table)

    def _add(self, table: Table) -> Table:
        self.tables.append(table)
        self.register(table)
        return table

    def register(self, table: Table) -> None:
        if table.is_temporary:
            self._temporary[table.parts[-1].lower()] = table
        else:
            self._lasting[table.parts] = table

    def copy_of(self, table: Table) -> Table:
        """An empty table of the same shape, yet to be registered."""
        copy = Table(table.parts, None)
        copy.reshape(table.layout)
        copy.is_temporary, copy.may_be_stale = table.is_temporary, table.may_be_stale
        copy.definition, copy.declared = table.definition, table.declared
        self.tables.append(copy)
        return copy

    def vacate(self, table: Table) -> None:
        """Free a table's name, as before it takes another."""
        stand_in = Table(table.parts, None)
        stand_in.is_temporary = table.is_temporary
        stand_in.is_gone = stand_in.is_stand_in = True
        self._add(stand_in)

    def file(self, location: str) -> Table:
        if _NOT_A_NAME.search(re.sub(r"//[^/]*@", "//", location.partition("?")[0] or "?")):
            raise Dynamic("A file's name is masked, or comes from a parameter.")
        if stage := re.fullmatch(r"@(%?)([^/~]+)(.*)", location):
            name = [(part.strip('"'), part.startswith('"')) for part in stage[2].split(".")]
            *place, last = self.candidates(name)[0]
            location = f"@{'.'.join([*place, stage[1] + last])}{stage[3]}"
        elif "://" in location:  # neither a password nor a signature is part of the name
            location = re.sub(
                r"//[^/@]*:[^/@]*@|\?[^/]*=.*", lambda m: "//" * (m[0][0] == "/"), location
            )
        if location not in self._files:
            table = self._files[location] = Table((location,), None, is_file=True)
            self.tables.append(table)
        return self._files[location]

    def normal_name(self, table: Table) -> Parts:
        return self._normal.get(table.parts, table.parts)

    def spelt(self, parts: Parts, name: Name) -> Parts:
        return self._look_up(parts, name)[0]

    def _look_up(self, parts: Parts, name: Name) -> tuple[Parts, Sequence[str] | None]:
        if (found := self._found.get(parts)) is None:
            found = self._found[parts] = self._ask(parts, name)
            self._normal[found[0]] = parts
        return found

    def _ask(self, parts: Parts, name: Name) -> tuple[Parts, Sequence[str] | None]:
        """The name as ``schemas`` spells it, and its columns there."""
        dotted, schemas = join_name(parts), self._schemas
        if not isinstance(schemas, Mapping):
            if (columns := schemas(dotted)) is not None:
                return _respelt(parts, dotted), columns
            written = join_name((*parts[: -len(name)], *(text for text, _ in name)))
            other_cases = [written] if written.lower() == dotted.lower() else []
            other_cases += dotted.lower(), dotted.upper()
            is_exact = any(
                quoted and self.normal(t, True) != self.normal(t, False) for t, quoted in name
            )
            for key in () if is_exact else dict.fromkeys(other_cases):
                if key != dotted and (columns := schemas(key)) is not None:
                    return _respelt(parts, key), columns
            return parts, None
        if dotted and dotted in schemas:
            return _respelt(parts, dotted), schemas[dotted]
        # A key may leave out the parts that are the defaults.
        defaults = (self.database, *self.first_path[:1])[self.database is None :]
        for start in range(len(parts)):
            short = join_name(parts[start:])
            found = short if short in schemas else self._lower_case_keys.get(short.lower())
            if found:
                return parts[:start] + _respelt(parts[start:], found), schemas[found]
            if parts[: start + 1] != defaults[: start + 1]:
                break
        return parts, None

    @cached_property
    def _lower_case_keys(self) -> dict[str, str | None]:
        return _by_lower_case(tuple(self._schemas)) if isinstance(self._schemas, Mapping) else {}


def _respelt(parts: Parts, dotted: str) -> Parts:
    pieces = split_name(dotted)
    return pieces if len(pieces) == len(parts) else parts
