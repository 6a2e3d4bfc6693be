"""Reads a folder of real model replies: `records.jsonl.gz` and `schemas.json`."""

import gzip
import json
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, create_model

NEARLY_ALL_FAIL = "risk-cot"
"""This task's prompt shows tuples, so that nearly all of its replies fail in the same way."""
SCALARS = {"string": str, "integer": int, "number": float, "boolean": bool, "null": type(None)}
BOUNDS = {"minimum": "ge", "maximum": "le", "minLength": "min_length"}


def records_in(folder):
    with gzip.open(Path(folder) / "records.jsonl.gz") as lines:
        return [json.loads(line) for line in lines]


def varied(replies):
    return [reply for reply in replies if reply["task"] != NEARLY_ALL_FAIL]


def load(folder):
    """Each reply, with its JSON Schema under `json_schema`."""
    schemas = json.loads((Path(folder) / "schemas.json").read_text(encoding="utf-8"))
    titled = {key: {"title": key, **schema} for key, schema in schemas.items()}
    return [reply | {"json_schema": titled[reply["schema"]]} for reply in records_in(folder)]


def as_record(reply):
    """The reply as a line for `parsewatch import`."""
    attempt = {key: reply[key] for key in ("output", "model", "latency_ms")}
    return {
        "id": reply["id"],
        "chain": reply["task"],
        "schema": reply["json_schema"],
        "input": reply["prompt"],
        "attempts": [attempt],
    }


def model_for(schema):
    """The lax pydantic class that a user would have written for this schema."""
    fields = {
        name: (_annotation(field), ... if name in schema.get("required", ()) else None)
        for name, field in schema.get("properties", {}).items()
    }
    config = {"extra": "forbid"} if schema.get("additionalProperties") is False else None
    return create_model(schema.get("title", "Nested"), __config__=config, **fields)


def _annotation(schema):
    if "enum" in schema:
        return Literal[tuple(schema["enum"])]
    if "anyOf" in schema:
        return reduce(or_, map(_annotation, schema["anyOf"]))
    if "prefixItems" in schema:
        return tuple[tuple(map(_annotation, schema["prefixItems"]))]
    if schema.get("type") == "array":
        return list[_annotation(schema["items"])]
    if schema.get("type") == "object":
        return model_for(schema)
    bounds = {name: schema[keyword] for keyword, name in BOUNDS.items() if keyword in schema}
    return Annotated[SCALARS.get(schema.get("type"), Any), Field(**bounds)]
