"""`flush` keeps to any timeout."""

import math
import threading

from parsewatch import ParseWatch
from parsewatch.collector import pipeline
from tests.support import record, stored_calls


def test_a_flush_may_wait_for_ever():
    handler = ParseWatch()
    handler.record(record())
    assert handler.flush(math.inf)
    assert len(stored_calls()) == 1


def test_a_flush_past_its_timeout_ends_its_batch_early(monkeypatch):
    monkeypatch.setattr(pipeline, "STINT_SECONDS", -1)
    may_go_on, prepared_by_flush = threading.Event(), []

    def mask(text):
        if threading.get_ident() != threading.main_thread().ident:
            may_go_on.wait(30)
        elif text == "no JSON":
            prepared_by_flush.append(text)
        return text

    handler = ParseWatch(mask=mask)
    for _ in range(20):
        handler.record(record("no JSON"))
    assert not handler.flush(0)
    may_go_on.set()
    assert len(prepared_by_flush) <= 1
    assert handler.flush(60)
    assert len(stored_calls()) == 20
