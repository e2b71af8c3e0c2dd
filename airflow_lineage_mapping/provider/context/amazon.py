"""Athena and the Redshift Data API, named as the Amazon provider's other operators name them.

Two patches of that provider keep what it has in hand and drops: the catalog and database of a
hook's query, and a table's partition keys. Neither makes a request of its own.
"""

from __future__ import annotations

import re
import sys
from functools import cache
from importlib import import_module
from typing import Any

from airflow_lineage_mapping.event.access import Event, Json, decode, encode
from airflow_lineage_mapping.event.namespaces import ATHENAS_CATALOG
from airflow_lineage_mapping.observe.imports import when_imported
from airflow_lineage_mapping.observe.patching import Call, Function, wrap

_PROVIDER = "airflow.providers.amazon.aws"
_NO_REGION = re.compile(r'("redshift://[\w-]+|"awsathena://athena)\.None\b')
_METADATA_CAME = "after-call.athena.GetTableMetadata"

#: The ``QueryExecutionContext`` of each query that a hook started, by the query's id.
athena_contexts: dict[str | None, Json] = {}


def athena(hook: Any, context: Json) -> Json:
    return {
        "namespace": f"awsathena://athena.{_region(hook)}.amazonaws.com",
        "dialect": "athena",
        "database": context.get("Catalog") or ATHENAS_CATALOG,
        "schema": context.get("Database"),
    }


def redshift_data(hook: Any, call: Json) -> Json:
    """A call that continues a session names no cluster."""
    cluster = call.get("cluster_identifier") or call.get("workgroup_name")
    return {
        "namespace": cluster and f"redshift://{cluster}.{_region(hook)}:5439",
        "dialect": "redshift",
        "database": call.get("database"),
        "schema": "public",
    }


def _region(hook: Any) -> str:
    return str(hook.region_name or hook.conn_region_name)


def fill_in_region(event: Event) -> None:
    """The provider writes ``None`` for a region that comes from the environment, as on MWAA."""
    if f"{_PROVIDER}.hooks.base_aws" not in sys.modules:
        return
    if _NO_REGION.search(text := encode(event).decode()):
        session = import_module("botocore.session").get_session()
        if region := session.get_config_variable("region"):
            event.update(decode(_NO_REGION.sub(rf"\1.{region}", text).encode()))


@cache
def patch() -> None:
    when_imported(f"{_PROVIDER}.hooks.athena", lambda m: wrap(m.AthenaHook, "run_query", _noting))
    when_imported(
        f"{_PROVIDER}.operators.athena",
        lambda m: wrap(m.AthenaOperator, "get_openlineage_dataset", _with_partition_keys),
    )


def _noting(original: Function) -> Function:
    def run_query(*args: Any, **kwargs: Any) -> Any:
        query_id = original(*args, **kwargs)
        athena_contexts[query_id] = dict(Call(args, kwargs).argument(2, "query_context") or {})
        return query_id

    return run_query


def _with_partition_keys(original: Function) -> Function:
    def get_openlineage_dataset(operator: Any, *args: Any, **kwargs: Any) -> Any:
        events = operator.hook.get_conn().meta.events
        events.register(_METADATA_CAME, _append_keys)
        try:
            return original(operator, *args, **kwargs)
        finally:
            events.unregister(_METADATA_CAME, _append_keys)

    return get_openlineage_dataset


def _append_keys(parsed: Json, **_: object) -> None:
    table = parsed.get("TableMetadata", {})
    columns = table.get("Columns", [])
    names = {column["Name"] for column in columns}
    columns += [key for key in table.get("PartitionKeys", ()) if key["Name"] not in names]
