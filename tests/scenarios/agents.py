"""create_agent and the classic AgentExecutor.

A model turn that calls a tool counts as a call, because the arguments must fit the tool's schema.
"""

from langchain.agents import create_agent
from langchain.agents.middleware import ModelRetryMiddleware, ToolRetryMiddleware
from langchain.agents.structured_output import (
    ProviderStrategy,
    StructuredOutputValidationError,
    ToolStrategy,
)
from langchain_classic.agents import AgentExecutor, create_react_agent
from langchain_core.prompts import PromptTemplate
from langchain_core.tools import tool
from pytest import raises

from tests.scenarios.models import (
    ADA,
    GOOD,
    NO_AGE,
    PROSE,
    QUESTION,
    WORDY_AGE,
    Person,
    ScriptedModel,
    tool_reply,
)
from tests.scenarios.server import MockProvider, Reply
from tests.scenarios.truth import bad, failed, first_try, recovered, scenario


@tool
def save_person(name: str, age: int) -> str:
    """Save a person."""
    return "saved"


@scenario(recovered(bad("wrong_type", "age"), bad("multiple_outputs")))
def tool_strategy_recovers(handlers):
    """ToolStrategy feeds errors back to the model; nothing raises."""
    model = ScriptedModel(
        tool_reply("Person", WORDY_AGE),
        tool_reply("Person", GOOD, GOOD),
        tool_reply("Person", GOOD),
    )
    agent = create_agent(model, response_format=ToolStrategy(Person))
    assert agent.invoke(QUESTION, {"callbacks": handlers})["structured_response"] == ADA
    return model.requests


@scenario(recovered(bad("missing_field", "age")))
def tool_strategy_custom_message(handlers):
    """A custom handle_errors text replaces the validation error."""
    model = ScriptedModel(tool_reply("Person", NO_AGE), tool_reply("Person", GOOD))
    agent = create_agent(model, response_format=ToolStrategy(Person, handle_errors="Once more."))
    assert agent.invoke(QUESTION, {"callbacks": handlers})["structured_response"] == ADA
    return model.requests


@scenario(failed(bad("missing_field", "age")))
def tool_strategy_raises(handlers):
    """handle_errors=False lets the error out."""
    model = ScriptedModel(tool_reply("Person", NO_AGE))
    agent = create_agent(model, response_format=ToolStrategy(Person, handle_errors=False))
    with raises(StructuredOutputValidationError):
        agent.invoke(QUESTION, {"callbacks": handlers})
    return model.requests


@scenario(failed(bad("no_output")))
def tool_strategy_prose_answer(handlers):
    """An agent with tools ends on a prose answer, with no structured response and no error."""
    model = ScriptedModel(PROSE)
    agent = create_agent(model, [save_person], response_format=ToolStrategy(Person))
    assert agent.invoke(QUESTION, {"callbacks": handlers}).get("structured_response") is None
    return model.requests


@scenario(failed(bad("missing_field", "age")))
def provider_strategy_raises(handlers):
    """ProviderStrategy validates after the model run has ended."""
    with MockProvider(Reply(NO_AGE)) as server:
        agent = create_agent(server.openai(), response_format=ProviderStrategy(Person))
        with raises(StructuredOutputValidationError):
            agent.invoke(QUESTION, {"callbacks": handlers})
    return server.requests


@scenario(recovered(bad("provider"), bad("missing_field", "age")))
def model_retry_middleware(handlers):
    """The middleware retries a 500 and then a validation error within one node run."""
    with MockProvider(Reply(status=500), Reply(NO_AGE), Reply(GOOD)) as server:
        agent = create_agent(
            server.openai(),
            response_format=ProviderStrategy(Person),
            middleware=[ModelRetryMiddleware(initial_delay=0)],
        )
        assert agent.invoke(QUESTION, {"callbacks": handlers})["structured_response"] == ADA
    return server.requests


@scenario(recovered(bad("wrong_type", "age")), other_requests=1)
def tool_arguments_corrected(handlers):
    """Bad tool arguments, corrected ones, then a plain closing message."""
    model = ScriptedModel(
        tool_reply("save_person", WORDY_AGE), tool_reply("save_person", GOOD), "Saved."
    )
    create_agent(model, [save_person]).invoke(QUESTION, {"callbacks": handlers})
    return model.requests


@scenario(first_try(), other_requests=1)
def tool_body_retried(handlers):
    """ToolRetryMiddleware reruns a flaky tool. The model's arguments are fine throughout."""
    outages = [ConnectionError("database is down")]

    @tool
    def store(name: str, age: int) -> str:
        """Store a person."""
        if outages:
            raise outages.pop()
        return "stored"

    model = ScriptedModel(tool_reply("store", GOOD), "Stored.")
    agent = create_agent(model, [store], middleware=[ToolRetryMiddleware(initial_delay=0)])
    agent.invoke(QUESTION, {"callbacks": handlers})
    assert not outages
    return model.requests


@scenario(recovered(bad("syntax")), first_try())
def agent_executor_handles_parsing_errors(handlers):
    """A malformed ReAct step is asked again; the final answer is a call of its own."""

    @tool
    def lookup(name: str) -> str:
        """Look up an age."""
        return "36"

    model = ScriptedModel(PROSE, "Action: lookup\nAction Input: Ada", "Final Answer: 36")
    prompt = PromptTemplate.from_template("{tools} {tool_names} {input} {agent_scratchpad}")
    executor = AgentExecutor(
        agent=create_react_agent(model, [lookup], prompt),
        tools=[lookup],
        handle_parsing_errors=True,
    )
    assert executor.invoke({"input": "Ada's age?"}, {"callbacks": handlers})["output"] == "36"
    return model.requests
