import pytest

from parsewatch.analysis.rates import Rate
from parsewatch.analysis.retries import retry_economics
from parsewatch.warehouse import Scope, Warehouse
from tests.analysis.histories import calls, write
from tests.support import bad, good, outage

CUT = bad("response.truncated", None)


@pytest.fixture
def economics(tmp_path):
    def of(*groups):
        warehouse = Warehouse(tmp_path / "retries.db")
        write(warehouse, *groups)
        return retry_economics(warehouse, Scope())[1]["course_info"]

    return of


def test_the_curve_counts_only_model_retries(warehouse):
    retried = calls(30, bad(), good()) + calls(10, bad(), outage(), bad(), good())
    wasted = calls(40, bad(), bad(), bad(), bad())
    others = calls(5, outage(), good()) + calls(5, bad(), good(cached=True))
    write(warehouse, calls(95), retried, wasted, others, calls(15, bad(repaired=True)))
    whole, _ = retry_economics(warehouse, Scope())
    assert [step.retries.recovery for step in whole.curve] == [
        Rate(30, 80),
        Rate(10, 50),
        Rate(0, 40),
    ]
    assert whole.success_without_retries == 0.5
    assert [step.success for step in whole.curve] == pytest.approx([0.6875, 0.75, 0.75])
    assert (whole.retries.tokens_each, whole.retries.latency_ms_each) == (30, 100)
    assert whole.max_retries == 2
    assert whole.reason == "Retry 2 recovers 20% (10 of 50), and retry 3 only 0% (0 of 40)."


def test_calls_never_retried_are_no_evidence(economics):
    unknown = economics(calls(500, bad()))
    assert (unknown.max_retries, unknown.wasted) == (None, {})
    known = economics(calls(12, bad(), good()))
    assert (known.max_retries, known.curve[0].success) == (1, 1)


def test_a_few_failed_retries_are_not_enough_to_advise_none(economics):
    assert economics(calls(11, CUT, CUT)).max_retries is None
    assert economics(calls(30, CUT, CUT)).max_retries == 0


def test_a_poor_retry_is_kept_for_a_good_one_after_it(economics):
    found = economics(calls(30, bad(), bad(), good(model="large", mechanism="with_fallbacks")))
    assert found.max_retries == 2
    assert found.by_model["large"].recovery == found.by_mechanism["with_fallbacks"].recovery
    assert found.by_model["small"].recovery == Rate(0, 30)


def test_recovery_by_category_and_temperature(economics):
    found = economics(
        calls(30, CUT, CUT),
        calls(20, bad(), good(temperature=0.7)),
        calls(3, bad("response.refusal", None), bad(temperature=0.0)),
    )
    assert list(found.wasted) == ["response.truncated"]
    recovered = [(key, each.recovery.count) for key, each in found.by_temperature.items()]
    assert recovered == [(0, 0), (0.7, 20), (None, 0)]
