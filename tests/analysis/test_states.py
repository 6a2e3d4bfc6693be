from collections import Counter, defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, chi2_contingency

from parsewatch.analysis.failure_types import failure_types
from parsewatch.analysis.grouping import states
from parsewatch.analysis.rates import Rate, shift
from tests.analysis.histories import calls, doubling_caught, false_alarm_rate, monday, week, write
from tests.support import bad

STOPPED = (0, 0)


def story(**chains):
    """The state in each week, from each chain's (failures, calls) by week."""
    counts, traffic = defaultdict(Counter), defaultdict(Counter)
    for chain, weeks in chains.items():
        for number, (failures, total) in enumerate(weeks):
            traffic[monday(number)]["app", chain] = total
            counts[monday(number)] += Counter({("app", chain): failures})
    found = (states.standing(monday(n), counts, traffic, 1) for n in range(len(weeks)))
    return " ".join(each.state if each else "-" for each in found)


def of_5000(*failures):
    return [(count, 5_000) for count in failures]


def test_a_whole_life():
    life = story(a=of_5000(0, 50, 52, 100, 98, 0, 0, 0, 0, 0, 40, 41))
    assert (
        life == "- new ongoing rising ongoing falling ongoing ongoing gone gone regressed ongoing"
    )


def test_three_quiet_weeks_are_not_gone():
    assert "regressed" not in story(a=of_5000(3, 0, 0, 0, 3))


def test_a_type_does_not_rise_against_the_weeks_before_it_came():
    assert story(a=[(0, 200), (0, 200), (0, 200), (6, 200), (9, 200)]) == "- - - new ongoing"


def test_more_traffic_is_not_rising():
    assert story(a=[(50, 5_000), (500, 50_000), (5, 500)]) == "new ongoing ongoing"


def test_another_mix_of_chains_is_not_rising():
    assert story(a=[(100, 1_000), (900, 9_000)], b=[(90, 9_000), (10, 1_000)]) == "new ongoing"


def test_a_tiny_change_in_heavy_traffic_is_not_rising():
    assert story(a=[(100_000, 10**6), (105_000, 10**6)]) == "new ongoing"


def test_a_chain_that_stopped_has_fixed_nothing():
    found = story(a=[(50, 500), *[STOPPED] * 6, (50, 500)], b=[(1, 500), *[(0, 500)] * 7])
    assert found == "new" + " idle" * 6 + " ongoing"


def test_only_weeks_with_traffic_count_toward_gone():
    found = story(a=[(2, 90), (0, 90), (0, 90), STOPPED, (0, 90), (0, 90), STOPPED])
    assert found == "new ongoing ongoing idle ongoing gone gone"


def test_a_type_unseen_for_long_is_not_ongoing_when_its_chain_runs_again():
    assert story(a=[(2, 90), *[STOPPED] * 14, (0, 90)]) == "new" + " idle" * 15


def test_a_chain_has_not_stopped_because_the_week_has_only_begun(monkeypatch):
    monkeypatch.setattr(states, "today", lambda: monday(2))
    assert story(a=[(2, 90), (2, 90), STOPPED]) == "new ongoing ongoing"
    assert story(a=[(2, 90), STOPPED, STOPPED]) == "new idle idle"


def test_a_week_in_progress_does_not_make_a_type_gone(monkeypatch):
    monkeypatch.setattr(states, "today", lambda: monday(4))
    assert story(a=of_5000(2, 0, 0, 0, 0)).endswith("ongoing")


@pytest.mark.parametrize("types", [1, 10])
def test_steady_traffic_seldom_alarms_and_a_doubling_does(types):
    assert false_alarm_rate(types, weeks=400) < 0.05
    assert doubling_caught(types, weeks=100) >= 0.95


def test_states_from_a_warehouse_look_back_as_far_as_needed(warehouse):
    steady = [calls(20, week=n) + calls(5, week=n, chain="other") for n in range(16)]
    stopped = calls(4, bad("response.empty", None), chain="retired")
    write(warehouse, *steady, stopped, calls(3, bad()), calls(2, bad(), week=14))

    def found(number):
        types = failure_types(warehouse, week(number))
        return {
            t.category[:5]: (t.standing_before and t.standing_before.state, t.state) for t in types
        }

    assert found(0) == {"value": (None, "new"), "respo": (None, "new")}
    assert [found(n)["value"] for n in (4, 13, 14, 15)] == [
        ("ongoing", "gone"),
        ("gone", "gone"),
        ("gone", "regressed"),
        ("regressed", "ongoing"),
    ]
    assert found(13)["respo"] == ("idle", "idle")


rates = st.integers(1, 3_000).flatmap(lambda n: st.builds(Rate, st.integers(0, n), st.just(n)))


@given(rates, rates)
def test_the_statistics_agree_with_scipy(before, now):
    wilson = binomtest(now.count, now.total).proportion_ci(method="wilson")
    assert now.interval == pytest.approx(tuple(wilson), abs=1e-6)
    both = before + now
    table = [[rate.count, rate.total - rate.count] for rate in (before, now)]
    varies = 0 < both.count < both.total
    expected = chi2_contingency(table, lambda_="log-likelihood").pvalue if varies else 1
    assert shift([(before, now)]).p_value == pytest.approx(expected, abs=1e-4)
