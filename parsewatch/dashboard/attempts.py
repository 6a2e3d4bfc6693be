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
from parsewatch.settings import trace_link

_CONTEXT = 1_500
_TRACE_LINK = Markup(
    ' <a href="{}" target="_blank" rel="noreferrer" aria-label="Open trace {}">Open trace</a>'
)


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
    shown = _text(attempt, context)
    if (whole := _text(attempt, len(attempt.output))) != shown:
        offer = dim(f" Show all {counted(len(attempt.output), 'character')}")
        shown += tag("details", tag("summary", offer), whole)
    return shown + (markup.facts("It was too long to be stored whole.") if attempt.cut else "")


def _text(attempt: Attempt, context: int) -> Markup:
    before, marked, after = excerpt(attempt, context)
    has_place = bool(attempt.findings) and attempt.findings[0].start is not None
    return markup.text_block(before, marked if has_place else None, after)


def identity(call: Call) -> Markup:
    """What leads from a call to its request. Each can be pasted into the search."""
    labels = [_copyable("=".join(label)) for label in (call.labels or {}).items()]
    return markup.facts(
        "Call " + _copyable(call.id),
        call.trace_id and _trace(call.trace_id),
        Markup(" ").join(labels),
    )


def _trace(trace_id: str) -> Markup:
    """The link is beside the id, since a click on a link selects nothing."""
    address = trace_link(trace_id)
    return (
        "trace " + _copyable(trace_id) + (_TRACE_LINK.format(address, trace_id) if address else "")
    )


def _copyable(text: str) -> Markup:
    """One click selects all of it."""
    return tag("code", text, kind="copyable")


def in_order(call: Call) -> Markup:
    blocks = [
        tag(
            "div",
            judgement(attempt),
            output(attempt, _CONTEXT),
            markup.facts(*map(cause, attempt.findings)),
            markup.facts(attempt.error),
        )
        for attempt in call.attempts
    ]
    names = markup.facts(
        f"App {call.app}",
        call.prompt_version and f"prompt {call.prompt_version}",
        call.input_hash and "input hash " + _copyable(call.input_hash),
    )
    return tag("div", tag("div", identity(call), names), *blocks, kind="attempts")
