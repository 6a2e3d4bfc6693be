"""A response that only reasoned is told from one that is just empty, by every source."""

import json

import pytest
from pydantic_ai import Agent, NativeOutput, UnexpectedModelBehavior

from tests.stacks.people import SCHEMA, SHAPE, TEXT, Person, claude, gpt
from tests.stacks.provider import Provider, Reply

THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
TOKENS = {"prompt_tokens": 1, "completion_tokens": 9, "total_tokens": 10}
CHATS = pytest.mark.parametrize(
    ("said", "reasoning_tokens", "shape"),
    [({"reasoning_content": "Hm."}, 0, "reasoning"), ({}, 9, "reasoning"), ({}, 0, "blank")],
)


def shapes(calls):
    return [(each.category, each.shape) for call in calls for each in call.attempts[0].findings]


def events(*bodies):
    return "".join(f"event: {each.get('type')}\ndata: {json.dumps(each)}\n\n" for each in bodies)


def chat_replies(said, reasoning_tokens):
    """Whole, and streamed."""
    head = {"id": "1", "created": 1, "model": "m", "object": "chat.completion"}
    usage = TOKENS | {"completion_tokens_details": {"reasoning_tokens": reasoning_tokens}}
    message, choice = {"role": "assistant", "content": "", **said}, {"finish_reason": "stop"}
    whole = head | {"choices": [choice | {"index": 0, "message": message}], "usage": usage}
    chunks = [{"choices": [{"delta": message}]}, {"choices": [choice]}]
    return Reply(body=whole), Reply(body=events(*chunks, {"choices": [], "usage": usage}))


@CHATS
def test_chat_completions(said, reasoning_tokens, shape, recorded):
    chat = Provider(*chat_replies(said, reasoning_tokens)).openai().chat.completions
    chat.create(**gpt("a"), response_format=SHAPE)
    list(chat.create(**gpt("b"), response_format=SHAPE, stream=True))
    assert shapes(recorded()) == [("response.empty", shape)] * 2


@CHATS
def test_pydantic_ai(said, reasoning_tokens, shape, recorded):
    model = Provider(chat_replies(said, reasoning_tokens)[0]).pydantic_ai()
    with pytest.raises(UnexpectedModelBehavior):
        Agent(model, output_type=NativeOutput(Person), retries=0).run_sync(TEXT)
    assert shapes(recorded()) == [("response.empty", shape)]


def test_the_responses_api(recorded):
    body = {"status": "completed", "output": [{"type": "reasoning", "summary": []}]}
    stream = events({"type": "response.completed", "response": body})
    responses = Provider(Reply(body=body), Reply(body=stream)).openai().responses
    text = {"format": {"type": "json_schema", "name": "Person", "schema": SCHEMA}}
    responses.create(model="m", input="a", text=text)
    list(responses.create(model="m", input="b", text=text, stream=True))
    assert shapes(recorded()) == [("response.empty", "reasoning")] * 2


def test_anthropics_messages(recorded):
    stream = events(
        {"type": "content_block_start", "index": 0, "content_block": THINKING},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}},
    )
    whole = {"content": [THINKING], "stop_reason": "end_turn"}
    messages = Provider(Reply(body=whole), Reply(body=stream)).anthropic().messages
    asking = {"output_config": {"format": {"type": "json_schema", "schema": SCHEMA}}}
    messages.create(**claude("a"), **asking)
    list(messages.create(**claude("b"), **asking, stream=True))
    assert shapes(recorded()) == [("response.empty", "reasoning")] * 2
