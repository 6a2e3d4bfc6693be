import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import masking_cases
from benchmarks.masking import changed, misses
from parsewatch.privacy.masking import Masker

SENSITIVE = [
    *("li.wei+work@example.com", "josé@example.es", "13812345678", "138 1234 5678"),
    *("+86 138-1234-5678", "+8613812345678", "１３８１２３４５６７８", "010-12345678"),
    *("(415) 555-2671", "415-555-2671", "415.555.2671", "+1 (415) 555-2671", "+44 20 7946 0958"),
    *("020 7946 0958", "090-1234-5678", "06 12 34 56 78", "4111 1111 1111 1111"),
    *("4111111111111111", "5500-0000-0000-0004", "378282246310005", "6222021234567890123"),
    *("11010519491231002X", "110101199003077777", "078-05-1120", "DE89 3704 0044 0532 0130 00"),
    *("sk-proj-" + "a1B2" * 8, "sk-ant-api03-" + "x_9" * 9, "ghp_" + "aB3" * 12),
    *("AKIA" + "IOSFODNN7EXAMPLE", "AIza" + "Sy0-" * 9, "xoxb-" + "12-ab" * 5),
    *(start + "aB3d" * 8 for start in ("whsec_", "r8_", "nvapi-", "fw_", "csk-", "tvly-dev-")),
    *("pcsk_4xYz_" + "aB3d" * 12, "SG." + "aB3d" * 5 + "-x." + "aB3_" * 10),
    *("0a1b" * 8 + "." + "aB3x" * 4, "whsec_" + "aB3+d/eF" * 4 + "=", "nvapi-" + "aB3-d_eF" * 8),
    "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl",
    "-----BEGIN RSA PRIVATE KEY-----\nMIIEow+IB/AAK==\n-----END RSA PRIVATE KEY-----",
]
ORDINARY = [
    *("fw_version_number_of_the_router", "SG.Singapore", "audi_r8_coupe_2021"),
    *("3学分", "$1,200,000.50", "2026-12-21", "2026-12-21 09:30:00", "2026-12-21T09:30:00.123456Z"),
    *(
        "20261221",
        "20261221093000",
        "21.12.2026",
        "01-02-2026 10:30",
        "1766309400",
        "1766309400123",
    ),
    *("3.141592653589793", "0.13812345678", "13812345678.25", "100 200 300 400", "1 000 000 000"),
    *("2021 2022 2023 2025", "2019-2024", "192.168.100.200", "v1.22.333", "12345678"),
    *("营收13800000000元", "x = 3+12345678", "pkg@1.2.3", "task-management-system-overview"),
    *('"input_tokens": 123456789012', '"token": "the"', '"password": null', "the secret is out"),
    *("password: Field required", "978-7-111-40701-0", "the bearer of bad news"),
    *("123e4567-e89b-12d3-a456-426614174000", "0a1b" * 8 + ".png", "0a1b" * 8 + "." + "c2d3" * 4),
]


def mask(text, inputs=None, limit=32_000, own_mask=None):
    return Masker(inputs, own_mask)(text, limit)


@pytest.mark.parametrize("secret", SENSITIVE)
@pytest.mark.parametrize(
    "around", ["联系方式如下{}请勿外传", "Use {}, then stop", "line\n{}\nline"]
)
@pytest.mark.parametrize("quote", [str, json.dumps])
def test_sensitive_text_goes_whole_and_its_neighbours_stay(secret, around, quote):
    labels = ("[email]", "[phone]", "[card]", "[id]", "[secret]")
    assert mask(quote(around.format(secret))).text in [quote(around.format(x)) for x in labels]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"password": "correct horse"}', '{"password": "[secret]"}'),
        ("{'db_password': 'hunter'}", "{'db_password': '[secret]'}"),
        (r'"{\"api_key\": \"abc\"}"', r'"{\"api_key\": \"[secret]\"}"'),
        ("AWS_SECRET_ACCESS_KEY=wJalr/K7MDENG+bPx", "AWS_SECRET_ACCESS_KEY=[secret]"),
        ("my password is hunter2 now", "my password is [secret] now"),
        ("密码是Abc123!，别告诉别人", "密码是[secret]，别告诉别人"),
        ("Authorization: Bearer abc.DEF-123", "Authorization: Bearer [secret]"),
        ("postgres://app:p@ss@db:5432/x", "postgres://[secret]@db:5432/x"),
        ('{"phone": "4155552671"}', '{"phone": "[phone]"}'),
        ("护照号码：E12345678。", "护照号码：[id]。"),
        ('{"phone": 13812345678, "password": 123456}', '{"phone": 0, "password": 0}'),
        ('["password:", "x", {"pwd": ",y"}]', '["password:", "x", {"pwd": "[secret]"}]'),
        ("13812345678 13912345678,13712345678。", "[phone] [phone],[phone]。"),
    ],
)
def test_values_are_known_by_their_names_too(text, expected):
    assert mask(text).text == expected


