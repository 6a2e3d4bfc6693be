"""Simulated traffic of one chain: how its calls end, and when they come."""

import tempfile
from datetime import UTC, datetime
from itertools import count, pairwise
from math import cos, pi
from pathlib import Path
from random import Random

from parsewatch.analysis.alerts.surges import (
    CALLS_JUDGED,
    OUTAGE,
    SPIKE,
    surges,
    usual_rate,
    without_repeats,
)
from parsewatch.analysis.rates import Rate
from parsewatch.collector.health.silence import arrival
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.ingest import Ingest
from parsewatch.warehouse.pulses import Beat, pulses
from parsewatch.warehouse.rows import OUTCOMES
from tests.support import DAY, HOUR, call

USUAL = 0.02
CALLS_A_DAY = 10_000
_BURST_SECONDS = 300
A_MONDAY = datetime(2026, 6, 1, tzinfo=UTC).timestamp()
_PASSED = Beat(0, b"", 0, None, None, OUTCOMES["first_try"])
_REJECTED = _PASSED._replace(signature_id=1, outcome=OUTCOMES["failed"])
UNREACHED = _REJECTED._replace(signature_id=None)


def steady(chance, calls, rate=USUAL):
    """They have no input hash, so each counts, as calls for different inputs do."""
    return [_REJECTED if chance.random() < rate else _PASSED for _ in range(calls)]


def _inserting(chance, calls, times, make):
    for place in sorted(chance.sample(range(len(calls)), times), reverse=True):
        calls[place:place] = make()
    return calls


