"""Calls and their truth, in one form."""

from tests.scenarios.checking import KINDS
from tests.traces.recordings import TRUTH, parsed


def _cause(attempt):
    if not attempt.findings:
        return None, None
    category, field = attempt.findings[0].category, attempt.findings[0].field
    return KINDS.get(category) or KINDS[category.partition(".")[0]], field


_OF_ATTEMPT = {
    "calls": (lambda a: a.ok, lambda a: a["ok"]),
    "causes": (_cause, lambda a: (a["kind"], a["field"])),
    "outputs": (lambda a: parsed(a.output), lambda a: parsed(a["output"])),
    "tokens": (
        lambda a: (a.input_tokens, a.output_tokens),
        lambda a: (a["input_tokens"], a["output_tokens"]),
    ),
}


def assert_true(calls, *names):
    """All that the named recordings can show is in these calls, in any order."""
    for aspect, (of_ours, of_truth) in _OF_ATTEMPT.items():
        if all(aspect in TRUTH[name]["shown"] for name in names):
            true = [call for name in names for call in TRUTH[name]["calls"]]
            ours = [(call.outcome, [*map(of_ours, call.attempts)]) for call in calls]
            theirs = [(call["outcome"], [*map(of_truth, call["attempts"])]) for call in true]
            assert sorted(ours, key=str) == sorted(theirs, key=str), aspect
