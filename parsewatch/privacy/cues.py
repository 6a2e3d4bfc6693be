"""Tells which of many short words a text holds, so that slow patterns run only where they must."""

from collections.abc import Callable, Iterable

from pydantic_core import SchemaValidator

_WORDS_A_SEARCH = 12


class Cues:
    """Pydantic's regex engine looks for a dozen words in about the time that `in` takes for one."""

    def __init__(self, words: Iterable[str]) -> None:
        self._words = [*words]
        starts = range(0, len(self._words), _WORDS_A_SEARCH)
        groups = [self._words[start : start + _WORDS_A_SEARCH] for start in starts]
        self._searches = [(_any_of(group), group) for group in groups]

    def among(self, text: str) -> list[str]:
        encoded = searchable(text)
        likely = (group for holds_any, group in self._searches if holds_any(encoded))
        return [word for group in likely for word in group if word in text]


def quick_search(pattern: str) -> Callable[[bytes], bool]:
    """Whether a `searchable` text has a match. The pattern cannot look ahead or behind."""
    return SchemaValidator({"type": "str", "pattern": pattern}).isinstance_python


def searchable(text: str) -> bytes:
    """The engine takes UTF-8, and would find nothing in a text with half an emoji."""
    return text.encode(errors="replace")


def _any_of(words: list[str]) -> Callable[[bytes], bool]:
    return quick_search("|".join(word.replace(".", r"\.") for word in words))
