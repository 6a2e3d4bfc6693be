"""The stored calls that a class or a parser is meant for."""

from collections.abc import Iterator
from dataclasses import replace

from parsewatch.diagnosis.schema.compiled import compile_schema
from parsewatch.diagnosis.schema.text import schema_name
from parsewatch.records import Call
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.calls import each_call, latest_calls


def schema_names(warehouse: Warehouse, scope: Scope) -> list[str]:
    return [row["schema"] for row in warehouse.totals("calls", scope, ["schema"], ["calls"])]


def narrowed(warehouse: Warehouse, scope: Scope, schema: str | None) -> Scope:
    """Of a chain's several schemas, the one with this title, or else with the most alike keys."""
    names = schema_names(warehouse, scope)
    if scope.schema is not None or schema is None or len(names) < 2:
        return scope
    if (title := schema_name(schema)) in names:
        return replace(scope, schema=title)
    likeness = {
        name: _likeness(schema, call.schema)
        for name in names
        for call in latest_calls(warehouse, replace(scope, schema=name), limit=1)
    }
    best = max(likeness.values(), default=0)
    return replace(scope, schema=tuple(name for name in likeness if likeness[name] == best))


def left_out(warehouse: Warehouse, scope: Scope, own: Scope) -> list[str]:
    return sorted({*schema_names(warehouse, scope)} - {*schema_names(warehouse, own)})


def calls_with_text(warehouse: Warehouse, scope: Scope) -> Iterator[Call]:
    return each_call(warehouse, scope, with_text=True, newest_first=True)


def _likeness(one: str, other: str | None) -> float:
    ours, theirs = compile_schema(one).keys, compile_schema(other).keys
    return len(ours & theirs) / max(len(ours | theirs), 1)
