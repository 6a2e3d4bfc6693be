"""What shows that a prompt asks an earlier question again."""

import re
from collections.abc import Iterable


def holds_whole(prompt: str, texts: Iterable[str]) -> bool:
    """Whether there are texts, and each is in the prompt. `item 1` is not in `item 12`."""
    given = [text for text in texts if text]
    return bool(given) and all(_holds(prompt, text) for text in given)


def _holds(prompt: str, text: str) -> bool:
    start = prompt.find(text)
    if start < 0:
        return False
    around = prompt[max(start - 1, 0) : start] + prompt[start + len(text) :][:1]
    return not re.search(r"\w", around)
