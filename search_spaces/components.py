"""What a block, a neck part or a head must say about itself. Knowing this needs no torch."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any


class Kind(StrEnum):
    """Where a component goes, and so how its builder is called."""

    # In the place of each Bottleneck of a stage, or after a stage: `Module(channels)`.
    BLOCK = "block"
    # Changes a stage's Bottlenecks, and fuses back into them: `function(bottlenecks)`.
    REPARAMETERISATION = "reparameterisation"
    # Between the neck and the head: `Module(*channels)`, for the levels that it reads.
    NECK = "neck"
    # A subclass of Ultralytics' Detect: `Module(classes, channels of each level)`.
    HEAD = "head"

    @property
    def goes_in_stages(self) -> bool:
        return self in (Kind.BLOCK, Kind.REPARAMETERISATION)


@dataclass(frozen=True, kw_only=True)
class Value:
    """What may follow the colon in `NAME:VALUE`. The builder gets it as one more argument."""

    name: str = "value"
    pattern: str = ".*"
    help: str = ""
    default: str | None = None
    neutral: str | None = None  # the value at which the component changes nothing
    is_learnable: bool = False  # if so, its module reports a `learned_value`


@dataclass(frozen=True, kw_only=True)
class ComponentType:
    name: str
    kind: Kind
    summary: str
    builder: str | Callable[..., Any]  # as a string, `file:Name` in nas/blocks
    value: Value | None = None
    # A neck part reads these levels, counted from the finest. Its output replaces the first.
    reads: tuple[int, ...] = ()
    is_equivariant: bool = False  # Attention, and pooling or norms over a whole map, are not.
    revision: str | None = None  # the hash of a plug-in's code

    def takes(self, value: str | None) -> bool:
        return value is None or bool(self.value and re.fullmatch(self.value.pattern, value))
