"""From what a person types to a dataset, column or job. In doubt it refuses, with suggestions.

Only what the viewer may see is found or suggested.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

from sqlalchemy import or_, select
from sqlalchemy.engine import Connection

from airflow_lineage_mapping.definitions import record as definition
from airflow_lineage_mapping.definitions.stored_case import StoredCase, has_misreported_names
from airflow_lineage_mapping.event.dataset_id import DatasetId, join_name, split_name
from airflow_lineage_mapping.problems import Problem, UserError
from airflow_lineage_mapping.store.db import keys
from airflow_lineage_mapping.store.db.statements import Row, among, fetch, unindexed
from airflow_lineage_mapping.store.db.tables import column_edges, datasets, drops, jobs, terms
from airflow_lineage_mapping.store.db.terms import term_of
from airflow_lineage_mapping.store.read.definitions import definitions_of, stated_columns
from airflow_lineage_mapping.store.read.records import Column, load_datasets
from airflow_lineage_mapping.store.read.viewer import Viewer

_SUGGESTIONS = 10
_CANDIDATES = 2000
_LAST_CHARACTER = "\U0010ffff"


class NotFoundError(UserError):
    """There is no such thing, or the viewer may not see it."""


def full_name(asset: Row) -> str:
    return f"{asset['namespace']}/{asset['name']}"


def find_dataset(
    connection: Connection, viewer: Viewer, text: str, namespace: str | None = None
) -> Row:
    """By id, ``namespace/name``, name, or an ending of the name that only one dataset has."""
    found = _best_matches(connection, viewer, text, namespace)
    if not found and text != text.strip():
        return find_dataset(connection, viewer, text.strip(), namespace)
    if len(found) == 1:
        alias_of = found[0]["alias_of"] or _in_stored_case(connection, viewer, found[0])
        return load_datasets(connection, [alias_of])[alias_of] if alias_of else found[0]
    if found:
        choices = _listed(sorted(map(full_name, found)))
        raise UserError(Problem(f'Several datasets match "{text}".', f"name one of:{choices}"))
    near = _near_datasets(connection, viewer, text)
    fix = f"did you mean:{_listed(near)}" if near else "check the name, and that its task has run."
    raise NotFoundError(Problem(f'No dataset matches "{text}".', fix))


def _was_corrected(row: Row) -> bool:
    """An upgrade leaves such a name behind, as ``RAW.ORDERS`` beside ``DW.RAW.ORDERS``."""
    is_idle = not row["in_graph"] and row["definition_key"] is None
    return is_idle and has_misreported_names(row["namespace"])


def _in_stored_case(connection: Connection, viewer: Viewer, row: Row) -> int | None:
    """The key of the table that has taken the place of one whose name was kept as it was typed."""
    stored = StoredCase(row["namespace"]).table(DatasetId.parse(row["namespace"], row["name"]))
    if row["in_graph"] or stored.name == row["name"]:
        return None
    key = datasets.c.key
    wanted = key == keys.dataset_key(stored.namespace, stored.name)
    found: int | None = connection.scalar(select(key).where(wanted, viewer.sees_dataset(key)))
    return found


def _best_matches(
    connection: Connection, viewer: Viewer, text: str, namespace: str | None
) -> list[Row]:
    cuts = [slash.start() for slash in re.finditer("/", text[:1000])]
    # A name that is a path may have a leading slash of its own, or share the one before it.
    exact = {keys.dataset_key(text[:cut], text[cut + skip :]) for cut in cuts for skip in (0, 1)}
    exact |= {keys.parse_id(text) or 0, keys.dataset_key(namespace or "", text)}
    in_graph = viewer.sees_dataset(datasets.c.key)
    query = select(datasets, in_graph.label("in_graph")).where(
        among(datasets.c.key, {*exact, *_with_ending(connection, text)})
    )
    ranked = defaultdict(list)
    for row in fetch(connection, query.where(in_graph) if viewer.restricted else query):
        name, folded = row["name"], row["name"].lower()
        closeness = (
            row["key"] in exact,
            name == text,
            folded == text.lower(),
            name.endswith((f".{text}", f"/{text}")),
            folded.endswith((f".{text.lower()}", f"/{text.lower()}")),
            folded.endswith(text.lower()),
        )
        if any(closeness) and namespace in (None, row["namespace"]):
            ranked[_was_corrected(row), closeness.index(True), not row["in_graph"]].append(row)
    return ranked[min(ranked)] if ranked else []


def _with_ending(connection: Connection, text: str) -> Iterable[int]:
    ends = terms.c.kind == "dataset", terms.c.term == term_of(text)
    return connection.scalars(select(terms.c.asset_key).where(*ends))


def _near_datasets(connection: Connection, viewer: Viewer, text: str) -> list[str]:
    """Names with an ending that looks like the text's, among those that begin as it does."""
    last = term_of(split_name(text.rstrip("./").rpartition("/")[2])[-1])
    holders = defaultdict(list)
    for length in (4, 2, 0):
        query = select(terms.c.term, terms.c.asset_key).where(
            *starting_with("dataset", last[:length]), viewer.sees_dataset(terms.c.asset_key)
        )
        for term, key in connection.execute(query.limit(_CANDIDATES)):
            holders[term].append(key)
        close = get_close_matches(last, holders, _SUGGESTIONS, 0.7)
        close += [term for term in holders if last and last in term]
        if close:
            break
    near = list(dict.fromkeys(key for term in close for key in holders[term]))[:_SUGGESTIONS]
    rows = load_datasets(connection, near)
    return [full_name(rows[key]) for key in near]


