"""The size of a network's input."""

import math
from typing import NamedTuple

STRIDE = 32


class Shape(NamedTuple):
    """In pixels."""

    height: int
    width: int

    @property
    def pixels(self) -> int:
        return self.height * self.width

    def within(self, side: int) -> "Shape":
        return Shape(min(self.height, side), min(self.width, side))

    def __str__(self) -> str:
        return str(self.width) if self.width == self.height else f"{self.width}x{self.height}"


def whole_strides(pixels: float) -> int:
    """Rounded up to a side that every network takes."""
    return STRIDE * math.ceil(round(pixels / STRIDE, 6))
