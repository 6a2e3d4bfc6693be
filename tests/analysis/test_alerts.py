"""Spikes, outages and silence: what raises an alert, what does not, and what it says."""

import time
from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from parsewatch.analysis.alerts.chains import chain_alerts, chain_states
from parsewatch.analysis.alerts.due import run_check
from parsewatch.analysis.alerts.surges import OUTAGE, SPIKE
from parsewatch.warehouse import Scope
from parsewatch.warehouse.retention import Pruning
from tests.analysis import traffic
from tests.analysis.histories import spread, write
from tests.analysis.traffic import SCHEDULES, UNREACHED, steady
from tests.support import DAY, HOUR, bad, good, outage

EMPTY = bad("response.empty", None)
NOT_FOUND = outage("provider.request_rejected")


def usual(until=1, **names):
    """Nine days at 2%."""
    return spread(925, (9 * 24, until), bad(), every=50, **names)


def alerts(warehouse, *groups):
    write(warehouse, *groups)
    return chain_alerts(chain_states(warehouse, Scope(), datetime.now(UTC)))


def kinds(warehouse, *groups):
    return [alert.kind for alert in alerts(warehouse, *groups)]


def hours_ago(moment):
    return (time.time() - moment.timestamp()) / HOUR


@pytest.mark.parametrize(
    ("gauge", "after", "target"),
    [
        (SPIKE, lambda chance: steady(chance, 25, 0.5), 25),
        (SPIKE, lambda chance: steady(chance, 300, 0.1), 300),
        (OUTAGE, lambda _: [UNREACHED] * 10, 10),
    ],
    ids=["to 50%", "to 10%", "outage"],
)
def test_a_jump_from_2_percent_is_caught_in_time(gauge, after, target):
    found = [traffic.calls_until_caught(gauge, after, seed) for seed in range(200)]
    assert sum(calls is not None and calls <= target for calls in found) >= 190


@pytest.mark.parametrize("day", [steady, traffic.one_bad_input])
def test_two_weeks_of_a_new_busy_chain_raise_no_alarm(day):
    assert traffic.false_alarms(day, seed=0, days=14) == 0


def test_two_small_clusters_close_together_are_no_spike(local):
    calls = [
        spread(n, (1 - step / 4, 0.75 - step / 4), each)
        for step, (n, each) in enumerate([(4, bad()), (5, good()), (4, bad())])
    ]
    assert kinds(local, spread(2_500, (9 * 24, 1), bad(), every=50), *calls) == []


@pytest.mark.parametrize("name", ["office hours", "a daily batch, up to 4 hours late"])
def test_nights_weekends_and_batches_are_no_silence(name):
    assert traffic.false_silences(SCHEDULES[name], seed=0, days=25, shortest_pause=HOUR) == 0


def test_a_pause_between_random_bursts_is_no_silence():
    assert traffic.false_silences(SCHEDULES["5 bursts a day"], 1, 25, shortest_pause=4 * HOUR) == 0


def test_a_chain_that_never_pauses_is_missed_within_minutes():
    with traffic.Chain() as chain:
        chain.add(range(0, stop := 3 * DAY + 3 * HOUR, 100))
        assert [chain.is_silent(stop + 60 * minutes) for minutes in (10, 16)] == [False, True]


def test_a_new_chain_s_first_weekend_is_no_silence():
    with traffic.Chain() as chain:
        chain.add(range(0, 5 * DAY, 600))
        assert not any(map(chain.is_silent, range(5 * DAY, 7 * DAY, 3 * HOUR)))


def test_a_spike_names_its_place_start_types_and_the_change_before(warehouse):
    names = {"app": "shop", "prompt_version": "v1"}
    broken = spread(40, (1, 0), EMPTY, every=2, **names | {"prompt_version": "v2"})
    (alert,) = alerts(warehouse, usual(**names), usual(0, app="staging"), broken)
    assert (alert.kind, alert.app, alert.chain) == ("spike", "shop", "course_info")
    assert hours_ago(alert.start) == pytest.approx(1, abs=0.1)
    assert "(51.3%), against 1.9% before" in alert.detail
    assert alert.causes == ("Empty reply: 100%",)
    assert alert.change.startswith("the prompt went from `v1` to `v2`")


def test_an_hour_that_fails_throughout_is_one_alert(local):
    (alert,) = alerts(local, usual(), spread(21, (1, 0), bad()))
    assert alert.kind == "spike"
    assert alert.detail.endswith("That is an outage too: 21 got no answer.")


def test_a_spike_hides_no_outage_of_the_provider(local):
    spike = spread(120, (1, 0.1), bad(), every=3)
    found, _ = alerts(local, usual(), spike, spread(10, (0.1, 0), NOT_FOUND))
    assert (found.kind, found.causes) == ("outage", ("Request rejected: 100%",))


def test_a_spike_that_retries_stop_mending_is_an_outage_from_then_on(local):
    mended = spread(60, (1, 0.1), bad(), good(), every=2)
    assert kinds(local, usual(), mended, spread(12, (0.1, 0), bad())) == ["outage", "spike"]


def test_the_end_of_a_spike_is_no_outage(local):
    spike = spread(80, (1, 0.1), bad(), good()), spread(20, (1, 0.1), bad())
    assert kinds(local, usual(), *spike) == ["spike"]
    assert kinds(local, spread(14, (0.1, 0))) == []


