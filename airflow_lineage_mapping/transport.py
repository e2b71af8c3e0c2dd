"""The OpenLineage transport: add context, mask secrets, write to the spool, wake the relay.

A task waits for ``emit``, often in a fresh fork that is killed after ten seconds and never closed.
So there is no thread, network or heavy import here, and the event is in a file before it returns.
"""

from __future__ import annotations

import logging
import sys
import time
from typing import Any

from openlineage.client.transport import Config, Transport

from airflow_lineage_mapping.event.access import Event, encode
from airflow_lineage_mapping.event.masking import mask_event
from airflow_lineage_mapping.event.serialize import serialize
from airflow_lineage_mapping.provider.credentials import known_secrets
from airflow_lineage_mapping.provider.hosts import is_disposable
from airflow_lineage_mapping.provider.relay_calls import log_event, never_failing, wake_relay
from airflow_lineage_mapping.relay import control, ownership
from airflow_lineage_mapping.settings import Settings
from airflow_lineage_mapping.spool.directory import Spool

log = logging.getLogger(__name__)

# A burst of events shares one look at the configuration and at the relay's report.
_LOOK_GAP = 1.0
# It asks for one prompt sync too. The relay syncs the others unless it stores them first.
_SYNC_GAP = 0.1


class MappingConfig(Config):
    """Unchecked on purpose: a broken configuration must not stop an event reaching the spool."""

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()

    @classmethod
    def from_dict(cls, params: dict[str, Any]) -> MappingConfig:
        return cls(Settings.from_dict(params))


class MappingTransport(Transport):
    kind = "lineage_mapping"
    config_class = MappingConfig

    def __init__(self, config: MappingConfig) -> None:
        self._configured = self._settings = config.settings
        self._spool = Spool(self._settings.state_dir)
        self._looked_at: float | None = None
        self._synced_at = -_SYNC_GAP

    def emit(self, event: Any) -> None:
        for captured in _capture(event):
            self._write(encode(captured))

    def _write(self, body: bytes) -> None:
        look = self._looked_at is None or time.monotonic() - self._looked_at > _LOOK_GAP
        if look:
            self._follow_configuration()
        try:
            name = self._spool.write(body)
        except OSError as error:
            log.warning(
                "Lineage cannot be written to %s (%s). The event follows; "
                "`lineage-mapping import` reads it from this log.",
                self._spool.folder,
                error,
            )
            log_event(body)
            self._spool.count_logged(1)
            return
        if time.monotonic() - self._synced_at >= _SYNC_GAP:
            self._sync(name)
        with never_failing("wake the relay; the event waits in the spool"):
            if look or not control.poke(self._spool.state_dir):
                wake_relay(self._settings)
            # A ``run_as_user`` task cannot see the spool, so it cannot wait for delivery either.
            if not self._spool.is_ours() and is_disposable(self._settings):
                log_event(body)

    def _sync(self, name: str) -> None:
        """A busy disk can take long over this, so a running relay does it in the task's place."""
        with never_failing("make the event safe from a power cut"):
            if control.ask_to_sync(self._spool.state_dir, name):
                self._synced_at = time.monotonic()
            else:
                self._spool.sync(name)

    def _follow_configuration(self) -> None:
        if self._looked_at is not None:
            self._settings = self._configured.reread()
        with never_failing("note whose the state directory is"):
            self._settings = ownership.claim(self._settings)
        self._spool = Spool(self._settings.state_dir)
        self._looked_at = time.monotonic()


def _capture(event: Any) -> list[Event]:
    """The event, after those of the dbt models that its task built."""
    plain: Event = serialize(event)
    events = [plain]
    if "airflow" in sys.modules:
        from airflow_lineage_mapping.provider.context import live

        with never_failing("add the task's context"):
            live.add_context(plain)
            events[:0] = live.events_below(plain)
    secrets = known_secrets()
    for one in events:
        mask_event(one, secrets)
    return events
