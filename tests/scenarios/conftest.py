import pytest

from parsewatch.warehouse import Warehouse


@pytest.fixture(scope="session")
def shared_warehouse(tmp_path_factory):
    warehouse = Warehouse(tmp_path_factory.mktemp("scenarios") / "warehouse.db")
    yield warehouse
    warehouse.close()
