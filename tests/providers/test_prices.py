"""A retry costs what its provider lists for it."""

import pytest
from genai_prices import Usage, calc_price

import parsewatch
from parsewatch.analysis.prices import Tokens, cost
from parsewatch.libraries.hosting import provider_at
from tests.mock_providers import MODELS, Answer, Provider
from tests.providers.courses import BAD, COURSE, GOOD, PARSER, WAYS, Course, attempts_of, model
from tests.support import record
from tests.user import this_week

LISTED_AS = {
    **{name: name for name in ("openai", "azure", "groq", "mistral", "anthropic", "deepseek")},
    "responses": "openai",
    "gemini": "google",
    "bedrock": "aws",
}
USUAL = Tokens(100, 20)


def listed(name, provider=None, **cached):
    usage = Usage(input_tokens=100, output_tokens=20, **cached)
    return pytest.approx(float(calc_price(usage, name, provider_id=provider).total_price))


def retry_once(user, provider):
    assert user.invoke(parsewatch.heal(provider.llm, Course)) == COURSE


@pytest.mark.parametrize(("name", "seller"), LISTED_AS.items())
def test_a_retry_has_its_providers_price_for_a_cached_prompt(user, name, seller):
    retry_once(user, Provider(name, BAD, Answer(GOOD, cached=80)))
    retries = user.report()["retries"]
    assert retries["cost_usd"] == listed(MODELS[name], seller, cache_read_tokens=80)
    assert retries["unpriced"] == {}


@pytest.mark.parametrize("name", sorted(MODELS.keys() - {"ollama", "mistral"}))
def test_a_clean_call_keeps_its_provider_and_cached_tokens(user, name):
    for way in WAYS:
        getattr(user, way)(model(name, way, Answer(GOOD, cached=80)) | PARSER)
    facts = [(a["input_tokens"], a["cache_read_tokens"]) for a in attempts_of(user)]
    assert facts == [(100, 80)] * 2
    assert all(attempt["provider"] for attempt in attempts_of(user))


@pytest.mark.parametrize(
    ("client", "name"),
    [("ollama", "deepseek-r1"), ("openai", "deepseek-r1:8b"), ("openai", "openai/gpt-oss-20b")],
)
def test_a_local_model_is_free(user, client, name):
    retry_once(user, Provider(client, BAD, GOOD, model=name))
    assert user.report()["retries"]["cost_usd"] == 0


def test_a_total_says_what_it_leaves_out(user):
    retry_once(user, Provider("openai", BAD, GOOD))
    retry_once(user, Provider("openai", BAD, GOOD, model="house-model"))
    retries = user.report()["retries"]
    assert (retries["cost_usd"], retries["unpriced"]) == (listed("gpt-4o-mini"), {"house-model": 1})
    assert "leave out 1 retry on `house-model`" in user.cli("report", "--week", this_week()).stdout


def test_a_record_may_give_the_facts_of_its_price(user):
    facts = {"model": "intake", "served_model": "claude-sonnet-4-5", "provider": "anthropic"}
    facts |= {"input_tokens": 100, "output_tokens": 20, "cache_write_tokens": 90}
    attempts = [{"output": BAD, **facts}, {"output": GOOD, **facts}]
    user.load([record(attempts=attempts), record(attempts=attempts[1:])])
    assert user.report()["retries"]["cost_usd"] == listed(
        "claude-sonnet-4-5", cache_write_tokens=90
    )
    assert [{key: each[key] for key in facts} for each in attempts_of(user)] == [facts] * 3


@pytest.mark.parametrize(
    ("address", "name", "seller"),
    [
        ("https://api.openai.com/v1", "gpt-4o-mini", "openai"),
        ("https://api.groq.com/openai/v1", "openai/gpt-oss-20b", "groq"),
        ("https://openrouter.ai/api/v1", "deepseek/deepseek-r1", "openrouter"),
        ("https://gateway.example.com", "claude-sonnet-4-5", "anthropic"),
        ("http://10.0.0.7:4000", "claude-sonnet-4-5", "anthropic"),
    ],
)
def test_openais_client_is_priced_by_where_it_points(address, name, seller):
    assert cost(provider_at(address, name), name, 1, USUAL) == listed(name, seller)


def test_a_record_with_no_provider_is_priced_by_its_models_name():
    assert cost("", "gpt-4o-mini", 1, USUAL) == listed("gpt-4o-mini")
    assert cost("", "ministral-8b-latest", 1, USUAL) == listed("ministral-8b-latest")
    assert cost("", MODELS["bedrock"], 1, USUAL) == listed(MODELS["bedrock"], "aws")
    assert cost("", "deepseek-r1:8b", 1, USUAL) is None


def test_more_cached_tokens_than_input_are_priced_as_all_of_it():
    overstated = cost("openai", "gpt-4o-mini", 1, Tokens(100, 20, 500))
    assert overstated == listed("gpt-4o-mini", cache_read_tokens=100)


def test_many_small_requests_do_not_pay_the_price_of_a_long_one():
    one = cost("", "gemini-2.5-pro", 1, Tokens(1_000, 100))
    many = cost("google_genai", "models/gemini-2.5-pro", 1_000, Tokens(1_000_000, 100_000))
    assert many == pytest.approx(1_000 * one)
