import pytest

from parsewatch.warehouse import Warehouse
from tests.analysis.hooks import SECRET, Webhook, serving


@pytest.fixture
def hook():
    with serving(Webhook) as server:
        server.url = f"json://{server.place}/{SECRET}"
        yield server


@pytest.fixture
def local(home):
    """The data folder's SQLite file, where the rule is at stake and not the SQL."""
    return Warehouse()
