"""The calls that are compared: all of a last stretch of time, in strata of like with like."""

from collections import Counter
from dataclasses import dataclass
from itertools import chain

import numpy as np

from parsewatch.analysis.contrasts import factors
from parsewatch.analysis.contrasts.factors import Codes, Factor, Flags, coded
from parsewatch.analysis.formatting import quoted
from parsewatch.analysis.measures import measure_table
from parsewatch.analysis.periods import Period
from parsewatch.records import PromptMeasures
from parsewatch.warehouse import Scope, Warehouse, rows
from parsewatch.warehouse.bulk import Columns, latest_columns, read_slice_keys
from parsewatch.warehouse.days import MICROSECONDS_A_DAY, as_datetime
from parsewatch.warehouse.failure_types import read_signatures
from parsewatch.warehouse.health import pruned_calls
from parsewatch.warehouse.limits import OTHER

MOST_CALLS = 30_000
_MOST_REPEATED_INPUTS = 100
_MOST_LABELS = 32
_COLUMNS = ("slice_id", "signature_id", "outcome", "input_hash", "prompt_measures", "labels")


@dataclass(frozen=True)
class Cohort:
    failed: Flags
    strata: Codes
    """A call is compared only with those of its stratum."""
    factors: list[Factor]
    period: Period | None


def read_cohort(warehouse: Warehouse, scope: Scope, failing: Scope) -> Cohort:
    """A call has failed if its first finding is of `failing`'s types and categories."""
    stored = latest_columns(warehouse, scope, _COLUMNS, MOST_CALLS)
    slices = read_slice_keys(warehouse)
    signatures = {
        each.id
        for each in read_signatures(warehouse)
        if failing.has_category(each.category) and each.type in (failing.types or [each.type])
    }
    chains = {identity: (key.app, key.chain) for identity, key in slices.items()}
    kept, strata = _strata(stored, _comparable(warehouse, stored), chains)
    calls = {name: [*map(values.__getitem__, kept)] for name, values in stored.items()}
    failed = np.array([each in signatures for each in calls["signature_id"]], bool)

    def by_name(name: str, word: str) -> Factor | None:
        names = {identity: getattr(key, name) for identity, key in slices.items()}
        values = (None if (own := names[each]) == OTHER else own for each in calls["slice_id"])
        return factors.by_value(f"the {word}", values, failed, lambda v: f"with {word} {quoted(v)}")

    labels = rows.decode_all_labels(calls["labels"])
    keys = Counter(chain.from_iterable(labels)).most_common(_MOST_LABELS)
    measures = measure_table(calls["prompt_measures"]).T
    found = [
        by_name("model", "model"),
        by_name("prompt_version", "prompt"),
        *(factors.by_label(key, [each.get(key) for each in labels], failed) for key, _ in keys),
        *map(factors.by_threshold, PromptMeasures.__struct_fields__, measures),
    ]
    times = calls["time"]
    period = Period.between(as_datetime(times[0]), as_datetime(times[-1] + 1)) if kept else None
    return Cohort(failed, strata, [*filter(None, found)], period)


def _comparable(warehouse: Warehouse, stored: Columns) -> list[int]:
    """Not the calls that got no response, nor the examples that outlived their pruned days."""
    time, signature, failed = stored["time"], stored["signature_id"], rows.OUTCOMES["failed"]
    start = -np.inf
    if pruned_calls(warehouse):
        first_clean = next((at for at, its in zip(time, signature, strict=True) if not its), 0)
        start = first_clean - first_clean % MICROSECONDS_A_DAY
    return [
        place
        for place, outcome in enumerate(stored["outcome"])
        if (signature[place] or outcome != failed) and time[place] >= start
    ]


def _strata(
    stored: Columns, places: list[int], chains: dict[int, tuple[str, str]]
) -> tuple[list[int], Codes]:
    """The calls to keep, and the stratum of each.

    One call of each input, taken at random, is compared with the others of its chain. The input's
    further calls are compared only with each other, so sending it again adds nothing of its own.
    """
    shuffled = np.random.default_rng(0).permutation(np.array(places, int))
    chain_codes, _ = coded(map(chains.__getitem__, stored["slice_id"]))
    hashes, _ = coded(h or key for h, key in zip(stored["input_hash"], stored["key"], strict=True))
    both = (hashes * len(chains) + chain_codes)[shuffled]
    _, firsts, inputs, counts = np.unique(
        both, return_index=True, return_inverse=True, return_counts=True
    )
    repeated = np.argsort(-counts, kind="stable")[:_MOST_REPEATED_INPUTS]
    own_stratum = np.full(len(counts), -1)
    own_stratum[repeated] = len(chains) + np.arange(len(repeated))
    strata = own_stratum[inputs]
    strata[firsts] = chain_codes[shuffled[firsts]]
    order = np.argsort(shuffled)
    order = order[strata[order] >= 0]
    return shuffled[order].tolist(), strata[order]
