"""How far a share of a few may lie from the share of all."""

from math import sqrt

_Z_95 = 1.959964


def share_interval(count: int, total: int) -> tuple[float, float]:
    """Wilson's 95% interval."""
    square = _Z_95**2
    spread = _Z_95 * sqrt(count * (1 - count / (total or 1)) + square / 4)
    middle, scale = count + square / 2, total + square
    return max(0.0, (middle - spread) / scale), min(1.0, (middle + spread) / scale)
