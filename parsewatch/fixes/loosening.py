"""Subclasses in which some fields also take None, a float or a list, and all else is inherited."""

import copy
import inspect
from collections.abc import Callable, Iterable, Mapping
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, Field, RootModel, field_validator
from pydantic.fields import FieldInfo

from parsewatch.fixes.changed_values import key_of
from parsewatch.fixes.patches import Optional, Patch, Widen

Model = TypeVar("Model", bound=BaseModel)

_FIELD_OPTIONS = inspect.signature(Field).parameters.keys() & set(FieldInfo.__slots__)


def recast(instance: BaseModel, cls: type[Model]) -> Model:
    """The same values, as an instance of a parent class or a subclass."""
    other: Any = copy.copy(instance)
    object.__setattr__(other, "__class__", cls)
    return other  # type: ignore[no-any-return]


def stand_in(
    parent: type[Model], original: type[BaseModel], members: dict[str, Any], meta: Any = None
) -> type[Model]:
    """A subclass with its parent's name and schema, whose instances equal those of `original`."""

    def equals(self: BaseModel, other: Any) -> bool:
        is_old = type(other) is original and type(self) is made
        return original.__eq__(recast(self, original) if is_old else self, other)

    inherited = {name: getattr(parent, name) for name in ("__module__", "__qualname__")}
    inherited |= {"__doc__": parent.__doc__ or original.__doc__}
    inherited |= {"__eq__": equals, "__hash__": original.__hash__}
    meta = meta or type(parent)
    made: type[Model] = meta(parent.__name__, (parent,), inherited | members)
    return made


def loosened(model: type[Model], patches: Iterable[Patch]) -> type[Model]:
    loosener = _Loosener([each for each in patches if isinstance(each, Optional | Widen)])
    members = loosener.members(model, "")
    for patch in loosener.patches:
        if patch not in loosener.applied:
            raise ValueError(
                f"{patch.field!r} is no field of a pydantic class in {model.__name__}."
            )
    return stand_in(model, model, members) if members else model


class _Loosener:
    """Goes by path, so a class that serves two fields is loosened only for the one named."""

    def __init__(self, patches: list[Optional | Widen]) -> None:
        self.patches = patches
        self.applied: set[Patch] = set()

    def members(self, model: type[BaseModel], parent: str) -> dict[str, Any]:
        """What a subclass must declare."""
        members: dict[str, Any] = {}
        for name, info in model.model_fields.items():
            field = f"{parent}.{key_of(name, info)}".removeprefix(".")
            field = parent if issubclass(model, RootModel) else field
            within = self._within(info.annotation, field)
            own = self._at(field)
            if within is info.annotation and not own:
                continue
            annotation = Annotated[within, *info.metadata] if info.metadata else within
            members.setdefault("__annotations__", {})[name] = _wider(annotation, own)
            options = {option: getattr(info, option) for option in _FIELD_OPTIONS}
            members[name] = Field(
                **{k: v for k, v in options.items() if v is not None or k == "default"}
            )
            if own and _has_validators(model, name):
                members[f"_loosened_{name}"] = field_validator(name, mode="wrap")(_guard(own))
        return members

    def _at(self, field: str) -> set[str]:
        found = [each for each in self.patches if each.field == field]
        self.applied.update(found)
        return {each.to if isinstance(each, Widen) else "none" for each in found}

    def _within(self, annotation: Any, field: str) -> Any:
        """The annotation, with what lies below the field loosened."""
        if not any(e.field.startswith(field) and e.field != field for e in self.patches):
            return annotation
        origin = get_origin(annotation)
        if origin is None and isinstance(annotation, type) and issubclass(annotation, BaseModel):
            members = self.members(annotation, field)
            return _nested_stand_in(annotation, members) if members else annotation
        if origin in (Annotated, Union, UnionType):
            return _mapped(annotation, lambda each: self._within(each, field))
        if not (isinstance(origin, type) and issubclass(origin, Iterable)):
            return annotation
        is_mapping = issubclass(origin, Mapping)
        below = f"{field}.*".removeprefix(".") if is_mapping else f"{field}[]"
        return _mapped(
            annotation,
            lambda each: _wider(self._within(each, below), self._at(below)),
            skip=is_mapping,
        )


def _mapped(annotation: Any, change: Callable[[Any], Any], skip: int = 0) -> Any:
    origin, old = get_origin(annotation), get_args(annotation)
    end = 1 if origin is Annotated else len(old)
    new = tuple(change(a) if skip <= n < end and a is not ... else a for n, a in enumerate(old))
    if all(one is other for one, other in zip(old, new, strict=True)):
        return annotation
    generic: Any = Union if origin is UnionType else origin
    return generic[new]


def _wider(annotation: Any, ways: set[str]) -> Any:
    if "float" in ways:
        either = annotation | _with_floats(annotation)
        annotation = Annotated[either, Field(union_mode="left_to_right")]
    if "list" in ways:
        annotation = annotation | list[annotation]
    return annotation | None if "none" in ways else annotation


def _with_floats(annotation: Any) -> Any:
    return float if annotation is int else _mapped(annotation, _with_floats)


def _has_validators(model: type[BaseModel], name: str) -> bool:
    validators = model.__pydantic_decorators__.field_validators.values()
    return any({name, "*"} & set(each.info.fields) for each in validators)


def _guard(ways: set[str]) -> Callable[..., Any]:
    """Keeps None from the user's validators, and gives them a list's items one by one."""

    def guard(cls: Any, value: Any, handler: Callable[[Any], Any]) -> Any:
        if value is None and "none" in ways:
            try:
                return handler(value)  # One of them may have a use for None.
            except Exception:
                return None
        if isinstance(value, list) and "list" in ways:
            return [handler(each) for each in value]
        return handler(value)

    return guard


def _nested_stand_in(model: type[Model], members: dict[str, Any]) -> type[Model]:
    """It takes instances of the user's class as its own, and is pickled as that class."""
    checks = {"__instancecheck__": lambda _, instance: isinstance(instance, model)}
    members["__reduce__"] = lambda self: (object.__new__, (model,), self.__getstate__())
    return stand_in(model, model, members, type("StandIn", (type(model),), checks))
