"""Runs stored outputs through a changed parser or schema."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from parsewatch.diagnosis import describe_error
from parsewatch.diagnosis.taxonomy import CATEGORIES
from parsewatch.fixes.parsers import Parse, parse_function
from parsewatch.records import Attempt
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.calls import each_call

MOST_LISTED = 100


@dataclass
class ReplayedType:
    id: int | None
    title: str
    category: str
    rejected: int = 0
    now_parse: int = 0
    silent: int = 0
    now_caught: int = 0
    """Silent failures that the new parser rejects, which is no regression."""


@dataclass(frozen=True)
class Regression:
    call: str
    output: str
    error: str


@dataclass
class Replay:
    failure_types: list[ReplayedType] = field(default_factory=list)
    good: int = 0
    now_fail: int = 0
    regressions: list[Regression] = field(default_factory=list)
    """The newest of `now_fail`."""
    masked_or_cut: int = 0
    """In no other count: the parser never saw these texts as they are stored."""
    masked_or_cut_that_parse: int = 0


def replay(
    warehouse: Warehouse, scope: Scope, parser: Any, titles: Mapping[int, str] | None = None
) -> Replay:
    """`titles` name the failure types by id. Without one, a type goes by its category's label."""
    parse = parse_function(parser)
    result = Replay()
    by_type: defaultdict[tuple[int | None, str], ReplayedType] = defaultdict(
        lambda: ReplayedType(None, "", "")
    )
    for call in each_call(warehouse, scope, with_text=True, newest_first=True):
        for attempt in call.attempts:
            if attempt.output is None or attempt.is_provider_error:
                continue
            error = _error(parse, attempt)
            if attempt.masked or attempt.cut:
                result.masked_or_cut += 1
                result.masked_or_cut_that_parse += error is None
            elif attempt.findings:
                tally = by_type[attempt.findings[0].type, attempt.findings[0].category]
                tally.silent += attempt.ok
                tally.rejected += not attempt.ok
                tally.now_caught += attempt.ok and error is not None
                tally.now_parse += not attempt.ok and error is None
            else:
                result.good += 1
                result.now_fail += error is not None
                if error is not None and len(result.regressions) < MOST_LISTED:
                    result.regressions.append(Regression(call.id, attempt.output, error))
    for (type_id, category), tally in by_type.items():
        tally.id, tally.category = type_id, category
        label = CATEGORIES.get(category, CATEGORIES["other"]).label
        tally.title = (titles or {}).get(type_id or 0, label)
    result.failure_types = sorted(by_type.values(), key=lambda each: -each.rejected - each.silent)
    return result


def _error(parse: Parse, attempt: Attempt) -> str | None:
    try:
        return "The parser gave no value." if parse(attempt) is None else None
    except Exception as error:
        return describe_error(error, attempt.output or "")
