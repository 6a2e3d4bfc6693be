from datetime import UTC, datetime, timedelta

import pytest

from parsewatch.dashboard.filters import default_range


@pytest.mark.parametrize(
    ("first_hours_ago", "last_hours_ago", "expected"),
    [
        (0.01, 0, "Last hour"),
        (0.9, 0.8, "Last hour"),
        (2, 0, "All time"),
        (20, 0, "Last 24 hours"),
        (73, 72, "All time"),
        (100, 0, "7 days"),
        (5_000, 0, "6 weeks"),
        (5_000, 2_000, "All time"),
        (-5, -6, "All time"),
    ],
)
def test_the_default_range_fits_the_calls(first_hours_ago, last_hours_ago, expected):
    first, last = (
        datetime.now(UTC) - timedelta(hours=n) for n in (first_hours_ago, last_hours_ago)
    )
    assert default_range(first, last) == expected
