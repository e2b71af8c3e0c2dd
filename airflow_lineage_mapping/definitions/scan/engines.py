"""Each engine's queries of its own catalog, which are in ``queries/<dialect>.sql``.

A file has sections, each under a line such as ``-- [columns]``. They give these rows:

    session       database, role
    schemas       schema
    search_paths  role, its schemas as the engine writes them
    built_ins     the name of a function of the engine's own, which reaches no table
    relations     schema, name, kind, comment, then database, schema and name of its parent
    locations     schema, name, the URL of its files
    views         schema, name, its query or its CREATE statement
    columns       schema, table, column, type, comment
    formulas      schema, table, a generated column, its expression; or no column, and the CREATE
    routines      schema, name, signature, search path, its CREATE statement
    triggers      schema, table, name, its CREATE statement

The rows of a table's columns come together and in order. A column that a star leaves out has no
name, and a row with neither name nor type says that the role may not see some. The CREATE of a
routine or trigger may span several rows. ``before`` runs before each query but the first four. A
query with ``{schema}`` or ``{table}`` in it is run once for each.
"""

from __future__ import annotations

import re
from importlib.resources import files

#: These list every object. Other engines leave out what the role has no privilege on.
SEE_ALL = frozenset({"postgres", "sqlite", "duckdb"})

_SECTION = re.compile(r"^-- \[(\w+)\]\n", re.MULTILINE)
_COMMENT = re.compile(r"^\s*--.*\n", re.MULTILINE)


def queries_of(dialect: str | None) -> dict[str, str]:
    """Empty for an engine that is left to SQLAlchemy's inspector."""
    file = files(__package__) / "queries" / f"{dialect}.sql"
    if not file.is_file():
        return {}
    _, *pieces = _SECTION.split(file.read_text("utf-8"))
    texts = (_COMMENT.sub("", text).strip() for text in pieces[1::2])
    return dict(zip(pieces[::2], texts, strict=True))
