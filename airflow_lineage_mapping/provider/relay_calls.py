"""What Airflow's processes ask of the relay. None of it may fail a task."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from airflow_lineage_mapping.provider.credentials import connection_secret
from airflow_lineage_mapping.relay import control, ownership
from airflow_lineage_mapping.settings import Settings
from airflow_lineage_mapping.spool.directory import Spool
from airflow_lineage_mapping.spool.log_fallback import to_log_lines
from airflow_lineage_mapping.spool.owner import last_owner

log = logging.getLogger(__name__)


def prepare_host(settings: Settings) -> None:
    """Start the relay as this user, before ``run_as_user`` makes the task another.

    Such a task can start none itself, so the relay stays for as long as this process lives.
    """
    with never_failing("prepare the state directory"):
        settings = ownership.claim(settings)
        wake_relay(settings)
        control.ask_to_stay(settings.state_dir)


def resume(settings: Settings) -> None:
    """Deliver what was pending when this host last went down, without waiting for a new event."""
    with never_failing("start the relay"):
        if Spool(settings.state_dir).folder.exists() or last_owner():
            wake_relay(ownership.claim(settings))


def flush(settings: Settings, limit: float | None = None) -> None:
    """On a host whose disk may end with the task: wait for delivery, and log what is left."""
    with never_failing("wait for delivery"):
        from airflow_lineage_mapping.relay.flush import undelivered

        settings = ownership.separated(settings)
        left = undelivered(settings, lambda: wake_relay(settings), limit)
        for number, body in enumerate(left):
            if number == 0:
                log.warning(
                    "This host's disk may end with the task, and the lineage events below were "
                    "not delivered. `lineage-mapping import` reads them from this log."
                )
            log_event(body)


def log_event(body: bytes) -> None:
    for line in to_log_lines(body):
        log.warning(line)


def wake_relay(settings: Settings) -> None:
    """Also log why events wait, and give the relay the connections that it lacks."""
    report = control.report(settings.state_dir)
    if report.problem and report.fingerprint == settings.fingerprint:
        log.warning("Lineage events wait in the spool until this is mended:\n%s", report.problem)
    if control.wake(settings, from_airflow=True):
        control.hand_over(settings, report, connection_secret)


@contextmanager
def never_failing(action: str) -> Iterator[None]:
    try:
        yield
    except Exception:
        log.warning("Lineage could not %s.", action, exc_info=True)
