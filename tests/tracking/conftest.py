import pytest

import parsewatch
from parsewatch import ParseWatch
from parsewatch.collector.recorder import Recorder


@pytest.fixture(autouse=True)
def own_faults_surface(monkeypatch):
    monkeypatch.setattr(ParseWatch, "raise_error", True)
    yield
    parsewatch.unwatch()


@pytest.fixture
def handler():
    return ParseWatch()


@pytest.fixture
def config(handler):
    return {"callbacks": [handler]}


@pytest.fixture
def submitted(monkeypatch):
    """The observed calls, taken before they are diagnosed and stored."""
    calls = []
    monkeypatch.setattr(Recorder, "submit", lambda self, call: calls.append(call))
    monkeypatch.setattr(
        Recorder, "submit_unwritten", lambda self, write, notes, _: calls.append(write(notes))
    )
    return calls
