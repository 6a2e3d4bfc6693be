"""The two distributions agree with each other, and with what the code imports."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support import ROOT

FOLDERS = (ROOT, ROOT / "packaging/collector")
FULL, COLLECTOR = (
    tomllib.loads((folder / "pyproject.toml").read_text("utf-8"))["project"] for folder in FOLDERS
)


def names(requirements):
    return {Requirement(each).name for each in requirements}


def package_of(module):
    """Many distributions share the namespace `google`."""
    return ".".join(module.split(".")[: 2 if module.startswith("google.") else 1])


def imported_modules(paths):
    for path in paths:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (package_of(alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield package_of(node.module)


def test_they_are_one_release():
    for key in ("version", "requires-python", "license", "scripts"):
        assert COLLECTOR[key] == FULL[key]
    assert len({(folder / "LICENSE").read_bytes() for folder in FOLDERS}) == 1


def test_the_collector_requires_a_part_of_what_the_full_one_does():
    assert names(COLLECTOR["dependencies"]) < names(FULL["dependencies"])
    # genai-prices, which only the full one has, needs a later pydantic.
    assert names({*COLLECTOR["dependencies"]} - {*FULL["dependencies"]}) == {"pydantic"}
    for extra, requirements in COLLECTOR["optional-dependencies"].items():
        assert requirements == FULL["optional-dependencies"][extra]


def imported_distributions(paths):
    owners = packages_distributions() | {
        "google.protobuf": ["protobuf"],
        "google.rpc": ["googleapis-common-protos"],
        "opentelemetry": ["opentelemetry-proto"],
    }
    # pydantic brings the one version of its core that it works with.
    # Pydantic AI's source is loaded only by a program that has imported Pydantic AI.
    own = {*sys.stdlib_module_names, "parsewatch", "pydantic_core", "pydantic_ai"}
    return {canonicalize_name(owners[module][0]) for module in {*imported_modules(paths)} - own}


def test_the_collectors_core_imports_only_what_the_collector_requires():
    parts = ("collector", "warehouse", "transfer", "diagnosis", "privacy", "libraries")
    files = [path for part in parts for path in (ROOT / "parsewatch" / part).rglob("*.py")]
    core = [
        path for path in files if {"sources", "traces"}.isdisjoint(path.relative_to(ROOT).parts)
    ]
    extras = COLLECTOR["optional-dependencies"].values()
    assert imported_distributions(core) <= names(COLLECTOR["dependencies"]).union(
        *map(names, extras)
    )


def test_the_full_one_requires_what_the_code_imports():
    imported = imported_distributions((ROOT / "parsewatch").rglob("*.py"))
    extras = [each for name, each in FULL["optional-dependencies"].items() if name != "dev"]
    required = names(FULL["dependencies"])
    assert imported <= required.union(*map(names, extras))
    assert required <= imported
