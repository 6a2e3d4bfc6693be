"""Which changes a chain is said to have made, and what each is credited with."""

import html
import json
import random
import time
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from parsewatch.analysis.changes import changes
from parsewatch.analysis.comparison import compare, verdict
from parsewatch.analysis.failure_types import failure_types
from parsewatch.analysis.overview import headline, trend
from parsewatch.analysis.periods import HOUR, Period
from parsewatch.analysis.rates import Rate, difference
from parsewatch.analysis.report import render, weekly_report
from parsewatch.analysis.report.summary import summary
from parsewatch.warehouse import Scope
from parsewatch.warehouse.retention import Pruning
from tests.analysis.histories import monday, week, write
from tests.analysis.planted_changes import STORIES, score
from tests.support import DAY, bad, call, good, outage, record
from tests.warehouse.test_times import as_format_one_left_it

START = datetime.combine(monday(5), datetime.min.time(), UTC)
MINUTE = 1 / 1_440


def traffic(
    start, end, calls, failing=0, prompt="v1", model="a", cause="value.unit_in_number", **names
):
    """Calls spread evenly between two days, counted from `START`, as are those that fail."""
    return [
        call(
            bad(cause, model=model) if n * failing % calls < failing else good(model=model),
            time=START.timestamp() + DAY * (start + (end - start) * n / calls),
            prompt_version=prompt,
            **names,
        )
        for n in range(calls)
    ]


def told(warehouse, scope=None):
    found = changes(warehouse, scope or Scope())
    return [(each.old, each.new, each.effect(warehouse).verdict) for each in found]


@pytest.fixture
def fixed_then_swapped(local):
    write(
        local,
        traffic(-14, 0, 700, 70),
        traffic(0, 4, 200, prompt="v2"),
        traffic(4, 7, 300, 120, "v2", "b", "envelope.reasoning_block"),
    )
    return local


def test_each_change_is_credited_with_its_own_effect(fixed_then_swapped):
    report = json.loads(render(weekly_report(fixed_then_swapped, monday(5)), "json"))
    categories = {each["id"]: each["category"] for each in report["failure_types"]}
    assert [
        (
            c["verdict"],
            c["before"]["calls"],
            c["after"]["calls"],
            categories[t["id"]],
            t["movement"],
        )
        for c in report["changes"]
        for t in c["failure_types"]
    ] == [
        ("better", 700, 200, "value.unit_in_number", "went"),
        ("worse", 200, 300, "envelope.reasoning_block", "came"),
    ]
    assert report["changes"][1]["time"] == (START + timedelta(days=4)).isoformat()


def test_a_filter_chooses_among_changes_and_alters_none(fixed_then_swapped):
    prompt, model = changes(fixed_then_swapped, Scope())
    assert changes(fixed_then_swapped, week(5, model="b", prompt_version="v2"))[-1] == model
    assert changes(fixed_then_swapped, week(5, prompt_version="v1"))[0] == prompt
    assert changes(fixed_then_swapped, Scope(since=START, until=START + HOUR)) == [prompt]
    assert changes(fixed_then_swapped, week(5, model="unused")) == []


def test_a_model_filter_makes_no_old_type_new(local):
    other = traffic(-9, -8, 5, 5, cause="response.empty")
    write(local, traffic(-14, 2, 800, 80), traffic(2, 7, 250, 25, model="b"), other)
    (found,) = failure_types(local, week(5, model="b"))
    assert (found.count, found.state, found.since) == (25, "ongoing", "")
    assert found.first_seen == monday(3)


def test_versions_of_one_day_are_compared_in_the_order_they_ran(warehouse):
    runs = [("v8", 20), ("v9", 50), ("v10", 5), ("v8", 20)]
    parts = [traffic(n / 10, n / 10 + MINUTE, 100, bad, v) for n, (v, bad) in enumerate(runs)]
    write(warehouse, *reversed(parts))
    expected = [("v8", "v9", "worse"), ("v9", "v10", "better"), ("v10", "v8", "worse")]
    assert told(warehouse) == expected
    as_format_one_left_it(warehouse, time.time())
    assert told(warehouse) == expected