@pytest.mark.parametrize(
    ("past", "error", "expected"),
    [
        (40, "unavailable", ["outage"]),
        (40, "context_length", []),
        (0, "request_rejected", ["outage"]),
    ],
)
def test_tries_of_one_input_are_an_outage_unless_it_may_be_at_fault(local, past, error, expected):
    tries = spread(10, (1, 0), outage(f"provider.{error}"), input_hash="job")
    assert kinds(local, spread(past, (9, 1)), tries) == expected


def test_failures_that_retries_mend_are_no_outage(local):
    assert kinds(local, usual(), spread(21, (1, 0), bad(), good())) == ["spike"]


@pytest.mark.parametrize("past", [40, 0])
def test_provider_errors_are_an_outage_with_or_without_a_past(warehouse, past):
    (alert,) = alerts(warehouse, spread(past, (50, 30)), spread(10, (30, 0), NOT_FOUND))
    assert (alert.kind, alert.causes, alert.change) == ("outage", ("Request rejected: 100%",), None)


def test_a_steady_chain_that_stopped_is_silent_beside_one_that_runs(warehouse):
    (alert,) = alerts(warehouse, spread(300, (39 * 24, 9 * 24)), usual(0, chain="tickets"))
    assert (alert.kind, alert.chain) == ("silence", "course_info")
    assert hours_ago(alert.start) == pytest.approx(9 * 24, abs=2)


def test_a_spike_that_outlasts_the_judged_calls_keeps_its_start(warehouse):
    (alert,) = alerts(warehouse, usual(30), spread(2_500, (30, 0), bad(), every=3))
    assert hours_ago(alert.start) == pytest.approx(30, abs=0.5)
    assert alert.usual_rate == pytest.approx(0.02, abs=0.005)


def test_a_rate_that_has_lasted_for_weeks_is_the_usual_one(local):
    assert kinds(local, spread(300, (900, 400)), spread(200, (400, 0), bad(), every=3)) == []


def test_a_relapse_is_held_against_the_days_since_the_fix(local):
    before, fixed = spread(1_000, (14 * 24, 5 * 24), bad(), every=3), spread(1_200, (5 * 24, 1))
    assert kinds(local, before, fixed, spread(40, (1, 0), bad(), every=3)) == ["spike"]


@pytest.mark.parametrize("times", [30, 900])
def test_one_bad_input_raises_no_alert_of_any_kind(local, times):
    again = [
        spread(times, (1, 0), each, input_hash=each.findings[0].category) for each in (bad(), EMPTY)
    ]
    write(local, spread(2_000, (30 * 24, 0), bad(), every=50), *again)
    assert run_check(local, Scope()).alerts == []


@pytest.mark.parametrize("times", [30, 900])
def test_a_chain_with_one_regular_input_can_still_spike(local, times):
    broken = spread(times, (1, 0), bad(), good(), input_hash="probe")
    assert kinds(local, usual(input_hash="probe"), broken) == ["spike"]


def test_the_only_input_of_a_chain_counts_each_time(local):
    write(local, spread(60, (1, 0), bad(), every=3, input_hash="a fixed prompt"))
    assert [alert.kind for alert in run_check(local, Scope()).alerts] == ["new"]


def test_calls_count_by_when_they_were_made_and_not_when_they_arrived(local):
    assert kinds(local, usual(0), spread(60, (200, 199), bad())) == []


def test_the_examples_that_pruning_leaves_are_no_spike(local):
    types = [spread(3, (60, 50), bad(field=name)) for name in "abcdef"]
    write(local, spread(400, (90, 49)), *types)
    Pruning(local, calls_before=datetime.now(UTC).date() - timedelta(1), text_before=None).run()
    assert kinds(local, spread(5, (1, 0))) == []
    assert kinds(local, spread(12, (0.01, 0), bad(), good())) == ["spike"]


def test_a_new_chain_is_held_against_its_own_first_calls(local):
    assert kinds(local, spread(200, (2, 1), bad(), every=3)) == []
    assert kinds(local, spread(25, (1, 0), bad(), good())) == ["spike"]


@pytest.mark.parametrize(("failures", "expected"), [(1, []), (3, ["new"])])
def test_one_stray_failure_is_no_alert(warehouse, failures, expected):
    write(warehouse, spread(1_134, (30 * 24, 0)), spread(failures, (5, 4), EMPTY))
    assert [alert.kind for alert in run_check(warehouse, Scope()).alerts] == expected


def test_a_limit_is_judged_for_each_app(local):
    month = (28 * 24, 0)
    write(local, spread(400, month, bad(), every=8, app="production"), spread(1_200, month))
    (alert,) = run_check(local, Scope(), max_failure_rate=0.05).alerts
    assert (alert.kind, alert.app, alert.chain) == ("limit", "production", "course_info")


def test_random_histories_never_break_the_judge(local):
    chance, endings = Random(0), [(good(),), (bad(),), (NOT_FOUND,), (EMPTY, good())]
    for chain in range(25):
        for _ in range(chance.randint(1, 4)):
            start = chance.choice([-30, 0.1, 3, 40, 400, 3_000])
            hours, given = (start, start * chance.choice([0, 0.5, 1])), chance.choice([None, "x"])
            count, every = chance.choice([1, 9, 60, 700]), chance.choice([1, 2, 20])
            names = {"chain": str(chain), "input_hash": given, "every": every}
            write(local, spread(count, hours, *chance.choice(endings), **names), clustered=False)
    found = alerts(local)
    assert found
    assert all(alert.start and all(alert.lines) for alert in found)
