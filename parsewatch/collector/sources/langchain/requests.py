"""What a model was asked: the prompt, the template behind it, and the schemas it had to follow."""

from functools import lru_cache
from typing import Any

from msgspec import Struct

from parsewatch.libraries.introspection import class_names, field
from parsewatch.libraries.provider_bodies import content_text
from parsewatch.libraries.request_bodies import requested_format
from parsewatch.libraries.schema_wrappers import schema_within
from parsewatch.privacy import freeze

# What makes a template's wording. Partials are left out: they often change with every call.
_WORDING = (
    *("role", "template", "content", "variable_name", "prompt", "messages"),
    *("prefix", "example_prompt", "examples", "suffix", "final_prompt"),
)


class Rendering(Struct):
    """A template, filled in."""

    template: Any
    variables: Any
    text: str | None = None
    """The text of the last message that it made, by which its model's run is recognised."""
    wording: str | None = None
    version: Any = None

    def note_template(self) -> None:
        """The program may change its template before the call is written out."""
        template = self.template
        self.wording = _wording(template)
        self.version = template.metadata.get("prompt_version") if template.metadata else None


class Request(Struct):
    messages: list[Any] | str
    """The messages, or a text model's one string."""
    parameters: dict[str, Any]
    structured_output: dict[str, Any] | None
    """The method and schema of `with_structured_output`."""
    model_class: str | None
    model: Any = None
    """The model object, where it was seen. It holds settings that `parameters` leaves out."""
    rendering: Rendering | None = None
    caller: str | None = None
    """The line that asked the model, where it is on the stack and may not be the root's."""

    @property
    def tools(self) -> Any:
        return self.parameters.get("tools") or self.parameters.get("functions") or ()

    def prompt(self) -> str:
        if isinstance(self.messages, str):
            return self.messages
        return "\n".join([content_text(message.content) for message in self.messages])

    def input(self) -> Any:
        return freeze(self.rendering.variables if self.rendering else self.messages)

    def was_made_by(self, rendering: Rendering) -> bool:
        if rendering.text is None:
            return False
        if isinstance(self.messages, str):
            return self.messages.endswith(rendering.text)
        if self.messages and self.messages[-1].content == rendering.text:
            return True
        return any(rendering.text in content_text(message.content) for message in self.messages)

    def take_rendering(self, rendering: Rendering, prompt_value: Any) -> None:
        """Unless a step that reports no run has put another prompt in the place of that value."""
        if self.messages != field(prompt_value, "messages"):
            rendering.text = rendered_text(prompt_value)
            if not self.was_made_by(rendering):
                return
        self.rendering = rendering

    def wants_json(self) -> bool:
        """Whether the provider itself was told to give a structured answer."""
        return bool(self.structured_output) or self.has_response_format()

    def has_response_format(self) -> bool:
        return self._response_format() is not None

    def demands_tool_call(self) -> bool:
        choice = self.parameters.get("tool_choice")
        if isinstance(choice, dict):
            choice = choice.get("type")
        return choice not in (None, False, "auto", "none") and bool(self.parameters.get("tools"))

    def schema(self) -> Any:
        """The schema that the provider was told to follow, if any."""
        stated = self._response_format()
        if isinstance(stated, type):
            return stated
        if self.structured_output:
            stated = self.structured_output.get("schema")
        if stated is None and self.demands_tool_call() and len(tools := self.tool_schemas()) == 1:
            return next(iter(tools.values()))
        return schema_within(stated)

    def tool_schemas(self) -> dict[str, Any]:
        """The JSON Schema of each bound tool's arguments, by the tool's name."""
        schemas = [schema_within(tool) for tool in self.tools]
        return {schema["title"]: schema for schema in schemas if schema and "title" in schema}

    def tool_schema(self, name: str | None) -> Any:
        """That of the named tool. A call whose name was lost can only be for the only one."""
        schemas = self.tool_schemas()
        if name:
            return schemas.get(name)
        return next(iter(schemas.values())) if len(schemas) == 1 else None

    def _response_format(self) -> Any:
        if stated := requested_format(self.parameters):
            return stated
        settings = getattr(self.model, "__dict__", {})
        return None if "response_format" in self.parameters else requested_format(settings)


def start_rendering(template: Any, inputs: Any) -> Rendering:
    if not isinstance(inputs, dict):
        return Rendering(template, inputs)
    fields = template.__dict__
    return Rendering(
        template,
        {
            name: value.copy() if type(value) is list else value  # a history grows after the call
            for name, value in inputs.items()
            if name in fields["input_variables"] or name in fields["partial_variables"]
        },
    )


def rendered_text(prompt_value: Any) -> str | None:
    if messages := field(prompt_value, "messages"):
        return content_text(messages[-1].content)
    text: str | None = field(prompt_value, "text")
    return text


def _wording(part: Any) -> str:
    """A text that changes just when the template does, and is the same in every process.

    It is read for each call, since a program may edit its template in place.
    """
    if isinstance(part, str):
        return part
    if isinstance(part, (list, tuple)):
        return "\n".join([_wording(each) for each in part])
    kind: type = type(part)
    if (names := _worded_fields(kind)) is None:
        return str(freeze([part]))
    fields = part.__dict__
    parts = [_wording(value) for name in names if (value := fields.get(name))]
    return f"<{kind.__name__}>" + "\n".join(parts)


@lru_cache(maxsize=256)
def _worded_fields(kind: Any) -> tuple[str, ...] | None:
    if "Serializable" not in class_names(kind):
        return None
    return tuple(name for name in _WORDING if name in getattr(kind, "model_fields", ()))
