"""``serve``: the hub. It takes events, runs the relay, and serves the page and the API."""

from __future__ import annotations

import os
import signal
import socket
from contextlib import closing, suppress
from typing import Annotated

import typer

from airflow_lineage_mapping.cli.options import settings_of
from airflow_lineage_mapping.cli.output import notice
from airflow_lineage_mapping.config import load_config
from airflow_lineage_mapping.problems import Problem, UserError

DEFAULT_PORT = 8790


def serve(
    ctx: typer.Context,
    host: Annotated[
        str, typer.Option(help="Listen on this address. Any but loopback needs hub.token.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="Listen on this port. Give 0 for any free one.")
    ] = DEFAULT_PORT,
) -> None:
    """Serve the lineage page for a browser, and run a hub for other hosts.

    The page is at http://127.0.0.1:8790/. It also serves the API and receives events.

    Example: lineage-mapping serve

    Example: lineage-mapping --config hub.yaml serve --host 0.0.0.0
    """
    import uvicorn

    from airflow_lineage_mapping.relay import control, ownership
    from airflow_lineage_mapping.web.hub import require_fit
    from airflow_lineage_mapping.web.reloading_hub import ReloadingHub

    settings = settings_of(ctx)
    config = load_config(settings)
    require_fit(config, host)
    ownership.require_owner(settings)
    with (
        _listen(host, port) as listener,
        closing(ReloadingHub(settings, config, host)) as app,
        control.hosted(settings),
    ):
        options = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=10)
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        # Uvicorn repeats the signal that stopped it, which must not skip stopping the relay.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            notice(f"The page is at {url}/ and events go to {url}/api/v1/lineage. Ctrl-C stops.")
            uvicorn.Server(options).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        cause = f"Cannot listen on {host}, port {port}: {reason}."
        raise UserError(Problem(cause, "choose another with --host or --port.")) from None
    # Connections inherit this. Without it each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
