"""Spans that the recordings lack, written by the tracers' conventions."""

import json

import pytest

from parsewatch.collector.sources.traces.spans import Span
from tests.traces.recordings import Reading

SCHEMA = {
    "title": "Course",
    "type": "object",
    "properties": {"name": {"type": "string"}, "credit": {"type": "integer"}},
    "required": ["name", "credit"],
}
GOOD, BAD = '{"name": "Algebra", "credit": 3}', '{"name": "Algebra"}'
MISSING = "1 validation error for Course\ncredit\n  Field required [type=missing]"
ASKED = [{"role": "user", "content": "Algebra gives three credits."}]
TOOL = {"name": "enrol", "parameters": SCHEMA}


def span(id_, start, attributes=None, *, end=None, parent="root", name="step", error=None):
    return Span(
        trace_id="t",
        id=id_,
        parent_id=parent,
        name=name,
        start=1.8e9 + start,
        end=1.8e9 + (end or start + 0.5),
        attributes={
            key: json.dumps(value) if isinstance(value, dict | list) else value
            for key, value in (attributes or {}).items()
        },
        error=error,
    )


def generation(id_, start, output, given=ASKED, schema=SCHEMA, **options):
    own = {"type": "generation", "input": given, "output": output}
    own["metadata.response_format"] = schema
    return span(id_, start, {f"langfuse.observation.{k}": v for k, v in own.items()}, **options)


def said(text):
    return {"role": "assistant", "content": text}


def step(id_, start, given=None, **options):
    return span(id_, start, {"input.value": given}, **options)


def results(*spans):
    return [
        (call.outcome, *(each.findings[0].category for each in call.attempts if each.findings))
        for call in Reading(spans).calls
    ]


MISSED = ("failed", "shape.missing_field")


