import csv
import gzip
import io
import json
import random
from datetime import datetime, timedelta

import pandas
import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.output_parsers import PydanticOutputParser
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData
from pydantic import BaseModel

from parsewatch.settings import ParsewatchError
from parsewatch.transfer.file_kinds import SourceFile
from parsewatch.transfer.importing import Importer
from parsewatch.transfer.traces import importing
from parsewatch.transfer.traces.importing import TraceImporter
from parsewatch.transfer.traces.rows import rows_in
from parsewatch.warehouse import Warehouse
from tests.support import record, stored_calls
from tests.traces.checking import assert_true
from tests.traces.recordings import FOLDER, TRUTH, as_langfuse, as_langsmith, content
from tests.user import User

PHOENIX_SPANS, PHOENIX_FRAME = (f"phoenix-{x}.langchain.all.jsonl.gz" for x in ("spans", "frame"))


def named(start, end=""):
    return [name for name in TRUTH if name.startswith(start) and name.endswith(end)]


def run(given, format_, db=None):
    complaints = []
    return TraceImporter(Warehouse(db), complaints.append).run(
        io.BytesIO(given), format_
    ), complaints


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def cells(rows):
    return [
        {k: json.dumps(v) if isinstance(v, dict | list) else v for k, v in row.items()}
        for row in rows
    ]


def table(rows, **options):
    writer = csv.DictWriter(file := io.StringIO(), {k: 0 for row in rows for k in row}, **options)
    writer.writeheader()
    writer.writerows(cells(rows))
    return file.getvalue().encode("utf-8-sig")


SAVINGS = {
    "lines": lines,
    "windows": lambda rows: lines(rows).decode().replace("\n", "\r\n\r\n").encode("utf-16"),
    "array": lambda rows: gzip.compress(json.dumps(rows).encode()),
    "page": lambda rows: json.dumps({"meta": {}, "data": rows}, indent=2).encode("utf-8-sig"),
    "csv": table,
    "semicolons": lambda rows: table(rows, delimiter=";"),
    "parquet": lambda rows: pandas.DataFrame(cells(rows)).to_parquet(),
}
EXPORTS = {
    "langfuse": (named("langfuse.", "json.gz") + named("langfuse.langchain."), as_langfuse),
    "langsmith": (named("langsmith.", "pb.gz"), as_langsmith),
    "phoenix": ([PHOENIX_SPANS], lambda name: map(json.loads, content(name).splitlines())),
}


def rows_of(tracer):
    names, convert = EXPORTS[tracer]
    return [row for name in names for row in convert(name)]


def spread_rows():
    """LangSmith's, with a minute between traces. They were recorded within a second."""
    rows = rows_of("langsmith")
    traces = [*dict.fromkeys(row["trace_id"] for row in rows)]
    for row in rows:
        delay = timedelta(minutes=traces.index(row["trace_id"]))
        for key in ("start_time", "end_time"):
            row[key] = (datetime.fromisoformat(row[key]) + delay).isoformat()
    return rows


def spread_requests(names):
    for minutes, name in enumerate(names):
        request = TracesData.FromString(content(name))
        scopes = [scope for batch in request.resource_spans for scope in batch.scope_spans]
        for span in (span for scope in scopes for span in scope.spans):
            span.start_time_unix_nano += minutes * 60 * 10**9
            span.end_time_unix_nano += minutes * 60 * 10**9
        yield request.SerializeToString()


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("tracer", EXPORTS)
def test_an_export_is_read_however_it_was_saved(tracer, saving):
    saved = SAVINGS[saving](rows_of(tracer))
    result, complaints = run(saved, tracer)
    assert (result.added, complaints) == (len(stored_calls()), [])
    assert_true(stored_calls(), *EXPORTS[tracer][0])
    with pytest.raises(ParsewatchError, match=f"--format .*{tracer}|--format {tracer}"):
        Importer(Warehouse(), pytest.fail).run(io.BytesIO(saved))


