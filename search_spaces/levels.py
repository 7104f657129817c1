"""The feature levels that a detector predicts on, and the stages that they need."""

import re
from functools import cache
from typing import NamedTuple, Self

from .errors import InputError

FINEST, DEEPEST = 2, 5
DEEPEST_IN_FILES = 6


class Levels(NamedTuple):
    """A range of levels. Level n has a stride of 2 to the power of n."""

    finest: int
    deepest: int

    @classmethod
    @cache
    def parse(cls, text: str) -> Self:
        if match := re.fullmatch(r"p(\d)(?:-p(\d))?", text):
            levels = cls(int(match[1]), int(match[2] or match[1]))
            if FINEST <= levels.finest <= levels.deepest <= DEEPEST:
                return levels
        raise InputError(
            f"Unknown levels '{text}'. Choose from: {', '.join(map(str, ALL_LEVELS))}."
        )

    @property
    def numbers(self) -> range:
        return range(self.finest, self.deepest + 1)

    @property
    def stages(self) -> tuple[str, ...]:
        """The backbone's, then the top-down neck's and the bottom-up neck's."""
        return (
            *(f"p{level}" for level in range(FINEST, self.deepest + 1)),
            *(f"td{level}" for level in reversed(self.numbers[:-1])),
            *(f"bu{level}" for level in self.numbers[1:]),
        )

    def __str__(self) -> str:
        return "-".join(f"p{level}" for level in dict.fromkeys(self))


STOCK_LEVELS = Levels(3, 5)
ALL_LEVELS = tuple(
    Levels(finest, deepest)
    for finest in range(FINEST, DEEPEST + 1)
    for deepest in range(finest, DEEPEST + 1)
)
