"""The options by which a user grants a patch: read from the command line, and written for it."""

import shlex
from collections.abc import Iterable

from parsewatch.diagnosis.schema.compiled import SchemaNode
from parsewatch.diagnosis.schema.validation import UNKNOWN
from parsewatch.fixes.fields import nodes_of
from parsewatch.fixes.patches import Key, Optional, Patch, Place, Synonym, Unit, Widen
from parsewatch.settings import ParsewatchError

FORMS = {
    "--optional": "FIELD",
    "--widen": "FIELD=float|list",
    "--rename": "FIELD=KEY",
    "--unit": "FIELD=UNIT",
    "--synonym": "FIELD:WORD=CHOICE",
}


def option_for(patch: Patch) -> str:
    match patch:
        case Optional(field):
            return shlex.join(["--optional", field])
        case Widen(field, to):
            return shlex.join(["--widen", f"{field}={to}"])
        case Key(field, key):
            return shlex.join(["--rename", f"{field}={key}"])
        case Unit(field, unit):
            return shlex.join(["--unit", f"{field}={unit}"])
        case Synonym(field, word, choice):
            return shlex.join(["--synonym", f"{field}:{word}={choice}"])
    raise ValueError(f"{patch} needs no consent.")


def granted(option: str, value: str, schema: SchemaNode) -> Patch:
    field, rest = value, ""
    if option != "--optional":
        field, _, rest = value.partition(":" if option == "--synonym" else "=")
    places = [Place(field, UNKNOWN, node) for node in nodes_of(schema, field)] if field else []
    if not places:
        raise ParsewatchError(
            f"{option} {value}: the class has no field {field!r}. The form is {option}"
            f" {FORMS[option]}, and a field is named as in lines[].qty."
        )
    word, _, choice = rest.rpartition("=")
    match option, rest:
        case "--optional", _:
            return Optional(field)
        case "--widen", "float" if _any_wants(places, "integer"):
            return Widen(field, "float")
        case "--widen", "list" if not _any_wants(places, "array", "object"):
            return Widen(field, "list")
        case "--widen", "float" | "list":
            raise ParsewatchError(
                f"{option} {value}: only an integer becomes a float, and a single value a list."
            )
        case "--rename", key if key:
            return Key(field, key)
        case "--unit", unit if unit:
            return Unit(field, unit)
        case "--synonym", _ if word:
            choices = [name for place in places for name in place.meanings]
            if choice not in choices:
                known = ", ".join(choices) or "none"
                raise ParsewatchError(
                    f"{option} {value}: {choice!r} is no choice. Choices: {known}."
                )
            return Synonym(field, word, choice)
    raise ParsewatchError(f"{option} {value}: the form is {option} {FORMS[option]}.")


def _any_wants(places: Iterable[Place], *kinds: str) -> bool:
    return any(place.wants(*kinds) for place in places)