@pytest.mark.parametrize("saving", ["to_json", "to_csv", "to_parquet", None])
def test_phoenixs_data_frame_is_the_same_calls_as_its_spans(saving):
    saved = content(PHOENIX_FRAME)
    if saving:
        frame = pandas.read_json(io.BytesIO(saved), lines=True)
        options = {"orient": "records", "date_format": "iso"} if saving == "to_json" else {}
        if saving == "to_parquet":  # which cannot hold its mixed types
            del frame["attributes.metadata"]
        getattr(frame, saving)(file := io.BytesIO(), **options)
        saved = file.getvalue()
    assert run(saved, "phoenix")[1] == []
    assert_true(stored_calls(), PHOENIX_FRAME)
    assert run(content(PHOENIX_SPANS), "phoenix")[0].added == 0


@pytest.mark.parametrize(
    "restyle", [str.upper, "{} ".format, lambda x: x.replace("_", " ").title()]
)
def test_phoenixs_columns_may_be_restyled(restyle):
    frame = pandas.read_json(io.BytesIO(content(PHOENIX_FRAME)), lines=True)
    assert run(frame.rename(columns=restyle).to_csv().encode(), "phoenix")[1] == []
    assert_true(stored_calls(), PHOENIX_FRAME)


@pytest.mark.parametrize("above", [b"sep=;\r\n", b"Export, May\r\n\r\nProject:;till\r\n"])
def test_lines_above_a_header_are_passed_over_and_counted(above):
    rows = rows_of("langsmith")
    saved = above + table([*rows, rows[0] | {"id": ""}], delimiter=";")[3:]
    place = above.count(b"\n") + len(rows) + 2
    assert run(saved, "langsmith")[1] == [f"row {place}: it has no `id`"]
    assert_true(stored_calls(), *EXPORTS["langsmith"][0])


def test_json_in_a_fence_gets_one_complaint_that_says_so():
    importer = TraceImporter(Warehouse(), (complaints := []).append)
    with pytest.raises(ParsewatchError, match="nothing around it"):
        importer.run(io.BytesIO(b"```json\n" + lines(rows_of("langsmith")) + b"```"), "langsmith")
    assert complaints == [
        "reading stopped, since it is neither JSON alone nor a table with a column of trace ids"
    ]


def test_damage_within_parquet_is_named():
    saved = pandas.DataFrame([{"trace_id": "seven"}]).to_parquet(compression=None)
    for damaged in (saved.replace(b"seven", b"se\xffen"), saved[:4] + b"\xff" * 9 + saved[13:]):
        importer = TraceImporter(Warehouse(), (complaints := []).append)
        with pytest.raises(ParsewatchError, match="no span"):
            importer.run(io.BytesIO(damaged), "langsmith")
        assert complaints[0].startswith("reading stopped, since its Parquet is damaged")


def test_nan_in_a_document_is_named():
    rows = spread_rows()
    saved = json.dumps([*rows, rows[0] | {"cost": float("nan")}], indent=1).encode()
    result, (complaint,) = run(saved, "langsmith")
    assert (result.added, result.cut_traces) == (5, 1)
    assert complaint.endswith("has NaN or Infinity; save it as JSON Lines")


def test_langchains_own_runs_with_their_children():
    class Course(BaseModel):
        credit: int

    model = FakeListChatModel(responses=['{"credit": "3学分"}', '{"credit": 3}'])
    chain = (model | PydanticOutputParser(pydantic_object=Course)).with_retry(
        wait_exponential_jitter=False
    )
    collector = RunCollectorCallbackHandler()
    chain.invoke("数据结构", {"callbacks": [collector], "run_name": "courses"})

    def whole(run):
        children = [whole(child) for child in run.child_runs]
        return run.model_dump(exclude={"child_runs", "parent_run"}) | {"child_runs": children}

    run(json.dumps(whole(collector.traced_runs[0]), default=str).encode(), "langsmith")
    (call,) = stored_calls()
    assert (call.chain, call.outcome) == ("courses", "recovered")
    assert call.attempts[0].findings[0].category == "value.unit_in_number"


def test_a_langfuse_download_keeps_another_instrumentations_attributes():
    schema = {"type": "object", "properties": {"total": {"type": "number"}}}
    kept = {"gen_ai.operation.name": "chat", "gen_ai.request.structured_output_schema": schema}
    observation = {
        "id": "1",
        "traceId": "7",
        "type": "GENERATION",
        "startTime": "2026-06-06 14:40:28.562000",
        "inputUsage": 31,
        "output": {"index": 0, "message": {"role": "assistant", "content": {"total": "a lot"}}},
        "metadata": json.dumps({"attributes": kept, "resourceAttributes": {"service.name": "a"}}),
    }
    run(json.dumps({"trace": {"id": "7"}, "observations": [observation]}).encode(), "langfuse")
    (call,) = stored_calls()
    assert (call.app, call.trace_id, call.attempts[0].input_tokens) == ("a", "7", 31)
    assert call.attempts[0].findings[0].field == "total"


