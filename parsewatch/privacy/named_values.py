"""Finds the values that only their key gives away, in JSON, YAML, tags, Markdown or prose.

A key is judged by its last word, so `dbPassword` names a secret and `password_policy` does not.
After a sure word for a secret, a value that looks random is one, whatever stands between them.
"""

import re
from collections.abc import Iterator

from parsewatch.privacy.cues import Cues

Span = tuple[int, int, str]


def _table(**words: str) -> dict[str, str]:
    return {word: kind for kind, text in words.items() for word in text.split()}


# A word counts alone or joined to the one before it, as in `api_key`, `apiKey` and `apikey`.
_KIND_OF_WORD = _table(
    secret="password passwd pwd passphrase passcode secret apikey accesskey privatekey secretkey"
    " apitoken accesstoken authtoken refreshtoken recoverycode backupcode"
    " passwort kennwort depasse senha wachtwoord",
    maybe_secret="key token pass pw salt credential auth cookie sessionid",
    pin="pin pincode cvv cvc otp",
    phone="phone telephone cellphone mobilephone mobile mob tel cell fax whatsapp telefon telefono",
    card="card creditcard iban",
    id="ssn socialsecurity passport nationalid taxid idnumber idcard driverlicense driverslicense",
)
# Outside ASCII, words have no boundaries to go by.
_KIND_OF_ENDING = _table(
    secret="密码 密碼 口令 密钥 秘钥 私钥 令牌 パスワード 비밀번호 пароль contraseña",
    pin="验证码 暗証番号",
    phone="电话 電話 手机 手機 传真 联系方式 전화번호 телефон teléfono téléphone",
    card="卡号 银行卡",
    id="身份证 证件 护照",
)
_FILLERS = {"number", "num", "no", "nr", "value", "list", "string", "hash", "prod", "dev", "id"}
# Each word above holds one of these.
_PARTS_OF_WORDS = (
    *("pass", "pw", "secret", "key", "token", "kennwort", "senha", "wachtwoord", "credential"),
    *("auth", "cookie", "session", "pin", "cv", "otp", "phone", "mob", "tel", "cell", "fax"),
    *("whatsapp", "card", "iban", "ssn", "security", "national", "tax", "id_n", "idn", "id n"),
    *("recovery", "backup", "salt", "driver"),
)
_CUES, _ENDING_CUES = Cues(_PARTS_OF_WORDS), Cues(_KIND_OF_ENDING)
_LONGEST_KEY = 40
_LONGEST_LIST = 2_000
_ASCII_LOWER = {code: code + 32 for code in range(ord("A"), ord("Z") + 1)}

