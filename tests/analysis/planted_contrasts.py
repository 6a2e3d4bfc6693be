"""Simulated histories in which one known thing, or nothing, makes calls fail."""

import random
from types import SimpleNamespace

from parsewatch.analysis.contrasts import contrasts
from parsewatch.analysis.failure_types import failure_types
from parsewatch.records import PromptMeasures
from parsewatch.warehouse import Scope
from tests.analysis.histories import write
from tests.support import DAY, MONDAY, bad, call, good

# The chance of failing, as a multiple of the chain's own, and what must be named.
CAUSES = {
    "nothing": (lambda c: 1, []),
    "a tenant": (lambda c: 4 if c.tenant == "acme" else 1, ["for `tenant=acme`"]),
    "a region": (lambda c: 4 if c.region == "eu" else 1, ["for `region=eu`"]),
    "one of 300 users": (lambda c: 15 if c.user == 0 else 1, ["for `user=u0`"]),
    "a model": (lambda c: 4 if c.model == "tiny" else 1, ["with model `tiny`"]),
    "only long prompts": (lambda c: 6 * (c.characters > 6_000), ["above 6,000 characters"]),
    "long prompts": (lambda c: 5 if c.characters > 6_000 else 1, ["above 6,000 characters"]),
    "backslashes": (lambda c: 5 if c.backslashes else 1, ["with backslashes"]),
    "two causes": (
        lambda c: (4 if c.tenant == "acme" else 1) * (4 if c.backslashes else 1),
        ["for `tenant=acme`", "with backslashes"],
    ),
}
_RATES = {"invoices": 0.05, "tickets": 0.01}
_TENANTS = ["acme", *(f"t{n}" for n in range(11))]


def _request(chance):
    """Chain, tenant, region, model and length all go with each other."""
    chain = chance.choice([*_RATES])
    tenant = chance.choices(_TENANTS, [4 if chain == "invoices" else 1, *[1] * 11])[0]
    is_acme = tenant == "acme"
    characters = int(chance.lognormvariate(8.3 if is_acme else 7.9, 0.7))
    return SimpleNamespace(
        chain=chain,
        tenant=tenant,
        region="eu" if chance.random() < (0.7 if is_acme else 0.2) else chance.choice(["us", "cn"]),
        model="tiny" if chance.random() < (0.7 if is_acme else 0.2) else "large",
        user=0 if chance.random() < 0.02 else chance.randrange(1, 300),
        characters=characters,
        lines=1 + int(characters / chance.uniform(40, 120)),
        backslashes=chance.randrange(1, 9) * (chance.random() < 0.15),
        quotes=chance.randrange(40),
        input=f"{chance.getrandbits(256):064x}",
    )


def history(cause, seed, count):
    """One input fails again and again, and a tenth of the others come several times."""
    chance, risk = random.Random(f"{cause} {seed}"), CAUSES[cause][0]
    sent = [(_request(chance), True)] * (count // 25)
    while len(sent) < count:
        request = _request(chance)
        fails = chance.random() < _RATES[request.chain] * risk(request)
        sent += [(request, fails)] * (chance.randint(2, 6) if chance.random() < 0.1 else 1)
    chance.shuffle(sent)
    return [
        call(
            (bad if fails else good)(model=c.model),
            id=f"{chance.getrandbits(128):032x}",
            time=MONDAY + 3 * DAY * number / count,
            chain=c.chain,
            input_hash=c.input,
            prompt_measures=PromptMeasures(
                c.characters, c.lines, 0, c.backslashes, 2, c.quotes, 0, 0
            ),
            labels={
                "request_id": f"r{number}",
                "tenant": c.tenant,
                "region": c.region,
                "user": f"u{c.user}",
            },
        )
        for number, (c, fails) in enumerate(sent)
    ]


def named(warehouse, cause, seed, count):
    write(warehouse, history(cause, seed, count))
    (failure_type,) = failure_types(warehouse, Scope())
    return contrasts(warehouse, Scope(), failure_type).found


def is_right(cause, found):
    """All that was planted and nothing else. A threshold may be off by a tenth."""
    phrases = sorted(each.phrase.removesuffix(" in the prompt") for each in found)
    near = {f"above {n:,} characters" for n in range(5_400, 6_700, 100)}
    return ["above 6,000 characters" if p in near else p for p in phrases] == CAUSES[cause][1]
