"""How long to wait after a rate limit or an outage."""

import random
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

from parsewatch.libraries.introspection import causes

_MOST_DOUBLINGS = 30
_jitter = random.SystemRandom()  # leaves the host's seeded sequence alone, and differs after a fork


def wait_seconds(
    error: Exception, earlier_waits: int, first: float, longest: float
) -> float | None:
    """The next wait, or None where the provider asks for a longer one than the caller allows."""
    asked = _retry_after(error)
    if asked is not None:
        return min(asked * _jitter.uniform(1, 1.1), longest) if asked <= longest else None
    ceiling = min(first * (1 << min(earlier_waits, _MOST_DOUBLINGS)), longest)
    return _jitter.uniform(ceiling / 2, ceiling)


def _retry_after(error: Exception) -> float | None:
    for cause in causes(error):
        source = getattr(cause, "response", None)
        given = getattr(source, "headers", None) or getattr(cause, "headers", None) or {}
        headers = {str(name).lower(): str(value) for name, value in given.items()}
        for name, seconds_each in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
            with suppress(KeyError, ValueError):
                return max(0.0, float(headers[name]) * seconds_each)
        with suppress(KeyError, ValueError):
            return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
