"""The job: decide whether a new version is due, train it and store it."""

import msgspec
from msgspec import Struct

from parsewatch.analysis.predictor import model, sampling
from parsewatch.analysis.predictor.versions import (
    StageMetrics,
    TrainingMetrics,
    Version,
    stored_versions,
)
from parsewatch.warehouse import Warehouse, predictors
from parsewatch.warehouse.predictors import Traffic

SMALL_WAREHOUSE = 50_000
_GROWTH = 0.1
_OLDEST_DAYS = 7
_TELLING_RESPONSES = 200
_TELLING_CHANGE = 0.1


class Training(Struct):
    trained: bool
    version: int | None
    """The newest version, whether this run made it or not."""
    stages: list[StageMetrics] = []

    def describe(self) -> str:
        if self.version is None:
            return "The predictor has no responses to learn from yet."
        if not self.trained:
            return f"The predictor stays at version {self.version}: too little is new."
        lines = [f"Trained version {self.version} of the predictor."]
        for stage in self.stages:
            line = f"  {stage.label}: {'classifier' if stage.in_use else 'baseline'}. {stage.note}"
            if stage.classifier and stage.baseline:
                line += f" Brier {stage.classifier.brier:.3f} against {stage.baseline.brier:.3f}."
            lines.append(line)
        return "\n".join(lines)


def train(warehouse: Warehouse, force: bool = False) -> Training:
    """Only the last step writes, in one transaction, so a run may be killed or run twice."""
    traffic = predictors.traffic(warehouse)
    newest = next(iter(stored_versions(warehouse, 1)), None)
    if not traffic or not (force or newest is None or _is_due(warehouse, newest, traffic)):
        return Training(False, newest.version, newest.stages) if newest else Training(False, None)
    from parsewatch.analysis.predictor import fitting  # scikit-learn takes a second to import

    sample = sampling.draw(warehouse, traffic)
    trained = model.Model(counts=fitting.count(sample.examples["prompt"]))
    trained.contracts = sample.contracts
    metrics = TrainingMetrics(_responses(traffic), _last_day(traffic), [])
    for name, examples in sample.examples.items():
        stage, judged = fitting.train_stage(name, examples)
        metrics.stages.append(judged)
        if stage:
            trained.stages[name] = stage
        elif name != "prompt":
            trained.signs[name] = fitting.count(examples)
    text = msgspec.json.encode(metrics).decode()
    return Training(True, predictors.add(warehouse, text, model.encode(trained)), metrics.stages)


def _responses(traffic: list[Traffic]) -> int:
    return sum(pair.responses for pair in traffic)


def _last_day(traffic: list[Traffic]) -> int:
    return max(pair.days[-1].day for pair in traffic)


def _is_due(warehouse: Warehouse, newest: Version, traffic: list[Traffic]) -> bool:
    try:
        model.decode(predictors.model(warehouse, newest.version, model.LARGEST_STORED_BYTES))
    except model.DamagedModel:
        return True
    new = _responses(traffic) - newest.responses
    return new != 0 and (
        newest.responses <= SMALL_WAREHOUSE
        or abs(new) >= _GROWTH * newest.responses
        or _last_day(traffic) - newest.last_day >= _OLDEST_DAYS
        or any(_has_changed(pair, newest.last_day) for pair in traffic)
    )


def _has_changed(pair: Traffic, last_day: int) -> bool:
    """Whether a chain and model is new since that day, or fails at quite another rate."""
    since = [each for each in pair.days if each.day > last_day]
    before = [each for each in pair.days if each.day <= last_day][-_OLDEST_DAYS:]
    now, then = pair._replace(days=since), pair._replace(days=before)
    if now.responses < _TELLING_RESPONSES:
        return False
    return not before or (
        abs(now.with_finding / now.responses - then.with_finding / then.responses) > _TELLING_CHANGE
    )
