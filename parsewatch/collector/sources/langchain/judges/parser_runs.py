"""Parsers: as runs of their own, called bare, or inside a legacy chain."""

from time import monotonic
from typing import Any

from parsewatch.collector.sources.langchain.call_stack import field, frames_of, lineage
from parsewatch.collector.sources.langchain.judges.step_code import model_class_of
from parsewatch.collector.sources.langchain.open_calls import Ledger
from parsewatch.collector.sources.langchain.retries import HEAL_REPAIR_TAG
from parsewatch.collector.sources.langchain.runs import Response, Run, Verdict
from parsewatch.libraries.exceptions import schema_behind
from parsewatch.libraries.langchain_messages import Reply, ToolCall, read_message, text_of
from parsewatch.libraries.langchain_parsers import (
    PLAIN_TEXT,
    innermost,
    kind_of,
    schema_of,
)

_SEARCHED = 64


def claim(ledger: Ledger, run: Run, parsed: Any) -> Response | None:
    """The response that a run is reading. A text of unknown origin becomes one."""
    text = text_of(parsed)
    if text is None:
        return None
    response = _source(ledger, run, parsed, text)
    if response is None:
        reply = Reply(text) if isinstance(parsed, str) else read_message(parsed)
        response = Response(run, run, None, run.options.clock(), monotonic(), reply=reply)
        ledger.open(response)
        ledger.arrive(response)
    elif response.place.tree is not run.tree or response.is_closed:
        home = response.place.parent
        if home and home.is_open and not response.is_closed and run.parent is None:
            run.parent, run.tree = home, home.tree  # legacy chains and threads pass on no context
            home.tree.open_runs += 1
        else:
            ledger.move(response, run)
    ledger.unclaimed.pop(response, None)
    return response


def _source(ledger: Ledger, run: Run, parsed: Any, text: str) -> Response | None:
    parent = run.parent
    if parent and parent.latest and not parent.latest.is_closed:
        is_next_step = not parent.latest.verdict and "RunnableSequence" in parent.classes
        if is_next_step or HEAL_REPAIR_TAG in run.tags:
            return parent.latest
    message_id = field(parsed, "id")

    def is_source(response: Response) -> bool:
        reply = response.reply
        return reply.message_id == message_id if message_id else reply.text == text

    nearest = run.nearest_response()
    if nearest and is_source(nearest) and (message_id or not nearest.verdict):
        return None if nearest.is_closed and nearest.verdict else nearest
    unclaimed = [*reversed(ledger.unclaimed)]
    if response := next(filter(is_source, unclaimed), None):
        return response
    judged = run.tree.recent(_SEARCHED) + ledger.loose.recent(_SEARCHED)
    if response := next((r for r in judged if is_source(r) and _is_reread(r, run)), None):
        return response
    # The caller may have cut the payload out of the answer.
    piece = text.strip()
    near = [nearest] if nearest else unclaimed[:1]
    return next((r for r in near if piece and not r.verdict and piece in r.reply.text), None)


def _is_reread(response: Response, run: Run) -> bool:
    """A text with no model run behind it is the same answer only if it is getting a second try."""
    if not response.ended or response.next:
        return False
    if response.request or run.repairer:
        return True
    was_rejected = bool(response.verdict and response.verdict.ok is False)
    return was_rejected and response.run.runnable is not run.runnable


def on_start(ledger: Ledger, run: Run) -> None:
    if _judges(run) and (response := claim(ledger, run, run.inputs)):
        run.subject, response.judge = response, run


def on_end(
    ledger: Ledger, run: Run, output: Any, error: BaseException | None, streamed_input: Any
) -> None:
    if streamed_input is not None and run.subject is None:
        run.inputs = streamed_input
        on_start(ledger, run)
    response = run.subject
    if response is None:
        return
    if HEAL_REPAIR_TAG in run.tags:
        if response.verdict and error is None:
            response.verdict.repaired = True
        return
    if response.verdict and response.verdict.ok is False and (newer := run.latest):
        response = newer  # the parser has asked for a repair, and that is what it now judges
    if response.verdict and response.verdict.parser in ("provider", PLAIN_TEXT):
        return
    verdict = parser_verdict(response, run.runnable, output, error, run.name)
    if verdict is None:
        return
    if response.judge is run:
        text = text_of(run.inputs)
        verdict.text = text if text and text != response.reply.text else None
    if streamed_input is not None and output is None:
        verdict.ok = False  # a stream that gave nothing
    response.value = output
    ledger.judge(response, verdict)


def on_legacy_chain_end(ledger: Ledger, run: Run, error: BaseException | None) -> None:
    """`LLMChain` calls its parser without a run."""
    parser, response = field(run.runnable, "output_parser"), run.latest
    if not parser or not response or response.verdict or kind_of(parser) == PLAIN_TEXT:
        return
    if verdict := parser_verdict(response, parser, True, error):
        ledger.judge(response, verdict)


def _judges(run: Run) -> bool:
    """Whether its verdict counts: it is no `StrOutputParser`, nor a part of another parser."""
    if kind_of(run.runnable, run.name) == PLAIN_TEXT:
        return False
    outer = run.parent
    while outer and not outer.latest:
        if outer.kind == "parser":
            return False
        outer = outer.parent
    return True


def parser_verdict(
    response: Response,
    parser: Any,
    output: Any,
    error: BaseException | None,
    run_name: str | None = None,
) -> Verdict | None:
    kind = kind_of(parser, run_name)
    verdict = Verdict(error is None, kind, error=error)
    if kind == "tools" or (kind == "custom" and not response.reply.text):
        if "AgentFinish" in lineage(output):
            return None  # an agent's closing words are plain chat
        verdict.tool_calls = _judged_tool_calls(response, parser, error)
    tool_name = verdict.tool_calls[0].name if verdict.tool_calls else None
    verdict.schema = schema_of(parser, tool_name) or _implied_schema(response, verdict, output)
    if kind == "tools" and error is None:
        is_broken = any(not call.is_json for call in verdict.tool_calls)
        verdict.ok = not (output is None or (isinstance(output, list) and not output) or is_broken)
        if verdict.ok and "JsonOutputToolsParser" in lineage(parser) and not schema_of(parser):
            verdict.parser = "json"  # like `JsonOutputParser`, it validates nothing
    return verdict


def _implied_schema(response: Response, verdict: Verdict, output: Any) -> Any:
    if request := response.request:
        if schema := request.schema():
            return schema
        if verdict.parser == "tools":
            schemas = request.tool_schemas()
            name = verdict.tool_calls[0].name if verdict.tool_calls else next(iter(schemas), "")
            return schemas.get(name)
    if isinstance(verdict.error, BaseException):
        return schema_behind(verdict.error)
    return model_class_of(output)


def _judged_tool_calls(
    response: Response, parser: Any, error: BaseException | None
) -> tuple[ToolCall, ...]:
    calls = response.reply.tool_calls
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
