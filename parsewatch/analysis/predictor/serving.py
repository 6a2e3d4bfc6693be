"""Answers from the model in memory, which a background thread keeps up with the warehouse."""

import logging
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, Self

from parsewatch.analysis.predictor import rates
from parsewatch.analysis.predictor.cases import StageName, before_call, with_text
from parsewatch.analysis.predictor.model import LARGEST_STORED_BYTES, DamagedModel, Model, decode
from parsewatch.analysis.predictor.reading import Contract, read_start, read_whole
from parsewatch.diagnosis.schema.text import load_schema, schema_text
from parsewatch.features import measure_prompt
from parsewatch.privacy.cleaning import clean_name
from parsewatch.settings import Database
from parsewatch.warehouse import Warehouse, WarehouseError, predictors

logger = logging.getLogger("parsewatch")

Basis = Literal["classifier", "rules", "baseline", "prior"]

_PRIOR_RANGE = (0.01, 0.8)
_LEAST_DOUBT = 0.001
_NOTABLE_LOG_ODDS = 0.4


@dataclass(frozen=True, slots=True)
class Risk:
    probability: float
    """The chance that the parser rejects the response, or that it breaks its schema unnoticed."""
    high: bool
    reasons: list[str]
    stage: StageName
    basis: Basis
    """A `classifier`, the parser's `rules`, the past rate (`baseline`), or a `prior`."""
    version: int | None


class Predictor:
    """Get one from `Predictor.load`. Threads and forked processes can share it."""

    def __init__(self, warehouse: Warehouse, high_above: float, refresh_seconds: float) -> None:
        if not 0 <= high_above <= 1:
            raise ValueError(f"high_above must be between 0 and 1, not {high_above!r}.")
        if not refresh_seconds >= 0:
            raise ValueError(f"refresh_seconds must be 0 or more, not {refresh_seconds!r}.")
        self._warehouse = warehouse
        self._high_above = high_above
        self._refresh_seconds = refresh_seconds
        self._current: tuple[int | None, Model] = (None, Model())
        self._seen: list[tuple[int, int]] = []
        self._complaint: str | None = None
        self._refreshed = time.monotonic()
        self._refresher: threading.Thread | None = None

    @classmethod
    def load(
        cls, db: Database = None, *, high_above: float = 0.85, refresh_seconds: float = 10.0
    ) -> Self:
        """The newest trained version. Until there is one to be had, answers are priors."""
        predictor = cls(Warehouse(db, lock_wait_seconds=2), high_above, refresh_seconds)
        predictor.refresh()
        return predictor

    @property
    def version(self) -> int | None:
        return self._current[0]

    def predict(
        self,
        *,
        chain: str,
        model: str | None = None,
        prompt: str | None = None,
        output: str | None = None,
        complete: bool = True,
        schema: Any = None,
    ) -> Risk:
        """The risk before the call, or given its `output`: the whole, or what has come so far."""
        _check_texts(chain, model=model, prompt=prompt, output=output)
        self._refresh_in_background()
        version, trained = self._current
        measures = None if prompt is None else measure_prompt(prompt)
        case = before_call(clean_name(chain), clean_name(model or ""), measures)
        # A stream that has brought only blanks has told nothing yet.
        text = output if complete or (output and not output.isspace()) else None
        name: StageName = "prompt" if text is None else "output" if complete else "stream"
        probability, basis, history = _baseline(trained, case.chain, case.model)
        stage, signs, reasons = trained.stages.get(name), trained.signs.get(name, {}), [history]
        if text is None:
            can_judge = basis != "prior"
        else:
            contract = _contract(trained, case.chain, schema, text)
            can_judge = contract is not None
            if contract:
                reading = (read_whole if complete else read_start)(text, contract)
                case = with_text(case, text, reading)
                reasons[:0] = filter(None, [reading.in_words()])
        if stage and can_judge:
            probability, effects = stage.predict(case)
            basis = "classifier"
            reasons += _notable(effects, probability)
        elif case.breaks_a_rule:
            probability, basis = rates.rate_of_sign(signs, *case.groups), "rules"
        elif case.outlook == "sound" and signs:  # Only stored texts tell what validators reject.
            least = _PRIOR_RANGE[0] if basis == "prior" else 0
            probability = max(rates.rate_of_sign(signs, *case.groups), least)
        elif basis == "baseline":
            reasons.append("This is the baseline: no classifier has beaten it at this stage.")
        probability = min(max(probability, _LEAST_DOUBT), 1 - _LEAST_DOUBT)
        return Risk(probability, probability > self._high_above, reasons, name, basis, version)

    def refresh(self) -> None:
        """Look for a new version now. A failure is logged, and leaves the present one in use."""
        path = self._warehouse.path
        try:
            if path is None or path.exists():
                self._take_newest()
        except (WarehouseError, OSError) as error:
            self._complain(f"The predictor was not refreshed. {error}")
        self._refreshed = time.monotonic()

    def _take_newest(self) -> None:
        stored = predictors.with_models(self._warehouse)
        if stored == self._seen:
            return
        for version, _ in stored:
            try:
                blob = predictors.model(self._warehouse, version, LARGEST_STORED_BYTES)
                self._current = (version, decode(blob))
                break
            except DamagedModel as error:
                self._complain(f"Version {version} of the predictor is skipped: {error}.")
        self._seen = stored

    def _refresh_in_background(self) -> None:
        # No lock and no standing thread, so a fork has nothing to inherit.
        now = time.monotonic()
        if now - self._refreshed < self._refresh_seconds:
            return
        self._refreshed = now
        if not (self._refresher and self._refresher.is_alive()):
            self._refresher = threading.Thread(
                target=self.refresh, name="parsewatch-predictor", daemon=True
            )
            with suppress(RuntimeError):  # the interpreter is shutting down
                self._refresher.start()

    def _complain(self, message: str) -> None:
        if message != self._complaint:
            self._complaint = message
            logger.warning(message)


