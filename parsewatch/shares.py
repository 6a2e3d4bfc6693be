"""How far a share of a few may lie from the share of all."""

from math import sqrt

_Z_95 = 1.959964


def share_interval(count: float, total: float, z: float = _Z_95) -> tuple[float, float]:
    """Wilson's interval, by default at 95%."""
    spread = z * sqrt(max(count * (1 - count / (total or 1)), 0) + z**2 / 4)
    middle, scale = count + z**2 / 2, total + z**2
    return max(0.0, (middle - spread) / scale), min(1.0, (middle + spread) / scale)
