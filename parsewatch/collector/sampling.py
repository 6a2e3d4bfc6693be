"""Decides which clean calls keep their output."""

from collections.abc import Mapping
from zlib import crc32

KEPT_IN_FULL = 256
_MOST_GROUPS = 10_000
_LARGEST_WEIGHT = 4_096

Group = tuple[str, str]


class Sampler:
    """Keeps a chain and model's first calls, and halves the share each time their count doubles."""

    def __init__(self) -> None:
        self._seen: dict[Group, int] = {}

    def weight(self, call_id: str, chain: str, model: str) -> int:
        """How many calls this one stands for, or 0 where it is not kept."""
        group = (chain, model)
        if group not in self._seen and len(self._seen) >= _MOST_GROUPS:
            group = ("", "")
        seen = self._seen.get(group, 0)
        self._seen[group] = seen + 1
        weight = min(1 << (seen // KEPT_IN_FULL).bit_length(), _LARGEST_WEIGHT)
        return 0 if crc32(call_id.encode()) % weight else weight

    def resume(self, stored: Mapping[Group, int]) -> None:
        """Go on from what the warehouse holds, so that a restart does not begin again."""
        for group, calls in stored.items():
            self._seen[group] = max(self._seen.get(group, 0), calls)
