"""One output with all that is known about it, as the rules receive it."""

from dataclasses import dataclass
from typing import NamedTuple

from parsewatch.diagnosis.parser_kinds import STRICT_PARSERS
from parsewatch.diagnosis.schema.compiled import SchemaNode
from parsewatch.diagnosis.schema.user_code import UserCode
from parsewatch.diagnosis.schema.validation import Issue
from parsewatch.libraries.finish_reasons import Finish


class Circumstances(NamedTuple):
    """What a source saw of an attempt that its output does not show. None of it is stored."""

    was_enforced: bool | None = None
    """The request asked the provider for JSON or for a tool call. None goes by the parser."""
    has_reasoning: bool = False
    """The model reasoned apart from its output."""
    unedited: str | None = None
    """The model's text, where a step changed it on its way to the parser."""
    edited: str = ""
    """What that step passed on."""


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
    user_code: UserCode
    circumstances: Circumstances

    @property
    def title(self) -> str | None:
        """The schema's name, which is also its tool's."""
        title = self.schema.raw.get("title")
        return title if isinstance(title, str) else None

    @property
    def was_enforced(self) -> bool:
        """Whether it is too late to advise JSON mode or a forced tool call."""
        stated = self.circumstances.was_enforced
        return self.tool_name is not None or (
            self.parser in STRICT_PARSERS if stated is None else stated
        )

    @property
    def was_stopped(self) -> bool:
        """Whether the token limit or the server ended the output, rather than the model."""
        return self.finish in ("length", "aborted")
