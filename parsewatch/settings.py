"""Where things live: the data folder and the warehouse's address."""

import os
import re
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

Database = str | os.PathLike[str] | None

_SCHEME = re.compile(r"([A-Za-z][\w+.-]*)://")
_QUERY = re.compile(r"\?(\w+=.*)?$")
_PASSWORD = re.compile(r"(?<=://)([^:/]*:).*(?=@)|((?:password|passwd|pwd)=)[^&]*", re.I | re.S)
_is_visiting = ContextVar("is_visiting", default=False)


class ParsewatchError(Exception):
    """A problem that the user can fix. Its message names the cause and holds no password."""


def home() -> Path:
    """The folder of the default warehouse, the hash key and the spools."""
    with suppress(RuntimeError, KeyError):  # the user has no home folder
        if chosen := os.environ.get("PARSEWATCH_HOME"):
            return Path(chosen).expanduser().absolute()
        from platformdirs import user_data_path

        usual = user_data_path("parsewatch", appauthor=False)
        if usual.is_absolute() and _exists_or_can_be_made(usual):
            return usual
    return _temporary_home()


def _exists_or_can_be_made(folder: Path) -> bool:
    nearest = next(filter(os.path.exists, [folder, *folder.parents]), folder)
    return nearest == folder or (nearest.is_dir() and os.access(nearest, os.W_OK))


@cache
def _temporary_home() -> Path:
    user = _user_id()
    with suppress(OSError):
        folder = Path(tempfile.gettempdir(), f"parsewatch-{user}")
        with suppress(FileExistsError):
            folder.mkdir(mode=0o700)
        if folder.lstat().st_uid == (user or 0):  # anyone could have made it
            return folder
        return Path(tempfile.mkdtemp(prefix="parsewatch-"))
    return Path(os.devnull).absolute()  # nothing can be written: records wait in memory


def _user_id() -> int | None:
    return os.geteuid() if hasattr(os, "geteuid") else None


def make_private_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_private_folder(folder.parent)
        owner = _owner_for(folder)
        folder.mkdir(mode=0o700, exist_ok=True)
        if owner:
            with suppress(OSError):
                os.chown(folder, *owner, follow_symlinks=False)


def new_private_file(path: Path) -> BinaryIO:
    """Open for writing, in a folder that is made if need be. Raises FileExistsError."""

    def create(name: str, flags: int) -> int:
        owner = _owner_for(path)
        descriptor = os.open(name, flags, 0o600)
        if owner:
            with suppress(OSError):
                os.fchown(descriptor, *owner)
        return descriptor

    make_private_folder(path.parent)
    return open(path, "xb", opener=create)


@contextmanager
def visiting() -> Iterator[None]:
    """For work that records nothing, and so has no claim to a folder that others may write to."""
    token = _is_visiting.set(True)
    try:
        yield
    finally:
        _is_visiting.reset(token)


def _owner_for(new: Path) -> tuple[int, int] | None:
    """The user and group to give what root is about to make, lest it lock them out."""
    if _user_id() != 0:
        return None
    status = new.parent.stat()
    if status.st_uid != 0:
        return status.st_uid, status.st_gid
    is_shared = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    if is_shared and _is_visiting.get() and not new.parent.samefile(tempfile.gettempdir()):
        raise PermissionError(
            f"No app has made {new} yet. If root made it, the other users of that folder would be"
            " locked out. Start the app first, or run this as the app's user."
        )
    return None


def warehouse_url(db: Database = None) -> str:
    """One spelling for each warehouse: `sqlite:///` and an absolute path, or `postgresql://…`."""
    given = os.fspath(db or os.environ.get("PARSEWATCH_DB") or home() / "warehouse.db").strip()
    scheme = _SCHEME.match(given)
    dialect = scheme[1].partition("+")[0].lower() if scheme else "sqlite"
    if scheme and dialect in ("postgres", "postgresql"):
        # An unescaped `@` would turn the rest of a password into a host name.
        return "postgresql://" + re.sub(r"@(?=[^/?]*@)", "%40", given[scheme.end() :])
    path = _without_query(given[scheme.end() + 1 :] if scheme else given)
    # A mistyped Postgres address must not become a file that is named after its password.
    mistyped = not scheme and re.search(r"^postgres\w*:|\b(host|dbname|password)=", given)
    if dialect != "sqlite" or mistyped or path in ("", ":memory:"):
        raise ParsewatchError(
            "The warehouse must be a file path, sqlite:///PATH or postgresql://USER@HOST/NAME."
        )
    return f"sqlite:///{Path(path).expanduser().resolve()}"


def _without_query(address: str) -> str:
    """The file that a SQLite address names. Its options, such as `timeout`, are not used."""
    query = _QUERY.search(address)
    # 0.1.0 made a file of that whole name, and its calls are in it.
    if query is None or os.path.isfile(os.path.expanduser(address)):  # noqa: PTH111, PTH113
        return address
    if re.search(r"[?&](mode=(ro|memory)|immutable=1)\b", query[0]):
        raise ParsewatchError(
            "A SQLite address cannot ask for memory or read-only mode. Give the file's path."
        )
    return address[: query.start()].removeprefix("file:")


def sqlite_path(url: str) -> Path | None:
    return Path(url.removeprefix("sqlite:///")) if url.startswith("sqlite:") else None


def without_password(url: str) -> str:
    """The warehouse's address without its password."""
    return str(sqlite_path(url) or _PASSWORD.sub(lambda m: f"{m[1] or m[2]}***", url))


def trace_link(trace_id: str) -> str | None:
    """The trace's page in the user's tracer, where `PARSEWATCH_TRACE_URL` says how to make it."""
    template = os.environ.get("PARSEWATCH_TRACE_URL", "").strip()
    if not template.lower().startswith(("http://", "https://")):
        return None
    template += "" if "{trace_id}" in template else "{trace_id}"
    return template.replace("{trace_id}", quote(trace_id, safe=""))
