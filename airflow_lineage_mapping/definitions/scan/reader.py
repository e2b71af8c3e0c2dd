"""Turn the rows of a database's catalog into definitions.

What cannot be read, for lack of a privilege say, is reported, and the rest is kept.
"""

from __future__ import annotations

import csv
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

from msgspec.structs import replace

from airflow_lineage_mapping.definitions.inventory import Entry, Inventory
from airflow_lineage_mapping.definitions.record import Column, Definition, Family, Kind, Source
from airflow_lineage_mapping.definitions.scan.database import Database, reason_of
from airflow_lineage_mapping.definitions.scan.engines import SEE_ALL, queries_of
from airflow_lineage_mapping.event.dataset_id import DatasetId
from airflow_lineage_mapping.event.file_names import file_identity
from airflow_lineage_mapping.problems import Problem, UserError, some_of
from airflow_lineage_mapping.sql import analyze, traits_of

#: What is being done, how many are done, and of how many.
Progress = Callable[[str, int, int], None]

_LISTED_BY = {Family.RELATION: "relations", Family.ROUTINE: "routines", Family.TRIGGER: "triggers"}
_CREATE = re.compile(r"^\s*create\s", re.IGNORECASE | re.MULTILINE)
_GRANT = "let this role read the database's catalog, or scan with another role."


