"""Where the values of tagged columns go, such as personal data."""

from collections import Counter

from msgspec import Struct

from airflow_lineage_mapping.pipeline.exclusion import Exclusion
from airflow_lineage_mapping.queries.blind_spots import on_trail
from airflow_lineage_mapping.queries.context import QueryContext
from airflow_lineage_mapping.queries.models import DatasetName
from airflow_lineage_mapping.queries.verdicts import AffectedJob
from airflow_lineage_mapping.store.db import keys
from airflow_lineage_mapping.store.read import names, tags, walk
from airflow_lineage_mapping.store.read.listings import known_datasets
from airflow_lineage_mapping.store.read.records import dataset_names, load_jobs


class Step(Struct):
    namespace: str
    name: str
    column: str | None
    #: The job that took the value on from here.
    job: str


class TaggedColumn(Struct):
    id: str
    namespace: str
    name: str
    column: str | None
    tag: str
    #: Null if the value can still be read.
    mark: tags.Mark | None
    #: From the column that has the tag of its own. Empty for that one.
    path: list[Step]


class Tagged(Struct):
    rows: list[TaggedColumn]
    blind_spots: list[AffectedJob]


class TagCounts(Struct):
    #: Each tag, with the number of columns that have it of their own.
    tags: dict[str, int]


def tagged(
    context: QueryContext, tag: str | None = None, dataset: DatasetName | None = None
) -> Tagged:
    """The columns that carry a tag, or the tags on a dataset's columns, each with its path."""
    if dataset:
        table = names.find_dataset(*context.scope, dataset)
        columns = names.columns_of(*context.scope, [table])[table["key"]]
        nodes = {(table["key"], column.name) for column in columns}
        carriers = tags.tags_reaching(*context.scope, context.config.tags, nodes)
        rows = [r for r in _rows(context, carriers, tag) if r.id == keys.public_id(table["key"])]
        return Tagged(rows, on_trail(context, nodes, ["upstream"]))
    origins = [(name, node) for name, node in context.once(_origins) if _is_meant(name, tag)]
    done = walk.walk(*context.scope, (node for _, node in origins), "downstream", indirect=False)
    rows = _rows(context, tags.spread(origins, done.edges), tag)
    return Tagged(rows, on_trail(context, done.depths, ["downstream"]))


def tag_counts(context: QueryContext) -> TagCounts:
    """The tags that columns have."""
    return TagCounts(dict(sorted(Counter(name for name, _ in context.once(_origins)).items())))


def _is_meant(tag: str, asked: str | None) -> bool:
    """``pii`` also finds ``PII`` and ``pii=email``, but not ``pii=false``."""
    key, _, value = tag.lower().partition("=")
    asked = asked and asked.strip().lower()
    return asked in (None, tag.lower()) or (key == asked and value != "false")


def _origins(context: QueryContext) -> list[tuple[str, walk.Node]]:
    rules, exclusion = context.config.tags, Exclusion(context.config)
    is_stated = tags.any_are_stated(context.connection)
    found: list[tuple[str, walk.Node]] = []
    for page in known_datasets(*context.scope) if rules or is_stated else ():
        shown = (t for t in page if not exclusion.drops("dataset", t["namespace"], t["name"]))
        tables = {
            t["key"]: t for t in shown if is_stated or any(r.covers(t["name"]) for r in rules)
        }
        columns = names.columns_of(*context.scope, tables.values())
        nodes = ((key, column.name) for key, known in columns.items() for column in known)
        found += tags.own_tags(context.connection, rules, tables, nodes)
    return found


def _rows(context: QueryContext, carriers: tags.Carriers, asked: str | None) -> list[TaggedColumn]:
    carriers = {tag: found for tag, found in carriers.items() if _is_meant(tag, asked)}
    tables = dataset_names(context.connection, {key for f in carriers.values() for key, _ in f})
    edges = (one.edge for found in carriers.values() for one in found.values())
    jobs = load_jobs(context.connection, {edge["job_key"] for edge in edges if edge})

    def place(node: walk.Node) -> tuple[str, str, str | None]:
        return *tables[node[0]], node[1]

    rows = []
    for tag, found in carriers.items():
        paths: dict[walk.Node, list[Step]] = {}
        for node, (mark, edge) in found.items():  # Each comes after the one that it is made from.
            paths[node] = []
            if edge:
                source = walk.end_of(edge, "source")
                paths[node] = [*paths[source], Step(*place(source), jobs[edge["job_key"]]["name"])]
            rows.append(TaggedColumn(keys.public_id(node[0]), *place(node), tag, mark, paths[node]))
    return sorted(rows, key=lambda row: (len(row.path), row.namespace, row.name, row.column))
