"""Name a file, a folder or a stage as the OpenLineage naming spec does."""

from __future__ import annotations

import re

from airflow_lineage_mapping.event.dataset_id import OBJECT_STORES, DatasetId

_URI = re.compile(r"([a-zA-Z][\w+.-]+):(?://([^/]*))?(/.*)?", re.DOTALL)
_AZURE_HOST = re.compile(r"([^.]+)\.(blob|dfs)\.core\.windows\.net")


def file_identity(location: str, database_namespace: str | None) -> DatasetId | None:
    """A URI's or path's namespace and name. A stage has its database's namespace, if known."""
    if location.startswith("@"):
        return DatasetId.parse(database_namespace, location) if database_namespace else None
    found = _URI.fullmatch(location)
    if not found:
        return DatasetId("file", (location,))
    scheme, authority, path = found[1].lower(), found[2] or "", found[3] or "/"
    if scheme in ("http", "https", "azure", "abfs", "abfss", "wasb", "wasbs"):
        path = path.partition("?")[0]  # the query can be a signature
    if scheme in ("azure", "https") and (azure := _AZURE_HOST.fullmatch(authority)):
        container, _, path = path.lstrip("/").partition("/")
        scheme = "wasbs" if azure[2] == "blob" else "abfss"
        authority = f"{container}@{azure[1]}.dfs.core.windows.net"
    scheme = OBJECT_STORES.get(scheme, scheme)
    if scheme not in ("abfss", "wasbs"):  # theirs is the container; elsewhere it is a login
        authority = authority.rpartition("@")[2]
    if scheme in OBJECT_STORES:
        path = path.strip("/") or "/"
    return DatasetId.parse(f"{scheme}://{authority}" if authority else scheme, path)
