"""The choices of a space or a grid file as people type them, turned into lists of words."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from .errors import InputError, unknown
from .files import as_list, validate
from .slots import is_in_stages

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
        found += [word.strip() for word in item.split(",")] if isinstance(item, str) else [item]
    return found


def block_names(given: Any) -> list[str]:
    """Also `sr: 0.9`, `sr: [0.9, 1.1]` and `sr: {from: 0.7, to: 1.3, step: 0.1}`."""

    def names(item: Any) -> Iterator[str]:
        if not isinstance(item, dict):
            yield str(item)
            return
        for block, given_values in item.items():
            yield from (f"{block}:{value}" for value in values_in(given_values))

    return [name for item in words(given) for name in names(item)]


def part_names(given: Any) -> list[str]:
    items: list[str] = []
    for each in as_list(given):
        # With a space after its colon, YAML reads width: 0.5 as a mapping.
        item = (
            "+".join(f"{k}:{v}" for k, v in each.items()) if isinstance(each, dict) else str(each)
        )
        # Between brackets, YAML cuts star@p2,p3 at its comma.
        if items and is_in_stages(item.partition("+")[0].lower()):
            items[-1] += f",{item}"
        else:
            items.append(item)
    return items


def values_in(given: Any) -> list[str]:
    """Also ranges, as in `{from: 0.5, to: 1, step: 0.25}`."""
    return [str(value) for item in words(given) for value in _spread(item)]


def _spread(given: Any) -> list[Any]:
    if not isinstance(given, dict):
        return [given]
    for key in given.keys() - {"from", "to", "step"}:
        raise unknown("key of a range", str(key), ["from", "to", "step"])
    return [f"{value:f}" for value in validate(_Range, given).values()]
