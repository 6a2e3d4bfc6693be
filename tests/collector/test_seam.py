"""The collector's core records for any source, with or without a framework."""

import pytest
from msgspec.structs import fields

from parsewatch.records import AttemptFacts
from tests.support import python, record, stored_calls

WITHOUT_LANGCHAIN = """
import sys
sys.modules["langchain_core"] = None

import parsewatch
handler = parsewatch.watch(app="plain", idle_seconds=3)
handler.record({"chain": "course", "attempts": [{"output": "no"}]})
assert handler.flush(60)
parsewatch.unwatch()
"""
EXAMPLES = {"bool": True, "str": "given", "float": 1.5, "int": 7}


def test_watch_records_without_langchain():
    python(WITHOUT_LANGCHAIN)
    assert [(call.app, call.outcome) for call in stored_calls()] == [("plain", "failed")]


@pytest.mark.parametrize("fact", fields(AttemptFacts), ids=lambda fact: fact.name)
def test_each_declared_fact_survives_recording_export_and_import(fact, user, tmp_path):
    value = next(value for kind, value in EXAMPLES.items() if kind in str(fact.type))
    user.handler.record(record(attempts=[{"output": "no", fact.name: value}]))
    assert user.cli("export", "--out", tmp_path / "calls.jsonl").returncode == 0
    assert user.cli("import", tmp_path / "calls.jsonl", "--db", tmp_path / "b.db").returncode == 0
    (call,) = stored_calls(tmp_path / "b.db")
    assert getattr(call.attempts[0], fact.name) == value
