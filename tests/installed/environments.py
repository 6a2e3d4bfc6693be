"""Throwaway environments, with a distribution installed as a user would install it."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.support import ROOT

COLLECTOR = ROOT / "packaging/collector"


def run(*command, check=True, **options):
    done = subprocess.run(
        [*map(str, command)], capture_output=True, encoding="utf-8", check=False, **options
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def uv(*arguments):
    return run(sys.executable, "-m", "uv", *arguments)


def lower_bounds(folder, *extras):
    project = tomllib.loads((folder / "pyproject.toml").read_text("utf-8"))["project"]
    optional = (each for extra in extras for each in project["optional-dependencies"][extra])
    requirements = map(Requirement, [*project["dependencies"], *optional])
    return {each.name: Version(bound.version) for each in requirements for bound in each.specifier}


class Environment:
    def __init__(self, folder):
        self.folder = folder
        self.python = folder / "bin/python"
        run(sys.executable, "-m", "venv", "--without-pip", folder)

    def uv_install(self, *arguments):
        uv("pip", "install", "--python", self.python, *arguments)
        return self

    def pip_install(self, *arguments):
        run(sys.executable, "-m", "pip", "--python", self.python, "install", *arguments)
        return self

    def versions(self):
        listed = json.loads(uv("pip", "list", "--python", self.python, "--format=json").stdout)
        return {canonicalize_name(each["name"]): Version(each["version"]) for each in listed}

    def megabytes(self, *, bytecode):
        files = (Path(folder, name) for folder, _, names in os.walk(self.folder) for name in names)
        return (
            sum(each.lstat().st_size for each in files if bytecode or each.suffix != ".pyc") / 1e6
        )

    def cli(self, *arguments, **options):
        return run(self.folder / "bin/parsewatch", *arguments, **options)

    def program(self, name, *arguments):
        """Run a file of `programs/`, which must have nothing to complain of."""
        done = run(self.python, Path(__file__).with_name("programs") / name, *arguments)
        assert done.stderr == ""
