"""An open connection to the database that is scanned, and the name that events give it."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow_lineage_mapping.event.masking import mask_text
from airflow_lineage_mapping.event.namespaces import (
    USUAL_PORTS,
    is_redshift,
    redshift_namespace,
    snowflake_account,
)
from airflow_lineage_mapping.problems import Problem, UserError
from airflow_lineage_mapping.sql import dialect_for

if TYPE_CHECKING:
    from sqlalchemy.engine import URL, Engine

_ROWS_AT_ONCE = 5000
# For a URL that names no driver: each module that will do, and SQLAlchemy's name for it.
_DRIVERS = {
    "postgres": {"psycopg2": "postgresql+psycopg2", "psycopg": "postgresql+psycopg"},
    "mysql": {"MySQLdb": "mysql+mysqldb", "pymysql": "mysql+pymysql"},
}
_SCHEMES = {"tsql": "mssql"}


@dataclass
class Database:
    dialect: str | None
    namespace: str
    #: A DB-API connection.
    connection: Any
    #: The database as the connection names it, if it does.
    name: str | None = None
    #: For SQLAlchemy's inspector, where the engine's dialect is installed.
    engine: Engine | None = None

    def rows(self, query: str, before: str = "") -> Iterator[Any]:
        """A query's rows, fetched as they are used, in a transaction of their own."""
        try:
            if before:
                with closing(self.connection.cursor()) as cursor:
                    cursor.execute(before)
            with closing(self._streaming_cursor()) as cursor:
                cursor.execute(query)
                while rows := cursor.fetchmany(_ROWS_AT_ONCE):
                    yield from rows
        finally:
            # Some engines have no transactions, and say so by raising.
            with suppress(Exception):
                self.connection.rollback()

    def _streaming_cursor(self) -> Any:
        """Most drivers stream by themselves. These would hold the whole result in memory."""
        drivers = {kind.__module__.partition(".")[0] for kind in type(self.connection).__mro__}
        name = "lineage_scan" if self.dialect == "postgres" else None
        if "psycopg2" in drivers:
            plain = import_module("psycopg2.extensions").cursor
            return self.connection.cursor(name, cursor_factory=plain)
        if "psycopg" in drivers:
            plain = import_module("psycopg.rows").tuple_row
            return self.connection.cursor(name or "", row_factory=plain)
        for driver in drivers & {"pymysql", "MySQLdb"}:
            return self.connection.cursor(import_module(f"{driver}.cursors").SSCursor)
        return self.connection.cursor()


@contextmanager
def open_url(text: str) -> Iterator[Database]:
    """Connect by a SQLAlchemy URL. Raises UserError if that cannot be done."""
    from sqlalchemy.engine import make_url

    try:
        url = make_url(text)
    except Exception:
        fix = "write it as in postgresql://user:password@host:5432/database."
        raise UserError(Problem("The URL cannot be read.", fix)) from None
    if "@" in (url.host or ""):
        # The driver's error would show the rest of the password as a host's name.
        raise UserError(Problem("The URL's password holds an @.", "write it as %40."))
    dialect = dialect_for(url.drivername)
    try:
        database = _file(dialect, url) if dialect in ("sqlite", "duckdb") else _server(dialect, url)
    except Exception as error:
        raise UserError(cannot_connect(error, [str(url.password or "")])) from None
    try:
        yield database
    finally:
        if database.engine is None:
            database.connection.close()
        else:
            database.engine.dispose()


def cannot_connect(error: Exception, secrets: list[str]) -> Problem:
    reason = mask_text(reason_of(error), secrets)
    if isinstance(error, ImportError) or type(error).__name__ == "NoSuchModuleError":
        fix = "install the engine's driver and its SQLAlchemy dialect."
        return Problem(f"No driver for this database is installed: {reason}.", fix)
    fix = "check the address, the database's name and the login, and that the server is up."
    return Problem(f"The database cannot be opened: {reason}.", fix)


def reason_of(error: Exception) -> str:
    text = str(getattr(error, "orig", None) or error).strip()
    return text.partition("\n")[0].rstrip(".") or type(error).__name__


def _file(dialect: str, url: URL) -> Database:
    place = (url.database or "").removeprefix("file:")
    if place.startswith("md:"):
        return Database(dialect, "motherduck", import_module("duckdb").connect(place))
    path = Path(place).expanduser().resolve()
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {path}")
    if dialect == "sqlite":
        connection = sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)
    else:
        connection = import_module("duckdb").connect(str(path), read_only=True)
    return Database(dialect, f"{dialect}://{path}", connection)


def _server(dialect: str | None, url: URL) -> Database:
    from sqlalchemy import create_engine
    from sqlalchemy.pool import StaticPool

    if url.drivername in ("postgres", "postgresql", "mysql", "mariadb"):
        installed = (name for module, name in _DRIVERS[str(dialect)].items() if find_spec(module))
        url = url.set(drivername=next(installed, url.drivername))
    if is_redshift(url.host or ""):
        dialect = "redshift"
    engine = create_engine(url, poolclass=StaticPool)
    with engine.connect() as opened:
        connection = opened.connection.dbapi_connection
    name = str(url.query.get("service_name") or url.database or "").partition("/")[0]
    return Database(dialect, namespace_of(dialect, url), connection, name or None, engine)


def namespace_of(dialect: str | None, url: URL) -> str:
    """As the OpenLineage naming convention has it, which Airflow's providers follow."""
    if dialect == "bigquery":
        return dialect
    host = (url.host or "localhost").lower()
    if dialect == "snowflake":
        return f"snowflake://{snowflake_account(host)}"
    if dialect == "redshift":
        return redshift_namespace(host, url.port)
    scheme = _SCHEMES.get(dialect or "", dialect) or url.get_backend_name()
    port = None if dialect == "databricks" else url.port or USUAL_PORTS.get(scheme)
    return f"{scheme}://{host}:{port}" if port else f"{scheme}://{host}"
