"""The package as Airflow finds it. Each case is a process, as Airflow reads its settings once."""

import json
import os
import subprocess
import sys

import pytest

from airflow_lineage_mapping import __version__
from airflow_lineage_mapping.provider.configured import TRANSPORT_TYPE
from demo.local_airflow import AIRFLOW_VERSION

LOAD_PLUGIN = """
import json, sys
from importlib.metadata import entry_points
from airflow.providers_manager import ProvidersManager
[entry] = entry_points(group="airflow.plugins", name="lineage_mapping")
plugin = entry.load()
plugin.validate()
print(json.dumps({
    "version": ProvidersManager().providers["airflow-lineage-mapping"].version,
    "attributes": [name for name in vars(plugin) if not name.startswith("_")],
    "modules": list(sys.modules),
}))
"""


def python(*arguments, transport="", **variables):
    env = {**os.environ, "AIRFLOW__OPENLINEAGE__TRANSPORT": transport, **variables}
    return subprocess.run([sys.executable, *arguments], env=env, capture_output=True, text=True)


def load_plugin(transport):
    done = python("-c", LOAD_PLUGIN, transport=json.dumps(transport))
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_with_another_transport_the_plugin_holds_and_loads_nothing():
    found = load_plugin({"type": "console"})
    assert found["version"] == __version__
    assert found["attributes"] == ["name"]
    assert "airflow_lineage_mapping.transport" not in found["modules"]


def test_once_configured_it_loads_the_transport_and_nothing_heavy():
    found = load_plugin({"type": TRANSPORT_TYPE})
    assert "listeners" in found["attributes"]
    assert "airflow_lineage_mapping.transport" in found["modules"]
    heavy = {"sqlglot", "airflow_lineage_mapping.store", "airflow_lineage_mapping.config"}
    assert heavy & set(found["modules"]) == set()


START = """
import sys
sys.argv[1:] = {command!r}.split()
from airflow_lineage_mapping.provider.plugin import LineageMappingPlugin
from airflow_lineage_mapping.provider import relay_calls
relay_calls.resume = relay_calls.prepare_host = lambda settings: None
for role in {roles!r}.split():
    LineageMappingPlugin.listeners[0].on_starting(type(role, (), {{}})())
print("airflow_lineage_mapping.observe.preload" in sys.modules)
"""
PRELOADS = {
    "a scheduler that forks tasks": ("scheduler", "Job", "True", True),
    "a task that kept its command line": ("scheduler", "TaskCommandMarker Job", "True", False),
    "a Celery worker that loads plugins": ("celery worker", "", "False", True),
    "a Celery task that loads them itself": ("celery worker", "TaskRunnerMarker", "True", False),
}


@pytest.mark.extended
@pytest.mark.parametrize(("command", "roles", "lazy", "preloads"), PRELOADS.values(), ids=PRELOADS)
def test_only_a_process_that_forks_tasks_preloads(command, roles, lazy, preloads):
    done = python(
        "-c",
        START.format(command=command, roles=roles),
        transport=json.dumps({"type": TRANSPORT_TYPE}),
        AIRFLOW__CORE__EXECUTOR="LocalExecutor",
        AIRFLOW__CORE__LAZY_LOAD_PLUGINS=lazy,
        _AIRFLOW__SKIP_DATABASE_EXECUTOR_COMPATIBILITY_CHECK="1",
    )
    assert done.stdout.split()[-1:] == [str(preloads)], done.stderr


@pytest.mark.skipif(AIRFLOW_VERSION < (3, 2), reason="providers cannot add commands")
def test_airflow_passes_options_and_exit_codes_through(tmp_path):
    (tmp_path / "lineage.yaml").write_text("rulez: []\n")
    done = python(
        "-m", "airflow", "lineage-mapping", "--config", tmp_path / "lineage.yaml", "check"
    )
    assert done.returncode == 2
    assert "lineage.yaml:1:" in done.stderr


@pytest.mark.extended
def test_settings_held_in_a_connection():
    extra = {"transport": {"type": TRANSPORT_TYPE, "state_dir": "/found"}}
    code = "from airflow_lineage_mapping.provider.configured import configured_settings as found\n"
    done = python(
        "-c",
        f"{code}print(found().state_dir)",
        AIRFLOW__OPENLINEAGE__CONFIG_CONN_ID="lineage",
        AIRFLOW_CONN_LINEAGE=json.dumps({"conn_type": "generic", "extra": extra}),
    )
    assert done.stdout.splitlines()[-1:] == ["/found"], done.stderr
