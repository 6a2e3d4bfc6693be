"""Why a response ended, whatever its provider calls that."""

import re
from functools import lru_cache
from typing import Literal

Finish = Literal["stop", "length", "filter", "refusal", "malformed"]

_FINISHES: dict[Finish, str] = {
    "length": r"length|max.*tokens?|token_?limit|context_?window|incomplete$",
    "filter": r"filter|safety|recitation|blocklist|prohibited|spii|guardrail|sensitive|toxic",
    "refusal": r"refus",
    "malformed": r"malformed|unexpected_tool",
}


@lru_cache(256)
def finish_of(reason: str | None) -> Finish | None:
    """A finish reason in any provider's spelling."""
    if not reason:
        return None
    lowered = str(reason).lower()[:100]
    return next((name for name, words in _FINISHES.items() if re.search(words, lowered)), "stop")
