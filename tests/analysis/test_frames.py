"""The DataFrames and the CSV say what the warehouse holds."""

import csv
import io
import json
import time
from datetime import UTC, date, datetime, timedelta

import pandas as pd
import pytest

import parsewatch
from parsewatch import distribution
from parsewatch.analysis.periods import Period, today
from parsewatch.analysis.statuses import set_status
from parsewatch.records import Finding, PromptMeasures
from parsewatch.settings import ParsewatchError
from parsewatch.transfer.exporting import csv_lines
from parsewatch.transfer.label_columns import MOST_COLUMNS, OWN_COLUMNS
from parsewatch.warehouse import Scope, Warehouse
from tests.analysis.histories import write
from tests.support import DAY, MONDAY, bad, call, good, outage

READERS = [getattr(parsewatch, f"read_{n}") for n in ("calls", "attempts", "findings", "types")]
TITLE = "`credit` carries a unit (`3学分`)"
TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
CLEAN = "0" * 32


def history():
    twice = bad(findings=(*bad().findings, Finding("shape.missing_field", "name")))
    measures = PromptMeasures(6_500, 3, 0, 1, 0, 0, 0, 0)
    labels = {"tenant": "007", "chain": "mine", "label_chain": "also mine"}
    return [
        call(
            id=CLEAN, trace_id=TRACE, labels=labels, prompt_measures=measures, input_hash="a" * 64
        ),
        call(
            outage(), twice, good(model="large"), id="retried", time=MONDAY + 1, labels={"u": "1"}
        ),
        call(bad(ok=True), id="silent", time=MONDAY + DAY, app="shop", input_hash="odd"),
        call(outage(), id="down", time=MONDAY + 2 * DAY, chain="tickets"),
    ]


def cells(frame, *names):
    return [[None if pd.isna(cell) else cell for cell in row] for row in frame[[*names]].values]


@pytest.mark.parametrize("page", [1, 100])
def test_the_frames_hold_every_call_attempt_and_finding(warehouse, db, page, monkeypatch):
    monkeypatch.setattr("parsewatch.warehouse.bulk.CALLS_A_PAGE", page)
    empty = [read(db) for read in READERS]
    write(warehouse, history(), clustered=False)
    calls, attempts, findings, types = frames = [read(db) for read in READERS]

    assert cells(calls, "id", "outcome", "silent", "attempts", "input_tokens", "input_hash") == [
        [CLEAN, "first_try", False, 1, 20, "a" * 64],
        ["retried", "recovered", False, 3, 40, None],
        ["silent", "first_try", True, 1, 20, "odd"],
        ["down", "failed", False, 1, None, None],
    ]
    assert calls.time[0] == datetime.fromtimestamp(MONDAY, UTC)
    assert cells(calls, "trace_id", "prompt_characters", "title", "tenant")[:2] == [
        [TRACE, 6_500, None, "007"],
        [None, None, TITLE, None],
    ]
    clashing = cells(calls, "chain", "label_label_chain", "label_chain")[0]
    assert clashing == ["course_info", "mine", "also mine"]
    assert cells(attempts, "call_id", "attempt", "model", "ok", "findings", "u")[:4] == [
        [CLEAN, 1, "small", True, 0, None],
        ["retried", 1, "small", False, 1, "1"],
        ["retried", 2, "small", False, 2, "1"],
        ["retried", 3, "large", True, 0, "1"],
    ]
    assert cells(findings, "call_id", "attempt", "finding", "field", "silent")[1:4] == [
        ["retried", 2, 1, "credit", False],
        ["retried", 2, 2, "name", False],
        ["silent", 1, 1, "credit", True],
    ]
    assert findings.title.notna().all() and findings.type.notna().all()
    assert cells(types, "id", "title", "calls", "silent") == [[calls.type[1], TITLE, 2, 1]]

    for without, full in zip(empty, frames, strict=True):
        assert without.empty and full.columns.is_unique
        assert [*map(str, without.dtypes)] == [*map(str, full[without.columns].dtypes)]
    assert {name for frame in empty[:3] for name in frame} <= OWN_COLUMNS
    dtypes = calls[["time", "chain", "silent", "type", "tenant"]].dtypes
    assert [*map(str, dtypes)] == ["datetime64[us, UTC]", "category", "bool", "Int64", "string"]

    set_status(warehouse, int(types.id[0]), "muted", Scope(), note="")
    assert [*parsewatch.read_types(db).status] == ["muted"]


