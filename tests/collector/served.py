"""What servers and workers run. Each piece of work is two calls, of which one stays open."""

import asyncio

import parsewatch
from tests.collector.programs import PARSER, extract


def work():
    extract(1)
    return PARSER.parse('{"name": "数据结构", "credit": 3}').credit


def watch_and_work():
    parsewatch.watch()
    return work()


def wsgi(_, start_response):
    start_response("200 OK", [])
    return [str(work()).encode()]


async def asgi(scope, receive, send):
    """Watches from its start, answers slowly, and works once more as it shuts down."""
    if scope["type"] == "lifespan":
        await receive()
        parsewatch.watch()
        await send({"type": "lifespan.startup.complete"})
        await receive()
        work()
        await send({"type": "lifespan.shutdown.complete"})
    else:
        await send({"type": "http.response.start", "status": 200})
        await asyncio.sleep(0.3)
        await send({"type": "http.response.body", "body": str(work()).encode()})
