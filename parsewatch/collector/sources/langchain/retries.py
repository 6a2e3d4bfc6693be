"""The rules by which a response is another attempt at a rejected one.

Each rule looks at a fork: a run that is an ancestor of both. It returns the attempt that the new
one follows, from the rejected ones beneath that fork, newest first.
"""

from collections.abc import Callable
from itertools import islice

from parsewatch.collector.hints import HEAL_ATTEMPT_TAG
from parsewatch.collector.sources.langchain.judges.step_code import function_of
from parsewatch.collector.sources.langchain.runs import OpenAttempt, Run
from parsewatch.collector.sources.repeats import holds_whole
from parsewatch.libraries.introspection import lineage
from parsewatch.libraries.langchain_parsers import schemas_differ
from parsewatch.privacy.hashing import texts_in

# Searching a prompt costs its length, so only this many of the latest rejections are searched for.
_SEARCHED = 4
_SHORTLISTED = 8
_COMPARED = 256
_SHORTEST_QUOTE = 8

Rule = Callable[[Run, OpenAttempt, list[OpenAttempt]], OpenAttempt | None]


def _heal(fork: Run, new: OpenAttempt, rejected: list[OpenAttempt]) -> OpenAttempt | None:
    return rejected[0] if new.place.branch_of(fork).tag(HEAL_ATTEMPT_TAG) else None


def _fallback(fork: Run, new: OpenAttempt, rejected: list[OpenAttempt]) -> OpenAttempt | None:
    if "RunnableWithFallbacks" not in fork.classes:
        return None
    earlier = _in_other_branches(fork, new, rejected)
    return _same_prompt(new, earlier) or next(iter(earlier), None)


def _with_retry(fork: Run, new: OpenAttempt, rejected: list[OpenAttempt]) -> OpenAttempt | None:
    if not new.place.branch_of(fork).tag("retry:attempt:"):
        return None
    earlier = _in_other_branches(fork, new, rejected)
    if same := _same_prompt(new, earlier):
        return same
    # The whole branch runs again, so this may be the repeat of a neighbour that had succeeded.
    if any(old.prompt == new.prompt and old is not new for old in fork.tree.attempts):
        return None
    return next((old for old in earlier if _steps(old.call()[0], fork) == _steps(new, fork)), None)


def _agent(fork: Run, new: OpenAttempt, rejected: list[OpenAttempt]) -> OpenAttempt | None:
    return rejected[0] if "AgentExecutor" in fork.classes else None


def _middleware(fork: Run, new: OpenAttempt, rejected: list[OpenAttempt]) -> OpenAttempt | None:
    return rejected[0] if is_agent_node(fork) else None


def _graph_retry(fork: Run, new: OpenAttempt, rejected: list[OpenAttempt]) -> OpenAttempt | None:
    node = new.place.branch_of(fork)
    if not node.is_graph_node:
        return None
    task = node.metadata.get("langgraph_checkpoint_ns")
    earlier = [
        old
        for old in _in_other_branches(fork, new, rejected)
        if old.place.branch_of(fork).metadata.get("langgraph_checkpoint_ns") == task
    ]
    return _same_prompt(new, earlier) or _asked_again(new, earlier)


def _tool_feedback(fork: Run, new: OpenAttempt, rejected: list[OpenAttempt]) -> OpenAttempt | None:
    """The conversation that the model now continues holds the rejected tool call."""
    if not new.request or isinstance(new.request.messages, str):
        return None
    seen = {getattr(message, "id", None) for message in new.request.messages} - {None}
    return next(
        (old for old in rejected if old.response.tool_calls and old.response.message_id in seen),
        None,
    )


def _graph_loop(fork: Run, new: OpenAttempt, rejected: list[OpenAttempt]) -> OpenAttempt | None:
    node = new.place.branch_of(fork)
    if not node.is_graph_node:
        return None
    step = node.tag("graph:step:")
    earlier = [old for old in rejected if old.place.branch_of(fork).tag("graph:step:") != step]
    return _same_prompt(new, earlier) or _asked_again(new, earlier)


def _loop(fork: Run, new: OpenAttempt, rejected: list[OpenAttempt]) -> OpenAttempt | None:
    """A guess, for hand-written loops: one function asks the same question again."""
    if "RunnableParallel" in fork.classes or "RunnableEach" in fork.classes:
        return None
    if new.place.branch_of(fork).is_graph_node:
        return None
    earlier = [old for old in rejected if old.judged <= new.started]
    if "RunnableSequence" in fork.classes:
        return next((old for old in earlier[:_SEARCHED] if _quotes(new, old)), None)
    return _same_prompt(new, earlier) or _asked_again(new, earlier[:1])


RULES: tuple[tuple[str, Rule], ...] = (
    ("heal", _heal),
    ("fallback", _fallback),
    ("with_retry", _with_retry),
    ("agent", _agent),
    ("middleware", _middleware),
    ("graph_retry", _graph_retry),
    ("agent", _tool_feedback),
    ("graph_loop", _graph_loop),
    ("loop", _loop),
)


