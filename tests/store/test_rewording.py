"""Seeded histories, stored once with the shortcut for new descriptions and once without it."""

import random
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import select

from airflow_lineage_mapping.event.access import parse_time
from airflow_lineage_mapping.store.db import tables
from airflow_lineage_mapping.store.db.statements import fetch
from airflow_lineage_mapping.store.write import edge_rows, expiry, graph
from airflow_lineage_mapping.store.write.event_log import replace_events
from airflow_lineage_mapping.store.write.forgetting import retire
from tests.store.support import dag, event, source, task
from tests.support.events import WAREHOUSE, dataset

#: The table that is written, and the columns that are read.
SCRIPTS = ["b a.x a.day", "b a.x a.hour", "c a.x a.day", "b a.x path.x a.x"]
# An event from the future counts from when it arrives, which differs between two passes.
LONG_AGO = -2_000_000
DROP = {"lifecycleStateChange": "DROP"}
PATH = {"identifiers": [{"namespace": WAREHOUSE, "name": "path", "type": "LOCATION"}]}
GAP = {"totalTasks": 1, "failedTasks": 1, "errors": [{"errorMessage": "too odd"}]}


def written(script, wording):
    table, *columns = script.split()
    read = [source(one, description=f"{n} > {wording}") for n, one in enumerate(columns)]
    return dataset(table, columnLineage={"fields": {"y": {"inputFields": read}}})


def one_try(rng, trouble, day, minute, script, **place):
    if rng.random() < trouble:
        script = rng.choice(SCRIPTS)
    wording = rng.choice([day, day, minute, 0])
    facets = {"extractionError": GAP} if script == SCRIPTS[-1] else {}

    def said(kind, later):
        more = {"outputs": [written(script, wording)], "run_facets": dict(facets)}
        return task(kind, minute + later, "a>", day=day, **place, **more)

    is_well = rng.random() > trouble
    ends = ["COMPLETE"] if is_well else rng.choice([["FAIL"], ["COMPLETE", "FAIL"], []])
    events = [said(kind, later) for later, kind in enumerate(["START", *ends])]
    if rng.random() < trouble:
        query = {"job_type": "QUERY", "parent": events[0], "outputs": [written(script, minute)]}
        events.append(event("shop.load.query.1", "COMPLETE", minute + 1, run=minute, **query))
    return events


def history(rng):
    script, indexes = rng.choice(SCRIPTS), rng.choice([[None], [None], [0], [0, 1]])
    minute, trouble = LONG_AGO, rng.choice([0.03, 0.1, 0.25])
    for day in range(1, 11):
        minute += rng.choice([1440, 1440, 1440, 30_000])
        yield dag("START", minute, day=day)
        for index in indexes:
            for attempt in range(1, 2 + (rng.random() < trouble)):
                minute += 5
                yield from one_try(rng, trouble, day, minute, script, index=index, attempt=attempt)
        state = "skipped" if rng.random() < trouble else "success"
        yield dag("COMPLETE", minute + 5, day=day, load=state)
        if rng.random() < 2 * trouble:
            dropped = dataset(rng.choice("ab"), lifecycleStateChange=DROP)
            other = rng.choice([dropped, dataset("a", symlinks=PATH)])
            yield event("admin", "COMPLETE", minute + 6, run=day, outputs=[other])


def forget(lab, ids, events):
    with lab.store.write() as connection:
        everything = connection.scalars(select(tables.jobs.c.key)).all()
        at = parse_time(events[-1]["eventTime"])
        graph.remake(connection, retire(connection, everything, at))


def trace_again(lab, ids, events):
    output = {"outputs": [written(SCRIPTS[0], "again")]}
    with lab.store.write() as connection:
        replace_events(connection, {ids[-1]: events[-1] | output})


def expire(lab, ids, events):
    expiry._remove_oldest(lab.store, before=datetime.now(UTC) + timedelta(days=1))


def lose_outlines(lab, ids, events):
    with lab.store.write() as connection:
        connection.execute(tables.run_reports.update().values(outline=None))


def graph_of(lab):
    job = tables.jobs.c
    jobs = select(job.key, job.succeeded_at, job.coverage, job.hides_tables, job.gaps_at)
    with lab.store.read() as connection:
        queries = (jobs, *map(select, (*edge_rows.TABLES, tables.past_edges)))
        return {repr(row) for query in queries for row in fetch(connection, query)}


def graphs(lab, seed):
    """After each batch of a history whose events are somewhat out of order."""
    lab.empty()
    rng = random.Random(seed)
    events, disorder = list(history(rng)), rng.choice([0, 0, 3, 10, 30])
    late = sorted(range(len(events)), key=lambda n: n + rng.random() * disorder)
    while late:
        batch = [events[late.pop(0)] for _ in late[: rng.choice([1, 2, 4, 12])]]
        ids = lab.add(*batch)
        if rng.random() < 0.1:
            rng.choice([forget, trace_again, expire, lose_outlines])(lab, ids, batch)
        yield graph_of(lab)


@pytest.mark.extended
@pytest.mark.parametrize("seed", range(10))
def test_new_descriptions_give_the_graph_that_a_rewrite_would(lab, monkeypatch, seed):
    quick = list(graphs(lab, seed))
    monkeypatch.setattr(graph, "_is_only_reworded", lambda _: False)
    for one, other in zip(quick, graphs(lab, seed), strict=True):
        assert not sorted(one ^ other)
