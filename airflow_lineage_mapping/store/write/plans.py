"""Work out, for a batch of jobs, which runs each one's lineage now rests on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from operator import itemgetter

from msgspec.structs import replace
from sqlalchemy import select
from sqlalchemy.engine import Connection

from airflow_lineage_mapping.store.db.documents import Standing
from airflow_lineage_mapping.store.db.statements import Row, among, fetch
from airflow_lineage_mapping.store.db.tables import reports, run_reports, runs
from airflow_lineage_mapping.store.db.types import microseconds, time_of
from airflow_lineage_mapping.store.write import layers
from airflow_lineage_mapping.store.write.current import FAILURES, Choice, News, choose
from airflow_lineage_mapping.store.write.layers import Layer, Series
from airflow_lineage_mapping.store.write.reports import Report, unpack
from airflow_lineage_mapping.store.write.run_batch import APART
from airflow_lineage_mapping.store.write.run_lineage import RunLineage

_MOST_REPEATS = 100
# How many of a job's last runs are looked at again when a later one turns out not to count.
_RECONSIDERED = 50
_NEEDED = ("job_key", "generation", "kind", "map_index", "status", "last_event_id", "facts")
RUNS = select(*(runs.c[name] for name in ("run_id", "succeeded_at", *_NEEDED)))


@dataclass
class Plan:
    job: Row
    news: News
    standing: Standing
    #: None if no run has succeeded.
    latest: Layer | None = None
    #: Newest first, and without those that have aged or that only repeat the latest.
    earlier: list[Layer] = field(default_factory=list)
    #: The last failed run, if none has succeeded since.
    attempt: Layer | None = None
    #: The runs that have only now succeeded, whether or not they count.
    fresh: list[Layer] = field(default_factory=list)
    #: If the latest has one series: those of the job's runs that differ only in descriptions.
    alike: set[Series] = field(default_factory=set)

    def every_series(self) -> set[Series]:
        every = filter(None, (self.latest, self.attempt, *self.earlier, *self.fresh))
        return {one for layer in every for own in layer.series.values() for one in own}


class RunSeries(defaultdict[str, list[Series]]):
    """The series of each run, by its id."""

    def __init__(self, connection: Connection, run_ids: Iterable[str]) -> None:
        super().__init__(list)
        self._outlines: dict[int, int] = {}
        rows = connection.execute(select(run_reports).where(among(run_reports.c.run_id, run_ids)))
        merged: dict[str, list[int]] = defaultdict(list)
        for run, key, rank, outline in sorted(rows.all(), key=itemgetter(2, 1)):
            self._outlines[key] = outline or key
            if rank == APART:
                self[run].append((key,))
            else:
                merged[run].append(key)
        for run, series in merged.items():
            self[run].append(tuple(series))

    def like(self, series: Series, run_ids: Iterable[str]) -> set[Series]:
        """Those of these runs that differ from it in descriptions at most."""
        wanted = self._outline(series)
        return {one for id_ in run_ids for one in self[id_] if self._outline(one) == wanted}

    def _outline(self, series: Series) -> list[int]:
        return [self._outlines[key] for key in series]


class Lineages:
    """The lineage of each series, made when it is first asked for."""

    def __init__(self, connection: Connection, wanted: Iterable[Series]) -> None:
        report_keys = {key for series in wanted for key in series}
        query = select(reports).where(among(reports.c.key, report_keys))
        rows = connection.execute(query) if report_keys else ()
        self._reports: dict[int, Report] = {row.key: unpack(row.packed) for row in rows}
        self._made: dict[Series, RunLineage] = {}

    def __call__(self, series: Series) -> RunLineage:
        if series not in self._made:
            self._made[series] = RunLineage(self._reports[key] for key in series)
        return self._made[series]


def make_plans(
    connection: Connection, jobs: Collection[Row], news: Mapping[int, News]
) -> list[Plan]:
    if not jobs:
        return []
    choices = choose(connection, [job["key"] for job in jobs])
    known = {id_: run for job in jobs for id_, run in news[job["key"]].runs.items()}
    wanted = {id_ for job in jobs for id_ in (*job["standing"].runs, *choices[job["key"]].run_ids)}
    queries = [RUNS.where(among(runs.c.run_id, missing))] if (missing := wanted - {*known}) else []
    for job in jobs:
        if news[job["key"]].withdrawn:
            last = RUNS.where(runs.c.job_key == job["key"]).order_by(runs.c.first_at.desc())
            if (remapped := job["standing"].remapped) is not None:
                last = last.where(runs.c.first_at >= time_of(remapped))
            queries.append(last.limit(_RECONSIDERED))
    known.update((run["run_id"], run) for query in queries for run in fetch(connection, query))
    series = RunSeries(connection, known)
    _retire_repeats(connection, choices.values(), series)
    of_job: dict[int, dict[str, Row]] = defaultdict(dict)
    for id_, run in known.items():
        of_job[run["job_key"]][id_] = run
    return [_plan(j, news[j["key"]], choices[j["key"]], of_job[j["key"]], series) for j in jobs]


def _plan(job: Row, news: News, choice: Choice, known: dict[str, Row], series: RunSeries) -> Plan:
    plan = Plan(job, news, replace(job["standing"], runs=[], generation=None, members=0))
    if (since := plan.standing.since) is not None:
        known = {id_: run for id_, run in known.items() if run["facts"].last > since}
    succeeded = {id_: run for id_, run in known.items() if run["succeeded_at"]}
    if chosen := [succeeded[id_] for id_ in choice.run_ids if id_ in succeeded]:
        newest = max(chosen, key=lambda run: run["succeeded_at"])
        plan.latest = Layer(
            newest["succeeded_at"], {r["run_id"]: series[r["run_id"]] for r in chosen}
        )
        if len(own := plan.latest.distinct()) == 1:
            plan.alike = series.like(own[0], succeeded)
        plan.standing.runs = [*plan.latest.series, *choice.witnesses]
        plan.standing.generation, plan.standing.members = newest["generation"], len(chosen)
        plan.standing.successes = _last_successes(plan.standing, succeeded.values())
        if news.revised and news.outdated:
            plan.standing.remapped = newest["facts"].first
        if not newest["facts"].whole:
            others = [run for id_, run in succeeded.items() if id_ not in plan.latest.series]
            plan.earlier = _earlier(plan, plan.latest, others, series)
    fresh = (succeeded[id_] for id_ in news.fresh & succeeded.keys())
    plan.fresh = layers.in_layers(fresh, series.__getitem__)
    plan.attempt = attempt_among(known.values(), series, plan.latest.at if plan.latest else None)
    plan.standing.runs += plan.attempt.series if plan.attempt else ()
    return plan


def _earlier(
    plan: Plan, latest: Layer, others: list[Row], series: Mapping[str, list[Series]]
) -> list[Layer]:
    repeated = plan.alike.union(latest.distinct())
    different = (run for run in others if not repeated.issuperset(series[run["run_id"]]))
    recent = (run for run in different if not layers.has_aged(run, plan.standing.successes))
    return layers.in_layers(recent, series.__getitem__)


def _last_successes(standing: Standing, succeeded: Iterable[Row]) -> dict[int, int]:
    times = dict(standing.successes)
    for run in succeeded:
        at = microseconds(run["succeeded_at"])
        times[run["generation"]] = max(at, times.get(run["generation"], at))
    return dict(sorted(times.items(), key=lambda item: item[1])[-layers.SUCCESSES :])


def attempt_among(
    known: Iterable[Row], series: Mapping[str, list[Series]], after: datetime | None
) -> Layer | None:
    failed = [
        (time_of(run["facts"].last), run["run_id"])
        for run in known
        if run["status"] in FAILURES and not run["succeeded_at"] and series[run["run_id"]]
    ]
    if not failed or (after and max(failed)[0] <= after):
        return None
    at, id_ = max(failed)
    return Layer(at, {id_: series[id_]})


def _retire_repeats(
    connection: Connection, choices: Iterable[Choice], by_run: Mapping[str, list[Series]]
) -> None:
    """Keep a generation small when an application runs one job for months, as a stream does."""
    for choice in choices:
        if not choice.is_task and len(choice.run_ids) > _MOST_REPEATS:
            newest = {tuple(by_run[run]): run for run in choice.run_ids}
            repeats = among(runs.c.run_id, set(choice.run_ids) - set(newest.values()))
            connection.execute(runs.update().where(repeats).values(succeeded_at=None, generation=0))
            choice.run_ids = list(newest.values())
