"""Whether an error that a step raised is about the model's output."""

import dis
from typing import Any

from parsewatch.libraries.exceptions import is_about_an_answer
from parsewatch.libraries.introspection import field, lineage


def concerns(error: BaseException, text: str) -> bool:
    """Whether a parse error is about this text, not about other data that the same step handles."""
    if is_about_an_answer(error):
        return True
    document = field(error, "doc")
    if isinstance(document, str):
        return _comes_from(document, text)
    if "ValidationError" in lineage(error) and hasattr(error, "error_count"):
        return any(_comes_from(item.get("input"), text) for item in error.errors()[:10])  # type: ignore[attr-defined]
    return True


def _comes_from(value: Any, text: str) -> bool:
    if isinstance(value, dict):
        return not value or any(isinstance(key, str) and key in text for key in value)
    if isinstance(value, list):
        return not value or _comes_from(value[0], text)
    if isinstance(value, str):
        # Its start is enough: the step may have cut the text, and JSON escapes differ from it.
        start = value.strip()[:12].split("\n")[0]
        return start in text or "\\" in text or text.strip()[:12] in value
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value] in text
    return isinstance(value, int | float) and (str(value) in text or isinstance(value, float))


def was_raised_on_purpose(error: BaseException) -> bool:
    """Whether a `raise` or `assert` made it, as a check does, and not a builtin, as a bug does."""
    traceback = error.__traceback__
    while traceback and traceback.tb_next:
        traceback = traceback.tb_next
    if traceback is None or not isinstance(error, ValueError | AssertionError):
        return False
    return traceback.tb_frame.f_code.co_code[traceback.tb_lasti] == dis.opmap["RAISE_VARARGS"]