_WORD = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+")
_NOT_IN_A_KEY = re.compile(r"[^A-Za-z0-9_ -]")
_KEY_END = re.compile(
    r"[\w-]{0,40}+(?: (?:numbers?\b|no\b\.?|ids?\b|codes?\b))?", re.ASCII | re.IGNORECASE
)
_ENDING_END = re.compile(r"(?:号码?|號碼?|番号|列表)?\d?")
_SEPARATOR = re.compile(
    r"""(?P<tag>(?:\ [\w:-]{1,30}=["'][^"'<>]{0,60}["']){0,4}>\s{0,40}+(?:<!\[CDATA\[)?)
      # "name": "pin", "value": …    key="pin" value=…    "pin": {"value": …
      | ["'](?:\s{0,9},|:\ ?\{)?\s{0,40}["']?(?:value|number)["']?\ ?[:=]\ ?
      | [:：]?</\w{1,8}>(?:\s{0,40}<t?d{1,2}>|\ ?[:：]|(?<=[:：]</b>)|(?<=[:：]</strong>))\ ?
      | (?:\ ?[(（][^()（）"\n]{1,30}[)）])?["'*`_\]]{0,3}\ {0,20}+
        (?:=>|:=|[:：=|】]|(?<=\*\ )[-–—]|(?P<verb>[是为為]|(?<=\ )(?:is|was)\b)[:：]?)
        (?:\*\*|__)?(?:\ ?[|>]-?(?=\s))?\s{0,40}+(?:\*\*)?
      | (?P<gap>\.?[\s\#]{0,3})
    """,
    re.VERBOSE,
)
_BARE = r"[!#-&(-+\--;=?-\[^_a-z|~]"
_VALUE = re.compile(
    # A quote before JSON's punctuation closes a string: ["password:", "x"].
    r"""(?:(?<=":\ )|(?<=":)|(?!"\s*[,:\]}]))"([^"\n]+)"
      | '([^"'\n]+)' | `([^"`\n]+)` | [“‘「『«]([^"”’」』»\n]{1,200})[”’」』»]"""
    rf"| (?![{{\[(]|(?i:null|none|true|false)\b)({_BARE}{{1,200}})",
    re.VERBOSE,
)
_REST_OF_BARE = re.compile(f"{_BARE}*")
_TAG_TEXT = re.compile(r'([^<"\n]{1,200}?)(?:\]\]>)?\s{0,40}</')
_NEXT_ITEM = {"[": re.compile(r"\s{0,40},\s{0,40}"), "-": re.compile(r"\s{1,40}- ")}
_LIST_START = re.compile(r"\[\s{0,40}|- ")
_NUMBER = re.compile(
    r"""["'`“「]?(?!\d{4}-\d\d-\d\d\b|[+-]?\d+\.\d+(?![ .-]?\d))"""
    r"([A-Z]{0,2}\+?\(?\d(?:[ ().-]{0,2}\d){6,24}X?)(?!\.?\d|[元万亿%])[\"'`”」]?",
    re.ASCII,
)
_PROSE = re.compile(r"[A-Za-z][a-z]*+(?: [a-z]|[.!?]?\Z)")
# It has a digit, and is no numbered name, date or file.
_RANDOM = re.compile(
    r"(?=[^\d\s]*+\d)(?!(?:[a-z]++[_.-])+\d{1,4}\Z|[\d.:/T-]+\Z|\S*\.[a-z]{2,4}\Z)"
    r"[\w.+/=!@#$%*|:~-]{12,}",
    re.ASCII,
)
# Up to the end of the clause or the item, and over one line break.
_NEAR = re.compile(
    r"(?:[^,;，；。{}\n.]{0,60}?|[^,;，；。{}\n.]{0,30}\n[^,;，；。{}\n.]{0,20}?)"
    r"(?<![\w/.@-])(?=[A-Za-z0-9][\w!@#$%*+/=~-]{0,200}?\d)([A-Za-z0-9][\w.+/=!@#$%~-]{11,200}+)(?![:\w])",
    re.ASCII,
)
_PIN = re.compile(r"\d{3,8}\.?")


def named_spans(text: str, lowered: str) -> Iterator[Span]:
    if len(lowered) != len(text):  # a few letters, such as İ, grow when lowered
        lowered = text.translate(_ASCII_LOWER)
    keys = [*_keys(text, lowered, _CUES, _KEY_END)]
    if not text.isascii():
        keys += _keys(text, lowered, _ENDING_CUES, _ENDING_END)
    masked_up_to = 0
    for key_end, cue in sorted(keys):
        if key_end > masked_up_to:
            kind = _KIND_OF_ENDING.get(cue)
            for span in [*_after_key(text, key_end, kind)] or _near_key(text, key_end, kind):
                yield span
                masked_up_to = span[1]


def words_before(text: str, end: int) -> list[str]:
    """The last words of the key that ends there, in lower case."""
    key = _NOT_IN_A_KEY.split(text[max(0, end - _LONGEST_KEY) : end].removesuffix("."))[-1]
    return [word.lower() for word in _WORD.findall(key)]


def _keys(text: str, lowered: str, cues: Cues, rest: re.Pattern[str]) -> Iterator[tuple[int, str]]:
    """The end of each key that holds a cue, and the cue."""
    for cue in cues.among(lowered):
        place = lowered.find(cue)
        while place >= 0:
            yield _end(rest, text, place + len(cue)), cue
            place = lowered.find(cue, place + len(cue))


