"""A throwaway Airflow 2 or 3, from this interpreter, on loopback, with all its state in one folder.

    with LocalAirflow(home, dag_files) as airflow:
        airflow.start_scheduler()
        states = airflow.run("shop_warehouse")

Leaving the block ends every process that it started, and the relay that its tasks started.
"""

from __future__ import annotations

import base64
import configparser
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import psutil
import sqlalchemy

from airflow_lineage_mapping.event.access import Event, is_terminal, job_type, run_id
from airflow_lineage_mapping.provider.configured import TRANSPORT_TYPE
from airflow_lineage_mapping.relay import control

AIRFLOW_VERSION = tuple(int(part) for part in version("apache-airflow").split(".")[:2])
AIRFLOW_3 = AIRFLOW_VERSION >= (3,)
EXAMPLES = Path(__file__).parent.parent / "dags"

# Airflow takes seconds to import, so several of its commands share one process.
_RUN_COMMANDS = """
import json, sys
from airflow.cli.cli_parser import get_parser
for command in json.loads(sys.argv[1]):
    arguments = get_parser().parse_args(command)
    arguments.func(arguments)
"""


class AirflowFailed(Exception):
    pass


class LocalAirflow:
    def __init__(
        self,
        home: Path,
        dag_files: Iterable[Path] = (),
        *,
        transport: Mapping[str, Any] | None = None,
        env: Mapping[str, str] | None = None,
        database_url: str | None = None,
    ) -> None:
        """``transport`` is the JSON in airflow.cfg. Its type is ours unless it names another."""
        self.home = home.absolute()
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.database_url = database_url or f"sqlite:///{self.home}/airflow.db?timeout=60"
        self.env = {**self._base_environment(), **(env or {})}
        self._dag_files = list(dag_files)
        self._transport = {"type": TRANSPORT_TYPE, **(transport or {})}
        self._services: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        """Write airflow.cfg, make the database and read the DAGs. Nothing runs yet."""
        (self.home / "dags").mkdir(parents=True, exist_ok=True)
        for file in self._dag_files:
            shutil.copy(file, self.home / "dags")
        self._write_configuration()
        self.commands(["db", "migrate"], ["dags", "reserialize"])
        self._database = sqlalchemy.create_engine(self.database_url, isolation_level="AUTOCOMMIT")
        # The scheduler's forks inherit its view of SQLite's log, and read nonsense once the last
        # connection to close has deleted that log. This connection stays open to the end.
        self._connection = self._database.connect()
        if self.database_url.startswith("sqlite"):
            self.query("PRAGMA journal_mode = WAL")
        if errors := self.query("SELECT filename, stacktrace FROM import_error"):
            raise AirflowFailed("\n".join(f"{name}:\n{trace}" for name, trace in errors))
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._connection.close()
        self._database.dispose()

    def commands(self, *commands: Sequence[str], env: Mapping[str, str] | None = None) -> str:
        """Run ``airflow`` commands to their end, and give what they printed."""
        done = subprocess.run(
            [sys.executable, "-c", _RUN_COMMANDS, json.dumps(commands)],
            env={**self.env, **(env or {})},
            cwd=self.home,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if done.returncode:
            raise AirflowFailed(f"airflow {commands} failed:\n{done.stdout[-4000:]}")
        return done.stdout

    def start(self, name: str, *arguments: str, env: Mapping[str, str] | None = None) -> None:
        """Run ``airflow ARGUMENTS`` in the background, logging to ``NAME.log``."""
        with (self.home / f"{name}.log").open("ab") as log:
            self._services[name] = subprocess.Popen(
                [sys.executable, "-m", "airflow", *arguments],
                env={**self.env, **(env or {})},
                cwd=self.home,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def start_server(self, *, ui: bool = True, env: Mapping[str, str] | None = None) -> None:
        """Airflow 3's API server or Airflow 2's web server, at ``url``."""
        if AIRFLOW_3:
            command = ["api-server", "--apps", "all" if ui else "execution", "--host"]
        else:
            command = ["webserver", "--hostname"]
        self.start("server", *command, "127.0.0.1", "--port", str(self.port), "-w", "1", env=env)
        self.wait_until(lambda: is_listening(self.port), "Airflow's server")

    def start_scheduler(self) -> None:
        self.start("scheduler", "scheduler", "--skip-serve-logs")
        if AIRFLOW_3 and "server" not in self._services:
            self.start_server(ui=False)

    def process(self, name: str) -> psutil.Process:
        return psutil.Process(self._services[name].pid)

    def run(self, *dag_ids: str, timeout: float = 600) -> dict[str, str]:
        """Trigger DAGs and wait for every run. Gives the state of each DAG's last run."""
        self.commands(*(["dags", "trigger", dag_id] for dag_id in dag_ids))
        busy = "SELECT 1 FROM dag_run WHERE state IN ('queued', 'running')"
        self.wait_until(lambda: not self.query(busy), "the DAG runs", timeout)
        return dict(self.query("SELECT dag_id, state FROM dag_run ORDER BY id"))

    def finished_events(self, read: Callable[[], list[Event]] | None = None) -> list[Event]:
        """Wait until every run's last event has arrived, by default in lineage/events.jsonl."""
        dag_runs = len(self.query("SELECT 1 FROM dag_run"))
        read = read or (lambda: read_events(self.home / "lineage/events.jsonl"))
        # Before 3.2, a task that skips itself sends a START and no end.
        skipped = "SELECT dag_id || '.' || task_id FROM task_instance WHERE state = 'skipped'"
        endless = {name for (name,) in self.query(skipped) if AIRFLOW_VERSION < (3, 2)}

        def have_all_ended() -> bool:
            events = [event for event in read() if event["job"]["name"] not in endless]
            ended = {run_id(event): job_type(event) for event in events if is_terminal(event)}
            all_dags = list(ended.values()).count("DAG") >= dag_runs
            return all_dags and all(run_id(event) in ended for event in events)

        self.wait_until(have_all_ended, "the last events", timeout=90)
        return read()

    def query(self, sql: str) -> list[tuple[Any, ...]]:
        """Rows of Airflow's own database."""
        return [tuple(row) for row in self._connection.execute(sqlalchemy.text(sql))]

    def wait_until(self, condition: Callable[[], object], what: str, timeout: float = 180) -> None:
        deadline = time.monotonic() + timeout
        while not condition():
            for name, service in self._services.items():
                if service.poll() is not None:
                    log = (self.home / f"{name}.log").read_text(errors="replace")
                    raise AirflowFailed(f"Airflow's {name} ended:\n{log[-4000:]}")
            if time.monotonic() > deadline:
                raise AirflowFailed(f"Gave up waiting for {what}. The logs are in {self.home}.")
            time.sleep(0.25)

    def lineage_mapping(self, *arguments: object) -> subprocess.CompletedProcess[str]:
        """Run ``lineage-mapping``, which finds its settings in this airflow.cfg."""
        command = [sys.executable, "-m", "airflow_lineage_mapping.cli", *map(str, arguments)]
        return subprocess.run(command, env=self.env, capture_output=True, text=True)

    def stop(self) -> None:
        """End the services, and then the relay, which a last task could start again."""
        # A second Ctrl-C must not leave half of them running.
        interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            end_processes([service.pid for service in self._services.values()])
            for service in self._services.values():
                service.wait()
            self._services.clear()
            for spool in self.home.glob("*/spool"):
                self.stop_relay(spool.parent)
        finally:
            signal.signal(signal.SIGINT, interrupt)

    @staticmethod
    def stop_relay(state_dir: Path) -> None:
        deadline = time.monotonic() + 30
        while (relay := control.report(state_dir)).running and time.monotonic() < deadline:
            # One that is just starting has not replaced the last one's report.
            with suppress(psutil.Error):
                if relay.pid and str(state_dir) in psutil.Process(relay.pid).cmdline():
                    end_processes([relay.pid])
            time.sleep(0.05)

    def _base_environment(self) -> dict[str, str]:
        foreign = ("AIRFLOW", "OPENLINEAGE", "PYTEST")
        return {
            **{name: value for name, value in os.environ.items() if not name.startswith(foreign)},
            "AIRFLOW_HOME": str(self.home),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "no_proxy": "127.0.0.1",
            # Airflow 2 refuses LocalExecutor on SQLite, which copes with two tasks at a time.
            "_AIRFLOW__SKIP_DATABASE_EXECUTOR_COMPATIBILITY_CHECK": "1",
        }

    def _write_configuration(self) -> None:
        sections: dict[str, dict[str, Any]] = {
            "openlineage": {"transport": json.dumps(self._transport), "execution_timeout": 60},
            "core": {
                "executor": "LocalExecutor",
                "parallelism": 2,
                "load_examples": False,
                "dags_are_paused_at_creation": False,
                "dagbag_import_timeout": 120,
                "fernet_key": base64.urlsafe_b64encode(secrets.token_bytes(32)).decode(),
                "execution_api_server_url": f"{self.url}/execution/",
            },
            "database": {"sql_alchemy_conn": self.database_url},
            "scheduler": {"scheduler_idle_sleep_time": 0.5, "schedule_after_task_execution": False},
            "api_auth": {"jwt_secret": secrets.token_hex(32)},
            "api" if AIRFLOW_3 else "webserver": {
                "base_url": self.url,
                "secret_key": secrets.token_hex(16),
            },
        }
        parser = configparser.ConfigParser()
        for section, options in sections.items():
            parser[section] = {key: str(value).replace("%", "%%") for key, value in options.items()}
        with (self.home / "airflow.cfg").open("w") as file:
            parser.write(file)


def read_events(path: Path) -> list[Event]:
    """The lines that are whole so far."""
    return list(map(json.loads, path.read_bytes().split(b"\n")[:-1])) if path.exists() else []


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def end_processes(pids: Iterable[int]) -> None:
    """Kill processes and all their descendants, some of which have sessions of their own."""
    stopped: list[psutil.Process] = []
    waiting = list(pids)
    while waiting:
        # A stopped process cannot start another behind our back.
        with suppress(psutil.Error):
            process = psutil.Process(waiting.pop())
            process.suspend()
            stopped.append(process)
            waiting += [child.pid for child in process.children()]
    for process in stopped:
        with suppress(psutil.Error):
            process.kill()
    for process in stopped:
        with suppress(psutil.Error):
            while process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.01)
