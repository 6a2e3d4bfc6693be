import json
import random
from collections import Counter
from datetime import date, datetime

import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright

from parsewatch.analysis.formatting import percent
from parsewatch.analysis.periods import last_full_week, parse_week, today
from parsewatch.analysis.report import render, weekly_report
from parsewatch.analysis.report.summary import summary
from parsewatch.settings import ParsewatchError
from parsewatch.warehouse import Scope
from parsewatch.warehouse.properties import mark_simulated
from tests.analysis.histories import FIRST, calls, monday, write
from tests.support import bad, good, outage
from tests.systems import chromium

HOSTILE = (
    "<img src=/seen> ![x](/seen) [y](/seen) </pre><script>alert(1)</script> a|b \\| `c` ```\n"
    "# 课程 \x1b[2J"
)


def test_figures_agree_with_a_count_of_the_export(user, warehouse, db):
    chance = random.Random(1)
    faults = [bad(), bad(field="hours"), bad("response.empty", None), outage()]
    endings = [good(), good(), bad(), bad(repaired=True), outage()]
    endings.append(bad("response.truncated", None, ok=True))
    made = []
    for _ in range(600):
        attempts = [*chance.choices(faults, k=chance.choice([0, 0, 1, 2])), chance.choice(endings)]
        # Midnights and the moments before them, around both ends of the week.
        day = chance.randrange(6, 16) - 9 / 24 - chance.choice([0, 1e-8])
        made += calls(1, *attempts, day=day, chain=chance.choice("ab"))
    write(warehouse, made, clustered=False)

    report = user.json("report", "--week", "2025-W03", "--chain", "a", "--db", db)
    records = [
        record
        for record in map(json.loads, user.cli("export", "--db", db).stdout.splitlines())
        if record["chain"] == "a" and datetime.fromisoformat(record["time"]).isocalendar().week == 3
    ]
    responses = [
        [a for a in record["attempts"] if "provider." not in str(a["findings"])]
        for record in records
    ]
    leads = [each[0]["findings"][0] for each in responses if each and each[0]["findings"]]
    assert (report["week"], report["calls"]) == ("2025-W03", len(records))
    assert report["failure_rate"] == len(leads) / sum(map(bool, responses))
    assert report["failed"] == sum(record["outcome"] == "failed" for record in records)
    assert report["retries"]["attempts"] == sum(len(each[1:]) for each in responses)
    categories = {each["category"]: each["count"] for each in report["categories"]}
    assert categories == Counter(lead["category"] for lead in leads)
    assert sum(each["share"] for each in report["categories"]) == pytest.approx(1)
    types = {each["id"]: each["count"] for each in report["failure_types"]}
    assert types == Counter(lead["type"] for lead in leads)

    text = render(weekly_report(warehouse, monday(1), Scope(chain="a")), "md")
    retries = text.partition("\n## Retries")[2].partition("\n## ")[0]
    steps = [line.split(" | ") for line in retries.splitlines() if line.endswith("% |")]
    assert sum(int(step[-2]) for step in steps) == report["calls"] - report["failed"]
    assert steps[-1][-1] == f"{percent(report['success_after_retries'])} |"


def test_it_opens_with_what_to_act_on(local):
    steady = [calls(190, week=n) + calls(10, bad(), good(), week=n) for n in range(6)]
    gone = calls(9, bad("response.refusal", None))
    costly = calls(8, *[bad("response.truncated", None)] * 4, week=5)
    write(local, *steady, gone, costly)
    report = weekly_report(local, monday(5))
    rate, fix, movement, retries = summary(report)
    assert rate.startswith("8.7% of 208 first responses failed, against 5.0% the week before; 8 ")
    assert fix.startswith("Cut-off reply: 44% of `course_info`'s failures; allow")
    assert movement == "1 failure type needs attention: Cut-off reply, new."
    assert retries.startswith("34 retries recovered 10 calls for 1,020 tokens, but were wasted")
    states = [(t["count"], t["state"]) for t in json.loads(render(report, "json"))["failure_types"]]
    assert states == [(8, "new"), (10, "ongoing"), (0, "gone")]
    headings = [line[3:] for line in render(report, "md").splitlines() if line.startswith("## ")]
    assert headings[1:] == ["What broke", "What changes did", "Top fixes", "Retries", "Appendix"]


