"""What `replay` and `fix` share: the user's own code, and a chain's calls."""

import pkgutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from parsewatch.cli.terminal import say
from parsewatch.settings import ParsewatchError

if TYPE_CHECKING:
    from parsewatch.warehouse import Scope, Warehouse

_MOST_LISTED = 20

Schema = Annotated[
    str | None,
    typer.Option(
        "--schema", metavar="NAME", help="Which of the chain's schemas. Default: the one given."
    ),
]


def importable(name: str) -> str:
    """MODULE:NAME for a module or a file, whose folder is then on Python's path."""
    module, _, attribute = name.rpartition(":")
    if not module:
        raise ParsewatchError("Name it as MODULE:NAME, such as myapp.schemas:CourseInfo.")
    folder = Path.cwd()
    if module.endswith(".py"):
        folder, module = Path(module).absolute().parent, Path(module).stem
        while (folder / "__init__.py").exists() and folder.name.isidentifier():
            folder, module = folder.parent, f"{folder.name}.{module}"
    sys.path[:0] = [str(folder), str(Path.cwd())]
    return f"{module}:{attribute}"


def load(name: str) -> Any:
    dotted = importable(name)
    try:
        return pkgutil.resolve_name(dotted)
    except Exception as error:
        raise ParsewatchError(f"Cannot load {name}: {type(error).__name__}: {error}") from None


def chain_scope(warehouse: "Warehouse", app: str | None, chain: str, schema: str | None) -> "Scope":
    from parsewatch.warehouse import Scope

    def check(kind: str, name: str, scope: Scope) -> None:
        if name not in (names := _names(warehouse, kind, scope)):
            raise ParsewatchError(
                f"No call was recorded for the {kind} {name!r}. {kind.title()}s: {_listed(names)}."
            )

    check("chain", chain, Scope(app=app))
    if schema is not None:
        check("schema", schema, Scope(app=app, chain=chain))
    return Scope(app=app, chain=chain, schema=schema)


def only_chain(warehouse: "Warehouse", app: str | None, schema: str | None) -> str:
    """The one chain that uses the schema of this title."""
    from parsewatch.warehouse import Scope

    using = _names(warehouse, "chain", Scope(app=app, schema=schema)) if schema else []
    if len(using) == 1:
        say(f"Taking the chain {using[0]!r}, the only one that uses {schema}.")
        return using[0]
    which = f"Chains that use {schema}" if using else "Chains"
    chains = using or _names(warehouse, "chain", Scope(app=app))
    raise ParsewatchError(f"Name a chain with --chain. {which}: {_listed(chains)}.")


def _names(warehouse: "Warehouse", kind: str, scope: "Scope") -> list[str]:
    return [row[kind] for row in warehouse.totals("calls", scope, [kind], ["calls"])]


def _listed(names: list[str]) -> str:
    from parsewatch.analysis.formatting import listed

    return listed(names, _MOST_LISTED) or "none"
