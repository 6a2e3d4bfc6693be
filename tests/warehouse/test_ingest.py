import random
from datetime import date
from itertools import count

import pytest
from sqlalchemy import func, select

from parsewatch.records import Drop, Finding, PromptMeasures
from parsewatch.warehouse import Scope, Warehouse, tables
from parsewatch.warehouse.calls import calls_for_input, each_call, latest_calls
from parsewatch.warehouse.ingest import Ingest
from tests.support import DAY, MONDAY, bad, call, good, outage, stored_calls


def rows_in(warehouse, table):
    with warehouse.reading() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def mixed_calls():
    times = count(MONDAY)
    two = (Finding("value.unit_in_number", "credit"), Finding("shape.missing_field", "name"))
    return [
        call(*attempts, time=next(times))
        for attempts in (
            [good()],
            [good(output="{}", temperature=0.5, finish_reason="stop")],
            [bad(findings=two, repairable=True)],
            [bad(), bad(cached=True), outage(), good(mechanism="with_retry", model="large")],
            [bad("response.truncated", None, ok=True)],
            [outage(), good()],
            [outage()],
            [bad("syntax.delimiter", None, repaired=True)],
        )
    ]


def test_calls_come_back_as_they_were_written(warehouse):
    calls = [
        *mixed_calls(),
        call(time=MONDAY + 20.123456, id="order-7", input_hash="not hex", schema=None),
        call(time=MONDAY + 21, input_hash="ab" * 32, prompt_measures=PromptMeasures(*range(8))),
        call(bad(output="nul \0 here: \0"), time=MONDAY + 22, app="店", prompt_version="v2"),
    ]
    assert Ingest(warehouse).write(calls) == len(calls)
    assert list(each_call(warehouse)) == calls


def test_rollups_count_by_first_response(warehouse):
    Ingest(warehouse).write(mixed_calls())
    assert warehouse.totals("calls") == [
        {"calls": 8, "responded": 7, "rejected": 3, "silent": 1, "provider_errors": 3}
        | {"first_try": 3, "recovered": 3, "repaired": 1, "failed": 2}
        | {"input_tokens": 160, "output_tokens": 80, "latency_ms": 915.0}
        | {"retry_tokens": 30, "retry_ms": 205.0}
    ]
    measures = ["calls", "silent", "retried", "recovered", "repairable", "mentions"]
    found = warehouse.totals("findings", by=["category"], measures=[*measures, "provider_errors"])
    assert [tuple(row.values()) for row in found] == [
        ("provider.rate_limit", 0, 0, 0, 0, 0, 0, 3),
        ("response.truncated", 1, 1, 0, 0, 0, 1, 0),
        ("shape.missing_field", 0, 0, 0, 0, 0, 1, 0),
        ("syntax.delimiter", 1, 0, 0, 1, 1, 1, 0),
        ("value.unit_in_number", 2, 0, 1, 1, 1, 2, 0),
    ]


def test_the_recovery_curve_leaves_out_outages_cache_hits_and_repairs(warehouse):
    Ingest(warehouse).write(mixed_calls())
    by = ["number", "category", "mechanism", "retry_model", "temperature", "model"]
    (retry,) = warehouse.totals("retries", by=by, measures=["attempts", "recovered"])
    assert [*retry.values()] == [
        2,
        "value.unit_in_number",
        "with_retry",
        "large",
        None,
        "small",
        1,
        1,
    ]


def test_a_batch_written_twice_counts_once(warehouse):
    calls, drop = mixed_calls(), Drop("00" * 16, MONDAY, "spool full", 3)
    assert Ingest(warehouse).write(calls[:5] + calls[:2], [drop]) == 5
    assert Ingest(warehouse).write(calls, [drop]) == 3
    assert warehouse.totals("calls", measures=["calls", "rejected"]) == [
        {"calls": 8, "rejected": 3}
    ]
    assert rows_in(warehouse, tables.drops) == 1


