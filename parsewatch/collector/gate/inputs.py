"""What a call was given, sorted into the input and the program's own words."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Any

from parsewatch.collector.observations import ObservedCall
from parsewatch.privacy.hashing import texts_in
from parsewatch.privacy.quotations import Public, Quotations, Words, triples, words_of
from parsewatch.privacy.schema_parts import texts_of

# LangChain's name for the variable that tells the model the schema.
_FORMAT_VARIABLE = "format_instructions"


class Inputs:
    """Nothing is read until it is asked for, which for most calls is never."""

    def __init__(self, seen: ObservedCall) -> None:
        self._seen = seen

    def echoed_by(self, attempt: int) -> list[Any]:
        """What an attempt's output may echo, but for the earlier outputs that a retry is shown."""
        seen = self._seen
        if not attempt:
            return [seen.input, seen.prompt, seen.attempts[0].input]
        outputs = [each.output for each in seen.attempts[:attempt]]
        later = texts_in([each.input for each in seen.attempts[: attempt + 1]])
        new = [text for text in later if not any(text.strip() in output for output in outputs)]
        return [seen.input, seen.prompt, new]

    def quotations(self, public: Public, attempt: int = 0) -> Quotations:
        """Of all that the model had been sent by that attempt."""
        sent = [self._variables, self._seen.prompt]
        sent += [each.input for each in self._seen.attempts[: attempt + 1]]

        def has_triple(triple: Words) -> bool:
            is_wording = triple in self._wording and not self.of_variables.has(triple)
            return is_wording or public.has_triple(triple)

        return Quotations(_values(sent), Public(public.words, has_triple))

    @cached_property
    def of_variables(self) -> Quotations:
        """Without the rest of the prompt, which may well spell out a static schema."""
        given = self._seen.prompt if self._seen.input is None else self._variables
        return Quotations(_values(given), Public())

    @cached_property
    def values(self) -> frozenset[str]:
        """The whole text of each variable or message."""
        return frozenset(texts_in(self._variables))

    @cached_property
    def instructions(self) -> str:
        """The words of the system messages, and of the prompt around a template's variables."""
        given, prompt = self._seen.input, ""
        if self._seen.template is not None and given:
            prompt = self._seen.prompt or ""
            for variable in sorted(texts_in(self._variables), key=len, reverse=True)[:20]:
                prompt = prompt.replace(variable, "\n") if len(variable) > 3 else prompt
        messages = given if isinstance(given, list) else ()
        system = [m for m in messages if isinstance(m, dict) and m.get("role") == "system"]
        return " ".join(words_of("\n".join([prompt, *texts_in(system)])))

    @cached_property
    def _variables(self) -> Any:
        given = self._seen.input
        if isinstance(given, dict):
            return [value for name, value in given.items() if name != _FORMAT_VARIABLE]
        return given

    @cached_property
    def _wording(self) -> frozenset[Words]:
        given = self._seen.input
        stated = given.get(_FORMAT_VARIABLE) if isinstance(given, dict) else None
        # A template without variables was made from the input.
        template = self._seen.template if given else None
        return _triples_of(template or "") | _triples_of(str(stated or ""))


def _values(given: Any) -> Iterator[str]:
    if isinstance(given, dict) and given.keys() == {"role", "content"}:
        yield from _values(given["content"])
    elif isinstance(given, list):
        for item in given:
            yield from _values(item)
    else:
        yield from texts_of(given)


@lru_cache(maxsize=64)
def _triples_of(text: str) -> frozenset[Words]:
    return frozenset(triples(words_of(text)))
