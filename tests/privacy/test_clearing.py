"""`prune --input` and `prune --all-text` remove what they say, and no more."""

import json
import shutil
import subprocess
from pathlib import Path

from parsewatch import ParseWatch
from parsewatch.warehouse.ingest import Ingest
from tests.privacy.planting import stored_bytes
from tests.support import bad, call, record

LEAKY = Path(__file__).parent / "leaky"


def test_erasing_an_input_leaves_the_evidence_that_other_calls_show(user):
    outputs = ['{"name": 1, "credit": "7学分"}', '{"name": 1, "credit": "3学分"}']
    user.load(record(output, input=f"student {n}") for n, output in enumerate(outputs))
    user.cli("prune", "--input", "student 0", "--yes")
    user.load([record('{"name": "x", "credit": "5学分"}', input="student 2")] * 2)
    user.cli("prune", "--input", "student 9", "--yes")
    titles = " ".join(each["title"] for each in user.report()["failure_types"])
    assert "3学分" in titles
    assert "7学分" not in titles


def test_erasing_an_input_removes_the_names_and_schema_that_only_it_had(
    user, db, warehouse, request
):
    def theirs():
        attempt = bad(field="MARK_field", model="MARK-model")
        schema = '{"title":"MARK_title","properties":{"MARK_field":{}}}'
        return call(attempt, chain="MARK_chain", schema=schema, input_hash="ab" * 32, app="shop")

    ingest = Ingest(warehouse)
    ingest.write([theirs(), call(bad(), app="shop")])
    user.cli("prune", "--hash", "ab" * 32, "--yes", "--db", db)
    assert b"MARK" not in stored_bytes(db, request)
    ingest.write([theirs()])
    totals = warehouse.totals("calls", by=["app", "chain"], measures=["calls"])
    assert {(row["app"], row["chain"], row["calls"]) for row in totals} == {
        ("shop", chain, 1) for chain in ("(other)", "course_info", "MARK_chain")
    }


def test_all_text_clears_what_the_first_release_stored(user, db, request):
    if db.startswith("postgresql"):
        psql = request.getfixturevalue("postgres").bin / "psql"
        restore = [psql, "-q", "-v", "ON_ERROR_STOP=1", "-f", LEAKY / "postgres.sql", db]
        subprocess.run(restore, check=True, capture_output=True)
    else:
        shutil.copy(LEAKY / "warehouse.db", db)

    def calls():
        return [json.loads(line) for line in user.cli("export", "--db", db).stdout.splitlines()]

    def counts():
        report = user.json("report", "--week", "2026-W52", "--db", db)
        return report["calls"], sorted(each["id"] for each in report["failure_types"])

    before, outcomes = counts(), [each["outcome"] for each in calls()]
    assert "--yes" in user.cli("prune", "--all-text", "--db", db).stderr
    assert b"uorvane" in stored_bytes(db, request)
    assert user.cli("prune", "--all-text", "--yes", "--db", db).returncode == 0
    assert b"uorvane" not in stored_bytes(db, request)
    assert (counts(), [each["outcome"] for each in calls()]) == (before, outcomes)
    static = [each for each in calls() if each["chain"] == "课程 extraction"]
    assert [each["attempts"][0]["findings"][0]["field"] for each in static] == ["credit"] * 3

    schema = json.loads((LEAKY / "records.jsonl").read_text("utf-8").splitlines()[0])["schema"]
    user.handler = ParseWatch(db=db)
    for number in range(3):
        user.handler.record(record(schema=schema, input=str(number)))
    assert calls()[0]["schema"] == schema


def test_the_chain_that_stands_in_for_a_schemas_title_is_erased_too(user, db, warehouse, request):
    Ingest(warehouse).write([call(bad(), chain="MARK_chain", schema=None, input_hash="ab" * 32)])
    user.cli("prune", "--hash", "ab" * 32, "--yes", "--db", db)
    assert b"MARK" not in stored_bytes(db, request)


def test_a_call_that_shares_its_id_can_be_erased_after_its_app_lost_its_name(user):
    user.load(record(id=1, app=app, input=str(n)) for n, app in enumerate(["shop", "our crm"]))
    user.cli("prune", "--all-text", "--yes")
    assert sorted(each["app"] for each in user.calls()) == ["(other)", "shop"]
    user.cli("prune", "--input", "1", "--yes")
    assert [each["app"] for each in user.calls()] == ["shop"]
