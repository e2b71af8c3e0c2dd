"""Notice that a task reached data in a way that we cannot follow, so that it never looks complete.

A driver written in Python shows by the socket that it opens. One written in C shows by its name, or
by being a DB-API module.
"""

from __future__ import annotations

import socket
import sys
from collections.abc import Iterable
from functools import partial
from itertools import islice
from typing import Any, cast
from weakref import WeakKeyDictionary

from airflow_lineage_mapping.event.gap import Gap
from airflow_lineage_mapping.event.observation import CALLS
from airflow_lineage_mapping.observe import recorder
from airflow_lineage_mapping.observe.audit import on_event
from airflow_lineage_mapping.observe.imports import when_imported
from airflow_lineage_mapping.observe.patching import after, callers, module_of, wrap
from airflow_lineage_mapping.observe.recorder import Recorder

DECLARE = (
    "Say what it reads and writes with airflow_lineage_mapping.declare, and end with "
    "declare.nothing_else()."
)
# Each module, and its functions that reach a database without a socket that Python sees.
_NATIVE = {
    "adbc_driver_manager.dbapi": "Connection.__init__",
    "apsw": "",
    "asyncpg.connection": "Connection.__init__",
    "connectorx": "read_sql",
    "ibm_db": "connect pconnect",
    "mysql.connector.connection_cext": "CMySQLConnection.__init__",
    "pyspark.sql.session": "SparkSession.__init__",
    "grpc": "secure_channel insecure_channel",
    "confluent_kafka": "",
    "deltalake": "write_deltalake DeltaTable.__init__",
}
# These work through a driver that we see.
_TRANSPARENT = ("aiosqlite", "_sqlite3", "_duckdb", "sqlalchemy", "pandas", "__main__")
# Their connections carry no data of the task's: secrets, logs, metrics, notices and lineage.
_PLUMBING = (
    *("airflow.sdk.api.", "airflow.sdk.bases.notifier", "airflow.notifications.", "logging"),
    *("openlineage.", "opentelemetry.", "sentry_sdk", "slack_sdk", "smtplib", "google.auth."),
)
_PLUMBING_WORDS = (".secrets.", ".log.", ".notifications.")
# They report no lineage of their own, but we see what their calls to an API read and write.
_FOLLOWED_OPERATORS = ("RedshiftDataOperator", "SqlToS3Operator")
_CARRIERS = ("http", "httpcore", "urllib3", "aiohttp", "paramiko", "ftplib", "imaplib")
_DATABASES_OVER_HTTP = (
    *("clickhouse", "elastic", "opensearch", "pyathena", "awswrangler", "prestodb", "pinotdb"),
    *("pydruid", "pyhive", "impala", "influxdb", "pyiceberg", "supabase", "crate"),
)

_known: set[str] = set()
_examined: set[str] = set()
#: How many modules there were, and the newest.
_last_look = (0, "")
_unwatched: dict[str, Any] = {}
_quiet: WeakKeyDictionary[Recorder, bool] = WeakKeyDictionary()


def install(known: Iterable[str]) -> None:
    _known.update(name.partition(".")[0] for name in known)
    _known.discard("google")
    on_event("socket.connect", _connecting)
    for name, functions in _NATIVE.items():
        when_imported(name, partial(_watch, functions))


def start(recording: Recorder, task_instance: Any) -> None:
    task = getattr(task_instance, "task", None)
    # An operator that reports its own lineage accounts for its calls, and a sensor only waits.
    reports = any(
        hasattr(task, f"get_openlineage_facets_on_{end}") for end in ("start", "complete")
    )
    reports |= type(task).__name__ in _FOLLOWED_OPERATORS
    is_providers = type(task).__module__.startswith("airflow.")
    waits = hasattr(task, "poke") and not hasattr(task, "python_callable")
    _quiet[recording] = is_providers and (reports or waits)
    resumed = getattr(task_instance, "_ti_context_from_server", task_instance)
    if getattr(resumed, "next_method", None):
        if _quiet[recording] or type(task).__module__.startswith("airflow.providers.standard."):
            recording.parts[CALLS] = True
        else:
            reason = "The task was deferred, and only what it did after it resumed was seen."
            recording.add_gap(
                Gap(reason, f"Run it without deferring. Or: {DECLARE}", hides_tables=True)
            )
    for module in _new_drivers():
        _watch("connect Connect", module)


