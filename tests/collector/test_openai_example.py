import openai
import pytest

from examples.openai_sdk import extract
from parsewatch import ParseWatch, hash_input
from tests.scenarios.server import MockProvider, Reply
from tests.support import stored_calls


def test_the_plain_sdk_example_records_retries_and_provider_errors():
    handler = ParseWatch()
    replies = [Reply('{"name": "x", "credit": "3学分"}'), Reply('{"name": "x", "credit": 3}')]
    with MockProvider(*replies, Reply(status=429)) as server:
        client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="x", max_retries=0)
        assert extract(client, handler, "数据结构").credit == 3
        with pytest.raises(openai.RateLimitError):
            extract(client, handler, "线性代数")
    assert handler.flush()
    recovered, limited = stored_calls()
    assert (recovered.outcome, recovered.input_hash) == ("recovered", hash_input("数据结构"))
    assert [finding.category for finding in recovered.attempts[0].findings] == [
        "value.unit_in_number"
    ]
    assert recovered.attempts[1].input_tokens == 20
    assert limited.attempts[0].findings[0].category == "provider.rate_limit"
