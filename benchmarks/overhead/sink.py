"""A loopback server that takes the tracers' exports. Its CPU is not counted."""

import gzip
import io
from http.server import BaseHTTPRequestHandler
from typing import Any


class SinkHandler(BaseHTTPRequestHandler):
    """Accept anything. Bodies are kept and decoded only after the timing is over."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def handle_request(self) -> None:
        self.server.bodies.append((self.headers.get("Content-Encoding"), self.read_body()))
        answer = b"" if self.path.endswith("/v1/traces") else b"{}"
        if self.path.endswith("/info"):  # enable LangSmith's compressed multipart ingest
            answer = b'{"version": "1.0.0", "instance_flags": {"zstd_compression_enabled": true}}'
        self.send_response(200)
        self.send_header("Content-Type", "application/json" if answer else "application/x-protobuf")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    do_GET = do_POST = do_PUT = do_PATCH = handle_request

    def log_message(self, *args: Any) -> None:
        pass


def decode(encoding: str | None, body: bytes) -> bytes:
    if encoding == "gzip":
        return gzip.decompress(body)
    if encoding == "zstd":
        import zstandard  # installed with langchain-core

        reader = zstandard.ZstdDecompressor().stream_reader
        return reader(io.BytesIO(body), read_across_frames=True).read()
    return body
