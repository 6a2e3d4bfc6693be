"""What sets the failing calls apart is what was planted."""

from datetime import date

import pytest

from parsewatch.analysis import contrasts as package
from parsewatch.analysis.contrasts import cohort, contrasts
from parsewatch.analysis.failure_types import failure_types
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.retention import Pruning
from tests.analysis.histories import write
from tests.analysis.planted_contrasts import CAUSES, is_right, named
from tests.support import DAY, MONDAY, bad, call, good, outage


def some(count, failures, model="small", day=0, **names):
    return [
        call((bad if n < failures else good)(model=model), time=MONDAY + day * DAY + n, **names)
        for n in range(count)
    ]


def summaries(warehouse, failure_type=None):
    return [each.summary for each in contrasts(warehouse, Scope(), failure_type).found]


@pytest.mark.parametrize("cause", [*CAUSES][1:])
def test_the_planted_cause_is_named_and_nothing_else(cause, local):
    assert is_right(cause, named(local, cause, seed=0, count=4_000))


def test_random_histories_name_nothing(tmp_path):
    found = [
        named(Warehouse(tmp_path / f"{seed}.db"), "nothing", seed, 1_000) for seed in range(20)
    ]
    assert sum(map(bool, found)) <= 1


def test_the_rates_leave_out_outages_and_the_copies_of_an_input(warehouse):
    acme, other = ({"labels": {"tenant": name}} for name in ("acme", "other"))
    down = [call(outage(), **acme) for _ in range(50)]
    again = some(60, 60, input_hash="same", **other)
    write(warehouse, some(100, 40, **acme), some(299, 29, **other), down, again)
    (found,) = contrasts(warehouse, Scope()).found
    assert found.summary == "4 times as often for `tenant=acme`"
    assert (found.inside.value, found.outside.value) == (0.4, 0.1)


def test_a_contrast_accounts_for_every_call(local):
    twice, apart = some(2, 0, input_hash="same"), some(30, 3, chain="apart")
    write(local, some(100, 40, "tiny"), some(100, 0), twice, apart)
    result = contrasts(local, Scope())
    (found,) = result.found
    assert (found.inside.total, found.outside.total, found.left_out) == (100, 101, 31)
    assert result.calls == 232


def test_what_cannot_be_told_apart_is_said(local):
    write(local, some(100, 40, "tiny", labels={"tenant": "acme"}), some(100, 0))
    (found,) = contrasts(local, Scope()).found
    assert (found.summary, found.rivals) == ("Only with model `tiny`", ("for `tenant=acme`",))


def test_one_input_is_compared_with_itself(local):
    write(local, some(100, 40, "tiny", input_hash="same"), some(100, 0, input_hash="same"))
    assert summaries(local) == ["Only with model `tiny`"]


def test_examples_that_outlived_their_days_are_not_compared(local):
    old = [call(bad(field=f"field{letter}", model="old")) for letter in "abcdefghij"]
    write(local, old, some(200, 0, "old"), some(200, 10, day=9))
    Pruning(local, calls_before=date(2026, 12, 25), text_before=None).run()
    assert contrasts(local, Scope()).failures == 10


def test_only_the_last_calls_are_read_of_the_time_that_had_the_type(warehouse, monkeypatch):
    for module in (cohort, package):
        monkeypatch.setattr(module, "MOST_CALLS", 200)
    had_it = some(500, 0, "large"), [call(bad(), time=MONDAY + 400.5 + n) for n in range(100)]
    write(warehouse, *had_it, some(500, 0, day=1))
    latest = contrasts(warehouse, Scope())
    assert 160 <= latest.calls <= 200 and not latest.has_enough
    assert summaries(warehouse, *failure_types(warehouse, Scope())) == ["Only with model `small`"]
