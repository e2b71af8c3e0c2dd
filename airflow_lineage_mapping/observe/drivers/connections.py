"""The connections that a task uses. What reads SQL is loaded with the first of them."""

from __future__ import annotations

import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit
from weakref import WeakKeyDictionary, WeakValueDictionary

from airflow_lineage_mapping.event.namespaces import server
from airflow_lineage_mapping.event.observation import Connection
from airflow_lineage_mapping.observe.drivers.driver import Catalog, Driver

if TYPE_CHECKING:
    from airflow_lineage_mapping.observe.drivers.plans import Plans
    from airflow_lineage_mapping.observe.drivers.session import Session
    from airflow_lineage_mapping.observe.recorder import Entry, Recorder

#: The URL of Airflow's own database, whose statements are no lineage. The listener sets it.
airflow_database = ""


class Sessions:
    def __init__(self, recording: Recorder) -> None:
        self.recording = recording
        #: The ids of cursors that are inside an observed call, whose further calls do not count.
        self.busy: set[int] = set()
        #: By the id of a cursor: the statement whose rows it gives.
        self.results: dict[int, Entry | None] = {}
        #: The one that was last opened or committed.
        self.latest: Session | None = None
        self._open: WeakKeyDictionary[Any, Session | None] = WeakKeyDictionary()
        self._plans: dict[tuple[Connection, str], Plans] = {}
        self._numbers: dict[tuple[Connection, str], list[int]] = {}
        self._holders: WeakValueDictionary[int, Session] = WeakValueDictionary()
        self._last_number = 0
        self._catalogs: dict[Connection, Catalog] = {}
        self._lock = threading.Lock()

    def of(self, driver: Driver, raw: Any) -> Session | None:
        """None for Airflow's own database."""
        try:
            return self._open[raw]
        except KeyError:
            return self._open.setdefault(raw, self._opened(driver, raw))

    def known(self, raw: Any) -> Session | None:
        return self._open.get(raw)

    def _opened(self, driver: Driver, raw: Any) -> Session | None:
        from airflow_lineage_mapping.observe.drivers.plans import Plans
        from airflow_lineage_mapping.observe.drivers.session import Session

        connection = driver.describe(raw)
        if is_airflows(connection):
            return None
        key = (connection, driver.placeholders)
        if key not in self._plans:
            self._plans[key] = Plans(*key)
            if driver.catalog and "lookups" in self.recording.watched:
                self._catalogs[connection] = driver.catalog(raw)
        self.latest = Session(self, driver, connection, self._plans[key])
        return self.latest

    def number_for(self, session: Session, first: str) -> int:
        """A number that no open session has, and that of a closed one that began alike if any.

        So a loop that connects, chooses a schema and inserts is recorded once. The numbers are
        negative, which keeps them apart from those of commands.
        """
        with self._lock:
            numbers = self._numbers.setdefault((session.connection, first), [])
            number = next((n for n in numbers if n not in self._holders), None)
            if number is None:
                self._last_number -= 1
                numbers.append(number := self._last_number)
            self._holders[number] = session
            return number

    def finish(self) -> None:
        if self._catalogs:
            from airflow_lineage_mapping.observe.drivers.catalogs import ask

            self.recording.last_steps.append(ask(self.recording.seen, self._catalogs))


def is_airflows(connection: Connection) -> bool:
    url = urlsplit(airflow_database)
    scheme = url.scheme.partition("+")[0].replace("postgresql", "postgres")
    if scheme == "sqlite":
        return connection.namespace == f"sqlite://{Path(unquote(url.path[1:])).resolve()}"
    namespace = server(scheme, url.hostname or "localhost", url.port)
    return (connection.namespace, connection.database) == (namespace, unquote(url.path[1:]))