def test_a_short_release_of_a_busy_chain_and_its_rollback(warehouse):
    write(
        warehouse,
        traffic(0, 0.5, 1_200, 24),
        traffic(0.5, 0.51, 40, 20, "v2"),
        traffic(0.51, 1, 1_200, 24),
    )
    assert told(warehouse) == [("v1", "v2", "worse"), ("v2", "v1", "better")]
    _, back = changes(warehouse, Scope())
    assert back.time == START + timedelta(days=0.51)
    assert back.effect(warehouse).after.failure_rate == Rate(24, 1_200)


def test_an_edit_ten_minutes_later_is_told_in_the_report_and_by_the_minute(local):
    now = (time.time() - START.timestamp()) / DAY
    write(
        local,
        traffic(now - 12 * MINUTE, now - 11 * MINUTE, 40, 20),
        traffic(now - MINUTE, now, 40, 2, "v2"),
    )
    hour = Period.last(HOUR).limit(Scope())
    assert told(local, hour) == [("v1", "v2", "better")]
    (edit,) = changes(local, hour)
    text = render(weekly_report(local, edit.day), "md")  # a week may begin between the two runs
    assert "to `v2`: the failure rate fell from 50.0% to 5.0%." in text
    assert "`v1`: 20 of 40 calls failed" in text
    points = trend(local, hour)
    assert (len(points), sum(point.totals.calls for point in points)) == (61, 80)
    (found,) = failure_types(local, hour)
    assert [rate > 0 for rate in found.sparkline] == [bool(point.categories) for point in points]
    second_run = Scope(since=datetime.now(UTC) - timedelta(minutes=6), until=datetime.now(UTC))
    totals = headline(local, second_run)
    assert totals.now.failure_rate == Rate(2, 40)
    assert failure_types(local, second_run)[0].since == ""


@pytest.mark.parametrize("calls", [1, 3, 10])
def test_an_edit_after_a_few_calls_is_told_without_a_verdict(local, calls):
    write(local, traffic(0, MINUTE, calls, calls), traffic(0.01, 0.011, calls, prompt="v2"))
    assert told(local) == [("v1", "v2", "not enough data")]
    assert changes(local, Scope())[0].effect(local).difference == (-1, 1)
    page = render(weekly_report(local), "html")
    assert "A verdict needs 20 responses on each side." in page
    assert "Failure rate by week" not in page


def test_a_change_after_months_of_rest_is_seen_in_its_week(local):
    write(local, traffic(-200, -199, 50, 25), traffic(0, 1, 50, prompt="v2"))
    assert told(local, week(5)) == [("v1", "v2", "better")]


@pytest.mark.parametrize("day", [3.5, 7.5])
def test_a_trial_call_is_no_switch(local, day):
    write(local, traffic(-7, 7, 700, 28), traffic(day, day, 1, model="trial"))
    assert told(local) == []


def test_a_spare_model_is_a_change_only_when_it_takes_over(local):
    write(local, traffic(-30, 3, 990, 10), traffic(-30, 3, 40, model="spare"))
    assert told(local) == []
    write(local, traffic(3, 6, 90, 45, model="spare"))
    assert told(local) == [("a", "spare", "worse")]


def test_a_model_that_rests_at_night_is_no_change(local):
    by_day = [traffic(n + 0.4, n + 0.7, 150, model="daytime") for n in range(6)]
    write(local, traffic(0.4, 6, 600), *by_day)
    assert told(local) == []


def test_jobs_that_take_turns_are_not_changes_every_night(local):
    nights = [traffic(n / 2, n / 2 + 0.1, 30, model="ab"[n % 2]) for n in range(20)]
    write(local, *nights)
    assert [(each.old, each.new) for each in changes(local, Scope())] == [("a", "b")]


