"""Parsers: as runs of their own, called bare, or inside a legacy chain."""

from time import monotonic
from typing import Any

from parsewatch.collector.hints import HEAL_PARSE_TAG, HEAL_REPAIR_TAG
from parsewatch.collector.sources.langchain.judges.step_results import error_in, model_class_of
from parsewatch.collector.sources.langchain.open_calls import OpenCalls
from parsewatch.collector.sources.langchain.runs import Judgement, OpenAttempt, ParserRun, Run
from parsewatch.libraries.exceptions import parse_error_in, parser_behind, schema_behind
from parsewatch.libraries.introspection import field, frames_of, lineage
from parsewatch.libraries.langchain_messages import read_message, text_of
from parsewatch.libraries.langchain_parsers import (
    PLAIN_TEXT,
    innermost,
    kind_of,
    schema_of,
)
from parsewatch.libraries.responses import Response, ToolCall

_SEARCHED = 64
_TELLING_LENGTH = 12


def claim(open_calls: OpenCalls, run: Run, parsed: Any, text: str) -> OpenAttempt:
    """The attempt that a run is reading. A text of unknown origin becomes one."""
    attempt = _source(open_calls, run, parsed, text)
    if attempt is None:
        response = Response(text) if isinstance(parsed, str) else read_message(parsed)
        attempt = OpenAttempt(
            run=run,
            place=run,
            request=None,
            time=run.options.clock(),
            started=monotonic(),
            response=response,
        )
        attempt.note_ids()
        open_calls.open(attempt)
        open_calls.arrive(attempt)
    elif attempt.place.tree is not run.tree or attempt.is_closed:
        home = next((outer for outer in attempt.place.path() if outer.is_open), None)
        if home and not attempt.is_closed and run.parent is None:
            run.parent, run.tree = home, home.tree  # legacy chains and threads pass on no context
            home.tree.open_runs += 1
        else:
            open_calls.move(attempt, run)
    open_calls.unclaimed.pop(attempt, None)
    return attempt


def _source(open_calls: OpenCalls, run: Run, parsed: Any, text: str) -> OpenAttempt | None:
    parent = run.parent
    if parent and parent.latest and not parent.latest.is_closed:
        is_next_step = not parent.latest.judgement and "RunnableSequence" in parent.classes
        if is_next_step or HEAL_REPAIR_TAG in run.tags:
            return parent.latest
    message_id = field(parsed, "id")

    def is_source(attempt: OpenAttempt) -> bool:
        response = attempt.response
        return response.message_id == message_id if message_id else response.text == text

    nearest = run.nearest_attempt()
    if nearest and is_source(nearest) and (message_id or not nearest.judgement):
        return None if nearest.is_closed and nearest.judgement else nearest
    unclaimed = [*reversed(open_calls.unclaimed)]
    if attempt := next(filter(is_source, unclaimed), None):
        return attempt
    judged = run.tree.recent(_SEARCHED) + open_calls.loose.recent(_SEARCHED)
    if attempt := next((r for r in judged if is_source(r) and _is_reread(r, run)), None):
        return attempt
    # The caller may have cut the payload out of the answer. A short one may be in any, by chance.
    piece = text.strip()
    near = [nearest] if nearest else unclaimed[: None if len(piece) >= _TELLING_LENGTH else 1]
    cut = next((r for r in near if piece and not r.judgement and piece in r.response.text), None)
    return cut or next((r for r in open_calls.recent(_SEARCHED) if _envelops(r, text)), None)


def _envelops(attempt: OpenAttempt, text: str) -> bool:
    """Whether the text is the only field of what was parsed before, and so the real answer."""
    fields = (
        attempt.value if isinstance(attempt.value, dict) else getattr(attempt.value, "__dict__", {})
    )
    return len(fields) == 1 and next(iter(fields.values())) is text and not attempt.next


def _is_reread(attempt: OpenAttempt, run: Run) -> bool:
    """A text with no model run behind it is the same answer only if it is getting a second try."""
    if not attempt.ended or attempt.next:
        return False
    if attempt.request or (run.handling and run.handling.parser):
        return True
    was_rejected = bool(attempt.judgement and attempt.judgement.ok is False)
    return was_rejected and attempt.run.runnable != run.runnable  # it may be built for each call


def on_start(open_calls: OpenCalls, run: ParserRun) -> None:
    if (text := text_of(run.inputs)) is None:
        return
    run.kind = kind_of(run.runnable, run.name)
    if _judges(run):
        run.text, run.attempt = text, claim(open_calls, run, run.inputs, text)
        run.attempt.judge = run
        run.attempt.other_texts += run.other_texts


