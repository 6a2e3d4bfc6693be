import json
import random
import zlib
from concurrent.futures import ThreadPoolExecutor

import msgspec
import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

from parsewatch import Predictor
from parsewatch.analysis.predictor import fitting, rates, sampling, training
from parsewatch.analysis.predictor.cases import Case
from parsewatch.analysis.predictor.training import train
from parsewatch.analysis.predictor.versions import stored_versions
from parsewatch.warehouse import predictors
from parsewatch.warehouse.ingest import Ingest
from tests.predictor.history import BAD_UNIT, GOOD, LATEX, PLAIN, record, risk, store, usual
from tests.support import DAY, MONDAY, call, good, outage


def served(warehouse):
    train(warehouse)
    return Predictor.load(db=warehouse.url)


def in_use(warehouse):
    return [stage.stage for stage in stored_versions(warehouse)[0].stages if stage.in_use]


def test_each_stage_is_stored_with_its_scores_beside_the_baseline(warehouse):
    store(warehouse, usual(600))
    summary = train(warehouse)
    (version,) = stored_versions(warehouse)
    assert msgspec.json.decode(msgspec.json.encode(summary))["version"] == version.version == 1
    assert "Trained version 1" in summary.describe()
    assert in_use(warehouse) == ["prompt", "stream", "output"]
    assert (version.stages[0].trained_on, version.stages[0].judged_on) == (480, 120)
    for stage in version.stages:
        assert stage.classifier.brier < stage.baseline.brier
        assert sum(each.share for each in stage.classifier.calibration) == pytest.approx(1)


def test_nothing_is_trained_without_responses(warehouse):
    Ingest(warehouse).write([call(outage())])
    assert train(warehouse).version is None
    assert stored_versions(warehouse) == []


def test_provider_errors_are_no_failures(sqlite):
    Ingest(sqlite).write([call(outage(), good()) for _ in range(100)] + [call(outage())])
    assert risk(served(sqlite)).probability < 0.01


@pytest.mark.parametrize("output", [GOOD, BAD_UNIT])
def test_a_few_calls_give_a_prior_and_no_certainty(sqlite, output):
    store(sqlite, [record(output)] * 15)
    answer = risk(served(sqlite), GOOD)
    assert (answer.basis, answer.high) == ("prior", False)
    assert answer.probability >= 0.01


def test_one_class_only_gives_the_baseline(sqlite):
    store(sqlite, [record(GOOD)] * 300)
    answer = risk(served(sqlite), GOOD)
    assert answer.basis == "baseline"
    assert 0 < answer.probability < 0.01


def test_a_stage_with_nothing_to_learn_answers_with_the_baseline(sqlite):
    chance = random.Random(0)
    outputs = chance.choices([GOOD, BAD_UNIT], [4, 1], k=1_000)
    store(sqlite, [record(output, prompt="x" * chance.randrange(500)) for output in outputs])
    answer = risk(served(sqlite))
    assert in_use(sqlite) == ["stream", "output"]
    assert answer.probability == pytest.approx(outputs.count(BAD_UNIT) / 1_000, abs=0.005)
    assert "baseline" in answer.reasons[-1]


def test_a_lesson_that_the_latest_calls_contradict_is_not_used(sqlite):
    earlier = [record(BAD_UNIT, prompt=LATEX), record(GOOD)] * 200
    store(sqlite, earlier + [record(GOOD, prompt=LATEX), record(BAD_UNIT)] * 50)
    train(sqlite)
    assert "prompt" not in in_use(sqlite)


def test_a_backfill_sorted_by_chain_and_model_is_judged_fairly(sqlite):
    store(sqlite, [*usual(1_500), *[record(GOOD, chain="last")] * 500])
    train(sqlite)
    assert in_use(sqlite) == ["prompt", "stream", "output"]


def test_without_text_the_first_stage_still_trains(sqlite):
    store(sqlite, usual(600), store_text=False)
    predictor = served(sqlite)
    assert in_use(sqlite) == ["prompt"]
    assert risk(predictor, prompt=LATEX).probability > 0.4
    assert risk(predictor, GOOD).basis == "baseline"


def test_weights_undo_both_the_collectors_sampling_and_our_own(warehouse, monkeypatch):
    """The fault comes late in the reply, so its start says nothing and must get the true rate."""
    monkeypatch.setattr(sampling, "MOST_TEXTS", 500)
    name = "Data structures. " * 300
    fine, late = (json.dumps({"name": name, "credit": credit}) for credit in (3, "3学分"))
    outputs = random.Random(0).choices([fine, late], [9, 1], k=3_000)
    calls = store(warehouse, [*map(record, outputs), *usual(300, chain="other")])
    assert sum(each.sample_weight > 0 for each in calls) < 1_500
    assert risk(served(warehouse), fine[:200], complete=False).probability == pytest.approx(
        0.1, abs=0.03
    )
    stream = stored_versions(warehouse)[0].stages[1]
    assert stream.in_use
    assert stream.trained_on + stream.judged_on <= 500


def test_a_validator_that_the_schema_does_not_show_is_learned(sqlite):
    def judged(credit):
        error = "Value error, too many credits" if credit > 8 else None
        return record(json.dumps({"name": "a", "credit": credit}), ok=not error, error=error)

    store(sqlite, map(judged, random.Random(0).choices(range(1, 11), k=600)))
    predictor = served(sqlite)
    assert risk(predictor, '{"name": "a", "credit": 10}').high
    assert risk(predictor, '{"name": "a", "credit": 2}').probability < 0.05


