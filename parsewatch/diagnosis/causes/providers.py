"""Why a request failed: by its error's code or class, then its status, and only then its words."""

import re

from parsewatch.libraries.finish_reasons import Finish
from parsewatch.libraries.provider_errors import ProviderError
from parsewatch.records import Finding

_Cause = tuple[str, str]
_QUOTA, _RATE = ("rate_limit", "quota"), ("rate_limit", "rate")
_FILTERED, _TOO_LONG = ("content_filter", "prompt"), ("context_length", "")
_TIMEOUT, _CONNECTION = ("unavailable", "timeout"), ("unavailable", "connection")
_SERVER, _GARBLED = ("unavailable", "server"), ("unavailable", "garbled")
_CREDENTIALS, _MODEL = ("request_rejected", "credentials"), ("request_rejected", "model")
_SCHEMA, _OTHER = ("request_rejected", "schema"), ("request_rejected", "other")

_FINISH_ERRORS: dict[Finish, re.Pattern[str]] = {
    "length": re.compile(
        r"LengthFinishReason|IncompleteOutput|(?:length|output) limit was reached"
    ),
    "filter": re.compile(
        r"ContentFilterFinishReason|(?:rejected by the|stopped by a|due to a) content filter"
    ),
    "refusal": re.compile(r"^\w*RefusalError|^Model refused"),
    "malformed": re.compile(r"MALFORMED_FUNCTION_CALL"),
}
_CLIENT_ERROR = re.compile(
    r"time[d ]*out|connect(?:ion)? ?error|rate ?limit|overloaded|context[ _]?(?:length|overflow)"
    r"|(?:BadRequest|InvalidRequest|Authentication|PermissionDenied|API)Error",
    re.IGNORECASE,
)
# These say more than any status. DashScope's client gives every error in a stream the status 400.
_PRECISE_CODES = {
    _TOO_LONG: "contextoverflowerror contextlengthexceeded exceedcontextsizeerror requesttoolarge",
    _FILTERED: "contentfilter contentpolicyviolation responsibleaipolicyviolation"
    " datainspectionfailed moderationblocked",
    _QUOTA: "insufficientquota billinghardlimitreached billingnotactive billingerror arrearage"
    " exceededcurrentquotaerror prepaidbilloverdue postpaidbilloverdue allocationquotafreetieronly",
    _RATE: "ratelimitexceeded resourceexhausted throttlingexception servicequotaexceededexception"
    " throttling throttlingratequota throttlingallocationquota throttlingburstrate limitrequests",
    _TIMEOUT: "requesttimeout modeltimeoutexception internalerrortimeout",
    _SERVER: "internalerror internalerroralgo modelservicefailed modelunavailable",
    _CREDENTIALS: "invalidapikey apikeyinvalid",
    _MODEL: "modelnotfound modeldecommissioned deploymentnotfound",
}
# These stand in for a status, which an error in a stream or on the way lacks.
_GENERAL_CODES = {
    _RATE: "modelratelimiterror ratelimiterror",
    _TIMEOUT: "modeltimeouterror timeouterror timeoutexception apitimeouterror timeout",
    _CONNECTION: "modelconnectionerror incompletestreamerror connectionerror apiconnectionerror"
    " transporterror httpclienterror protocolerror chunkedencodingerror clientpayloaderror",
    _GARBLED: "jsondecodeerror unicodedecodeerror unknownapiresponseerror parsererror sseerror",
    _SERVER: "modelapierror servererror overloadederror internalserverexception"
    " serviceunavailableexception modelstreamerrorexception modelerrorexception",
    _CREDENTIALS: "modelauthenticationerror modelpermissiondeniederror authenticationerror"
    " permissionerror nocredentialserror",
    _MODEL: "modelnotfounderror notfounderror",
    _OTHER: "modelinvalidrequesterror invalidrequesterror validationexception invalidprompt",
}
_STATUSES = {
    **dict.fromkeys((409, 424, 425, 498, 499, *range(500, 600)), _SERVER),
    401: _CREDENTIALS,
    402: _QUOTA,
    403: _CREDENTIALS,
    404: _MODEL,
    408: _TIMEOUT,
    413: _TOO_LONG,
    429: _RATE,
    504: _TIMEOUT,
}
_NO_MONEY = (
    r"credit balance|(?:insufficient|out of|no) ?_?(?:balance|credits|funds)"
    r"|credits? .{0,12}(?:depleted|exhausted)|spend(?:ing)? (?:cap|limit)|API usage limits"
    r"|free .{0,20}quota (?:exceeded|exhausted)|余额|欠费|额度.{0,6}(?:不足|用[尽完])"
)
_WORDS = {
    _QUOTA: rf"{_NO_MONEY}|insufficient quota"
    r"|quota.{0,20}(?:exceeded|exhausted)|exceeded.{0,20}quota",
    _RATE: r"rate limit|too many requests|throttled|限流|频率|频繁",
    _FILTERED: r"content[ _-]?(?:filter|management|policy|moderation|exists risk)"
    r"|safety(?![_ ]?(?:level|setting))|responsible ?ai"
    r"|usage polic|moderation|flagged|guardrail|inappropriate content|data_?inspection"
    r"|prohibited[ _]content|prompt was blocked|敏感|不安全|内容审核|违规",
    _TOO_LONG: r"context[ _-]?(?:length|window|size|limit|overflow)"
    r"|(?:prompt|input) (?:is )?too long"
    r"|(?:input|prompt) (?:token count|length|tokens).{0,60}(?:exceed|should be|must be)"
    r"|maximum (?:prompt|input) length|max_model_len|reduce the length|too many (?:input )?tokens"
    r"|\d tokens\b.{0,60}(?:at most|exceed|maximum|limit)|range of input length"
    r"|上下文.{0,12}(?:超|过长)|超.{0,12}(?:上下文|长度)|(?:输入|prompt ?)[过超]长",
    _TIMEOUT: r"time[d ]*out|deadline[ _]?exceeded|超时",
    _CONNECTION: r"connect|IncompleteStream|RemoteProtocol|ReadError",
    _GARBLED: r"No (?:generation|data received)|null value for .choices|code: Unknown\b"
    r"|validation errors? for \w+Response\b",
    _SERVER: r"overload|unavailable|server[ _]?error|繁忙",
    _CREDENTIALS: r"api[ _-]?key|authenticat|permission",
    _SCHEMA: r"schema|response_format|tool|function|json",
    _MODEL: r"model.{0,80}(?:not[ _]found|not exist)",
}
# Which other causes hide behind a status or a code, and are told from it by words alone.
_HIDDEN: dict[_Cause, tuple[_Cause, ...]] = {
    _SERVER: (_TOO_LONG,),
    _CREDENTIALS: (_QUOTA, _RATE, _FILTERED),
    _OTHER: (_QUOTA, _FILTERED, _TOO_LONG, _RATE, _GARBLED, _CREDENTIALS, _SCHEMA, _MODEL),
}
# The last two are DashScope's limit of tokens a minute, for which it borrows OpenAI's quota code.
_PASSES_SOON = re.compile(
    r"per[ _-]?(?:min|sec)|\b[tr]pm\b|retry (?:after|in)|#token-limit|(?<!free )allocated quota",
    re.IGNORECASE,
)
_PLAN_IS_SPENT = re.compile(
    r"^(?!.*rate limit).*(?:billing|(?:current|daily|monthly) quota|quota.{0,60}used up)", re.I
)


