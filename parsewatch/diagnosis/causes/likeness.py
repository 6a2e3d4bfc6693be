"""How alike a field's name and a key are: 1 for the same name, and 0 for no likeness at all."""

from collections import Counter
from difflib import SequenceMatcher

from parsewatch.diagnosis.schema.compiled import fold

_LONGEST_KEY = 60
_SIMILAR = 0.7
_WITHIN = 0.9


class Name:
    def __init__(self, written: str) -> None:
        self._folded = fold(written[:_LONGEST_KEY])
        self._is_word = len(self._folded.encode(errors="replace")) > 2
        counts = Counter(self._folded).items()
        self._letters = {letter * n for letter, count in counts for n in range(1, count + 1)}

    def likeness(self, other: "Name", *, at_most: bool = False) -> float:
        """`at_most` asks only for an upper bound, which takes a fiftieth of the time."""
        mine, theirs = self._folded, other._folded
        if mine == theirs:
            return 1
        if self._is_word and other._is_word and (mine in theirs or theirs in mine):
            return _WITHIN
        ratio = 2 * len(self._letters & other._letters) / (len(mine) + len(theirs))
        if ratio >= _SIMILAR and not at_most:
            ratio = SequenceMatcher(None, mine, theirs).ratio()
        return ratio if ratio >= _SIMILAR else 0
