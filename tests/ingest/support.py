"""A store behind the whole pipeline, to test what crosses packages."""

from itertools import count

from airflow_lineage_mapping.definitions.events import to_events
from airflow_lineage_mapping.definitions.record import Column, Definition, Kind, Source
from airflow_lineage_mapping.event.access import decode, encode
from airflow_lineage_mapping.event.dataset_id import DatasetId
from airflow_lineage_mapping.ingest.intake import Intake
from airflow_lineage_mapping.pipeline.stages import prepare
from airflow_lineage_mapping.store.db.bodies import event_bodies
from airflow_lineage_mapping.store.queues import outbox
from airflow_lineage_mapping.store.read import listings
from tests.enrich.support import LIVE, task
from tests.store.support import NOON, Lab, at, config_for
from tests.support.events import WAREHOUSE


class Warehouse(Lab):
    """Each event and each definition is a minute later than the last."""

    def __init__(self, folder):
        super().__init__(folder)
        self._minutes = count()
        self.configure()

    def configure(self, **settings):
        destinations = {"out": {"type": "file", "path": str(self.folder / "out.jsonl")}}
        self.config = config_for(self.folder, destinations=destinations, **settings)

    def take(self, *events):
        minute = at(next(self._minutes))
        stamped = [decode(encode({**event, "eventTime": minute})) for event in events]
        Intake(self.config, self.store).add(list(map(prepare, stamped)))

    def run(self, name, sql, **connection):
        live = {"sql": LIVE | connection}
        self.take(task(sql, name=name, run=next(self._minutes), live=live))

    def scan(self, *definitions):
        """Each is a function from ``table``, ``view`` and so on, that waits for its time."""
        since = NOON.timestamp() + 60 * next(self._minutes)
        self.take(*to_events(define(since) for define in definitions))

    def edges(self):
        """The edges that carry values, without ``dw.`` and ``public.``."""
        form = "{source_name}.{source_column}>{target_name}.{target_column}"
        with self.store.read() as connection:
            found = [e for e in listings.all_column_edges(connection) if e["type"] == "DIRECT"]
        return {form.format(**e).replace("dw.", "").replace("public.", "") for e in found}

    def queued(self):
        with self.store.read() as connection:
            ids = [entry.event_id for entry in outbox.pending(connection, "out", 0, 1000)]
            bodies = event_bodies(connection, ids)
        return [decode(bodies[id_]) for id_ in ids]


def id_of(name):
    return DatasetId.parse(WAREHOUSE, f"dw.{name}" if "." in name else f"dw.public.{name}")


def scanned(kind, id_, columns="", **more):
    listed = tuple(map(Column, columns.split()))
    more.setdefault("complete", bool(listed))
    return lambda since: Definition(id_, kind, Source.SCAN, since, listed, **more)


def table(name, columns="", **more):
    return scanned(Kind.TABLE, id_of(name), columns, **more)


def view(name, columns, body, kind=Kind.VIEW, **more):
    return scanned(kind, id_of(name), columns, body=body, **more)


def routine(name, body):
    return scanned(Kind.ROUTINE, id_of(name), body=body)


def trigger(on, body, **more):
    id_ = id_of(on)
    own = id_._replace(parts=(*id_.parts, "log"))
    return scanned(Kind.TRIGGER, own, body=body, parent=id_, **more)


def role(name, *path, **more):
    database = DatasetId(WAREHOUSE, ("dw",))
    return scanned(Kind.SEARCH_PATH, database, signature=name, search_path=path, **more)
