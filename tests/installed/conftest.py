import pytest

from tests.installed.environments import COLLECTOR, Environment, uv
from tests.support import ROOT


@pytest.fixture(scope="session", autouse=True)
def away_from_the_clone(tmp_path_factory):
    """Only what was installed may be imported."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONPATH", raising=False)
        patch.chdir(tmp_path_factory.mktemp("elsewhere"))
        yield


@pytest.fixture(scope="session")
def new_environment(tmp_path_factory):
    return lambda: Environment(tmp_path_factory.mktemp("environment"))


@pytest.fixture(scope="session")
def collector_wheel(tmp_path_factory):
    """Built by way of the sdist."""
    folder = tmp_path_factory.mktemp("dist")
    uv("build", COLLECTOR, "--out-dir", folder)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="session")
def oldest_full(new_environment):
    wanted = f"{ROOT}[postgres,notify,login,metrics]"
    return new_environment().uv_install("--resolution=lowest-direct", wanted)
