"""Totals and lists of calls for any range of time."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import delete, func, select, update

from parsewatch.warehouse import Scope, Warehouse, recent, tables
from parsewatch.warehouse.backfilling import backfill
from parsewatch.warehouse.calls import calls_for_input, each_call
from parsewatch.warehouse.ingest import Ingest
from parsewatch.warehouse.properties import set_property
from parsewatch.warehouse.retention import Pruning
from tests.support import DAY, HOUR, MONDAY, bad, call, good, outage

KINDS = [
    [good()],
    [good(output="{}")],
    [good(cached=True)],
    [bad()],
    [bad(field="hours"), good(mechanism="with_retry")],
    [outage(), bad("response.empty", None), bad(repaired=True)],
]
QUESTIONS = [
    ("calls", [], {}),
    ("calls", ["week", "chain"], {}),
    ("findings", ["day", "type", "field"], {"chain": "a"}),
    ("findings", ["signature", "slice"], {"category": "value.unit_in_number"}),
    ("retries", ["number", "mechanism"], {"category": "response.empty"}),
]


def at(seconds):
    return datetime.fromtimestamp(seconds, UTC)


def scattered(chance, now):
    """Over four days, of which two are older than the minutes that are kept."""
    times = [now - chance.choice([90, HOUR, 4 * DAY]) * chance.random() for _ in range(400)]
    return [
        call(*chance.choice(KINDS), time=t - t % chance.choice([1, 60]), chain=chance.choice("ab"))
        for t in times
    ]


def as_format_one_left_it(warehouse, now):
    with warehouse.writing() as connection:
        for table in tables.RECENT.values():
            connection.execute(delete(table))
        connection.execute(update(tables.daily_calls).values(first_time=None, last_time=None))
        set_property(connection, "recent_since", str(int(now // 60 + 1)))


def named(rows):
    return [{name: row[name] for name in row.keys() - {"signature", "slice"}} for row in rows]


@pytest.mark.parametrize("past", ["none", "upgraded", "upgraded and analysed"])
def test_a_range_totals_as_if_its_calls_were_the_only_ones(warehouse, tmp_path, past):
    chance, now = random.Random(1), int(time.time())
    calls = scattered(chance, now)
    Ingest(warehouse).write(calls[:200])
    if past != "none":
        as_format_one_left_it(warehouse, now)
    Ingest(warehouse).write(calls[200:])
    if past == "upgraded and analysed":
        backfill(warehouse)
        with warehouse.reading() as connection:
            assert recent.complete_since(connection) * 60 < now - 2 * DAY
    for number in range(3):
        since, until = sorted(chance.choice(calls).time for _ in range(2))
        within = [each for each in calls if since <= each.time < until]
        Ingest(alone := Warehouse(tmp_path / f"{number}.db")).write(within)
        times = {"since": at(since), "until": at(until)}
        for rollup, by, names in QUESTIONS:
            found = named(warehouse.totals(rollup, Scope(**times, **names), by))
            expected = named(alone.totals(rollup, Scope(**names), by))
            assert sorted(map(repr, found)) == sorted(map(repr, expected))
        for step, seconds in (("minute", 60), ("hour", HOUR)):
            rows = warehouse.totals("calls", Scope(**times), [step], ["calls"])
            expected = Counter(at(each.time - each.time % seconds) for each in within)
            assert [(row[step], row["calls"]) for row in rows] == sorted(expected.items())
        assert {each.id for each in each_call(warehouse, Scope(**times))} == {c.id for c in within}


def test_a_backfill_beside_a_writer_counts_each_call_once(warehouse, db):
    now, ingest = time.time(), Ingest(warehouse)
    ingest.write([call(time=now - n * HOUR) for n in range(40)])
    as_format_one_left_it(warehouse, now)
    with ThreadPoolExecutor() as threads:
        filling = threads.submit(backfill, Warehouse(db))
        for _ in range(20):
            ingest.write([call(time=now - n * HOUR) for n in range(40)])
        filling.result()
    hours = warehouse.totals("calls", Scope(since=at(now - 2 * DAY)), ["hour"], ["calls"])
    assert [row["calls"] for row in hours] == [21] * 40


def test_old_minutes_are_deleted_and_their_totals_stay_right(warehouse, monkeypatch):
    now, ingest = time.time(), Ingest(warehouse)
    ingest.write([call(bad(), good(), time=now - hours * HOUR) for hours in range(9)])
    monkeypatch.setattr(recent, "HOURS_KEPT", -2)
    for _ in range(4):
        ingest.write([])
    with warehouse.reading() as connection:
        for table in tables.RECENT.values():
            assert connection.scalar(select(func.count()).select_from(table)) == 0
    hours = warehouse.totals("retries", Scope(since=at(now - 2.5 * HOUR)), ["hour"])
    assert [row["attempts"] for row in hours] == [1, 1, 1]


def test_a_slice_that_ran_within_the_range_keeps_its_total_when_pruned(warehouse):
    Ingest(warehouse).write([call(time=MONDAY + n, prompt_version=str(n // 5)) for n in range(10)])
    Pruning(warehouse, calls_before=at(MONDAY + DAY).date(), text_before=None).run()
    assert warehouse.totals("calls", Scope(since=at(MONDAY + 5)))[0]["calls"] == 5


def test_a_search_keeps_to_the_range(warehouse):
    calls = [call(time=MONDAY + n, input_hash="ab" * 32) for n in range(3)]
    Ingest(warehouse).write(calls)
    second = Scope(since=at(MONDAY + 1), until=at(MONDAY + 1) + timedelta(seconds=1))
    assert [*calls_for_input(warehouse, "ab" * 32, second)] == [calls[1]]


def test_a_time_needs_its_zone():
    with pytest.raises(ValueError, match="time zone"):
        Scope(since=at(MONDAY).replace(tzinfo=None))
