"""Checks of what a source holds while the collector's thread is behind."""

import gc
import weakref
from contextlib import contextmanager, suppress

import pytest

import parsewatch
from parsewatch.collector.recorder import Recorder
from parsewatch.collector.sources.exchanges import backlog
from tests.support import stored_calls


class Document:
    """Stands for anything large of the program's."""


@contextmanager
def _watch_that_is_behind(room):
    with pytest.MonkeyPatch.context() as patches:
        patches.setattr(Recorder, "tend", lambda *_: None)
        patches.setattr(backlog, "MOST_BYTES", room)
        try:
            yield parsewatch.watch()
        finally:
            parsewatch.unwatch()


def read_by_callers(ask):
    """How many of five calls are read without a flush, if there is room for one long prompt."""
    with _watch_that_is_behind(room=90_000) as watcher:
        for letter in "abcde":
            with suppress(Exception):
                ask(letter * 60_000)
        assert watcher.recorder.flush(60)
        return len(stored_calls())


def check_a_rejection_keeps_no_frames(ask):
    """`ask` must raise for a missing age."""

    def program(document):
        with suppress(Exception):
            ask()
        return weakref.ref(document)

    with _watch_that_is_behind(backlog.MOST_BYTES) as watcher:
        document = program(Document())
        gc.collect()
        assert document() is None
        assert watcher.flush(60)
    [call] = stored_calls()
    assert "age\n  Field required" in call.attempts[0].error