def test_otlp_in_each_form_adds_its_calls_once(db):
    names = named("openinference-both", "pb.gz")
    packed = b"".join((FOLDER / name).read_bytes() for name in names)
    assert run(packed, "otlp", db)[0].added == 7
    assert_true(stored_calls(db), *names)
    framed = b"".join(len(each).to_bytes(4) + each for each in map(content, names))
    for again in (gzip.decompress(packed), framed):
        assert run(again, "otlp", db)[0].already_there == 7
    requests = [json.loads(content(name)) for name in named("genai.pydantic_ai", "json.gz")]
    whole = {"resourceSpans": [batch for each in requests for batch in each["resourceSpans"]]}
    assert run(lines(requests), "otlp", db)[0].added == 7
    for again in (json.dumps(whole), json.dumps(whole, indent=1), json.dumps(requests)):
        assert run(again.encode(), "otlp", db)[0].already_there == 7


@pytest.mark.parametrize(
    "save", [lines, table, lambda rows: lines({"runs": [row], "trace_id": "7"} for row in rows)]
)
def test_a_shuffled_export_that_exceeds_the_memory_is_still_exact(monkeypatch, save):
    monkeypatch.setattr(importing, "MOST_BYTES_HELD", 30_000)
    random.Random(0).shuffle(rows := rows_of("langsmith"))
    assert run(save(rows), "langsmith")[0].is_whole
    assert_true(stored_calls(), *EXPORTS["langsmith"][0])


def test_bad_parts_are_named_and_the_rest_is_kept():
    rows = rows_of("langsmith")
    undated = rows[0] | {"start_time": "02.01.27 16:10"}
    result, complaints = run(lines(rows) + b'{"id": \n' + lines([undated, {"id": 1}]), "langsmith")
    assert (result.added, result.bad_spans, result.is_whole) == (7, 3, False)
    assert complaints[1].startswith(f"line {len(rows) + 2}: the time '02.01.27 16:10' is not")
    cut = b"".join(spread_requests(named("openllmetry.openai", "pb.gz")))[:-9]
    result, complaints = run(cut, "otlp")
    assert result.added >= 5
    assert complaints == ["reading stopped, since it is not OTLP's protobuf, or is cut short"]


