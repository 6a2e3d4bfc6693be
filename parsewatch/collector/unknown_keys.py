"""Keys that the record format does not have: what each was meant to be, and what to say of it.

A key is read as another only where the record lacks that other, and both its name and its value
fit. Any other is left out.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import date
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any, NamedTuple, get_args

from parsewatch.diagnosis.parser_kinds import PARSERS
from parsewatch.records import Outcome

_SCHEMA_WORDS = {"properties", "required", "items", "anyOf", "oneOf", "$ref", "$schema"}
_SCHEMA_WRAPPERS = {"json_schema", "function", "parameters"}
_JSON_TYPES = ("object", "array", "string", "number", "integer", "boolean")
_YEAR_2001 = 1e9
_NO_SLIPS = {"mode", "errorid"}  # one letter or two from a key, and something else
_PLAIN_NAME = re.compile(r"[@$_]*[A-Za-z][A-Za-z_-]{0,30}(\d{1,3}[A-Za-z_-]{0,20})?")


def _is_moment(value: Any) -> bool:
    if isinstance(value, str):
        return bool(re.search(r"\d{9}|(19|20)\d\d|\d+[/.-]\d+[/.-]\d+", value))
    return isinstance(value, date) or (isinstance(value, int | float) and value >= _YEAR_2001)


def _is_schema(value: Any) -> bool:
    if isinstance(value, Mapping):
        has_words = not (_SCHEMA_WORDS | _SCHEMA_WRAPPERS).isdisjoint(value)
        return has_words or value.get("type") in _JSON_TYPES
    return isinstance(value, type) or (isinstance(value, str) and value.startswith("{"))


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value)


def _is_error(value: Any) -> bool:
    return isinstance(value, BaseException) or (
        isinstance(value, str | list | dict) and bool(value)
    )


def _is_flag(value: Any) -> bool:
    return isinstance(value, bool)


class _Reading(NamedTuple):
    key: str
    fits: Callable[[Any], bool]
    other_names: str = ""
    """A pattern for what people call it, in small letters alone. Slips need none."""


# The keys without which a call would be stored with a wrong value.
_READINGS = (
    _Reading(
        "time",
        _is_moment,
        "(event|start|started|begin|created?|creation|log|logged|recorded|request|requested|call"
        "|called|sent|received|occurred|run|unix|epoch|iso|utc)?"
        "(timestamp|datetime|time|date|ts|dt|at|on|when)?(utc|iso|unix|ms|ns|unixnano)?",
    ),
    _Reading(
        "schema",
        _is_schema,
        "(json|output|response|expected|target|pydantic)(schema|model|format|class|object|type)",
    ),
    _Reading("app", _is_text, "appname|application(name)?"),
    _Reading("prompt_version", _is_text, "promptver"),
    _Reading("parser", lambda value: value in PARSERS, "parser(name|type|kind)"),
    _Reading("outcome", lambda value: value in get_args(Outcome), "status|result"),
    _Reading("ok", _is_flag, "okay|isok"),
    # Such a word may speak of the request alone, so its yes does not overrule the parser.
    _Reading("ok", lambda value: value is False, "(is)?(success(ful)?|succeeded|valid|parsed)"),
    _Reading("error", _is_error, "err|exc|exception|(parse|parsing)error|error(message|msg|text)"),
    _Reading("finish_reason", _is_text, "(stop|done)reason|finish"),
    _Reading("model", _is_text, "modelname"),
    _Reading("tool_name", _is_text),
    _Reading("cached", _is_flag, "cachehit|fromcache"),
    _Reading("repaired", _is_flag),
    _Reading("field", _is_text, "fieldname"),
)
# Names that are only pointed out, since reading them would change nothing but a blank.
_ALSO_CALLED = {
    "id": "uuid|callid",
    "chain": "chainname",
    "output": "text|content|response|completion|rawoutput",
    "latency_ms": "latency|duration(ms)?|elapsed(ms)?",
    "input_tokens": "prompttokens",
    "output_tokens": "completiontokens",
    "temperature": "temp",
}


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name[:60]).lower()


@lru_cache(maxsize=16_384)
def _resembles(name: str, key: str, other_names: str) -> bool:
    given, meant = _letters(name), _letters(key)
    if not given or given in _NO_SLIPS:
        return False
    is_shuffled = given[0] == meant[0] and sorted(given) == sorted(meant)
    is_slip = is_shuffled or SequenceMatcher(None, given, meant).ratio() >= 0.8
    return is_slip or bool(re.fullmatch(other_names, given))


@lru_cache(maxsize=1_024)
def _readings(name: str) -> list[_Reading]:
    return [each for each in _READINGS if _resembles(name, each.key, each.other_names)]


def read_as(name: Any, value: Any, lacking: Collection[str]) -> str | None:
    """The key, of those that are lacking, that this one stands in for."""
    readings = _readings(name) if isinstance(name, str) else ()
    return next((each.key for each in readings if each.key in lacking and each.fits(value)), None)


def likely_meant(name: Any, keys: Iterable[str]) -> str | None:
    if not isinstance(name, str):
        return None
    read = {each.key for each in _readings(name)}
    alike = [key for key in keys if key in read or _resembles(name, key, _ALSO_CALLED.get(key, ""))]
    return max(alike, key=lambda key: SequenceMatcher(None, name, key).ratio(), default=None)


def is_plain(name: Any, private_texts: Iterable[str]) -> bool:
    """Whether it is a programmer's word, and not data that became a key."""
    if not isinstance(name, str) or not _PLAIN_NAME.fullmatch(name):
        return False
    return not any(name == text or (len(name) > 4 and name in text) for text in private_texts)


def as_time(value: Any) -> Any:
    """Other logs also count in milliseconds and less, and write a count as text."""
    if isinstance(value, str) and re.fullmatch(r"\d{9,19}(\.\d+)?", value):
        value = float(value)
    if isinstance(value, int | float):
        return next((value / unit for unit in (1, 1e3, 1e6, 1e9) if value < unit * 1e10), value)
    return value.isoformat() if type(value) is date else value