def test_a_fault_that_the_users_parser_forgives_is_learned_and_others_are_still_caught(sqlite):
    store(sqlite, ([record(BAD_UNIT, ok=True)] * 4 + [record("No.")]) * 60)
    predictor = served(sqlite)
    assert risk(predictor, BAD_UNIT).probability < 0.05
    assert risk(predictor, '{"name": "a"}').high


def test_a_mask_that_hides_a_fault_is_not_taken_for_the_fault(sqlite):
    echo = record(f'{{"name": "{LATEX}", "credit": 3}}', prompt=LATEX)
    calls = store(sqlite, ([record(GOOD)] * 3 + [echo]) * 80)
    masked = calls[3].attempts[0].output
    assert masked == '{"name": "[input]", "credit": 3}'
    predictor = served(sqlite)
    assert risk(predictor, masked, prompt=LATEX).probability < 0.05
    assert risk(predictor, masked[:25], prompt=LATEX, complete=False).probability < 0.2
    assert risk(predictor, echo["attempts"][0]["output"], prompt=LATEX).high


def test_old_failures_fade(sqlite):
    store(sqlite, [record(BAD_UNIT)] * 100, start=MONDAY - 80 * DAY)
    store(sqlite, [record(GOOD)] * 100)
    assert risk(served(sqlite)).probability < 0.05


def test_one_stray_date_does_not_age_the_rest(sqlite):
    store(sqlite, [record(BAD_UNIT), record(GOOD)] * 50)
    store(sqlite, [record(GOOD)], start=MONDAY + 3_000 * DAY)
    assert risk(served(sqlite)).probability == pytest.approx(0.5, abs=0.03)


def test_long_texts_are_thinned_without_bias(sqlite, monkeypatch):
    monkeypatch.setattr(sampling, "MOST_CHARACTERS", 400 * 100)
    store(sqlite, [record(GOOD), record("No. " * 75)] * 200)
    examples = sampling.draw(sqlite, predictors.traffic(sqlite)).examples["output"]
    weights = [example.weight for example in examples if example.failed]
    assert len(weights) < 100
    assert sum(weights) == pytest.approx(200, rel=0.25)


def test_the_model_holds_no_words_of_prompts_or_replies(trained):
    stored = zlib.decompress(predictors.model(trained, 1, 10**7)).decode()
    assert "credit" in stored
    assert not any(word in stored for word in (PLAIN.split()[0], "structures", "学分"))


def test_a_small_warehouse_is_trained_whenever_anything_is_new(sqlite):
    store(sqlite, usual(30))
    assert [train(sqlite).trained, train(sqlite).trained] == [True, False]
    store(sqlite, usual(1), start=MONDAY + 60)
    assert [train(sqlite).version, train(sqlite, force=True).version] == [2, 3]


@pytest.mark.parametrize(
    ("count", "days_later", "output", "model", "due"),
    [
        (10, 1, GOOD, "small", False),
        (30, 1, GOOD, "small", True),
        (1, 7, GOOD, "small", True),
        (10, 1, BAD_UNIT, "small", True),
        (10, 1, GOOD, "new", True),
    ],
)
def test_a_large_warehouse_is_trained_when_it_matters(
    sqlite, monkeypatch, count, days_later, output, model, due
):
    monkeypatch.setattr(training, "SMALL_WAREHOUSE", 100)
    monkeypatch.setattr(training, "_TELLING_RESPONSES", 10)
    store(sqlite, [record(GOOD)] * 200)
    train(sqlite)
    store(sqlite, [record(output, model=model)] * count, start=MONDAY + days_later * DAY)
    assert train(sqlite).trained == due


def test_a_damaged_version_is_trained_anew(sqlite):
    store(sqlite, usual(30))
    train(sqlite)
    predictors.add(sqlite, predictors.latest_metrics(sqlite, 1)[0][2], b"damaged")
    assert train(sqlite).version == 3


def test_runs_at_once_each_store_a_version_and_old_models_are_let_go(warehouse):
    store(warehouse, usual(30))
    with ThreadPoolExecutor(4) as pool:
        versions = pool.map(lambda _: train(warehouse, force=True).version, range(7))
    assert sorted(versions) == [each.version for each in stored_versions(warehouse)][::-1]
    kept = [bool(predictors.model(warehouse, version, 10**7)) for version in range(1, 8)]
    assert kept == [False] * 2 + [True] * 5


def test_the_stored_trees_answer_as_scikit_learn_does():
    chance = np.random.default_rng(0)
    measures = chance.integers(0, 50, (500, 8))
    history = rates.history({}, "", "", "", "")
    rows = np.array([(*row, *history) for row in measures])
    failed = chance.random(500) < measures[:, 0] * measures[:, 3] / 2_500
    classifier = HistGradientBoostingClassifier(max_iter=10).fit(rows, failed)
    stage = fitting.as_stage(classifier, {})
    ours = [stage.predict(Case("", "", "", "", tuple(row)))[0] for row in measures.tolist()]
    assert ours == pytest.approx(classifier.predict_proba(rows)[:, 1], abs=1e-4)


def test_scores_count_each_example_by_its_weight():
    scores = fitting.score([1, 0, 0], [0.9, 0.2, 0.95], [1, 2, 1])
    assert scores.brier == pytest.approx((0.01 + 2 * 0.04 + 0.9025) / 4)
    assert scores.pr_auc == pytest.approx(0.5)
    assert scores.calibration_error == pytest.approx((0.2 + 0.425) / 2)
