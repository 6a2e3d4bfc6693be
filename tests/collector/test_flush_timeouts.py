"""`flush` keeps to any timeout."""

import math

from parsewatch import ParseWatch
from tests.support import record, stored_calls


def test_a_flush_may_wait_for_ever():
    handler = ParseWatch()
    handler.record(record())
    assert handler.flush(math.inf)
    assert len(stored_calls()) == 1
