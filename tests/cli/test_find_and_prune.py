import json
import re
import time

import pytest

from parsewatch import ParseWatch, hash_input
from tests.support import cli, record, stored_calls

VARIABLES = {"text": "数据结构", "term": 2}


def fill(*records):
    handler = ParseWatch()
    for given in records:
        handler.record(given)
    assert handler.flush()


def test_find_by_text_variables_or_hash():
    fill(record(id="a", input="数据结构"), record("no \x1b[2J", id="b", input=VARIABLES))

    def found(*arguments):
        return [call["id"] for call in json.loads(cli("find", "--json", *arguments).stdout)]

    assert found("--input", "数据结构") == ["a"]
    assert found("--json-input", json.dumps(VARIABLES)) == ["b"]
    assert found("--input", "other") == []
    shown = cli("find", "--hash", hash_input(VARIABLES)).stdout
    assert "response.wrong_format" in shown
    assert "\x1b" not in shown


@pytest.mark.parametrize("option", ["--id", "--trace-id", "--hash"])
def test_an_empty_option_is_refused_and_not_passed_over(user, option):
    for others in (["find", "--type", "1"], ["prune", "--all-text", "--yes"]):
        refused = user.cli(*others, option, "")
        assert (refused.returncode, refused.stderr) == (2, f"Error: {option} is empty.\n")


def test_a_limit_may_be_of_any_size():
    fill(record(id="a"))
    assert cli("find", "--id", "a", "--limit", "9" * 20).stdout.startswith("1 call")


def test_the_commands_that_alerts_name_lead_to_their_requests(user):
    def calls(output, count, tenant):
        labels = {"tenant": tenant}
        return [record(output, labels=labels, trace_id=f"{tenant}-{n}") for n in range(count)]

    unit = '{"name": "a", "credit": "3学分"}'
    history = calls('{"name": "a", "credit": 3}', 200, "a") + calls("", 3, "a")
    history += calls(unit, 25, "a") + calls(unit, 2, "b")
    start = time.time() - 1
    user.load([each | {"time": start + n / 1_000} for n, each in enumerate(history)])
    _, spike, of_unit, of_empty = user.cli("check").stdout.split("\n\n")
    assert (spike[:5], "parsewatch fix" in of_unit, "parsewatch fix" in of_empty) == (
        "Spike",
        True,
        False,
    )
    (find,), (same, resolve), (other, _) = (
        [words.split() for words in re.findall(r"`parsewatch (\w+ .*?)`", alert)]
        for alert in (spike, of_unit, of_empty)
    )
    assert find == same

    def traces(*words):
        return [call["trace_id"] for call in user.json(*words)]

    assert traces(*find) == ["b-1", "b-0", *(f"a-{n}" for n in range(24, 6, -1))]
    assert traces(*other) == ["a-2", "a-1", "a-0"]
    assert traces(*find, "--label", "tenant=b") == ["b-1", "b-0"]
    assert traces(*other, "--trace-id", "a-1") == ["a-1"]
    assert traces(*other, "--label", "tenant=b") == []
    assert "trace b-1\n  tenant=b" in user.cli(*find).stdout
    assert user.cli(*resolve).returncode == 0
    assert "no failure type 9" in user.cli("find", "--type", 9).stderr
    user.load(calls("{", 1, "c"))
    assert "no type yet" in user.cli(*find).stderr


def test_find_and_doctor_say_when_hosts_use_different_keys(monkeypatch):
    for key in ("one", "two"):
        monkeypatch.setenv("PARSEWATCH_HASH_KEY", key)
        fill(record(input="数据结构"))
    assert "1 call, hashed with a different key" in cli("find", "--input", "数据结构").stderr
    assert "different keys" in cli("doctor", check=False).stdout


def test_prune_says_what_will_go_and_needs_a_yes():
    fill(record(time="2020-01-01"), record(time="2020-01-02"), record())
    assert cli("prune", check=False).returncode == 2
    assert "2 calls from before" in cli("prune", "--calls-older-than", 30, "--dry-run").stdout
    assert "--yes" in cli("prune", "--calls-older-than", 30, check=False).stderr
    assert len(stored_calls()) == 3
    cli("prune", "--calls-older-than", 30, "--yes")
    assert len(stored_calls()) == 1


def test_prune_erases_one_input():
    fill(record(input="mine"), record("oops", input="mine"), record(id="other", input="theirs"))
    assert "2 calls" in cli("prune", "--input", "mine", "--yes").stdout
    assert [call.id for call in stored_calls()] == ["other"]
