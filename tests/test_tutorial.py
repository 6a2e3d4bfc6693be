"""The tutorial runs as it stands, and prints what it shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support import ROOT
from tests.test_docs import TUTORIAL, blocks

DIFFERS_EACH_RUN = re.compile(
    r"\d{4}-W\d\d|(?:\d+ \w{3} \d{4}|\d{4}-\d\d-\d\d) [\d:]{8}|[0-9a-f-]{32,36}| +$", re.M
)
END = "<end of output>"


def steady(text):
    return DIFFERS_EACH_RUN.sub("", text).strip()


def test_each_command_prints_what_the_tutorial_shows(tmp_path):
    for source in blocks(TUTORIAL, "python"):
        (tmp_path / source.splitlines()[0].removeprefix("# ")).write_text(source, "utf-8")
    _, *parts = re.split(r"^\$ (.*)\n", "".join(blocks(TUTORIAL, "console")), flags=re.M)
    commands, shown = parts[::2], parts[1::2]
    assert len(commands) > 10

    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    printed = subprocess.run(
        ["sh", "-c", "".join(f"{command} 2>&1; echo '{END}'\n" for command in commands)],
        cwd=tmp_path,
        env=os.environ | {"PATH": path, "PYTHONPATH": str(ROOT), "COLUMNS": "120"},
        capture_output=True,
        encoding="utf-8",
        timeout=180,
        check=True,
    ).stdout.split(END)[:-1]

    for command, expected, actual in zip(commands, shown, printed, strict=True):
        pattern = ".*".join(map(re.escape, steady(expected).split("…")))
        assert re.fullmatch(pattern, steady(actual), re.S), f"{command}\n{actual}"
