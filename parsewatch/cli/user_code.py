"""What `replay` and `fix` share: the user's own code, and a chain's calls."""

import pkgutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from parsewatch.settings import ParsewatchError

if TYPE_CHECKING:
    from parsewatch.warehouse import Scope, Warehouse

OneChain = Annotated[
    str, typer.Option("--chain", metavar="NAME", help="The chain whose outputs to run.")
]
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
        names = [row[kind] for row in warehouse.totals("calls", scope, [kind], ["calls"])]
        if name not in names:
            known = ", ".join(names[:20]) or "none"
            raise ParsewatchError(
                f"No call was recorded for the {kind} {name!r}. {kind.title()}s: {known}."
            )

    check("chain", chain, Scope(app=app))
    if schema is not None:
        check("schema", schema, Scope(app=app, chain=chain))
    return Scope(app=app, chain=chain, schema=schema)
