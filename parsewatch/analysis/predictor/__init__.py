"""Predicts that a response will not parse: before the call, during the stream and after it."""

from parsewatch.analysis.predictor.serving import Predictor, Risk

__all__ = ["Predictor", "Risk"]
