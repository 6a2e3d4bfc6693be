"""An OIDC provider on loopback. It lets `ada` in and refuses `bob`."""

import base64
import hashlib
import json
import secrets
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import RSAKey

CLIENT = "test"
"""The client's id, and its secret too."""
# As many as a person has in a company's directory. They make the login's cookies large.
_GROUPS = [hashlib.md5(bytes(number)).hexdigest() for number in range(60)]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        issuer, url = self.server.address, urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        match url.path:
            case "/.well-known/openid-configuration":
                ends = ("authorization", "token", "end_session")
                metadata = {f"{name}_endpoint": f"{issuer}/{name}" for name in ends}
                self._json(metadata | {"issuer": issuer, "jwks_uri": f"{issuer}/keys"})
            case "/keys":
                self._json({"keys": [self.server.key.as_dict(private=False)]})
            case "/authorization":
                self._send(200, self._choice_of_users(query), {"Content-Type": "text/html"})
            case "/end_session":
                self.server.logouts += 1
                self._send(302, "", {"Location": query["post_logout_redirect_uri"]})
            case _:
                self._send(404, "", {})

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        credentials = base64.b64encode(f"{CLIENT}:{CLIENT}".encode()).decode()
        assert self.headers["Authorization"] == f"Basic {credentials}"
        now = int(time.time())
        claims = {"iss": self.server.address, "aud": CLIENT, "iat": now, "exp": now + 600}
        claims |= {"sub": "ada", "nonce": self.server.nonces.pop(form["code"]), "groups": _GROUPS}
        token = jwt.encode({"alg": "RS256", "kid": "only"}, claims, self.server.key)
        self._json({"id_token": token, "access_token": "unused", "token_type": "Bearer"})

    def _choice_of_users(self, query):
        code = secrets.token_hex()
        self.server.nonces[code] = query["nonce"]
        back = f"{query['redirect_uri']}?{urlencode({'state': query['state']})}"
        return f'<a href="{back}&code={code}">ada</a> <a href="{back}&error=access_denied">bob</a>'

    def _json(self, body):
        self._send(200, json.dumps(body), {"Content-Type": "application/json"})

    def _send(self, status, body, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@contextmanager
def identity_provider():
    """Gives the server, with its `address` and its count of `logouts`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.address = f"http://127.0.0.1:{server.server_port}"
        server.key = RSAKey.generate_key(2048, {"kid": "only"})
        server.nonces, server.logouts = {}, 0
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
