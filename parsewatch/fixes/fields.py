"""Finds a field in a schema by the name that findings give it."""

from collections.abc import Iterator

from parsewatch.diagnosis.causes.fields import field_name
from parsewatch.diagnosis.schema.compiled import ANYTHING, SchemaNode


def nodes_of(node: SchemaNode, field: str, at: str = "") -> Iterator[SchemaNode]:
    """One for each member of a union that has the field."""
    if at == field:
        yield node
    elif field.startswith(at):
        for branch in node.branches:
            steps: list[str | int] = [0] if branch.kind == "array" else [*branch.properties]
            steps += ["*"] if branch.kind == "object" and branch.others is not ANYTHING else []
            for step in steps:
                if (below := field_name(at, step, branch)) != at:
                    yield from nodes_of(branch.child(step), field, below)
