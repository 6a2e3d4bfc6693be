"""Runs stored outputs through a changed parser or schema."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from msgspec.structs import replace

from parsewatch.diagnosis import describe_error
from parsewatch.diagnosis.parser_kinds import JSON_PARSERS
from parsewatch.diagnosis.reading.lenient import REJECTED, parse_leniently
from parsewatch.diagnosis.schema.compiled import compile_schema
from parsewatch.diagnosis.schema.error_issues import reported_issues
from parsewatch.diagnosis.taxonomy import CATEGORIES
from parsewatch.fixes.changed_values import Difference, differences, plain
from parsewatch.fixes.masks import has_label, lies_in_mask
from parsewatch.fixes.parsers import Parse, parse_function, schema_in
from parsewatch.fixes.stored import stored_for
from parsewatch.records import Attempt, Call
from parsewatch.warehouse import Scope, Warehouse

MOST_LISTED = 100
_STOCK_PARSERS = set(JSON_PARSERS) - {"custom"}
_OF_CHOICES_AND_BOUNDS = re.compile("literal_error|enum|greater_than|less_than|too_|pattern")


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


@dataclass(frozen=True)
class Change:
    call: str
    field: str
    before: str
    after: str


@dataclass
class Replay:
    failure_types: list[ReplayedType] = field(default_factory=list)
    good: int = 0
    now_fail: int = 0
    regressions: list[Regression] = field(default_factory=list)
    """The newest of `now_fail`."""
    changed: int = 0
    """Good outputs that give another value."""
    changed_fields: dict[str, int] = field(default_factory=dict)
    changes: list[Change] = field(default_factory=list)
    tidied_fields: dict[str, int] = field(default_factory=dict)
    """Texts that are only trimmed, as they may have been before."""
    not_compared: int = 0
    """Good outputs that parse, to something that cannot be set beside their JSON."""
    masked_or_cut: int = 0
    """In no other count: outputs that were cut, or whose error lies in what was masked."""
    masked_or_cut_that_parse: int = 0
    per_call: int = 0
    """In no other count: good outputs that fail only on choices or bounds, and had their own."""
    good_unchecked: int = 0
    """The good outputs among `masked_or_cut` and `per_call`."""
    other_schemas: list[str] = field(default_factory=list)
    """The chain's schemas whose calls were left out."""

    @property
    def has_checked(self) -> bool:
        """Failures say nothing of a regression, so they do only where nothing else is stored."""
        return bool(self.good or (self.failure_types and not self.good_unchecked))


def replay(
    warehouse: Warehouse,
    scope: Scope,
    parser: Any,
    titles: Mapping[int, str] | None = None,
    *,
    against: Any = None,
    may_change: Collection[str] = (),
) -> Replay:
    """`titles` name the failure types by id. Without one, a type goes by its category's label.

    Values are compared with those of the parser `against`, or else with the output's own JSON.
    """
    stored = stored_for(warehouse, scope, schema_in(parser))
    replayer = _Replayer(parser, against, may_change, titles or {}, stored.per_call)
    for call in stored.calls:
        for attempt in call.attempts:
            if attempt.output is not None and not attempt.is_provider_error:
                replayer.run(call, attempt)
    result = replayer.result
    result.failure_types = sorted(replayer.types.values(), key=lambda t: -t.rejected - t.silent)
    result.changed_fields = dict(replayer.changed_fields.most_common())
    result.tidied_fields = dict(replayer.tidied_fields.most_common())
    result.other_schemas = stored.other_schemas
    return result


