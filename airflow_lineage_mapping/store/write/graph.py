"""Rewrite the edges of the jobs whose current lineage has changed, and of no others."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import bindparam, select
from sqlalchemy.engine import Connection

from airflow_lineage_mapping.batches import batched
from airflow_lineage_mapping.event.gap import Coverage
from airflow_lineage_mapping.store.db import tables
from airflow_lineage_mapping.store.db.documents import Standing
from airflow_lineage_mapping.store.db.statements import Row, among, fetch, insert_missing, unindexed
from airflow_lineage_mapping.store.db.tables import jobs, runs
from airflow_lineage_mapping.store.db.types import key_of, microseconds, time_of
from airflow_lineage_mapping.store.write import edge_history, edge_rows, layers, plans
from airflow_lineage_mapping.store.write.assets import graph_keys
from airflow_lineage_mapping.store.write.current import FAILURES, News
from airflow_lineage_mapping.store.write.edge_rows import Keys, Rows
from airflow_lineage_mapping.store.write.layers import Layer, Part, Series
from airflow_lineage_mapping.store.write.plans import Lineages, Plan

# With more map indexes than this, those that end only add edges until their DAG run ends.
_FEW_INDEXES = 20
_AT_ONCE = 200
#: The lineage_key of a job whose rows do not follow from its reports alone.
_NOT_FROM_REPORTS = 0
_KEPT = ("lineage_key", "succeeded_at", "coverage", "hides_tables", "gaps_at", "standing")
_JOBS = select(jobs.c.key, jobs.c.retired, *(jobs.c[name] for name in _KEPT))


@dataclass
class _Draft:
    plan: Plan
    parts: list[Part]
    attempted: list[Part]
    #: What the fresh runs had, each with the last time that one of them had it.
    passed: list[tuple[Part, datetime]]


def refresh(connection: Connection, news: Mapping[int, News]) -> None:
    if not news:
        return
    found = fetch(connection, _JOBS.where(among(jobs.c.key, news)))
    for job in found:
        job["standing"] = job["standing"] or Standing()
    whole = [job for job in found if not _extend(connection, job, news[job["key"]])]
    _carry_out(connection, plans.make_plans(connection, whole, news))
    if found:
        connection.execute(
            jobs.update().where(jobs.c.key == bindparam("job")),
            [{"job": job["key"], **{name: job[name] for name in _KEPT}} for job in found],
        )


def remake(connection: Connection, job_keys: Iterable[int]) -> None:
    """Make these jobs' edges anew, since what they touch has changed."""
    for chunk in batched(list(job_keys), _AT_ONCE):
        refresh(connection, {key: News(only_adds=False, outdated=True) for key in chunk})


def rebuild(connection: Connection) -> None:
    """Make the edges of each job that a migration has left without its standing."""
    unbuilt = connection.scalars(select(jobs.c.key).where(jobs.c.standing.is_(None))).all()
    for chunk in batched(unbuilt, _AT_ONCE):
        news = {key: News(only_adds=False, revised=True, outdated=True) for key in chunk}
        failed = among(runs.c.job_key, chunk), among(unindexed(runs.c.status), FAILURES)
        for run in fetch(connection, plans.RUNS.where(*failed)):
            news[run["job_key"]].add(run, is_fresh=False)
        refresh(connection, news)


