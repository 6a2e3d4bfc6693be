"""Programs on Pydantic AI, each with the calls that it must record."""

import asyncio
import time

import pytest
from pydantic import BaseModel, ValidationError
from pydantic_ai import (
    Agent,
    ModelHTTPError,
    ModelRetry,
    NativeOutput,
    PromptedOutput,
    ToolOutput,
    UnexpectedModelBehavior,
)
from pydantic_ai.capabilities import (
    AbstractCapability,
    CombinedCapability,
    PrefixTools,
    ProcessHistory,
)
from pydantic_ai.messages import ModelRequest
from pytest import raises

import parsewatch
from tests.scenarios.truth import bad, failed, first_try, recovered
from tests.stacks.checking import records
from tests.stacks.memory import check_a_rejection_keeps_no_frames, read_by_callers
from tests.stacks.people import (
    ADA,
    CUT_OFF,
    GOOD,
    NEGATIVE_AGE,
    NO_AGE,
    PROSE,
    SHAPE,
    SHOUTED,
    TEXT,
    WORDY_AGE,
    Person,
    gpt,
)
from tests.stacks.provider import Provider, Reply
from tests.support import stored_calls


@records(recovered(bad("no_output"), bad("wrong_type", "age")))
def test_output_tool_recovers():
    """Prose in place of the output tool, then a wrong type, then a good answer."""
    server = Provider(Reply(PROSE), Reply(tool_arguments=WORDY_AGE), Reply(tool_arguments=GOOD))
    agent = Agent(server.pydantic_ai(), output_type=ToolOutput(Person), retries=2)
    assert agent.run_sync(TEXT).output == ADA
    return server.requests


@records(failed(bad("invalid_value", "age"), bad("missing_field", "age")))
def test_gives_up():
    """The last error is in no message: it is only the cause of what the run raises."""
    server = Provider(Reply(tool_arguments=NEGATIVE_AGE), Reply(tool_arguments=NO_AGE))
    with raises(UnexpectedModelBehavior):
        Agent(server.pydantic_ai(), output_type=Person, retries=1).run_sync(TEXT)
    return server.requests


@records(recovered(bad("invalid_value")))
def test_output_validator_retries():
    """An answer that fits the schema is sent back by ModelRetry, which names no field."""
    server = Provider(Reply(GOOD), Reply(SHOUTED))
    agent = Agent(server.pydantic_ai("responses"), output_type=NativeOutput(Person))

    @agent.output_validator
    def known(person: Person) -> Person:
        if person.name != "ADA":
            raise ModelRetry("Nobody is on file under that spelling.")
        return person

    assert asyncio.run(agent.run(TEXT)).output.name == "ADA"
    return server.requests


@records(recovered(bad("wrong_type", "age")), other_requests=1)
def test_tool_arguments_retry():
    """The tool's arguments are the call. The closing prose is plain chat."""
    server = Provider(Reply(tool_arguments=WORDY_AGE), Reply(tool_arguments=GOOD), Reply("Saved."))
    agent = Agent(server.pydantic_ai("anthropic"))

    @agent.tool_plain
    def save_person(name: str, age: int) -> str:
        return "done"

    assert agent.run_sync(TEXT).output == "Saved."
    return server.requests


@records(first_try())
def test_run_stream():
    """Partial outputs fail validation while the answer grows. They are no attempts."""
    server = Provider(Reply(tool_arguments=GOOD))

    async def main():
        async with Agent(server.pydantic_ai(), output_type=Person).run_stream(TEXT) as result:
            return [person async for person in result.stream_output(debounce_by=None)]

    assert asyncio.run(main())[-1] == ADA
    return server.requests


@pytest.mark.parametrize("api", ["chat", "responses"])
@records(
    failed(bad("provider")), failed(bad("truncated")), failed(bad("refusal")), other_requests=1
)
def test_runs_that_end_without_a_judgement(api):
    cut_off, refused = Reply(tool_arguments=CUT_OFF, cut_off=True), Reply(refusal="I cannot.")
    server = Provider(Reply(status=429), cut_off, refused, Reply(status=500))
    agent = Agent(server.pydantic_ai(api), output_type=Person, retries=0)
    with raises(ModelHTTPError):
        agent.run_sync(TEXT)
    with raises(UnexpectedModelBehavior):
        agent.run_sync(TEXT)
    with raises(UnexpectedModelBehavior):
        agent.run_sync(TEXT)
    with raises(ModelHTTPError):
        Agent(server.pydantic_ai(api)).run_sync("Hello")
    return server.requests