def test_a_failed_batch_leaves_nothing_behind(warehouse):
    ingest = Ingest(warehouse)
    with pytest.raises(Exception):  # noqa: B017 (each driver has its own error)
        ingest.write([call(chain="new"), call(good(input_tokens=2**70))])
    ingest.write([call(chain="new")])
    assert warehouse.totals("calls", by=["chain"], measures=["calls"]) == [
        {"chain": "new", "calls": 1}
    ]


def test_weeks_start_on_monday_in_utc(warehouse):
    midnight = MONDAY - 9 * 3600
    Ingest(warehouse).write([call(time=midnight + shift) for shift in (-0.001, 0, 7 * DAY - 1)])
    assert warehouse.totals("calls", by=["week"], measures=["calls"]) == [
        {"week": date(2026, 12, 14), "calls": 1},
        {"week": date(2026, 12, 21), "calls": 2},
    ]


def test_a_flood_of_versions_is_folded_but_each_call_keeps_its_own(warehouse):
    flood = [call(prompt_version=f"v{n}", time=MONDAY + n) for n in range(300)]
    later = call(prompt_version="fixed", time=MONDAY + 7 * DAY)
    Ingest(warehouse).write([*flood, later])
    totals = warehouse.totals("calls", by=["prompt_version"])
    versions = {row["prompt_version"]: row["calls"] for row in totals}
    assert (len(versions), versions["(other)"], versions["fixed"]) == (52, 250, 1)
    assert list(each_call(warehouse)) == [*flood, later]


def test_unbounded_fields_and_messages_make_few_signatures(warehouse):
    Ingest(warehouse).write(
        [call(bad("shape.extra_field", f"key{n}")) for n in range(400)]
        + [call(bad("value.constraint", detail=f"word{n}")) for n in range(400)]
    )
    assert rows_in(warehouse, tables.signatures) == 202
    assert warehouse.totals("findings")[0]["calls"] == 800


@pytest.mark.parametrize("most_sorted", [5_000, 10])
def test_pages_cover_each_call_once_in_order(warehouse, most_sorted, monkeypatch):
    monkeypatch.setattr("parsewatch.warehouse.calls._MOST_SORTED", most_sorted)
    chance = random.Random(0)
    calls = [
        call(
            bad() if n % 3 else good(),
            chain=chance.choice("ab"),
            time=MONDAY + chance.randrange(4) * DAY / 2,
        )
        for n in range(200)
    ]
    Ingest(warehouse).write(calls)
    newest_first = sorted(calls, key=lambda c: (c.time, c.id), reverse=True)
    failed_in_a = [c for c in newest_first if c.chain == "a" and c.outcome == "failed"]
    for scope, outcome, expected in (
        (Scope(), None, newest_first),
        (Scope(chain="a"), "failed", failed_in_a),
        (Scope(chain="a", category="value.unit_in_number"), None, failed_in_a),
    ):
        seen = []
        while page := latest_calls(
            warehouse, scope, limit=30, outcome=outcome, after=seen[-1] if seen else None
        ):
            seen += page
        assert seen == expected


def test_calls_are_found_by_their_whole_hash_on_any_day(warehouse):
    wanted, neighbour = "ab" * 32, "ab" * 31 + "cd"
    calls = [call(input_hash=wanted, time=MONDAY - n * 40 * DAY) for n in range(3)]
    Ingest(warehouse).write([*calls, call(input_hash=neighbour), call()])
    assert [*calls_for_input(warehouse, wanted)] == calls


def test_a_deleted_file_is_made_again(tmp_path):
    ingest = Ingest(Warehouse(tmp_path / "w.db"))
    ingest.write([call()])
    for path in tmp_path.glob("w.db*"):
        path.unlink()
    with pytest.raises(Exception, match="no such table"):
        ingest.write([call()])
    ingest.write([second := call()])
    assert stored_calls(tmp_path / "w.db") == [second]
