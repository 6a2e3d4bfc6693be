import json
import time
from collections import Counter

import pytest

from parsewatch import ParseWatch
from tests.support import DAY, cli, record, stored_calls


def test_the_demo_tells_its_story_in_a_warehouse_of_its_own(home, tmp_path, monkeypatch):
    monkeypatch.setenv("PARSEWATCH_DB", str(tmp_path / "real.db"))
    cli("demo", "--no-serve")
    assert not (tmp_path / "real.db").exists()
    calls = stored_calls(home / "demo.db")
    assert time.time() - 84 * DAY < calls[0].time < time.time() - 80 * DAY
    assert time.time() - 600 < calls[-1].time < time.time()
    assert {call.recovered_by for call in calls} == {None, "retry", "repair", "provider_retry"}
    responses = [call.first_response for call in calls if call.chain == "course_info"]
    causes = Counter(each.findings[0].category for each in responses if each and each.findings)
    assert [(cause, count / causes.total()) for cause, count in causes.most_common(3)] == [
        ("value.unit_in_number", pytest.approx(0.42, abs=0.02)),
        ("value.null_or_empty", pytest.approx(0.28, abs=0.02)),
        ("syntax.fullwidth_punctuation", pytest.approx(0.15, abs=0.02)),
    ]
    report = json.loads(cli("report", "--json", "--db", home / "demo.db").stdout)
    states = {each["state"]: each["category"] for each in report["failure_types"]}
    assert states["gone"] == "envelope.surrounding_text"
    assert states["new"] == "envelope.reasoning_block"
    assert states["regressed"] == "value.enum_miss"
    alerts = json.loads(cli("check", "--json", "--db", home / "demo.db", check=False).stdout)
    spikes = {each["chain"]: each for each in alerts["alerts"] if each["kind"] == "spike"}
    assert spikes["ticket_triage"]["change"].startswith("the prompt went")
    (fixed,) = (said for each in report["failure_types"] for said in each["statuses"])
    assert (fixed["chain"], fixed["confirmation"]["verdict"]) == ("course_info", "confirmed")
    assert "simulated" in cli("report", "--db", home / "demo.db").stdout


def test_the_demo_leaves_real_calls_alone(tmp_path):
    handler = ParseWatch(db=tmp_path / "real.db", app="demo")
    handler.record(record())
    assert handler.flush()
    done = cli("demo", "--no-serve", "--db", tmp_path / "real.db", check=False)
    assert (done.returncode, "holds real calls" in done.stderr) == (2, True)
    assert len(stored_calls(tmp_path / "real.db")) == 1
