"""Twelve simulated weeks of real chains, parsers and retries, through the real callback."""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from random import Random
from typing import Any, NamedTuple

from langchain_core.exceptions import OutputParserException
from langchain_core.output_parsers import PydanticOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import Runnable

from parsewatch.analysis.clustering import cluster
from parsewatch.analysis.statuses import set_status
from parsewatch.cli.demo import tasks
from parsewatch.cli.demo.simulated_model import (
    Answer,
    Fault,
    RateLimitError,
    SimulatedModel,
    World,
    fault_at,
)
from parsewatch.collector.sources.langchain.handler import ParseWatch
from parsewatch.healing import heal
from parsewatch.settings import ParsewatchError
from parsewatch.warehouse import Scope, Warehouse

APP = "demo"
CALLS = 7_000
_DAY = 86_400
_WEEK = 7 * _DAY
_A_MONDAY = 4 * _DAY
_CALLS_A_DAY_BY_WEEKDAY = (10, 11, 11, 10, 9, 6, 6)
_DELIVERY_SECONDS = 120
_SPIKE_SECONDS = 40 * 60
_CALLS_OF_THE_SPIKE = 40
# Its multiples spread evenly, so a few thousand calls show rates that chance would blur.
_GOLDEN_RATIO = (1 + 5**0.5) / 2


class _Era(NamedTuple):
    """How a chain is built, and how its model errs, from one moment on."""

    since: float
    runnable: Runnable[Any, Any]
    faults: list[Fault]


class _Chain(NamedTuple):
    name: str
    share: float
    request: Callable[[Random], tuple[str, Answer]]
    eras: list[_Era]


def _prompt(instructions: str) -> ChatPromptTemplate:
    return ChatPromptTemplate.from_messages([("system", instructions), ("human", "{text}")])


def _story(world: World, now: float) -> list[_Chain]:
    last_week = now - (now - _A_MONDAY) % _WEEK - _WEEK
    small = SimulatedModel(world=world, model="sim-small", temperature=0.7)
    large = SimulatedModel(world=world, model="sim-large", seconds_a_token=0.03)
    thinker = SimulatedModel(world=world, model="sim-thinker", seconds_a_token=0.02)

    def courses(instructions: str) -> Runnable[Any, Any]:
        parser = PydanticOutputParser(pydantic_object=tasks.CourseInfo)
        chain = _prompt(instructions) | small | parser
        return chain.with_retry(stop_after_attempt=4, wait_exponential_jitter=False)

    def invoices(model: SimulatedModel) -> Runnable[Any, Any]:
        prompt = _prompt("Extract the invoice as JSON: vendor, total, lines (item, qty), note.")
        parser = PydanticOutputParser(pydantic_object=tasks.Invoice)
        return (prompt | model | parser).with_fallbacks([prompt | large | parser])

    def tickets(instructions: str) -> Runnable[Any, Any]:
        return _prompt(instructions) | heal(small, tasks.Ticket, max_retries=1, backoff_seconds=0)

    asked = "从课程介绍中提取 name、credit、hours、department、exam，以 JSON 返回。"
    triage = tickets("Triage the ticket as JSON: summary, priority (low, medium, high), team.")
    shortened = tickets("Triage the ticket as JSON: summary, priority, and who should take it.")
    usual, relapse = tasks.TICKET_FAULTS, [*tasks.TICKET_FAULTS, tasks.UNLISTED_PRIORITY]
    prompt_change = [
        _Era(0, courses(asked), [*tasks.COURSE_FAULTS, tasks.PREAMBLE]),
        _Era(last_week - 3.3 * _WEEK, courses(f"{asked}只输出 JSON。"), tasks.COURSE_FAULTS),
    ]
    model_swap = [
        _Era(0, invoices(small), tasks.INVOICE_FAULTS),
        _Era(last_week + _DAY, invoices(thinker), [*tasks.INVOICE_FAULTS, tasks.THINKING]),
    ]
    comeback = [
        _Era(0, triage, relapse),
        _Era(last_week - 7 * _WEEK, triage, usual),
        _Era(last_week, triage, relapse),
        _Era(now - _SPIKE_SECONDS, shortened, [*relapse, tasks.RENAMED_TEAM]),
    ]
    return [
        _Chain("course_info", 0.60, tasks.course, prompt_change),
        _Chain("invoice_lines", 0.22, tasks.invoice, model_swap),
        _Chain("ticket_triage", 0.18, tasks.ticket, comeback),
    ]


def _moments(now: float) -> list[float]:
    chance, moments = Random(0), [now - 60]
    while len(moments) < CALLS - _CALLS_OF_THE_SPIKE:
        moment = now - chance.uniform(60, 12 * _WEEK - _DAY)
        weekday = int((moment - _A_MONDAY) % _WEEK // _DAY)
        if chance.uniform(0, max(_CALLS_A_DAY_BY_WEEKDAY)) < _CALLS_A_DAY_BY_WEEKDAY[weekday]:
            moments.append(moment)
    return sorted(moments)


def play(db: str, advance: Callable[[], None]) -> None:
    now, world = time.time(), World(Random(0))
    chains = _story(world, now)
    handler = ParseWatch(db=db, app=APP, clock=lambda: world.now)
    counts = {chain.name: count() for chain in chains}
    step = (_SPIKE_SECONDS - 60) / _CALLS_OF_THE_SPIKE
    rush = {now - 61 - number * step for number in range(_CALLS_OF_THE_SPIKE)}
    for moment in sorted([*_moments(now), *rush]):
        (chain,) = world.chance.choices(chains, [chain.share for chain in chains])
        chain = chains[-1] if moment in rush else chain  # enough calls for a spike within the hour
        era = [era for era in chain.eras if era.since <= moment][-1]
        text, world.answer = chain.request(world.chance)
        fault = fault_at(next(counts[chain.name]) * _GOLDEN_RATIO % 1, era.faults)
        world.now, world.first_fault, world.last_fault = moment, fault, None
        text = fault.provoke(text) if fault else text
        with suppress(OutputParserException, RateLimitError):
            metadata = {"parsewatch_chain": chain.name}
            era.runnable.invoke({"text": text}, {"callbacks": [handler], "metadata": metadata})
        advance()
    if not handler.flush(_DELIVERY_SECONDS):
        raise ParsewatchError("The demo's calls did not all reach its warehouse.")
    _resolve_preamble(Warehouse(db), chains[0])


def _resolve_preamble(warehouse: Warehouse, courses: _Chain) -> None:
    """As its team would have, when the second prompt shipped."""
    cluster(warehouse)
    scope = Scope(chain=courses.name, category="envelope.surrounding_text")
    shipped = datetime.fromtimestamp(courses.eras[1].since, UTC)
    for row in warehouse.totals("findings", scope, ["type"], ["calls"]):
        note = "The prompt now asks for JSON only."
        set_status(warehouse, row["type"], "resolved", scope, note=note, time=shipped)
