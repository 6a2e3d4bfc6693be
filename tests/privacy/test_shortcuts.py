"""Each quick way to an answer agrees with the plain one."""

import hmac
import json
import re
from itertools import product

from hypothesis import given
from hypothesis import strategies as st

from parsewatch.features import measure_prompt
from parsewatch.privacy.hashing import HashKey
from parsewatch.privacy.names import masked_name
from parsewatch.privacy.quotations import Public, Quotations, words_of
from parsewatch.scripts import SYLLABIC, UNSPACED

ODD = '\0\n\x1f\x7f\x85\u2028\ud83d😀 "/\\{`$_-aZ9é²汉한ก'
TEXTS = st.text(st.sampled_from(ODD) | st.characters(), max_size=30)
VALUES = TEXTS | st.floats() | st.integers() | st.none()
INPUTS = st.recursive(VALUES, lambda each: st.lists(each) | st.dictionaries(TEXTS, each))
MESSAGES = st.lists(st.dictionaries(TEXTS, TEXTS | st.just("汉字" * 1_000), max_size=3), max_size=3)


@given(INPUTS | MESSAGES)
def test_any_input_is_hashed_as_the_standard_library_spells_it(value):
    spelt = json.dumps(value, ensure_ascii=False, sort_keys=True, separators=(",", ":"))
    content = (value if isinstance(value, str) else spelt).encode("utf-8", "surrogatepass")
    assert HashKey("key").hash(value) == hmac.new(b"key", content, "sha256").hexdigest()


@given(TEXTS)
def test_a_prompts_marks_are_counted(text):
    measures = measure_prompt(text)
    counted = (measures.lines - 1, measures.backslashes, measures.braces, measures.quotes)
    assert (*counted, measures.backticks, measures.dollars) == tuple(map(text.count, '\n\\{"`$'))
    assert measures.non_ascii == sum(not character.isascii() for character in text)


@given(TEXTS.filter(lambda text: not {"\\", "%"} & set(text)))
def test_words_are_runs_of_letters_and_digits_or_single_unspaced_characters(text):
    alone = UNSPACED + SYLLABIC
    assert words_of(text) == re.findall(rf"[{alone}]|[^\W_{alone}]+", text.lower())


def test_an_input_has_the_same_runs_of_words_however_often_it_is_asked():
    texts = ["An ant, and 汉字", "ant an"]
    runs = [run for n in (1, 2, 3) for run in product(["an", "ant", "and", "汉", "字"], repeat=n)]
    asked_often = Quotations(texts, Public())
    at_first = {" ".join(run) for run in runs if Quotations(texts, Public()).has(run)}
    for _ in range(2):
        assert {" ".join(run) for run in runs if asked_often.has(run)} == at_first
    assert at_first == {
        *("an", "ant", "and", "汉", "字", "an ant", "ant and", "and 汉", "汉 字", "ant an"),
        *("an ant and", "ant and 汉", "and 汉 字"),
    }


def test_a_name_that_one_input_does_not_hold_is_masked_for_another_that_does():
    letter = Quotations(["We owe Jane Doe the price of three lamps."], Public())
    for name in ("for-Jane-Doe", "the-price-of-three-lamps"):
        assert masked_name(name) == name
        assert "[input]" in masked_name(name, letter)
