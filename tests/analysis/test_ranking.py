"""Which fixes come first, and what they promise."""

import json
import random
from datetime import UTC, datetime

import pytest
from pydantic import BaseModel, ValidationError

from parsewatch.analysis.failure_types import failure_types
from parsewatch.analysis.periods import HOUR
from parsewatch.analysis.report import render, weekly_report
from parsewatch.analysis.report.summary import summary
from parsewatch.warehouse import Scope
from parsewatch.warehouse.retention import Pruning
from tests.analysis.histories import calls, import_records, mixed, monday, week, write
from tests.support import DAY, bad, good

START = calls(1)[0].time - 9 * 3600


def days(start, end, passed, failed, *attempts, **names):
    mix = [((good(),), passed), (attempts, failed)]
    return mixed(START + start * DAY, START + end * DAY, mix, **names)


def wrong(field, **changes):
    return bad(field=field, detail=field, **changes)


def top_fixes(warehouse):
    return [fix.failure_type.fields[0] for fix in weekly_report(warehouse, monday(0)).fixes]


@pytest.mark.parametrize("shipped", [3, 6.5])
def test_a_fix_that_has_shipped_is_no_top_fix(warehouse, shipped):
    before = days(0, shipped, 840, 360, wrong("issued"), chain="invoices")
    after = days(shipped, 7, 160, 0, chain="invoices", prompt_version="v2")
    write(warehouse, before, after, days(0, 7, 252, 28, wrong("qty")))
    assert top_fixes(warehouse) == ["qty"]
    assert "qty" in " ".join(summary(weekly_report(warehouse, monday(0))))


def test_a_type_is_ranked_at_its_latest_rate_in_each_chain(local):
    eased = days(0, 3, 200, 100, wrong("eased")) + days(3, 7, 396, 4, wrong("eased"))
    cured = days(0, 3, 0, 90, wrong("steady"), chain="b") + days(3, 7, 90, 0, chain="b")
    steady = days(0, 7, 670, 30, wrong("steady"), chain="c")
    sudden = days(0, 6, 120, 0, chain="d") + days(6, 7, 0, 20, wrong("sudden"), chain="d")
    write(local, eased, cured, steady, sudden)
    ranked = [(each.fields[0], each.harm.lost) for each in failure_types(local, week(0))]
    assert ranked == [("sudden", 140), ("steady", 30), ("eased", 7)]
    fixes = weekly_report(local, monday(0)).fixes
    assert (fixes[1].saving.calls, fixes[1].saving.chains) == (30, ("c",))


def test_in_a_first_hour_what_the_second_run_eased_is_not_the_first_fix(local):
    first = days(0.5, 0.501, 20, 20, wrong("eased"))
    second = days(0.51, 0.511, 39, 1, wrong("eased"), prompt_version="v2")
    write(local, first, second, days(0.51, 0.511, 30, 10, wrong("steady"), chain="b"))
    assert top_fixes(local) == ["steady", "eased"]
    assert "at its latest rate, that would be 2." in render(weekly_report(local), "md")


def test_a_few_good_minutes_with_no_change_are_no_fix(local):
    write(local, days(0.5, 0.501, 0, 30, wrong("qty")), days(0.502, 0.503, 70, 0))
    start = datetime.fromtimestamp(START + DAY / 2, UTC)
    for scope in (week(0), Scope(since=start, until=start + HOUR)):
        assert failure_types(local, scope)[0].harm.lost == 30


def test_a_rare_type_or_a_chain_at_rest_has_not_stopped(local):
    rare = days(0, 1, 99, 1, wrong("rare")) + days(1, 7, 600, 0)
    write(local, rare, days(0, 1, 50, 50, wrong("batch"), chain="mondays"))
    assert top_fixes(local) == ["batch", "rare"]


def test_lost_calls_come_before_the_cost_of_retries(local):
    for count, field in enumerate(("width", "height", "depth", "weight", "volume"), 40):
        write(local, days(0, 7, 60, count, wrong(field), good(), chain=field))
    write(local, days(0, 7, 70, 30, wrong("qty")), days(0, 7, 0, 9, wrong("silent", ok=True)))
    assert top_fixes(local) == ["qty", "silent", "volume", "weight", "depth"]


class Parcel(BaseModel):
    pieces: int
    kilograms: int
    sender: str


def import_parcels(warehouse, replies):
    schema = Parcel.model_json_schema()
    attempts = ([{"output": json.dumps(reply)}] for reply in replies)
    common = {"chain": "parcels", "schema": schema, "time": START}
    import_records(warehouse, [common | {"attempts": each} for each in attempts])
    write(warehouse)


def cured_by(fields, replies):
    """The failed replies that parse once the model gets these fields right."""

    def parses(reply):
        try:
            return bool(Parcel(**reply))
        except ValidationError:
            return False

    right = {field: {"sender": "Ada"}.get(field, 1) for field in fields}
    return sum(parses(reply | right) and not parses(reply) for reply in replies)


@pytest.mark.parametrize(("count", "leeway"), [(60, 0), (700, 0.08)])
def test_following_a_fix_saves_what_it_promised(local, count, leeway):
    chance = random.Random(count)
    replies = [
        {"pieces": "3 pcs", "kilograms": "2 kg" if chance.random() < 0.6 else 2}
        | ({"sender": "Ada"} if chance.random() < 0.9 else {})
        for _ in range(count)
    ]
    import_parcels(local, replies)
    fix = json.loads(render(weekly_report(local, monday(0)), "json"))["top_fixes"][0]
    assert [each["fields"] for each in fix["together_with"]] == [["kilograms"]]
    assert "pieces" in fix["fix"]
    assert "kilograms" in fix["fix"]
    assert fix["saves"]["is_estimate"] == bool(leeway)
    for promise, fields in (("alone", ["pieces"]), ("calls", ["pieces", "kilograms"])):
        assert abs(fix["saves"][promise] - cured_by(fields, replies)) <= leeway * count


def test_a_fix_that_saves_nothing_alone_says_so(local):
    import_parcels(local, [{"pieces": "3 pcs", "kilograms": "2 kg", "sender": "Ada"}] * 23)
    text = render(weekly_report(local, monday(0)), "md")
    assert "### 1. `pieces` carries a unit (`3 pcs`); `kilograms` carries a unit" in text
    assert "Fixing both would save 23 failures in `parcels`; the first alone, none." in text

    Pruning(local, calls_before=monday(1), text_before=None).run()
    assert "would save about 23" in render(weekly_report(local, monday(0)), "md")
