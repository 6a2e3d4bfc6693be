"""Each way to install `parsewatch-collector`, and what it does to a service."""

import shutil
import zipfile

import pytest

from tests.installed.environments import COLLECTOR, Environment, run
from tests.support import ROOT

SERVICE = (
    "fastapi==0.110.*",
    "uvicorn==0.29.*",
    "protobuf==4.*",
    "pydantic==2.8.*",
    "langchain-core==0.3.*",
)
MOST_MEGABYTES = 35
MOST_MEGABYTES_WITH_BYTECODE = 60


def source_files(folder):
    files = (path for path in (folder / "parsewatch").rglob("*") if path.is_file())
    return {str(path.relative_to(folder)) for path in files if path.suffix != ".pyc"}


@pytest.fixture(scope="module")
def sources(tmp_path_factory, collector_wheel):
    clone = tmp_path_factory.mktemp("clone")
    for part in ("parsewatch", "packaging"):
        shutil.copytree(ROOT / part, clone / part)
    run("git", "init", clone)
    run("git", "add", ".", cwd=clone)
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    run("git", *author, "commit", "--no-gpg-sign", "-m", "Test", cwd=clone)
    return {
        "folder": COLLECTOR,
        "git": f"git+{clone.as_uri()}#subdirectory=packaging/collector",
        "sdist": next(collector_wheel.parent.glob("*.tar.gz")),
    }


def test_the_wheel_holds_the_source_and_no_bytecode(collector_wheel):
    with zipfile.ZipFile(collector_wheel) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == source_files(
            ROOT
        )


@pytest.mark.parametrize("install", [Environment.pip_install, Environment.uv_install])
@pytest.mark.parametrize("source", ["folder", "git", "sdist"])
def test_it_installs(new_environment, sources, source, install):
    environment = install(new_environment(), "--no-deps", sources[source])
    (packages,) = environment.folder.glob("lib/*/site-packages")
    assert source_files(packages) == source_files(ROOT)


def test_it_fits_into_a_service(new_environment, collector_wheel, postgres, monkeypatch):
    service = new_environment().pip_install(*SERVICE)
    versions = service.versions()
    empty = {bytecode: service.megabytes(bytecode=bytecode) for bytecode in (False, True)}

    def add(wanted):
        service.pip_install(wanted)
        assert versions.items() <= service.versions().items()
        files, compiled = (service.megabytes(bytecode=each) - size for each, size in empty.items())
        print(f"{wanted.rpartition('/')[2]}: {files:.1f} MB, {compiled:.1f} MB with bytecode")
        return files, compiled

    files, compiled = add(str(collector_wheel))
    assert files <= MOST_MEGABYTES
    assert compiled <= MOST_MEGABYTES_WITH_BYTECODE
    service.program("healing.py")

    monkeypatch.setenv("PARSEWATCH_DB", postgres.new_database())
    refused = service.cli("export", check=False)
    assert (refused.returncode, 'pip install "psycopg[binary]"' in refused.stderr) == (2, True)
    add(f"{collector_wheel}[postgres]")
    service.program("healing.py")
