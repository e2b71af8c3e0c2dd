"""Store events, and keep runs and the graph in step with them.

A batch costs a fixed number of statements, whatever its size. Ids rise in the order of commits
and are never used twice, so a reader that continues after an id skips and repeats nothing.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta

from sqlalchemy import Table, bindparam, select
from sqlalchemy.engine import Connection

from airflow_lineage_mapping.event.access import (
    TERMINAL_TYPES,
    Event,
    decode,
    encode,
    identity,
    is_terminal,
    parent_run_id,
)
from airflow_lineage_mapping.store.db import tables
from airflow_lineage_mapping.store.db.bodies import event_bodies, pack, raw_bodies
from airflow_lineage_mapping.store.db.statements import Row, among, delete_among, insert, upsert
from airflow_lineage_mapping.store.write import assets, dag_tasks, drops, graph, kept
from airflow_lineage_mapping.store.write.forgetting import retire
from airflow_lineage_mapping.store.write.parsed_event import ParsedEvent, parse_event
from airflow_lineage_mapping.store.write.reports import report_of
from airflow_lineage_mapping.store.write.run_batch import (
    APART,
    UPGRADED_GAPS,
    RunBatch,
    rank_of,
    round_at,
)

_DROPPED: Row = {
    "dropped": True,
    **dict.fromkeys(("time", "type", "run_id", "job_key", "job_name", "dag_id", "task_id")),
}


class Arrival:
    """An event on its way into the store.

    Make it right after the event is processed. Encoding takes several times as long once other
    events have pushed it out of the CPU's cache.
    """

    def __init__(self, digest: str, raw: bytes, event: Event | None) -> None:
        self.digest = digest
        #: None if the pipeline dropped it. It is then kept for replay, but not listed.
        self.event = event
        self.body = _pack(event, raw)
        self.report = report_of(event) if event else None


def known_digests(connection: Connection, digests: Iterable[str]) -> set[str]:
    digest = tables.events.c.digest
    return set(connection.scalars(select(digest).where(among(digest, digests))))


def take_turn(connection: Connection, new_events: int = 0) -> range:
    """Keep other writers of history and the graph out until the commit. Gives new events' ids."""
    last = tables.head.c.last_event_id
    connection.execute(tables.head.update().values(last_event_id=last + new_events))
    end = connection.execute(select(last)).scalar_one() + 1
    return range(end - new_events, end)


def add_events(connection: Connection, arrivals: Sequence[Arrival]) -> list[int]:
    """Store events that are not stored yet, and give their ids in the same order."""
    if not arrivals:
        return []
    by_id = dict(zip(take_turn(connection, len(arrivals)), arrivals, strict=True))
    now = datetime.now(UTC)
    # A microsecond apart, so that events from the future keep their order.
    parsed_events = [
        parse_event(id_, arrival.event, now + timedelta(microseconds=number), arrival.report)
        for number, (id_, arrival) in enumerate(by_id.items())
        if arrival.event
    ]
    described = dict.fromkeys(by_id, _DROPPED) | _derive(connection, parsed_events)
    bodies = [{"id": id_, **arrival.body} for id_, arrival in by_id.items()]
    rows = [
        {"id": id_, "digest": arrival.digest, "received_at": now, "size": len(body["packed"])}
        | described[id_]
        for (id_, arrival), body in zip(by_id.items(), bodies, strict=True)
    ]
    insert(connection, tables.events, rows)
    insert(connection, tables.bodies, bodies)
    return list(by_id)


def replace_events(
    connection: Connection, events: Mapping[int, Event | None], *, whole_runs: bool = False
) -> None:
    """Put newly processed events in place of stored ones. Ids that have expired are passed over.

    With ``whole_runs``, they are all the events of their runs, and replace all that is known of
    those. The first release's reports have other keys, so they cannot be taken back one by one.
    """
    take_turn(connection)
    raw, stored = raw_bodies(connection, events), event_bodies(connection, events)
    changed = {
        id_: event
        for id_ in raw
        if ((event := events[id_]) and encode(event)) != stored.get(id_) or whole_runs
    }
    if not changed:
        return
    log = tables.events.c
    heads = connection.execute(select(tables.events).where(among(log.id, changed))).all()
    received, expired = {h.id: h.received_at for h in heads}, {h.id for h in heads if h.expired}

    def parsed(id_: int, event: Event) -> ParsedEvent:
        return parse_event(id_, event, received[id_], report_of(event))

    former = [parsed(id_, decode(stored[id_])) for id_ in changed if id_ in stored]
    parsed_events = [parsed(id_, event) for id_, event in changed.items() if event]
    former_jobs = _withdraw(connection, former)
    if whole_runs:
        ended = {seen.run_id for seen in former if is_terminal(seen.event)}
        delete_among(connection, tables.run_reports.c.run_id, ended)
    _retire_former_jobs(connection, former, changed)
    described = dict.fromkeys(changed, _DROPPED) | _derive(connection, parsed_events, former_jobs)
    connection.execute(
        tables.events.update().where(log.id == bindparam("event")),
        [
            {"event": id_, **columns, "dropped": columns["dropped"] or id_ in expired}
            for id_, columns in described.items()
        ],
    )
    bodies = [{"id": id_, **_pack(event, raw[id_])} for id_, event in changed.items()]
    upsert(connection, tables.bodies, bodies)
    runs = tables.runs.c
    has_events = select(log.id).where(log.run_id == runs.run_id, ~log.dropped).exists()
    revived = among(runs.job_key, {seen.job_key for seen in parsed_events if seen.id not in stored})
    connection.execute(tables.runs.update().where(revived, has_events).values(listed=True))
    emptied = (among(runs.run_id, {seen.run_id for seen in former}), ~has_events)
    connection.execute(tables.runs.update().where(*emptied).values(listed=False))


