"""Past failure rates, from the general to the particular. A thin one leans on the one before."""

from functools import lru_cache
from hashlib import blake2b
from typing import Annotated, NamedTuple

from msgspec import Meta

_Amount = Annotated[float, Meta(ge=0, le=1e15)]
Counts = dict[str, tuple[_Amount, _Amount]]
"""Responses and failures, by the key of a group."""

FIRST_GUESS = 0.1
ENOUGH_RESPONSES = 20
_GUESSES = {"sound": 0.01, "open": FIRST_GUESS, "astray": 0.5, "doomed": 0.97}


class Rung(NamedTuple):
    key: str
    lean: float
    """How many responses the rung before counts for."""


Ladder = tuple[Rung, ...]


def key(*names: str) -> str:
    """A group's key. It has one size whatever the names, which bounds the stored model."""
    return blake2b(repr(names).encode(), digest_size=6).hexdigest()


@lru_cache(maxsize=4096)
def ladders(chain: str, model: str, sign: str = "", outlook: str = "") -> tuple[Ladder, ...]:
    """The groups that a case belongs to. The first ladder ends at its chain and model."""
    overall = Rung(key(), 10)
    found: tuple[Ladder, ...] = (
        (overall, Rung(key("chain", chain), 10), Rung(key("pair", chain, model), 2)),
        (overall, Rung(key("model", model), 10)),
    )
    if not sign:
        return found
    general: Ladder = (Rung(key("sign", sign), 5),)
    if outlook != "doomed":  # A parser that forgives one fault says nothing of a new kind.
        # Stored models have the outlook under this key.
        general = (Rung(key("verdict", outlook), 5), *general)
    in_chain = (Rung(key("chain", chain, sign), 5), Rung(key("pair", chain, model, sign), 5))
    return (*found, (*general, *in_chain), (*general, Rung(key("model", model, sign), 5)))


def climb(counts: Counts, ladder: Ladder, rate: float = FIRST_GUESS) -> list[float]:
    """The rate at each rung."""
    rates = []
    for group, lean in ladder:
        responses, failures = counts.get(group, (0, 0))
        rate = (min(failures, responses) + lean * rate) / (responses + lean)
        rates.append(rate)
    return rates


def past_rate(counts: Counts, chain: str, model: str) -> float:
    """The baseline: how often this model has failed in this chain."""
    return climb(counts, ladders(chain, model)[0])[-1]


def responses(counts: Counts, chain: str, model: str) -> tuple[float, float]:
    """How many responses stand behind the rate of the chain, and of the model in it."""
    _, of_chain, of_pair = (counts.get(rung.key, (0, 0))[0] for rung in ladders(chain, model)[0])
    return of_chain, of_pair


def rate_of_sign(counts: Counts, chain: str, model: str, sign: str, outlook: str) -> float:
    """How often a text that reads like this one has failed."""
    return climb(counts, ladders(chain, model, sign, outlook)[2], _GUESSES[outlook])[-1]


def history(counts: Counts, chain: str, model: str, sign: str, outlook: str) -> tuple[float, ...]:
    """The rates as features. A failure grows likelier with each."""
    by_pair, by_model, *by_sign = ladders(chain, model, sign, outlook)
    rates = [*climb(counts, by_pair)[1:], climb(counts, by_model)[-1]]
    if by_sign:
        in_chain, of_model = (climb(counts, ladder, _GUESSES[outlook]) for ladder in by_sign)
        rates += [*in_chain[-3:], of_model[-1]]
    return tuple(rates)