def _check_texts(chain: Any, **optional: Any) -> None:
    given = {"chain": chain} | {name: text for name, text in optional.items() if text is not None}
    for name, text in given.items():
        if not isinstance(text, str):
            raise TypeError(f"{name} must be a string, not {type(text).__name__}.")


def _baseline(trained: Model, chain: str, model: str) -> tuple[float, Basis, str]:
    rate = rates.past_rate(trained.counts, chain, model)
    of_chain, of_pair = rates.responses(trained.counts, chain, model)
    if of_pair >= rates.ENOUGH_RESPONSES:
        return rate, "baseline", f"This model's recent failure rate in this chain is {rate:.0%}."
    rate = min(max(rate, _PRIOR_RANGE[0]), _PRIOR_RANGE[1])
    if not trained.counts:
        lack = "No predictor has been trained yet (run `parsewatch analyze`)"
    elif not of_chain:
        lack = "This chain is unknown"
    elif not of_pair:
        lack = "This model is unknown in this chain"
    else:
        lack = "This model has little history in this chain"
    return rate, "prior", f"{lack}, so a prior of {rate:.0%} stands in for the past rate."


def _contract(trained: Model, chain: str, schema: Any, text: str) -> Contract | None:
    known = trained.contracts.get(rates.key(chain), [])
    if schema is not None:
        given = schema_text(schema)
        if given is None:
            raise TypeError("schema must be a pydantic class, a JSON Schema dict or None.")
        likeliest = max(known, key=lambda each: each.schema == given, default=Contract())
        return Contract(likeliest.parser, given)
    if len(known) < 2:
        return next(iter(known), None)
    # The chain serves several schemas, and the output's keys say which one it was asked for.
    best = max(known, key=lambda each: _share_named(each.schema, text))
    return best if _share_named(best.schema, text) > 0.5 else Contract(known[0].parser)


def _share_named(schema: str | None, text: str) -> float:
    keys = _quoted_keys(schema)
    return sum(key in text for key in keys) / max(len(keys), 1)


@lru_cache(maxsize=512)
def _quoted_keys(schema: str | None) -> list[str]:
    properties = load_schema(schema).get("properties")
    return [f'"{name}"' for name in properties][:20] if isinstance(properties, dict) else []


def _notable(effects: dict[str, float], probability: float) -> list[str]:
    subject = max(effects, key=effects.__getitem__, default="")
    if effects.get(subject, 0) < _NOTABLE_LOG_ODDS or probability < rates.FIRST_GUESS:
        return []
    return [f"{subject[0].upper()}{subject[1:]} is like that in past failures."]
