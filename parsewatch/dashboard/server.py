"""Starts Streamlit with settings that are safe, whatever the user's own Streamlit settings say."""

import importlib
import ipaddress
import os
import socket
import sys
import threading
import time
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from streamlit import auth_util, config, net_util
from streamlit.errors import StreamlitAuthError
from streamlit.web import bootstrap

from parsewatch.settings import Database, ParsewatchError, warehouse_url, without_password

LOGIN_REQUIRED = "--login-required"
_ENTRY = str(Path(__file__).with_name("app.py"))
_USUAL_PORTS = range(8501, 8601)
_SETTINGS: dict[str, Any] = {
    "server.headless": True,  # or it asks for an e-mail address, and uploads it
    "server.enableCORS": True,
    "server.enableXsrfProtection": True,
    "server.enableStaticServing": False,
    "server.enableAgentApi": False,
    "server.fileWatcherType": "none",
    "browser.gatherUsageStats": False,
    "client.showErrorDetails": "none",
    "client.showErrorLinks": False,
    "client.toolbarMode": "viewer",
    "client.disableDataExport": True,  # its CSV would let a spreadsheet run recorded text
    "runner.magicEnabled": False,
    "runner.postScriptGC": False,  # a full collection after each run stalls the next page
    "logger.hideWelcomeMessage": True,
    "logger.level": "warning",
}


def serve(
    db: Database,
    *,
    host: str,
    port: int | None,
    behind_proxy: bool,
    announce: Callable[[str], None],
) -> None:
    # In the environment, where the analysis inherits it and a process list does not show it.
    os.environ["PARSEWATCH_DB"] = url = warehouse_url(db)
    private = _is_loopback(host)
    settings = {**_SETTINGS, "server.address": host}
    if private and not behind_proxy:
        settings["server.allowedHosts"] = ["localhost", "127.0.0.1", host]  # no DNS rebinding
    needs_login = not (private or behind_proxy)
    settings["server.port"] = port = _free_port(host, port)
    config._main_script_path = _ENTRY  # where Streamlit looks for the theme
    bootstrap.load_config_options(settings)
    if needs_login:
        _check_login(host)
    # A WebSocket from an unknown origin makes Streamlit ask outside hosts for this one's address.
    net_util.get_external_ip = net_util.get_internal_ip = lambda: None  # type: ignore[assignment]

    def when_up() -> None:
        _wait_for(host, port)
        address = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        announce(f"The dashboard for {without_password(url)} is at {address} (Ctrl+C stops it).")
        if private and sys.stderr.isatty() and _has_screen():
            webbrowser.open(address)
        importlib.import_module("parsewatch.dashboard.shell")  # while the browser loads

    threading.Thread(target=when_up, daemon=True).start()
    bootstrap.run(_ENTRY, False, [LOGIN_REQUIRED] * needs_login, settings)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _check_login(host: str) -> None:
    try:
        auth_util.validate_auth_credentials("default")
    except StreamlitAuthError:
        raise ParsewatchError(
            f"Anyone who can reach {host} could read your models' outputs. Set up Streamlit's OIDC"
            " login under [auth] in .streamlit/secrets.toml, or pass --behind-proxy if an"
            " authenticating proxy stands in front."
        ) from None
    if find_spec("authlib") is None:
        raise ParsewatchError("OIDC login needs parsewatch's `login` extra.")


def _free_port(host: str, wanted: int | None) -> int:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for port in [wanted] if wanted else _USUAL_PORTS:
        try:
            socket.create_server((host, port), family=family).close()
        except OSError as error:
            reason = error.strerror
        else:
            return port
    raise ParsewatchError(f"Cannot listen on {host}, port {port}: {reason}")


def _wait_for(host: str, port: int) -> None:
    while True:
        with suppress(OSError), socket.create_connection((host, port), timeout=1):
            return
        time.sleep(0.05)


def _has_screen() -> bool:
    """Without one, `webbrowser` would start a text browser over the terminal."""
    return sys.platform != "linux" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys())
