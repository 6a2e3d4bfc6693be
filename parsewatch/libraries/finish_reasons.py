"""Why a response ended, whatever its provider calls that."""

import re
from functools import lru_cache
from typing import Literal

Finish = Literal["stop", "length", "filter", "refusal", "malformed", "aborted"]

_FINISHES: dict[Finish | None, str] = {
    "length": r"length|max.*tokens?|token_?limit|context_?(?:window|exceeded)|error_limit"
    r"|incomplete$|continuation",
    "filter": r"filter|safety|recitation|block|prohibited|spii|guardrail|sensitive|toxic|armor"
    r"|^language$|escalation|^pup_",
    "refusal": r"refus",
    "malformed": r"malformed|unexpected_tool|too_many_tool|schema_enforcement",
    "aborted": r"abort|error|cancel|fail|interrupt|time_?out|insufficient|overload|^other$",
    None: r"^(?:null|none)$|unspecified",
}


@lru_cache(256)
def finish_of(reason: str | None) -> Finish | None:
    """A finish reason in any provider's spelling. `aborted` is the server's doing."""
    if not reason:
        return None
    lowered = str(reason).lower()[:100]
    return next((name for name, words in _FINISHES.items() if re.search(words, lowered)), "stop")