def on_end(
    open_calls: OpenCalls,
    run: ParserRun,
    output: Any,
    error: BaseException | None,
    streamed_input: Any,
) -> None:
    if streamed_input is not None and run.attempt is None:
        if error and _came_from_upstream(open_calls, run, error):
            return
        run.inputs = streamed_input
        on_start(open_calls, run)
    attempt = run.attempt
    if attempt is None:
        return
    if HEAL_REPAIR_TAG in run.tags:
        if attempt.judgement and error is None:
            attempt.judgement.repaired = True
        return
    if attempt.judgement and attempt.judgement.ok is False and (newer := run.latest):
        attempt = newer  # the parser has asked for a repair, and that is what it now judges
    if attempt.judgement and attempt.judgement.parser == "provider":
        return
    judgement = parser_judgement(attempt, run.runnable, output, error, run.kind)
    if judgement is None:
        return
    if HEAL_PARSE_TAG in run.tags and not judgement.tool_calls:
        judgement.tool_calls = attempt.response.tool_calls
    if attempt.judge is run and run.text != attempt.response.text:
        judgement.text = run.text
    if streamed_input is not None and output is None:
        judgement.ok = False  # a stream that gave nothing
    is_unwrapped = attempt.value is not None and _envelops(attempt, run.text)
    attempt.value = output
    open_calls.judge(attempt, judgement)
    if is_unwrapped:  # so the attempts before it were after the answer within, too
        members = attempt.call()
        for known in filter(None, (member.judgement for member in members)):
            known.schema = judgement.schema
        open_calls.link(members[0])


def _came_from_upstream(open_calls: OpenCalls, run: Run, error: BaseException) -> bool:
    """A streaming parser also ends with whatever an earlier step raises."""
    is_own = parse_error_in(error) is not None or parser_behind(error) is not None
    return not is_own or open_calls.rejected_with(error, run) is not None


def on_legacy_chain_end(open_calls: OpenCalls, run: Run, error: BaseException | None) -> None:
    """`LLMChain` calls its parser without a run."""
    parser, attempt = field(run.runnable, "output_parser"), run.latest
    if not parser or not attempt or attempt.judgement or kind_of(parser) == PLAIN_TEXT:
        return
    if judgement := parser_judgement(attempt, parser, True, error):
        open_calls.judge(attempt, judgement)


def _judges(run: ParserRun) -> bool:
    """Whether a parser's judgement counts: it gives more than text, and is no part of another."""
    if run.kind == PLAIN_TEXT:
        return False
    outer = run.parent
    while outer and not outer.latest:
        if isinstance(outer, ParserRun):
            return False
        outer = outer.parent
    return True


def parser_judgement(
    attempt: OpenAttempt,
    parser: Any,
    output: Any,
    error: BaseException | None,
    kind: str = "",
) -> Judgement | None:
    kind = kind or kind_of(parser)
    if kind == "custom" and error is None and (returned := error_in(output)):
        # Its successes name no class, so the error's would put its failures in another slice.
        schema = schema_of(parser) or (attempt.request and attempt.request.schema())
        return Judgement(False, kind, schema, returned)
    judgement = Judgement(error is None, kind, error=error)
    if kind == "tools" or (kind == "custom" and not attempt.response.text):
        if "AgentFinish" in lineage(output):
            return None  # an agent's closing words are plain chat
        judgement.tool_calls = _judged_tool_calls(attempt, parser, error)
    tool_name = judgement.tool_calls[0].name if judgement.tool_calls else None
    judgement.schema = schema_of(parser, tool_name) or _implied_schema(attempt, judgement, output)
    if kind == "tools" and error is None:
        is_broken = any(not call.is_json for call in judgement.tool_calls)
        judgement.ok = not (
            output is None or (isinstance(output, list) and not output) or is_broken
        )
        if judgement.ok and "JsonOutputToolsParser" in lineage(parser) and not schema_of(parser):
            judgement.parser = "json"  # like `JsonOutputParser`, it validates nothing
    return judgement


def _implied_schema(attempt: OpenAttempt, judgement: Judgement, output: Any) -> Any:
    if request := attempt.request:
        if schema := request.schema():
            return schema
        if judgement.parser == "tools":
            schemas = request.tool_schemas()
            name = judgement.tool_calls[0].name if judgement.tool_calls else next(iter(schemas), "")
            return schemas.get(name)
    if isinstance(judgement.error, BaseException):
        return schema_behind(judgement.error)
    return model_class_of(output)


def _judged_tool_calls(
    attempt: OpenAttempt, parser: Any, error: BaseException | None
) -> tuple[ToolCall, ...]:
    calls = attempt.response.tool_calls
    if len(calls) < 2:
        return calls
    if field(innermost(parser), "first_tool_only"):
        return tuple(call for call in calls if call.name == calls[0].name)
    broken = [call for call in calls if not call.is_json]
    return (broken[0] if broken else _call_behind(error, calls),)


def _call_behind(error: BaseException | None, calls: tuple[ToolCall, ...]) -> ToolCall:
    """Of several tool calls, the one that `PydanticToolsParser` stopped at."""
    for frame in frames_of(error) if error else ():
        if isinstance(accepted := frame.f_locals.get("pydantic_objects"), list):
            return calls[min(len(accepted), len(calls) - 1)]
    return calls[0]
