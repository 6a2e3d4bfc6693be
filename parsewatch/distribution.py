"""Which distribution is installed, and what `parsewatch-collector` cannot run."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from parsewatch.settings import ParsewatchError

_P = ParamSpec("_P")
_R = TypeVar("_R")


def is_collector() -> bool:
    """By name, not by what imports: an app's own pandas or Streamlit may be of any version."""
    from importlib.metadata import distributions

    full, collector = (
        any(distributions(name=name)) for name in ("parsewatch", "parsewatch-collector")
    )
    return collector and not full


def require_full(command: str) -> None:
    if is_collector():
        raise ParsewatchError(
            f"`{command}` needs the full parsewatch, and this is parsewatch-collector."
            " In another environment with the same PARSEWATCH_DB, run `pip install .` in a"
            ' clone of parsewatch, or `pip install ".[postgres]"` for Postgres.'
        )


def needs_full(command: Callable[_P, _R]) -> Callable[_P, _R]:
    """The same, but in the collector it says what to install before it does anything."""

    @wraps(command)
    def checked(*arguments: _P.args, **options: _P.kwargs) -> _R:
        require_full(command.__name__)
        return command(*arguments, **options)

    return checked
