"""Whether this host's disk ends with the task."""

from __future__ import annotations

import os
from contextlib import suppress

from airflow_lineage_mapping.settings import Settings, expand_variables

# The Kubernetes executor sets the first, and the ECS and Batch executors the second.
_MARKS = ("AIRFLOW_IS_K8S_EXECUTOR_POD", "AIRFLOW_IS_EXECUTOR_CONTAINER")
_YES = ("true", "yes", "on", "1")


def is_disposable(settings: Settings) -> bool:
    with suppress(KeyError):
        if (stated := settings.peek("disposable")) is not None:
            return expand_variables(str(stated)).lower() in _YES
    return any(os.environ.get(mark, "").lower() in _YES for mark in _MARKS)
