import pytest

from parsewatch import Predictor
from parsewatch.analysis.predictor.training import train
from parsewatch.warehouse import Warehouse
from tests.predictor.history import store, usual


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A warehouse with one version, for tests that only read."""
    warehouse = Warehouse(tmp_path_factory.mktemp("trained") / "warehouse.db")
    store(warehouse, usual(2_000))
    train(warehouse)
    yield warehouse
    warehouse.close()


@pytest.fixture(scope="session")
def predictor(trained):
    return Predictor.load(db=trained.url)


@pytest.fixture
def sqlite(tmp_path):
    """For behaviour that does not depend on the database."""
    warehouse = Warehouse(tmp_path / "warehouse.db")
    yield warehouse
    warehouse.close()
