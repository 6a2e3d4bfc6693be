"""The drop-in class: the user's own, with patches for what that one rejects."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ValidationError, ValidationInfo, model_validator

from parsewatch.diagnosis.schema.contract import Contract, contract_of
from parsewatch.fixes.applying import Patches, apply, copied, judge_by
from parsewatch.fixes.cut_offs import is_parsing_a_cut_off_reply
from parsewatch.fixes.loosening import Model, loosened, recast, stand_in
from parsewatch.fixes.patches import Patch


@dataclass(frozen=True)
class Fix:
    strict: type[BaseModel]
    """The class with no patch."""
    loose: type[BaseModel]
    """The class with its wider types, and none of the patches that change a value."""
    patches: Patches

    @property
    def contract(self) -> Contract:
        return contract_of(self.loose)


def fix_of(cls: Any) -> Fix | None:
    found = getattr(cls, "__parsewatch_fix__", None)
    return found if isinstance(found, Fix) else None


def patched(*patches: Patch) -> Callable[[type[Model]], type[Model]]:
    """Decorates a subclass of a pydantic class. The patches see only what that class rejects."""

    def decorate(declared: type[Model]) -> type[Model]:
        if fix_of(declared):
            raise ValueError(f"{declared.__name__} is patched already. Name the original class.")
        fix = Fix(declared, loosened(declared, patches), Patches(patches))

        def validate(cls: Any, data: Any, handler: Any, info: ValidationInfo) -> Any:
            def from_json(value: Any) -> Any:
                # The handler takes Python's values, and a strict date is never a Python string.
                text = json.dumps(value)
                return recast(fix.loose.model_validate_json(text, context=info.context), cls)

            if isinstance(data, BaseModel):
                is_old = type(data) is original
                return handler(recast(data, cls) if is_old else data)
            return _validated(
                fix, data, from_json if info.mode == "json" and cls is made else handler
            )

        original: Any = declared.__base__
        members = {"__parsewatch_fix__": fix, "_patch": model_validator(mode="wrap")(validate)}
        made: Any = stand_in(fix.loose, declared if original is BaseModel else original, members)
        return made  # type: ignore[no-any-return]

    return decorate


def _validated(fix: Fix, data: Any, validate: Callable[[Any], Any]) -> Any:
    if fix.loose is not fix.strict and is_parsing_a_cut_off_reply(fix.contract.node):
        fix.strict.model_validate(copied(data))
    try:
        return validate(copied(data))
    except ValidationError as error:
        rejection = error
    except Exception:  # A model's validator has met a None that only the wider type lets in.
        if fix.loose is not fix.strict:
            fix.strict.model_validate(copied(data))
        raise
    contract = fix.contract
    with suppress(TypeError, RecursionError):  # The app's own data need not be JSON.
        patching = apply(data, contract, judge_by(validate, contract), fix.patches, is_whole=False)
        if patching.is_cured and not is_parsing_a_cut_off_reply(contract.node):
            return patching.answer
    raise rejection
