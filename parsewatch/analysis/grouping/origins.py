"""The prompt version or model with which a failure type began."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Any

from parsewatch.analysis.formatting import quoted
from parsewatch.analysis.periods import DAY, WEEK
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.failure_types import Slice
from parsewatch.warehouse.limits import OTHER

_WORDS = {"prompt_version": "prompt", "model": "model"}
_SOON_AFTER = 2 * DAY
_LEAST_MISSED_CALLS = 3


Mentions = Callable[[str, date], Sequence[Mapping[str, Any]]]


def week_of_mentions(warehouse: Warehouse, chain: str, last_day: date) -> list[dict[str, Any]]:
    """The types that each prompt version and model of a chain had in the week up to a day."""
    days = Scope(start=last_day - WEEK, end=last_day, chain=chain)
    rows = warehouse.totals("findings", days, ["type", *_WORDS], ["mentions"])
    return [row for row in rows if row["mentions"]]


def origin(
    mentions: Mentions, type_id: int, chain: Sequence[Slice], counts: Counter[int], first_seen: date
) -> str:
    """Empty unless older ones ran enough to show the type. `counts` has its calls by slice."""
    first = next(each for each in chain if counts[each.id])
    count, responded = sum(counts[each.id] for each in chain), _responded(chain)

    def would_show(spared: Sequence[Slice], among: int) -> bool:
        return count * _responded(spared) >= _LEAST_MISSED_CALLS * max(among, 1)

    def had_it(name: str, older: set[str]) -> bool:
        """The scope may hide that, and so may another finding in the same responses."""
        rows = mentions(first.chain, first_seen)
        return any(row["type"] == type_id and row[name] in older for row in rows)

    suspects: dict[str, list[Slice]] = {}
    for name in _WORDS:
        if (value := getattr(first, name)) in ("", OTHER):
            continue
        start = next(each.first_seen for each in chain if getattr(each, name) == value)
        older = {getattr(each, name) for each in chain if each.first_seen < start}
        spared = [each for each in chain if getattr(each, name) in older]
        is_soon = start.date() <= first_seen <= start.date() + _SOON_AFTER
        is_shown = would_show(spared, responded - _responded(spared))
        if is_soon and is_shown and not had_it(name, older):
            suspects[name] = spared
    # A new prompt that ran well on the old model is cleared, and so is the reverse.
    harmed = _responded([each for each in chain if counts[each.id]])
    cleared = {
        name
        for name in suspects
        for spared in suspects.values()
        if would_show([s for s in spared if getattr(s, name) == getattr(first, name)], harmed)
    }
    blamed = [name for name in suspects if name not in cleared] or suspects
    return " and ".join(f"{_WORDS[name]} {quoted(getattr(first, name))}" for name in blamed)


def _responded(slices: Sequence[Slice]) -> int:
    return sum(each.responded for each in slices)
