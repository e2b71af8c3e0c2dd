"""Work out where an event's SQL ran: namespace, dialect, default database and schema.

Each comes from live context, else from the event's own datasets, else from ``sql_defaults``. What
none of them gives stays unknown: a namespace is never guessed from other events.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import msgspec

from airflow_lineage_mapping.event.access import Event, Json, job_facet, run_facet
from airflow_lineage_mapping.event.dataset_id import (
    UNKNOWN_SCHEMA,
    holds_files,
    join_name,
    split_name,
)
from airflow_lineage_mapping.event.observation import read_observation
from airflow_lineage_mapping.event.unchecked import as_text
from airflow_lineage_mapping.pipeline.enrich.airflow_facts import (
    as_id,
    as_strings,
    context,
    task_facts,
)
from airflow_lineage_mapping.pipeline.enrich.sql.sql_text import SqlText
from airflow_lineage_mapping.sql import dialect_for, traits_of

if TYPE_CHECKING:
    from airflow_lineage_mapping.config.model import SqlDefault


class Connection(msgspec.Struct, frozen=True, omit_defaults=True):
    namespace: str | None = None
    dialect: str | None = None
    database: str | None = None
    schema: str | None = None
    #: Every schema in which a bare name is looked for, if that is known.
    search_path: tuple[str, ...] = ()

    def filled_from(self, other: Connection) -> Connection:
        """Take what is missing here from ``other``, unless that is about another namespace."""
        if self.namespace and other.namespace and self.namespace != other.namespace:
            return self
        return Connection(
            self.namespace or other.namespace,
            self.dialect or other.dialect,
            self.database or other.database,
            self.schema or other.schema,
            self.search_path or other.search_path,
        )

    def whole_name(self, name: str) -> str:
        """Oracle's SQL has no place for the service, with which its datasets' names begin."""
        parts = split_name(name)
        if self.dialect == "oracle" and self.database and len(parts) == 2:
            return join_name((self.database, *parts))
        return name

    def agrees_with(self, other: Connection) -> bool:
        return self.namespace == other.namespace and (
            self.filled_from(other) == other.filled_from(self)
        )


def find_connection(
    event: Event, text: SqlText, defaults: Sequence[SqlDefault], job_names: Sequence[str]
) -> Connection:
    live = context(event, "sql")
    stated = as_text(job_facet(event, "sql").get("dialect"))
    dialect = dialect_for(stated) or dialect_for(as_text(live.get("dialect")))
    namespace = as_text(live.get("namespace"))
    if not namespace:
        namespace = _namespace_of(event, text)
        if live and dialect and dialect_for(namespace) not in (None, dialect):
            namespace = None  # an inlet or outlet in some other database
    found = Connection(
        namespace, dialect, as_text(live.get("database")), as_text(live.get("schema"))
    )
    if found.namespace and not (found.database and found.schema):
        found = found.filled_from(_defaults_shown(event, text, found))
    if run_facet(event, "externalQuery").get("source") == "awsathena":
        database = as_id(task_facts(event).get("database"))
        found = found.filled_from(Connection(dialect="athena", schema=database))
    for default in defaults:
        if any(default.job.fullmatch(name) for name in job_names):
            found = _with_default(found, default)
    path = tuple(as_strings(live.get("searchPath"))) or _observed_path(event, found)
    return found.filled_from(Connection(dialect=dialect_for(found.namespace), search_path=path))


def _observed_path(event: Event, found: Connection) -> tuple[str, ...]:
    """The search path that the task's driver had on that connection."""
    observation = read_observation(event)
    paths = {
        seen.search_path
        for seen in (one.connection for one in (observation.statements if observation else ()))
        if (seen.namespace, seen.database) == (found.namespace, found.database)
        if seen.search_path[:1] == (found.schema,)
    }
    return paths.pop() if len(paths) == 1 else ()


def lacks_schema(parts: Sequence[str]) -> bool:
    """Airflow writes a schema that it does not know as ``None``."""
    return len(parts) > 1 and parts[-2] in (UNKNOWN_SCHEMA, UNKNOWN_SCHEMA.upper())


def name_parts(name: str) -> list[str]:
    """A schema that is not known is empty."""
    parts = list(split_name(name))
    if lacks_schema(parts):
        parts[-2] = ""
    return parts


def _with_default(found: Connection, default: SqlDefault) -> Connection:
    given = Connection(
        default.namespace, dialect_for(default.dialect), default.database, default.schema_
    )
    if found.namespace and given.namespace not in (None, found.namespace):
        return found
    found = found.filled_from(given)
    traits = traits_of(found.dialect or found.namespace)
    if given.database and traits.name_parts == 3:
        return found.filled_from(Connection(schema=traits.usual_schema))
    return found


def _namespace_of(event: Event, text: SqlText) -> str | None:
    """The namespace of the tables that the SQL names.

    A transfer can have tables of one name in two databases. Its SQL ran at the source, unless it
    writes.
    """
    sides = ("outputs", "inputs") if text.may_write else ("inputs", "outputs")
    for side in sides:
        namespaces = {dataset["namespace"] for dataset in _named(event.get(side, ()), text)}
        if namespaces:
            return _only(namespaces) or _only({n for n in namespaces if dialect_for(n)})
    source = as_text(run_facet(event, "externalQuery").get("source"))
    # Athena's says only "awsathena", without the region.
    return source if source and dialect_for(source) and source != "awsathena" else None


def _defaults_shown(event: Event, text: SqlText, found: Connection) -> Connection:
    """Parts of a dataset's name that the SQL leaves out are the connection's defaults."""
    written = event.get("outputs", ()) if text.may_write else ()
    dialect = found.dialect or dialect_for(found.namespace)
    # Oracle's names start with the service.
    has_database = traits_of(dialect).name_parts == 3 or dialect == "oracle"
    databases, schemas = set(), set()
    for dataset in _named([*event.get("inputs", ()), *written], text):
        parts = name_parts(dataset["name"])
        if dataset["namespace"] != found.namespace or text.mentions(dataset["name"]):
            continue
        if has_database and len(parts) == 3 and not text.mentions(f"{parts[0]}..{parts[2]}"):
            databases.add(parts[0])
        if len(parts) in (2, 3) and parts[-2] and not text.mentions(".".join(parts[-2:])):
            schemas.add(parts[-2])
    return Connection(database=_only(databases), schema=_only(schemas))


def _named(datasets: Iterable[Json], text: SqlText) -> list[Json]:
    return [
        dataset
        for dataset in datasets
        if not holds_files(dataset["namespace"]) and text.names_table(split_name(dataset["name"]))
    ]


def _only(values: set[str]) -> str | None:
    return next(iter(values)) if len(values) == 1 else None
