"""One output with all that is known about it, as the rules receive it."""

from dataclasses import dataclass

from parsewatch.diagnosis.schema.compiled import SchemaNode
from parsewatch.diagnosis.schema.validation import Issue
from parsewatch.libraries.finish_reasons import Finish


@dataclass(slots=True, kw_only=True)
class Specimen:
    text: str
    schema: SchemaNode
    parser: str
    finish: Finish | None
    tool_name: str | None
    ok: bool
    message: str
    """The error's own words."""
    issues: list[Issue]
    """What the user's validator reported."""