def wandering(chance, calls):
    """The rate changes ten times a day, between 1.5% and 2.5%."""
    parts = (steady(chance, calls // 10, chance.uniform(0.015, 0.025)) for _ in range(10))
    return [each for part in parts for each in part]


def clustered(chance, calls):
    """Five times a day, two to four different inputs fail in a row."""
    return _inserting(chance, steady(chance, calls), 5, lambda: [_REJECTED] * chance.randint(2, 4))


def rate_limited(chance, calls):
    """Five times a day, the provider refuses two to five calls in a row."""
    return _inserting(chance, steady(chance, calls), 5, lambda: [UNREACHED] * chance.randint(2, 5))


def one_bad_input(chance, calls):
    """Each day one input is sent 20 to 2,000 times among other calls. Half or all of them fail."""

    def storm():
        given, rate = chance.randbytes(8), chance.choice([0.5, 1])
        repeats = steady(chance, int(20 * 100 ** chance.random()), rate)
        others = steady(chance, len(repeats) // chance.choice([1, 10, 10_000]))
        mixed = [each._replace(input_hash=given) for each in repeats] + others
        return chance.sample(mixed, len(mixed))

    return _inserting(chance, steady(chance, calls), 1, storm)


def false_alarms(kind_of_day, seed, days):
    """The days with any spike or outage, even one that is over by the next call. It has no past."""
    chance, alarms, before = Random(seed), 0, []
    pasts = {SPIKE: [], OUTAGE: []}
    for _ in range(days):
        today, raised = kind_of_day(chance, CALLS_A_DAY), False
        calls = before + today
        for gauge, past in pasts.items():
            usual = usual_rate(past)
            for end in range(len(calls), len(before), -CALLS_JUDGED // 2):
                start = max(end - CALLS_JUDGED, 0)
                known = usual if past else gauge.rate(calls[:start])
                judged = without_repeats(gauge, calls[start:end])
                # What began yesterday was counted then.
                raised |= any(start + s.start >= len(before) for s in surges(gauge, judged, known))
            past.append(gauge.rate(today))
        alarms, before = alarms + raised, today[-CALLS_JUDGED:]
    return alarms


def calls_until_caught(gauge, after, seed, past_calls=140_000):
    """`after` gives the calls that follow a steady past. None if they raise no alert."""
    chance = Random(seed)
    calls = steady(chance, min(past_calls, CALLS_JUDGED))
    older = past_calls - len(calls)
    mean = older * USUAL
    past = Rate(max(round(chance.gauss(mean, mean**0.5)), 0), older)
    more = after(chance)

    def has_alerted(number):
        so_far = calls + more[:number]
        return bool(
            surges(gauge, so_far[-CALLS_JUDGED:], past + gauge.rate(so_far[:-CALLS_JUDGED]))
        )

    if not has_alerted(len(more)):
        return None
    low, high = 0, len(more)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if has_alerted(middle) else (middle, high)
    return high


def _at_random(chance, days, calls_a_day, share_at=lambda _: 1):
    moment = 0.0
    while (moment := moment + chance.expovariate(calls_a_day / DAY)) < days * DAY:
        if chance.random() < share_at(moment):
            yield moment


def _bursts(starts, calls=8):
    return sorted(
        start + _BURST_SECONDS * number / calls for start in starts for number in range(calls)
    )


def _in_office(moment):
    return moment // DAY % 7 < 5 and 9 <= moment % DAY / HOUR < 17


def _long_tailed(chance, days):
    moment = 0.0
    while (moment := moment + chance.lognormvariate(6, 1.5)) < days * DAY:
        yield moment


# Each gives the seconds, from a Monday, of a chain's calls.
SCHEDULES = {
    "round the clock": lambda chance, days: _at_random(chance, days, 500),
    "quiet nights": lambda chance, days: _at_random(
        chance, days, 500, lambda at: max(0.01, -cos(2 * pi * at / DAY))
    ),
    "office hours": lambda chance, days: _at_random(chance, days, 1_000, _in_office),
    "weekdays": lambda chance, days: _at_random(chance, days, 500, lambda at: at // DAY % 7 < 5),
    "a daily batch": lambda chance, days: _bursts(
        day * DAY + 2 * HOUR + chance.uniform(0, 1_200) for day in range(days)
    ),
    "a daily batch, up to 4 hours late": lambda chance, days: _bursts(
        day * DAY + chance.uniform(0, 4 * HOUR) for day in range(days)
    ),
    "a weekly batch": lambda chance, days: _bursts(range(0, days * DAY, 7 * DAY), calls=50),
    "24 bursts a day": lambda chance, days: _bursts(_at_random(chance, days, 24)),
    "5 bursts a day": lambda chance, days: _bursts(_at_random(chance, days, 5)),
    "a burst every other day": lambda chance, days: _bursts(_at_random(chance, days, 0.5)),
    "bursts with long-tailed pauses": lambda chance, days: _bursts(_long_tailed(chance, days), 5),
    "10 calls a day": lambda chance, days: _at_random(chance, days, 10),
}


class Chain:
    """A real warehouse that is given calls up to a moment, and asked whether they have stopped."""

    def __init__(self):
        self._folder = tempfile.TemporaryDirectory()
        self._warehouse = Warehouse(Path(self._folder.name) / "chain.db")
        self._ingest = Ingest(self._warehouse)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._warehouse.close()
        self._folder.cleanup()

    def add(self, moments):
        self._ingest.write([call(time=A_MONDAY + moment) for moment in moments])

    def is_silent(self, moment):
        now = datetime.fromtimestamp(A_MONDAY + moment, UTC)
        (pulse,) = pulses(self._warehouse, Scope(), ["chain"], now).values()
        return arrival(pulse, now) == "stopped"


def false_silences(schedule, seed, days, shortest_pause=900):
    """Each pause is judged at its end, and a long one each six hours too. It has no past."""
    moments, alarms, given = list(schedule(Random(seed), days)), 0, 0
    with Chain() as chain:
        for place, (last, following) in enumerate(pairwise(moments), 1):
            if following - last >= shortest_pause:
                chain.add(moments[given:place])
                given = place
                alarms += any(map(chain.is_silent, range(int(following), int(last), -6 * HOUR)))
    return alarms


def minutes_until_missed(schedule, seed, stops_at):
    """After the first call that did not come."""
    moments = list(schedule(Random(seed), stops_at // DAY + 30))
    came = [moment for moment in moments if moment < stops_at]
    with Chain() as chain:
        chain.add(came)
        minutes = (round(10 * 1.1**step) for step in count())
        due = moments[len(came)]
        return next(m for m in minutes if m > 40_000 or chain.is_silent(due + 60 * m))
