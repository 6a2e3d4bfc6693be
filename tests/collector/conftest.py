import pytest

from tests.systems import Postgres


@pytest.fixture
def own_postgres():
    """A server that the test may stop."""
    with Postgres() as server:
        yield server
