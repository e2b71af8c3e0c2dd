"""Events in the form that Airflow emits, each kind stretched in one direction."""

from datetime import UTC, datetime, timedelta
from itertools import count

from tests.support.events import WAREHOUSE, dataset, run_event, run_uuid

DAG = "wide"
# Every input writes this dataset, with a column c0, so that one set of commands fits them all.
TARGET = "dw.mart.final"

_COLUMNS = [f"c{number}" for number in range(8)]
_CONNECTION = {"dialect": "postgres", "namespace": WAREHOUSE, "database": "dw", "schema": "mart"}
_ticks = count()


def _event(job, job_type, kind, parent=None, run_facets=None, sql=None, job_facets=None, **sides):
    run_facets, job_facets = dict(run_facets or {}), dict(job_facets or {})
    job_facets["jobType"] = {
        "processingType": "BATCH",
        "integration": "AIRFLOW",
        "jobType": job_type,
    }
    if parent:
        reference = {"namespace": "airflow", "name": parent}
        run_facets["parent"] = {"run": {"runId": run_uuid(parent)}, "job": reference}
    if sql:
        job_facets["sql"] = {"query": sql}
    time = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=next(_ticks))
    return run_event(
        job, kind, time=time.isoformat(), run_facets=run_facets, job_facets=job_facets, **sides
    )


def _context(task, upstream=()):
    facts = {"dagId": DAG, "dagRunId": "run", "taskId": task, "tryNumber": 1, "groups": []}
    task = facts | {"upstream": list(upstream), "downstream": []}
    return {"lineageMapping_context": {"task": task, "sql": _CONNECTION}}


def _task(task, sql=None, upstream=(), between=(), **sides):
    def event(kind):
        return _event(f"{DAG}.{task}", "TASK", kind, DAG, _context(task, upstream), sql, **sides)

    return [event("START"), *between, event("COMPLETE")]


def _dag(downstream, make_tasks):
    tasks = {
        task: {"emits_ol_events": True, "downstream_task_ids": after}
        for task, after in downstream.items()
    }
    run = {"airflowDagRun": {"dag": {"dag_id": DAG}, "dagRun": {"run_id": "run"}}}
    state = {"dagRunState": "success", "tasksState": dict.fromkeys(tasks, "success")}
    shape = {"airflow": {"tasks": tasks, "taskGroups": {}}}
    return [
        _event(DAG, "DAG", "START", run_facets=run, job_facets=shape),
        *make_tasks(),
        _event(DAG, "DAG", "COMPLETE", run_facets=run | {"airflowState": state}),
    ]


def _load(task, target, sources, columns=_COLUMNS, upstream=()):
    """A task that adds up each column of its sources."""
    sums = (" + ".join(f"s{n}.{column}" for n in range(len(sources))) for column in columns)
    joins = (f"JOIN {name} s{n} ON s{n}.c0 = s0.c0" for n, name in enumerate(sources) if n)
    sql = f"INSERT INTO {target} SELECT {', '.join(sums)} FROM {sources[0]} s0 {' '.join(joins)}"
    inputs = [dataset(name, columns=columns) for name in sources]
    return _task(task, sql, upstream, inputs=inputs, outputs=[dataset(target, columns=columns)])


def many_tasks(tasks):
    """A binary tree of loads, so that all of it is upstream of the last."""

    def table(number):
        return f"dw.mart.t{number}" if number > 1 else TARGET

    def loads():
        for number in range(tasks, 0, -1):
            below = (2 * number, 2 * number + 1)
            upstream = [f"t{other}" for other in below if other <= tasks]
            yield from _load(f"t{number}", table(number), [*map(table, below)], upstream=upstream)

    return _dag({f"t{n}": [f"t{n // 2}"] * (n > 1) for n in range(1, tasks + 1)}, loads)


def many_columns(columns):
    names = [f"c{number}" for number in range(columns)]
    return _dag({"t1": []}, lambda: _load("t1", TARGET, ["dw.raw.a", "dw.raw.b"], names))


def large_event(kilobytes):
    """As Spark reports a wide union: each of 100 columns comes from every source."""
    columns = [f"c{number}" for number in range(100)]
    sources = [f"dw.raw.part_{number}" for number in range(kilobytes * 10 // 148)]
    step = [{"type": "DIRECT", "subtype": "IDENTITY"}]
    fields = {
        column: {
            "inputFields": [
                {"namespace": WAREHOUSE, "name": name, "field": column, "transformations": step}
                for name in sources
            ]
        }
        for column in columns
    }
    sides = {
        "inputs": [dataset(name, columns=columns) for name in sources],
        "outputs": [dataset(TARGET, columns=columns, columnLineage={"fields": fields})],
    }
    return _dag({"t1": []}, lambda: _task("t1", **sides)[1:])


def many_hook_queries(queries):
    def hook_queries():
        for number in range(1, queries + 1):
            names = ", ".join(_COLUMNS)
            sql = f"INSERT INTO {TARGET} ({names}) SELECT {names} FROM dw.raw.s{number}"
            for kind in ("START", "COMPLETE"):
                job = f"{DAG}.t1.query.{number}"
                yield _event(job, "QUERY", kind, f"{DAG}.t1", _context("t1"), sql)

    return _dag({"t1": []}, lambda: _task("t1", between=hook_queries()))


# Each input at its full size.
INPUTS = {
    "2,000 tasks": (many_tasks, 2000),
    "1,000 columns": (many_columns, 1000),
    "5 MB event": (large_event, 5000),
    "200 hook queries": (many_hook_queries, 200),
}
