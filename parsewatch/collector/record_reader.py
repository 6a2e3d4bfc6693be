"""Reads records as users write them: with keys of their own, and ids that may come again."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from parsewatch.collector import unknown_keys
from parsewatch.collector.observations import ObservedCall
from parsewatch.collector.record_format import ATTEMPT_KEYS, CALL_KEYS, FINDING_KEYS, read_record
from parsewatch.privacy.hashing import HashKey, freeze, texts_in
from parsewatch.records import Call, Origin

MOST_KEYS_NAMED = 50
_FINGERPRINT_DIGITS = 8


class _Part(NamedTuple):
    name: str
    keys: frozenset[str]


_CALL = _Part("a call", CALL_KEYS)
_ATTEMPT = _Part("an attempt", ATTEMPT_KEYS)
_FINDING = _Part("a finding", FINDING_KEYS)


class _Unknown(NamedTuple):
    part: _Part
    name: Any
    read_as: str | None


class RecordReader:
    def __init__(self, key: HashKey, remark: Callable[[str], None]) -> None:
        """`remark` is told of each unknown key once."""
        self._key = key
        self._remark = remark
        self._named: set[_Unknown] = set()
        self._said: set[str] = set()

    def read(self, given: Mapping[str, Any]) -> Call | ObservedCall:
        """Raises RecordError. It leaves `given` as it is."""
        record, misnamed = given, []
        if isinstance(given, Mapping) and _has_unknown_keys(given):
            record, unknown = _with_meant_keys(given)
            misnamed = [each.read_as for each in unknown if each.read_as]
            for each in unknown:
                self._name(each, given)
        call = read_record(record)
        if call.id:
            call.origin = Origin(
                dated=given.get("time") is not None,
                misnamed=tuple(misnamed),
                fingerprint=self._fingerprint(call, dated=record.get("time") is not None),
            )
        return call

    def _fingerprint(self, call: Call | ObservedCall, *, dated: bool) -> bytes | None:
        """It tells calls apart whose text is not kept. An export has no raw text to make it of."""
        if isinstance(call, Call):
            return None
        attempts = [
            [a.output, a.ok, a.model, a.latency_ms, a.input_tokens, a.output_tokens]
            for a in call.attempts
        ]
        names = [call.id, call.chain, call.prompt_version, call.input_hash]
        content = [*names, round(call.time, 3) if dated else None, call.input, call.prompt]
        return bytes.fromhex(
            self._key.id + self._key.hash([content, attempts])[:_FINGERPRINT_DIGITS]
        )

    def _name(self, unknown: _Unknown, record: Mapping[str, Any]) -> None:
        if unknown in self._named:
            return
        if len(self._named) < 100 * MOST_KEYS_NAMED:
            self._named.add(unknown)
        is_one_too_many = len(self._said) >= MOST_KEYS_NAMED and not unknown.read_as
        remark = "more keys are unknown" if is_one_too_many else _describe(unknown, record)
        if remark not in self._said:
            self._said.add(remark)
            self._remark(remark)


def _describe(unknown: _Unknown, record: Mapping[str, Any]) -> str:
    part, name, read_as = unknown
    private = texts_in(freeze([record.get("input"), record.get("prompt")]))
    is_shown = read_as or unknown_keys.is_plain(name, private)
    subject = f"`{name[:60]}`" if is_shown else "a name that may be private"
    said = f"{subject} is no key of {part.name}, and is"
    if read_as:
        return f"{said} read as `{read_as}`"
    for other in (_CALL, _ATTEMPT, _FINDING):
        if name in other.keys:
            return f"{said} left out; it belongs in {other.name}"
    meant = unknown_keys.likely_meant(name, sorted(part.keys))
    return f"{said} left out" + (f"; `{meant}` may be meant" if meant else "")


def _within(given: Mapping[str, Any], key: str) -> Iterator[Mapping[str, Any]]:
    items = given.get(key)
    return (i for i in (items if isinstance(items, list | tuple) else ()) if isinstance(i, Mapping))


def _has_unknown_keys(call: Mapping[str, Any]) -> bool:
    return not CALL_KEYS.issuperset(call) or any(
        not ATTEMPT_KEYS.issuperset(attempt)
        or not all(map(FINDING_KEYS.issuperset, _within(attempt, "findings")))
        for attempt in _within(call, "attempts")
    )


def _with_meant_keys(given: Mapping[str, Any]) -> tuple[dict[str, Any], list[_Unknown]]:
    unknown: list[_Unknown] = []

    def mended(part: _Part, item: Any) -> Any:
        if not isinstance(item, Mapping):
            return item
        known = {key: value for key, value in item.items() if key in part.keys}
        # Of two stand-ins, the longer says more: `timestamp` and `date`.
        for name in sorted(item.keys() - part.keys, key=lambda name: (-len(str(name)), str(name))):
            unknown.append(_Unknown(part, name, _adopt(name, item[name], part, known, call)))
        return known

    call: dict[str, Any] = {}
    call = mended(_CALL, given)
    if isinstance(call.get("attempts"), list | tuple):
        call["attempts"] = [mended(_ATTEMPT, attempt) for attempt in call["attempts"]]
        for attempt in call["attempts"]:
            if isinstance(attempt, dict) and isinstance(attempt.get("findings"), list | tuple):
                attempt["findings"] = [mended(_FINDING, each) for each in attempt["findings"]]
    return call, unknown


def _adopt(
    name: Any, value: Any, part: _Part, known: dict[str, Any], call: dict[str, Any]
) -> str | None:
    """Put the value under the key that it stands in for, if any, and give that key."""
    places = dict.fromkeys(part.keys, known)
    if part is _ATTEMPT:  # logs often have these two with each request
        places |= {"time": call, "schema": call}
    lacking = [key for key, place in places.items() if place.get(key) is None]
    if key := unknown_keys.read_as(name, value, lacking):
        places[key][key] = unknown_keys.as_time(value) if key == "time" else value
    return key
