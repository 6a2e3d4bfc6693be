"""Masks or removes what the model wrote, and what was said of it."""

import re
from collections.abc import Callable
from functools import cached_property

from parsewatch.collector.gate.inputs import Inputs
from parsewatch.collector.gate.own_words import own_spans, stock_spans
from parsewatch.collector.gate.stored_schema import StoredSchema
from parsewatch.privacy.cleaning import NAME_CHARACTERS, clean_name
from parsewatch.privacy.masking import PAST_THE_CUT, Masked, Masker
from parsewatch.privacy.named_values import Span
from parsewatch.privacy.names import masked_name
from parsewatch.privacy.quotations import Public, Quotations, between, triples, words_of
from parsewatch.records import Attempt, Finding

OUTPUT_CHARACTERS = 32_000
ERROR_CHARACTERS = 2_000
_MOST_STOCK_MESSAGES = 100

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_LONG_BOUND = re.compile(r"(?<= )-?[\d.]{4,}(?= \[type=|$)", re.MULTILINE)
_STEP = re.compile(r"[^.\[\]]+")
_PLAIN_FIELD = re.compile(r"[a-z_.\[\]*]+")


class AttemptTexts:
    """Masks the texts of one attempt, whose error was `raised`, after those of the `earlier`."""

    def __init__(
        self,
        attempt: Attempt,
        raised: object,
        earlier: tuple[Attempt, ...],
        inputs: Inputs,
        schema: StoredSchema,
        own_mask: Callable[[str], str] | None,
    ) -> None:
        self._attempt = attempt
        self._raised = raised
        self._earlier = earlier
        self._inputs = inputs
        self._schema = schema
        self._mask = Masker(inputs.echoed_by(len(earlier)), own_mask)
        self._mask_message = Masker(inputs.echoed_by(0), own_mask) if earlier else self._mask

    def mask(self) -> None:
        """What the user's mask raises is passed on."""
        attempt = self._attempt
        output = self._mask(attempt.output or "", OUTPUT_CHARACTERS)
        attempt.error = attempt.error and self._message(attempt.error, ERROR_CHARACTERS)
        attempt.tool_name = (
            attempt.tool_name and self._mask(attempt.tool_name, NAME_CHARACTERS).text
        )
        attempt.findings = tuple([self._finding(each, output) for each in attempt.findings])
        if attempt.output is not None:
            attempt.output, attempt.masked, attempt.cut = output.text, output.changed, output.cut

    def _finding(self, finding: Finding, output: Masked) -> Finding:
        def masked(words: str, is_the_models: bool) -> str:
            if is_the_models:
                whole = self._mask(words, NAME_CHARACTERS).text
            else:
                whole = self._message(words, NAME_CHARACTERS)
            return clean_name(output.without_pieces(whole, finding.start, finding.end))

        field, detail = _without_withheld(finding.field, self._schema), finding.detail
        if field and not _is_in_schema(field, self._schema):
            field = masked(masked_name(field, self._quotations), is_the_models=True)
        if detail:
            is_the_models = detail.lower() in output.original.lower()
            detail = _NUMBER.sub("#", masked(detail, is_the_models))
        place = None
        if finding.start is not None and finding.end is not None:
            place = output.place(finding.start, finding.end)
        start, end = place or (None, None)
        return Finding(
            finding.category, field and clean_name(field), start, end, finding.shape, detail
        )

    def _message(self, text: str, limit: int) -> str:
        head = text[: limit + PAST_THE_CUT]
        quoted = self._withheld_spans(head) if self._schema.withheld else []
        if not _is_stock(head, self._schema):
            quoted += self._quotations.spans(head, own_spans(head, self._raised, self._inputs))
        return self._mask_message(text, limit, quoted).text

    def _withheld_spans(self, text: str) -> list[Span]:
        """Pydantic's messages quote choices, patterns and names, and end in bounds."""
        bounds = [
            (*found.span(), "input")
            for found in _LONG_BOUND.finditer(text)
            if not self._schema.withheld.isdisjoint([found[0], f"{found[0]}.0"])
        ]
        return bounds + [
            (*found.span(), "input")
            for withheld in self._schema.withheld
            for spelling in {withheld, repr(withheld)[1:-1]}
            if len(spelling) > 1 and spelling in text
            for found in re.finditer(
                rf"""(?:(?<=['"`.])|^|(?<=for )){re.escape(spelling)}(?=['"`.]|$)""", text, re.M
            )
        ]

    @cached_property
    def _quotations(self) -> Quotations:
        public = self._schema.public
        fields = [each.field or "" for each in self._attempt.findings]
        words = words_of(" ".join(filter(_PLAIN_FIELD.fullmatch, fields)))
        # A retry's prompt repeats the earlier errors.
        told = set(triples(words_of("\n".join(each.error or "" for each in self._earlier))))
        known = Public({*public.words, *words}, lambda t: t in told or public.has_triple(t))
        return self._inputs.quotations(known, len(self._earlier))


def _is_stock(message: str, schema: StoredSchema) -> bool:
    """Whether it has only a library's and the schema's words, and so can quote no input."""
    if message in schema.stock_messages:
        return True
    rest = " ".join(
        message[start:end] for start, end in between(stock_spans(message), len(message))
    )
    is_stock = all(word in schema.public.words for word in words_of(rest))
    if is_stock and len(schema.stock_messages) < _MOST_STOCK_MESSAGES:
        schema.stock_messages.add(message)
    return is_stock


def remove_words(attempt: Attempt, schema: StoredSchema) -> None:
    """Leave no word of the model's."""
    attempt.output = attempt.error = attempt.tool_name = None
    if attempt.findings:
        attempt.findings = tuple([_wordless(finding, schema) for finding in attempt.findings])


def _wordless(finding: Finding, schema: StoredSchema) -> Finding:
    field = _without_withheld(finding.field, schema)
    field = clean_name(field) if field and _is_in_schema(field, schema) else None
    return Finding(finding.category, field=field, shape=finding.shape)


def _without_withheld(field: str | None, schema: StoredSchema) -> str | None:
    if not (field and schema.withheld):
        return field
    for name in schema.withheld:
        if "." in name:
            field = field.replace(name, "*")
    return _STEP.sub(lambda step: "*" if step[0] in schema.withheld else step[0], field)


def _is_in_schema(field: str, schema: StoredSchema) -> bool:
    names = set(_STEP.findall(field)) - {"*"}
    return schema.text is not None and names <= schema.parts.names | schema.unlisted_names
