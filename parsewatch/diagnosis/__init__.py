"""Text, schema and error in; findings and repairs out. Pure functions."""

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