def find_retried(new: OpenAttempt) -> tuple[OpenAttempt, str] | None:
    """The rejected attempt that this one follows, and the mechanism that asked for it."""
    run: Run | None = new.place
    while run:
        handling = run.handling
        if handling and (old := handling.attempt) and old.next is None and _can_follow(new, old):
            return old, _repair_mechanism(handling.parser)
        if run.rejected and (found := _apply_rules(run, new, _shortlist(run.rejected, new))):
            return found
        run = run.parent
    return None


def _shortlist(rejected: dict[OpenAttempt, None], new: OpenAttempt) -> list[OpenAttempt]:
    """The latest rejections, and of older ones those that had the same prompt."""
    newest_first, prompt = reversed(rejected), new.prompt
    latest = [*islice(newest_first, _SHORTLISTED)]
    older = islice(newest_first, _COMPARED)
    return latest + [old for old in older if old.prompt == prompt or old.previous]


def _apply_rules(
    fork: Run, new: OpenAttempt, rejected: list[OpenAttempt]
) -> tuple[OpenAttempt, str] | None:
    if patched := _patched(new, rejected):
        return patched, "patch"
    if candidates := [old for old in rejected if _can_follow(new, old)]:
        for mechanism, rule in RULES:
            if old := rule(fork, new, candidates):
                return old, mechanism
    return None


def _can_follow(new: OpenAttempt, old: OpenAttempt) -> bool:
    if old is new or old.is_closed or old.ended > new.started:
        return False
    if not old.judgement or not new.judgement:
        return False
    if old.judgement.certainty == "challenged" and not _quotes(new, old, old.judgement.feedback):
        return False
    if old.judgement.certainty == "tentative":
        is_outage = old.judgement.parser == "provider"
        if not (old.prompt == new.prompt if is_outage else new.shares_judge_with(old)):
            return False
    return not schemas_differ(old.judgement.schema, new.judgement.schema) or any(
        call.name == rejected.name
        for call in new.response.tool_calls
        for rejected in old.judgement.tool_calls
    )


def _patched(new: OpenAttempt, rejected: list[OpenAttempt]) -> OpenAttempt | None:
    """A tool call that names a rejected one, as trustcall's patches do, has a schema of its own."""
    for call in new.response.tool_calls:
        for old in rejected[:_SEARCHED]:
            first = old.call()[0].response.tool_calls
            if old is not new and any(f'"{named.id}"' in call.arguments for named in first):
                return old
    return None


def _repair_mechanism(parser: object) -> str:
    if parser is None:
        return "loop"
    return "fixing_parser" if "OutputFixingParser" in lineage(parser) else "retry_parser"


def is_agent_node(run: Run) -> bool:
    """Whether this is the node in which `create_agent` asks its model."""
    function = function_of(run.runnable) if run.name == "model" else None
    return getattr(function, "__module__", "").startswith("langchain.agents")


def _in_other_branches(
    fork: Run, new: OpenAttempt, rejected: list[OpenAttempt]
) -> list[OpenAttempt]:
    branch = new.place.branch_of(fork)
    return [old for old in rejected if old.place.branch_of(fork) is not branch]


def _steps(attempt: OpenAttempt, fork: Run) -> list[str | None]:
    """The attempt's position beneath the fork."""
    steps = []
    for run in attempt.place.path():
        if run is fork:
            break
        steps.append(run.tag("seq:step:") or run.tag("map:key:"))
    return steps


def _same_prompt(new: OpenAttempt, rejected: list[OpenAttempt]) -> OpenAttempt | None:
    for old in rejected if new.prompt else ():
        if old.prompt == new.prompt or (old.previous and old.call()[0].prompt == new.prompt):
            return old
    return None


def _asked_again(new: OpenAttempt, rejected: list[OpenAttempt]) -> OpenAttempt | None:
    """The latest attempt whose output, error or whole input is in the new prompt."""
    searched = rejected[:_SEARCHED]
    quoted = next((old for old in searched if _quotes(new, old)), None)
    return quoted or next((old for old in searched if _repeats_input(new, old)), None)


def _quotes(new: OpenAttempt, old: OpenAttempt, feedback: str | None = None) -> bool:
    """Whether the new prompt adds the given feedback, or else the old output or its own."""
    quotes = (feedback or "").splitlines()[:_SEARCHED]
    if feedback is None and old.judgement:
        quotes = [old.response.text.strip(), *old.judgement.feedback.splitlines()[:_SEARCHED]]
    first, again = old.call()[0].prompt or "", new.prompt or ""
    return any(
        len(quote[:_SHORTEST_QUOTE].encode(errors="replace")) >= _SHORTEST_QUOTE
        and quote in again
        and quote not in first
        for quote in quotes
    )


def _repeats_input(new: OpenAttempt, old: OpenAttempt) -> bool:
    """Whether the prompt holds the whole of the first input, among other words than before."""
    first, again = old.call()[0], new.prompt or ""
    if abs(len(again) - len(first.prompt or "")) < _SHORTEST_QUOTE:
        return False
    values = first.input
    if isinstance(values, list):
        values = [item.get("content") if isinstance(item, dict) else item for item in values]
    return holds_whole(again, texts_in(values))
