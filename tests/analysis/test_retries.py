from datetime import timedelta

import pytest
from langchain_core.language_models import FakeListChatModel
from pydantic import create_model
from sqlalchemy import update

import parsewatch
from parsewatch.analysis.rates import Rate
from parsewatch.analysis.retries import retry_economics
from parsewatch.warehouse import Scope, Warehouse, tables
from parsewatch.warehouse.days import day_number
from parsewatch.warehouse.properties import set_property
from parsewatch.warehouse.retention import Pruning
from tests.analysis.histories import FIRST, calls, monday, write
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
    assert whole.max_retries == 3
    assert whole.reason == (
        "Calls took up to 3 retries to get through provider errors. After a rejected response,"
        " retry 2 recovers 20% (10 of 50), and retry 3 only 0% (0 of 40)."
    )


def test_a_retry_that_heal_repairs_counts_as_recovered(user):
    corrected = 'Here is the corrected JSON: {"sku": "A-1", "qty": 3}'
    llm = FakeListChatModel(responses=['{"qty": 3}', corrected])
    healed = parsewatch.heal(llm, create_model("Order", sku=(str, ...), qty=(int, ...)))
    assert [user.invoke(healed, f"Order {number}").qty for number in range(12)] == [3] * 12
    retries = user.report()["retries"]
    assert (retries["attempts"], retries["recovered"], retries["max_retries"]) == (12, 12, 1)


def test_format_1s_repaired_retries_are_counted_once_where_their_calls_are_left(
    user, warehouse, db
):
    for day in (0, 1, 2):
        repaired = calls(5, bad(), bad(repaired=True), day=day)
        write(warehouse, repaired + calls(2, bad(), good(), day=day) + calls(1, CUT, CUT, day=day))
    Pruning(warehouse, calls_before=FIRST + timedelta(days=1), text_before=None).run()
    with warehouse.writing() as connection:  # as format 1 counted, and its migration notes
        counted = tables.daily_retries.c.recovered
        connection.execute(update(tables.daily_retries).where(counted > 0), {"recovered": 2})
        set_property(connection, "recount_retries_until", str(day_number(FIRST) + 2))
    for _ in range(2):
        user.cli("types", "--db", db)
        rows = warehouse.totals("retries", by=["day"])
        assert [(row["attempts"], row["recovered"]) for row in rows] == [(8, 2), (8, 7), (8, 7)]


@pytest.mark.parametrize("errors", [1, 3])
@pytest.mark.parametrize("retried", [(CUT, CUT), (bad(), good())])
def test_following_the_limit_loses_no_call_to_a_rate_limit(economics, errors, retried):
    carried = calls(80, outage(), good()) + calls(5, *[outage()] * errors, good(), day=1)
    found = economics(calls(90), carried, calls(30, *retried))
    assert found.carried == 85
    assert found.max_retries == max(len(each.attempts) - 1 for each in carried)


def test_the_limit_stays_where_the_carried_calls_were_pruned(economics, tmp_path):
    economics(calls(80, outage(), good()), calls(30, CUT, CUT))
    Pruning(Warehouse(tmp_path / "retries.db"), calls_before=monday(1), text_before=None).run()
    found = economics()
    assert (found.max_retries, found.reason[:41]) == (
        None,
        "Keep the limit: retries carried 80 calls ",
    )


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
