"""Load a folder of DAGs and render each task's SQL, without running a task.

It runs as a process of its own, ``python -m ... FOLDER RESULT``, because DAG files print, and may
exit. What only a run knows, such as an XCom, stays a ``{{ placeholder }}``: the SQL engine reads
that as a value, and reports it where it is part of a name.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from importlib import import_module
from itertools import product
from pathlib import Path
from typing import Any

import jinja2
import pendulum
from airflow import __version__ as airflow_version

from airflow_lineage_mapping.event.access import encode
from airflow_lineage_mapping.event.vocabulary import BETWEEN_SCRIPTS
from airflow_lineage_mapping.proposals.rendered import (
    PLACEHOLDER,
    RenderedDags,
    RenderedTask,
)
from airflow_lineage_mapping.provider.context.task_sql import texts_of
from airflow_lineage_mapping.store.read.tasks import does_nothing

# Where operators keep their SQL: most, Athena, Databricks' statements, Hive.
_SQL_FIELDS = ("sql", "query", "statement", "hql")
_BEARING = (*_SQL_FIELDS, "configuration", "params")
_RUN_ONLY = ("conn", "dag_run", "inlet_events", "task_instance", "ti", "triggering_asset_events")


class _Placeholder(jinja2.ChainableUndefined):
    #: How often a template has tested one, or looped over one.
    steerings = 0
    # The sandbox tests these before a call.
    unsafe_callable = alters_data = False

    def __bool__(self) -> bool:
        _Placeholder.steerings += 1
        return False

    def __eq__(self, _: object) -> bool:
        return bool(self)

    __hash__ = jinja2.ChainableUndefined.__hash__

    def __iter__(self) -> Iterator[Any]:
        _Placeholder.steerings += 1
        return iter(())

    def __call__(self, *_: Any, **__: Any) -> _Placeholder:  # type: ignore[override]
        return self

    def __int__(self) -> int:  # type: ignore[override]
        return 0

    def __str__(self) -> str:
        return PLACEHOLDER


class _Variables:
    """Airflow's variables as far as the environment has them. No database is asked."""

    def get(self, key: str, *_: Any, **__: Any) -> Any:
        return os.environ.get(f"AIRFLOW_VAR_{key.upper()}", _Placeholder())

    __getitem__ = get


def render(folder: Path) -> RenderedDags:
    bag = _dag_bag(folder)
    tasks = [_render_task(dag, task) for dag in bag.dags.values() for task in dag.tasks]
    errors = {file: text.strip().splitlines()[-1] for file, text in bag.import_errors.items()}
    return RenderedDags(sorted(bag.dags), tasks, errors)


def _dag_bag(folder: Path) -> Any:
    os.environ["AIRFLOW__CORE__LOAD_EXAMPLES"] = "False"
    # Airflow puts its DAG folder on the path, and DAGs import their neighbours from it.
    sys.path.append(str(folder if folder.is_dir() else folder.parent))
    moved = tuple(map(int, airflow_version.split(".")[:2])) >= (3, 2)
    home = "airflow.dag_processing.dagbag" if moved else "airflow.models.dagbag"
    return import_module(home).DagBag(str(folder))


def _render_task(dag: Any, task: Any) -> RenderedTask:
    rendered, steerings = RenderedTask(dag.dag_id, task.task_id), _Placeholder.steerings
    rendered.does_nothing = does_nothing(task.task_type)
    try:
        environment = dag.get_template_env()
        environment.undefined = _Placeholder
        fixed, expansions = getattr(task, "partial_kwargs", None) or vars(task), _expansions(task)
        rendered.is_expanded = any(expansions)
        for own in expansions:
            context, texts = _context(dag, task, own), _sql_templates(task, {**fixed, **own})
            if parts := [str(_template(environment, task, one).render(context)) for one in texts]:
                rendered.scripts.append(BETWEEN_SCRIPTS.join(parts))
    except Exception as error:
        return RenderedTask(dag.dag_id, task.task_id, error=f"{type(error).__name__}: {error}")
    rendered.is_steered = _Placeholder.steerings > steerings
    return rendered


def _expansions(task: Any) -> list[dict[str, Any]]:
    """The arguments that bear on the SQL of each map index, as far as the file lists them."""
    expanded = getattr(getattr(task, "expand_input", None), "value", None)
    if isinstance(expanded, dict):
        listed = {
            k: v for k, v in expanded.items() if k in _BEARING and isinstance(v, list | tuple)
        }
        expanded = [dict(zip(listed, one, strict=True)) for one in product(*listed.values())]
    if not isinstance(expanded, list):
        return [{}]
    return [own for own in expanded if isinstance(own, dict)] or [{}]


def _template(environment: jinja2.Environment, task: Any, text: str) -> jinja2.Template:
    is_file = text.endswith(tuple(task.template_ext))
    return environment.get_template(text) if is_file else environment.from_string(text)


def _sql_templates(task: Any, arguments: dict[str, Any]) -> Iterator[str]:
    for field in _SQL_FIELDS:
        if field in task.template_fields:
            yield from texts_of(arguments.get(field))
    # BigQuery's jobs.
    if isinstance(job := arguments.get("configuration"), dict):
        yield from texts_of(job.get("query", {}).get("query"))


def _context(dag: Any, task: Any, expansion: dict[str, Any]) -> dict[str, Any]:
    end = pendulum.instance(datetime.now(UTC)).start_of("day")
    start = end - timedelta(days=1)
    is_airflow2 = airflow_version.startswith("2.")
    own = getattr(task, "params", None) or {}
    params = {**dag.params.dump(), **(own.dump() if hasattr(own, "dump") else own)}
    return {
        **dict.fromkeys(_RUN_ONLY, _Placeholder()),
        "dag": dag,
        "task": task,
        "params": params | dict(expansion.get("params") or {}),
        "macros": import_module(
            "airflow.macros" if is_airflow2 else "airflow.sdk.execution_time.macros"
        ),
        "var": {"value": _Variables(), "json": _Placeholder()},
        "logical_date": start,
        "data_interval_start": start,
        "data_interval_end": end,
        "ds": f"{start:%Y-%m-%d}",
        "ds_nodash": f"{start:%Y%m%d}",
        "ts": start.isoformat(),
        "ts_nodash": f"{start:%Y%m%dT%H%M%S}",
    }


if __name__ == "__main__":
    Path(sys.argv[2]).write_bytes(encode(render(Path(sys.argv[1]))))