def finish_in_error(message: str) -> Finish | None:
    """Some clients raise where others give a finish reason."""
    head = message[:300]
    return next((name for name, words in _FINISH_ERRORS.items() if words.search(head)), None)


def is_from_provider(error: ProviderError, message: str) -> bool:
    """Whether an error that comes with no output, and no word of its origin, is a provider's."""
    return error.was_answered or bool(_CLIENT_ERROR.search(message[:200]))


def judge_request(error: ProviderError, message: str) -> Finding:
    """`message` is the error's own words, without any of the request that it repeats."""
    words = " ".join(message.split())
    cause = _by_code(error, _PRECISE_CODES) or _by_status(error, words)
    if cause in (_RATE, _QUOTA):
        cause = _QUOTA if _is_spent(error, words, cause) else _RATE
    return Finding(f"provider.{cause[0]}", shape=cause[1])


def _by_code(error: ProviderError, table: dict[_Cause, str]) -> _Cause | None:
    names = error.codes | error.classes
    return next((cause for cause, codes in table.items() if names & {*codes.split()}), None)


def _by_status(error: ProviderError, words: str) -> _Cause:
    stated = _STATUSES.get(error.status, _OTHER) if error.status else None
    stated = stated or _by_code(error, _GENERAL_CODES)
    for cause in _HIDDEN.get(stated, ()) if stated else _WORDS:
        if re.search(_WORDS[cause], words, re.IGNORECASE):
            # A server that fails in mid-stream had accepted the request, whatever it mentions.
            is_too_late = not stated and error.was_answered and cause == _SCHEMA
            return _SERVER if is_too_late else cause
    return stated or (_SERVER if error.was_answered else _OTHER)


def _is_spent(error: ProviderError, words: str, stated: _Cause) -> bool:
    """Whether waiting is of no use. Providers call their limits for the minute quotas too."""
    if error.quotas:
        return any(re.search("per_?(?:day|month)", name, re.IGNORECASE) for name in error.quotas)
    if error.status == 402 or re.search(_NO_MONEY, words, re.IGNORECASE):
        return error.status != 429 or not _PASSES_SOON.search(words)
    if _PASSES_SOON.search(words):
        return False
    is_vague = error.retry_after is None and _by_code(error, _PRECISE_CODES) is None
    return stated == _QUOTA or (is_vague and bool(_PLAN_IS_SPENT.search(words)))
