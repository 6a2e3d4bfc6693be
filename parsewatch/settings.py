"""Where things live: the data folder and the warehouse's address."""

import os
import re
from pathlib import Path

Database = str | os.PathLike[str] | None

_SCHEME = re.compile(r"([A-Za-z][\w+.-]*)://")
_QUERY = re.compile(r"\?(\w+=.*)?$")
_PASSWORD = re.compile(r"(?<=://)([^:/]*:).*(?=@)|((?:password|passwd|pwd)=)[^&]*", re.I | re.S)


class ParsewatchError(Exception):
    """A problem that the user can fix. Its message names the cause and holds no password."""


def home() -> Path:
    """The folder of the default warehouse, the hash key and the spools."""
    if chosen := os.environ.get("PARSEWATCH_HOME"):
        return Path(chosen).expanduser().absolute()
    from platformdirs import user_data_path

    return user_data_path("parsewatch", appauthor=False)


def make_private_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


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
