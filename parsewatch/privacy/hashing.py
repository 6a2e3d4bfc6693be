"""The input's canonical form, and its keyed hash."""

import dataclasses
import hashlib
import hmac
import json
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from pathlib import Path, PurePath
from typing import Any
from uuid import UUID

import msgspec

from parsewatch.settings import home, new_private_file

MAX_DEPTH = 32
_ROLES = {"human": "user", "ai": "assistant", "developer": "system"}
_MESSAGE_ROLES = {*_ROLES, *_ROLES.values(), "tool", "function"}
_SCALARS, _SEQUENCES, _MAPPINGS = (str, int, float), (list, tuple), (dict, Mapping)
_canonical_json = json.JSONEncoder(ensure_ascii=False, sort_keys=True, separators=(",", ":")).encode
_sorted_json = msgspec.json.Encoder(order="sorted").encode
_ONLY_TEXTS = dict[str, str] | list[dict[str, str]]
# For more, hashlib lets go of the GIL, and a busy host then keeps it for 5 ms.
_BYTES_AN_UPDATE = 2_047


def freeze(value: Any) -> Any:
    """A copy of an input in plain data. A single variable or message becomes its text.

    It reads no iterator and calls no `__repr__`, so the host's objects stay as they are.
    """
    if type(value) is dict and len(value) == 1:
        (value,) = value.values()
    if type(value) is str:
        return value
    return canonical(plain_copy(value))


def canonical(plain: Any) -> Any:
    """What `freeze` makes of data that is plain already. It shares the parts."""
    if isinstance(plain, dict) and plain.keys() == {"messages"}:
        plain = plain["messages"]
    if isinstance(plain, list) and plain and all(map(_is_message, plain)):
        plain = [
            _message(*(m if isinstance(m, list) else (m["role"], m["content"]))) for m in plain
        ]
        return plain[0]["content"] if len(plain) == 1 else plain
    return plain["content"] if isinstance(plain, dict) and _is_message(plain) else plain


def plain_copy(value: Any) -> Any:
    """A copy in plain data, in the value's own shape."""
    return _plain(value, set())


def _is_message(item: Any) -> bool:
    if isinstance(item, list):
        return len(item) == 2 and isinstance(item[0], str) and item[0] in _MESSAGE_ROLES
    return isinstance(item, dict) and item.keys() == {"role", "content"}


def _message(role: Any, content: Any) -> dict[str, Any]:
    return {"role": _ROLES.get(role, role) if isinstance(role, str) else role, "content": content}


def _plain(value: Any, enclosing: set[int]) -> Any:
    if type(value) is str:
        return value
    if isinstance(value, Enum):
        value = value.value
    if value is None or isinstance(value, _SCALARS):
        return value
    if id(value) in enclosing or len(enclosing) >= MAX_DEPTH:
        return "<nested>"
    enclosing.add(id(value))
    plain = _plain_object(value, enclosing)
    enclosing.remove(id(value))
    return plain


def _plain_object(value: Any, enclosing: set[int]) -> Any:
    if isinstance(value, _SEQUENCES):
        return [_plain(item, enclosing) for item in value]
    if isinstance(value, _MAPPINGS):
        return {str(_plain(k, enclosing)): _plain(v, enclosing) for k, v in list(value.items())}
    if hasattr(type(value), "__pydantic_fields_set__") or dataclasses.is_dataclass(type(value)):
        fields = getattr(value, "__dict__", None) or {
            name: getattr(value, name, None) for name in getattr(value, "__slots__", ())
        }
        if fields.keys() >= {"content", "type", "response_metadata"}:  # a LangChain message
            role = fields.get("role", fields["type"])
            return _message(role, _plain(fields["content"], enclosing))
        return _plain(fields, enclosing)
    if isinstance(value, set | frozenset):
        return sorted((_plain(item, enclosing) for item in value), key=_canonical_json)
    if isinstance(value, bytes | bytearray):
        return value.hex()
    if isinstance(value, date | time | Decimal | UUID | PurePath):
        return str(value)
    return f"<{type(value).__name__}>"


def texts_in(frozen: Any) -> Iterator[str]:
    """Each string of a frozen input."""
    if isinstance(frozen, str):
        yield frozen
    elif isinstance(frozen, dict | list):
        for item in frozen.values() if isinstance(frozen, dict) else frozen:
            yield from texts_in(item)


class HashKey:
    """Hashes frozen inputs. Its `id` tells keys apart and gives nothing of them away."""

    def __init__(self, secret: str) -> None:
        self._keyed = hmac.new(secret.encode("utf-8", "surrogateescape"), digestmod=hashlib.sha256)
        self.id = self.hash("parsewatch hash key id")[:8]

    def hash(self, frozen: Any) -> str:
        content, keyed = _canonical_bytes(frozen), self._keyed.copy()
        for start in range(0, len(content), _BYTES_AN_UPDATE):
            keyed.update(content[start : start + _BYTES_AN_UPDATE])
        return keyed.hexdigest()


def _canonical_bytes(frozen: Any) -> bytes:
    if not isinstance(frozen, str):
        try:  # msgspec is quicker, and spells texts as `json` does, though not numbers
            return _sorted_json(msgspec.convert(frozen, _ONLY_TEXTS))
        except (msgspec.ValidationError, TypeError, UnicodeError):
            frozen = _canonical_json(frozen)
    return str.encode(frozen, "utf-8", "surrogatepass")


def hash_key() -> HashKey:
    """The key in `PARSEWATCH_HASH_KEY`, else the one in the data folder, made on first use."""
    return HashKey(os.environ.get("PARSEWATCH_HASH_KEY") or _stored_secret(home() / "hash.key"))


@lru_cache(maxsize=8)
def _stored_secret(path: Path) -> str:
    secret = secrets.token_hex(32)
    # Without a writable home this process keeps its own key, and `doctor` shows the odd key id.
    with suppress(OSError):
        if not path.exists():
            draft = path.with_suffix(f".{secrets.token_hex(8)}")
            try:
                with new_private_file(draft) as file:
                    file.write(secret.encode())
                os.link(draft, path)  # fails where another process was first
            finally:
                draft.unlink()
    with suppress(OSError):
        return path.read_text(encoding="utf-8-sig").strip() or secret
    return secret


def hash_input(value: Any) -> str:
    """The stored hash of a text, of a template's variables or of a list of messages."""
    return hash_key().hash(freeze(value))
