"""A proxy on loopback that falls silent, as a paused server or a stuck pooler does."""

import socket
import threading
from contextlib import suppress


class Proxy:
    """A silent connection stays open at both ends, and nothing passes."""

    def __init__(self, port):
        # The first connection to send these bytes falls silent before they pass.
        self.silent_at = None
        self.is_paused = False
        self._target = port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._ends, self._silent = [], set()
        self.port = self._listener.getsockname()[1]

    def to(self, url):
        return url.replace(f":{self._target}/", f":{self.port}/")

    def go_silent(self):
        """For the open connections. New ones work, unless `is_paused`."""
        self._silent.update(self._ends)

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        for end in [self._listener, *self._ends]:
            _hang_up(end)
            end.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                pair = (
                    self._listener.accept()[0],
                    socket.create_connection(("127.0.0.1", self._target)),
                )
                self._ends += pair
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=self._forward, args=ends, daemon=True).start()

    def _forward(self, source, target):
        with suppress(OSError):
            while data := source.recv(65_536):
                if self.silent_at and self.silent_at in data:
                    self.silent_at = None
                    self._silent |= {source, target}
                if source not in self._silent and not self.is_paused:
                    target.sendall(data)
        if source not in self._silent:
            _hang_up(target)


def _hang_up(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