def _listed(names: list[str]) -> str:
    more = [f"and {len(names) - _SUGGESTIONS} more"] if len(names) > _SUGGESTIONS else []
    return "".join(f"\n    {name}" for name in (*names[:_SUGGESTIONS], *more))


def starting_with(kind: str, text: str) -> tuple[Any, ...]:
    start = term_of(text)
    return terms.c.kind == kind, terms.c.term >= start, terms.c.term <= start + _LAST_CHARACTER


def find_node(
    connection: Connection,
    viewer: Viewer,
    dataset: str,
    column: str | None,
    namespace: str | None = None,
) -> tuple[int, str | None]:
    """Where a walk starts: a dataset's key, and a column as the graph spells it or None."""
    row, column = find_table_and_column(connection, viewer, dataset, column, namespace)
    if not column:
        return row["key"], None
    known = [one.name for one in columns_of(connection, viewer, [row])[row["key"]]]
    return row["key"], column_among(row, known, column)


def find_table_and_column(
    connection: Connection, viewer: Viewer, dataset: str, column: str | None, namespace: str | None
) -> tuple[Row, str | None]:
    """The column stays as it was typed."""
    try:
        return find_dataset(connection, viewer, dataset, namespace), column
    except NotFoundError:
        # People name a column as the listings do: orders.amount.
        *table, last_part = split_name(dataset)
        if column or not table or not last_part:
            raise
        with suppress(NotFoundError):
            return find_dataset(connection, viewer, join_name(tuple(table)), namespace), last_part
        raise


def datasets_ending_in(connection: Connection, viewer: Viewer, name: str) -> list[Row]:
    """Those whose last parts are this name, in any case."""
    query = select(datasets).where(among(datasets.c.key, _with_ending(connection, name)))
    rows = fetch(
        connection, query.where(viewer.sees_dataset(datasets.c.key)) if viewer.restricted else query
    )
    return [row for row in rows if f".{row['name']}".lower().endswith(f".{name}".lower())]


