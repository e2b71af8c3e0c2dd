"""From ``store_url`` to an engine. No message made here holds the password."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import sqlalchemy
from sqlalchemy.engine import URL, Engine, make_url
from sqlalchemy.exc import ArgumentError
from sqlalchemy.pool import QueuePool

from airflow_lineage_mapping.problems import Problem, UserError
from airflow_lineage_mapping.spool.permissions import make_file, make_state_dir

DEFAULT_FILE = "lineage.db"
_FORMS = "write store_url as postgresql://user:password@host:5432/database or sqlite:////path/file."
_COMMON: dict[str, Any] = {"future": True, "hide_parameters": True, "max_overflow": -1}
_SQLITE_SETTINGS = (
    # The spool lets go of an event once it is committed here, so a commit must reach the disk.
    "synchronous = FULL",
    "journal_size_limit = 16777216",
    # Batches change the same index pages again and again, which a checkpoint then copies once.
    "wal_autocheckpoint = 4000",
)
# Keep-alives let a process find out that the server has gone, and with it the locks it held.
_POSTGRES_DEFAULTS = {
    "connect_timeout": "10",
    "keepalives_idle": "20",
    "keepalives_interval": "5",
    "keepalives_count": "4",
    "application_name": "lineage-mapping",
    "client_encoding": "utf8",
}


def create_engine(url: URL, cache_mb: int) -> Engine:
    file = file_of(url)
    return _sqlite(file, cache_mb) if file else _postgres(url)


def file_of(url: URL) -> Path | None:
    return Path(str(url.database)) if url.get_backend_name() == "sqlite" else None


def locate(store_url: str | None, state_dir: Path) -> URL:
    """The checked URL. A SQLite file's path is absolute."""
    if not store_url:
        return URL.create("sqlite", database=str(state_dir / DEFAULT_FILE))
    try:
        url = make_url(store_url.strip())
    except (ArgumentError, ValueError):
        raise UserError(Problem("store_url is not a database URL.", _FORMS)) from None
    backend = url.get_backend_name()
    if backend == "sqlite" and url.database not in (None, "", ":memory:"):
        return URL.create("sqlite", database=str(state_dir / Path(str(url.database)).expanduser()))
    if backend not in ("postgresql", "postgres"):
        raise UserError(Problem("store_url names neither PostgreSQL nor a SQLite file.", _FORMS))
    if "@" in f"{url.host}{url.database}":
        cause = "store_url has more than one @, so part of its password would be taken as the host."
        raise UserError(Problem(cause, "write an @ in the password as %40."))
    return url


def describe(url: URL) -> str:
    """Where the store is, without credentials."""
    if url.get_backend_name() == "sqlite":
        return str(url.database)
    return str(URL.create("postgresql", host=url.host, port=url.port, database=url.database))


def _sqlite(path: Path, cache_mb: int) -> Engine:
    make_state_dir(path.parent)
    # SQLite gives its journal the mode and the owner of this file.
    make_file(path)
    engine = sqlalchemy.create_engine(
        URL.create("sqlite", database=str(path)),
        poolclass=QueuePool,
        connect_args={"timeout": 60, "check_same_thread": False, "isolation_level": None},
        **_COMMON,
    )

    @sqlalchemy.event.listens_for(engine, "connect")
    def configure(connection: Any, record: Any) -> None:
        for setting in (*_SQLITE_SETTINGS, f"cache_size = -{cache_mb * 1024}"):
            connection.execute(f"PRAGMA {setting}")

    return engine


def _postgres(url: URL) -> Engine:
    usable = ["psycopg2"] if sqlalchemy.__version__.startswith("1.") else ["psycopg2", "psycopg"]
    usable.sort(key=lambda driver: driver != url.drivername.partition("+")[2])
    driver = next(filter(find_spec, usable), None)
    if driver is None:
        cause = "store_url names PostgreSQL, but no driver for it is installed."
        raise UserError(Problem(cause, "pip install psycopg2-binary"))
    return sqlalchemy.create_engine(
        url.set(drivername=f"postgresql+{driver}", query={**_POSTGRES_DEFAULTS, **url.query}),
        # A plan that was prepared while the tables were empty would scan them when they are full.
        connect_args={"prepare_threshold": None} if driver == "psycopg" else {},
        pool_pre_ping=True,
        **_COMMON,
    )
