import sys

import pytest


@pytest.fixture
def beside_schemas(tmp_path, monkeypatch):
    """Commands run in the test's folder, and import its own `schemas.py`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "schemas", raising=False)
    yield
    sys.modules.pop("schemas", None)
