import openai
import pytest

from examples.openai_sdk import extract
from tests.stacks.provider import Provider, Reply


def test_the_plain_sdk_example_records_retries_and_provider_errors(recorded):
    replies = [Reply('{"name": "x", "credit": "3学分"}'), Reply('{"name": "x", "credit": 3}')]
    client = Provider(*replies, Reply(status=429)).openai()
    assert extract(client, "数据结构").credit == 3
    with pytest.raises(openai.RateLimitError):
        extract(client, "线性代数")
    recovered, limited = recorded()
    assert (recovered.chain, recovered.outcome) == ("CourseInfo", "recovered")
    assert [finding.category for finding in recovered.attempts[0].findings] == [
        "value.unit_in_number"
    ]
    assert recovered.attempts[1].input_tokens == 102
    assert limited.attempts[0].findings[0].category == "provider.rate_limit"
