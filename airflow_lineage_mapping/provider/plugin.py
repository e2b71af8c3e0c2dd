"""The plugin that Airflow loads by entry point, in every one of its processes.

Until the transport is configured it holds nothing. Then it loads the transport, so that no fork
has to, and adds the listener and the page.
"""

from __future__ import annotations

import logging
from importlib import import_module
from typing import Any

from airflow import __version__ as airflow_version
from airflow.plugins_manager import AirflowPlugin

from airflow_lineage_mapping.problems import UserError
from airflow_lineage_mapping.provider.configured import (
    TRANSPORT_TYPE,
    configured_settings,
    is_configured_by_connection,
)

log = logging.getLogger(__name__)


class LineageMappingPlugin(AirflowPlugin):
    name = "lineage_mapping"


def _attributes() -> dict[str, Any]:
    # A plugin may load before connections can be read. The listener looks again in each task.
    by_connection = is_configured_by_connection()
    settings = None if by_connection else configured_settings()
    if settings is None and not by_connection:
        return {}
    try:
        from airflow.providers.openlineage import conf
    except ModuleNotFoundError as error:
        if error.name != "airflow.providers.openlineage":
            raise
        from airflow_lineage_mapping.provider.installation import NO_PROVIDER

        log.warning("airflow-lineage-mapping: %s Fix: %s", NO_PROVIDER.cause, NO_PROVIDER.fix)
        return {}

    attributes: dict[str, Any] = {}
    if not conf.is_disabled():
        from airflow_lineage_mapping.provider import preload
        from airflow_lineage_mapping.provider.listener import Listener
        from airflow_lineage_mapping.provider.relay_calls import never_failing

        import_module(TRANSPORT_TYPE.rpartition(".")[0])
        attributes["listeners"] = [Listener()]
        if preload.is_a_celery_workers_start():
            with never_failing("load its parts before the worker's tasks"):
                preload.load()
    try:
        page = import_module(f"{__package__}.ui.airflow{airflow_version.split('.')[0]}")
        attributes |= page.plugin_attributes(settings)
    except Exception:
        log.warning("The lineage page cannot be shown. Events are not affected.", exc_info=True)
    return attributes


try:
    for _name, _value in _attributes().items():
        setattr(LineageMappingPlugin, _name, _value)
except UserError as error:
    log.warning("%s", error)
