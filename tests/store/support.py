"""A store to put events in and ask questions of, and short ways to write those events."""

from datetime import UTC, datetime, timedelta
from hashlib import sha256

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from airflow_lineage_mapping.config import load_config
from airflow_lineage_mapping.event.access import encode, parse_time
from airflow_lineage_mapping.pipeline.enrich.sql.learning import learn_schemas
from airflow_lineage_mapping.queries.routes import Reader
from airflow_lineage_mapping.settings import Settings
from airflow_lineage_mapping.store import Store
from airflow_lineage_mapping.store.db import migrate
from airflow_lineage_mapping.store.read import listings
from airflow_lineage_mapping.store.read.viewer import EVERYONE
from airflow_lineage_mapping.store.write.event_log import Arrival, add_events
from airflow_lineage_mapping.store.write.stored_state import StoredMemory
from tests.support.events import WAREHOUSE, dataset, run_event

NOON = datetime(2027, 1, 2, 12, tzinfo=UTC)


def config_for(folder, url=None, **more):
    return load_config(Settings(inline={"state_dir": str(folder), "store_url": url, **more}))


class Lab:
    def __init__(self, folder, url=None, **config):
        self.folder, self.url = folder, url
        self.config = config_for(folder, url, **config)
        self.store = Store.open(self.config)
        self.ask = self.seen_by(EVERYONE)

    def seen_by(self, viewer):
        return Reader(self.store, self.config, viewer)

    def add(self, *events):
        bodies = [encode(event) for event in events]
        arrivals = [
            Arrival(sha256(b).hexdigest(), b, e) for b, e in zip(bodies, events, strict=True)
        ]
        memory = StoredMemory(self.store)
        for event in events:
            learn_schemas(event, memory.definitions, parse_time(event["eventTime"]).timestamp())
        with self.store.write() as connection:
            ids = add_events(connection, arrivals)
            memory.save(connection)
            return ids

    def add_singly(self, events):
        for event in events:
            self.add(event)

    def empty(self):
        with self.store.write() as connection:
            for table in migrate.all_tables().tables.values():
                is_head = table.name == "lineage_head"
                connection.execute(
                    table.update().values(last_event_id=0) if is_head else table.delete()
                )

    def tables(self):
        """Each table edge, as ``a>b``."""
        with self.store.read() as connection:
            found = listings.all_table_edges(connection)
            return {f"{edge['source_name']}>{edge['target_name']}" for edge in found}

    def columns(self):
        """Each column edge, as ``a.x>b.y``."""
        form = "{source_name}.{source_column}>{target_name}.{target_column}"
        with self.store.read() as connection:
            return {form.format(**edge) for edge in listings.all_column_edges(connection)}

    def statuses(self):
        return sorted((run["name"], run["status"]) for run in self.ask.runs(nested=True)["runs"])


def differences_from_the_code(connection):
    options = {
        "version_table": migrate.VERSION_TABLE,
        "compare_type": False,
        "include_name": lambda name, *_: name != "sqlite_sequence",
    }
    context = MigrationContext.configure(connection, opts=options)
    return compare_metadata(context, migrate.all_tables())


def at(minute):
    return (NOON + timedelta(minutes=minute)).isoformat()


def source(text, how="DIRECT", description=None):
    table, _, column = text.rpartition(".")
    subtype = "IDENTITY" if how == "DIRECT" else "FILTER"
    step = {
        "type": how,
        "subtype": subtype,
        **({"description": description} if description else {}),
    }
    return {"namespace": WAREHOUSE, "name": table, "field": column, "transformations": [step]}


def made(table, where=(), **columns):
    """An output: ``made("b", y="a.x", where=["a.day"])``."""
    fields = {
        column: {"inputFields": [source(one, description=f"f({one})") for one in text.split()]}
        for column, text in columns.items()
    }
    whole = [source(text, "INDIRECT") for text in where]
    return dataset(table, columnLineage={"fields": fields, "dataset": whole})


def event(job, kind, minute, flow="", *, run=None, parent=None, job_type=None, **more):
    """``flow`` is the inputs and outputs, as in ``a b>c``."""
    reads, _, writes = flow.partition(">")
    run_facets, job_facets = more.pop("run_facets", {}), more.pop("job_facets", {})
    if parent:
        parent_job = {"namespace": "airflow", "name": parent["job"]["name"]}
        run_facets["parent"] = {"run": {"runId": parent["run"]["runId"]}, "job": parent_job}
    if job_type:
        integration = "AIRFLOW" if job_type in ("DAG", "TASK", "QUERY") else "SPARK"
        processing = "STREAMING" if job_type == "STREAM" else "BATCH"
        body = {"jobType": job_type, "integration": integration, "processingType": processing}
        job_facets["jobType"] = body
    return run_event(
        job,
        kind,
        run=(job, run),
        time=at(minute),
        inputs=[*map(dataset, reads.split()), *more.pop("inputs", ())],
        outputs=[*map(dataset, writes.split()), *more.pop("outputs", ())],
        run_facets=run_facets,
        job_facets=job_facets,
        **more,
    )


def dag(kind, minute, *, day=1, name="shop", parent=None, **states):
    run_facets = {"lineageMapping_task": {"dagId": name, "dagRunId": f"day{day}"}}
    if states:
        run_facets["airflowState"] = {"tasksState": states}
    return event(name, kind, minute, run=day, job_type="DAG", parent=parent, run_facets=run_facets)


def task(kind, minute, flow="", *, day=1, name="load", of="shop", index=None, attempt=1, **more):
    place = {"dagId": of, "dagRunId": f"day{day}", "taskId": name, "tryNumber": attempt}
    if index is not None:
        place["mapIndex"] = index
    run_facets = {"lineageMapping_task": place, **more.pop("run_facets", {})}
    return event(
        f"{of}.{name}",
        kind,
        minute,
        flow,
        run=(day, index, attempt),
        parent=dag("START", 0, day=day, name=of),
        job_type="TASK",
        run_facets=run_facets,
        **more,
    )


def files(count):
    inputs, outputs = (
        [dataset(f"{b}/{n}", f"s3://{b}") for n in range(count)] for b in ("in", "out")
    )
    return event("copy", "COMPLETE", 0, inputs=inputs, outputs=outputs)


def without_run(run_event):
    return {key: value for key, value in run_event.items() if key not in ("run", "eventType")}


def id_of(run_event):
    return run_event["run"]["runId"]
