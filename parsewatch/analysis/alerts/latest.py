"""Holds a chain's latest calls against the days before them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property
from itertools import groupby, takewhile
from operator import attrgetter
from typing import Literal

from parsewatch.analysis.alerts.causes import provider_errors
from parsewatch.analysis.alerts.surges import (
    CALLS_JUDGED,
    LEAST_FAILURES,
    OUTAGE,
    SPIKE,
    UNREACHED_IN_A_ROW,
    Gauge,
    Surge,
    is_total,
    is_usual,
    onset,
    surges,
    usual_rate,
    without_repeats,
)
from parsewatch.analysis.periods import DAY, WEEK
from parsewatch.analysis.rates import Rate
from parsewatch.warehouse.days import MICROSECONDS_A_DAY, as_date, as_datetime
from parsewatch.warehouse.pulses import PAST, Beat, Pulse

_CALLS_A_PROBE = 100
_CALLS_OF_A_NEW_NORMAL = 100


@dataclass(frozen=True)
class Jump:
    """A surge that goes on."""

    calls: Sequence[Beat]
    """Those of it that were judged."""
    usual: Rate
    may_be_older: bool


class LatestCalls:
    def __init__(self, pulse: Pulse, now: datetime) -> None:
        self.pulse, self._now = pulse, now
        self._days: list[date] = []
        needed = CALLS_JUDGED
        for day, counts in reversed(pulse.days.items()):
            if needed > 0:
                self._days.append(day)
                needed -= counts.calls

    def judge(self, gauge: Gauge) -> Jump | Rate | Literal["too few", "unsure"]:
        """A rate is that of calls which speak against a surge."""
        whole = sum((gauge.of_day(self.pulse.days[day]) for day in self._days), Rate())
        if whole.count < LEAST_FAILURES:
            return whole if whole.total >= LEAST_FAILURES else "too few"
        if not self._calls:
            return "too few"
        calls, past, found = self._surges(gauge)
        if gauge is OUTAGE and _goes_on(found):
            calls = self._without_spikes(calls, found[-1])
            if not _goes_on(found := surges(gauge, calls, past)):
                return "unsure"
        if _goes_on(found):
            return self._jump(calls, found[-1])
        if len(calls) < LEAST_FAILURES:
            return "too few"
        rate = gauge.rate(calls[found[-1].end :] if found else calls)
        return rate if found or is_usual(gauge, rate, past) else "unsure"

    def opening(self, gauge: Gauge, jump: Jump) -> Sequence[Beat]:
        """A jump's first calls. Where those came before the judged ones, probes close in."""
        opening = jump.calls[:_CALLS_A_PROBE]
        if not jump.may_be_older:
            return opening
        usual = min(max(jump.usual.value or 0, 0.001), 0.5)
        halfway = (usual + (gauge.rate(jump.calls).value or 0)) / 2
        first = self.pulse.kept_since() or self._now - PAST

        def had_begun(moment: datetime) -> bool:
            probe = self.pulse.latest(_CALLS_A_PROBE, first, moment) if moment > first else []
            return (gauge.rate(probe).value or 0) > halfway

        late = as_datetime(opening[-1].time + 1)
        near = max(late - as_datetime(opening[0].time), timedelta(seconds=1))
        step = 4 * near
        while had_begun(late - step):
            late, step = late - step, 4 * step
        while (step := step / 2) > near:
            if had_begun(late - step):
                late -= step
        around = list(filter(gauge.covers, self.pulse.latest(CALLS_JUDGED, first, late)))
        return around[onset(list(map(gauge.fails, around)), usual) :] or opening

    def before(self, call: Beat) -> list[Beat]:
        return self.pulse.latest(CALLS_JUDGED, self._now - PAST, as_datetime(call.time))

    @cached_property
    def _calls(self) -> list[Beat]:
        """Without pruned days: all that is left of those are failures, kept as examples."""
        calls = self.pulse.latest(CALLS_JUDGED, midnight(self._days[-1]), self._now + DAY)
        kept: list[Beat] = []
        for day, group in groupby(calls, _day_of):
            of_day, counts = list(group), self.pulse.days.get(day)
            is_cut = len(calls) == CALLS_JUDGED and of_day[0] is calls[0]
            is_pruned = counts and not is_cut and 2 * len(of_day) < counts.calls
            kept = [] if is_pruned else kept + of_day
        return self._with_a_stall(kept)

    def _with_a_stall(self, calls: list[Beat]) -> list[Beat]:
        """A worker may try one input until the provider is back. Each of those tries counts."""
        stall = list(takewhile(attrgetter("is_unreached"), reversed(calls)))[::-1]
        if len(stall) < UNREACHED_IN_A_ROW:
            return calls
        errors = provider_errors(self.pulse.warehouse, stall[-UNREACHED_IN_A_ROW:])
        has_ever_worked = any(day.responded for day in self.pulse.days.values())
        if has_ever_worked and any(error.retry != "yes" for error in errors):
            return calls  # the input may be at fault
        return calls[: -len(stall)] + [call._replace(input_hash=None) for call in stall]

    def _surges(self, gauge: Gauge) -> tuple[list[Beat], Rate, list[Surge]]:
        """The calls that count, what they are held against, and the surges among them."""
        past, calls = self._past(gauge), without_repeats(gauge, self._calls)
        found = surges(gauge, calls, past)
        if not _goes_on(found) and (earlier := self._before_repeats(gauge, calls, past)):
            calls = without_repeats(gauge, self._calls, earlier)
            found = surges(gauge, calls, past)
        while _goes_on(found) and self._is_the_new_normal(gauge, calls[found[-1].start :]):
            middle = (found[-1].start + len(calls)) // 2
            past, calls = gauge.rate(calls[found[-1].start : middle]), calls[middle:]
            found = surges(gauge, calls, past)
        return calls, past, found

    def _without_spikes(self, calls: list[Beat], outage: Surge) -> list[Beat]:
        """A spike tells of the answers that it costs, unless it has since come to cost them all."""
        judged, _, spikes = self._surges(SPIKE)
        told = {call for spike in spikes for call in judged[spike.start : spike.end]}
        sooner = sum(call.has_finding and call < calls[outage.start] for call in told)
        if sooner >= LEAST_FAILURES and is_total(calls[outage.start :]):
            return calls
        return [call.passed() if call in told else call for call in calls]

    def _past(self, gauge: Gauge) -> Rate:
        first = _day_of(self._calls[0])
        days = [gauge.of_day(counts) for day, counts in self.pulse.days.items() if day < first]
        if counts := self.pulse.days.get(first):
            whole = gauge.of_day(counts)
            judged = gauge.rate(list(takewhile(lambda call: _day_of(call) == first, self._calls)))
            rest = max(whole.total - judged.total, 0)
            days.append(Rate(min(max(whole.count - judged.count, 0), rest), rest))
        return usual_rate(days)

    def _jump(self, calls: Sequence[Beat], surge: Surge) -> Jump:
        may_be_older = len(self._calls) == CALLS_JUDGED and surge.start < _CALLS_A_PROBE
        return Jump(calls[surge.start :], surge.usual, may_be_older)

    def _before_repeats(self, gauge: Gauge, counted: Sequence[Beat], past: Rate) -> list[Beat]:
        """Inputs that fail again and again may be regular ones, which passed until it broke."""
        every = list(filter(gauge.covers, self._calls)) if len(counted) < len(self._calls) else []
        found = surges(gauge, every, past) if len(counted) < len(every) else []
        if not _goes_on(found):
            return []
        return self.before(min(self.opening(gauge, self._jump(every, found[-1]))[0], every[0]))

    def _is_the_new_normal(self, gauge: Gauge, calls: Sequence[Beat]) -> bool:
        """As `usual_rate` has it for a busy chain, whose judged calls are all recent."""
        return (
            len(calls) >= _CALLS_OF_A_NEW_NORMAL
            and self._now - as_datetime(calls[0].time) > WEEK
            and (gauge.rate(calls).value or 0) < gauge.highest_usual_rate
        )


def midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def _goes_on(found: Sequence[Surge]) -> bool:
    return bool(found) and found[-1].end is None


def _day_of(call: Beat) -> date:
    return as_date(call.time // MICROSECONDS_A_DAY)