def test_unusual_weeks_read_sensibly(local):
    def opening(week, scope=None):
        report = weekly_report(local, week, scope or Scope())
        json.loads(render(report, "json"), parse_constant=pytest.fail)
        for form in ("md", "html"):
            assert "None" not in render(report, form).replace("None of", "")
        return " ".join(summary(report))

    assert "parsewatch.watch()" in opening(monday(0))
    now = calls(2, bad(), day=(today() - FIRST).days)
    write(local, calls(3, bad()), calls(2, outage(), week=2), calls(4, week=3), now)
    assert "in the first week on record" in opening(monday(0))
    assert opening(monday(1)).startswith("No calls were recorded in 2025-W03. The latest week")
    assert opening(monday(2)).startswith("None of 2 calls got a response: 2 provider errors.")
    assert "There is no failure to fix." in opening(monday(3))
    assert "failed so far" in opening(today())
    assert "has not begun" in opening(date(2999, 1, 9))
    assert "No week has calls for chain `typo`" in opening(monday(0), Scope(chain="typo"))


def test_without_calls_in_the_last_full_week_it_covers_the_latest_that_has(local):
    write(local, calls(1), calls(1, week=2), calls(1, week=4, chain="other"))
    report = weekly_report(local, scope=Scope(chain="course_info"))
    assert summary(report)[0].endswith("so this report covers 2025-W04, the latest that has.")
    write(local, calls(1, day=(today() - FIRST).days))
    assert weekly_report(local).in_progress
    write(local, calls(1, day=(last_full_week() - FIRST).days))
    assert summary(weekly_report(local))[0].startswith("0% of 1 first response failed")
    assert weekly_report(local).period.start == last_full_week()


def test_week_53_runs_into_the_next_year(local):
    write(local, calls(1, day=(date(2021, 1, 3) - FIRST).days))
    report = weekly_report(local, parse_week("2020-W53"))
    assert (report.week, report.now.calls) == ("2020-W53", 1)
    assert (
        json.loads(render(weekly_report(local, parse_week("2021-W01")), "json"))["previous_week"][
            "week"
        ]
        == "2020-W53"
    )


@pytest.mark.parametrize("name", ["2025-W53", "2026-W00", "last", "", "0001-W01"])
def test_a_wrong_week_is_refused(name):
    with pytest.raises(ParsewatchError, match="week"):
        parse_week(name)


def test_simulated_data_is_called_so(local):
    mark_simulated(local)
    assert all("simulated data" in render(weekly_report(local), form) for form in ("md", "html"))


@pytest.fixture
def hostile(local):
    fault = bad("value.constraint", HOSTILE, "validator", HOSTILE, output=HOSTILE, model=HOSTILE)
    before = calls(30, chain=HOSTILE, prompt_version="a")
    write(local, before, calls(30, fault, fault, week=1, chain=HOSTILE, prompt_version=HOSTILE))
    return weekly_report(local, monday(1), Scope(chain=HOSTILE))


def test_recorded_text_stays_text_in_markdown_and_json(hostile):
    text = render(hostile, "md")
    blocks = MarkdownIt("commonmark").enable("table").parse(text)
    inline = [token for block in blocks for token in block.children or ()]
    assert {token.type for token in inline} == {"text", "code_inline"}
    assert not any("seen" in token.content for token in inline if token.type == "text")
    assert [block.type for block in blocks].count("fence") == 1
    assert "html_block" not in {block.type for block in blocks}
    assert "\x1b" not in text
    assert json.loads(render(hostile, "json"))["failure_types"][0]["fields"] == [HOSTILE]


def test_the_page_asks_for_nothing_and_shows_recorded_text(hostile, tmp_path):
    path = tmp_path / "report.html"
    path.write_text(render(hostile, "html"), encoding="utf-8")
    with sync_playwright() as playwright:
        page, requests = playwright.chromium.launch(executable_path=chromium()).new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        assert page.locator("script, img, a, link").count() == 0
        assert page.locator("svg[role=img] rect").count() == 1
        assert "</pre><script>alert(1)</script>" in page.inner_text("pre")
    assert requests == [path.as_uri()]