def _retire_former_jobs(
    connection: Connection, former: Sequence[ParsedEvent], events: Mapping[int, Event | None]
) -> None:
    """A job that rules now exclude or rename must not fall back on its earlier runs."""
    moved = [
        seen
        for seen in former
        if not (event := events[seen.id])
        or identity(event.get("job") or event["dataset"]) != identity(seen.job)
    ]
    if not moved:
        return
    current = kept.current_run_ids(connection, {seen.job_key for seen in moved})
    left = [seen for seen in moved if seen.run_id in current]
    retire(connection, {seen.job_key for seen in left}, datetime.now(UTC), "rule")
    excluded = among(tables.runs.c.job_key, {seen.job_key for seen in left if not events[seen.id]})
    connection.execute(tables.runs.update().where(excluded).values(listed=False))


def _pack(event: Event | None, raw: bytes) -> Row:
    return pack(encode(event) if event else b"", raw)


def _derive(
    connection: Connection, parsed_events: Sequence[ParsedEvent], revised: Iterable[int] = ()
) -> dict[int, Row]:
    """Update runs, assets and edges. Gives the columns by which each event is found."""
    runs = RunBatch(connection)
    runs.record(parsed_events)
    assets.record_datasets(connection, parsed_events)
    assets.record_jobs(connection, parsed_events, runs.rows, runs.adopted)
    for job in {*revised, *assets.merge_locations(connection, parsed_events)}:
        runs.news[job].revise()
        runs.news[job].outdate()
    for job in dag_tasks.record(connection, parsed_events):
        runs.news[job].outdate()
        runs.news[job].withdrawn = True
    dag_tasks.note_successes(connection, parsed_events, runs.rows)
    graph.refresh(connection, runs.news)
    graph.remake(connection, drops.record(connection, parsed_events, runs.rows))
    named = [
        {"event_id": seen.id, "dataset_key": key}
        for seen in parsed_events
        for key in dict(seen.datasets)
    ]
    insert(connection, tables.event_datasets, named)
    return {seen.id: _describe(seen, runs.rows[seen.run_id]) for seen in parsed_events}


def _describe(seen: ParsedEvent, run: Row) -> Row:
    has_job = "job" in seen.event
    return {
        "dropped": False,
        "time": seen.time,
        "type": seen.type,
        "run_id": seen.run_id if seen.has_run else None,
        "job_key": seen.job_key if has_job else None,
        "job_name": seen.job["name"] if has_job else None,
        "dag_id": run["dag_id"],
        "task_id": run["task_id"],
    }


def _withdraw(connection: Connection, former: Sequence[ParsedEvent]) -> set[int]:
    """Take back what these events said about datasets. Gives the jobs that it concerns."""
    delete_among(connection, tables.event_datasets.c.event_id, (seen.id for seen in former))
    _uncount(connection, tables.jobs, (seen.job_key for seen in former))
    _uncount(connection, tables.datasets, (key for seen in former for key, _ in seen.datasets))
    owners = {id_ for seen in former for id_ in (seen.run_id, parent_run_id(seen.event)) if id_}
    query = select(tables.runs.c.run_id, tables.runs.c.facts)
    known = connection.execute(query.where(among(tables.runs.c.run_id, owners)))
    restarts = {id_: facts.restarts for id_, facts in known}
    held = tables.run_reports.c
    rounds = {
        seen.id: [
            id_ and round_at(id_, restarts.get(id_, ()), seen.micros)
            for id_ in (seen.run_id, parent_run_id(seen.event))
        ]
        for seen in former
    }
    of_rounds = among(held.run_id, {id_ for ids in rounds.values() for id_ in ids if id_})
    ranks: dict[str | None, dict[int, int]] = defaultdict(dict)
    for run, key, rank, _ in connection.execute(select(tables.run_reports).where(of_rounds)):
        ranks[run][key] = rank
    said = [
        {"run": run, "report": key}
        for seen in former
        for run, key in _reports_of(seen, rounds[seen.id], ranks)
    ]
    if said:
        same = held.run_id == bindparam("run"), held.report_key == bindparam("report")
        connection.execute(tables.run_reports.delete().where(*same), said)
    tasks = {task for seen in former if seen.report and (task := rounds[seen.id][1])}
    parents = among(tables.runs.c.run_id, tasks)
    of_parents = connection.scalars(select(tables.runs.c.job_key).where(parents))
    return {*of_parents, *(seen.job_key for seen in former)}


def _reports_of(
    seen: ParsedEvent, owners: Sequence[str | None], ranks: Mapping[str | None, Mapping[int, int]]
) -> Iterator[tuple[str | None, int]]:
    """``owners`` are its run and that run's parent. ``ranks`` has each run's reports, by key."""
    run, task = owners
    if seen.report_key is not None and ranks[task].get(seen.report_key) == APART:
        yield task, seen.report_key
    # An earlier release made another report of the same event, which only its rank gives away.
    is_earlier = seen.report_key not in ranks[run]
    for key, rank in ranks[run].items():
        is_own = key == seen.report_key or (is_earlier and rank == rank_of(seen))
        if is_own or (rank == UPGRADED_GAPS and seen.type in TERMINAL_TYPES):
            yield run, key


def _uncount(connection: Connection, table: Table, keys: Iterable[int]) -> None:
    if rows := [{"asset": key, "fewer": count} for key, count in Counter(keys).items()]:
        update = table.update().where(table.c.key == bindparam("asset"))
        connection.execute(
            update.values(event_count=table.c.event_count - bindparam("fewer")), rows
        )
