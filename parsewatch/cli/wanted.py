"""The options by which `find` and `prune` name calls."""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

import typer

from parsewatch.cli.terminal import say
from parsewatch.settings import ParsewatchError

if TYPE_CHECKING:
    from parsewatch.records import Call
    from parsewatch.warehouse import Warehouse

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


class Wanted(NamedTuple):
    kind: Literal["input hash", "label", "trace id", "id"]
    values: list[str]
    is_hashed_here: bool = False

    def __str__(self) -> str:
        return f"with the {self.kind} {' and '.join(self.values)}"

    def calls(self, warehouse: "Warehouse") -> "Iterable[Call]":
        """Newest first."""
        from parsewatch.privacy.names import masked_name
        from parsewatch.warehouse import finding
        from parsewatch.warehouse.calls import calls_for_input

        if self.kind == "label":
            labels = [_split(label) for label in self.values]
            if any(masked_name(value) != value for _, value in labels):
                _warn_of_other_keys(warehouse)
            return finding.calls_with_labels(warehouse, labels)
        if self.is_hashed_here:
            _warn_of_other_keys(warehouse)
        (value,) = self.values
        if self.kind == "trace id":
            return finding.calls_of_trace(warehouse, value)
        return (finding.calls_with_id if self.kind == "id" else calls_for_input)(warehouse, value)


def named_calls(
    text: str | None,
    json_input: str | None,
    input_hash: str | None,
    labels: list[str] | None,
    trace_id: str | None,
    call_id: str | None,
) -> Wanted | None:
    from parsewatch.privacy import hash_input

    if [text, json_input, input_hash, labels or None, trace_id, call_id].count(None) < 5:
        raise ParsewatchError(f"Give only one of {OPTIONS} and --id.")
    if json_input is not None:
        try:
            return Wanted("input hash", [hash_input(json.loads(json_input))], is_hashed_here=True)
        except (ValueError, RecursionError) as error:
            raise ParsewatchError(f"--json-input is not JSON: {error}") from None
    if text is not None:
        return Wanted("input hash", [hash_input(text)], is_hashed_here=True)
    if labels:
        return Wanted("label", ["=".join(_split(label)) for label in labels])
    if trace_id:
        return Wanted("trace id", [trace_id.strip()])
    if call_id:
        return Wanted("id", [call_id.strip()])
    return Wanted("input hash", [input_hash.strip()]) if input_hash else None


def _split(label: str) -> tuple[str, str]:
    key, equals, value = label.partition("=")
    if not (equals and key.strip()):
        raise ParsewatchError("--label must be KEY=VALUE, such as tenant=acme.")
    return key.strip(), value.strip()


def _warn_of_other_keys(warehouse: "Warehouse") -> None:
    from parsewatch.warehouse.finding import other_keys_warning

    if warning := other_keys_warning(warehouse):
        say(warning)
