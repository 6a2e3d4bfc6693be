"""Fits one stage with scikit-learn, and judges it beside the past rate."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score

from parsewatch.analysis.predictor import rates
from parsewatch.analysis.predictor.cases import StageName
from parsewatch.analysis.predictor.model import Stage, TreeNode
from parsewatch.analysis.predictor.sampling import TrainingCase
from parsewatch.analysis.predictor.versions import CalibrationBin, Scores, StageMetrics

FEWEST_TO_LEARN = 10
FEWEST_TO_JUDGE = 3
_FOLDS = 10
_ONE_STRANGER_IN = 11
_MOST_GROUPS = 10_000
_STANDARD_ERRORS_TO_WIN = 1.64
_BINS = 10
_LEVELS = 128


def train_stage(name: StageName, examples: list[TrainingCase]) -> tuple[Stage | None, StageMetrics]:
    """The stage fitted on all examples, if one fitted without the latest does well on those."""
    earlier = [example for example in examples if not example.latest]
    latest = [example for example in examples if example.latest and not example.extra]
    sizes = sum(not example.extra for example in earlier), len(latest)
    if not examples:
        return None, StageMetrics(name, False, "No such calls are stored.")
    if _rarer_class(earlier) < FEWEST_TO_LEARN or _rarer_class(latest) < FEWEST_TO_JUDGE:
        note = "There are too few failures, or too few successes, to learn from."
        return None, StageMetrics(name, False, note, *sizes)
    trial = fit(earlier)
    failed = np.array([example.failed for example in latest])
    weights = np.array([example.weight for example in latest])
    predicted = np.array([trial.predict(example.case)[0] for example in latest])
    past = np.array(
        [
            rates.past_rate(trial.counts, example.case.chain, example.case.model)
            for example in latest
        ]
    )
    gains = (past - failed) ** 2 - (predicted - failed) ** 2
    gain = np.average(gains, weights=weights)
    error = np.linalg.norm(weights * (gains - gain)) / weights.sum()
    wins = bool(gain > _STANDARD_ERRORS_TO_WIN * error)
    note = f"It {'beats' if wins else 'does not clearly beat'} the past rate on the latest calls."
    both = score(failed, predicted, weights), score(failed, past, weights)
    return fit(examples) if wins else None, StageMetrics(name, wins, note, *sizes, *both)


def score(failed: ArrayLike, predicted: ArrayLike, weights: ArrayLike | None = None) -> Scores:
    truth, guess = np.asarray(failed, float), np.asarray(predicted, float)
    shares = np.ones(len(truth)) if weights is None else np.asarray(weights, float)
    shares = shares / shares.sum()
    place = np.minimum(guess * _BINS, _BINS - 1).astype(int)
    sums = [np.bincount(place, shares * values) for values in (guess, truth, 1)]
    bins = [
        CalibrationBin(float(guessed / share), float(observed / share), float(share))
        for guessed, observed, share in zip(*sums, strict=True)
        if share
    ]
    return Scores(
        float(shares @ (guess - truth) ** 2),
        float(average_precision_score(truth, guess, sample_weight=shares)),
        sum(each.share * abs(each.predicted - each.observed) for each in bins),
        bins,
    )


def count(examples: Iterable[TrainingCase]) -> rates.Counts:
    responses: dict[tuple[str, ...], float] = defaultdict(float)
    failures: dict[tuple[str, ...], float] = defaultdict(float)
    for example in examples:
        weight = example.weight * example.recency
        responses[example.case.groups] += weight
        failures[example.case.groups] += weight * example.failed
    sizes: dict[str, float] = defaultdict(float)
    failed: dict[str, float] = defaultdict(float)
    for names in responses:
        for group in {rung.key for ladder in rates.ladders(*names) for rung in ladder}:
            sizes[group] += responses[names]
            failed[group] += failures[names]
    largest = sorted(sizes, key=lambda group: (-sizes[group], group))[:_MOST_GROUPS]
    return {group: (round(sizes[group], 3), round(failed[group], 3)) for group in largest}


def fit(examples: Sequence[TrainingCase]) -> Stage:
    counts = count(examples)
    open_to_doubt = [example for example in examples if not example.case.breaks_a_rule]
    if _rarer_class(open_to_doubt) < FEWEST_TO_LEARN:
        return Stage(counts, 0.0, [])
    rows = np.apply_along_axis(_coarsened, 0, _rows(open_to_doubt, examples, counts))
    weights = np.array([example.weight * example.recency for example in open_to_doubt])
    measures = len(examples[0].case.measures)
    classifier = HistGradientBoostingClassifier(
        max_iter=60,
        learning_rate=0.12,
        max_depth=5,
        max_leaf_nodes=12,
        l2_regularization=5,
        monotonic_cst=[0] * measures + [1] * (rows.shape[1] - measures),
        early_stopping=False,
        random_state=0,
    ).fit(rows, [example.failed for example in open_to_doubt], weights / weights.mean())
    return as_stage(classifier, counts)


def as_stage(classifier: HistGradientBoostingClassifier, counts: rates.Counts) -> Stage:
    # scikit-learn has no public view of these trees. A test holds the copy to the original.
    trees = [_copy(tree.nodes, 0) for (tree,) in classifier._predictors]
    return Stage(counts, classifier._baseline_prediction.item(), trees)


def _rows(
    wanted: Sequence[TrainingCase], counted: Sequence[TrainingCase], counts: rates.Counts
) -> NDArray[np.float64]:
    """An example's rates come from other calls only, as they will when serving."""
    without = []
    for fold in range(_FOLDS):
        own = count(example for example in counted if example.call % _FOLDS == fold)
        rest = {
            group: (max(counts[group][0] - responses, 0), max(counts[group][1] - failures, 0))
            for group, (responses, failures) in own.items()
            if group in counts
        }
        without.append(counts | rest)

    @cache
    def history(fold: int, *names: str) -> tuple[float, ...]:
        return rates.history(without[fold], *names)

    rows = []
    for example in wanted:
        chain, model, sign, outlook, measures = example.case
        if sign and example.call % _ONE_STRANGER_IN == 0:
            model = "\0"  # teaches what a text means when its model has no history
        rows.append(measures + history(example.call % _FOLDS, chain, model, sign, outlook))
    return np.array(rows, float)


def _coarsened(column: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each value as the nearest of a few. scikit-learn's own binning is slow with weights."""
    levels = np.unique(column)
    levels = levels[np.unique(np.linspace(0, len(levels) - 1, _LEVELS).round().astype(int))]
    return np.take(levels, np.searchsorted((levels[:-1] + levels[1:]) / 2, column))


def _copy(nodes: Any, index: int) -> TreeNode:
    node = nodes[index]
    if node["is_leaf"]:
        return TreeNode(round(float(node["value"]), 5))
    left, right = _copy(nodes, node["left"]), _copy(nodes, node["right"])
    share = nodes[node["left"]]["count"] / node["count"]
    mean = round(float(share * left.value + (1 - share) * right.value), 5)
    return TreeNode(mean, int(node["feature_idx"]), float(node["num_threshold"]), (left, right))


def _rarer_class(examples: Iterable[TrainingCase]) -> int:
    outcomes = [example.failed for example in examples if not example.extra]
    return min(sum(outcomes), len(outcomes) - sum(outcomes))
