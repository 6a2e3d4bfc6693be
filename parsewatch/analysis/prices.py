"""List prices of models, from the table that genai-prices ships. Nothing is fetched."""

from functools import lru_cache


@lru_cache(maxsize=4096)
def cost(model: str, requests: int, input_tokens: int, output_tokens: int) -> float | None:
    """US dollars for all the requests, or None where the tokens or the price are unknown."""
    if not (model and requests and input_tokens + output_tokens):
        return None
    from genai_prices import Usage, calc_price

    # Some prices step up with the size of a request, so the total must not pass for one.
    usual = Usage(input_tokens=input_tokens // requests, output_tokens=output_tokens // requests)
    try:
        price = calc_price(usual, model.rpartition("/")[2])
    except LookupError:
        return None
    parts = (
        (price.input_price, input_tokens, input_tokens // requests),
        (price.output_price, output_tokens, output_tokens // requests),
    )
    return sum(float(each) * tokens / priced for each, tokens, priced in parts if priced)
