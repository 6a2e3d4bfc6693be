"""Makes a test of a program and the calls that it must record."""

import inspect
import time

import parsewatch
from tests.scenarios.checking import compare, strict
from tests.scenarios.truth import scenario


def records(*calls, **details):
    """As `scenario`, for a program that takes pytest's parameters in place of handlers."""

    def make_test(program):
        def test(shared_warehouse, **parameters):
            start = time.time()
            described = scenario(*calls, **details)(lambda _: program(**parameters))
            watcher = strict(parsewatch.watch(db=shared_warehouse.url))
            try:
                described([])
                assert watcher.flush(60)
            finally:
                parsewatch.unwatch()
            compare(described, shared_warehouse, start)

        names = ["shared_warehouse", *inspect.signature(program).parameters]
        test.__signature__ = inspect.Signature(
            [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in names]
        )
        return test

    return make_test