@records(
    first_try(),
    failed(bad("missing_field", "age")),
    first_try(),
    recovered(bad("syntax")),
    ordered=False,
)
def test_the_sdk_and_another_agent_within_a_tool():
    asks = Reply(tool_arguments='{"name": "Ada"}', tool="look_up")
    server = Provider(asks, Reply(NO_AGE), Reply(tool_arguments=GOOD), Reply(PROSE), Reply(GOOD))
    agent = Agent(server.pydantic_ai(), output_type=PromptedOutput(Person))

    @agent.tool_plain
    async def look_up(name: str) -> Person:
        await server.openai(True).chat.completions.create(**gpt(name), response_format=SHAPE)
        return (await Agent(server.pydantic_ai(), output_type=Person).run(name)).output

    assert agent.run_sync(TEXT).output == ADA
    return server.requests


@records(first_try(), first_try(), failed(bad("wrong_type", "age")), other_requests=1)
def test_streams_with_a_request_of_the_readers_own_left_early_and_rejected():
    answers = [Reply(tool_arguments=text) for text in (GOOD, GOOD, WORDY_AGE)]
    server = Provider(answers[0], Reply(GOOD), *answers[1:])
    agent = Agent(server.pydantic_ai(), output_type=Person)

    async def main():
        async with agent.run_stream(TEXT) as result:
            await server.openai(True).chat.completions.parse(**gpt(), response_format=Person)
            await result.get_output()
        async with agent.run_stream(TEXT):
            pass
        with raises((ValidationError, UnexpectedModelBehavior)):
            async with agent.run_stream(TEXT) as result:
                await result.get_output()

    asyncio.run(main())
    return server.requests


@pytest.mark.parametrize("breaks", ["connection", "event"])
@records(failed(bad("provider")))
def test_a_stream_that_breaks(breaks):
    server = Provider(Reply(tool_arguments=GOOD, breaks=breaks))

    async def main():
        async with Agent(server.pydantic_ai(), output_type=Person).run_stream(TEXT) as result:
            await result.get_output()

    with raises(Exception, match=r"scripted|timed out"):
        asyncio.run(main())
    return server.requests


@records(recovered(bad("missing_field", "age")))
def test_another_member_of_a_union_is_the_same_answer():
    class Nobody(BaseModel):
        reason: str

    person = Reply(tool_arguments=NO_AGE, tool="final_result_Person")
    server = Provider(person, Reply(tool_arguments='{"reason": "No age is given."}'))
    Agent(server.pydantic_ai(), output_type=[Person, Nobody]).run_sync(TEXT)
    return server.requests


def test_a_chain_has_its_agents_name_else_its_schemas(recorded):
    server = Provider(*[Reply(tool_arguments=text) for text in (NO_AGE, GOOD, GOOD, GOOD)])
    agent = Agent(server.pydantic_ai(), output_type=Person)
    extractor = Agent(server.pydantic_ai(), output_type=Person)
    agent.run_sync(TEXT)
    Agent(server.pydantic_ai(), output_type=Person, name="census").run_sync(TEXT)
    extractor.run_sync(TEXT)
    calls = recorded()
    assert [call.chain for call in calls] == ["Person", "census", "extractor"]
    assert calls[0].input_hash == parsewatch.hash_input(TEXT)
    assert [(each.model, each.input_tokens, each.mechanism) for each in calls[0].attempts] == [
        ("gpt-4o-mini", 101, None),
        ("gpt-4o-mini", 102, "agent"),
    ]


def test_a_history_processor_may_ask_a_model_and_add_input(recorded):
    found = "The patient Zebulon Quarrington was seen today."
    server = Provider(Reply(tool_arguments=GOOD), Reply(tool_arguments=f'{{"name": "{found}"}}'))
    helper = Agent(server.pydantic_ai(), output_type=Person)

    async def look_up(messages):
        await helper.run("Who was seen?")
        return [ModelRequest.user_text_prompt(found), *messages]

    hooks = [ProcessHistory(look_up)]
    outer = Agent(server.pydantic_ai(), output_type=Person, retries=0, capabilities=hooks)
    with raises(UnexpectedModelBehavior):
        outer.run_sync(TEXT)
    outputs = {call.chain: call.attempts[0].output for call in recorded()}
    assert outputs == {"helper": GOOD, "outer": '{"name": "[input]"}'}


@records(recovered(bad("missing_field", "age")))
def test_the_programs_own_capabilities_in_a_group_of_their_own():
    server, asked = Provider(Reply(tool_arguments=NO_AGE), Reply(tool_arguments=GOOD)), []

    class Counting(AbstractCapability):
        async def wrap_model_request(self, ctx, *, request_context, handler):
            asked.append(ctx.run_step)
            return await handler(request_context)

    group = PrefixTools(CombinedCapability([Counting()]), prefix="own")
    Agent(server.pydantic_ai(), output_type=Person, capabilities=[group]).run_sync(TEXT)
    assert asked == [1, 2]
    return server.requests