def test_calls_are_chosen_by_names_days_and_moments(warehouse, db):
    write(warehouse, history())

    def ids(**choice):
        return [*parsewatch.read_calls(db, **choice).id]

    assert ids(app="shop") == ids(since="2026-12-22", until=date(2026, 12, 22)) == ["silent"]
    assert ids(chain="tickets") == ids(since=pd.Timestamp("2026-12-22 09:00:01")) == ["down"]
    assert ids(until="2026-12-21T17:00:01+08:00") == [CLEAN]
    assert ids(chain="absent") == []
    assert [*parsewatch.read_types(db, since="2026-12-22T08:00").calls] == [1]
    for wrong in ("last week", 7, pd.NaT):
        with pytest.raises(ParsewatchError, match="`since` takes a day or a moment"):
            ids(since=wrong)
    with pytest.raises(ParsewatchError, match="is after"):
        ids(since="2026-12-22", until="2026-12-21")


def test_the_calendars_ends_set_no_limit_or_leave_nothing(warehouse, db):
    write(warehouse, history())
    set_status(warehouse, int(parsewatch.read_types(db).id[0]), "resolved", Scope())
    firsts = date.min, "0001-01-01T00:00", "0001-01-01T00:00+09:00", pd.Timestamp.min
    lasts = date.max, "9999-12-31T23:59:59.999999", "9999-12-31T23:59-09:00", date(9999, 1, 1)
    for read in READERS:
        for first, last in zip(firsts, lasts, strict=True):
            pd.testing.assert_frame_equal(read(db, since=first, until=last), read(db))
            assert read(db, until=first).empty
            after_all = read(db, since=last)
            assert not after_all.calls.any() if read is parsewatch.read_types else after_all.empty


def test_types_are_not_judged_in_a_week_that_is_yet_to_come(warehouse, db):
    sunday = Period.week(today()).end
    write(warehouse, [call(bad(), time=time.time() - 70 * DAY)])
    for until in (sunday + timedelta(days=1), "2100-01-01", pd.Timestamp.max):
        assert parsewatch.read_types(db, until=until).state.tolist() == ["new"]
    assert parsewatch.read_types(db, until=sunday).state.tolist() == ["idle"]
    write(warehouse, [call(bad(), time=time.time() + 70 * DAY)])  # a host's clock is wrong
    assert parsewatch.read_types(db, until=sunday + timedelta(days=1)).calls.tolist() == [1]


def test_a_call_past_the_limits_keeps_its_own_names(tmp_path):
    calls = [call(good(model=f"m{n}"), time=MONDAY + n, app=f"a{n}") for n in range(510)]
    write(Warehouse(tmp_path / "many.db"), calls)
    for read in READERS[:2]:
        assert cells(read(tmp_path / "many.db"), "app", "model")[-1] == ["a509", "m509"]


def rows_of(calls):
    text = b"".join(csv_lines(calls, lambda finding: f"On {finding.field}")).decode("utf-8-sig")
    return [*csv.DictReader(io.StringIO(text, newline=""))]


def test_labels_past_the_last_column_are_kept_together(warehouse, db):
    calls = [call(time=MONDAY + n, labels={f"k{n}": "v"}) for n in range(MOST_COLUMNS + 2)]
    write(warehouse, calls)
    last = {f"k{MOST_COLUMNS + 1}": "v"}
    assert json.loads(parsewatch.read_calls(db).other_labels.iloc[-1]) == last
    assert json.loads(rows_of(calls)[-1]["other_labels"]) == last


def test_the_csv_adds_its_columns_after_those_of_the_first_release():
    rows = rows_of([*history(), call(labels={"=key": "=1+1"})])
    first_release = (
        "id time app chain prompt_version input_hash outcome attempt category field type ok model"
        " temperature finish_reason mechanism latency_ms input_tokens output_tokens error output "
    )
    assert " ".join(rows[0]).startswith(first_release)
    assert [rows[0][name] for name in ("trace_id", "tenant", "chain", "label_label_chain")] == [
        *(TRACE, "007", "course_info", "mine")
    ]
    assert [each["title"] for each in json.loads(rows[2]["findings"])] == ["On credit", "On name"]
    assert [row["id"] for row in rows if row["silent"] == "True"] == ["silent"]
    assert (len(rows), rows[2]["title"], rows[-1]["'=key"]) == (7, "On credit", "'=1+1")


@pytest.mark.parametrize("read", READERS)
def test_the_collector_says_what_to_install(read, monkeypatch):
    monkeypatch.setattr(distribution, "is_collector", lambda: True)
    with pytest.raises(ParsewatchError, match=f"`{read.__name__}` needs the full parsewatch"):
        read()
