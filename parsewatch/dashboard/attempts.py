"""A call's attempts as markup, for the examples and the list of calls."""

from datetime import UTC, datetime

from markupsafe import Markup

from parsewatch.analysis import formatting as fmt
from parsewatch.analysis.examples import excerpt
from parsewatch.dashboard import markup
from parsewatch.dashboard.clock import zone
from parsewatch.dashboard.markup import dim, tag
from parsewatch.plurals import counted
from parsewatch.records import Attempt, Call, Finding


def moment(call: Call) -> str:
    return fmt.moment(datetime.fromtimestamp(call.time, UTC), zone())


def cause(finding: Finding) -> Markup:
    return markup.category(finding.category) + (
        " in " + tag("code", finding.field) if finding.field else ""
    )


def judgement(attempt: Attempt) -> Markup:
    word = "repaired" if attempt.repaired else "rejected"
    if attempt.ok:
        word = "silent" if attempt.findings else "accepted"
    tokens = (attempt.input_tokens or 0) + (attempt.output_tokens or 0)
    details = (
        attempt.model,
        attempt.mechanism and f"by {attempt.mechanism}",
        attempt.latency_ms is not None and fmt.duration(attempt.latency_ms),
        tokens and counted(tokens, "token"),
        attempt.cached and "from the cache",
    )
    badge = markup.badge("failed" if attempt.is_provider_error else word)
    return tag("p", badge, " ", dim(" · ".join(str(each) for each in details if each)))


def output(attempt: Attempt, context: int) -> Markup:
    if attempt.output is None:
        return markup.facts("The text was not kept.")
    if not attempt.output:
        return markup.facts("No text came back.")
    before, marked, after = excerpt(attempt, context)
    has_place = bool(attempt.findings) and attempt.findings[0].start is not None
    return markup.text_block(before, marked if has_place else None, after)


def in_order(call: Call) -> Markup:
    blocks = [
        tag(
            "div",
            judgement(attempt),
            output(attempt, context=1_500),
            markup.facts(*map(cause, attempt.findings)),
            markup.facts(attempt.error),
        )
        for attempt in call.attempts
    ]
    names = markup.facts(
        f"App {call.app}",
        call.prompt_version and f"prompt {call.prompt_version}",
        call.input_hash and "input hash " + tag("code", call.input_hash),
    )
    return tag("div", *blocks, names, kind="attempts")
