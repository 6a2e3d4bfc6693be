"""A chunk within a chat's text may say more than its piece of text."""

import json

import pytest

from parsewatch.libraries.provider_streams import StreamedResponse
from parsewatch.libraries.responses import Response, ToolCall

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
