"""How long to wait after a rate limit or an outage."""

import random

from parsewatch.libraries.provider_errors import read_error

_MOST_DOUBLINGS = 30
_jitter = random.SystemRandom()  # leaves the host's seeded sequence alone, and differs after a fork


def wait_seconds(
    error: Exception, earlier_waits: int, first: float, longest: float
) -> float | None:
    """The next wait, or None where the provider asks for a longer one than the caller allows."""
    asked = read_error(error).retry_after
    if asked is not None:
        return min(asked * _jitter.uniform(1, 1.1), longest) if asked <= longest else None
    ceiling = min(first * (1 << min(earlier_waits, _MOST_DOUBLINGS)), longest)
    return _jitter.uniform(ceiling / 2, ceiling)
