"""Where and when each failure type's calls were made, read only for the types that are shown."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import date
from functools import cache, cached_property, partial
from typing import Any

from parsewatch.analysis.grouping import origins
from parsewatch.analysis.grouping.titles import TypeKey, narrowed
from parsewatch.analysis.periods import Period, Step
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.failure_types import Slice, read_slices

_MOST_TYPES_READ_SINGLY = 20

_Counts = defaultdict[TypeKey, Counter[Any]]


class Breakdown:
    """Of a scope's types. `keys` has the type of each signature."""

    def __init__(
        self, warehouse: Warehouse, scope: Scope, period: Period, keys: Mapping[int, TypeKey]
    ) -> None:
        self._warehouse, self._scope, self._keys = warehouse, scope, keys
        self._period = period
        self._together: tuple[int, ...] = ()
        self._by_slice = self._on_demand(self._read_by_slice)
        self._by_step = self._on_demand(partial(calls_by, warehouse, step=period.step))
        self._mentions = cache(partial(origins.week_of_mentions, warehouse))

    def read_together(self, type_ids: Iterable[int]) -> None:
        """What is asked of one of these is read for all of them."""
        self._together = tuple(type_ids)

    def by_name(self, key: TypeKey, name: str) -> dict[Any, int]:
        """A type's calls by one of `Slice`'s names, most first."""
        totals: Counter[Any] = Counter()
        for identity, calls in self._by_slice(key).items():
            totals[getattr(self._slices[identity], name)] += calls
        return dict(totals.most_common())

    def rates(self, key: TypeKey) -> tuple[float, ...]:
        calls = self._untyped_by_step(key) if isinstance(key, str) else self._by_step(key)
        return tuple(calls[at] / (self.responded[at] or 1) for at in self._points)

    def origin(self, type_id: int, chain: str, first_seen: date) -> str:
        slices, counts = self._slices_by_chain[chain], self._by_slice(type_id)
        return origins.origin(self._mentions, type_id, slices, counts, first_seen)

    @cached_property
    def responded(self) -> Counter[date]:
        step = self._period.step
        rows = self._warehouse.totals("calls", self._scope, [step], ["responded"])
        return Counter({row[step]: row["responded"] for row in rows})

    @cached_property
    def chain_failures(self) -> Counter[str]:
        rows = self._warehouse.totals("calls", self._scope, ["chain"], ["rejected", "silent"])
        return Counter({row["chain"]: row["rejected"] + row["silent"] for row in rows})

    @cached_property
    def _points(self) -> list[date]:
        return self._period.points(self._period.step)

    @cached_property
    def _slices(self) -> dict[int, Slice]:
        history = Scope(end=self._period.end, app=self._scope.app, chain=self._scope.chain)
        return {each.id: each for each in read_slices(self._warehouse, history)}

    @cached_property
    def _slices_by_chain(self) -> dict[str, list[Slice]]:
        found = defaultdict(list)
        for each in self._slices.values():
            found[each.chain].append(each)
        return found

    def _untyped_by_step(self, category: str) -> Counter[date]:
        """By signature, since they may have been given types since the ranking."""
        step, calls = self._period.step, Counter[date]()
        scope = narrowed(self._scope, category)
        for row in self._warehouse.totals("findings", scope, [step, "signature"], ["calls"]):
            if self._keys.get(row["signature"]) == category:
                calls[row[step]] += row["calls"]
        return calls

    def _read_by_slice(self, scope: Scope) -> _Counts:
        found: _Counts = defaultdict(Counter)
        for row in self._warehouse.totals("findings", scope, ["signature", "slice"], ["calls"]):
            # What has come since the types were ranked may have a new signature or slice.
            if row["calls"] and row["signature"] in self._keys and row["slice"] in self._slices:
                found[self._keys[row["signature"]]][row["slice"]] += row["calls"]
        return found

    def _on_demand(self, read: Callable[[Scope], _Counts]) -> Callable[[TypeKey], Counter[Any]]:
        """In a long range a page's few types are read by themselves. Past those, all are read."""
        found: dict[TypeKey, Counter[Any]] = {}
        singly = _MOST_TYPES_READ_SINGLY if self._period.step == "week" else 0
        of_all = cache(partial(read, self._scope))

        def of(key: TypeKey) -> Counter[Any]:
            if key in found:
                return found[key]
            if len(found) >= singly:
                found[key] = of_all()[key]
            elif key in self._together:
                counts = read(replace(self._scope, types=self._together))
                found.update({each: counts[each] for each in self._together} | found)
            else:
                found[key] = read(narrowed(self._scope, key))[key]
            return found[key]

        return of


def calls_by(warehouse: Warehouse, scope: Scope, step: Step) -> _Counts:
    """Each type's calls at the points that have any."""
    found: _Counts = defaultdict(Counter)
    for row in warehouse.totals("findings", scope, [step, "type", "category"], ["calls"]):
        if row["calls"]:
            found[row["type"] or row["category"]][row[step]] = row["calls"]
    return found
