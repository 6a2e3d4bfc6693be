"""Whether a function's code leaves it no way to return without reading its input as JSON.

An error that a step catches makes no event, so only this can show that a plain text was rejected.
The instructions are spelt as words: `json.loads(text.strip())` is `json .loads INPUT .strip () ()`.
"""

import dis
import re
from collections import Counter
from functools import lru_cache
from types import CodeType
from typing import Literal

Reading = Literal["whole", "edited"]

_METHODS = "|".join(name for name in dir(str) if not name.startswith("_"))
_ARGUMENT = r" (?:CONST|INPUT \.r?(?:find|index) CONST \(\)(?: CONST [+-])?)"
_UNEDITED = re.compile(r"INPUT(?: \.content| \.text| \.strip \(\))*")
# The input, and what a text's own methods make of it. No other data can get in.
_FROM_INPUT = (
    rf"(?:INPUT|EDITED|re \.sub CONST CONST (?:INPUT|EDITED)(?: \.content)?(?: re \.[A-Z]+)? \(\))"
    rf"(?: \.content| \.text| \.(?:{_METHODS})(?: CONST)* \(\)|(?:{_ARGUMENT})+ \[\])*"
)
_READING = re.compile(rf"(?:\b(?:or|u)?json \.loads|\.model_validate_json) ({_FROM_INPUT}) \(\)$")
_UNSEEN = (
    *("PRECALL", "PUSH_NULL", "NOP", "NOT_TAKEN", "RESUME", "BUILD_SLICE", "KW_NAMES"),
    *("COPY_FREE_VARS", "MAKE_CELL"),
)
_WORDS = {
    **dict.fromkeys(("CALL", "CALL_KW"), "()"),
    **dict.fromkeys(("BINARY_SUBSCR", "BINARY_SLICE"), "[]"),
    **dict.fromkeys(("LOAD_CONST", "LOAD_SMALL_INT"), "CONST"),
}


@lru_cache(maxsize=256)
def reading_in(code: CodeType) -> Reading | None:
    """How the function hands its input to a JSON reader, if it does so on every path."""
    given = [name for name in code.co_varnames[: code.co_argcount] if name != "self"]
    held = dict.fromkeys(given[:1], "INPUT")
    words: list[str] = []
    paths_join_at = 0
    for each in dis.get_instructions(code):
        is_in_branch = each.offset < paths_join_at
        if each.opname in ("RETURN_VALUE", "RETURN_CONST") or (
            isinstance(each.argval, tuple) and _stores(each)
        ):
            return None
        if each.opcode in dis.hasjrel:
            paths_join_at, words = max(paths_join_at, each.argval), []
        elif _stores(each):
            value, words = " ".join(words), []
            was_held = held.pop(each.argval, None)
            if re.fullmatch(_FROM_INPUT, value) and (was_held or not is_in_branch):
                is_whole = _UNEDITED.fullmatch(value) and not is_in_branch
                held[each.argval] = "INPUT" if is_whole else "EDITED"
        elif each.opname == "POP_TOP":
            words = []
        elif each.opname not in _UNSEEN:
            words.append(_word(each, held))
            is_sure_call = words[-1] == "()" and not is_in_branch
            if is_sure_call and (found := _READING.search(" ".join(words))):
                return "whole" if _UNEDITED.fullmatch(found[1]) else "edited"
    return None


@lru_cache(maxsize=256)
def catches_errors(code: CodeType) -> bool:
    """Every `with` block has a handler too, but only `suppress` is there to swallow errors."""
    counts = Counter(each.opname for each in dis.get_instructions(code))
    return counts["PUSH_EXC_INFO"] > counts["WITH_EXCEPT_START"] or "suppress" in code.co_names


def _stores(instruction: dis.Instruction) -> bool:
    return instruction.opname.startswith(("STORE_FAST", "STORE_DEREF"))


def _word(instruction: dis.Instruction, held: dict[str, str]) -> str:
    name = instruction.opname
    if name in ("LOAD_ATTR", "LOAD_METHOD"):
        return f".{instruction.argval}"
    if name == "BINARY_OP":
        return instruction.argrepr
    if name.startswith(("LOAD_FAST", "LOAD_DEREF")):  # from Python 3.13, of two variables at once
        return " ".join(held.get(each, each) for each in instruction.argrepr.split(", "))
    return _WORDS.get(name) or str(instruction.argval)
