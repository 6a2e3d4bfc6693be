"""Where each tracer keeps what is needed of a span. A key that ends in a dot leads flat keys."""

from collections.abc import Mapping
from typing import Literal

Role = Literal["model", "tool", "validator", "agent", "other"]
"""A `validator` holds each response beneath it to a schema, and an `agent` those that it asked
for in a form."""

Fact = Literal[
    "prompt",
    "system",
    "response",
    "text",
    "tool_calls",
    "settings",
    "schema",
    "output_type",
    "tools",
    "tool_choice",
    "model",
    "served_model",
    "provider",
    "temperature",
    "finish_reason",
    "usage",
    "input_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "input",
    "output",
    "name",
    "tool_name",
    "tool_call_id",
    "error",
    "prompt_version",
    "metadata",
]
Table = Mapping[Fact, tuple[str, ...]]

GENAI: Table = {
    "prompt": ("gen_ai.input.messages",),
    "system": ("gen_ai.system_instructions",),
    "response": ("gen_ai.output.messages",),
    "settings": ("model_request_parameters",),  # Pydantic AI's
    "output_type": ("gen_ai.output.type",),
    "tools": ("gen_ai.tool.definitions",),
    "model": ("gen_ai.request.model",),
    "served_model": ("gen_ai.response.model",),
    "provider": ("gen_ai.provider.name", "gen_ai.system"),
    "temperature": ("gen_ai.request.temperature",),
    "finish_reason": ("gen_ai.response.finish_reasons", "anthropic.message.stop_reason"),
    "input_tokens": ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
    "output_tokens": ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
    "cache_read_tokens": ("gen_ai.usage.cache_read.input_tokens",),
    "cache_write_tokens": ("gen_ai.usage.cache_creation.input_tokens",),
    "name": ("gen_ai.agent.name", "agent_name"),
    "tool_name": ("gen_ai.tool.name",),
    "tool_call_id": ("gen_ai.tool.call.id",),
    "error": ("error.type",),
    "metadata": ("parsewatch.",),
}
OPENINFERENCE: Table = {
    "prompt": ("input.value", "llm.input_messages.", "llm.prompts"),
    "response": ("output.value", "llm.output_messages."),
    "settings": ("llm.invocation_parameters",),
    "tools": ("llm.tools.",),
    "served_model": ("llm.model_name",),
    "provider": ("llm.provider", "llm.system"),
    "finish_reason": ("llm.finish_reason",),
    "input_tokens": ("llm.token_count.prompt",),
    "output_tokens": ("llm.token_count.completion",),
    "cache_read_tokens": ("llm.token_count.prompt_details.cache_read",),
    "cache_write_tokens": ("llm.token_count.prompt_details.cache_write",),
    "input": ("input.value",),
    "output": ("output.value",),
    "tool_name": ("tool.name",),
    "prompt_version": ("llm.prompt_template.version",),
    "metadata": ("metadata.",),
}
OPENLLMETRY: Table = {
    "prompt": ("gen_ai.prompt.",),
    "response": ("gen_ai.completion.",),
    "schema": ("gen_ai.request.structured_output_schema",),
    "tools": ("llm.request.functions.",),
    "input": ("traceloop.entity.input",),
    "output": ("traceloop.entity.output",),
    "name": ("traceloop.entity.name",),
    "metadata": ("traceloop.association.properties.",),
}
LANGFUSE: Table = {
    "prompt": ("langfuse.observation.input",),
    "response": ("langfuse.observation.output",),
    "text": ("langfuse.observation.output",),
    "settings": ("langfuse.observation.model.parameters",),
    "schema": ("langfuse.observation.metadata.response_format",),
    "served_model": ("langfuse.observation.model.name",),
    "usage": ("langfuse.observation.usage_details",),
    "input": ("langfuse.observation.input",),
    "output": ("langfuse.observation.output",),
    "tool_call_id": ("langfuse.observation.metadata.tool_call_id",),
    "error": ("langfuse.observation.status_message",),
    "prompt_version": ("langfuse.observation.prompt.version",),
    "metadata": ("langfuse.observation.metadata.",),
}
LANGSMITH: Table = {
    "prompt": ("gen_ai.prompt",),
    "response": ("gen_ai.completion",),
    "settings": ("langsmith.invocation_params",),
    "input": ("gen_ai.prompt",),
    "output": ("gen_ai.completion",),
    "metadata": ("langsmith.metadata.",),
}
AI_SDK: Table = {
    "prompt": ("ai.prompt.messages",),
    "text": ("ai.response.object", "ai.response.text"),
    "tool_calls": ("ai.response.toolCalls",),
    "schema": ("ai.schema",),
    "tools": ("ai.prompt.tools",),
    "tool_choice": ("ai.prompt.toolChoice",),
    "model": ("ai.model.id",),
    "finish_reason": ("ai.response.finishReason",),
    "input_tokens": ("ai.usage.inputTokens", "ai.usage.promptTokens"),
    "output_tokens": ("ai.usage.outputTokens", "ai.usage.completionTokens"),
    "cache_read_tokens": ("ai.usage.cachedInputTokens",),
    "name": ("ai.telemetry.functionId",),
    "tool_name": ("ai.toolCall.name",),
    "tool_call_id": ("ai.toolCall.id",),
    "metadata": ("ai.telemetry.metadata.",),
}

# A tracer may add its own keys to another's, as Langfuse does, so every table is tried in turn.
_TABLES = (GENAI, AI_SDK, OPENINFERENCE, OPENLLMETRY, LANGSMITH, LANGFUSE)
KEYS: Table = {
    fact: tuple(key for each in _TABLES for key in each.get(fact, ()))
    for table in _TABLES
    for fact in table
}

ROLES: Mapping[str, Mapping[str, Role]] = {
    "instructor.response_model": {"*": "validator"},
    "pydantic_ai.all_messages": {"*": "agent"},
    "ai.operationId": {
        "ai.generateObject": "validator",
        "ai.generateObject.doGenerate": "model",
        "ai.generateText.doGenerate": "model",
        "ai.streamObject.doStream": "model",
        "ai.streamText.doStream": "model",
        "ai.toolCall": "tool",
    },
    "langsmith.span.kind": {"llm": "model", "tool": "tool"},
    "openinference.span.kind": {"LLM": "model", "TOOL": "tool"},
    "gen_ai.operation.name": {
        "chat": "model",
        "text_completion": "model",
        "generate_content": "model",
        "execute_tool": "tool",
    },
    "llm.request.type": {"chat": "model", "completion": "model"},
    "traceloop.span.kind": {"tool": "tool"},
    "langfuse.observation.type": {"generation": "model", "tool": "tool"},
}
"""The first of these keys that a span has gives its role, by its value. `*` is any value."""
