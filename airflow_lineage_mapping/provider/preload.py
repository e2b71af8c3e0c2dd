"""Load, in a process that forks tasks, what each task would otherwise load for itself.

Nothing is patched here, and no driver is imported. It is all work that a task can do without.
"""

from __future__ import annotations

import sys
from functools import cache

from airflow.configuration import conf


def scheduler_forks_tasks() -> bool:
    return "scheduler" in sys.argv[1:2] and "LocalExecutor" in conf.get("core", "executor")


def is_a_celery_workers_start() -> bool:
    """With lazy plugins, it is each task's fork that loads them, under the same command line."""
    return sys.argv[1:3] == ["celery", "worker"] and not conf.getboolean(
        "core", "lazy_load_plugins"
    )


@cache
def load() -> None:
    from airflow.providers.openlineage.sqlparser import SQLParser

    from airflow_lineage_mapping.event import masking
    from airflow_lineage_mapping.observe import preload

    # sqlparse builds its lexer when it is first used.
    SQLParser.normalize_sql("SELECT 1")
    masking.compile_patterns()
    preload.load()
