"""Simulated calls in bulk, already prepared, for filling a large warehouse.

200 slices and 300 signatures, both Zipf-distributed. A tenth of the calls fail, each with about
600 characters of output and error; seven in ten of those are retried. Clean calls keep their
text as the real sampler decides. With `labelled`, each call has a trace id, a `request_id` of its
own and one of 100 tenants.
"""

import json
import random
import uuid
from itertools import accumulate

from parsewatch.collector.sampling import Sampler
from parsewatch.records import Attempt, Call, Finding, PromptMeasures

DAY = 86_400
CHAINS, SLICES_A_CHAIN, SIGNATURES_A_CHAIN, TENANTS = 20, 10, 15, 100
MODELS = ["gpt-4o-mini", "gpt-4o", "claude-haiku-4-5", "qwen2.5-7b", "llama-3.1-8b"]
WORDS = ["invoice", "order", "total", "net", "tax", "freight", "pallet", "课程", "学分", "terms"]
CAUSES = [
    ("value.unit_in_number", '"3学分"', "学分"),
    ("value.null_or_empty", "null", ""),
    ("value.number_format", '"three"', ""),
    ("shape.type_mismatch", "[1, 2]", ""),
    ("value.constraint", "-1", "must be above zero"),
]


def _zipf(count):
    return list(accumulate(1 / rank for rank in range(1, count + 1)))


class Traffic:
    def __init__(self, seed=0, labelled=False):
        self.labelled, self.tenant_weights = labelled, _zipf(TENANTS)
        self.chance = chance = random.Random(seed)
        self.sampler = Sampler()
        self.slices = [
            (f"chain_{chain:02}", MODELS[number % 5], f"v{number // 5 + 1}", self._schema(chain))
            for chain in range(CHAINS)
            for number in range(SLICES_A_CHAIN)
        ]
        random.Random(0).shuffle(self.slices)
        self.notes = [" ".join(chance.choices(WORDS, k=chance.randint(40, 140))) for _ in range(99)]
        self.slice_weights, self.cause_weights = _zipf(len(self.slices)), _zipf(SIGNATURES_A_CHAIN)

    @staticmethod
    def _schema(chain):
        properties = {f"field_{number}": {"type": "integer"} for number in range(3)}
        return json.dumps({"title": f"Schema{chain}", "type": "object", "properties": properties})

    def calls(self, count, start, end):
        slices = self.chance.choices(self.slices, cum_weights=self.slice_weights, k=count)
        step = (end - start) / count
        return [self._call(start + step * n, *names) for n, names in enumerate(slices)]

    def _call(self, time, chain, model, version, schema):
        chance = self.chance
        call_id = f"{int(time * 1000):012x}{chance.getrandbits(80):020x}"
        attempts, weight = [self._attempt(model)], 1
        if chance.random() < 0.1:
            (cause,) = chance.choices(range(SIGNATURES_A_CHAIN), cum_weights=self.cause_weights)
            self._spoil(attempts[0], cause)
            while not attempts[-1].ok and len(attempts) < 3 and chance.random() < 0.7:
                attempts.append(
                    self._attempt(model, mechanism="with_retry", output=self._text("3"))
                )
                if chance.random() < 0.3:
                    self._spoil(attempts[-1], cause)
        elif weight := self.sampler.weight(call_id, chain, model):
            attempts[0].output = self._text("3")
        measures = PromptMeasures(*[chance.randrange(900, 1100), 12, 0, 0, 4, 20, 0, 0])
        return Call(
            id=call_id,
            time=time,
            chain=chain,
            attempts=tuple(attempts),
            prompt_version=version,
            schema=schema,
            input_hash=f"{chance.getrandbits(256):064x}",
            hash_key_id="0a1b2c3d",
            prompt_measures=measures,
            sample_weight=weight,
            **(self._marks() if self.labelled else {}),
        )

    def _marks(self):
        (tenant,) = self.chance.choices(range(TENANTS), cum_weights=self.tenant_weights)
        request = str(uuid.UUID(int=self.chance.getrandbits(128), version=4))
        return {
            "trace_id": f"{self.chance.getrandbits(128):032x}",
            "labels": {"request_id": request, "tenant": f"tenant-{tenant}"},
        }

    def _attempt(self, model, **more):
        latency = round(self.chance.lognormvariate(6.5, 0.5), 1)
        usage = {"latency_ms": latency, "input_tokens": 260, "output_tokens": 35}
        return Attempt(ok=True, model=model, temperature=0.2, finish_reason="stop", **usage, **more)

    def _text(self, value, field="field_0"):
        return f'{{"{field}": {value}, "note": "{self.chance.choice(self.notes)}"}}'

    def _spoil(self, attempt, cause):
        (category, value, detail), field = CAUSES[cause % 5], f"field_{cause // 5}"
        attempt.ok, attempt.output = False, self._text(value, field)
        attempt.error = f"ValidationError: {field}: Input should be a valid integer"
        attempt.findings = (Finding(category, field, 12, 12 + len(value), detail=detail),)
