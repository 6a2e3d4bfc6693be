"""Totals are exact under servers and job queues, with no code from the user."""

import signal
import socket
from contextlib import closing
from http.client import HTTPConnection

import pytest
from celery import Celery
from redis import Redis
from rq import Queue

from tests import servers
from tests.servers import running_python
from tests.support import eventually, stored_calls

WATCH = "import parsewatch, sys; parsewatch.watch()\n"


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        yield listening


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with servers.redis(tmp_path_factory.mktemp("redis")) as url:
        yield url


def ask(listener):
    client = HTTPConnection(*listener.getsockname(), timeout=90)
    client.request("GET", "/", headers={"Connection": "close"})
    return closing(client.getresponse())


def test_uvicorn_finishes_its_requests_after_sigterm_and_dies_of_it(listener):
    command = ("-m", "uvicorn", "tests.collector.served:asgi", "--fd", listener.fileno())
    with running_python(*command, pass_fds=[listener.fileno()]) as server, ask(listener) as answer:
        server.terminate()
        assert (answer.read(), server.wait(90)) == (b"3", -signal.SIGTERM)
    assert len(stored_calls()) == 4


@pytest.mark.parametrize(
    ("worker", "app", "calls"),
    [
        ("-k gevent --max-requests=2", "wsgi", 6),
        ("-k uvicorn.workers.UvicornWorker", "asgi", 8),
    ],
)
def test_gunicorns_workers_when_they_stop(listener, worker, app, calls, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))  # for gunicorn's control socket
    script = WATCH + "from gunicorn.app.wsgiapp import run; run()"
    options = ("--preload", *worker.split(), "-b", f"fd://{listener.fileno()}")
    command = ("-c", script, *options, f"tests.collector.served:{app}")
    with running_python(*command, pass_fds=[listener.fileno()]) as server:
        for _ in range(3):
            with ask(listener) as answer:
                assert answer.read() == b"3"
        server.terminate()
        assert server.wait(90) == 0
    assert len(stored_calls()) == calls


@pytest.mark.parametrize(("start", "job"), [(WATCH, "work"), ("", "watch_and_work")])
def test_rq_jobs_whether_the_worker_or_the_job_watches(redis, start, job):
    with Redis.from_url(redis) as connection:
        queue = Queue(connection=connection)
        jobs = [queue.enqueue(f"tests.collector.served.{job}") for _ in range(2)]
        script = start + "from rq.cli import main; main()"
        with running_python("-c", script, "worker", "--burst", "--url", redis):
            # The worker itself can take a minute to leave, also without parsewatch.
            eventually(lambda: [job.return_value() for job in jobs] == [3, 3], 120)
            eventually(lambda: len(stored_calls()) >= 4)
    assert len(stored_calls()) == 4


def test_celerys_children_when_they_are_replaced_and_when_the_worker_stops(redis):
    script = """
from celery import Celery
from tests.collector.served import work
app = Celery(broker=sys.argv[1], backend=sys.argv[1])
app.task(name="work")(work)
app.worker_main(["worker", "--concurrency=1", "--max-tasks-per-child=2", "--without-mingle"])
"""
    with Celery(broker=redis, backend=redis) as client:
        tasks = [client.send_task("work").id for _ in range(3)]
        with running_python("-c", WATCH + script, redis) as worker:
            eventually(lambda: all(client.backend.get_result(task) == 3 for task in tasks), 120)
            worker.terminate()
            assert worker.wait(90) == 0
    assert len(stored_calls()) == 6