class _Replayer:
    def __init__(
        self,
        parser: Any,
        against: Any,
        may_change: Collection[str],
        titles: Mapping[int, str],
        per_call: Collection[str | None],
    ) -> None:
        self._parse = cache(lambda kind: parse_function(parser, kind))
        self._parse_before = against and cache(lambda kind: parse_function(against, kind))
        self._may_change, self._titles, self._per_call = may_change, titles, per_call
        self.result = Replay()
        self.types: dict[tuple[int | None, str], ReplayedType] = {}
        self.changed_fields: Counter[str] = Counter()
        self.tidied_fields: Counter[str] = Counter()

    def run(self, call: Call, attempt: Attempt) -> None:
        result, parse = self.result, self._parse(call.parser)
        answer, error = _tried(parse, attempt)
        if attempt.cut or (attempt.masked and _is_decided_by_mask(call, attempt, error, parse)):
            result.masked_or_cut += 1
            result.masked_or_cut_that_parse += error is None
            result.good_unchecked += not attempt.findings
        elif attempt.findings:
            tally = self._tally(attempt.findings[0].type, attempt.findings[0].category)
            tally.silent += attempt.ok
            tally.rejected += not attempt.ok
            tally.now_caught += attempt.ok and error is not None
            tally.now_parse += not attempt.ok and error is None
        elif error is None:
            result.good += 1
            self._compare(call, attempt, plain(answer))
        elif call.schema in self._per_call and _is_of_choices_and_bounds(error):
            result.per_call += 1
            result.good_unchecked += 1
        else:
            result.good += 1
            result.now_fail += 1
            if len(result.regressions) < MOST_LISTED:
                output = attempt.output or ""
                result.regressions.append(
                    Regression(call.id, output, describe_error(error, output))
                )

    def _tally(self, type_id: int | None, category: str) -> ReplayedType:
        title = self._titles.get(type_id or 0, CATEGORIES.get(category, CATEGORIES["other"]).label)
        return self.types.setdefault((type_id, category), ReplayedType(type_id, title, category))

    def _compare(self, call: Call, attempt: Attempt, answer: Any) -> None:
        found = self._differences(call, attempt, answer)
        self.result.not_compared += found is None
        unexpected = [each for each in found or () if each.field not in self._may_change]
        if not self._parse_before:  # No record shows whether the old class tidied them too.
            self.tidied_fields.update({each.field for each in unexpected if each.is_tidying})
            unexpected = [each for each in unexpected if not each.is_tidying]
        if unexpected:
            self.result.changed += 1
            self.changed_fields.update({each.field for each in unexpected})
            name, before, after = unexpected[0]
            if len(self.result.changes) < MOST_LISTED:
                self.result.changes.append(Change(call.id, name, repr(before), repr(after)))

    def _differences(self, call: Call, attempt: Attempt, answer: Any) -> list[Difference] | None:
        node = compile_schema(call.schema)
        if self._parse_before:
            before, error = _tried(self._parse_before(call.parser), attempt)
            return None if error else [*differences(plain(before), answer, node, is_written=False)]
        written = parse_leniently(attempt.output or "")
        if isinstance(written, dict) and isinstance(answer, list) and len(answer) == 1:
            (answer,) = answer  # A parser of tool calls gives a list of them.
        if attempt.tool_name and isinstance(answer, dict) and {"args", "type"} <= answer.keys():
            answer = answer["args"]
        if not isinstance(written, dict | list) or type(written) is not type(answer):
            return None
        found = differences(written, answer, node, is_written=True)
        return [each for each in found if not (attempt.masked and has_label(str(each.before)))]


def _tried(parse: Parse, attempt: Attempt) -> tuple[Any, Exception | None]:
    try:
        answer = parse(attempt)
    except Exception as error:
        return None, error
    return answer, ValueError("The parser gave no value.") if answer is None else None


def _is_of_choices_and_bounds(error: Exception) -> bool:
    issues = reported_issues(error)
    return bool(issues) and all(_OF_CHOICES_AND_BOUNDS.search(each.type) for each in issues)


def _is_decided_by_mask(
    call: Call, attempt: Attempt, error: Exception | None, parse: Parse
) -> bool:
    text = attempt.output or ""
    if any(each.field and has_label(attempt.evidence(each)) for each in attempt.findings):
        return True
    if error is None:
        return False
    if not attempt.findings and call.parser in _STOCK_PARSERS and parse_leniently(text) is REJECTED:
        return True  # It was JSON before it was masked.
    schema = compile_schema(call.schema)
    return lies_in_mask(error, text, schema, lambda other: parse(replace(attempt, output=other)))
