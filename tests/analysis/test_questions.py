"""What the dashboard and the report ask of a warehouse."""

from dataclasses import replace

import pytest

from parsewatch.analysis import formatting, overview
from parsewatch.analysis.changes import changes
from parsewatch.analysis.comparison import compare, verdict
from parsewatch.analysis.examples import examples, excerpt, type_rates, type_trend
from parsewatch.analysis.failure_types import failure_types
from parsewatch.analysis.periods import weeks_with_calls
from parsewatch.analysis.rates import Rate
from parsewatch.records import Finding
from parsewatch.warehouse import Scope
from parsewatch.warehouse.retention import Pruning
from tests.analysis.histories import calls, monday, week, write
from tests.support import bad, good, outage

EMPTY = bad("response.empty", None)


@pytest.fixture
def reworded(warehouse):
    """A new prompt cures empty replies and brings units."""
    old, new = {"prompt_version": "1a2b"}, {"prompt_version": "9f2c", "week": 1, "day": 1}
    write(
        warehouse,
        calls(170, **old) + calls(30, EMPTY, **old),
        calls(150, **new) + calls(29, bad("response.truncated", None, ok=True), **new),
        calls(14, bad(detail="学分", repairable=True), **new),
        calls(7, bad(detail="学分"), good(output='{"credit": 3}'), **new),
        calls(5, outage(), **new),
    )
    return warehouse


def test_a_type_says_what_how_much_and_since_when(reworded):
    cut, unit, empty = failure_types(reworded, week(1))
    assert unit.summary == (
        "`credit` carries a unit (`3学分`): 42% of `course_info`'s failures, since prompt `9f2c`."
    )
    assert "`credit`" in unit.fix
    assert (unit.repairable_share, unit.recovered, unit.retry_tokens) == (14 / 21, 7, 7 * 30)
    assert (unit.chains, unit.models) == ({"course_info": 21}, {"small": 21})
    assert unit.sparkline == (0, 21 / 200, 0, 0, 0, 0, 0)
    assert (cut.silent, cut.state) == (29, "new")
    assert (empty.count, empty.state, empty.last_seen, empty.since) == (0, "falling", monday(0), "")
    assert failure_types(reworded, unit.narrow(week(1))) == [unit]


def test_a_type_up_close(reworded):
    _, unit, empty = failure_types(reworded, week(1))
    first, *_ = examples(reworded, week(1), unit)
    assert excerpt(first.failed, 5) == ('…it": ', '"3学分"', "}")
    assert first.fixed.output == '{"credit": 3}'
    assert len(examples(reworded, week(1), empty, limit=2)) == 2
    assert type_rates(reworded, week(1), unit, ["model"]) == [(("small",), Rate(21, 200))]
    assert [*type_trend(reworded, Scope(), unit, "week").values()] == [Rate(0, 200), Rate(21, 200)]


def test_unclustered_failures_show_by_category(reworded):
    write(reworded, calls(50, bad(field="hours"), week=1, day=1), clustered=False)
    first, *rest = failure_types(reworded, week(1))
    assert (first.id, first.state, first.title, first.share) == (
        None,
        None,
        "Unit in a number",
        0.5,
    )
    assert sum(each.share for each in rest) == pytest.approx(0.5)


def test_the_overview(reworded):
    headline = overview.headline(reworded, week(1))
    assert (headline.before.failure_rate, headline.now.failure_rate) == (
        Rate(30, 200),
        Rate(50, 200),
    )
    assert headline.now.success_after_retries == Rate(186, 205)
    points = overview.trend(reworded, week(1))
    assert [point.totals.calls for point in points] == [0, 205, 0, 0, 0, 0, 0]
    assert points[1].categories == {"response.truncated": 29, "value.unit_in_number": 21}
    fields = {each.field: each.rate for each in overview.field_rates(reworded, week(1))}
    assert fields == {"": Rate(29, 200), "credit": Rate(21, 200)}
    assert overview.provider_errors(reworded, Scope()) == {"provider.rate_limit": 5}
    assert weeks_with_calls(reworded) == [monday(1), monday(0)]


def test_a_field_counts_once_in_a_response(warehouse):
    causes = [("shape.missing_field", "name"), ("value.enum_miss", "tags[]"), ("other", "tags[]")]
    findings = tuple(Finding(*cause) for cause in causes)
    write(warehouse, calls(3) + calls(1, bad(findings=findings)))
    assert [each.rate for each in overview.field_rates(warehouse, Scope())] == [Rate(1, 4)] * 2


def test_pruning_changes_no_type(reworded):
    before = failure_types(reworded, Scope())
    Pruning(reworded, calls_before=monday(9), text_before=None).run()
    assert failure_types(reworded, Scope()) == before
    assert examples(reworded, Scope(), before[0])


def test_a_change_and_what_went_and_came(reworded):
    assert changes(reworded, week(0)) == []
    (change,) = changes(reworded, week(1))
    assert change.summary == "`course_info` went from prompt `1a2b` to `9f2c`"
    effect = change.effect(reworded)
    assert effect.verdict == "worse"
    assert 0 < effect.difference[0] < 0.1 < effect.difference[1]
    assert [each.movement for each in effect.types] == ["went", "came", "came"]
    nothing = compare(reworded, change.before, replace(change.after, model="unused"))
    assert {nothing.verdict, nothing.types[0].movement} == {"not enough data"}


def test_a_rollback_is_a_change_and_an_occasional_model_is_not(warehouse):
    prompts = ["a", "a", "b", "b", "a", "a"]
    days = [calls(20, day=n, prompt_version=name) for n, name in enumerate(prompts)]
    write(warehouse, *days, *(calls(1, good(model="spare"), day=n) for n in (0, 2, 5)))
    found = [(change.day.weekday(), change.label) for change in changes(warehouse, week(0))]
    assert found == [(2, "prompt b"), (4, "prompt a")]


def test_an_empty_warehouse_has_empty_answers(warehouse):
    assert overview.headline(warehouse, Scope()).now.failure_rate.value is None
    assert failure_types(warehouse, Scope()) == changes(warehouse, Scope()) == []


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (Rate(5, 5), Rate(0, 5), "not enough data"),
        (Rate(6, 60), Rate(3, 60), "not enough data"),
        (Rate(500, 5_000), Rate(505, 5_000), "no difference"),
        (Rate(0, 1_000), Rate(0, 1_000), "no difference"),
        (Rate(40, 200), Rate(10, 200), "better"),
    ],
)
def test_verdicts(before, after, expected):
    assert verdict(before, after) == expected


def test_rounding_never_hides_a_failure():
    shown = [formatting.percent(rate) for rate in (None, 0, 1e-6, 0.004, 0.42, 0.9996, 1)]
    assert shown == ["–", "0%", "<0.01%", "0.40%", "42.0%", "99.96%", "100%"]
    assert [*map(formatting.compact, (9_999, 12_345, 999_999))] == ["9,999", "12.3k", "1.0M"]
