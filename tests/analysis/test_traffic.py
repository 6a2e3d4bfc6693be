"""Counting a chain's calls from spans."""

import random

from parsewatch.analysis.traffic import Traffic
from parsewatch.warehouse.spans import Span, calls_in

DAY = 1_000


def test_a_span_has_a_call_at_each_end_and_the_rest_spread_evenly():
    long, single, late = Span(0, 100, 12), Span(30, 30, 1), Span(200, 300, 2)
    traffic = Traffic([late, long, single])
    assert (traffic.before(30), traffic.between(30, 200), traffic.between(200, None)) == (4, 8, 1)
    assert (traffic.others([long]), traffic.share([late])) == (1, 1)
    assert traffic.pauses([single, late]) == [8]


def test_no_rounding_is_carried_from_one_day_to_the_next():
    chance = random.Random(0)
    days = [
        [
            Span(*sorted(chance.sample(range(n * DAY, (n + 1) * DAY), 2)), chance.randint(2, 50))
            for _ in range(4)
        ]
        for n in range(100)
    ]
    traffic = Traffic(span for day in days for span in day)
    for n in chance.sample(range(100), 100):
        assert traffic.before(min(days[n]).first) == sum(map(calls_in, days[:n]))