def _end(optional: re.Pattern[str], text: str, start: int) -> int:
    return found.end() if (found := optional.match(text, start)) else start


def _kind_of(words: list[str]) -> str | None:
    while words:
        last = words.pop()
        for word in (last, last.removesuffix("s")):
            if kind := _KIND_OF_WORD.get("".join(words[-1:]) + word) or _KIND_OF_WORD.get(word):
                return kind
            if word.endswith(("password", "passwd", "secret", "apikey")):  # PGPASSWORD
                return "secret"
        if word not in _FILLERS:
            break
    return None


def _after_key(text: str, key_end: int, kind: str | None) -> Iterator[Span]:
    separator = _SEPARATOR.match(text, key_end)
    assert separator  # its last branch matches nothing at all
    start, before = separator.end(), text[max(0, key_end - _LONGEST_KEY) : key_end]
    is_option = before.rpartition(" ")[2].startswith("--")
    is_apart = separator["gap"] is not None and not is_option
    if is_apart and not (_NUMBER.match(text, start) or _RANDOM.match(text, start, start + 200)):
        return
    kind = kind or _kind_of(words_before(text, key_end))
    if kind in ("phone", "card", "id"):
        for value in _values(text, start, _NUMBER):
            if _is_number(value[1], kind):
                yield *value.span(1), kind
    elif kind and (not is_apart or (kind == "secret" and start > key_end)):
        in_tag = separator["tag"] is not None
        tag_text = _TAG_TEXT.match(text, start) if in_tag else None
        if in_tag and (not tag_text or before.rpartition("<")[2].startswith("/")):
            return
        for value in [tag_text] if tag_text else _values(text, start, _VALUE):
            if _is_secret(value, kind, in_sentence=bool(separator["verb"])):
                first, last = value.span(value.lastindex or 0)
                is_bare = last == value.end()
                yield first, _end(_REST_OF_BARE, text, last) if is_bare else last, "secret"


def _near_key(text: str, key_end: int, kind: str | None) -> Iterator[Span]:
    """In any notation, a random value that soon follows a sure word for a secret is that secret."""
    near = _NEAR.match(text, key_end)
    if near is None or not _RANDOM.fullmatch(value := near[1].rstrip(".")):
        return
    words = [] if kind else words_before(text, key_end)
    kinds = [kind, *(_kind_of(words[: end + 1]) for end in range(len(words)))]
    if "secret" in kinds or (kind or _kind_of(words)) == "pin":
        yield near.start(1), near.start(1) + len(value), "secret"


def _values(text: str, start: int, wanted: re.Pattern[str]) -> Iterator[re.Match[str]]:
    """The value at `start`, or each item of the list there, if it has the wanted form."""
    opening = _LIST_START.match(text, start)
    place = opening.end() if opening else start
    while place < start + _LONGEST_LIST:
        if value := wanted.match(text, place):
            yield value
        item = opening and (value or _VALUE.match(text, place))
        following = opening and item and _NEXT_ITEM[opening[0][0]].match(text, item.end())
        if not following:
            return
        place = following.end()


def _is_number(value: str, kind: str) -> bool:
    """A short card number, or a round phone number, is what was spent on one."""
    if kind == "card":
        return sum(map(str.isdigit, value)) >= 12
    return not (value.isdigit() and len(value) < 10 and value.endswith("000"))


def _is_secret(found: re.Match[str], kind: str, *, in_sentence: bool) -> bool:
    value = found[found.lastindex or 0]
    if kind != "secret":
        return bool((_PIN if kind == "pin" else _RANDOM).fullmatch(value.partition(";")[0]))
    if value != found[0]:  # in quotes or a tag
        return True
    # Bare letters that go on as a sentence are prose: "password: Field required".
    following = found.string[found.end() : found.end() + 2] * (not in_sentence)
    is_prose = _PROSE.match(value + following) and (in_sentence or following.startswith(" "))
    return len(value) >= 4 and not is_prose
