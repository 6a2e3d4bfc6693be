"""The predictor's stored versions, and the samples of calls that it learns from."""

import time
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import BigInteger, bindparam, cast, func, insert, select, update

from parsewatch.records import Call
from parsewatch.warehouse import dialects, tables
from parsewatch.warehouse.calls import CallReader
from parsewatch.warehouse.connection import Warehouse
from parsewatch.warehouse.days import MICROSECONDS_A_DAY, day_number, microseconds

MODELS_KEPT = 5
_PAGE = 500
_p, _c, _s = tables.predictors.c, tables.calls.c, tables.slices.c


def add(warehouse: Warehouse, metrics: str, model: bytes) -> int:
    """Store the next version. Old ones keep their metrics, and give up their models."""
    with warehouse.writing() as connection:
        dialects.lock(connection)
        version = (connection.scalar(select(func.max(_p.version))) or 0) + 1
        row = {"time": microseconds(time.time()), "metrics": metrics, "model": model}
        connection.execute(insert(tables.predictors).values(version=version, **row))
        old = (_p.version <= version - MODELS_KEPT, func.length(_p.model) > 0)
        connection.execute(update(tables.predictors).where(*old).values(model=b""))
    return version


def latest_metrics(warehouse: Warehouse, limit: int) -> list[tuple[int, float, str]]:
    """Version, time and metrics, newest first."""
    query = select(_p.version, _p.time, _p.metrics).order_by(_p.version.desc()).limit(limit)
    with warehouse.reading() as connection:
        return [(row.version, row.time / 1e6, row.metrics) for row in connection.execute(query)]


def with_models(warehouse: Warehouse) -> list[tuple[int, int]]:
    """The versions that still have a model, newest first. The time tells a remade one apart."""
    query = select(_p.version, _p.time).order_by(_p.version.desc()).limit(MODELS_KEPT)
    with warehouse.reading() as connection:
        return [(row.version, row.time) for row in connection.execute(query)]


def model(warehouse: Warehouse, version: int, largest_bytes: int) -> bytes:
    """A version's model, or no bytes where it is gone or too large."""
    query = select(_p.model).where(_p.version == version, func.length(_p.model) <= largest_bytes)
    with warehouse.reading() as connection:
        return connection.scalar(query) or b""


class Day(NamedTuple):
    day: int
    responses: int
    with_finding: int


class Traffic(NamedTuple):
    """The days on which a model responded in a chain, oldest first."""

    chain: str
    model: str
    days: list[Day]

    @property
    def responses(self) -> int:
        return sum(each.responses for each in self.days)

    @property
    def with_finding(self) -> int:
        return sum(each.with_finding for each in self.days)


def traffic(warehouse: Warehouse) -> list[Traffic]:
    days = defaultdict(list)
    measures = ["responded", "rejected", "silent"]
    for row in warehouse.totals("calls", by=["chain", "model", "day"], measures=measures):
        if row["responded"]:
            day = Day(day_number(row["day"]), row["responded"], row["rejected"] + row["silent"])
            days[row["chain"], row["model"]].append(day)
    return [Traffic(*pair, days[pair]) for pair in sorted(days)]


class Drawn(NamedTuple):
    weight: float
    """The weight of all the calls together."""
    newest_first: Iterator[tuple[Call, float]]


_OF_PAIR = (
    _c.slice_id.in_(
        select(_s.id).where(_s.chain == bindparam("chain"), _s.model == bindparam("model"))
    ),
    _c.time >= bindparam("start"),
)
_LATEST = (
    select(_c.key).where(*_OF_PAIR).order_by(_c.time.desc(), _c.key.desc()).limit(bindparam("most"))
)

# Lays the calls end to end, each as long as its weight, and takes the one under every step.
# Clean calls and the others are stepped through apart, so neither crowds out the other.
_clean = _c.signature_id.is_(None)
_total = cast(func.sum(_c.sample_weight).over(partition_by=_clean), BigInteger)
_end = func.sum(_c.sample_weight).over(partition_by=_clean, order_by=(_c.time, _c.key))
_laid = (
    select(
        _c.key,
        _c.time,
        _c.sample_weight.label("weight"),
        cast(_end, BigInteger).label("end"),
        ((_total - 1) // bindparam("most", type_=BigInteger) + 1).label("step"),
    )
    .where(*_OF_PAIR, _c.detail.is_not(None), _c.sample_weight > 0)
    .subquery()
    .c
)
_WITH_TEXT = (
    select(_laid.key, _laid.weight, _laid.step)
    .where(_laid.end // _laid.step > (_laid.end - _laid.weight) // _laid.step)
    .order_by(_laid.time.desc(), _laid.key.desc())
)


class SampleReader:
    """Chooses by key, then reads a page at a time, so that few texts are in memory at once."""

    def __init__(self, warehouse: Warehouse) -> None:
        self._warehouse = warehouse
        self._reader = CallReader()

    def latest_calls(self, pair: Traffic, most: int) -> Drawn:
        """The latest calls, with or without their text, so that each stands for itself."""
        missing = most
        for first in reversed(pair.days):
            if (missing := missing - first.responses) <= 0:
                break
        with self._warehouse.reading() as connection:
            keys = connection.scalars(_LATEST, _arguments(pair, first.day, most)).all()
        return self._drawn(dict.fromkeys(keys, 1))

    def calls_with_text(self, pair: Traffic, most: int, days: int) -> Drawn:
        """Up to `most` clean calls and as many others, weighted to stand for all in those days."""
        arguments = _arguments(pair, pair.days[-days:][0].day, most)
        with self._warehouse.reading() as connection:
            chosen = connection.execute(_WITH_TEXT, arguments).all()
        return self._drawn({key: max(weight, step) for key, weight, step in chosen})

    def _drawn(self, weights: dict[bytes, int]) -> Drawn:
        return Drawn(sum(weights.values()), self._read(weights))

    def _read(self, weights: dict[bytes, int]) -> Iterator[tuple[Call, float]]:
        keys = list(weights)
        for start in range(0, len(keys), _PAGE):
            calls = self._reader.by_key(self._warehouse, keys[start : start + _PAGE])
            yield from ((call, weights[key]) for key, call in calls.items())


def _arguments(pair: Traffic, first_day: int, most: int) -> dict[str, str | int]:
    start = first_day * MICROSECONDS_A_DAY
    return {"chain": pair.chain, "model": pair.model, "start": start, "most": most}
