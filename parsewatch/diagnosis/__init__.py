"""Text, schema and error in; findings and repairs out. Pure functions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from parsewatch.diagnosis.causes.specimen import Circumstances
    from parsewatch.diagnosis.diagnosing import Diagnosis, diagnose, examine, examine_rejection
    from parsewatch.diagnosis.errors import describe_error
    from parsewatch.diagnosis.parser_kinds import PARSERS
    from parsewatch.diagnosis.repairing.repairs import Repair, repair

__all__ = [
    "PARSERS",
    "Circumstances",
    "Diagnosis",
    "Repair",
    "describe_error",
    "diagnose",
    "examine",
    "examine_rejection",
    "repair",
]

# Each name is imported on first use, so that reading a record or a schema needs none of them.
_MODULES = {
    "Circumstances": "causes.specimen",
    "Diagnosis": "diagnosing",
    "PARSERS": "parser_kinds",
    "Repair": "repairing.repairs",
    "describe_error": "errors",
    "diagnose": "diagnosing",
    "examine": "diagnosing",
    "examine_rejection": "diagnosing",
    "repair": "repairing.repairs",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    return globals()[name]
