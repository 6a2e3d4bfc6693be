import os

import pytest

import parsewatch
from tests.scenarios.conftest import shared_warehouse  # noqa: F401
from tests.support import stored_calls

os.environ["PYDANTIC_AI_NO_VERSION_CHECK"] = os.environ["PYDANTIC_AI_NO_BANNER"] = "1"


@pytest.fixture
def recorded():
    """Watches the test, and gives the calls so far."""
    watcher = parsewatch.watch()
    watcher.raise_error = True

    def calls():
        assert watcher.flush(60)
        return stored_calls()

    yield calls
    parsewatch.unwatch()
