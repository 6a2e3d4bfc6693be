"""Whether a payload is only the prompt's own example."""

from parsewatch.diagnosis.reading.envelope import MAX_CHARACTERS, Envelope, open_envelope
from parsewatch.diagnosis.repairing import wording
from parsewatch.diagnosis.repairing.parts import leaves_of
from parsewatch.diagnosis.repairing.prose import prose_around, words_in
from parsewatch.diagnosis.schema.compiled import SchemaNode

_INTRODUCTION = 200
_TEXTS_SOUGHT = 20


def is_echo(
    text: str, envelope: Envelope, schema: SchemaNode, prompt: str, *, is_repeated: bool
) -> bool:
    """A right answer may equal an example, but then the rest of the prompt bears out its texts.

    `is_repeated` says that the model was told of the echo. If it gives it again alone, it means it.
    """
    value = envelope.payloads[0].value
    if "{" not in prompt or len(prompt) > MAX_CHARACTERS:
        return False
    leaves = leaves_of(value, schema)
    texts = [leaf.value for leaf in leaves if leaf.is_free_text and leaf.value][:_TEXTS_SOUGHT]
    if not any(each in prompt for each in texts):
        return False
    examples = [each for each in open_envelope(prompt, schema).payloads if each.value == value]
    if not examples:
        return False
    before, after = prompt[: examples[0].start], prompt[examples[-1].end :]
    if any(map(words_in, prose_around(text, envelope))):
        # What precedes an example is its own input. A lone label may be listed anywhere.
        rest = after if len(leaves) > 1 else before + after
    elif (
        len(leaves) > 1 and not is_repeated and wording.ILLUSTRATES.search(before[-_INTRODUCTION:])
    ):
        rest = before + after
    else:
        return False
    return not any(each.casefold() in rest.casefold() for each in texts)
