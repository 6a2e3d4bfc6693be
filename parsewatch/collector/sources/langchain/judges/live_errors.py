"""Runs that start inside an `except` block, as the repair chains of fixing parsers do."""

from parsewatch.collector.sources.langchain.call_stack import field
from parsewatch.collector.sources.langchain.judges.parser_runs import claim, parser_verdict
from parsewatch.collector.sources.langchain.judges.steps import reject
from parsewatch.collector.sources.langchain.open_calls import Ledger
from parsewatch.collector.sources.langchain.runs import Run
from parsewatch.libraries.exceptions import (
    causes,
    concerns,
    parse_error_in,
    parser_behind,
    schema_behind,
)


def on_start(ledger: Ledger, run: Run, error: BaseException) -> None:
    cause = parse_error_in(error)
    if cause is None or any(outer.handling is error for outer in run.path()):
        return
    parser = parser_behind(error)
    completion = run.inputs.get("completion") if isinstance(run.inputs, dict) else None
    if field(parser, "retry_chain") is not None and isinstance(completion, str):
        _start_repair(ledger, run, parser, completion, error)
    elif run.kind in ("chain", "model"):
        rejected = ledger.rejected_with([*causes(error)], run)
        nearest = run.nearest_response()
        is_unjudged = nearest is not None and not nearest.verdict and not nearest.is_closed
        if not rejected and nearest and is_unjudged and concerns(cause, nearest.reply.text):
            reject(ledger, nearest, cause, schema_behind(cause))
            rejected = nearest
        if rejected and rejected.place.tree is run.tree:
            run.repairs, run.handling = rejected, error


def _start_repair(
    ledger: Ledger, run: Run, parser: object, completion: str, error: BaseException
) -> None:
    run.handling, run.repairer = error, parser
    host = run.parent
    if host and host.kind == "parser":
        response = host.latest or host.subject
    else:
        response = claim(ledger, run, completion)
    if response and (verdict := parser_verdict(response, parser, None, error)):
        if completion != response.reply.text and not response.previous:
            verdict.text = completion
        run.repairs = response
        ledger.judge(response, verdict)


def on_repair_end(ledger: Ledger, run: Run) -> None:
    """The repairing parser reads the new answer next, with no event of its own."""
    response = run.latest
    if response is None or response.verdict:
        return
    if verdict := parser_verdict(response, run.repairer, True, None):
        verdict.ok = None
        ledger.judge(response, verdict)
