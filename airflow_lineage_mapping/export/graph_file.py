"""The graph, or the part around a dataset or column, as an offline page or a Mermaid flowchart."""

from __future__ import annotations

from airflow_lineage_mapping.config import Config
from airflow_lineage_mapping.event.access import Json, decode, encode
from airflow_lineage_mapping.export.mermaid import flowchart
from airflow_lineage_mapping.problems import Problem, UserError
from airflow_lineage_mapping.queries import answers
from airflow_lineage_mapping.queries.context import QueryContext
from airflow_lineage_mapping.queries.models import Graph
from airflow_lineage_mapping.queries.routes import Reader
from airflow_lineage_mapping.store import Store
from airflow_lineage_mapping.store.db.keys import public_id
from airflow_lineage_mapping.store.read.names import find_node
from airflow_lineage_mapping.store.read.viewer import EVERYONE

#: What a browser opens without trouble, and the page's own limit on hops.
MOST_DATASETS = 5000
_MOST_HOPS = 50


def html(
    store: Store,
    config: Config,
    name: str | None = None,
    column: str | None = None,
    depth: int | None = None,
) -> str:
    from airflow_lineage_mapping.export.snapshot import snapshot
    from airflow_lineage_mapping.web.document import document

    graph, column = _piece(store, config, name, column, depth, limit=MOST_DATASETS, columns=True)
    data = snapshot(Reader(store, config), decode(encode(graph)), column, is_whole=name is None)
    start: Json = (
        {"focus": graph.focus[0], "depth": min(depth or _MOST_HOPS, _MOST_HOPS)} if name else {}
    )
    if column:
        start |= {"dataset": graph.focus[0], "column": column, "view": "columns", "only": 1}
    return document("main.js").render({"snapshot": {**data, "start": start or None}})


def mermaid(
    store: Store,
    config: Config,
    name: str | None = None,
    column: str | None = None,
    depth: int | None = None,
) -> str:
    return flowchart(*_piece(store, config, name, column, depth, limit=None, columns=False))


def _piece(
    store: Store,
    config: Config,
    name: str | None,
    column: str | None,
    depth: int | None,
    *,
    limit: int | None,
    columns: bool,
) -> tuple[Graph, str | None]:
    """The graph, and the column as the store spells it."""
    if name is None and (column or depth):
        cause = "--column and --depth start from a dataset."
        raise UserError(Problem(cause, "add --dataset NAME."))
    with store.read() as connection:
        context = QueryContext(store, config, connection, EVERYONE)
        if name is not None:
            key, column = find_node(*context.scope, name, column)
            name = public_id(key)
        found = answers.graph(
            context, name, column, depth=depth or 10**6, limit=limit, columns=columns
        )
        return found, column
