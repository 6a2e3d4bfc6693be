"""Simulated answers to a schema of any number of fields, each kind wrong in its own way."""

import json
from itertools import islice, product

from benchmarks.replies import model_for

_OWNERS = "buyer seller carrier insurer broker agent lender tenant owner driver"
_THINGS = (
    "name city street phone email rating status amount weight volume country balance deposit "
    "quantity category discount currency language priority deadline"
)
_SAMPLES = [("string", "Oslo"), ("integer", 7), ("number", 2.5), ("boolean", True)]


def _renamed(rename):
    return lambda answer: json.dumps({rename(key): value for key, value in answer.items()})


def _changed(change):
    return lambda answer: json.dumps({key: change(value) for key, value in answer.items()})


def _in_chinese(key):
    return "".join(chr(0x4E00 + ord(letter)) for letter in key[::2])


def _with_extras(answer):
    return answer | {f"{key[::-1]}_note": "seen" for key in answer}


def _a_tenth_misspelt(answer):
    keys = [key if number % 10 else key[:2] + key[3:] for number, key in enumerate(answer)]
    return json.dumps(dict(zip(keys, answer.values(), strict=True)))


FAULTS = {
    "clean": json.dumps,
    "in prose": lambda answer: f"Here it is:\n```json\n{json.dumps(answer)}\n```\nIt has 3 parts.",
    "all missing": lambda answer: "{}",
    "half missing": lambda answer: json.dumps(dict([*answer.items()][::2])),
    "recased": _renamed(lambda key: key.title().replace("_", "")),
    "misspelt": _renamed(lambda key: key[:2] + key[3:]),
    "a tenth misspelt": _a_tenth_misspelt,
    "renamed": _renamed(lambda key: key[::-1]),
    "translated": _renamed(_in_chinese),
    "wrong types": _changed(lambda value: [value, value]),
    "wrong values": _changed(lambda value: "3 kg"),
    "nulls": _changed(lambda value: None),
    "each wrapped": _changed(lambda value: {"value": value}),
    "one wrong": lambda answer: json.dumps(answer | {next(reversed(answer)): [[]]}),
    "extra keys": lambda answer: json.dumps(_with_extras(answer)),
    "extras, half missing": lambda answer: json.dumps(_with_extras(dict([*answer.items()][::2]))),
    "wrapped": lambda answer: json.dumps({"result": answer}),
    "stringified": lambda answer: json.dumps({"result": json.dumps(answer)}),
    "Python": repr,
    "cut off": lambda answer: json.dumps(answer)[:-9],
}


def _object(properties, required=True):
    return {"type": "object", "properties": properties, "required": [*properties] * required}


def schemas(width):
    """Each kind of schema, with a right answer."""
    names = ["_".join(words) for words in islice(product(_THINGS.split(), _OWNERS.split()), width)]
    samples = {name: _SAMPLES[number % len(_SAMPLES)] for number, name in enumerate(names)}
    fields = {name: {"type": kind} for name, (kind, _) in samples.items()}
    answer = {name: value for name, (_, value) in samples.items()}
    yield "flat", _object(fields), answer
    yield "closed", _object(fields) | {"additionalProperties": False}, answer
    nullable = {name: {"anyOf": [field, {"type": "null"}]} for name, field in fields.items()}
    yield "optional", _object(nullable, required=False), answer
    other = _object({f"other_{name}": field for name, field in fields.items()})
    either = {"anyOf": [other | {"title": "Other"}, _object(fields) | {"title": "Meant"}]}
    yield "union", _object({"item": either}), answer
    choice = {"type": "string", "enum": [f"option_{number}" for number in range(100)]}
    yield "choices", _object(dict.fromkeys(names, choice)), dict.fromkeys(names, "option_99")
    nested = {name: _object({f"{name}_value": field}) for name, field in fields.items()}
    yield "nested", _object(nested), {name: {f"{name}_value": answer[name]} for name in names}
    yield "flattened", _object(nested), {f"{name}_value": answer[name] for name in names}


def cases(width):
    """The name, output and schema of each case, as a JSON Schema and as a pydantic class."""
    for kind, schema, answer in schemas(width):
        for form, given in (("schema", schema), ("class", model_for(schema))):
            for fault, write in FAULTS.items():
                output = write(answer)
                if kind == "union":
                    output = output.replace("{", '{"item": {', 1) + "}"
                yield f"{kind} {form}, {fault}", output, given