def test_a_key_names_its_value_in_many_spellings():
    assert misses(masking_cases.NAMED_SECRETS, masking_cases.SECRETS) == [
        "curl -u admin:§ localhost"
    ]
    assert misses(masking_cases.NAMED_NUMBERS, masking_cases.NUMBERS) == ["Ph: §", "Call me on §"]
    assert changed(masking_cases.ORDINARY) == [
        '{"cells": 12345678}',
        '{"cache_key": "user:1234:profile"}',
    ]


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_stays(text):
    masked = mask(f"值 {text} here")
    assert (masked.text, masked.changed) == (f"值 {text} here", False)


@pytest.mark.parametrize(
    "quote",
    [
        str,
        repr,
        json.dumps,
        lambda t: json.dumps(t, ensure_ascii=False),
        lambda t: json.dumps(json.dumps(t)),
    ],
)
def test_an_echo_of_the_input_goes_however_it_is_escaped(quote):
    given = '课程 "数据结构" 是\n三学分, it\'s in C:\\docs'
    masked = mask(quote(f"You said {given}!"), {"text": given, "language": "zh"})
    assert masked.text.strip("'\"\\") == "You said [input]!"


def test_half_an_emoji_hides_no_secret():
    assert mask("\ud83d password: hunter2").text == "\ufffd password: [secret]"


def test_a_short_input_is_no_echo():
    assert mask('{"name": "Ada"}', "Ada").text == '{"name": "Ada"}'


def test_what_straddles_the_cut_is_masked():
    long_input = "长" * 5_000
    assert mask("ab li.wei@example.com cd", limit=12)[:3] == ("ab [email]", True, True)
    assert mask("ab" + long_input, long_input, limit=20)[:3] == ("ab[input]", True, False)


def test_a_place_follows_its_text():
    text = '{"a": "x@example.com 王小明", "b": "3学分", "c": "13812345678号"}'
    for own_mask in (None, lambda text: text.replace("王小明", "[name]")):
        masked = mask(text, own_mask=own_mask)
        for before, after in (('"3学分"', '"3学分"'), ("12345678号", "[phone]号")):
            start, end = masked.place(text.index(before), text.index(before) + len(before))
            assert masked.text[start:end] == after


pieces = st.sampled_from([*SENSITIVE, *ORDINARY]) | st.sampled_from(
    [
        "password",
        "token",
        "phone",
        ":",
        " ",
        '"',
        "\\",
        "'",
        "n",
        "@",
        "://",
        "1",
        ",",
        "value",
        "</",
        "- ",
        *"<>[“”`=",
    ]
)
texts = st.lists(pieces | st.text(max_size=4), max_size=6).map("".join)
values = st.recursive(
    texts | st.sampled_from([13812345678, -4111111111111111, 13812345678.0, 1.5e30, None]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts | pieces, inner, max_size=3),
)


@given(values, texts, st.booleans(), st.sampled_from([None, 2]))
def test_json_stays_json(value, given_input, ensure_ascii, indent):
    text = json.dumps({"v": value, "e": given_input}, ensure_ascii=ensure_ascii, indent=indent)
    inputs = [given_input, json.dumps(value, ensure_ascii=ensure_ascii)]
    assert isinstance(json.loads(mask(text, inputs).text), dict)
