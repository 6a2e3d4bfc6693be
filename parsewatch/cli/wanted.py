"""How commands name calls and failure types."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from parsewatch.cli.terminal import say
from parsewatch.settings import ParsewatchError

if TYPE_CHECKING:
    from parsewatch.records import Call
    from parsewatch.warehouse import Scope, Warehouse
    from parsewatch.warehouse.searching import Wanted

Text = Annotated[str | None, typer.Option("--input", metavar="TEXT", help="An input's text.")]
JsonInput = Annotated[
    str | None, typer.Option("--json-input", metavar="JSON", help="Variables or messages.")
]
Hash = Annotated[str | None, typer.Option("--hash", metavar="H", help="A stored input hash.")]
Labels = Annotated[
    list[str] | None,
    typer.Option(
        "--label", metavar="KEY=VALUE", help="A label. With several, calls must have all."
    ),
]
TraceId = Annotated[str | None, typer.Option("--trace-id", metavar="ID", help="A trace's id.")]
CallId = Annotated[str | None, typer.Option("--id", metavar="ID", help="A call's id.")]

OPTIONS = "--input, --json-input, --hash, --label, --trace-id"


def named_calls(
    text: str | None,
    json_input: str | None,
    input_hash: str | None,
    labels: list[str] | None,
    trace_id: str | None,
    call_id: str | None,
) -> "Wanted | None":
    from parsewatch.warehouse.searching import Wanted

    if [text, json_input, input_hash, labels or None, trace_id, call_id].count(None) < 5:
        raise ParsewatchError(f"Give only one of {OPTIONS} and --id.")
    for option, given in {"--hash": input_hash, "--trace-id": trace_id, "--id": call_id}.items():
        if given is not None and not given.strip():  # as from a script's unset variable
            raise ParsewatchError(f"{option} is empty.")
    if json_input is not None:
        try:
            return Wanted.input(json.loads(json_input))
        except (ValueError, RecursionError) as error:
            raise ParsewatchError(f"--json-input is not JSON: {error}") from None
    if text is not None:
        return Wanted.input(text)
    if labels:
        if wanted := Wanted.labels(labels):
            return wanted
        raise ParsewatchError("--label must be KEY=VALUE, such as tenant=acme.")
    if trace_id:
        return Wanted("trace id", (trace_id.strip(),))
    if call_id:
        return Wanted("id", (call_id.strip(),))
    return Wanted("input hash", (input_hash.strip(),)) if input_hash else None


def calls_of(
    wanted: "Wanted", warehouse: "Warehouse", scope: "Scope | None" = None
) -> "Iterator[Call]":
    """Newest first, after a warning if some may be missed."""
    from parsewatch.warehouse.finding import other_keys_warning
    from parsewatch.warehouse.scope import EVERYTHING

    if wanted.may_need_key(warehouse) and (warning := other_keys_warning(warehouse)):
        say(warning)
    return wanted.calls(warehouse, scope or EVERYTHING)


def named_type(warehouse: "Warehouse", name: str) -> int:
    """The id of the failure type with this id or key."""
    from parsewatch.warehouse.failure_types import find_type

    if (type_id := find_type(warehouse, name.strip())) is None:
        raise ParsewatchError(f"There is no failure type {name}. `parsewatch types` lists them.")
    return type_id
