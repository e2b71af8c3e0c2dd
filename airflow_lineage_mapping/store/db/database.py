"""The open store: transactions, locks and its size. It is safe to share between threads."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Self

from sqlalchemy import text
from sqlalchemy.engine import URL, Connection, Engine
from sqlalchemy.exc import DBAPIError

from airflow_lineage_mapping.problems import Problem, UserError
from airflow_lineage_mapping.store.db import engines, migrate
from airflow_lineage_mapping.store.db.locks import AdvisoryLock, FileLock, Lock

if TYPE_CHECKING:
    from airflow_lineage_mapping.config import Config

_POSTGRES_SIZE = text(
    "SELECT coalesce(sum(pg_total_relation_size(to_regclass(name))), 0)"
    " FROM unnest(CAST(:names AS text[])) AS name"
)
_POSTGRES_GENERATION = "SELECT pg_relation_filenode(to_regclass('lineage_outbox'))"
_AS_THE_OWNER = "run this as the user who owns state_dir."


class Store:
    def __init__(self, url: URL, cache_mb: int = 16) -> None:
        self.url = url
        self.file = engines.file_of(url)
        self.damaged_events: set[int] = set()
        """Those that a read has had to leave out."""
        self._cache_mb = cache_mb
        self._engine: Engine | None = None
        self._inode: int | None = None
        self._empty: tuple[TemporaryDirectory[str], Store] | None = None
        self._opening = threading.RLock()

    @classmethod
    def open(cls, config: Config, *, cache_mb: int = 16, create: bool = True) -> Self:
        """Connect, and make or upgrade the tables. Raises UserError if that cannot be done.

        ``cache_mb`` is for each of SQLite's connections.
        Without ``create``, a missing SQLite file reads as empty and is made by the first write.
        """
        store = cls(engines.locate(config.store_url, config.state_dir), cache_mb)
        if create or store.exists():
            store._connect()
        return store

    def exists(self) -> bool:
        try:
            return self.file is None or self.file.exists()
        except PermissionError:
            # Connecting will say what is wrong.
            return True

    @property
    def engine(self) -> Engine:
        with self._opening:
            if self._engine or self.exists():
                return self._connect()
            if not self._empty:
                folder = TemporaryDirectory()
                self._empty = folder, Store(engines.locate(None, Path(folder.name)))
            return self._empty[1]._connect()

    def _connect(self) -> Engine:
        with self._opening:
            if self._engine:
                return self._engine
            try:
                self._engine = engines.create_engine(self.url, self._cache_mb)
                self._engine.update_execution_options(damaged_events=self.damaged_events)
                self._inode = self._inode_now()
                migrate.bring_up_to_date(self)
            except BaseException as error:
                self.close()
                self._engine = None
                if isinstance(error, OSError):
                    cause = f"The store cannot be opened: {error}."
                    raise UserError(Problem(cause, _AS_THE_OWNER)) from None
                if isinstance(error, DBAPIError):
                    raise UserError(self.explain(error)) from None
                raise
            return self._engine

    def close(self) -> None:
        if self._engine:
            self._engine.dispose()
        if self._empty:
            self._empty[1].close()
            self._empty[0].cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A connection that sees one moment of the store, and keeps no writer waiting."""
        with self.engine.connect() as connection:
            connection.exec_driver_sql(
                "BEGIN" if self.file else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            )
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction, which is on disk when the block ends."""
        with self._connect().begin() as connection:
            if self.file:
                # SQLite fails at once, without waiting, when a reader turns into a writer.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def lock(self, name: str) -> Lock:
        self._connect()
        if self.file:
            return FileLock(self.file.with_name(f"{self.file.name}.{name}.lock"))
        return AdvisoryLock(self.engine, name)

    def generation(self, connection: Connection) -> tuple[object, ...]:
        """Changes when a backup is restored. Ids are then given out again, for other events."""
        query = "PRAGMA schema_version" if self.file else _POSTGRES_GENERATION
        return self._inode_now(), connection.exec_driver_sql(query).scalar()

    def is_replaced(self) -> bool:
        """Whether the open file has been moved or deleted, and writes to it are lost."""
        return self._inode_now() != self._inode

    def require_same_file(self) -> None:
        if self.is_replaced():
            cause = f"The store at {self.file} was replaced while it was open."
            raise UserError(Problem(cause, "wait a moment; the relay opens the new one."))

    def _inode_now(self) -> int | None:
        with suppress(FileNotFoundError):
            return self.file.stat().st_ino if self.file else None
        return None

    def size(self) -> int:
        """Bytes on disk. In a database that it shares, those of our own tables."""
        with self.read() as connection:
            if not self.file:
                names = list(migrate.all_tables().tables)
                return int(connection.execute(_POSTGRES_SIZE, {"names": names}).scalar_one())
            pages = (
                "SELECT (page_count - freelist_count) * page_size"
                " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
            )
            return int(connection.exec_driver_sql(pages).scalar_one())

    def explain(self, error: DBAPIError) -> Problem:
        reason = str(error.orig).strip().partition("\n")[0]
        fix = (
            "check the file's permissions and the free disk space. If it is damaged, move it away."
            if self.file
            else "check store_url, that the server is up, and that its user may create tables."
        )
        return Problem(f"The store at {engines.describe(self.url)} failed: {reason}", fix)
