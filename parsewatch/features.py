"""Coarse measures of a prompt, taken when recording and when predicting."""

from parsewatch.records import PromptMeasures

_COUNTED_AT_EACH_END = 2_000
_UNCOUNTED = bytes(set(range(128)) - set(b'\n\\{"`$'))


def measure_prompt(prompt: str) -> PromptMeasures:
    """Past 4,000 characters only the two ends are counted, so a long prompt costs no more."""
    text = prompt
    if len(prompt) > 2 * _COUNTED_AT_EACH_END:
        text = prompt[:_COUNTED_AT_EACH_END] + prompt[-_COUNTED_AT_EACH_END:]
    in_ascii = text.encode("ascii", "ignore")
    count = in_ascii.translate(None, _UNCOUNTED).decode().count
    return PromptMeasures(
        characters=len(prompt),
        lines=count("\n") + 1,
        non_ascii=len(text) - len(in_ascii),
        backslashes=count("\\"),
        braces=count("{"),
        quotes=count('"'),
        backticks=count("`"),
        dollars=count("$"),
    )
