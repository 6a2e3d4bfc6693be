import hmac
import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.documents import Document
from langchain_core.messages import HumanMessage, SystemMessage
from langchain_core.prompt_values import ChatPromptValue

from parsewatch import hash_input
from tests.support import python

CHAT = '[{"content":"Be brief.","role":"system"},{"content":"你好","role":"user"}]'


@pytest.mark.parametrize(
    ("value", "canonical"),
    [
        ("你好", "你好"),
        ({"text": "你好"}, "你好"),
        ([HumanMessage("你好")], "你好"),
        ({"messages": [{"role": "user", "content": "你好"}]}, "你好"),
        ({"text": "你好", "limit": 3}, '{"limit":3,"text":"你好"}'),
        ([SystemMessage("Be brief."), HumanMessage("你好", id="7")], CHAT),
        ([("system", "Be brief."), ("human", "你好")], CHAT),
        (ChatPromptValue(messages=[SystemMessage("Be brief."), HumanMessage("你好")]), CHAT),
    ],
)
def test_the_hash_is_the_hmac_of_the_canonical_form(value, canonical, monkeypatch):
    monkeypatch.setenv("PARSEWATCH_HASH_KEY", "key")
    assert hash_input(value) == hmac.new(b"key", canonical.encode(), "sha256").hexdigest()


def test_documents_are_told_apart():
    assert hash_input({"docs": [Document("one")]}) != hash_input({"docs": [Document("two")]})


def test_the_hosts_objects_are_neither_consumed_nor_asked():
    class Touchy:
        def __repr__(self):
            raise AssertionError

    cycle, numbers = [], iter([1, 2])
    cycle += [cycle] * 50
    value = {"a": threading.Lock(), "b": cycle, "c": numbers, "d": Touchy(), 5: "\ud83d"}
    assert hash_input(value) == hash_input(value)
    assert list(numbers) == [1, 2]


def test_processes_that_start_together_make_one_private_key(home):
    script = "import parsewatch; print(parsewatch.hash_input('x'))"
    with ThreadPoolExecutor(6) as threads:
        hashes = set(threads.map(lambda _: python(script).stdout.strip(), range(6)))
    assert hashes == {hash_input("x")}
    assert [path.name for path in home.iterdir()] == ["hash.key"]
    assert stat.S_IMODE((home / "hash.key").stat().st_mode) == 0o600
