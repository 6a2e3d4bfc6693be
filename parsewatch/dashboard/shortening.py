"""Labels for a narrow box, which cuts off the end of what does not fit."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from os.path import commonprefix

from rich.cells import cell_len, set_cell_size

_VISIBLE_CELLS = 14  # a Chinese character takes two
_KEPT_CELLS = 4


def told_apart(names: Sequence[str]) -> list[str]:
    """Names that would look the same lose the middle of what they have in common."""
    labels: dict[str, str] = {}
    for _, group in groupby(sorted(set(names)), lambda name: set_cell_size(name, _VISIBLE_CELLS)):
        alike = list(group)
        labels |= zip(alike, _shortened(alike), strict=True)
    return [labels[name] for name in names]


def _shortened(names: Sequence[str]) -> Iterator[str]:
    if len(names) == 1:
        yield names[0]
        return
    shared = commonprefix(names)  # noqa: RUF071 (they are not paths)
    for _, rests in groupby((name[len(shared) :] for name in names), lambda rest: rest[:1]):
        yield from (_elided(shared) + rest for rest in _shortened(list(rests)))


def _elided(text: str) -> str:
    if cell_len(text) <= 2 * _KEPT_CELLS + 2:
        return text
    start, end = (set_cell_size(each, _KEPT_CELLS).rstrip() for each in (text, text[::-1]))
    return f"{start}…{end[::-1]}"
