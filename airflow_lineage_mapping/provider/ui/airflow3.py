"""The page in Airflow 3: an entry in the navigation, and a tab on each DAG and task.

Every task loads the plugin, so the web code is imported only when the first request arrives.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from airflow import __version__ as airflow_version
from airflow.configuration import conf

from airflow_lineage_mapping.settings import Settings
from airflow_lineage_mapping.web.document import ICON_URL

PREFIX = "/lineage-mapping"

_DAG = "#/graph?dag={DAG_ID}"
_TASK = _DAG + "&task={TASK_ID}"
_INSTANCE = _TASK + "&run={RUN_ID}&map={MAP_INDEX}"
_PLACES = {"nav": "", "dag": _DAG, "dag_run": _DAG, "task": _TASK, "task_instance": _INSTANCE}


class _LazyApp:
    def __init__(self, settings: Settings | None, root: str) -> None:
        self._settings = settings
        self._root = root

    @cached_property
    def _app(self) -> Any:
        from airflow_lineage_mapping.provider.ui.fastapi_app import guarded_app

        return guarded_app(self._settings, f"{self._root}/api/v2/auth/login")

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        await self._app(scope, receive, send)


def _with_last_slash(app: Any, *, root: str) -> Any:
    """Without it, the page's address is not under the mount, and Airflow's own UI answers."""

    async def route(scope: Any, receive: Any, send: Any) -> None:
        if scope.get("path") in (PREFIX, root + PREFIX):
            scope = {**scope, "path": f"{scope['path']}/"}
        await app(scope, receive, send)

    return route


def _views_of(page: str) -> dict[str, Any]:
    views = [
        {
            "name": "Lineage",
            "href": page + address,
            "destination": place,
            "url_route": "lineage" if place == "nav" else f"lineage-{place.replace('_', '-')}",
            "icon": ICON_URL,
            "nav_top_level": True,
        }
        for place, address in _PLACES.items()
    ]
    return {"external_views": views}


def plugin_attributes(settings: Settings | None) -> dict[str, Any]:
    root = urlsplit(conf.get("api", "base_url", fallback="")).path.rstrip("/")
    app = {"name": "Lineage", "url_prefix": PREFIX, "app": _LazyApp(settings, root)}
    if airflow_version.startswith("3.0."):
        from airflow_lineage_mapping.provider.ui.airflow3_0 import links_to

        attributes = links_to(f"{root}{PREFIX}/")
    else:
        attributes = _views_of(f"{root}{PREFIX}/")
    slash = {"name": "Lineage address", "middleware": _with_last_slash, "kwargs": {"root": root}}
    attributes.setdefault("fastapi_root_middlewares", []).append(slash)
    return {"fastapi_apps": [app], **attributes}
