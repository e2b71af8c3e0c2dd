"""The programs that a task starts: database clients are read, and the rest are named blind spots.

``processes`` notices a process, ``shell`` finds the programs in it, ``clients`` reads their SQL,
and ``following`` records the result. Those load with the first process that a task starts.
"""

from __future__ import annotations

from typing import Any

from airflow_lineage_mapping.observe.commands import forks, processes
from airflow_lineage_mapping.observe.commands.programs import note_program, unseen
from airflow_lineage_mapping.observe.commands.shell.values import Invocation
from airflow_lineage_mapping.observe.recorder import Recorder

_ELSEWHERE = {
    "a container": "Docker EcsRunTask Batch CloudRunExecuteJob AzureContainerInstances",
    "a pod": "KubernetesPod KubernetesJob SparkKubernetes",
    "a command on another host": "SSH WinRM Psrp",
}


def start(recording: Recorder, task_instance: Any) -> None:
    processes.watch(_follow)
    forks.watch()


def finish(recording: Recorder, task_instance: Any) -> None:
    processes.end_all()
    classes = type(getattr(task_instance, "task", None)).__mro__
    kinds = {
        "Docker" if one.__name__.startswith("Docker") else one.__name__.removesuffix("Operator")
        for one in classes
        if one.__name__.endswith("Operator")
    }
    for what, names in _ELSEWHERE.items():
        if kinds.intersection(names.split()):
            note_program(recording, unseen(f"The task ran {what}, whose work cannot be seen."))


def _follow(recording: Recorder, command: Invocation) -> processes.Follower:
    from airflow_lineage_mapping.observe.commands.following import Process

    return Process(recording, command)
