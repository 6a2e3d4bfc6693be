import csv
import gzip
import io
import json
import sys
import time

import pytest

from parsewatch import hash_input
from parsewatch.transfer import importing, preparing_apart
from parsewatch.transfer.importing import Imported, Importer
from parsewatch.warehouse import Warehouse
from tests.support import cli, record, stored_calls

UNIT = '{"name": "数据结构 a@example.com", "credit": "3学分"}'


def lines(*records):
    return "".join(json.dumps(given, ensure_ascii=False) + "\n" for given in records).encode()


def run_import(content, db=None):
    complaints = {}
    result = Importer(Warehouse(db), complaints.__setitem__).run(io.BytesIO(content))
    return result, complaints


def test_what_is_missing_is_worked_out():
    before = time.time()
    run_import(lines(record(UNIT, input="数据结构，3学分")))
    (call,) = stored_calls()
    (finding,) = call.attempts[0].findings
    assert (call.outcome, call.input_hash) == ("failed", hash_input("数据结构，3学分"))
    assert (finding.category, finding.field) == ("value.unit_in_number", "credit")
    assert "[email]" in call.attempts[0].output
    assert before <= call.time <= time.time()


@pytest.mark.parametrize(
    "mishap", [None, "it prints", "it cannot start", "it dies", "it has another key"]
)
def test_a_second_process_changes_nothing_of_an_import(mishap, tmp_path, monkeypatch):
    given = [
        record(UNIT, time=number, input=f"课程 {number}", id=[None, f"c{number % 40}"][number % 2])
        for number in range(1_000, 1_060)
    ]
    given[7::9] = [{"chain": "no attempts"}] * 6
    content = lines(*given)
    alone = run_import(content, tmp_path / "alone.db")

    monkeypatch.setattr(importing, "_LINES_A_BATCH", 5)
    monkeypatch.setattr(importing, "_BATCHES_WORTH_A_PROCESS", 1)
    monkeypatch.setattr(preparing_apart, "_cores", lambda: 2)
    prepare, prepared_here, complaints = preparing_apart.Preparer.prepare, [], []
    monkeypatch.setattr(
        preparing_apart.Preparer, "prepare", lambda *call: prepared_here.append(1) or prepare(*call)
    )

    def complain(*complaint):
        complaints.append(complaint)
        if mishap == "it dies" and len(complaints) == 1:
            importer._preparer._process.kill()

    importer = Importer(Warehouse(), complain)
    if mishap == "it cannot start":
        monkeypatch.setattr(sys, "executable", str(tmp_path / "none"))
    elif mishap == "it prints":
        (tmp_path / "sitecustomize.py").write_text("print('Loading the agent', flush=True)")
        monkeypatch.syspath_prepend(tmp_path)
    elif mishap == "it has another key":
        monkeypatch.setenv("PARSEWATCH_HASH_KEY", "another")
    assert (importer.run(io.BytesIO(content)), complaints) == (alone[0], sorted(alone[1].items()))
    assert bool(prepared_here) == (mishap not in (None, "it prints"))
    assert stored_calls() == stored_calls(tmp_path / "alone.db")


def test_equal_lines_are_separate_calls_and_a_second_import_adds_nothing(db):
    content = lines(record(), record(UNIT), record())
    assert run_import(content, db)[0] == Imported(added=3)
    assert run_import(content, db)[0] == Imported(already_there=3)
    assert run_import(lines(record("new")) + content, db)[0] == Imported(added=1, already_there=3)


