"""Who can reach the dashboard, and whom it contacts."""

import os
import socket
import subprocess
from http.client import HTTPConnection

import pytest
from playwright.sync_api import expect

from tests.browser import dashboard
from tests.support import ROOT, cli

LOGIN = """
[auth]
redirect_uri = "http://127.0.0.1/oauth2callback"
cookie_secret = "only for this test"
client_id = "test"
client_secret = "test"
server_metadata_url = "http://127.0.0.1:9/never-asked"
"""
# Loaded into the server. It notes, and refuses, any look-up of or connection to another host.
WATCHMAN = """
import sys

def refuse(event, arguments):
    if event in ("socket.getaddrinfo", "socket.connect"):
        host = arguments[0] if event == "socket.getaddrinfo" else arguments[1][0]
        with open(__file__ + ".log", "a") as log:
            print(host, file=log)
        if host != "127.0.0.1":
            raise OSError("refused by the test")

sys.addaudithook(refuse)
"""


def websocket_status(port, host, origin):
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    headers = {
        "Host": f"{host}:{port}",
        "Origin": f"http://{origin}:{port}",
        "Upgrade": "websocket",
    }
    headers |= {"Connection": "Upgrade", "Sec-WebSocket-Version": "13"}
    connection.request(
        "GET", "/_stcore/stream", None, headers | {"Sec-WebSocket-Key": "A" * 22 + "=="}
    )
    return connection.getresponse().status


def test_it_serves_loopback_alone_and_contacts_nobody(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(WATCHMAN)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("STREAMLIT_SERVER_ADDRESS", "127.0.0.2")
    monkeypatch.setenv("PARSEWATCH_DASHBOARD_URL", "http://other.invalid/elsewhere")
    with dashboard(tmp_path / "w.db") as server:
        assert websocket_status(server.port, "127.0.0.1", "127.0.0.1") == 101
        assert websocket_status(server.port, "127.0.0.1", "other.invalid") == 403
        assert websocket_status(server.port, "rebound.invalid", "rebound.invalid") == 403
        with pytest.raises(OSError):
            socket.create_connection(("127.0.0.2", server.port), timeout=2)
        taken = cli("dashboard", "--port", server.port, check=False)
    assert set((tmp_path / "sitecustomize.py.log").read_text().split()) == {"127.0.0.1"}
    assert (taken.returncode, "Cannot listen" in taken.stderr) == (2, True)


def test_another_address_is_refused_without_login_or_proxy(tmp_path):
    done = cli("dashboard", "--host", "0.0.0.0", cwd=tmp_path, check=False)
    assert (done.returncode, "--behind-proxy" in done.stderr) == (2, True)


def test_behind_a_proxy_its_host_name_is_served_and_it_stops_with_its_output_closed(tmp_path):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with dashboard(tmp_path / "w.db", "--behind-proxy", **pipes) as server:
        assert any(b"Set PARSEWATCH_DASHBOARD_URL" in server.stderr.readline() for _ in range(3))
        assert websocket_status(server.port, "proxy.invalid", "proxy.invalid") == 101
        assert websocket_status(server.port, "127.0.0.1", "proxy.invalid") == 403
        server.stdout.close()
        server.terminate()
        try:
            server.wait(60)
        finally:
            server.kill()


def test_behind_a_proxy_that_replaces_the_host_only_its_own_pages_connect(tmp_path, monkeypatch):
    monkeypatch.setenv("PARSEWATCH_DASHBOARD_URL", "https://Proxy.invalid/")
    with dashboard(tmp_path / "w.db", "--behind-proxy") as server:
        assert websocket_status(server.port, "127.0.0.1", "proxy.invalid") == 101
        assert websocket_status(server.port, "127.0.0.1", "other.invalid") == 403
        assert websocket_status(server.port, "proxy.invalid", "other.proxy.invalid") == 403


@pytest.mark.parametrize(
    ("secrets", "cause"),
    [
        (LOGIN.replace("client_id", "id"), "missing the following keys: ['client_id']"),
        (LOGIN.replace("/oauth2callback", ""), "and then /oauth2callback"),
        (LOGIN, 'pip install "streamlit[auth]"'),
    ],
    ids=["key", "address", "library"],
)
def test_a_login_that_cannot_work_is_refused_with_its_cause(secrets, cause, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['authlib'] = None")
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}{os.pathsep}{ROOT}")
    (tmp_path / ".streamlit").mkdir()
    (tmp_path / ".streamlit" / "secrets.toml").write_text(secrets)
    done = cli("dashboard", "--behind-proxy", "--login", cwd=tmp_path, check=False)
    assert (done.returncode, cause in " ".join(done.stderr.split())) == (2, True)


def test_with_oidc_nothing_shows_before_login(tmp_path, page):
    (tmp_path / ".streamlit").mkdir()
    (tmp_path / ".streamlit" / "secrets.toml").write_text(LOGIN)
    with dashboard(tmp_path / "w.db", "--host", "0.0.0.0", cwd=tmp_path) as server:
        page.goto(f"{server.address}/calls")
        expect(page.get_by_role("button", name="Log in")).to_be_visible()
        assert "w.db" not in page.content()
        assert not (tmp_path / "w.db").exists()
