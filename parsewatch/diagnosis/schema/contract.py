"""What a value must satisfy, and what its reader will make of it."""

from dataclasses import dataclass
from typing import Any

from parsewatch.diagnosis.schema.compiled import SchemaNode, compile_schema
from parsewatch.diagnosis.schema.standard import StandardValidator, standard_validator
from parsewatch.diagnosis.schema.text import schema_text
from parsewatch.diagnosis.schema.validation import Issue, check


@dataclass(frozen=True, slots=True)
class Contract:
    node: SchemaNode
    standard: StandardValidator | None = None
    """The judge of a value that is used as it is, with no class to convert it."""
    has_python_types: bool = False
    """A `number` is then a float, which may round, and a `format` is a type, which must hold."""
    drops_unknown_keys: bool = False

    def issues(self, value: Any) -> list[Issue]:
        """Runs none of the user's validators."""
        if self.standard is None:
            return check(self.node, value)
        if not self.standard.accepts(value):
            return self.standard.issues(value)
        return check(self.node, value) if self.has_python_types else []


def contract_of(schema: Any, *, is_converted: bool | None = None) -> Contract:
    """`is_converted` says whether a pydantic class reads the value: by default, if it is one."""
    if isinstance(schema, bool):
        schema = {} if schema else {"not": {}}
    text = schema_text(schema)
    node = compile_schema(text)
    if text is None:
        return Contract(node)
    is_model = hasattr(schema, "model_validate")
    if hasattr(schema, "parse_obj") and not is_model:
        # The schemas of pydantic 1 follow no draft, and do not tell a Decimal from a float.
        return Contract(node, drops_unknown_keys=is_converted is not False)
    if is_model if is_converted is None else is_converted:
        return Contract(node, has_python_types=True, drops_unknown_keys=True)
    return Contract(node, standard_validator(text), not isinstance(schema, dict | str))