def finish(recording: Recorder) -> None:
    """A driver that the task itself loaded was surely loaded to be used."""
    for module in _new_drivers():
        _watch("connect Connect", module)
        recording.add_gap(_unseen(module.__name__))


def report(what: str) -> None:
    if (recording := recorder.active) and recording.sessions:
        recording.add_gap(_unseen(what))


def reports_itself() -> bool:
    """Whether the running operator is a provider's that gives its own lineage."""
    return bool(recorder.active and _quiet.get(recorder.active))


def subclass_or_gap(factory: Any, base: Any, observed: Any) -> Any:
    """What to give a driver in place of the user's ``factory``, so that its products are seen."""
    from airflow_lineage_mapping.observe.drivers.dbapi import over

    if isinstance(factory, type) and issubclass(factory, base):
        try:
            return over(cast(Any, factory), observed)
        except TypeError:  # a subclass that is written in C
            pass
    report(f"a {base.__module__} factory that is not a subclass in Python")
    return factory


def _unseen(what: str) -> Gap:
    reason = f"The task used {what}, whose work is not observed."
    return Gap(reason, f"Use a driver that is observed. Or: {DECLARE}", hides_tables=True)


def examine_modules() -> None:
    """Find the DB-API modules among those that were loaded since the last look."""
    names = [name for name in _latest_modules() if name not in _examined]
    _examined.update(names)
    for name in names:
        if not _is_accounted_for(name) and _is_module(module := sys.modules.get(name)):
            # Not getattr: a lazy module would load itself.
            held = object.__getattribute__(module, "__dict__")
            if "paramstyle" in held and "apilevel" in held and "connect" in held:
                _unwatched[name] = module


def _latest_modules() -> list[str]:
    """Those that came after the last look, or all if any was removed.

    Only to read every name would make a fork copy some thousand pages of memory.
    """
    global _last_look
    count, last = _last_look
    now = len(sys.modules)
    names = list(islice(reversed(sys.modules), max(now - count + 1, 0)))
    if names[-1:] != [last] or len(sys.modules) != now:
        names = list(sys.modules)[::-1]
        now = len(names)
    _last_look = now, names[0]
    return names


def _new_drivers() -> list[Any]:
    examine_modules()
    # A look before ``install`` did not know which drivers are observed.
    found = [module for name, module in _unwatched.items() if not _is_accounted_for(name)]
    _unwatched.clear()
    return found


def _is_accounted_for(name: str) -> bool:
    package = name.partition(".")[0]
    return package in _known or package in _TRANSPARENT or name.startswith("google.cloud.bigquery")


def _is_module(module: object) -> bool:
    return issubclass(type(module), type(sys))


def _watch(functions: str, module: Any) -> None:
    name = module.__name__.partition(".")[0]
    if not functions:
        report(name)
    for path in functions.split():
        owner, _, function = path.rpartition(".")
        target = getattr(module, owner, None) if owner else module
        if target is not None and not isinstance(vars(target).get(function), type):
            wrap(target, function, after(lambda *_: _unless_plumbing(name)))


def _unless_plumbing(name: str) -> None:
    if not _is_plumbing([module_of(frame) for frame in callers()]):
        report(name)


def _is_plumbing(modules: list[str]) -> bool:
    return any(
        module.startswith(_PLUMBING) or any(word in module for word in _PLUMBING_WORDS)
        for module in modules
    )


def _connecting(recording: Recorder, args: tuple[Any, ...]) -> None:
    if not recording.sessions or args[0].type != socket.SOCK_STREAM:
        return
    modules = [module_of(frame) for frame in callers()]
    packages = [module.partition(".")[0] for module in modules]
    is_known = _known.intersection(packages) or any(".bigquery." in name for name in modules)
    if is_known or _is_plumbing(modules):
        return
    database = next((name for name in packages if name.startswith(_DATABASES_OVER_HTTP)), None)
    if not database and any(name in _CARRIERS for name in packages):
        if _quiet.get(recording):
            recording.parts[CALLS] = True
        else:
            reason = "The task called another system, and what it read or wrote there is not seen."
            recording.add_gap(Gap(reason, DECLARE))
        return
    library = next((name for name in packages if name not in sys.stdlib_module_names), "Python")
    is_library = not library.startswith(("unusual_prefix_", "airflow"))
    recording.add_gap(_unseen(database or (library if is_library else "a socket")))
