"""Runs the receiver until it is told to stop, and then saves what it holds."""

import asyncio
import signal
import socket
from collections.abc import Callable
from http import HTTPMethod
from ipaddress import ip_address

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Route

from parsewatch.collector.recorder import Recorder
from parsewatch.settings import Database, ParsewatchError, without_password
from parsewatch.transfer.traces.receiving import PATHS, Received, Receiver

MOST_CONNECTIONS = 500
_TICK_SECONDS = 0.5
_LAST_REQUESTS_SECONDS = 3


def serve(
    db: Database,
    *,
    host: str | None,
    port: int,
    token: str | None,
    app: str | None,
    store_text: bool,
    say: Callable[[str], None],
) -> Received:
    with _listen(host or ("0.0.0.0" if token else "127.0.0.1"), port, token) as listener:
        recorder = Recorder(db=db, store_text=store_text)
        receiver = Receiver(recorder, token, app, say)
        config = uvicorn.Config(
            Starlette(routes=[Route("/{path:path}", receiver.export, methods=[*HTTPMethod])]),
            log_level="error",
            lifespan="off",
            ws="none",
            limit_concurrency=MOST_CONNECTIONS,
            timeout_graceful_shutdown=_LAST_REQUESTS_SECONDS,
        )
        server = uvicorn.Server(config)
        # uvicorn raises a signal again once it has stopped, which would end the process too soon.
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            number = getattr(signal, name, None)
            if number and signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda *_: setattr(server, "should_exit", True))
        address, port = listener.getsockname()[:2]
        say(
            f"Receiving traces at http://{f'[{address}]' if ':' in address else address}:{port}"
            f"{PATHS[0]}, for {without_password(recorder.destination)}"
        )
        try:
            asyncio.run(_run(server, listener, receiver))
        finally:
            received = receiver.finish()
    if not recorder.flush():
        say("Not every call is in the warehouse yet. `parsewatch doctor` says why.")
    return received


async def _run(server: uvicorn.Server, listener: socket.socket, receiver: Receiver) -> None:
    serving = asyncio.create_task(server.serve([listener]))
    while not (await asyncio.wait([serving], timeout=_TICK_SECONDS))[0]:
        receiver.close_quiet()
    await serving


def _listen(host: str, port: int, token: str | None) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not (token or ip_address(address[0]).is_loopback):
            raise ParsewatchError(
                f"Others could reach {host}. Set PARSEWATCH_TOKEN to a secret, and have each"
                " exporter send it as `Authorization: Bearer TOKEN`."
            )
        listener = socket.create_server(address, family=family)
    except OSError as error:
        raise ParsewatchError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another with --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer waits 40 ms
    return listener
