"""An in-house tool copies a file from S3 to MongoDB, and reports it in its own words.

No catalog knows what the namespace `custom_etl_tool` is. The rules in lineage.yaml, beside this
file, give the job and both datasets a technology, a data source and a path. Try

    lineage-mapping explain s3://mybigbucket.com sales/2027/orders.csv

The task only plays the tool: it connects to nothing.
"""

from datetime import UTC, datetime

from airflow.providers.openlineage.plugins import macros
from airflow.providers.openlineage.plugins.adapter import OpenLineageAdapter
from openlineage.client.event_v2 import InputDataset, Job, OutputDataset, Run, RunEvent, RunState
from openlineage.client.facet_v2 import column_lineage_dataset as columns
from openlineage.client.facet_v2 import parent_run
from openlineage.client.uuid import generate_new_uuid

try:
    from airflow.sdk import DAG, task
except ImportError:  # Airflow 2
    from airflow import DAG
    from airflow.decorators import task

COPIED = {"customer": "customer_id", "total": "amount"}


@task
def run_tool(ti=None):
    source = InputDataset("s3://mybigbucket.com", "sales/2027/orders.csv")
    fields = {
        target: columns.Fields([columns.InputField(source.namespace, source.name, field)])
        for target, field in COPIED.items()
    }
    # The tool knows the server by its address. A data source gives it its usual name.
    target = OutputDataset(
        "mongodb://10.0.0.7:27017",
        "customerdb.sales_summary",
        facets={"columnLineage": columns.ColumnLineageDatasetFacet(fields)},
    )
    this_task = parent_run.ParentRunFacet(
        run=parent_run.Run(macros.lineage_run_id(ti)),
        job=parent_run.Job(macros.lineage_job_namespace(), macros.lineage_job_name(ti)),
    )
    run = Run(str(generate_new_uuid()), facets={"parent": this_task})
    job = Job("custom_etl_tool", "sales/nightly/summarise_orders")
    for state in (RunState.START, RunState.COMPLETE):
        now = datetime.now(UTC).isoformat()
        OpenLineageAdapter().emit(
            RunEvent(
                eventType=state, eventTime=now, run=run, job=job, inputs=[source], outputs=[target]
            )
        )


with DAG(
    "s3_to_mongodb",
    description="Runs the in-house ETL tool",
    schedule=None,
    tags=["lineage-example", "mapping"],
    default_args={"owner": "analytics"},
):
    run_tool()
