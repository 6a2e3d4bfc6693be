"""Follows `fix` without a warehouse: outputs in, the written module out."""

import json
import sys
import types

from parsewatch.diagnosis import examine
from parsewatch.diagnosis.schema.text import schema_text
from parsewatch.fixes.fixing import write_fix
from parsewatch.fixes.parsing import read_as_parser
from parsewatch.records import Attempt, Call
from tests.support import call


def text_of(output):
    return output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)


def recorded(cls, output, parser):
    text, error = text_of(output), None
    try:
        read_as_parser(cls, text, parser)
    except Exception as raised:
        error = raised
    found = examine(text, cls, error, parser=parser, ok=error is None)
    attempt = Attempt(found.ok, output=text, findings=found.findings)
    return call(attempt, schema=schema_text(cls), parser=parser)


def fixed(cls, *outputs, granted=(), parser="pydantic"):
    """The module, with its class as `cls`, and with `source` and `proof`."""
    sys.modules["app_schemas"] = types.SimpleNamespace(**{cls.__name__: cls})
    calls = [each if isinstance(each, Call) else recorded(cls, each, parser) for each in outputs]
    written = write_fix(cls, f"app_schemas:{cls.__name__}", calls, granted)
    module = sys.modules["app_fixed"] = types.ModuleType("app_fixed")
    exec(written.source, vars(module))
    module.cls, module.source, module.proof = (
        vars(module)[cls.__name__],
        written.source,
        written.proof,
    )
    return module
