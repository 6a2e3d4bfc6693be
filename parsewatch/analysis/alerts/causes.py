"""What lies behind a chain's failing calls: their types, and a change just before."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cached_property
from itertools import takewhile
from statistics import mode

from parsewatch.analysis.alerts.surges import LEAST_FAILURES
from parsewatch.analysis.formatting import category_of, quoted, share
from parsewatch.analysis.grouping.titles import TypeKey, by_type, description
from parsewatch.analysis.periods import DAY
from parsewatch.diagnosis.taxonomy import Category
from parsewatch.warehouse import Warehouse
from parsewatch.warehouse.calls import CallReader
from parsewatch.warehouse.days import as_datetime
from parsewatch.warehouse.failure_types import Signature, read_signatures
from parsewatch.warehouse.limits import OTHER
from parsewatch.warehouse.pulses import Beat, Pulse

_MOST_NAMED = 3
_LEAST_SHARE = 0.1
_PROVIDER_ERRORS_READ = 50
_CALLS_BEFORE_A_CHANGE = 10
_PARTS = {"prompt_version": "prompt", "model": "model", "schema_digest": "schema"}


class Causes:
    def __init__(self, warehouse: Warehouse) -> None:
        self._warehouse = warehouse

    @cached_property
    def _types(self) -> dict[TypeKey, list[Signature]]:
        return by_type(read_signatures(self._warehouse))

    def of(self, failures: Sequence[Beat]) -> tuple[tuple[str, ...], int | None]:
        """The largest types among them, each with its share, and the id of the first."""
        counts = Counter(call.signature_id for call in failures if call.signature_id is not None)
        titles = self._provider_errors([call for call in failures if call.is_unreached])
        ids: defaultdict[str, Counter[int | None]] = defaultdict(Counter)
        for members in self._types.values():
            if count := sum(counts[each.id] for each in members):
                titles[title := description(members, counts).title] += count
                ids[title][members[0].type] = count
        ranked = [
            (title, count / len(failures)) for title, count in titles.most_common(_MOST_NAMED)
        ]
        named = ranked[:1] + [each for each in ranked[1:] if each[1] >= _LEAST_SHARE]
        main = (type_id for title, _ in named[:1] for type_id, _ in ids[title].most_common())
        return tuple(f"{title}: {share(part)}" for title, part in named), next(main, None)

    def _provider_errors(self, calls: Sequence[Beat]) -> Counter[str]:
        if not calls:
            return Counter()
        sample = calls[:: -(-len(calls) // _PROVIDER_ERRORS_READ)]
        labels = Counter(error.label for error in provider_errors(self._warehouse, sample))
        return Counter({label: n * len(calls) // len(sample) for label, n in labels.items()})


def provider_errors(warehouse: Warehouse, unreached: Sequence[Beat]) -> list[Category]:
    """The last that each call met."""
    calls = CallReader().by_key(warehouse, [call.key for call in unreached]).values()
    return [category_of(each.category) for call in calls for each in call.attempts[-1].findings[:1]]


def changes_before(
    pulse: Pulse, before: Sequence[Beat], opening: Sequence[Beat], fails: Callable[[Beat], bool]
) -> dict[str, datetime]:
    """The prompt, model or schema of a surge's first failures, if it came in within a day."""
    first_failures = [call for call in opening if fails(call)][:LEAST_FAILURES] or opening
    calls, changes = [*before, *opening], {}
    for part, word in _PARTS.items():
        names = {identity: getattr(setup, part) for identity, setup in pulse.setups.items()}
        new = mode(names[call.slice_id] for call in first_failures)
        earlier = [*takewhile(new.__ne__, (names[call.slice_id] for call in calls))]
        came = as_datetime(calls[len(earlier)].time)
        if len(earlier) < _CALLS_BEFORE_A_CHANGE or as_datetime(opening[0].time) - came > DAY:
            continue
        old = mode(earlier[-_CALLS_BEFORE_A_CHANGE:])
        if not {old, new} & {"", OTHER}:
            moved = "changed" if word == "schema" else f"went from {quoted(old)} to {quoted(new)}"
            changes[f"the {word} {moved}"] = came
    return changes