def checked_words(given: Iterable[str], allowed: Sequence[str], what: str) -> tuple[str, ...]:
    """The allowed words that are given, in any case, singly or with commas between them."""
    known = {word.lower(): word for word in allowed}
    words = [word.strip() for text in given for word in text.split(",")]
    for word in words:
        if word.lower() not in known:
            raise UserError(Problem(f'"{word}" is not {what}.', f"use {', '.join(allowed)}."))
    return tuple(known[word.lower()] for word in words)


def column_among(dataset: Row, known: list[str], text: str) -> str:
    """The column with this name, or the only one that differs from it in case alone."""
    text = text if text in known else text.strip().strip('"`')
    alike = [text] if text in known else [name for name in known if name.lower() == text.lower()]
    if len(alike) == 1:
        return alike[0]
    near = alike or get_close_matches(text, known, _SUGGESTIONS) or known
    fix = f"name one of:{_listed(near)}" if near else "leave the column out: none is known for it."
    raise NotFoundError(Problem(f'{full_name(dataset)} has no known column "{text}".', fix))


def columns_of(
    connection: Connection, viewer: Viewer, rows: Iterable[Row]
) -> dict[int, list[Column]]:
    """Each dataset's defined columns in order, and then those that only its edges name."""
    rows = list(rows)
    defined = definitions_of(connection, rows)
    stated = {
        row["key"]: {one.name: one for one in stated_columns(row, defined.get(row["key"]))}
        for row in rows
    }
    in_edges = _in_edges(connection, viewer, stated)
    gone = select(drops.c.node).where(among(drops.c.dataset_key, stated))
    dropped = set(connection.scalars(gone))
    found = {}
    for key, own in stated.items():
        columns = _joined(own, in_edges.get(key, []))
        found[key] = [
            c for c in columns if not dropped or keys.node_key(key, c.name) not in dropped
        ]
    return found


def _in_edges(
    connection: Connection, viewer: Viewer, stated: Mapping[int, Collection[str]]
) -> dict[int, list[str]]:
    """The columns that edges name, for each dataset of which that can say more than is stated."""
    term = terms.c
    named = select(term.asset_key, term.column_name).where(unindexed(term.kind) == "column")
    defined = [key for key, names in stated.items() if names]
    ever = connection.execute(named.where(among(term.asset_key, defined))).all() if defined else ()
    unclear = {key for key, name in ever if name not in stated[key]}
    unclear.update(key for key, names in stated.items() if not names)
    found = defaultdict(list)
    if unclear:
        query = named.where(among(term.asset_key, unclear), _has_edge(viewer)).distinct()
        for key, name in sorted(map(tuple, connection.execute(query).all())):
            found[key].append(name)
    return found


def _joined(columns: Mapping[str, definition.Column], in_edges: list[str]) -> Iterable[Column]:
    """A column that the edges spell in another case is one column, and has their spelling."""
    others = {name.lower(): name for name in in_edges if name not in columns}
    exact = set(in_edges)
    joined = {}
    for name, column in columns.items():
        spelt = name if name in exact else others.pop(name.lower(), name)
        joined[spelt] = Column(spelt, column.type, column.description, column.tags)
    return [*joined.values(), *(Column(name) for name in in_edges if name not in joined)]


def _has_edge(viewer: Viewer) -> Any:
    """A condition on the terms of columns, which outlast their edges."""
    edge = column_edges.c
    visible = select(edge.job_key).where(viewer.sees_job(edge.job_key))
    # The limit keeps PostgreSQL from hashing every edge to answer for a few.
    return or_(
        *(
            visible.where(end == terms.c.node).limit(1).scalar_subquery().is_not(None)
            for end in (edge.target_node, edge.source_node)
        )
    )


def job_keys(connection: Connection, text: str) -> list[int]:
    """The jobs with this id, or with exactly this name in any namespace."""
    named = select(jobs.c.key).join_from(terms, jobs, terms.c.asset_key == jobs.c.key)
    named = named.where(terms.c.kind == "job", terms.c.term == term_of(text), jobs.c.name == text)
    return list(connection.scalars(named)) or [keys.parse_id(text) or 0]
