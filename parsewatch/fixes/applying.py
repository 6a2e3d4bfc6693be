"""Applies patches where a judge points, until it is content or no patch has more to offer."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from parsewatch.diagnosis.causes.fields import field_name
from parsewatch.diagnosis.reading.reader import Written
from parsewatch.diagnosis.repairing.fitting import Fitter
from parsewatch.diagnosis.repairing.keys import drops_a_telling_key
from parsewatch.diagnosis.repairing.numbers import with_every_digit
from parsewatch.diagnosis.repairing.parts import Part, parts_of
from parsewatch.diagnosis.repairing.repairs import leaves_a_guess
from parsewatch.diagnosis.schema.compiled import SchemaNode
from parsewatch.diagnosis.schema.contract import Contract
from parsewatch.diagnosis.schema.error_issues import child_of, placed, reported_issues
from parsewatch.diagnosis.schema.validation import UNKNOWN, Issue, Path, Validation
from parsewatch.fixes.confirming import field_called
from parsewatch.fixes.patches import Key, Patch, Place

_MOST_ROUNDS = 20

Judge = Callable[[Any], tuple[Any, list[Issue]]]
"""What a class makes of some data, or else its complaints."""


class Patches:
    """The patches of a fix. Learning puts in their place those that would help."""

    def __init__(self, given: Iterable[Patch] = ()) -> None:
        self.given = tuple(given)

    def for_value(self, place: Place) -> Iterable[Patch]:
        return self.given

    def for_keys(self, place: Place, issues: Sequence[Issue]) -> Iterable[Key]:
        """`place` is that of an object, whose node is the branch that it follows."""
        return [each for each in self.given if isinstance(each, Key)]


@dataclass
class Patching:
    data: Any
    answer: Any = None
    used: set[Patch] = field(default_factory=set)
    issues: list[Issue] = field(default_factory=list)
    """What the judge still holds against the data."""
    is_doubtful: bool = False

    @property
    def is_cured(self) -> bool:
        return not (self.issues or self.is_doubtful)


def copied(value: Any, *, with_digits: bool = True) -> Any:
    """A user's validator may edit what it is given, and is not to see our own kind of float."""
    if type(value) is dict:
        return {key: copied(each, with_digits=with_digits) for key, each in value.items()}
    if type(value) is list:
        return [copied(each, with_digits=with_digits) for each in value]
    return float(value) if isinstance(value, Written) and not with_digits else value


def judge_by(validate: Callable[[Any], Any], contract: Contract) -> Judge:
    def judge(data: Any) -> tuple[Any, list[Issue]]:
        try:
            return validate(copied(with_every_digit(data, contract), with_digits=False)), []
        except ValidationError as error:
            return None, placed(reported_issues(error), data, contract.node) or [
                Issue("json_invalid", ())
            ]
        except Exception as error:  # A user's validator may raise anything.
            return None, [Issue("value_error", (), data, type(error).__name__)]

    return judge


def readings(value: Any, schema: SchemaNode) -> Iterator[Any]:
    """The value as it is, which the user's validators may understand, and as `repair` fits it."""
    yield value
    fitter = Fitter({}, converts_text=False)
    fitted = fitter.fit(value, schema, "")
    if fitter.steps:
        yield fitted


def apply(
    data: Any, contract: Contract, judge: Judge, patches: Patches, *, is_whole: bool
) -> Patching:
    """`is_whole` says that the text is known not to be cut off, so an absent key was left out."""
    result, schema = Patching(copied(data)), contract.node
    for _ in range(_MOST_ROUNDS):
        step = _Round(result, schema, patches, is_whole)
        result.answer, issues = judge(result.data)
        if step.rename(issues):
            result.issues = issues
            continue
        result.issues = [issue for issue in issues if not step.admits(issue.path)]
        if not [issue for issue in result.issues if step.reread(issue.path)]:
            break
    result.is_doubtful = not result.issues and _is_doubtful(result, contract)
    return result


class _Round:
    def __init__(
        self, result: Patching, schema: SchemaNode, patches: Patches, is_whole: bool
    ) -> None:
        self.result, self.schema, self.patches, self.is_whole = result, schema, patches, is_whole
        self.validation = Validation()

    def place(self, path: Path) -> Place:
        place = Place("", self.result.data, self.schema)
        first_met: dict[tuple[str, ...], str] = {}
        for step in path:
            node = self.validation.branch(place.node, place.value)
            top = place.outermost
            if node.properties and (title := node.raw.get("title")):
                top = first_met.setdefault((str(title), *node.properties), top)
            name, outermost = (field_name(each, step, node) for each in (place.field, top))
            place = Place(name, child_of(place.value, step), node.child(step), outermost)
        return place

    def object_at(self, path: Path) -> Place:
        place = self.place(path)
        return place._replace(node=self.validation.branch(place.node, place.value))

    def rename(self, issues: list[Issue]) -> bool:
        is_changed = False
        of_keys = [each for each in issues if each.type in ("missing", "extra_forbidden")]
        for path in dict.fromkeys(each.path[:-1] for each in of_keys):
            place = self.object_at(path)
            if not isinstance(members := place.value, dict):
                continue
            here = [e._replace(path=e.path[-1:]) for e in of_keys if e.path[:-1] == path]
            offered = set(self.patches.for_keys(place, here))
            for name in [name for name in place.node.properties if name not in members]:
                found = [
                    each
                    for each in offered
                    if each.field == field_name(place.field, name, place.node)
                    and each.key in members.keys() - place.node.properties.keys()
                ]
                if len(found) == 1:
                    members[name] = members.pop(found[0].key)
                    self.result.used.add(found[0])
                    is_changed = True
        return is_changed

    def admits(self, path: Path) -> bool:
        place = self.place(path)
        patch = next((each for each in self.patches.for_value(place) if each.admits(place)), None)
        self.result.used |= {patch} if patch else set()
        return patch is not None

    def reread(self, path: Path) -> bool:
        place, parent = self.place(path), self.object_at(path[:-1])
        # An unknown key may hold the absent value.
        if place.value is UNKNOWN and not (
            self.is_whole
            and isinstance(parent.value, dict)
            and parent.value
            and parent.value.keys() <= parent.node.properties.keys()
        ):
            return False
        for patch in self.patches.for_value(place):
            value = patch.read(place)
            if value is not UNKNOWN and value != place.value:
                if path:
                    parent.value[path[-1]] = value
                else:
                    self.result.data = value
                self.result.used.add(patch)
                return True
        return False


def _is_doubtful(patching: Patching, contract: Contract) -> bool:
    """Whether the class would guess at a value, or ignore a key that bears on the answer."""
    data, schema = patching.data, contract.node
    if drops_a_telling_key(data, schema) or leaves_a_guess(data, contract):
        return True
    return bool(patching.used) and any(map(_is_misread, parts_of(data, schema)))


def _is_misread(part: Part) -> bool:
    _, value, node = part
    if not isinstance(value, dict):  # As a datetime, "20260304" lands in 1970.
        return node.raw.get("format") == "date-time" and len(str(value)) == len("YYYYMMDD")
    twins = ((field_called(key, node), key) for key in value.keys() - node.properties.keys())
    return any(name and value.get(name) != value[key] for name, key in twins)
