"""The chunks of a chat, as compatible servers vary them."""

import json

import pytest

from parsewatch.libraries.provider_streams import StreamedResponse
from parsewatch.libraries.responses import Response, ToolCall
from tests.stacks.people import GOOD, SHAPE, gpt
from tests.stacks.provider import Provider, Reply

FUNCTION = {"name": "save", "arguments": "{}"}
CALLS = (ToolCall(None, "save", "{}"),)


def chunk(text, delta=(), choice=(), **more):
    choice = {"index": 0, "delta": {"content": text, **dict(delta)}, **dict(choice)}
    return f"data: {json.dumps({'model': 'small', 'choices': [choice], **more})}\n\n".encode()


def read(middle):
    stream = StreamedResponse()
    stream.feed(chunk("a") + chunk("b") + middle + chunk("d"))
    return stream


@pytest.mark.parametrize(
    ("middle", "expected"),
    [
        (chunk("c"), {}),
        (chunk([{"type": "text", "text": "c"}]), {}),
        (chunk("\ud83d"), {"text": "ab\ud83dd"}),
        (chunk("c", choice={"index": 1}), {"text": "abd"}),
        (chunk("c", choice={"finish_reason": "length"}), {"finish_reason": "length"}),
        (chunk("c", {"refusal": "No."}), {"finish_reason": "refusal"}),
        (chunk("c", {"tool_calls": [{"index": 0, "function": FUNCTION}]}), {"tool_calls": CALLS}),
        (chunk("c", {"function_call": FUNCTION}), {"tool_calls": CALLS}),
        (chunk("c", usage={"completion_tokens": 3}), {"output_tokens": 3}),
    ],
)
def test_all_of_a_chunk_is_read(middle, expected):
    assert read(middle).so_far() == Response(**{"text": "abcd", "model": "small"} | expected)


@pytest.mark.parametrize("more", [{"error": {"message": "Overloaded"}}, {"type": "error"}])
def test_an_error_beside_a_piece_of_text(more):
    assert "error" in read(chunk("c", **more)).error


def test_an_error_that_is_no_utf_8():
    assert "Overloaded" in read(b'data: {"error": "Overloaded \xed\xa0\xbd"}\n\n').error


def test_a_stream_without_a_finish_reason_is_recorded(recorded):
    body = (chunk(GOOD[:9]) + chunk(GOOD[9:])).decode() + "data: [DONE]\n\n"
    chat = Provider(Reply(body=body)).openai().chat.completions
    list(chat.create(**gpt(), response_format=SHAPE, stream=True))
    assert [call.outcome for call in recorded()] == ["first_try"]


def test_text_after_a_finish_reason_joins_the_response():
    stream, finished = StreamedResponse(), {"finish_reason": "stop"}
    stream.feed(chunk("a", choice=finished))
    response = stream.so_far()
    stream.feed(chunk("b", choice=finished))
    assert response.text == "ab"


@pytest.mark.parametrize("index", [{}, {"index": None}])
def test_tool_calls_without_an_index(index):
    pieces = [
        {"id": "1", "function": {"name": "save", "arguments": "{"}},
        {"function": {"arguments": "}"}},
        {"id": "2", "function": FUNCTION},
    ]
    stream = read(b"".join(chunk(None, {"tool_calls": [piece | index]}) for piece in pieces))
    assert stream.so_far().tool_calls == CALLS * 2
