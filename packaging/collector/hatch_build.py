"""Puts the project's one copy of the code into this distribution."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class SharedCode(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # A fixed path would not do for an sdist, nor a symbolic link for a clone on Windows.
        here = Path(self.root)
        project = here if (here / "PKG-INFO").exists() else here.parent.parent
        build_data["force_include"][str(project / "parsewatch")] = "parsewatch"
