"""List prices of models, from the table that genai-prices ships. Nothing is fetched."""

import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from parsewatch.libraries.hosting import LOCAL, names_weights

_RUN_LOCALLY = re.compile(rf"^{LOCAL}$|ollama|llama_?cpp|llamafile|vllm|gpt4all|mlx|pipeline")
_BEDROCK_ID = re.compile(r"(?:[a-z-]+\.){1,2}[a-z].*:\d+")


class Tokens(NamedTuple):
    """The totals of some requests. Those read from or written to a cache are part of the input."""

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


@lru_cache(maxsize=4096)
def cost(provider: str, model: str, requests: int, tokens: Tokens) -> float | None:
    """US dollars for all the requests, or None where the tokens or the price are unknown."""
    if _RUN_LOCALLY.search(provider.lower()) and "." not in provider:
        return None if model.endswith("cloud") else 0.0  # Ollama also relays to its own service
    if not (model and requests and tokens.input_tokens + tokens.output_tokens):
        return None
    # Some prices step up with the size of a request, so the total must not pass for one.
    written = min(tokens.cache_write_tokens, tokens.input_tokens)
    read = min(tokens.cache_read_tokens, tokens.input_tokens - written)
    totals = tokens._replace(cache_read_tokens=read, cache_write_tokens=written)._asdict()
    usual = {name: Decimal(total * 1000 // requests) / 1000 for name, total in totals.items()}
    return next((float(each * requests) for each in _prices(provider, model, usual)), None)


def _prices(provider: str, model: str, usage: dict[str, Any]) -> Iterator[Decimal]:
    """The provider's own price, and then that of the model's maker."""
    from genai_prices import Usage, calc_price

    bare = model.rpartition("/")[2]
    if "bedrock" in provider or _BEDROCK_ID.fullmatch(bare):
        provider = "aws"
    for name in dict.fromkeys((model, bare)) if provider else ():
        with suppress(LookupError):
            if "." in provider:
                yield calc_price(
                    Usage(**usage), name, provider_api_url=f"https://{provider}"
                ).total_price
            else:
                yield calc_price(Usage(**usage), name, provider_id=provider).total_price
    with suppress(LookupError):
        found = calc_price(Usage(**usage), bare)
        # The table would take `deepseek-r1:8b` for the service whose name it starts with.
        if not names_weights(bare) or names_weights(found.model.id):
            yield found.total_price
