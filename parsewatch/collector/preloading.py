"""Imports on the host's thread what our threads would otherwise import when they first need it.

gevent turns the locks of `import` into its own. Two of the system's threads that import one module
then hang or raise, the host's too. Patching also breaks an import that another thread has begun.
"""

from contextlib import suppress
from importlib import import_module

from wrapt import register_post_import_hook

from parsewatch import forks
from parsewatch.settings import sqlite_path

_ALWAYS = (
    "parsewatch.collector.preparing",
    "parsewatch.collector.writer",
    "alembic.command",
    "alembic.config",
    "jsonschema",
)
_FOR_SQLITE = ("sqlalchemy.dialects.sqlite",)
_FOR_POSTGRES = ("sqlalchemy.dialects.postgresql", "parsewatch.warehouse.postgres")


def preload_for_greenlets(url: str) -> None:
    """As soon as the host has imported what may patch it, and so before that can."""
    for package in ("gevent", "eventlet"):
        register_post_import_hook(lambda _: _preload(url), package)


def _preload(url: str) -> None:
    with forks.alone():  # our threads import only within `no_fork`
        for name in _ALWAYS + (_FOR_SQLITE if sqlite_path(url) else _FOR_POSTGRES):
            with suppress(Exception):  # the thread that needs it meets the error again, and tells
                import_module(name)