def _extend(connection: Connection, job: Row, news: News) -> bool:
    """Add a few map indexes to many, at the cost of the few. False if that will not do."""
    standing = job["standing"]
    same = all(run["generation"] == standing.generation for run in news.runs.values())
    if not news.only_adds or not (same and standing.members > _FEW_INDEXES):
        return False
    series = plans.RunSeries(connection, news.runs)
    ended = (run for run in news.runs.values() if run["succeeded_at"])
    added = layers.in_layers(ended, series.__getitem__)
    attempt = plans.attempt_among(news.runs.values(), series, None)
    every = [*added, *([attempt] if attempt else [])]
    lineage = Lineages(connection, (one for layer in every for one in layer.distinct()))
    parts = [part for layer in added for part in _parts(layer, lineage)]
    attempted = _parts(attempt, lineage)
    if parts or attempted:
        key, drops = _look_up(connection, [*parts, *attempted])
        edge_rows.extend(connection, job["key"], _rows(job["key"], parts, attempted, key, drops))
        job["lineage_key"] = _NOT_FROM_REPORTS
        coverages = (job["coverage"], *(part.coverage for part in (*parts, *attempted)))
        _set_coverage(job, layers.joined_coverage(coverages), every[0].at)
    standing.runs += [id_ for layer in every for id_ in layer.series]
    job["succeeded_at"] = max([job["succeeded_at"], *(layer.at for layer in added)])
    return True


def _carry_out(connection: Connection, made: Sequence[Plan]) -> None:
    reworded: list[tuple[Plan, Series]] = []
    unsure: list[Plan] = []
    for plan in made:
        if _is_unchanged(plan):
            continue
        if plan.latest and _is_only_reworded(plan):
            reworded.append((plan, plan.latest.distinct()[0]))
        else:
            unsure.append(plan)
    wanted = [one for plan in unsure for one in plan.every_series()]
    lineage = Lineages(connection, [*wanted, *(series for _, series in reworded)])
    _reword(connection, reworded, lineage)
    drafts = [draft for plan in unsure if (draft := _draft(plan, lineage))]
    if drafts:
        _rewrite(connection, drafts)
    for plan in made:
        plan.job.update(standing=plan.standing, succeeded_at=plan.latest and plan.latest.at)


def _lineage_key(plan: Plan, carried: Sequence[Part] = ()) -> int | None:
    own = [layer.distinct() if layer else [] for layer in (plan.latest, plan.attempt)]
    return _key_of_series(own, [(part.series, microseconds(part.at)) for part in carried])


def _key_of_series(own: list[list[Series]], earlier: list[tuple[Series, int]]) -> int | None:
    return key_of(own, earlier) if any(own) or earlier else None


def _is_unchanged(plan: Plan) -> bool:
    """Whether that is sure without reading a report, as it is for most runs."""
    latest = set(plan.latest.distinct() if plan.latest else ())
    only_repeats = all(latest.issuperset(layer.distinct()) for layer in plan.fresh)
    same = _lineage_key(plan) == plan.job["lineage_key"]
    return same and only_repeats and not plan.earlier and not plan.news.outdated


def _is_only_reworded(plan: Plan) -> bool:
    """Whether later runs gave the stored edges again with other descriptions, such as dates."""
    job = plan.job
    return (
        not (plan.earlier or plan.attempt or plan.news.outdated)
        and any(_key_of_series([[one], []], []) == job["lineage_key"] for one in plan.alike)
        and all(
            plan.alike.issuperset(layer.distinct()) and layer.at >= job["succeeded_at"]
            for layer in plan.fresh
        )
    )


def _reword(connection: Connection, plans: list[tuple[Plan, Series]], lineage: Lineages) -> None:
    edges = {}
    for plan, series in plans:
        assert plan.latest
        edges[plan.job["key"]] = lineage(series).edges.columns
        plan.job["lineage_key"] = _lineage_key(plan)
        _set_coverage(plan.job, plan.job["coverage"], plan.latest.at)
    edge_rows.reword(connection, edges)


def _parts(layer: Layer | None, lineage: Lineages) -> list[Part]:
    return [layers.whole(one, lineage(one), layer.at) for one in layer.distinct()] if layer else []


