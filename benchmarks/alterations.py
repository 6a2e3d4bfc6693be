"""Whether a mended value says what the reply does."""

import json
import re

CONTROL_FOR_COMMAND = re.compile(r"[\x08\x0c][a-z]|\t(?:imes|ext|heta|an)|\r(?:ight|ho)|\neq\b")


def strings(value):
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from strings(part)
    elif isinstance(value, str):
        yield value


def skeleton(text):
    """The text without blanks and backslashes, which escaping may rightly change."""
    return re.sub(r"\\[nrt]|[\s\\]", "", text)


def alteration(output, value):
    """How a value departs from the reply, by tests that use neither library's reading of it."""
    texts = list(strings(value))
    if any(CONTROL_FOR_COMMAND.search(text) for text in texts):
        return "a LaTeX command became a control character"
    decoded = re.sub(r"(?:\\u[0-9a-fA-F]{4})+", lambda found: json.loads(f'"{found[0]}"'), output)
    written = skeleton(decoded)
    if any(skeleton(text) not in written for text in texts):
        return "a string is not in the reply"
    return None
