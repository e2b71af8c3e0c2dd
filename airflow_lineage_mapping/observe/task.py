"""Start and end the observation of a task."""

from __future__ import annotations

from contextlib import suppress
from importlib import import_module
from typing import Any, Protocol

from airflow_lineage_mapping.event.observation import Observation
from airflow_lineage_mapping.observe import recorder
from airflow_lineage_mapping.observe.recorder import Recorder
from airflow_lineage_mapping.settings import Settings, as_flag, expand_variables

#: The keys of the ``observe`` setting.
SWITCHES = ("sql", "rows", "commands", "dbt", "lookups")
#: The module of each part, in the order in which they start and finish.
_MODULES = {"sql": "drivers", "rows": "rows", "commands": "commands", "dbt": "dbt"}


class Part(Protocol):
    """A module that observes one kind of work. Both calls run under the recorder's guard."""

    def start(self, recording: Recorder, task_instance: Any) -> None:
        """Before the operator runs. One process may run several tasks, so patch only once."""

    def finish(self, recording: Recorder, task_instance: Any) -> None:
        """After it has succeeded, failed or been skipped. ``recorder.active`` is None by now."""


def watched_parts(settings: Settings) -> tuple[str, ...]:
    setting = settings.peek("observe")
    switches = setting if isinstance(setting, dict) else dict.fromkeys(SWITCHES, setting)
    return tuple(name for name in SWITCHES if not _is_off(switches.get(name)))


def prepare(watched: tuple[str, ...]) -> None:
    """Patch, where a part has an ``install``. A DAG's file may import a driver, or even connect."""
    for part in _parts(watched):
        getattr(part, "install", lambda: None)()


def start(watched: tuple[str, ...], task_instance: Any) -> Recorder:
    recording = recorder.active = Recorder(watched)
    with recording.guard():
        prepare(watched)
        for part in _parts(watched):
            part.start(recording, task_instance)
    return recording


def finish(recording: Recorder, task_instance: Any) -> Observation:
    recorder.active = None
    with recording.guard():
        for part in _parts(recording.watched):
            with recording.guard():
                part.finish(recording, task_instance)
        for step in recording.last_steps:
            step()
    return recording.observation()


def _parts(watched: tuple[str, ...]) -> list[Part]:
    names = [module for switch, module in _MODULES.items() if switch in watched]
    return [import_module(f"{__package__}.{name}") for name in names]


def _is_off(value: object) -> bool:
    with suppress(KeyError):
        return as_flag(expand_variables(str(value))) is False
    return False
