import pytest

from tests.analysis.hooks import SECRET, Webhook, serving


@pytest.fixture
def hook():
    with serving(Webhook) as server:
        server.url = f"json://{server.place}/{SECRET}"
        yield server
