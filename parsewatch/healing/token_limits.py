"""How much a model may write, as far as its settings say."""

from typing import Any

from parsewatch.libraries.introspection import field

_TOKEN_LIMITS = (
    *("max_tokens", "max_completion_tokens", "max_output_tokens"),
    *("max_new_tokens", "num_predict"),
)


def has_higher_limit(model: Any, other: Any) -> bool:
    """Whether a model may write more than another. One with no stated limit is taken to."""
    limit, other_limit = _token_limit(model), _token_limit(other)
    return limit is None or other_limit is None or limit > other_limit


def _token_limit(model: Any) -> int | None:
    while model is not None:
        settings = {**vars(model), **(field(model, "kwargs") or {})}
        for name in _TOKEN_LIMITS:
            if isinstance(limit := settings.get(name), int):
                return limit
        model = field(model, "bound")
    return None