class Scan:
    """Iterate over it once. Its inventory and its problems are whole after that."""

    def __init__(self, database: Database, schemas: Sequence[str], progress: Progress) -> None:
        self._database = database
        self._schemas = list(schemas)
        self._wanted = {schema.lower() for schema in schemas}
        self._progress = progress
        self._queries = queries_of(database.dialect)
        self._since = time.time()
        #: For each section, why it failed for each schema or table, or for "" if as a whole.
        self._failed: dict[str, dict[str, str]] = {}
        self._listed: set[str] = set()
        self._unread: dict[str, list[str]] = defaultdict(list)
        self._entries: list[Entry] = []
        self._read_one_by_one: dict[str, None] = {}
        name, role = next(iter(list(self._rows("session"))), (database.name, None))
        if "session" in self._failed:
            cause = f"The database cannot be read: {self._failed['session']['']}."
            raise UserError(Problem(cause, "check that the address names a database."))
        self.role = str(role or "unknown")
        # Oracle's SQL has no word for the service that its tables' names start with.
        self._name = (database.name or name) if database.dialect == "oracle" else name
        has_database = traits_of(database.dialect).name_parts == 3 or database.dialect == "oracle"
        self._prefix = (self._name,) if has_database and self._name else ()
        if self._name and not has_database and not schemas:
            self._wanted = {self._name.lower()}
        self.scope = DatasetId(database.namespace, (self._name,) if self._name else ())

    def __iter__(self) -> Iterator[Definition]:
        for source in (self._relations, self._routines, self._triggers, self._search_paths):
            for definition in source():
                self._entries.append(Entry.of(definition))
                yield definition

    def inventory(self) -> Inventory:
        scopes = tuple(map(self._id, self._schemas or self._read_one_by_one)) or (self.scope,)
        families = [family for family, section in _LISTED_BY.items() if section in self._listed]
        sees_all = self._database.dialect in SEE_ALL
        entries = tuple(self._entries)
        return Inventory(scopes, self._since, self.role, tuple(families), sees_all, entries)

    def problems(self) -> Iterator[Problem]:
        for section, reasons in self._failed.items():
            for subject, reason in reasons.items():
                what = section.replace("_", " ") + f" of {subject}" * bool(subject)
                fix = f"repair {subject}, or {_GRANT}" if subject else _GRANT
                yield Problem(f"The {what} cannot be read: {reason}.", fix)
        for what, names in self._unread.items():
            some = some_of(names)
            yield Problem(f"The role {self.role} cannot read {what} of {some}.", _GRANT)
        seen = {entry.parts[len(self._prefix) :][:1] for entry in self._entries}
        found = {schema.lower() for parts in seen for schema in parts}
        for schema in self._schemas:
            if schema.lower() not in found:
                cause = f"The role {self.role} sees nothing in the schema {schema}."
                yield Problem(cause, "check its name, and the role's privileges on it.")

    def _relations(self) -> Iterator[Definition]:
        self._progress("Listing tables", 0, 0)
        waiting = {(row[0], row[1]): self._relation(*row) for row in self._rows("relations")}
        total = len(waiting)
        for schema, name, url in self._rows("locations"):
            if (table := waiting.get((schema, name))) and url:
                waiting[schema, name] = replace(table, location=file_identity(url, None))
        for schema, name, text in self._rows("views"):
            if (view := waiting.get((schema, name))) and text:
                body = self._query_of(text)
                waiting[schema, name] = replace(view, body=body, search_path=(schema,))
        formulas = {(*place, name.lower()): text for (*place, name), text in self._formulas()}
        for place, rows in self._groups("columns", itemgetter(0, 1), list(waiting)):
            if relation := waiting.pop(place, None):
                columns = tuple(
                    Column(
                        r[2], r[3] or None, r[4] or None, (), formulas.get((*place, r[2].lower()))
                    )
                    for r in rows
                    if r[2]
                )
                if not all(row[2] or row[3] for row in rows):
                    self._unread["all columns"].append(relation.id.name)
                complete = len(columns) == len(rows)
                yield self._checked(replace(relation, columns=columns, complete=complete))
                self._progress("Reading columns", total - len(waiting), total)
        if "columns" not in self._failed and self._database.dialect not in SEE_ALL:
            for relation in waiting.values():
                if relation.kind is not Kind.SYNONYM:
                    self._unread["the columns"].append(relation.id.name)
        yield from map(self._checked, waiting.values())

    def _formulas(self) -> Iterator[tuple[tuple[str, ...], str]]:
        for schema, table, column, text in self._rows("formulas"):
            if column:
                yield (schema, table, column), text
                continue
            for made in analyze(text, dialect=self._database.dialect).objects:
                yield from (((schema, table, c.name), c.formula) for c in made.columns if c.formula)

    def _relation(
        self, schema: str, name: str, kind: str, comment: Any, *parent: Any
    ) -> Definition:
        database, *rest = parent
        prefix = (database,) if database else self._prefix
        parts = (*prefix, rest[0] or schema, rest[1])
        return self._definition(
            self._id(schema, name),
            Kind(kind.strip()),
            description=comment or None,
            parent=DatasetId(self._database.namespace, parts) if rest[1] else None,
        )

    def _checked(self, relation: Definition) -> Definition:
        if relation.kind.is_view and not relation.body and "views" not in self._failed:
            self._unread["the query"].append(relation.id.name)
        return relation

    def _query_of(self, text: str) -> str:
        """Some engines give a view's whole CREATE statement."""
        if _CREATE.search(text):
            made = analyze(text, dialect=self._database.dialect).objects
            text = next((one.body for one in made if one.body), text)
        return text.strip().rstrip(";")

    def _routines(self) -> Iterator[Definition]:
        self._progress("Reading routines", 0, 0)
        for key, rows in self._groups("routines", itemgetter(0, 1, 2, 3)):
            schema, name, signature, path = key
            yield self._code(
                self._id(schema, name),
                Kind.ROUTINE,
                "".join(row[4] or "" for row in rows),
                signature=f"({signature or ''})",
                search_path=_schemas_in(path, self.role),
            )

    def _triggers(self) -> Iterator[Definition]:
        for (schema, table, name), rows in self._groups("triggers", itemgetter(0, 1, 2)):
            text = "".join(row[3] or "" for row in rows)
            id_ = self._id(schema, table, name)
            # Only in PostgreSQL are a trigger's bare names looked up as its caller's are.
            path = () if self._database.dialect == "postgres" else (schema,)
            yield self._code(
                id_, Kind.TRIGGER, text, parent=self._id(schema, table), search_path=path
            )

    def _code(self, id_: DatasetId, kind: Kind, text: str, **more: Any) -> Definition:
        if not text:
            self._unread["the body"].append(id_.name)
        return self._definition(id_, kind, body=text or None, **more)

    def _search_paths(self) -> Iterator[Definition]:
        paths = {self.role: "", **dict(self._rows("search_paths"))}
        built_ins = tuple(sorted({row[0].lower() for row in self._rows("built_ins") if row[0]}))
        # The engine passes over a schema that does not exist, as "$user" usually does not.
        existing = {row[0] for row in self._rows("schemas")}
        for role, path in paths.items() if self.scope.parts else ():
            yield self._definition(
                self.scope,
                Kind.SEARCH_PATH,
                signature=role,
                search_path=tuple(s for s in _schemas_in(path, role) if s in (existing or [s])),
                built_ins=built_ins if role == self.role else (),
            )

    def _definition(self, id_: DatasetId, kind: Kind, **more: Any) -> Definition:
        return Definition(id_, kind, Source.SCAN, self._since, seen_by=self.role, **more)

    def _id(self, *parts: str) -> DatasetId:
        return DatasetId(self._database.namespace, (*self._prefix, *parts))

    def _is_wanted(self, schema: str) -> bool:
        return not self._wanted or schema.lower() in self._wanted

    def _rows(self, section: str) -> Iterator[Any]:
        return (row for row, _ in self._groups(section, tuple))

    def _groups(
        self, section: str, key: Callable[[Any], Any], tables: Sequence[tuple[str, str]] = ()
    ) -> Iterator[tuple[Any, list[Any]]]:
        """A section's rows, grouped. If reading fails, the unfinished group is left out."""
        in_schemas = section not in ("session", "search_paths", "schemas", "built_ins")
        before = self._queries.get("before", "") if in_schemas else ""
        for subject, rows in self._results(section, before, tables):
            wanted = (row for row in rows if not in_schemas or self._is_wanted(row[0]))
            try:
                yield from ((found, list(group)) for found, group in groupby(wanted, key))
            except Exception as error:
                # DB-API drivers share no base class for their errors.
                self._failed.setdefault(section, {})[subject] = reason_of(error)
            self._listed.add(section)
        if section in self._failed:
            self._listed.discard(section)

    def _results(
        self, section: str, before: str, tables: Sequence[tuple[str, str]]
    ) -> Iterator[tuple[str, Iterator[Any]]]:
        """The rows of each query that a section needs, with its schema or table if it has one."""
        query, database = self._queries.get(section, ""), self._database
        if "{schema}" in query:
            for schema in self._schemas or [row[0] for row in self._rows("schemas")]:
                self._read_one_by_one[schema] = None
                yield schema, database.rows(query.replace("{schema}", re.sub(r"\W", "", schema)))
        elif "{table}" in query:
            for _, table in tables:
                yield table, database.rows(query.replace("{table}", table.replace("'", "''")))
        elif query:
            yield from (("", database.rows(one, before)) for one in query.split(";\n"))
        if database.engine and (not self._queries or "" in self._failed.get(section, ())):
            from airflow_lineage_mapping.definitions.scan import inspector

            if section in inspector.SECTIONS:
                self._failed.pop(section, None)
                yield "", inspector.inspected_rows(database.engine, section, self._is_wanted)


def _schemas_in(path: str | None, role: str) -> tuple[str, ...]:
    """``"$user", "My Schema", public``."""
    names = next(csv.reader([path or ""], skipinitialspace=True))
    return tuple(role if name == "$user" else name for name in names if name)
