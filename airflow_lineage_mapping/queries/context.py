"""What every query is given first."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from sqlalchemy.engine import Connection

from airflow_lineage_mapping.config import Config
from airflow_lineage_mapping.store import Store
from airflow_lineage_mapping.store.db.statements import Row
from airflow_lineage_mapping.store.read.viewer import Viewer

if TYPE_CHECKING:
    from airflow_lineage_mapping.pipeline.mapping import Mapper

T = TypeVar("T")


@dataclass(frozen=True)
class QueryContext:
    """One viewer, and the store as it stands at one moment."""

    store: Store
    config: Config
    connection: Connection
    viewer: Viewer
    _found: dict[Hashable, Any] = field(default_factory=dict, repr=False, compare=False)

    def once(self, find: Callable[..., T], *args: Hashable) -> T:
        """``find(context, *args)``, which is kept, since the store cannot change in between."""
        if (key := (find, *args)) not in self._found:
            self._found[key] = find(self, *args)
        found: T = self._found[key]
        return found

    @property
    def scope(self) -> tuple[Connection, Viewer]:
        return self.connection, self.viewer

    def is_former(self, table: Row) -> bool:
        """Whether today's rules exclude or rename a table that no job is seen to use.

        Its row and definition outlast a new rule, so it would seem to be unused.
        """
        own, mapping = (table["namespace"], table["name"]), table["details"].mapping
        named = mapping.symlink or mapping.original
        now = self.mapper.resolve("dataset", *((named.namespace, named.name) if named else own))
        return now.excluded or now.identity != own

    @cached_property
    def mapper(self) -> "Mapper":
        from airflow_lineage_mapping.pipeline.mapping import Mapper

        return Mapper(self.config)
