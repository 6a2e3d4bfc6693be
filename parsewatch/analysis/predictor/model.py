"""The trained model as plain data, and its stored form: compressed JSON, checked when read."""

import math
import zlib
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from parsewatch.analysis.predictor import rates
from parsewatch.analysis.predictor.cases import PROMPT_SUBJECTS, TEXT_SUBJECTS, Case, StageName
from parsewatch.analysis.predictor.reading import Contract

FORMAT = 1
"""Raise it when a feature changes: older models are then trained anew, not misread."""
LARGEST_STORED_BYTES = 2_000_000
_LARGEST_JSON_BYTES = 8_000_000
_MOST_TREES = 500
_DEEPEST_TREE = 16
_SUBJECTS = (*PROMPT_SUBJECTS, *TEXT_SUBJECTS)

_LogOdds = Annotated[float, Meta(ge=-100, le=100)]


class TreeNode(Struct, array_like=True, omit_defaults=True, gc=False):
    value: _LogOdds
    """A leaf's share of the log-odds, or the mean over the leaves below."""
    feature: Annotated[int, Meta(ge=0)] = 0
    threshold: float = 0.0
    branches: "tuple[TreeNode, TreeNode] | None" = None


class Stage(Struct):
    counts: rates.Counts
    intercept: _LogOdds
    trees: Annotated[list[TreeNode], Meta(max_length=_MOST_TREES)]

    def predict(self, case: Case) -> tuple[float, dict[str, float]]:
        """The probability of a failure, and how far each measure moved its log-odds."""
        if case.sign and (case.breaks_a_rule or not self.trees):
            return rates.rate_of_sign(self.counts, *case.groups), {}
        row = case.measures + rates.history(self.counts, *case.groups)
        effects = [0.0] * len(row)
        log_odds = self.intercept
        for node in self.trees:
            while branches := node.branches:
                below = branches[row[node.feature] > node.threshold]
                effects[node.feature] += below.value - node.value
                node = below
            log_odds += node.value
        measured = zip(_SUBJECTS, effects[: len(case.measures)], strict=False)
        return (1 + math.tanh(log_odds / 2)) / 2, dict(measured)


class Model(Struct):
    format: int = FORMAT
    counts: rates.Counts = {}
    """The counts behind the baseline."""
    stages: dict[StageName, Stage] = {}
    """The stages whose classifier beat the baseline."""
    signs: dict[StageName, rates.Counts] = {}
    """For each other stage of text, how texts have fared by what the parser's rules say of them."""
    contracts: dict[str, list[Contract]] = {}
    """The contracts of each chain's latest calls, newest first, by the chain's key."""


class DamagedModel(ValueError):
    pass


def encode(model: Model) -> bytes:
    return zlib.compress(msgspec.json.encode(model))


def decode(stored: bytes) -> Model:
    """Whoever can write to the warehouse wrote this, so nothing in it is taken on trust."""
    try:
        text = zlib.decompressobj().decompress(stored, _LARGEST_JSON_BYTES)
        model = msgspec.json.decode(text, type=Model)
    except (zlib.error, ValueError, msgspec.DecodeError, RecursionError, TypeError) as error:
        raise DamagedModel(f"it cannot be read ({type(error).__name__})") from None
    if model.format != FORMAT:
        raise DamagedModel("another release of parsewatch trained it")
    for name, stage in model.stages.items():
        sign, subjects = ("", PROMPT_SUBJECTS) if name == "prompt" else ("open", _SUBJECTS)
        width = len(subjects) + len(rates.history({}, "", "", sign, sign))
        if not all(_fits(tree, width, _DEEPEST_TREE) for tree in stage.trees):
            raise DamagedModel("a tree in it is malformed")
    return model


def _fits(node: TreeNode, width: int, depth: int) -> bool:
    if node.branches is None:
        return True
    below = (_fits(branch, width, depth - 1) for branch in node.branches)
    return depth > 0 and node.feature < width and all(below)
