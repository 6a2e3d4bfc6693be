"""Errors of the model's own run."""

from typing import Any

from parsewatch.collector.sources.langchain.requests import Request
from parsewatch.collector.sources.langchain.runs import Response, Verdict
from parsewatch.libraries.exceptions import is_rejection_by_sdk, schema_behind
from parsewatch.libraries.langchain_messages import read_failure
from parsewatch.libraries.langchain_parsers import PLAIN_TEXT, awaiting_parser, schema_of


def failure_verdict(
    response: Response, request: Request, error: BaseException, result: Any
) -> Verdict:
    if request.wants_json() and is_rejection_by_sdk(error):
        response.reply = read_failure(error, result)
        schema = request.schema() or schema_behind(error)
        return Verdict(False, "json_schema", schema, error, response.reply.tool_calls[:1])
    parser = awaiting_parser(response.run)
    schema = schema_of(parser) or request.schema()
    # Plain chat so far: it becomes an attempt only if a structured answer follows as its retry.
    is_structured = parser or request.wants_json() or request.demands_tool_call()
    return Verdict(False, "provider" if is_structured else PLAIN_TEXT, schema, error)
