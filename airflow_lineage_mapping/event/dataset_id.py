"""A dataset's identity: its namespace, and its name in parts.

    postgres://dw:5432  shop."eu.raw".orders  ->  ("shop", "eu.raw", "orders")
    s3://lake           exports/day.1.csv     ->  ("exports/day.1.csv",)

A part is quoted in the name only if it holds a dot, so parsing a name and writing it again gives
the same text.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from airflow_lineage_mapping.event.access import Json

#: What Airflow writes in the place of a schema that it does not know.
UNKNOWN_SCHEMA = "None"

#: Each scheme, with the standard's spelling of it.
OBJECT_STORES = {
    **dict.fromkeys(("s3", "s3a", "s3n", "s3gov", "s3china"), "s3"),
    **dict.fromkeys(("gs", "gcs"), "gs"),
    **dict.fromkeys(("abfs", "abfss"), "abfss"),
    **dict.fromkeys(("wasb", "wasbs"), "wasbs"),
}
_FILE_SCHEMES = {*OBJECT_STORES, "file", "hdfs", "dbfs", "ftp", "sftp", "http", "https"}
_PART = re.compile(r'(?:^|\.)(?:"((?:[^".]|"")*\.(?:[^"]|"")*)"(?=\.|\Z)|([^.]*))')


@lru_cache(maxsize=1024)
def holds_files(namespace: str) -> bool:
    return namespace.partition(":")[0].lower() in _FILE_SCHEMES


def split_name(name: str) -> tuple[str, ...]:
    """The parts of a table's dotted name."""
    if '"' not in name or name.startswith("."):
        return tuple(name.split("."))
    return tuple(quoted.replace('""', '"') or plain for quoted, plain in _PART.findall(name))


def join_name(parts: tuple[str, ...]) -> str:
    if (name := ".".join(parts)).count(".") < len(parts):
        return name
    return ".".join(['"' + p.replace('"', '""') + '"' if "." in p else p for p in parts])


class DatasetId(NamedTuple):
    namespace: str
    parts: tuple[str, ...]

    @classmethod
    def parse(cls, namespace: str, name: str) -> DatasetId:
        return _parsed(namespace, name)

    @classmethod
    def of(cls, dataset: Json) -> DatasetId:
        """The identity of a dataset in an event, or of a facet's reference to one."""
        return _parsed(dataset["namespace"], dataset["name"])

    @property
    def name(self) -> str:
        return _name_of(self)

    def reference(self) -> Json:
        return {"namespace": self.namespace, "name": _name_of(self)}


# Each stage turns the few names of an event into ids and back, for every edge.
@lru_cache(maxsize=1024)
def _parsed(namespace: str, name: str) -> DatasetId:
    return DatasetId(namespace, (name,) if holds_files(namespace) else split_name(name))


@lru_cache(maxsize=1024)
def _name_of(id_: DatasetId) -> str:
    return id_.parts[0] if holds_files(id_.namespace) else join_name(id_.parts)
