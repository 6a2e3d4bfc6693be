"""A seeded stand-in for a model: it knows the right answer, and spoils it at set rates."""

import json
from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from random import Random
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult

Answer = dict[str, Any]
RATE_LIMITED_SHARE = 0.006


class RateLimitError(Exception):
    status_code = 429


@dataclass(frozen=True)
class Fault:
    rate: float
    repeats: float
    """The chance that a retry makes the same mistake."""
    spoil: Callable[[Answer, Random], str]
    finish_reason: str = "stop"
    provoke: Callable[[str], str] = str
    """Changes the input to one that would cause it."""


@dataclass
class World:
    """The simulated time, and the request in hand."""

    chance: Random
    now: float = 0.0
    answer: Answer = field(default_factory=dict)
    first_fault: Fault | None = None
    last_fault: Fault | None = None

    def next_fault(self) -> Fault | None:
        if self.last_fault is None:
            return self.first_fault
        return self.last_fault if self.chance.random() < self.last_fault.repeats else None


def fault_at(draw: float, faults: Sequence[Fault]) -> Fault | None:
    """The fault, if any, that a number from 0 to 1 picks."""
    return [*faults, None][bisect(list(accumulate(fault.rate for fault in faults)), draw)]


def as_json(answer: Answer) -> str:
    return json.dumps(answer, ensure_ascii=False)


class SimulatedModel(BaseChatModel):
    world: Any
    model: str
    temperature: float = 0.2
    seconds_a_token: float = 0.012

    @property
    def _llm_type(self) -> str:
        return "simulated"

    def _generate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        world: World = self.world
        world.now += world.chance.lognormvariate(-1.1, 0.35)
        if world.chance.random() < RATE_LIMITED_SHARE:
            raise RateLimitError("Error code: 429 - Rate limit reached (simulated).")
        world.last_fault = fault = world.next_fault()
        text = fault.spoil(world.answer, world.chance) if fault else as_json(world.answer)
        read = sum(len(str(message.content).encode()) for message in messages) // 4
        written = len(text.encode()) // 3
        world.now += written * self.seconds_a_token
        message = AIMessage(
            text,
            response_metadata={"finish_reason": fault.finish_reason if fault else "stop"},
            usage_metadata={
                "input_tokens": read,
                "output_tokens": written,
                "total_tokens": read + written,
            },
        )
        return ChatResult(generations=[ChatGeneration(message=message)])
