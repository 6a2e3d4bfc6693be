"""How many new names a week are told apart. Past a limit, a name is counted as `(other)`.

Every limit starts again on Monday, and none applies to a name that it has let in before. So a
flood costs only new names, and only while it lasts.
"""

from collections import Counter
from collections.abc import Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from parsewatch.warehouse.keys import RetryKindKey, SignatureKey, SliceKey

OTHER = "(other)"
CROWDED_ROWS = 5_000
"""A week is crowded once it has added so many rows to a dimension."""

Names = dict[str, Any]


class Limit(NamedTuple):
    folds: tuple[str, ...]
    new_a_week: int
    within: tuple[str, ...] = ()
    counts: tuple[str, ...] = ()
    """The columns whose combinations are counted, where they are not the ones that it folds."""
    only_when_crowded: bool = False


_CHAIN = ("app", "chain")
_VARIANT = ("prompt_version", "schema", "schema_digest", "parser", "hash_key_id")
SLICE_LIMITS = (
    Limit(("app",), 100),
    Limit(("chain",), 500),
    Limit(("model",), 500),
    Limit(("parser",), 50),
    Limit(("hash_key_id",), 20),
    Limit(("app",), 2_000, counts=_CHAIN),
    Limit(("model",), 3_000, counts=(*_CHAIN, "model")),
    Limit(("hash_key_id",), 5, within=_CHAIN),
    Limit(("prompt_version",), 50, within=_CHAIN),
    Limit(("schema",), 100, within=_CHAIN),
    Limit(("schema_digest",), 100, within=_CHAIN),
    # Names that are each within their limit still multiply.
    Limit(_VARIANT, 500, within=_CHAIN, counts=SliceKey._fields),
    Limit(_VARIANT, 20, within=_CHAIN, counts=SliceKey._fields, only_when_crowded=True),
)

_SCHEMA = ("schema", "untitled")
SIGNATURE_LIMITS = (
    Limit(("schema",), 500),
    Limit(("field",), 100, within=(*_SCHEMA, "category")),
    Limit(("shape",), 50, within=("category",)),
    Limit(("detail",), 100, within=(*_SCHEMA, "category", "field")),
    Limit(("detail",), 400, within=(*_SCHEMA, "category")),
    Limit(("detail",), 20, within=_SCHEMA, counts=SignatureKey._fields, only_when_crowded=True),
    Limit(("field",), 20, within=_SCHEMA, only_when_crowded=True),
)

RETRY_KIND_LIMITS = (
    Limit(("mechanism",), 50),
    Limit(("retry_model",), 500),
    Limit(("temperature",), 30),
    Limit(("provider",), 100),
    Limit(("served_model",), 500),
    Limit(
        ("retry_model", "temperature", "provider", "served_model"),
        2_000,
        counts=RetryKindKey._fields,
    ),
)


class Allowances:
    """The names that some limits have let in so far."""

    def __init__(self, limits: Sequence[Limit]) -> None:
        self._each = [_Allowance(limit) for limit in limits]
        self._rows: Counter[int] = Counter()

    def fold(self, names: Names, week: int) -> Names:
        crowded = self._rows[week] >= CROWDED_ROWS
        for allowance in self._each:
            limit = allowance.limit
            if (crowded or not limit.only_when_crowded) and allowance.refuses(names, week):
                names = names | {column: OTHER for column in limit.folds if names[column]}
        return names

    def note(self, names: Names, week: int) -> None:
        self._rows[week] += 1
        for allowance in self._each:
            allowance.note(names, week)


class _Allowance:
    def __init__(self, limit: Limit) -> None:
        self.limit = limit
        self._group = itemgetter(*limit.within) if limit.within else lambda _: None
        self._name = itemgetter(*dict.fromkeys(limit.within + (limit.counts or limit.folds)))
        self._known: set[Any] = set()
        self._added: Counter[tuple[Any, int]] = Counter()

    def refuses(self, names: Names, week: int) -> bool:
        is_spent = self._added.get((self._group(names), week), 0) >= self.limit.new_a_week
        return is_spent and self._name(names) not in self._known

    def note(self, names: Names, week: int) -> None:
        if (name := self._name(names)) not in self._known:
            self._known.add(name)
            if any(names[column] not in ("", OTHER) for column in self.limit.folds):
                self._added[self._group(names), week] += 1
