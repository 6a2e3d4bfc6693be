"""A key that the record format lacks is named once, and never leads to a wrong value."""

from copy import deepcopy

import pytest

from tests.support import record

MOMENT = "2026-01-05T10:00:00Z"
SCHEMA = {"type": "object", "required": ["credit"]}


def line(attempt=(), **keys):
    return {"chain": "course", "attempts": [{"output": "{}", **dict(attempt)}], **keys}


def test_a_misnamed_time_dates_the_call(user):
    times = {"timestamp": MOMENT, "@timestamp": MOMENT, "createdAt": 1767607200_000, "tiem": MOMENT}
    lines = [line(**{name: value}) for name, value in times.items()]
    done = user.import_lines(*lines, line(ts="1767607200"), line({"time": MOMENT}))
    assert [call["time"] for call in user.calls()] == [MOMENT] * 6
    assert "line 1: `timestamp` is no key of a call, and is read as `time`" in done.stderr


def test_a_misnamed_time_that_cannot_be_read_is_a_bad_line(user):
    done = user.import_lines(line(date="01/05/2026"))
    assert (done.returncode, user.calls()) == (1, [])
    assert "`date`" in done.stderr


@pytest.mark.parametrize(
    "given",
    [
        line(shema=SCHEMA),
        line(json_schema=SCHEMA),
        line({"schema": SCHEMA}),
        line(Outcome="failed"),
        line({"eror": "credit is missing"}),
        line({"success": False}),
    ],
    ids=str,
)
def test_record_stores_no_failure_as_clean_and_logs_the_key_once(user, caplog, given):
    before = deepcopy(given)
    for _ in range(2):
        user.handler.record(given)
    assert [call["outcome"] for call in user.calls()] == ["failed"] * 2
    assert ["is read as" in each.message for each in caplog.records] == [True]
    assert given == before


def test_harmless_keys_are_named_once_and_change_nothing(user):
    extra = {"user_id": 7, "timeout": 30, "scheme": "https", "due_date": MOMENT, "api": "chat"}
    in_attempt = {"mode": "json", "errors": [], "success": True, "latency": 0.4}
    findings = [{"category": "other", "severity": 2}]
    user.load([line({"output": "No.", "findings": findings}, id="plain")])
    noisy = line({"output": "No.", "findings": findings, **in_attempt}, model="small", **extra)
    done = user.import_lines(noisy, noisy)
    assert done.returncode == 0
    assert [done.stderr.count(f"`{key}` is no") for key in (*extra, *in_attempt, "severity")] == [
        1
    ] * 10
    assert "`latency` is no key of an attempt, and is left out; `latency_ms` may" in done.stderr
    assert "`model` is no key of a call, and is left out; it belongs in an attempt" in done.stderr
    plain, *others = [call | {"id": None, "time": call["time"] > MOMENT} for call in user.calls()]
    assert others == [plain] * 2


def test_the_right_key_beats_its_stand_in(user):
    user.load([line(time=MOMENT, timestamp="2020-01-01T00:00:00Z")])
    assert user.calls()[0]["time"] == MOMENT


def test_a_name_that_may_be_data_is_not_repeated(user, caplog):
    private = ["ada@example.com", "Ada Lovelace", "4155550134", "张伟", "Lovelace"]
    user.handler.record(line(input="Who was Lovelace?", **dict.fromkeys(private, 1)) | {5: 1})
    assert len(user.calls()) == 1
    assert ["may be private" in each.message for each in caplog.records] == [True]


def test_endless_keys_make_few_remarks(user):
    done = user.import_lines(*(line(**{f"key{n}": 1}) for n in range(200)), line(shema=SCHEMA))
    assert (done.stderr.count("is no key"), done.stderr.count("more keys")) == (51, 1)
    assert "`shema`" in done.stderr


def test_an_export_has_no_unknown_key(user):
    user.load([record("No.", input="a")])
    assert user.import_lines(*user.calls()).stderr == ""
