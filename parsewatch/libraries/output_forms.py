"""What an output has the form of, where no parser says what it was meant to be."""

import re
from collections.abc import Mapping
from typing import Any

from parsewatch.libraries import reasoning

_PAYLOAD_START = re.compile(
    r"""\{\s*+(?:["'“}]|\w++\s*+[:：])|\[\s*+(?:\{|["'][^\n]{0,200}?["']\s*+[,\]])"""
)
_MARK_START = re.compile(reasoning.MARK_START)
# What chat templates put between a tool's name and its arguments.
_MARKUP = r"(?:\s++|<[^<>]{1,60}>|\[[A-Z_]{1,20}\]|```|json|code|:\d++){0,8}?"
_CALL_TAG = re.compile(
    r"(?<!`)(?:<[|｜]?(?:\w+:)?(?:tool|function)[_▁]calls?[^<>]{0,20}>|\[TOOL_CALLS\])(?!`)"
)


def payload_in(output: str) -> str:
    """From the first opening bracket to the last closing one, as users' own code cuts it out."""
    starts = [place for place in map(output.find, "{[") if place >= 0]
    return output[min(starts) : max(map(output.rfind, "}]")) + 1] if starts else output


def after_reasoning(output: str) -> str:
    marks = (reasoning.closing_at(output, each.start()) for each in _MARK_START.finditer(output))
    return output[max((mark.end() for mark in marks if mark), default=0) :]


def looks_structured(output: str) -> bool:
    """Whether most of the output, less its reasoning, is a JSON object or list, sound or not."""
    if "{" not in output and "[" not in output:
        return False
    answer = after_reasoning(output)
    start = _PAYLOAD_START.search(answer)
    if start is None:
        return False
    end = max(map(answer.rfind, "}]")) + 1
    length = (end if end > start.start() else len(answer)) - start.start()
    return 2 * length >= len(answer.strip().strip("`"))


def has_key(output: str, key: str) -> bool:
    """Whether the output has this key, in JSON, YAML or XML."""
    if key not in output:
        return False
    name = re.escape(key)
    return bool(
        re.search(
            rf"""["'“]{name}["'”]\s*[:：]|(?:^|[{{,])[ \t-]*{name}:|<{name}[\s>]""", output, re.M
        )
    )


def has_call_tag(output: str) -> bool:
    """Whether a chat template's own mark of a tool call has leaked into the text."""
    return _CALL_TAG.search(output) is not None


def tool_called_in(output: str, tools: Mapping[str, Any]) -> str | None:
    """The tool that an output calls in its text: its name, in markup or with its arguments.

    `tools` has each tool's JSON Schema by its name. Prose that mentions a tool calls none.
    """
    for name, schema in tools.items():
        if name in output and re.search(_call_pattern(name, schema), output, re.M):
            return name
    return None


def _call_pattern(tool: str, schema: Any) -> str:
    name = rf"(?<![A-Za-z0-9_]){re.escape(tool)}"
    key = f"(?:{'|'.join(map(re.escape, schema.get('properties') or ())) or '(?!)'})"
    named = rf"""["'](?:\w*name|tool|function|action)["']\s*:\s*["'](?:functions\.)?{name}["']"""
    # A list of tools, or a report of one's result, names it too, but gives it no arguments.
    has_arguments = rf"""["'](?:{key}|arg\w*|param\w*|\w*input)["']\s*:"""
    in_sentence = rf"(?<=\w ){name} \{{[^\n]*\}} \w"
    return "|".join(
        (
            rf"\A(?=(?s:.*?){has_arguments})(?s:.*?){named}",
            rf"""\A\s*\{{\s*{named}\s*\}}\s*\Z""",
            rf"""(?:<[^<>]{{0,40}}=\s*["']?|to=(?:functions\.)?){name}""",
            rf"""(?!{in_sentence}){name}>?{_MARKUP}"""
            rf"""(?:\{{\s*(?:["']?{key}["']?\s*:|\}})|<(?:[^<>]*[=>"])?{key}\b)""",
            rf"^Action: ?{name}\s+Action Input:",
            rf"(?:^|>)[ \t]*(?:\[|print\()?(?:\w+\.)?{name}"
            rf"""\(\s*(?:{key}\s*=|\{{|(?:["'][^\n]*)?\)\)?\]?$)""",
        )
    )
