"""The stored versions of the predictor, and how each did on calls that it had not seen."""

import msgspec
from msgspec import Struct

from parsewatch.analysis.predictor.cases import StageName
from parsewatch.warehouse import Warehouse, predictors

STAGE_LABELS: dict[StageName, str] = {
    "prompt": "Before the call",
    "stream": "During the stream",
    "output": "On the whole output",
}


class CalibrationBin(Struct):
    predicted: float
    observed: float
    share: float
    """The share of the judged calls that fall in this bin."""


class Scores(Struct):
    brier: float
    pr_auc: float
    calibration_error: float
    calibration: list[CalibrationBin]


class StageMetrics(Struct):
    stage: StageName
    in_use: bool
    note: str
    """Why it is in use or not, in a sentence."""
    trained_on: int = 0
    judged_on: int = 0
    classifier: Scores | None = None
    """The classifier's score. None, like `baseline`, where there was too little to judge it on."""
    baseline: Scores | None = None

    @property
    def label(self) -> str:
        return STAGE_LABELS[self.stage]


class TrainingMetrics(Struct):
    responses: int
    """How many calls in the warehouse had a response."""
    last_day: int
    stages: list[StageMetrics]


class Version(Struct):
    version: int
    time: float
    """When it was trained, in seconds since the epoch."""
    responses: int
    last_day: int
    stages: list[StageMetrics]


def stored_versions(warehouse: Warehouse, limit: int = 50) -> list[Version]:
    """Newest first, without those whose metrics are damaged."""
    versions = []
    for number, time, text in predictors.latest_metrics(warehouse, limit):
        try:
            metrics = msgspec.json.decode(text, type=TrainingMetrics)
        except (msgspec.DecodeError, ValueError, RecursionError):
            continue
        versions.append(Version(number, time, metrics.responses, metrics.last_day, metrics.stages))
    return versions