@pytest.mark.parametrize(
    "saved",
    [
        gzip.compress,
        lambda content: b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n"),
        lambda content: content.replace(b"\n", b"\r"),
        lambda content: b"\n" + content.replace(b"\n", b" \n\n").strip(),
        lambda content: b"".join(b"\xef\xbb\xbf" + line for line in content.splitlines(True)),
    ],
)
def test_a_file_as_people_save_it_is_the_same_file(saved):
    content = lines(record(), record(UNIT + "\u2028"))
    assert run_import(saved(content))[0] == Imported(added=2)
    assert run_import(content)[0] == Imported(already_there=2)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"chain": "a",\n', "not one JSON object"),
        (b"[1]\n", "not a JSON object"),
        (b"[" * 100_000 + b"\n", "nested too deeply"),
        (lines(record()).decode().encode("gbk"), "not UTF-8"),
        (lines({"attempts": [{"output": ""}]}), "`chain`"),
        (lines(record(attempts=[])), "attempts"),
        (lines(record(attempts=[{"text": ""}])), "`output`"),
        (lines(record(attempts=[{"output": "", "latency_ms": -1}])), "attempts[0].latency_ms"),
        (lines(record(attempts=[{"output": "", "findings": [{"category": "x"}]}])), "category"),
        (lines(record(time="01/02/2026")), "ISO 8601"),
        (lines(record(time=1766309400000)), "Unix seconds"),
        (lines(record(schema="CourseInfo")), "`schema`"),
        (lines(record(parser="regex")), "`parser` must be one of"),
        (lines(record(format=3)), "newer parsewatch"),
        (lines(record("x" * 300_000)), "longer than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_named_and_the_good_ones_are_kept(line, cause, monkeypatch):
    monkeypatch.setattr(importing, "LONGEST_LINE", 120_000)
    result, complaints = run_import(lines(record()) + line + lines(record()))
    assert result == Imported(added=2, bad_lines=1)
    assert cause in complaints[2]


@pytest.mark.parametrize(
    "judged", [{"ok": True}, {"ok": False, "findings": [{"category": "other"}]}]
)
def test_a_text_that_was_not_kept_is_no_empty_one(judged):
    run_import(lines(record(attempts=[{"output": None, **judged}])))
    (call,) = stored_calls()
    assert (call.attempts[0].ok, call.attempts[0].output) == (judged["ok"], None)
    assert call.sample_weight == 0


@pytest.mark.parametrize("word", ["prose", "pydantic", "default"])
def test_an_input_that_is_one_of_our_own_words_changes_no_name(word):
    run_import(lines(record("The course is worth three credits.", input=word)))
    (call,) = stored_calls()
    (finding,) = call.attempts[0].findings
    assert (finding.shape, call.parser, call.app) == ("prose", "pydantic", "default")


def test_nan_is_no_value():
    run_import(lines(record(attempts=[{"output": "{}", "latency_ms": float("nan")}])))
    assert stored_calls()[0].attempts[0].latency_ms is None


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (json.dumps([record()], indent=2).encode(), "JSON array"),
        ("{}\n{}".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_file_of_another_kind_gets_one_message(content, cause):
    result, complaints = run_import(content)
    assert (result, cause in complaints[1]) == (Imported(bad_lines=1), True)


def test_a_cut_gzip_file_keeps_what_came_before():
    content = gzip.compress(lines(*(record(id=number) for number in range(3_000))))
    result, complaints = run_import(content[: len(content) // 2])
    assert result.added > 1_000
    assert "cut short" in complaints[result.added + 1]


def test_the_command_reports_bad_lines_and_exits_with_1(tmp_path):
    (path := tmp_path / "calls.jsonl").write_bytes(lines(record()) + b"oops\n")
    done = cli("import", path, check=False)
    assert (done.returncode, done.stdout) == (1, "Imported 1 call; 1 bad line left out.\n")
    assert "line 2: it is not one JSON object" in done.stderr
    missing = cli("import", tmp_path / "absent.jsonl", check=False)
    assert (missing.returncode, "absent.jsonl" in missing.stderr) == (2, True)


def test_export_then_import_keeps_every_call_as_it_was(db, tmp_path):
    retried = [{"output": UNIT, "model": "m", "latency_ms": 812.4}, {"output": "{}", "ok": True}]
    run_import(
        lines(
            *(record(input=f"course {number}") for number in range(600)),
            record(attempts=retried, time="2026-12-21T17:30:00+08:00", prompt_version="v2"),
            record("x" * 50_000, schema=None, id="long"),
        )
    )
    cli("export", "--out", tmp_path / "all.jsonl.gz")
    cli("import", tmp_path / "all.jsonl.gz", "--db", db)
    assert stored_calls(db) == stored_calls()
    assert {call.sample_weight for call in stored_calls(db)} == {0, 1, 2, 4}
    first = json.loads(cli("export", "--db", db).stdout.partition("\n")[0])
    assert (first["time"], first["outcome"]) == ("2026-12-21T09:30:00Z", "recovered")
    assert first["attempts"][0]["findings"][0]["type"] is None


def test_no_text_holds_for_an_export_too(tmp_path):
    run_import(lines(record(UNIT)))
    cli("import", "-", "--no-text", "--db", db := tmp_path / "w.db", input=cli("export").stdout)
    ((attempt,),) = [call.attempts for call in stored_calls(db)]
    assert (attempt.output, attempt.findings[0].field, attempt.findings[0].detail) == (
        None,
        "credit",
        "",
    )


def test_csv_keeps_text_as_text():
    run_import(lines(record('=HYPERLINK("x")\n数据', chain="@chain")))
    exported = cli("export", "--format", "csv").stdout
    (row,) = csv.DictReader(io.StringIO(exported.removeprefix("\ufeff")))
    assert (row["chain"], row["output"]) == ("'@chain", '\'=HYPERLINK("x")\n数据')
    assert (row["attempt"], row["category"]) == ("1", "response.wrong_format")
