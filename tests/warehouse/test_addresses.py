import pytest

from parsewatch.settings import ParsewatchError, warehouse_url
from parsewatch.warehouse import Warehouse
from tests.systems import free_port


def test_every_spelling_of_a_file_is_one_warehouse(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "课 程#1%.db"
    spellings = [path, str(path), path.name, f"sqlite:///{path}", f"sqlite:///{path.name}"]
    assert {warehouse_url(spelling) for spelling in spellings} == {f"sqlite:///{path}"}
    Warehouse(path).totals("calls")
    assert path.stat().st_size > 0


def test_the_option_beats_the_environment_which_beats_the_data_folder(home, monkeypatch):
    assert warehouse_url() == f"sqlite:///{home}/warehouse.db"
    monkeypatch.setenv("PARSEWATCH_DB", "postgres://db/one")
    assert warehouse_url() == "postgresql://db/one"
    assert warehouse_url("postgresql+psycopg2://db/two") == "postgresql://db/two"


@pytest.mark.parametrize(
    "address", ["mysql://u:hunter2@db/x", "postgres:/u:hunter2@db", "host=db password=hunter2"]
)
def test_an_unknown_kind_of_address_is_refused(address):
    with pytest.raises(ParsewatchError, match="must be a file path") as raised:
        warehouse_url(address)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://app:hunter2@127.0.0.1:{port}/db",
        "postgresql://app:x@hunter2@127.0.0.1:{port}/db",
        "postgresql://app:x/hunter2@127.0.0.1:{port}/db",
        "postgresql://app:hunter2@127.0.0.1:port/db",
        "postgresql://app@127.0.0.1:{port}/db?password=hunter2",
    ],
)
def test_a_password_is_never_in_a_message(address):
    with pytest.raises(ParsewatchError, match=r"127\.0\.0\.1") as raised:
        Warehouse(address.format(port=free_port())).totals("calls")
    assert "hunter2" not in str(raised.value)
    assert raised.value.__suppress_context__


def test_the_query_of_a_sqlite_address_is_no_part_of_the_file_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for address in ("x.db?timeout=30&check_same_thread=false", "file:x.db?mode=rwc&uri=true"):
        assert warehouse_url(f"sqlite:///{address}") == f"sqlite:///{tmp_path}/x.db"
    with pytest.raises(ParsewatchError, match="read-only"):
        warehouse_url("sqlite:///file:x.db?mode=ro&uri=true")


def test_a_file_that_is_already_named_after_its_query_is_kept(tmp_path):
    (path := tmp_path / "x.db?timeout=30").touch()
    assert warehouse_url(f"sqlite:///{path}") == f"sqlite:///{path}"
