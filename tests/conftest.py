import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Each test has a data folder of its own, and no remote tracing."""
    monkeypatch.setenv("PARSEWATCH_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    monkeypatch.delenv("PARSEWATCH_DB", raising=False)
    monkeypatch.delenv("PARSEWATCH_HASH_KEY", raising=False)
    return tmp_path / "home"


@pytest.fixture(scope="session")
def postgres():
    from tests.systems import Postgres

    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def db(request, tmp_path):
    """The address of a new warehouse, on each database."""
    if request.param == "sqlite":
        return str(tmp_path / "warehouse.db")
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def warehouse(db):
    from parsewatch.warehouse import Warehouse

    opened = Warehouse(db)
    yield opened
    opened.close()


@pytest.fixture
def user(home):
    import parsewatch
    from tests.user import User

    yield User(home)
    parsewatch.unwatch()
