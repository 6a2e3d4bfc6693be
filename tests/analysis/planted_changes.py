"""Seeded random histories of one chain, in which the effect of each change is known.

A call's odds of failing are a product of one factor for its prompt, one for its model and one for
its time. So a change is better or worse on every model, and at every moment.
"""

import random
import time
from collections import Counter
from itertools import pairwise
from math import exp, log

from parsewatch.analysis.changes import changes
from parsewatch.warehouse import Scope
from parsewatch.warehouse.ingest import Ingest
from tests.support import DAY, bad, call, good

MINUTE = 60
CLEAR_CALLS, CLEAR_POINTS = 200, 0.1
"""An effect is clear when it is so large, with so many calls on each side."""


class Story:
    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.odds = self.between(0.02, 0.4)
        self.factors = {"v1": 1.0, "m1": 1.0}
        self.planted, self.calls, self.now = [], [], 0.0
        self.seconds = self.between(10 * MINUTE, 3 * DAY)

    def between(self, low, high):
        return exp(self.chance.uniform(log(low), log(high)))

    def successor(self, old):
        """One in four is harmless. The others take the odds up or down by 1.3 to 8 times."""
        new = f"{old[0]}{sum(name[0] == old[0] for name in self.factors) + 1}"
        effect = (
            self.between(1.3, 8) ** self.chance.choice([-1, 1])
            if self.chance.random() < 0.75
            else 1
        )
        self.factors[new] = self.factors[old] * effect
        return new

    def plant(self, old, new):
        self.planted.append((old, new))

    def run(self, prompts, models, *, calls=None, weather=1.0, seconds=None):
        """Each is a name, or names with their weights. The calls come at random moments."""
        seconds = seconds or self.seconds * self.between(0.3, 3)
        for moment in sorted(
            self.chance.random() for _ in range(calls or int(self.between(60, 900)))
        ):
            prompt, model = (
                each if isinstance(each, str) else self.chance.choices([*each], each.values())[0]
                for each in (prompts, models)
            )
            odds = self.odds * self.factors[prompt] * self.factors[model] * weather
            self.calls.append((self.now + moment * seconds, prompt, model, odds / (1 + odds)))
        self.now += seconds


def releases(story):
    """Prompts and models change in turn, some after a pause."""
    names = ["v1", "m1"]
    for _ in range(story.chance.randint(1, 4)):
        story.run(*names)
        story.now += story.chance.choice([0, story.seconds])
        old = names[which := story.chance.randrange(2)]
        names[which] = story.successor(old)
        story.plant(old, names[which])
    story.run(*names)


def rolling(story):
    """Both run for a short while."""
    new = story.successor("v1")
    story.run("v1", "m1")
    story.plant("v1", new)
    story.run(
        {"v1": 1, new: 1}, "m1", calls=story.chance.randint(5, 40), seconds=story.seconds / 50
    )
    story.run(new, "m1")


def rollback(story):
    new = story.successor("v1")
    for old, current in pairwise(["v1", new, "v1"]):
        story.run(old, "m1")
        story.plant(old, current)
    story.run("v1", "m1")


def canary(story):
    """Everything gets better or worse just as the canary starts."""
    new, weather = story.successor("v1"), story.between(0.2, 5)
    story.run("v1", "m1")
    story.plant("v1", new)
    story.run({"v1": 1, new: story.between(0.1, 1)}, "m1", calls=1_200, weather=weather)
    story.run(story.chance.choice(["v1", new]), "m1", weather=weather)


def shifting_mix(story):
    """With the new prompt, a far better or worse model gets another share of the calls."""
    new, story.factors["m2"] = story.successor("v1"), 8 ** story.chance.choice([-1, 1])
    shares = story.chance.sample([story.between(0.15, 0.4), story.between(2.5, 7)], 2)
    story.run("v1", {"m1": 1, "m2": shares[0]})
    story.plant("v1", new)
    story.run(new, {"m1": 1, "m2": shares[1]})


def trials(story):
    """A few calls try the prompt before it ships, and another model after."""
    new, model = story.successor("v1"), story.successor("m1")
    for prompt, tried in (("v1", (new, "m1")), (new, (new, model))):
        story.run(prompt, "m1")
        story.run(*tried, calls=story.chance.randint(1, 4), seconds=MINUTE)
        story.run(prompt, "m1")
        if prompt == "v1":
            story.plant("v1", new)


STORIES = (releases, rolling, rollback, canary, shifting_mix, trials)


def score(warehouse, tell, seeds):
    counts, ingest = Counter(), Ingest(warehouse)
    for seed in seeds:
        tell(story := Story(f"{tell.__name__} {seed}"))
        # It starts at the same time of day whenever it is run, and may end in the recent hours.
        days_ago = story.now // DAY + story.chance.choice([2, 9])
        start = (time.time() // DAY - days_ago + story.chance.random()) * DAY
        names = {"app": tell.__name__, "chain": str(seed)}
        attempts = (bad if story.chance.random() < risk else good for *_, risk in story.calls)
        ingest.write(
            [
                call(attempt(model=model), time=start + moment, prompt_version=prompt, **names)
                for attempt, (moment, prompt, model, _) in zip(attempts, story.calls, strict=True)
            ]
        )
        told = {(each.old, each.new): each for each in changes(warehouse, Scope(**names))}
        for old, new in story.planted:
            change = told.pop((old, new), None)
            counts.update(_marks(story, old, new, change and change.effect(warehouse)))
        counts["invented"] += len(told)
    return counts


def _marks(story, old, new, effect):
    ratio, verdict = story.factors[new] / story.factors[old], effect and effect.verdict
    yield from ["planted", "seen"] if effect else ["planted"]
    if ratio == 1:
        yield from ["harmless", "blamed"] if verdict in ("better", "worse") else ["harmless"]
        return
    right, wrong = ("worse", "better") if ratio > 1 else ("better", "worse")
    yield "effects"
    yield from ["found"] * (verdict == right) + ["wrong sign"] * (verdict == wrong)
    risks = [[risk for _, *names, risk in story.calls if name in names] for name in (old, new)]
    rate = sum(risks[0]) / len(risks[0])
    points = abs(rate * ratio / (1 - rate + rate * ratio) - rate)
    if min(map(len, risks)) >= CLEAR_CALLS and points >= CLEAR_POINTS:
        yield from ["clear", "clear and found"] if verdict == right else ["clear"]
