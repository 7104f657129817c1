"""A space file's choices as people type them, turned into lists of words."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from .architecture import AFTER_ALL, SLOTS
from .errors import InputError, unknown
from .files import as_list, validate

MAX_STEPS = 200


class _Range(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    start: Annotated[Decimal, Field(alias="from", ge=0)]
    to: Decimal
    step: Annotated[Decimal, Field(gt=0)]

    def values(self) -> list[Decimal]:
        steps = (self.to - self.start) / self.step
        if not 0 <= steps <= MAX_STEPS:
            raise InputError(f"A range goes up from `from` to `to`, in at most {MAX_STEPS} steps.")
        if steps % 1:
            raise InputError(f"Steps of {self.step} from {self.start} do not end at {self.to}.")
        return [self.start + number * self.step for number in range(int(steps) + 1)]


def words(given: Any) -> list[Any]:
    """One value, a list, or values between commas."""
    found = []
    for item in as_list(given):
        found += [w.strip().lower() for w in item.split(",")] if isinstance(item, str) else [item]
    return found


def block_names(given: Any) -> list[str]:
    """Also `sr: 0.9`, `sr: [0.9, 1.1]` and `sr: {from: 0.7, to: 1.3, step: 0.1}`."""

    def names(item: Any) -> Iterator[str]:
        if not isinstance(item, dict):
            yield str(item).lower()
            return
        for block, values in item.items():
            yield from (f"{block}:{value}" for value in _values(values))

    return [name for item in words(given) for name in names(item)]


def part_names(given: Any) -> list[str]:
    items: list[str] = []
    for item in map(str, as_list(given)):
        # Between brackets, YAML cuts star@p2,p3 at its comma.
        if items and item.partition("+")[0].lower() in (*SLOTS, AFTER_ALL):
            items[-1] += f",{item}"
        else:
            items.append(item)
    return items


def _values(given: Any) -> list[Any]:
    if not isinstance(given, dict):
        return words(given)
    for key in given.keys() - {"from", "to", "step"}:
        raise unknown("key of a range", str(key), ["from", "to", "step"])
    return [f"{value:f}" for value in validate(_Range, given).values()]
