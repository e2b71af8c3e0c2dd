"""What an event says of the SQL that could not be traced."""

from airflow_lineage_mapping.event.access import job_facet
from tests.enrich.support import (
    COPY,
    EDGE,
    ORDERS,
    TOTALS,
    UNREADABLE,
    Stage,
    body,
    edges,
    errors,
    last,
    live,
    table,
    task,
)


def test_a_partly_read_script_keeps_no_edge_of_the_parsers():
    archive = table("dw.public.archive", net="dw.public.orders.net")
    made = last(task(f"{COPY};\n{UNREADABLE}", inputs=[ORDERS], outputs=[archive, TOTALS]))
    assert edges(made) == {EDGE}
    report = body(made, "extractionError")
    assert (report["totalTasks"], report["failedTasks"]) == (2, 1)
    (error,) = report["errors"]
    assert (error["task"], error["taskNumber"]) == (UNREADABLE, 1)
    assert error["errorMessage"].startswith("line 2: ")


def test_the_parsers_complaint_goes_once_the_sql_is_understood():
    theirs = [{"errorMessage": "Expected", "task": COPY}, {"errorMessage": "No permission"}]
    stated = {"extractionError": {"totalTasks": 2, "failedTasks": 2, "errors": theirs}}
    assert errors(last(live(COPY, run_facets=stated))) == ["No permission"]


def test_errors_are_bounded():
    assert len(errors(last(live(";".join([UNREADABLE] * 300))))) <= 51


def test_without_a_namespace_the_gap_is_reported_whatever_other_events_showed():
    made = last(task(COPY, run=1, inputs=[ORDERS], outputs=[TOTALS]), task(COPY))
    assert (made["inputs"], made["outputs"]) == ([], [])
    assert errors(made) == [
        "The event does not say which database server holds orders, totals. "
        'Give this job a "namespace" under "sql_defaults".'
    ]


def test_a_job_event_gets_lineage_and_holds_its_own_errors(spec):
    event = task(f"{COPY}; {UNREADABLE}", inputs=[ORDERS], outputs=[TOTALS])
    del event["run"], event["eventType"]
    made = last(event)
    assert edges(made) == {EDGE}
    assert len(job_facet(made, "lineageMapping_enrichment")["errors"]) == 1
    spec.check(made)


def test_an_event_that_crashed_the_relay_goes_on_unanalysed():
    event = task(COPY, inputs=[ORDERS], outputs=[TOTALS])
    made = Stage().one(event, analyse_sql=False)
    assert made["outputs"] == event["outputs"]
    assert "not analysed" in errors(made)[0]
    assert body(made, "lineageMapping_task")["taskId"] == "load"
