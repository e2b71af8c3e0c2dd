"""Files into the store, and from there on to the destinations.

Events go in first, a batch to a transaction, so that a relationship CSV can name their datasets.
An import that was interrupted can be run again: what is stored already is skipped.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from airflow_lineage_mapping.config import Config
from airflow_lineage_mapping.event.access import Event, Json
from airflow_lineage_mapping.ingest.files.own_exports import without_own_exports
from airflow_lineage_mapping.ingest.files.reader import Progress, Reader
from airflow_lineage_mapping.ingest.files.relationships import manual
from airflow_lineage_mapping.ingest.files.relationships.rows import read_rows
from airflow_lineage_mapping.ingest.files.relationships.stored_assets import stored_assets
from airflow_lineage_mapping.ingest.files.sources import DEFAULT_ENCODING, Report
from airflow_lineage_mapping.ingest.incoming import Incoming
from airflow_lineage_mapping.ingest.intake import Intake
from airflow_lineage_mapping.problems import UserError
from airflow_lineage_mapping.store import Store
from airflow_lineage_mapping.store.write.stored_state import StoredMemory

_BATCH_EVENTS = 500
_BATCH_BYTES = 4 * 1024**2


@dataclass
class Imported:
    events: int = 0
    new_events: int = 0
    logged_events: int = 0
    csv_files: int = 0
    rows: int = 0
    changed_jobs: int = 0


class Importer:
    def __init__(self, config: Config, store: Store, report: Report, progress: Progress) -> None:
        self._config = config
        self._store = store
        self._report = report
        self._progress = progress
        self._intake = Intake(config, store)
        self._imported = Imported()

    def run(self, paths: Sequence[Path], encoding: str = DEFAULT_ENCODING) -> Imported:
        csv_files: dict[str, str] = {}
        reader = Reader(self._report, self._progress, csv_files.__setitem__, encoding)
        self._add(reader.events(paths))
        self._imported.logged_events = reader.logged_events
        self._imported.csv_files = len(csv_files)
        if csv_files:
            self._add_manual_jobs(self._relationships(csv_files))
        return self._imported

    def _add(self, events: Iterable[tuple[Event, int]]) -> None:
        batch: list[Incoming] = []
        batch_size = 0
        for event, size in events:
            self._imported.events += 1
            batch.append(Incoming(event))
            batch_size += size
            if len(batch) == _BATCH_EVENTS or batch_size >= _BATCH_BYTES:
                self._imported.new_events += self._add_new(batch)
                batch, batch_size = [], 0
        self._imported.new_events += self._add_new(batch)

    def _add_new(self, batch: list[Incoming]) -> int:
        with self._store.read() as connection:
            batch = without_own_exports(connection, batch)
        return self._intake.add_batch(batch)

    def _relationships(self, files: dict[str, str]) -> list[Json]:
        with self._store.read() as connection:
            assets = stored_assets(connection, self._config)
        found: list[Json] = []
        for file, content in files.items():
            rows = read_rows(file, content, self._report)
            try:
                found += manual.relationships_of(file, rows, assets, self._report)
            except UserError as error:
                self._report(error.problems[0])
        self._imported.rows = sum(not each.get("from_junction") for each in found)
        return found

    def _add_manual_jobs(self, relationships: list[Json]) -> None:
        memory = StoredMemory(self._store)
        changed = list(manual.changed_jobs(relationships, memory))
        now = datetime.now(UTC)
        for start in range(0, len(changed), _BATCH_EVENTS):
            self._progress("Adding rows", start, len(changed))
            jobs = changed[start : start + _BATCH_EVENTS]
            self._intake.add(event for job in jobs for event in manual.run_events(*job, now))
        # Remembering last means that a crash here repeats a run instead of losing it.
        for name, current in changed:
            memory.put(manual.RELATIONSHIPS, name, value=current or None)
        with self._store.write() as connection:
            memory.save(connection)
        self._imported.changed_jobs = len(changed)
