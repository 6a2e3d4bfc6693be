"""The stored calls that a class or a parser is meant for."""

from collections.abc import Iterator
from typing import NamedTuple

from parsewatch.collector.gate.schemas import MOST_EDITS
from parsewatch.diagnosis.schema.compiled import compile_schema
from parsewatch.diagnosis.schema.text import schema_name
from parsewatch.records import Call
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.calls import each_call
from parsewatch.warehouse.schemas import schemas_in


class Stored(NamedTuple):
    calls: Iterator[Call]
    """Those with text, newest first."""
    other_schemas: list[str]
    per_call: set[str | None]
    """The shapes that stand for schemas built for each call, whose choices and bounds are lost."""


def stored_for(warehouse: Warehouse, scope: Scope, schema: str | None) -> Stored:
    """A scope that names a schema is taken at its word."""
    counts = schemas_in(warehouse, scope)
    own = known = set(counts)
    if schema is not None:
        own = _fitting(schema, known if scope.schema is not None else _own(schema, known))
    others = known - own
    calls = each_call(warehouse, scope, with_text=True, newest_first=True)
    return Stored(
        (call for call in calls if call.schema not in others),
        sorted({schema_name(each) or "untitled" for each in others}),
        {text for text, count in counts.items() if count > MOST_EDITS},
    )


def _fitting(schema: str, versions: set[str | None]) -> set[str | None]:
    """Those that asked the model for these fields. If none did, the fields are the change."""
    ours = compile_schema(schema)
    return {
        each
        for each in versions
        if {*ours.required} <= compile_schema(each).properties.keys() <= ours.properties.keys()
    } or versions


def _own(schema: str, known: set[str | None]) -> set[str | None]:
    """The schemas that are versions of this one: by their title, or else by their keys."""
    ours = compile_schema(schema).keys

    def likeness(other: str | None) -> float:
        theirs = compile_schema(other).keys
        return len(ours & theirs) / max(len(ours | theirs), 1)

    titles = {schema_name(each) for each in known}
    best = max(map(likeness, known), default=0)
    if (title := schema_name(schema)) and title in titles:
        titles = {title}
    else:  # The class has been renamed.
        titles = {schema_name(each) for each in known if likeness(each) == best}
    return {
        each
        for each in known
        if schema_name(each) in titles
        and (schema_name(each) or likeness(each) > best / 2 or not best)
    }
