"""What a task's process adds to the task's events."""

from types import SimpleNamespace

import pytest

from airflow_lineage_mapping.event.access import encode, run_facet
from airflow_lineage_mapping.event.facets import CONTEXT
from airflow_lineage_mapping.provider.context import live
from tests.observe.support import observe
from tests.support.events import run_event


def test_a_file_name_that_is_not_utf8_costs_the_task_no_lineage(tmp_path, monkeypatch):
    monkeypatch.setattr(live, "describe_task", lambda _: {"tryNumber": 1, "dagRunId": "r"})
    attempt = live._Attempt(SimpleNamespace(dag_id="d", task_id="t"), None)
    attempt.observation = observe((tmp_path / "caf\udce9.csv").write_text, "a")
    monkeypatch.setattr(live, "_attempt", attempt)
    event = run_event(run_facets={"airflow": {"taskInstance": {"try_number": 1}}})
    event["job"]["name"], event["eventType"] = "d.t", "COMPLETE"
    live.add_context(event)
    assert b"/caf?.csv" in encode(run_facet(event, CONTEXT))


@pytest.mark.parametrize(
    ("name", "number"), [("query.2", 2), ("hll_query.2", 2), ("manual_query.2", None)]
)
def test_a_hooks_query_is_found_by_its_number_under_each_providers_name(monkeypatch, name, number):
    monkeypatch.setattr(live, "describe_task", lambda _: {})
    sql = SimpleNamespace(of_query=lambda _, number: {"number": number})
    attempt = live._Attempt(SimpleNamespace(dag_id="d", task_id="t"), sql)
    event = run_event(f"d.t.{name}", job_facets={"jobType": {"jobType": "QUERY"}})
    assert attempt.context(event).get("number") == number
