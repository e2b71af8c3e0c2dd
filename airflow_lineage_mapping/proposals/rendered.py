"""The SQL of a folder of DAGs, rendered by Airflow in another process."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import msgspec

from airflow_lineage_mapping.problems import Problem, UserError

#: Stands for what only a run knows. The SQL engine reads it as a value.
PLACEHOLDER = "{{ unknown }}"


class RenderedTask(msgspec.Struct):
    dag_id: str
    task_id: str
    #: One for each map index that has its own. Empty for a task that has no SQL to render.
    scripts: list[str] = []
    #: It is mapped over SQL or parameters that the DAG file lists.
    is_expanded: bool = False
    #: What only a run knows chose a branch or a loop of its template.
    is_steered: bool = False
    does_nothing: bool = False
    error: str | None = None

    @property
    def name(self) -> str:
        return f"{self.dag_id}.{self.task_id}"


class RenderedDags(msgspec.Struct):
    dag_ids: list[str] = []
    tasks: list[RenderedTask] = []
    #: The last line of the error, for each file that could not be loaded.
    import_errors: dict[str, str] = {}


def render_dags(folder: Path) -> RenderedDags:
    def refusal(cause: str, fix: str) -> UserError:
        return UserError(Problem(cause, fix, str(folder)))

    if not folder.exists():
        raise refusal("There is no such folder.", "give the folder that holds the DAG files.")
    if find_spec("airflow") is None:
        raise refusal("Reading DAGs needs Airflow.", "install it here, with the DAGs' providers.")
    with tempfile.TemporaryDirectory() as scratch:
        result = Path(scratch, "rendered.json")
        module = "airflow_lineage_mapping.provider.dag_rendering"
        done = subprocess.run(
            [sys.executable, "-P", "-m", module, folder.absolute(), result],
            env={**os.environ, "AIRFLOW__OPENLINEAGE__DISABLED": "True"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
        )
        if not result.exists():
            said = "".join(done.stderr.strip().splitlines()[-1:])
            raise refusal(f"Airflow could not load it. {said}", "check `airflow dags list`.")
        rendered = msgspec.json.decode(result.read_bytes(), type=RenderedDags)
    if not rendered.dag_ids and not rendered.import_errors:
        raise refusal("It holds no DAG.", "give the folder that holds the DAG files.")
    return rendered
