"""The reasons for which a value that can be read may not be the one that the model meant."""

from enum import Enum

_PROSE = "envelope.surrounding_text"
_SECOND = "envelope.multiple_objects"
_NOTATION = "syntax.non_json_dialect"


class Doubt(Enum):
    """Each has the category that it is recorded under, and the words that a model is told."""

    DISOWNED = _PROSE, "The text around the JSON does not give it as the answer."
    TEMPLATE = _PROSE, "The JSON holds placeholders, not an answer."
    REVISED = _PROSE, "The text around the JSON changes or qualifies it."
    UNRELATED = _PROSE, "The text around the JSON may change it. Give the JSON alone."
    SEVERAL = _SECOND, "The reply holds more than one answer."
    REPEATED_KEY = _SECOND, "A key is given twice, with different values."
    COMMENT = _NOTATION, "A comment in the JSON may change a value."
    TWO_READINGS = _NOTATION, "Part of the JSON is no JSON value, or has two readings."
    UNFINISHED = "response.truncated", "The JSON stops before its end."
    DIGITS = "value.number_format", "A number would lose digits, or has two readings."
    DROPPED_KEY = "shape.extra_field", "A key outside the schema holds or changes the answer."
    ECHO = "shape.schema_echo", "The JSON repeats the prompt's example, and does not answer."

    def __init__(self, category: str, reason: str) -> None:
        self.category = category
        self.reason = reason


def doubt_named_in(message: str) -> Doubt | None:
    return next((doubt for doubt in Doubt if doubt.reason in message), None)