def _draft(plan: Plan, lineage: Lineages) -> _Draft | None:
    carried: list[Part] = []
    if plan.latest and plan.earlier:
        carried, run_ids = layers.still_counting(plan.latest, plan.earlier, lineage)
        plan.standing.runs += run_ids
    times: dict[Series, list[datetime]] = defaultdict(list)
    for layer in plan.fresh:
        for one in layer.distinct():
            times[one].append(layer.at)
    counting = {*(plan.latest.distinct() if plan.latest else ()), *(p.series for p in carried)}
    key = _lineage_key(plan, carried)
    if key == plan.job["lineage_key"] and times.keys() <= counting and not plan.news.outdated:
        return None
    plan.job["was_empty"], plan.job["lineage_key"] = plan.job["lineage_key"] is None, key
    parts = [*_parts(plan.latest, lineage), *carried]
    # The latest success is among the parts already.
    passed = [
        (layers.whole(one, lineage(one), min(at)), max(at))
        for one, at in times.items()
        if not (plan.latest and one in counting and at == [plan.latest.at])
    ]
    return _Draft(plan, parts, _parts(plan.attempt, lineage), passed)


def _rewrite(connection: Connection, drafts: Collection[_Draft]) -> None:
    every = [p for d in drafts for p in (*d.parts, *d.attempted, *(part for part, _ in d.passed))]
    key, drops = _look_up(connection, every)
    filled = [draft.plan.job["key"] for draft in drafts if not draft.plan.job["was_empty"]]
    stored = edge_rows.load(connection, filled)
    changes, past = [], []
    for draft in drafts:
        job, counted = draft.plan.job, [*draft.parts, *draft.attempted]
        after = _rows(job["key"], draft.parts, draft.attempted, key, drops)
        if draft.passed or not job["was_empty"]:
            past += _history(draft, stored[job["key"]], after, key, drops)
        changes.append((stored[job["key"]], after))
        at = max((part.at for part in counted), default=None)
        _set_coverage(job, layers.joined_coverage(part.coverage for part in counted), at)
    edge_rows.replace(connection, changes)
    insert_missing(connection, tables.past_edges, past)


def _look_up(connection: Connection, parts: Iterable[Part]) -> tuple[Keys, dict[int, Row]]:
    """The key of each dataset, and by node what has been dropped of them."""
    key = graph_keys(connection, {id_ for part in parts for id_ in (*part.inputs, *part.outputs)})
    query = select(tables.drops).where(among(tables.drops.c.dataset_key, set(key.values())))
    return key, {drop["node"]: drop for drop in fetch(connection, query)}


def _rows(
    job: int, parts: Iterable[Part], attempted: Iterable[Part], key: Keys, drops: Collection[int]
) -> Rows:
    rows = edge_rows.no_rows()
    for part in parts:
        edge_rows.add_part(rows, job, part, key)
    for part in attempted:
        edge_rows.add_attempt(rows, job, part, key)
    if drops:
        edge_rows.leave_out(rows, drops)
    return rows


def _history(
    draft: _Draft, before: Rows, after: Rows, key: Keys, drops: dict[int, Row]
) -> list[Row]:
    """Carry first times over to the new rows, and give the edges that leave."""
    plan, job = draft.plan, draft.plan.job
    known = edge_history.with_last_times(before, job["succeeded_at"])
    writes: dict[int, list[datetime]] = defaultdict(list)
    for part, last in draft.passed:
        rows = _rows(job["key"], [part], (), key, drops)
        edge_history.absorb(known, edge_history.with_last_times(rows, last))
    for part, last in (*draft.passed, *((part, part.at) for part in draft.parts)):
        for id_ in part.outputs:
            writes[key[id_]] += [part.at, last]
    edge_history.keep_first_times(after, known)
    if plan.news.revised:
        return []
    if job["retired"] or not plan.latest:
        since = plan.standing.since
        otherwise = (time_of(since) if since else datetime.now(UTC)), edge_history.RETIRED
    else:
        otherwise = plan.latest.at, edge_history.AGED
    return list(edge_history.past_rows(known, after, edge_history.Causes(writes, drops, otherwise)))


def _set_coverage(job: Row, coverage: Coverage | None, at: datetime | None) -> None:
    gaps = coverage.gaps if coverage else ()
    hides_tables = any(gap.hides_tables for gap in gaps)
    job.update(coverage=coverage, hides_tables=hides_tables, gaps_at=at if gaps else None)
