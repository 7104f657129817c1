"""What a block, a head or any other component must say about itself. This needs no torch."""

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
    # In the place of a whole stage: `Module(channels in, channels out, repeats)`.
    STAGE = "stage"
    # Halves a map's sides: `Module(channels in, channels out)`.
    DOWNSAMPLER = "downsampler"
    # Doubles them: `Module(channels)`.
    UPSAMPLER = "upsampler"
    # In the place of a Concat: `Module(channels of each map)`.
    FUSION = "fusion"
    # In the place of the SPPF: `Module(channels in, channels out)`.
    POOLING = "pooling"
    # Between the neck and the head: `Module(*channels)`, for the levels that it reads.
    NECK = "neck"
    # A subclass of Ultralytics' Detect: `Module(classes, channels of each level)`.
    HEAD = "head"
    # The value of the setting `box_loss`: `Module()`.
    BOX_LOSS = "box loss"
    # Any class of a plug-in, for a model file to name.
    MODULE = "module"

    @property
    def goes_in_stages(self) -> bool:
        """Whether it goes where the Bottlenecks are, and leaves the rest of a stage."""
        return self in (Kind.BLOCK, Kind.REPARAMETERISATION)


@dataclass(frozen=True, kw_only=True)
class Value:
    """What may follow the colon in `NAME:VALUE`. The builder gets it as one more argument."""

    name: str = "value"
    pattern: str = ".*"
    help: str = ""
    default: str | None = None
    is_required: bool = False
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
