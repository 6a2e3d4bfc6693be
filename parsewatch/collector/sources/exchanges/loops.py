"""Tells a retry by the program's own loop from its next, separate request."""

from parsewatch.collector.sources.exchanges.exchange import Exchange
from parsewatch.collector.sources.repeats import holds_whole
from parsewatch.libraries.complaints import PYDANTIC_ERROR
from parsewatch.libraries.langchain_parsers import schemas_differ
from parsewatch.libraries.request_bodies import Request, message_text

_SHORTEST_QUOTE = 12


def is_same_question(old: Exchange, new: Exchange) -> bool:
    """Whether both are about one schema. A failure to call any of several tools is about none."""
    if not (old.judgement and new.judgement):
        return False
    if old.judgement.call and new.judgement.call and old.judgement.call.name in old.request.tools:
        names = {old.judgement.call.name, new.judgement.call.name}
        return len(names) == 1 or names.issubset(old.request.output_tools)
    return not schemas_differ(old.judgement.schema, new.judgement.schema)


def is_retry(old: Exchange, new: Exchange) -> bool:
    """Whether `old` failed, and `new` repeats it or adds to it.

    A pydantic error that `new` shows the model rejects `old`, if that had no judge.
    """
    judgement = old.judgement
    if not judgement or judgement.ok or old.context != new.context:
        return False
    added = added_text(old, new.request)
    if added is None and old.previous:  # a loop may start afresh, or replace its last feedback
        added = added_text(old.call()[0], new.request)
    if added is None:
        return False
    if (
        judgement.ok is None
        and old.request.demands_structure
        and (said := PYDANTIC_ERROR.search(added))
    ):
        judgement.ok, judgement.error = False, said[0]
    return not old.accepts(judgement)


def added_text(old: Exchange, request: Request) -> str | None:
    """What a request says beyond an earlier one. None if it does not hold that one."""
    before, now = old.request.messages, request.messages
    if request.previous_id and old.response and request.previous_id == old.response.message_id:
        return request.prompt()
    if request.conversation or old.request.conversation:
        return request.prompt() if request.conversation == old.request.conversation else None
    if not before or request.previous_id != old.request.previous_id:
        return None
    if now[: len(before)] == before:
        return message_text(now[len(before) :])
    # A prompt that was written anew must be about the rejected answer, or add to the question.
    question, prompt, output = message_text(before[-1]), request.prompt(), old.output.strip()
    if not question or question not in prompt:
        return None
    earlier = old.request.prompt()
    quotes_output = len(output) >= _SHORTEST_QUOTE and output in prompt and output not in earlier
    complaints = [said for said in PYDANTIC_ERROR.findall(prompt) if said not in earlier]
    if quotes_output or complaints:
        return "\n\n".join(complaints)
    # A short question may be part of the next one by chance.
    size, growth = len(question.encode(errors="replace")), len(prompt) - len(earlier)
    has_grown = min(size, growth) >= _SHORTEST_QUOTE
    return "" if has_grown and holds_whole(prompt, map(message_text, before)) else None
