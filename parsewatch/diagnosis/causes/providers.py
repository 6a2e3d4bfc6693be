"""What a provider's error or finish reason says, whoever the provider is."""

import re

from parsewatch.libraries.finish_reasons import Finish
from parsewatch.libraries.introspection import causes
from parsewatch.records import Finding

_FINISH_ERRORS: dict[Finish, re.Pattern[str]] = {
    "length": re.compile(r"LengthFinishReason|IncompleteOutput|length limit was reached"),
    "filter": re.compile(r"ContentFilterFinishReason|rejected by the content filter"),
    "refusal": re.compile(r"^\w*RefusalError|^Model refused"),
    "malformed": re.compile(r"tool_use_failed|MALFORMED_FUNCTION_CALL"),
}
_STATUS = re.compile(
    r"(?:^|^\w+: |code:? |status(?:_code)?[:= ]+|HTTP |error '?)([45]\d\d)\b", re.IGNORECASE
)
_CLIENT_ERROR = re.compile(
    r"time[d ]*out|connect(?:ion)? ?error|rate ?limit|overloaded|context[ _]?(?:length|overflow)"
    r"|(?:BadRequest|InvalidRequest|Authentication|PermissionDenied|API)Error",
    re.IGNORECASE,
)
_TOO_LONG = (
    r"context[ _-]?(?:length|window|size|limit|overflow)|(?:prompt|input) (?:is )?too long"
    r"|(?:input|prompt) (?:token count|length|tokens).{0,60}(?:exceed|should be|must be)"
    r"|maximum (?:prompt|input) length|max_model_len|reduce the length|too many (?:input )?tokens"
    r"|\d tokens\b.{0,60}(?:at most|exceed|maximum|limit)"
    r"|range of input length"
    r"|上下文.{0,12}(?:超|过长)|超.{0,12}(?:上下文|长度)|(?:输入|prompt ?)[过超]长"
)
_FILTERED = (
    r"content[ _-]?(?:filter|management|policy|moderation|exists risk)"
    r"|safety(?![_ ]?(?:level|setting))"
    r"|responsible ?ai"
    r"|usage polic|moderation|flagged|guardrail|inappropriate content|data_?inspection"
    r"|prohibited[ _]content|prompt was blocked|敏感|不安全|内容审核|违规"
)
_QUOTA = r"quota|billing|credit balance|insufficient[ _](?:balance|credits|funds)|余额|额度|欠费"
_RATE = (
    r"rate[ _-]?limit|too many requests|throttl|resource[ _]?(?:has been )?exhausted|\b[tr]pm\b"
    r"|per[ _-]?min|限流|频率|频繁"
)
# The first rule whose statuses or words match decides.
_RULES = tuple(
    (f"provider.{category}", shape, statuses, re.compile(words, re.IGNORECASE))
    for category, shape, statuses, words in (
        ("rate_limit", "quota", (402,), rf"^(?!.*per[ _-]?min).*(?:{_QUOTA})"),
        ("rate_limit", "rate", (429,), _RATE),
        ("content_filter", "prompt", (), _FILTERED),
        ("context_length", "", (413,), _TOO_LONG),
        ("unavailable", "timeout", (408, 504), r"time[d ]*out|deadline[ _]?exceeded|超时"),
        ("unavailable", "connection", (), r"connect|IncompleteStream|RemoteProtocol|ReadError"),
        ("unavailable", "server", range(500, 600), r"overload|unavailable|server[ _]?error|繁忙"),
        ("request_rejected", "credentials", (401, 403), r"api[ _-]?key|authenticat|permission"),
        ("request_rejected", "schema", (), r"schema|response_format|tool|function|json"),
        ("request_rejected", "model", (404,), r"model.{0,80}(?:not[ _]found|not exist)"),
    )
)


def finish_in_error(message: str) -> Finish | None:
    """Some clients raise where others give a finish reason."""
    head = message[:300]
    return next((name for name, words in _FINISH_ERRORS.items() if words.search(head)), None)


def judge_request(error: object, message: str) -> Finding:
    """Why the request failed."""
    status = _status(error, message)
    classes = (cls.__name__ for cause in causes(error) for cls in type(cause).__mro__)
    words = " ".join([message.replace("\n", " "), *classes])
    is_refused = status is not None and status < 500 and status != 408
    for category, shape, statuses, pattern in _RULES:
        if is_refused and category == "provider.unavailable":
            continue
        if status is not None and status >= 500 and category == "provider.content_filter":
            continue
        if (status is not None and status in statuses) or pattern.search(words):
            return Finding(category, shape=shape)
    return Finding("provider.request_rejected", shape="other")


def is_from_provider(error: object, message: str) -> bool:
    """Whether an error that comes with no output, and no word of its origin, is a provider's."""
    return _status(error, message) is not None or bool(_CLIENT_ERROR.search(message[:200]))


def _status(error: object, message: str) -> int | None:
    for cause in causes(error):
        for name in ("status_code", "code"):
            if isinstance(status := vars(cause).get(name), int) and 400 <= status < 600:
                return status
    found = _STATUS.search(message[:200])
    return int(found[1]) if found else None