def import_ever_more(saved, format_):
    """As a file that is cut short at several places, and then whole. Gives what the cuts added."""
    results = []
    for end in range(len(saved) // 23, len(saved) - 23, len(saved) // 23):
        results.append(run(saved[:end], format_)[0])
    assert any("that may go on beyond the damage" in str(each.summary()) for each in results)
    assert run(saved, format_)[0].is_whole
    return sum(each.added for each in results)


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize("order", ["start_time", "end_time", "trace_id"])
def test_a_cut_export_stores_nothing_that_the_whole_one_would_not(order, newest_first):
    rows = sorted(spread_rows(), key=lambda row: row[order], reverse=newest_first)
    assert import_ever_more(lines(rows), "langsmith") >= 5
    assert_true(stored_calls(), *EXPORTS["langsmith"][0])


@pytest.mark.parametrize("order", ["name", "id"])
def test_nor_does_one_that_is_in_no_order_of_time(order):
    import_ever_more(lines(sorted(spread_rows(), key=lambda row: row[order])), "langsmith")
    assert_true(stored_calls(), *EXPORTS["langsmith"][0])


def test_nor_does_one_whose_parents_come_early():
    rows = rows_of("phoenix")
    for count in range(1, 25):
        run(lines(rows[:count]) + b'{"name": ', "phoenix")
    run(lines(rows), "phoenix")
    assert_true(stored_calls(), PHOENIX_SPANS)


@pytest.mark.parametrize("tracer", ["openllmetry", "openinference-both"])
def test_nor_does_cut_otlp(tracer):
    names = named(f"{tracer}.langchain", "pb.gz")
    assert import_ever_more(b"".join(spread_requests(names)), "otlp")
    assert_true(stored_calls(), *names)


def test_a_cut_within_a_frames_length_is_seen():
    request = content("genai.openai.clean.pb.gz")
    result, _ = run(len(request).to_bytes(4) + request + b"\0\0", "otlp")
    assert (result.added, result.cut_traces, result.is_whole) == (0, 1, False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_cut_within_a_character_is_not_blamed_on_the_encoding(encoding):
    saved = (lines(spread_rows()).decode() + '{"name": "三').encode(encoding)[:-1]
    assert run(saved, "langsmith")[1] == [
        "reading stopped, since it is cut short within a character"
    ]


def test_a_misshapen_span_costs_no_other_of_its_request():
    request = json.loads(content(name := "genai.pydantic_ai.recovers.json.gz"))
    spans = request["resourceSpans"][0]["scopeSpans"][0]["spans"]
    spans[:0] = [spans[0] | {"startTimeUnixNano": "noon"}, None]
    assert run(lines([request]), "otlp")[0].bad_spans == 2
    assert_true(stored_calls(), name)


@pytest.mark.parametrize("format_", ["otlp", *EXPORTS])
def test_a_file_of_another_kind_is_refused(format_):
    with pytest.raises(ParsewatchError):
        run(lines([record()]), format_)


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("padding", [0, 300_000])
def test_an_export_is_known_by_its_rows_keys_and_not_by_its_datas(indent, padding):
    data = {"run_type": "batch", "span_kind": "{", "attempts": 1, "text": "x" * padding}
    rows = [row | {"tags": data} for row in as_langfuse("langfuse.openai.recovers.pb.gz")]
    trace = {"timestamp": "", "bookmarked": False, "input": data}
    saved = json.dumps({"trace": trace, "observations": rows}, indent=indent).encode()
    assert run(saved, "langfuse")[0].added == 1
    with pytest.raises(ParsewatchError, match="holds a Langfuse export"):
        Importer(Warehouse(), pytest.fail).run(io.BytesIO(saved))


def test_a_documents_numbers_are_kept_as_they_are():
    saved = json.dumps(rows := [{"account": 10**20 + 1, "total": 1200.5, "note": "三"}]).encode()
    read = [row for _, row in rows_in(SourceFile(io.BytesIO(saved)))]
    assert repr(read) == repr(rows)


def test_a_login_page_is_not_an_export_with_no_traces():
    with pytest.raises(ParsewatchError, match="no span"):
        run(b"<html>Sign in</html>", "langfuse")


def test_a_chain_whose_successes_cannot_be_seen_is_named():
    names = ("ai6.vercel_ai.fails.pb.gz", "ai6.vercel_ai.recovers.pb.gz")
    said = " ".join(run(b"".join(map(content, names)), "otlp")[0].summary())
    assert "`extract` may be too high. It rests on 1 call, and leaves out 2 unjudged" in said


def test_a_record_may_have_a_tracers_keys_in_its_input():
    given = lines([record(input={"run_type": "a", "observations": []})])
    assert Importer(Warehouse(), pytest.fail).run(io.BytesIO(given)).added == 1


def test_the_command_says_what_is_unjudged_and_what_a_file_is(tmp_path, home):
    cli = User(home).cli
    path = tmp_path / "traces.pb"
    names = ("genai-default.openai.recovers", "genai.openai.clean", "genai.openai.fails")
    path.write_bytes(b"".join(content(f"{name}.pb.gz") for name in names))
    refused = cli("import", path)
    advice = "Error: The file holds OpenTelemetry traces. Import it with `--format otlp`.\n"
    assert (refused.returncode, refused.stderr) == (2, advice)
    said = cli("import", path, "--format", "otlp", "--app", "till").stdout
    assert said.startswith("Imported 2 calls from 3 traces.\nUnjudged, in no call: 2 responses.")
    assert "CAPTURE_MESSAGE_CONTENT=span_only" in said
    assert "Judged only as JSON: 1 call." in said
    assert {call.app for call in stored_calls()} == {"till"}
    own = cli("export", "--format", "csv").stdout.encode()
    with pytest.raises(ParsewatchError, match="parsewatch's own CSV"):
        Importer(Warehouse(), pytest.fail).run(io.BytesIO(own))
