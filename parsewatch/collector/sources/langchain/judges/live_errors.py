"""Runs that start inside an `except` block, as the repair chains of fixing parsers do."""

from parsewatch.collector.sources.langchain.judges.blame import concerns
from parsewatch.collector.sources.langchain.judges.parser_runs import claim, parser_judgement
from parsewatch.collector.sources.langchain.judges.steps import rejection
from parsewatch.collector.sources.langchain.open_calls import OpenCalls
from parsewatch.collector.sources.langchain.runs import Handling, ModelRun, ParserRun, Run
from parsewatch.libraries.exceptions import parse_error_in, parser_behind, schema_behind
from parsewatch.libraries.introspection import field


def on_start(open_calls: OpenCalls, run: Run, error: BaseException) -> None:
    cause = parse_error_in(error)
    if cause is None or any(
        outer.handling and outer.handling.error is error for outer in run.path()
    ):
        return
    parser = parser_behind(error)
    completion = run.inputs.get("completion") if isinstance(run.inputs, dict) else None
    if field(parser, "retry_chain") is not None and isinstance(completion, str):
        _start_repair(open_calls, run, parser, completion, error)
    elif type(run) in (Run, ModelRun):
        rejected = open_calls.rejected_with(error, run)
        nearest = run.nearest_attempt()
        is_unjudged = nearest is not None and not nearest.judgement and not nearest.is_closed
        if not rejected and nearest and is_unjudged and concerns(cause, nearest.response.text):
            open_calls.judge(nearest, rejection(nearest, cause, schema_behind(cause)))
            rejected = nearest
        if rejected and rejected.place.tree is run.tree:
            run.handling = Handling(error, rejected)


def _start_repair(
    open_calls: OpenCalls, run: Run, parser: object, completion: str, error: BaseException
) -> None:
    run.handling = handling = Handling(error, None, parser)
    host = run.parent
    if isinstance(host, ParserRun):
        attempt = host.latest or host.attempt
    else:
        attempt = claim(open_calls, run, completion, completion)
    if attempt and (judgement := parser_judgement(attempt, parser, None, error)):
        if completion != attempt.response.text and not attempt.previous:
            judgement.text = completion
        handling.attempt = attempt
        open_calls.judge(attempt, judgement)


def on_repair_end(open_calls: OpenCalls, run: Run, parser: object) -> None:
    """The repairing parser reads the new answer next, with no event of its own."""
    attempt = run.latest
    if attempt is None or attempt.judgement:
        return
    if judgement := parser_judgement(attempt, parser, True, None):
        judgement.ok = None
        open_calls.judge(attempt, judgement)
