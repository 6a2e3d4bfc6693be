"""A fix as Python source. Recorded text enters it only as a literal."""

import keyword
import re
from collections.abc import Iterable, Mapping
from dataclasses import astuple

from parsewatch.diagnosis.parser_kinds import STRICT_PARSERS
from parsewatch.fixes.parsing import CAUTIOUS
from parsewatch.fixes.patches import FieldPatch, Patch
from parsewatch.plurals import counted
from parsewatch.settings import ParsewatchError

SIGNATURE = "Written by `parsewatch fix`."
_PATCH_LINE = re.compile(r"^    (fixes\.[A-Z]\w+\(.*\)),(?:  #.*)?$", re.MULTILINE)
_MODULE = '''\
"""`{name}`, with patches for its recorded failures. {signature}"""

from parsewatch import fixes

from {module} import {imported}


{decorator}
class {name}({base}):
    pass


def parse(text: str) -> {name}:
    """Where the original fails: `repair`, then the patches. Raises if that would take a guess."""
    return fixes.parse({arguments})
'''


def module_source(
    module: str,
    qualname: str,
    parser: str,
    uses: Mapping[Patch, int],
    granted: Iterable[Patch] = (),
) -> str:
    """`uses` has each patch, with the number of stored calls that it helps to cure."""
    if not all(map(is_name, f"{module}.{qualname}".split("."))):
        raise ParsewatchError(f"Python cannot import {module}:{qualname} by that name.")
    outermost, _, name = qualname.partition(".")[0], *qualname.rpartition(".")[1:]
    alias = f"Original{outermost}"
    return _MODULE.format(
        name=name,
        signature=SIGNATURE,
        module=module,
        imported=f"{outermost} as {alias}",
        base=alias + qualname.removeprefix(outermost),
        decorator=_decorator(uses, set(granted), set()),
        arguments=_arguments(name, parser),
    )


def snippet(name: str, parser: str, uses: Mapping[Patch, int], undecided: Iterable[Patch]) -> str:
    """Code to paste below the class of that name."""
    name = name if is_name(name) else "Answer"
    return (
        f"from parsewatch import fixes\n\n{_decorator(uses, set(), set(undecided))}\n"
        f"class Fixed{name}({name}):\n    pass\n\n"
        f"def parse(text: str) -> Fixed{name}:\n    return "
        f"fixes.parse({_arguments(f'Fixed{name}', parser)})"
    )


def patches_in(source: str) -> list[str]:
    """Those of a written module, each as `as_python` gives it."""
    return _PATCH_LINE.findall(source)


def is_name(text: str) -> bool:
    return text.isidentifier() and not keyword.iskeyword(text)


def as_python(patch: Patch) -> str:
    return f"fixes.{type(patch).__name__}({', '.join(map(_literal, astuple(patch)))})"


def _arguments(name: str, parser: str) -> str:
    return f"{name}, text" + f", parser={_literal(parser)}" * (
        parser in (*STRICT_PARSERS, CAUTIOUS)
    )


def _decorator(uses: Mapping[Patch, int], granted: set[Patch], undecided: set[Patch]) -> str:
    lines = []
    for patch in sorted(uses, key=lambda each: (-uses[each], as_python(each))):
        notes = [counted(uses[patch], "call")]
        notes += ["any field"] * (not isinstance(patch, FieldPatch))
        notes += ["by your word"] * (patch in granted) + ["yours to decide"] * (patch in undecided)
        lines.append(f"    {as_python(patch)},  # {', '.join(notes)}\n")
    return f"@fixes.patched(\n{''.join(lines)})" if lines else "@fixes.patched()"


def _literal(text: str) -> str:
    written = repr(text)
    return written if "'" in text or '"' in text else f'"{written[1:-1]}"'
