"""The product as a user meets it: a handler, the commands, and what they print."""

import contextlib
import io
import json
import subprocess
import sys
import time
from functools import cached_property
from unittest import mock

import parsewatch
from parsewatch.cli import main


def outcome_of(function, *arguments):
    """What the function returns, or the error that it raises."""
    try:
        return function(*arguments)
    except Exception as raised:
        return raised


def this_week():
    return time.strftime("%G-W%V", time.gmtime())


class User:
    """Works in one data folder. Set `handler` to use another than a plain `ParseWatch`."""

    def __init__(self, home):
        self.home = home
        home.mkdir(exist_ok=True)

    @cached_property
    def handler(self):
        handler = parsewatch.ParseWatch()
        handler.raise_error = True
        return handler

    @property
    def config(self):
        return {"callbacks": [self.handler]}

    def invoke(self, runnable, value="Extract it."):
        return outcome_of(runnable.invoke, value, self.config)

    def stream(self, runnable, value="Extract it."):
        return outcome_of(lambda: list(runnable.stream(value, self.config)))

    def cli(self, *words):
        """`parsewatch`, once the handler is flushed, without the start of a new interpreter."""
        if "handler" in vars(self):
            self.handler.flush(60)
        command, status = ["parsewatch", *map(str, words)], 0
        streams = [io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2)]
        with (
            mock.patch.object(sys, "argv", command),
            contextlib.redirect_stdout(streams[0]),
            contextlib.redirect_stderr(streams[1]),
        ):
            try:
                main()
            except SystemExit as end:
                status = end.code or 0
        out, err = (stream.buffer.getvalue().decode() for stream in streams)
        return subprocess.CompletedProcess(command, status, out, err)

    def json(self, *words):
        return json.loads(self.cli(*words, "--json").stdout)

    def import_lines(self, *records):
        file = self.home / "records.jsonl"
        file.write_text("".join(json.dumps(record) + "\n" for record in records))
        done = self.cli("import", file)
        file.unlink()
        return done

    def load(self, records):
        done = self.import_lines(*records)
        assert done.returncode == 0, done.stderr

    def calls(self):
        """The exported records, oldest first."""
        done = self.cli("export")
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.split("\n") if line]

    def causes(self):
        """For each call: its outcome, and each attempt's category or None."""
        return [(call["outcome"], [*map(_category, call["attempts"])]) for call in self.calls()]

    def report(self):
        return self.json("report", "--week", this_week())


def _category(attempt):
    return attempt["findings"][0]["category"] if attempt["findings"] else None
