"""Starts Streamlit with settings that are safe, whatever the user's own Streamlit settings say."""

import gc
import importlib
import ipaddress
import os
import socket
import sys
import threading
import time
import webbrowser
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from streamlit import auth_util, config, delta_generator, net_util
from streamlit.errors import StreamlitAuthError
from streamlit.web import bootstrap

from parsewatch.analysis.alerts.links import dashboard_address
from parsewatch.settings import Database, ParsewatchError, warehouse_url, without_password
from parsewatch.warehouse import Warehouse

LOGIN_REQUIRED = "--login-required"
_ENTRY = str(Path(__file__).with_name("app.py"))
_CALLBACK = "/oauth2callback"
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
    login: bool,
    announce: Callable[[str], None],
) -> None:
    # In the environment, where the analysis inherits it and a process list does not show it.
    os.environ["PARSEWATCH_DB"] = url = warehouse_url(db)
    private = _is_loopback(host)
    settings = {**_SETTINGS, "server.address": host}
    if private and not (behind_proxy or login):
        settings["server.allowedHosts"] = ["localhost", "127.0.0.1", host]  # no DNS rebinding
    needs_login = login or not (private or behind_proxy)
    settings["server.port"] = port = _free_port(host, port)
    config._main_script_path = _ENTRY  # where Streamlit looks for the theme
    bootstrap.load_config_options(settings)
    public = _login_address(host) if needs_login else dashboard_address() if behind_proxy else None
    for name, value in _settings_for(public).items():
        settings[name] = value
        config.set_option(name, value)
    # A WebSocket from an unknown origin makes Streamlit ask outside hosts for this one's address.
    net_util.get_external_ip = net_util.get_internal_ip = lambda: None  # type: ignore[assignment]

    def when_up() -> None:
        _wait_for(host, port)
        address = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        where = f"{public}, by way of {address}" if public not in (None, address) else address
        announce(f"The dashboard for {without_password(url)} is at {where} (Ctrl+C stops it).")
        if behind_proxy and not needs_login:
            announce("It asks for no login, so the proxy must. --login adds OIDC login.")
        if behind_proxy and not public:
            announce(
                "Set PARSEWATCH_DASHBOARD_URL to the address that people open. Without it, pages"
                " load only if the proxy passes on the browser's Host header, with its port."
            )
        if private and not public and sys.stderr.isatty() and _has_screen():
            webbrowser.open(address)

    _load_pages(url)
    threading.Thread(target=when_up, daemon=True).start()
    # Streamlit prints before it stops, and never stops if nobody reads its output any more.
    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
        bootstrap.run(_ENTRY, False, [LOGIN_REQUIRED] * needs_login, settings)


def _load_pages(url: str) -> None:
    """Before the first tab, which would otherwise wait for the imports."""
    importlib.import_module("parsewatch.dashboard.shell")
    with suppress(ParsewatchError):  # the page explains it
        Warehouse(url).close()  # imports the driver, and does not connect
    # Or the first element finds the file of every module, to see whether this is a REPL.
    delta_generator._use_warning_has_been_displayed = True
    gc.freeze()  # or a collection that walks all modules stalls a page now and then


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _settings_for(public_address: str | None) -> dict[str, Any]:
    """Streamlit takes a WebSocket only from the origin in `Host`, which a proxy may replace."""
    if public_address is None:
        return {}
    settings: dict[str, Any] = {"server.corsAllowedOrigins": [public_address]}
    if path := urlsplit(public_address).path.strip("/"):
        settings["server.baseUrlPath"] = path
    return settings


def _login_address(host: str) -> str:
    """Where people open the dashboard: a login holds only at the origin that it returns to."""
    section = auth_util.get_secrets_auth_section()
    if not section:
        raise ParsewatchError(
            f"Anyone who can reach {host} could read your models' outputs. Set up Streamlit's OIDC"
            " login under [auth] in .streamlit/secrets.toml, which is absent or cannot be read, or"
            " pass --behind-proxy without --login if an authenticating proxy stands in front."
        )
    try:
        auth_util.validate_auth_credentials("default")
        callback = auth_util.get_redirect_uri(section) or ""
    except StreamlitAuthError as error:
        raise ParsewatchError(" ".join(str(error).split())) from None
    if not (callback.startswith(("http://", "https://")) and callback.endswith(_CALLBACK)):
        raise ParsewatchError(
            "`redirect_uri` in .streamlit/secrets.toml must be the address that people open and"
            f" then {_CALLBACK}, such as https://parsewatch.example.com{_CALLBACK}."
        )
    if not auth_util.is_authlib_installed():
        raise ParsewatchError('OIDC login needs Authlib: pip install "streamlit[auth]"')
    return callback.removesuffix(_CALLBACK)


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
