"""A call as the classifier sees it. Training and serving both come through here."""

import re
from typing import Literal, NamedTuple, get_args

from msgspec.structs import astuple

from parsewatch.analysis.predictor.reading import Reading
from parsewatch.records import PromptMeasures

StageName = Literal["prompt", "stream", "output"]
STAGES: tuple[StageName, ...] = get_args(StageName)

_COUNTED_CHARACTERS = 2_000
_UNMEASURED = (-1,) * len(PromptMeasures.__struct_fields__)
_NUMBER_VALUE = re.compile(r'":\s*"?(-?\d{1,15}(?:\.\d+)?)')

# No square brackets and no `@`: a mask adds the one and removes the other.
_MARKS = {
    "\n": "line breaks",
    "{": "braces",
    '"': "quotes",
    "'": "single quotes",
    "`": "backticks",
    "$": "dollar signs",
    "\\": "backslashes",
    "\\\\": "doubled backslashes",
    "\\n": "escaped line breaks",
    '\\"': "escaped quotes",
    "=": "equals signs",
    "^": "carets",
    "(": "parentheses",
    "*": "asterisks",
    ":": "colons",
}

PROMPT_SUBJECTS = tuple(
    f"the prompt's number of {name.replace('non_ascii', 'non-ASCII characters')}"
    for name in PromptMeasures.__struct_fields__
)
TEXT_SUBJECTS = (
    "the reply's length",
    "the length of the text before the answer",
    "the reply's number of non-ASCII characters",
    "the reply's number of lone backslashes",
    "the reply's number of fields",
    "the reply's largest number",
    "the reply's smallest number",
    *(f"the reply's number of {name}" for name in _MARKS.values()),
)


class Case(NamedTuple):
    chain: str
    model: str
    sign: str
    outlook: str
    measures: tuple[float, ...]
    """The values of `PROMPT_SUBJECTS`, then of `TEXT_SUBJECTS` where there is a text."""

    @property
    def groups(self) -> tuple[str, str, str, str]:
        """The names under which `rates` counts it."""
        return self.chain, self.model, self.sign, self.outlook

    @property
    def breaks_a_rule(self) -> bool:
        """Trees know only the failures that they have seen, so they are not asked about these."""
        return self.outlook in ("astray", "doomed")


def before_call(chain: str, model: str, prompt: PromptMeasures | None) -> Case:
    return Case(chain, model, "", "", astuple(prompt) if prompt else _UNMEASURED)


def with_text(case: Case, text: str, reading: Reading) -> Case:
    head = text[:_COUNTED_CHARACTERS]
    numbers = [float(number) for number in _NUMBER_VALUE.findall(head)]
    measures = (
        len(head),
        len(text) - len(reading.payload) if reading.payload else -1,
        len(head) - len(head.encode("ascii", "ignore")),
        head.count("\\") - 2 * head.count("\\\\") - head.count("\\n") - head.count('\\"'),
        head.count('":'),
        max(numbers, default=0),
        min(numbers, default=0),
        *map(head.count, _MARKS),
    )
    return Case(case.chain, case.model, reading.sign, reading.outlook, case.measures + measures)
