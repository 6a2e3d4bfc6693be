"""The system's nginx, on loopback, with the configuration that docs/serving.md gives."""

import os
import re
import shutil
import subprocess
from contextlib import contextmanager

from tests.servers import running
from tests.support import ROOT, eventually
from tests.systems import is_listening, need
from tests.test_docs import blocks

# Chromium resolves it to loopback by itself, and Streamlit does not trust it as it does localhost.
HOST = "tools.localhost"
VIEWER = {"username": "viewer", "password": "only for this test"}
_TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


def documented(language):
    (block,) = blocks(ROOT / "docs" / "serving.md", language)
    return block


@contextmanager
def nginx(folder, port, dashboard_port, *, asks_password=True):
    program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    need(program, "needs nginx: apt-get install nginx")
    site = (
        documented("nginx")
        .replace("listen 443", f"listen 127.0.0.1:{port}")
        .replace("tools.example.com", HOST)
        .replace(":8501", f":{dashboard_port}")
        .replace("/etc/nginx", str(folder))
    )
    if not asks_password:
        site = re.sub(r"auth_basic.*", "", site)
    temporary = "".join(f"{kind}_temp_path {folder / kind};" for kind in _TEMPORARY)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/nginx.pid; events {{}}\n"
        f"http {{ access_log off; {temporary}\n{site} }}"
    )
    (folder / "parsewatch.htpasswd").write_text("{username}:{{PLAIN}}{password}\n".format(**VIEWER))
    certify = "openssl req -x509 -newkey rsa:2048 -nodes -keyout tools.key -out tools.crt -subj"
    subprocess.run([*certify.split(), f"/CN={HOST}"], cwd=folder, check=True, capture_output=True)
    with running(program, "-e", "stderr", "-c", folder / "nginx.conf") as server:
        eventually(lambda: server.poll() is not None or is_listening(port))
        assert server.poll() is None
        yield
