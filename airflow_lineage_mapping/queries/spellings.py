"""Tables that may be one, since a producer left out the database or wrote another case.

Until a data source or a rewrite joins them, the users of each are blind spots of the other.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from sqlalchemy.engine import Connection

from airflow_lineage_mapping.store.db.keys import dataset_key
from airflow_lineage_mapping.store.db.statements import Row
from airflow_lineage_mapping.store.read.names import datasets_ending_in
from airflow_lineage_mapping.store.read.records import load_datasets
from airflow_lineage_mapping.store.read.viewer import EVERYONE

ONE_NAME = 'If it is, give its data source a "database" or a "name_case", or add a rewrite.'


def doubt(other: Row, name: str) -> str:
    return f"It uses {other['name']}, which may be the same table as {name}."


def of_table(connection: Connection, table: Row) -> list[Row]:
    shorter = {form for one in _endings(table["name"]) for form in (one, one.lower(), one.upper())}
    found = load_datasets(connection, (dataset_key(table["namespace"], one) for one in shorter))
    found |= {row["key"]: row for row in datasets_ending_in(connection, EVERYONE, table["name"])}
    return among_tables(found.values())[table["key"]]


def among_tables(tables: Iterable[Row]) -> defaultdict[int, list[Row]]:
    """For each one's key, the others that may be it."""
    named: dict[tuple[str, str], list[Row]] = defaultdict(list)
    found = defaultdict(list)
    for table in sorted(tables, key=lambda table: len(table["name"])):
        namespace, name = table["namespace"], table["name"].lower()
        for ending in _endings(name):
            for other in named.get((namespace, ending), ()):
                if _is_in_database(table):
                    found[table["key"]].append(other)
                    found[other["key"]].append(table)
        named[namespace, name].append(table)
    return found


def _endings(name: str) -> Iterator[str]:
    while name:
        yield name
        name = name.partition(".")[2]


def _is_in_database(table: Row) -> bool:
    """The dots in the name of a file or a topic part nothing."""
    from airflow_lineage_mapping.sql import dialect_for

    return any(map(dialect_for, (table["namespace"], table["details"].mapping.technology)))
