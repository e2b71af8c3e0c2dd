"""The keys of datasets, columns and jobs, and their form as ids in the API."""

from __future__ import annotations

import re
from functools import lru_cache

from airflow_lineage_mapping.definitions.record import Family
from airflow_lineage_mapping.store.db.types import key_of, storable

ROOT_FOLDER = 0


@lru_cache(4096)
def dataset_key(namespace: str, name: str) -> int:
    return key_of("dataset", namespace, name)


@lru_cache(8192)
def name_key(name: tuple[Family, str, str]) -> int:
    """What definitions are found by: their family, namespace and name in lower case."""
    return key_of(" ".join(name))


def definition_key(namespace: str, name: str) -> int:
    """The ``name_key`` of a table's or view's definition."""
    return name_key((Family.RELATION, namespace, name.lower()))


@lru_cache(4096)
def job_key(namespace: str, name: str) -> int:
    return key_of("job", namespace, name)


@lru_cache(8192)
def node_key(dataset: int, column: str | None) -> int:
    """A column, or with None the whole table."""
    return dataset if column is None else key_of(dataset, storable(column))


def public_id(key: int) -> str:
    """As text, since JavaScript rounds numbers of this size."""
    return key.to_bytes(8, signed=True).hex()


def parse_id(text: str) -> int | None:
    is_id = re.fullmatch("[0-9a-f]{16}", text)
    return int.from_bytes(bytes.fromhex(text), signed=True) if is_id else None
