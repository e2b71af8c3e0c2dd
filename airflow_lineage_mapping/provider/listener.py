"""Airflow's calls around a task: before OpenLineage's listener forks, and after its last event.

Nothing here may fail a task, so each call logs what goes wrong and returns.
"""

from __future__ import annotations

import time
from functools import cached_property
from typing import Any

from airflow.configuration import conf
from airflow.listeners import hookimpl

from airflow_lineage_mapping.provider import preload, relay_calls
from airflow_lineage_mapping.provider.configured import configured_settings
from airflow_lineage_mapping.provider.context import live, secret_reads
from airflow_lineage_mapping.provider.hosts import is_disposable
from airflow_lineage_mapping.settings import Settings

# Time to write what was not delivered to the log, before Airflow ends the process.
_LOGGING_SECONDS = 3
_SECONDS_BETWEEN_LOOKS = 3600


class Listener:
    def __init__(self) -> None:
        self._task_ended_at: float | None = None
        self._next_look = 0.0
        self._is_in_a_task = False

    @cached_property
    def _settings(self) -> Settings | None:
        return configured_settings()

    @hookimpl
    def on_starting(self, component: object) -> None:
        role = _role(component)
        with relay_calls.never_failing("prepare this process"):
            # This is the last moment before ``run_as_user``, and the task is not known yet.
            if role in ("TaskRunnerMarker", "TaskCommandMarker") and self._settings:
                self._is_in_a_task = True
                secret_reads.watch()
                live.process_starts(self._settings.reread())
                relay_calls.prepare_host(self._settings.reread())
            # The scheduler calls before it has named its kind of job, as Airflow's others do.
            elif role == "Job" and self._settings:
                relay_calls.resume(self._settings.reread())
                if not self._is_in_a_task and preload.scheduler_forks_tasks():
                    preload.load()

    @hookimpl(tryfirst=True)
    def on_dag_run_running(self) -> None:
        with relay_calls.never_failing("look for deleted DAGs"):
            if time.monotonic() >= self._next_look and self._settings:
                self._next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS
                from airflow_lineage_mapping.provider import stale_dags

                stale_dags.report(self._settings.reread())

    @hookimpl(tryfirst=True)
    def on_task_instance_running(self, task_instance: Any) -> None:
        with relay_calls.never_failing("start observing the task"):
            if self._settings:
                live.task_starts(task_instance, self._settings.reread())

    @hookimpl(tryfirst=True)
    def on_task_instance_success(self, task_instance: Any) -> None:
        self._task_ends(task_instance)

    @hookimpl(tryfirst=True)
    def on_task_instance_failed(self, task_instance: Any) -> None:
        self._task_ends(task_instance)

    @hookimpl(tryfirst=True, optionalhook=True)
    def on_task_instance_skipped(self, task_instance: Any) -> None:
        self._task_ends(task_instance)

    @hookimpl(trylast=True)
    def before_stopping(self, component: object) -> None:
        # Airflow 2 calls three times for a task. LocalTaskJob outlives the task's own process,
        # runs as Airflow's user and still writes to the task's log.
        role = _role(component)
        if role not in ("TaskRunnerMarker", "LocalTaskJob", "SchedulerJob"):
            return
        with relay_calls.never_failing("pass on this host's events"):
            if not self._settings:
                return
            settings = self._settings.reread()
            if is_disposable(settings):
                limit = self._seconds_left() if role == "TaskRunnerMarker" else None
                relay_calls.flush(settings, limit)
            elif role == "LocalTaskJob":
                relay_calls.prepare_host(settings)

    def _task_ends(self, task_instance: Any) -> None:
        self._task_ended_at = time.monotonic()
        with relay_calls.never_failing("finish observing the task"):
            if self._settings:
                live.task_ends(task_instance)

    def _seconds_left(self) -> float:
        """Airflow 3 kills a task's process a fixed time after the task has ended."""
        allowed = conf.getfloat("core", "task_success_overtime", fallback=20)
        used = time.monotonic() - self._task_ended_at if self._task_ended_at else 0
        return max(0, allowed - used - _LOGGING_SECONDS)


def _role(component: object) -> str:
    return getattr(component, "job_type", None) or type(component).__name__