def test_runs_of_one_agent_at_once_each_have_their_own_call(recorded):
    words = ["word-a", "word-b", "word-c"]
    answers = [Reply(tool_arguments=NO_AGE), Reply(tool_arguments=GOOD)]
    server = Provider(scripts={word: [*answers] for word in words})
    agent = Agent(server.pydantic_ai(), output_type=Person)

    async def main():
        await asyncio.gather(*map(agent.run, words))

    asyncio.run(main())
    assert {(call.input_hash, call.outcome) for call in recorded()} == {
        (parsewatch.hash_input(word), "recovered") for word in words
    }


@records(recovered(bad("missing_field", "age")), first_try(), first_try(), ordered=False)
def test_a_hook_that_has_another_model_review_each_answer():
    answers = [Reply(tool_arguments=text) for text in (NO_AGE, GOOD, GOOD)]
    server = Provider(*answers, Reply(GOOD))

    class Reviewing(AbstractCapability):
        async def after_model_request(self, ctx, *, request_context, response):
            if ctx.run_step == 1:
                await Agent(server.pydantic_ai(), output_type=Person).run("Who is named?")
                raise ModelRetry("Look again.")
            chat = server.openai(True).chat.completions
            await chat.parse(**gpt("Who is named now?"), response_format=Person)
            return response

    Agent(server.pydantic_ai(), output_type=Person, capabilities=[Reviewing()]).run_sync(TEXT)
    return server.requests


@records(first_try())
def test_a_hooks_own_error_is_not_the_providers():
    class Guard(AbstractCapability):
        async def after_model_request(self, ctx, *, request_context, response):
            raise PermissionError("Nobody may be named.")

    server = Provider(Reply(tool_arguments=GOOD))
    with raises(PermissionError):
        Agent(server.pydantic_ai(), output_type=Person, capabilities=[Guard()]).run_sync(TEXT)
    return server.requests


def test_a_hook_may_wait_for_the_run_twice(recorded):
    class Twice(AbstractCapability):
        async def wrap_run(self, ctx, *, handler):
            return (await asyncio.gather(handler(), handler()))[0]

    model = Provider(Reply(tool_arguments=GOOD)).pydantic_ai()
    assert Agent(model, output_type=Person, capabilities=[Twice()]).run_sync(TEXT).output == ADA
    assert [call.outcome for call in recorded()] == ["first_try"]


def test_an_output_functions_own_error_is_not_stored_even_if_it_is_false(recorded):
    class Complaints(Exception):
        def __len__(self):
            return 0

    def save(name: str, age: int):
        raise Complaints

    with raises(Complaints):
        Agent(Provider(Reply(tool_arguments=GOOD)).pydantic_ai(), output_type=save).run_sync(TEXT)
    assert [(each.ok, each.error) for each in recorded()[0].attempts] == [(True, None)]


def test_a_flush_at_any_moment_does_not_part_a_turn_from_its_retry(user):
    def clock():
        user.handler.flush(0)
        return time.time()

    user.handler = parsewatch.watch(clock=clock)
    server = Provider(Reply(tool_arguments=NO_AGE), Reply(tool_arguments=GOOD))
    Agent(server.pydantic_ai(), output_type=Person).run_sync(TEXT)
    assert user.handler.flush(60)
    assert [call.outcome for call in stored_calls()] == ["recovered"]


def test_what_ends_a_run_after_unwatch_is_not_blamed_on_its_last_seen_turn(recorded):
    class Leaving(AbstractCapability):
        async def after_model_request(self, ctx, *, request_context, response):
            parsewatch.unwatch()
            return response

    saves = Reply(tool_arguments=GOOD, tool="save")
    server = Provider(saves, *[Reply(tool_arguments=NO_AGE)] * 2)
    agent = Agent(server.pydantic_ai(), output_type=Person, capabilities=[Leaving()])
    agent.tool_plain(name="save")(lambda name, age: "done")
    with raises(UnexpectedModelBehavior):
        agent.run_sync(TEXT)
    assert [call.outcome for call in recorded()] == ["first_try"]


def test_callers_do_the_work_that_does_not_fit():
    server = Provider(*[Reply(tool_arguments=GOOD)] * 5)
    assert read_by_callers(Agent(server.pydantic_ai(), output_type=Person).run_sync) == 4


def test_a_rejection_keeps_none_of_the_callers_variables():
    server = Provider(Reply(tool_arguments=NO_AGE))
    agent = Agent(server.pydantic_ai(), output_type=Person, retries=0)
    check_a_rejection_keeps_no_frames(lambda: asyncio.run(agent.run(TEXT)))
