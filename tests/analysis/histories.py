"""Weeks of calls, written to a warehouse or simulated as counts."""

import io
import json
import time
from collections import Counter, defaultdict
from datetime import date, timedelta

import numpy as np
from sklearn.metrics import adjusted_rand_score

from parsewatch.analysis.clustering import cluster
from parsewatch.analysis.grouping.states import standing
from parsewatch.transfer.importing import Importer
from parsewatch.warehouse import Scope
from parsewatch.warehouse.calls import each_call
from parsewatch.warehouse.ingest import Ingest
from tests.support import DAY, MONDAY, call

FIRST = date(2025, 1, 6)
_FIRST_TIME = MONDAY - (date(2026, 12, 21) - FIRST).days * DAY


def monday(week):
    return FIRST + timedelta(weeks=week)


def week(number, **names):
    return Scope(start=monday(number), end=monday(number) + timedelta(days=6), **names)


def calls(count, *attempts, week=0, day=0, **names):
    moment = _FIRST_TIME + (7 * week + day) * DAY
    return [call(*attempts, time=moment, **names) for _ in range(count)]


def spread(count, hours_ago, *attempts, every=1, **names):
    """Calls at even steps between two times. Each `every`th has these attempts, the rest pass."""
    start, end = (time.time() - hours * 3_600 for hours in hours_ago)
    return [
        call(
            *attempts * (n % every == every - 1),
            time=start + (end - start) * (n + 0.5) / count,
            **names,
        )
        for n in range(count)
    ]


def mixed(start, end, mix, **names):
    """Evenly spaced calls between two times. `mix` pairs tuples of attempts with counts."""
    places = [((n + 0.5) / count, kind) for kind, count in mix for n in range(count)]
    places.sort(key=lambda place: place[0])
    step = (end - start) / len(places)
    return [
        call(*kind, time=start + (n + 0.5) * step, **names) for n, (_, kind) in enumerate(places)
    ]


def write(warehouse, *groups, clustered=True):
    ingest = Ingest(warehouse)
    for group in groups:
        ingest.write(group)
    if clustered:
        cluster(warehouse)


def import_records(warehouse, records):
    lines = io.BytesIO("\n".join(map(json.dumps, records)).encode())
    assert not Importer(warehouse, print).run(lines).bad_lines


def agreement(warehouse):
    """The adjusted Rand index between the types and the causes that the calls' ids name."""
    pairs = [(c.id.split("/")[0], c.attempts[0].findings[0].type) for c in each_call(warehouse)]
    return adjusted_rand_score(*zip(*pairs, strict=True))


def simulated_states(rates, calls_a_week, seed):
    """The states in the last week, of types with these rates by week, type and chain."""
    chance, rates = np.random.default_rng(seed), np.asarray(rates)
    traffic, counts = defaultdict(Counter), [defaultdict(Counter) for _ in rates[0]]
    for number, by_type in enumerate(rates):
        for chain, shares in enumerate(by_type.T):
            total = traffic[monday(number)]["app", chain] = calls_a_week(chance, chain)
            drawn = chance.multinomial(total, [*shares, 1 - shares.sum()])
            for weekly, count in zip(counts, drawn[:-1], strict=True):
                if count:
                    weekly[monday(number)]["app", chain] = int(count)
    tested = sum(map(bool, counts))
    found = [standing(monday(len(rates) - 1), weekly, traffic, tested) for weekly in counts]
    return [each and each.state for each in found]


def false_alarm_rate(types, weeks, calls=5_000):
    """Steady rates from 2% down, in two chains whose traffic swings threefold."""
    rates = [[[0.02 / rank, 0.005 / rank] for rank in range(1, types + 1)]] * 6

    def swinging(chance, chain):
        return int(calls * chance.uniform(0.25, 0.75))

    states = (simulated_states(rates, swinging, seed) for seed in range(weeks))
    return sum(bool({"rising", "falling"} & set(each)) for each in states) / weeks


def doubling_caught(types, weeks, history=4):
    """One of the types goes from 1% to 2% of 5,000 calls a week."""
    steady = [[0.01 / rank] for rank in range(1, types + 1)]
    rates = [*[steady] * history, [[0.02], *steady[1:]]]
    states = (simulated_states(rates, lambda *_: 5_000, seed)[0] for seed in range(weeks))
    return sum(state == "rising" for state in states) / weeks
