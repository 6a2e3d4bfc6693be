"""What each app's collector saw and could not judge, where, and the line that would fix it."""

from datetime import datetime, timedelta

from parsewatch.collector.health.state import RECENT_DAYS, Coverage, Health
from parsewatch.collector.hints import GAP_PLACE, GAPS
from parsewatch.plurals import counted
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.tallies import Tallied, tallied

CURE = "chain = prompt | llm | PydanticOutputParser(pydantic_object=YourClass)"
_MANY = 10
_CHATS_THAT_EXCUSE_ONE = 4  # a chat may well show some JSON now and then
_PLACES_NAMED = 5
_ONGOING = timedelta(days=1)
_COUNTED_AS = {"chat": "chat", "unjudged": "unjudged", "frame": "unread_frames"}


def check_coverage(state: Health, warehouse: Warehouse, recent: Scope, now: datetime) -> None:
    totals = warehouse.totals("calls", recent, ["app"], ["responded"])
    apps = {row["app"]: Coverage(row["app"], judged=row["responded"]) for row in totals}
    tallies = tallied(warehouse, now - timedelta(days=RECENT_DAYS))
    for tally in tallies:
        coverage = apps.setdefault(tally.app, Coverage(tally.app))
        if name := _COUNTED_AS.get(tally.kind):
            setattr(coverage, name, getattr(coverage, name) + tally.total)
    state.coverage = [apps[app] for app in sorted(apps)]
    for tally in tallies:
        if tally.kind == "off":
            (state.notes if now - tally.last > _ONGOING else state.problems).append(_off(tally))
    chats = {(each.app, each.place): each.total for each in tallies if each.kind == "chat"}
    gaps = [
        tally
        for tally in tallies
        if tally.kind in _SAYINGS
        and tally.total >= _MANY
        and _CHATS_THAT_EXCUSE_ONE * tally.total >= chats.get((tally.app, tally.place), 0)
    ]
    gaps.sort(key=lambda gap: now - gap.last > _ONGOING)
    for gap in gaps[:_PLACES_NAMED]:
        where = f"in the app `{gap.app}`" + f", at `{gap.place}`" * bool(gap.place)
        saying = _SAYINGS[gap.kind](gap, f"{where}, last on {gap.last:%Y-%m-%d %H:%M} UTC")
        (state.notes if now - gap.last > _ONGOING else state.problems).append(saying)
    if more := gaps[_PLACES_NAMED:]:
        state.notes.append(f"Coverage has gaps in {counted(len(more), 'more place')}.")


def _off(source: Tallied) -> str:
    return (
        f"A source is off in the app `{source.app}`, last on {source.last:%Y-%m-%d %H:%M} UTC,"
        f" as its library lacks what it needs ({source.place}). Upgrade the library, or leave the"
        " source out of `watch(sources=...)`."
    )


def _unjudged(gap: Tallied, where: str) -> str:
    for lack, setting in GAPS.items():
        if gap.place == GAP_PLACE + lack:
            return f"{gap.total:,} responses could not be judged, {where}. {setting}"
    return (
        f"{gap.total:,} responses looked structured and nothing judged them, {where}. Failures"
        f" among them are not recorded. Parse them in the chain: `{CURE}`. If a LangChain parser"
        " already reads them outside the chain, attach with `parsewatch.watch()`. With an"
        " SDK, name the schema in the request, as `parse` does."
    )


def _unread_frames(gap: Tallied, where: str) -> str:
    return (
        f"A parser or template could not be found on the stack {gap.total:,} times, {where}."
        " Those calls may lack their schema and prompt version. Attach with"
        " `parsewatch.watch()`, or pass the handler itself and not one that forwards to it."
    )


_SAYINGS = {"unjudged": _unjudged, "frame": _unread_frames}