def test_a_model_that_only_gives_errors_is_a_change(local):
    errors = [
        call(outage(), time=START.timestamp() + DAY + n, prompt_version="v1") for n in range(30)
    ]
    write(local, traffic(0, 1, 100), errors)
    assert told(local) == [("a", "small", "not enough data")]
    text = render(weekly_report(local, monday(5)), "md")
    assert "to `small`: calls that got no response rose from 0% to 100%." in text
    assert "`small`: 30 calls got no response" in text
    assert "30 calls got no response. The commonest provider error is “Rate limit”: wait" in text
    assert "30 of these got only provider errors: 30 of 130 in `course_info`." in text
    assert "no failure to fix" not in text


def test_the_report_opens_with_the_harm_that_still_stands(local):
    for part in ((0, 4, 40), (4, 5, 40, 30, "v2"), (5, 7, 40)):
        write(local, traffic(*part, chain="rolled_back"))
    assert "from prompt `v2` to `v1`" in summary(weekly_report(local, monday(5)))[1]
    write(local, traffic(0, 1, 40), traffic(1, 7, 40, 20, "v2", "b"))
    assert "from 0% to 50.0%" in summary(weekly_report(local, monday(5)))[1]


def test_a_canary_is_compared_with_what_ran_beside_it(local):
    """Everything fails more from day 2 on, and the canary less than the rest."""
    write(local, traffic(0, 2, 600, 12), traffic(2, 4, 500, 200), traffic(2, 4, 100, 15, "v2"))
    (change,) = changes(local, Scope())
    assert change.summary == "`course_info` ran prompt `v2` beside `v1`"
    assert change.effect(local).verdict == "better"


def test_two_that_replace_one_are_each_compared_with_it(local):
    write(
        local, traffic(0, 1, 100, 40), traffic(1, 2, 100, 2, "v2"), traffic(1.001, 2, 100, 40, "v3")
    )
    assert told(local) == [("v1", "v2", "better"), ("v1", "v3", "not enough data")]


def test_a_shift_in_the_mix_of_models_is_not_blamed_on_a_prompt(local):
    write(
        local,
        traffic(0, 3, 900, 45, model="strong") + traffic(0, 3, 100, 50, model="weak"),
        traffic(3, 6, 100, 2, "v2", "strong") + traffic(3, 6, 900, 270, "v2", "weak"),
    )
    assert told(local) == [("v1", "v2", "better")]
    effect = compare(local, Scope(prompt_version="v1"), Scope(prompt_version="v2"))
    assert effect.summary.startswith("At the same mix of models, the failure rate fell")
    assert effect.movements(1)[0].endswith(", 27.5% to 16.0%.")


def test_with_no_verdict_a_shift_in_the_mix_is_still_named(local):
    before = traffic(0, 1, 90) + traffic(0, 1, 10, 4, model="weak")
    write(local, before, traffic(1, 2, 10, 0, "v2") + traffic(1, 2, 90, 36, "v2", "weak"))
    assert compare(local, Scope(prompt_version="v1"), Scope(prompt_version="v2")).summary == (
        "Not enough data to tell: 4 of 100 calls failed, then 36 of 100."
        " At the same mix of models, that is 20.0%, then 20.0%."
    )


def test_a_prompt_and_a_model_that_change_at_once_are_not_told_apart(local):
    write(local, traffic(0, 1, 100, 2), traffic(1, 2, 100, 40, "v2", "b"))
    prompt, model = (change.effect(local) for change in changes(local, Scope()))
    assert prompt.verdict == model.verdict == "not enough data"
    assert "from 2.0% to 40.0%, but the models differ too" in prompt.summary


@pytest.mark.parametrize(
    ("between", "since"),
    [
        ({"prompt": "v2"}, "model `b`"),
        ({"model": "b"}, "prompt `v2`"),
        ({}, "prompt `v2` and model `b`"),
    ],
)
def test_a_type_is_dated_from_the_change_that_brought_it(local, between, since):
    write(local, traffic(0, 1, 30), traffic(1, 2, 30, **between), traffic(2, 3, 30, 15, "v2", "b"))
    assert failure_types(local, week(5))[0].since == since


