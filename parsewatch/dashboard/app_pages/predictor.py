"""Try the predictor, and see how good it is."""

from dataclasses import replace
from datetime import UTC, datetime

import streamlit as st

from parsewatch.analysis import formatting as fmt
from parsewatch.analysis.overview import totals_by
from parsewatch.analysis.predictor import Predictor
from parsewatch.analysis.predictor.versions import StageMetrics, stored_versions
from parsewatch.dashboard import address, charts, live, markup
from parsewatch.dashboard.contrasts import show_contrasts
from parsewatch.dashboard.layout import section, side_by_side
from parsewatch.dashboard.markup import number, sentence, tag
from parsewatch.dashboard.view import View


def show(view: View) -> None:
    view.heading("Predictor", dated=False)
    versions = stored_versions(view.warehouse, limit=1)
    with st.container(border=True):
        section("Try it", "What you type is not stored.")
        chain, model = _choose(view)
        _try(chain, model, versions[0].version if versions else 0)
    if chain is not None:
        show_contrasts(view, replace(view.scope, chain=chain))
    if not versions:
        st.info("No predictor is trained yet. `parsewatch analyze` trains one.")
        return
    latest = versions[0]
    day = fmt.day_name(datetime.fromtimestamp(latest.time, UTC))
    section(
        "Quality against the baseline",
        f"Version {latest.version}, trained on {day}"
        " for all chains, and judged on the latest calls, which it had not seen. The baseline is"
        " the past rate of the chain and model.",
    )
    for column, stage in zip(
        side_by_side(len(latest.stages), narrowest=280), latest.stages, strict=True
    ):
        with column.container(border=True, height="stretch"):
            _stage(stage)


@st.cache_resource(max_entries=1, show_spinner=False)
def _predictor(version: int) -> Predictor:
    return Predictor.load()


def _choose(view: View) -> tuple[str | None, str | None]:
    pairs = [names for names, _ in totals_by(view.warehouse, view.scope, ["chain", "model"])]
    left, right = st.columns(2)
    with left:
        chains = [*dict.fromkeys(chain for chain, _ in pairs)]
        chain = address.select("For chain", "for", chains, next(iter(chains), None))
    with right:
        # By their shown names, since a URL cannot hold a model that has none.
        models = {fmt.name(model): model for each, model in pairs if each == chain}
        model = address.select("On model", "on", [*models], next(iter(models), None))
    return chain, models.get(model)


def _try(chain: str | None, model: str | None, version: int) -> None:
    left, right = st.columns(2)
    prompt = left.text_area("Prompt", placeholder="The rendered prompt")
    output = right.text_area("Output", placeholder="Leave it empty to predict before the call")
    with st.container(horizontal=True, vertical_alignment="center"):
        pressed = st.button("Predict", type="primary", disabled=chain is None)
        streaming = st.toggle("The output is still streaming")
    asked = live.kept("asked", None, lambda: pressed)
    if chain is None or not (asked or prompt or output):
        return
    risk = _predictor(version).predict(
        chain=chain,
        model=model,
        prompt=prompt or None,
        output=output or None,
        complete=not streaming,
    )
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        st.metric("Chance of failing", fmt.percent(risk.probability), width="content")
        reasons = (tag("p", sentence(reason)) for reason in risk.reasons)
        markup.show(markup.badge("high risk") if risk.high else "", *reasons)


def _stage(stage: StageMetrics) -> None:
    state = markup.badge("in use" if stage.in_use else "baseline")
    markup.show(tag("p", tag("b", stage.label), " ", state))
    if stage.classifier and stage.baseline:
        charts.calibration(stage.classifier, stage.baseline)
        scores = {
            "Brier score": "brier",
            "PR-AUC": "pr_auc",
            "Calibration error": "calibration_error",
        }
        both = (stage.classifier, stage.baseline)
        markup.table(
            ["", "Classifier", "Past rate"],
            (
                [label, *(number(f"{getattr(each, name):.3f}") for each in both)]
                for label, name in scores.items()
            ),
        )
    markup.show(markup.facts(stage.note))