@pytest.mark.parametrize(
    "output",
    [
        BAD,
        said(json.loads(BAD)),
        {"index": 0, "message": said(BAD)},
        {"choices": [{"message": said(BAD), "finish_reason": "stop"}]},
        said([{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": BAD}]),
        {"type": "AIMessageChunk", "content": BAD, "response_metadata": {"finish_reason": "STOP"}},
        {"candidates": [{"content": {"role": "model", "parts": [{"text": BAD}]}}]},
        {"generations": [[{"text": BAD}]]},
        [*ASKED, said(GOOD), *ASKED, said(BAD)],
        {
            "output": [
                {"type": "reasoning", "summary": []},
                {"type": "message", **said([{"type": "output_text", "text": BAD}])},
            ]
        },
    ],
)
def test_a_response_is_read_in_each_form(output):
    (call,) = Reading([generation("a", 0, output)]).calls
    assert (call.attempts[0].output, call.attempts[0].findings[0].field) == (BAD, "credit")


@pytest.mark.parametrize(
    "answer",
    [
        {"role": "admin", "name": "x"},
        {"type": "system"},
        [{"type": "car"}],
        {"message": "hello"},
        {"messages": [{"role": "user", "content": "Hi."}]},
    ],
)
def test_an_answer_that_resembles_a_message_is_still_the_answer(answer):
    (call,) = Reading([generation("a", 0, answer)]).calls
    assert json.loads(call.attempts[0].output) == answer


@pytest.mark.parametrize(
    "output",
    [
        None,
        "__REDACTED__",
        "<fully masked due to failed mask function>",
        said("[Scrubbed due to 'auth']"),
        {"role": "assistant", "finish_reason": "stop"},
        json.dumps(said(GOOD))[:40],
        [{"role": "assistant", "parts": [{"type": "text"}]}],
    ],
)
def test_a_hidden_or_cut_attribute_is_no_fault_of_the_models(output):
    reading = Reading([generation("a", 0, output)])
    assert (reading.calls, reading.gaps) == ([], ["text"])


@pytest.mark.parametrize("hidden", ["__REDACTED__", [{"type": "text", "text": "[REDACTED]"}]])
def test_hidden_prompts_are_not_one_input(hidden):
    given = [{"role": "user", "content": hidden}]
    calls = Reading([generation("a", 0, BAD, given), generation("b", 1, GOOD, given)]).calls
    assert [(call.outcome, call.input_hash) for call in calls] == [
        ("failed", None),
        ("first_try", None),
    ]


SECRET = "张三丰在生殖医学中心接受治疗"


@pytest.mark.parametrize(
    "given",
    [
        {"args": [], "kwargs": {"letter": SECRET}},
        json.dumps([{"role": "user", "content": SECRET}, *ASKED])[:-9],
        {"messages": ASKED, "letter": SECRET},
        [SECRET, *ASKED],
        {"input": SECRET, "instructions": "Extract it."},
        [{"role": "user", "content": [{"type": "file", "source": {"data": SECRET}}]}],
        [{"role": "user", "content": [{"type": "document", "source": {"data": SECRET}}]}],
        [*ASKED, {"role": "assistant", "tool_calls": [{"name": "find", "args": {"q": SECRET}}]}],
    ],
)
def test_an_echo_of_any_part_of_the_prompt_is_masked(given):
    (call,) = Reading([generation("a", 0, json.dumps({"name": SECRET}), given)]).calls
    assert call.attempts[0].output == '{"name": "[input]"}'


def test_the_responses_api_says_why_a_message_is_incomplete():
    message = {"type": "message", "status": "incomplete", **said(GOOD[:12])}
    output = {"incomplete_details": {"reason": "content_filter"}, "output": [message]}
    (call,) = Reading([generation("a", 0, output)]).calls
    assert call.attempts[0].finish_reason == "content_filter"


def test_a_trace_that_comes_again_after_it_was_read_is_not_in_parts():
    given = [step("root", 0, parent=None), generation("a", 1, GOOD)]
    reading = Reading(given)
    for each in given:
        reading.traces.add(each)
    reading.traces.close_all()
    assert (len(reading.calls), reading.traces.closed, reading.traces.late) == (1, 1, 0)


def test_flat_keys_of_older_openllmetry():
    attributes = {
        "llm.request.type": "chat",
        "llm.request.functions.0.name": "enrol",
        "llm.request.functions.0.parameters": SCHEMA,
        "gen_ai.prompt.0.role": "user",
        "gen_ai.prompt.0.content": "Enrol me.",
        "gen_ai.completion.0.role": "assistant",
        "gen_ai.completion.0.tool_calls.0.name": "enrol",
        "gen_ai.completion.0.tool_calls.0.arguments": BAD,
    }
    assert results(span("a", 0, attributes)) == [MISSED]


def test_an_outage_joins_its_retry_and_is_no_call_in_chat():
    outage = {"error": "RateLimitError: Error code: 429", "schema": None}
    parser = step("p", 2, GOOD, name="PydanticOutputParser")
    failed, answered = (
        generation("a", 0, None, **outage),
        generation("b", 1, said(GOOD), schema=None),
    )
    assert results(failed, answered, parser) == [("recovered", "provider.rate_limit")]
    assert results(failed, generation("b", 1, said("Hello."), schema=None)) == []


def test_a_cancelled_request_is_no_failure():
    assert results(generation("a", 0, None, error="CancelledError")) == []


def test_requests_at_once_are_not_retries_and_each_gets_its_own_parser():
    spans = [
        generation("a", 0, said(BAD), schema=None, end=1),
        generation("b", 0.1, said(GOOD), schema=None, end=1.1),
        step("p", 2, said(BAD), name="PydanticOutputParser", error=MISSING),
        step("q", 3, said(GOOD), name="PydanticOutputParser"),
    ]
    assert results(span("root", 0, end=9, parent=None), *spans) == [MISSED, ("first_try",)]


def test_a_retry_is_found_after_many_other_calls():
    others = [generation(f"{n}", 1, GOOD, [{"role": "user", "content": f"{n}"}]) for n in range(99)]
    found = results(generation("a", 0, BAD), *others, generation("b", 2, GOOD))
    assert found == [("recovered", "shape.missing_field"), *[("first_try",)] * 99]


def test_one_text_with_two_images_is_two_calls():
    def asking(address):
        parts = [{"type": "text", "text": "Read it."}, {"type": "image_url", "image_url": address}]
        return [{"role": "user", "content": parts}]

    first, second = (
        generation("a", 0, BAD, asking("a.png")),
        generation("b", 1, GOOD, asking("b.png")),
    )
    assert results(first, second) == [MISSED, ("first_try",)]


def test_a_fixing_parser_makes_one_call():
    fix = [{"role": "user", "content": f"Mend this: {BAD}"}]
    spans = [
        span("root", 0, end=9, parent=None),
        generation("a", 0, said(BAD), [{"role": "user", "content": json.dumps(SCHEMA)}], None),
        step("p", 1, said(BAD), name="OutputFixingParser", end=3),
        generation("b", 2, said(GOOD), fix, None, parent="p"),
    ]
    assert results(*spans) == [("recovered", "shape.missing_field")]


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (MISSING.replace("credit", "database_url"), ("first_try",)),
        ("ConnectionError: the registry is down", ("first_try",)),
        ("1 validation error for enrol\ncredit\n  Too few [type=greater_than]", None),
    ],
)
def test_a_tools_error_counts_only_if_it_is_about_the_arguments(error, expected):
    call = {"id": "1", "function": {"name": "enrol", "arguments": GOOD}}
    given = {"messages": ASKED, "tools": [TOOL]}
    spans = [
        span("root", 0, end=9, parent=None),
        generation("a", 0, {"role": "assistant", "tool_calls": [call]}, given, None),
        span("t", 1, {"openinference.span.kind": "TOOL"}, name="enrol", error=error),
    ]
    assert results(*spans) == [expected or ("failed", "value.constraint")]


def test_a_tool_is_unknown_only_if_the_trace_lists_them_all():
    called = [{"toolCallId": "1", "toolName": "leave", "input": "{}"}]
    model = generation("a", 0, called, {"messages": ASKED, "tools": [json.dumps(TOOL)]}, None)
    assert results(model) == [("failed", "response.tool_protocol")]
    model.is_partial = True
    assert Reading([model]).gaps == ["tools"]


def test_a_request_within_a_frameworks_span_counts_once():
    outer = generation("a", 0, said(BAD), end=2)
    assert results(outer, generation("b", 1, said(BAD), parent="a")) == [MISSED]
    assert results(outer, span("b", 1, {"gen_ai.operation.name": "chat"}, parent="a")) == [MISSED]


def test_parents_in_a_circle_do_no_harm():
    circle = [span("x", 0, parent="y"), span("y", 0, parent="x")]
    assert results(*circle, generation("a", 1, BAD, parent="x")) == [MISSED]


def test_a_trace_waits_for_its_missing_parent_and_a_resent_span_is_known():
    now = [0.0]
    reading = Reading(clock=lambda: now[0])

    def wait(seconds):
        now[0] += seconds
        reading.traces.close_quiet(6, 300)
        return [call.outcome for call in reading.calls]

    reading.traces.add(generation("a", 0, BAD))
    assert wait(100) == []
    reading.traces.add(retry := generation("b", 1, GOOD))
    reading.traces.add(span("root", 0, end=2, parent=None))
    assert (wait(5), wait(1)) == ([], ["recovered"])
    reading.traces.add(retry)
    assert wait(300) == ["recovered"]
    reading.traces.add(generation("c", 3, GOOD))
    assert (wait(300), reading.traces.late) == (["recovered", "first_try"], 1)


def test_a_full_buffer_closes_the_quietest_trace_and_loses_nothing():
    reading = Reading(most_bytes=1500)
    for number in range(10):
        (each := generation("a", number, GOOD)).trace_id = str(number)
        reading.traces.add(each)
    assert [call.trace_id for call in reading.calls] == [*"0123456"]


def test_a_response_that_only_reasoned_is_told_from_an_empty_one():
    thought = {"role": "assistant", "content": [{"type": "thinking", "thinking": "Ada is 36."}]}
    calls = [Reading([generation("a", 0, output)]).calls[0] for output in (thought, said(""))]
    reasoned, empty = (call.attempts[0].findings[0] for call in calls)
    assert "reasoning" in reasoned.shape and "reasoning" not in empty.shape


QUOTES = [{"text": "Less is more."}, {"text": "Form follows function."}]
OF_QUOTES = {"type": "array", "items": {"properties": {"text": {"type": "string"}}}}


@pytest.mark.parametrize(
    ("schema", "parser"),
    [
        (OF_QUOTES, {}),
        (None, {"attributes": {"output.value": QUOTES}}),
        (SCHEMA, {"error": f"Failed to parse Course from completion {json.dumps(QUOTES)}. Got:"}),
    ],
)
def test_a_parsed_answer_that_looks_like_parts_is_known_by_its_schema_or_parser(schema, parser):
    read = [span("b", 1, name="JsonOutputParser", **parser)] if parser else []
    (call,) = Reading([generation("a", 0, said(QUOTES), schema=schema), *read]).calls
    assert json.loads(call.attempts[0].output) == QUOTES


@pytest.mark.parametrize(
    ("schema", "part"),
    [
        (SCHEMA, {"text": BAD}),
        (OF_QUOTES, {"text": '[{"text": 3}]'}),
        (OF_QUOTES, {"type": "text", "text": "None were found."}),
    ],
)
def test_parts_stay_parts_where_nothing_shows_otherwise(schema, part):
    (call,) = Reading([generation("a", 0, said([part]), schema=schema)]).calls
    assert call.attempts[0].output == part["text"]


@pytest.mark.parametrize("odd", ["[masked]", 3, [[]], [{"name": ["a"]}]])
@pytest.mark.parametrize(
    "key",
    [
        *("response_metadata", "additional_kwargs", "generation_info", "incomplete_details"),
        *("tools", "functions", "thread", "prompt"),
    ],
)
def test_a_side_field_of_the_wrong_type_does_not_cost_the_call(key, odd):
    asked = {"messages": ASKED, key: odd}
    assert results(generation("a", 0, said(BAD) | {key: odd}, asked)) == [MISSED]


@pytest.mark.parametrize("calls", ["[masked]", 3, ["[masked]"], [{"function": "[masked]"}]])
def test_tool_calls_in_an_unknown_form_are_not_an_empty_answer(calls):
    reading = Reading([generation("a", 0, said(None) | {"tool_calls": calls})])
    assert (reading.calls, reading.gaps) == ([], ["text"])


@pytest.mark.parametrize("properties", [True, None, [{}]])
def test_a_retry_is_joined_though_its_schemas_properties_are_malformed(properties):
    schema = {"type": "object", "properties": properties}
    first = generation("a", 0, said("No."), schema=schema)
    assert results(first, generation("b", 1, said(GOOD), schema=schema))[0][0] == "recovered"


@pytest.mark.parametrize("choice", [{"function": "[masked]"}, {"name": {}}, 3])
def test_a_malformed_tool_choice_demands_nothing(choice):
    asked = {"messages": ASKED, "tools": [TOOL], "tool_choice": choice}
    assert results(generation("a", 0, said(BAD), asked)) == [MISSED]


@pytest.mark.parametrize("choices", [["[masked]"], [{"message": "[masked]"}], {"a": 1}])
def test_a_malformed_body_of_a_rejected_response_is_a_lost_text(choices):
    output = said("") | {"response_metadata": {"body": {"choices": choices}}}
    (call,) = Reading([generation("a", 0, output, error=f"ValidationError: {MISSING}")]).calls
    assert (call.attempts[0].output, call.attempts[0].findings[0].field) == (None, "credit")


def test_a_complaint_whose_place_is_no_key_still_rejects():
    issues = [
        {"type": "missing", "loc": ["credit"], "msg": "Field required"},
        {"type": "int_type", "loc": ["name", ["a"]], "msg": "Input should be a valid integer"},
    ]
    told = [*ASKED, said(BAD), {"role": "user", "content": json.dumps(issues)}]
    spans = generation("a", 0, said(BAD)), generation("b", 1, said(GOOD), told)
    assert results(*spans) == [("recovered", "shape.missing_field")]


def test_tokens_that_a_message_has_as_text():
    usage = {"input_tokens": "31", "output_tokens": "7", "cache_read_input_tokens": "100"}
    (call,) = Reading([generation("a", 0, said(GOOD) | {"usage_metadata": usage})]).calls
    assert (call.attempts[0].input_tokens, call.attempts[0].output_tokens) == (131, 7)