def test_a_type_that_a_fix_uncovers_did_not_come_with_it(user):
    replies = {"v1": '{"credit": "3学分"}', "v2": '{"name": "数据结构", "credit": "3学分"}'}
    user.load(
        record(reply, prompt_version=version, time=START.timestamp() + day * DAY + n)
        for day, (version, reply) in enumerate(replies.items())
        for n in range(30)
    )
    report = user.json("report")
    moved = {
        (t["before"], t["after"]): t["movement"] for t in report["changes"][0]["failure_types"]
    }
    assert moved == {(30, 0): "went", (30, 30): "not enough data"}
    assert "since" not in " ".join(report["summary"])


def test_a_change_links_to_its_comparison_where_the_address_is_set(fixed_then_swapped, monkeypatch):
    report = weekly_report(fixed_then_swapped, monday(5))
    assert "in the dashboard" not in render(report, "md") + render(report, "html")
    monkeypatch.setenv("PARSEWATCH_DASHBOARD_URL", "https://example.com/watch/")
    key = changes(fixed_then_swapped, Scope())[0].key
    link = f"https://example.com/watch/chains?tab=Compare&range=All+time&change={key}"
    assert f"](<{link}>)" in render(report, "md")
    assert f'href="{html.escape(link)}"' in render(report, "html")
    assert json.loads(render(report, "json"))["changes"][0]["link"] == link


def test_edits_in_staging_neither_crowd_out_production_nor_pass_for_it(local):
    edits = [traffic(2 + n / 4, 2.1 + n / 4, 20, prompt=f"v{n}", app="staging") for n in range(14)]
    write(local, traffic(0, 1, 30), traffic(1, 2, 30, 20, model="b"), *edits)
    report = weekly_report(local, monday(5))
    first, second, *_ = (change.summary for change, _ in report.changes)
    assert first == "`course_info` of the app `default` went from model `a` to `b`"
    assert second == "`course_info` of the app `staging` went from prompt `v2` to `v3`"
    assert report.changes_left_out == 2


def test_pruning_changes_no_change(fixed_then_swapped):
    before = [(c, c.effect(fixed_then_swapped)) for c in changes(fixed_then_swapped, Scope())]
    Pruning(fixed_then_swapped, calls_before=monday(9), text_before=None).run()
    assert [
        (c, c.effect(fixed_then_swapped)) for c in changes(fixed_then_swapped, Scope())
    ] == before


def test_a_pruned_canary_is_compared_over_its_whole_days(local):
    write(local, traffic(0, 5, 1_000, 100), traffic(1.5, 4.5, 150, 60, "v2"))
    Pruning(local, calls_before=monday(9), text_before=None).run()
    (change,) = changes(local, Scope())
    assert change.effect(local).before.failure_rate == Rate(40, 400)
    assert replace(change.before, prompt_version="v2") == change.after


def test_a_verdict_agrees_with_its_interval():
    chance = random.Random(0)
    for _ in range(2_000):
        totals = [chance.choice([20, 30, 1_000]) for _ in range(2)]
        rates = [Rate(int(total * chance.random() ** 4), total) for total in totals]
        low, high = difference([rates], 0.05).interval
        assert (verdict(*rates) == "better", verdict(*rates) == "worse") == (high < 0, low > 0)
        assert -1 <= low <= rates[1].value - rates[0].value <= high <= 1


def test_planted_changes_are_seen_and_never_get_the_wrong_sign(local):
    counts = sum((score(local, story, range(4)) for story in STORIES), Counter())
    assert (counts["seen"], counts["invented"], counts["wrong sign"]) == (counts["planted"], 0, 0)
    assert counts["found"] > counts["effects"] / 2
