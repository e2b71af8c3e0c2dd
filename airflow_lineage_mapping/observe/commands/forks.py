"""A copy of the task's process is a blind spot too: what it does is recorded nowhere."""

from __future__ import annotations

import os
import sys
from functools import cache, wraps
from typing import Any

from airflow_lineage_mapping.event.gap import Gap
from airflow_lineage_mapping.observe import recorder
from airflow_lineage_mapping.observe.commands.programs import DECLARE, note_program
from airflow_lineage_mapping.observe.imports import when_imported
from airflow_lineage_mapping.observe.patching import module_of

_WORKERS = Gap(
    "The task started worker processes. What happens in another process cannot be seen.",
    f"{DECLARE} Threads, unlike processes, are seen.",
    hides_tables=True,
)
# OpenLineage's listener forks to send events, and ``subprocess`` is followed by ``processes``.
_NOT_THE_TASK = ("airflow.", "airflow_lineage_mapping.", "subprocess")


@cache
def watch() -> None:
    os.register_at_fork(before=_before_fork)
    when_imported("multiprocessing.process", _patch_start)


def _before_fork() -> None:
    forking = sys._getframe().f_back
    if forking and not module_of(forking).startswith(_NOT_THE_TASK):
        _note()


def _patch_start(module: Any) -> None:
    """A worker may also be spawned, which is no fork."""
    start = module.BaseProcess.start

    @wraps(start)
    def noted(process: Any) -> Any:
        _note()
        return start(process)

    module.BaseProcess.start = noted


def _note() -> None:
    if recording := recorder.active:
        note_program(recording, _WORKERS)
