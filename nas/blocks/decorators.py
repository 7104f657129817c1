"""The decorators that give a user's module a name, and a kind of place in a candidate."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

from ...search_spaces.components import Kind
from ...search_spaces.registry import BUILT_IN
from ...search_spaces.slots import PLAIN, SHAPE_SLOTS, STOCK_HEAD

MARK = "fmsd_component"  # the attribute that holds its name and its kind

Maker = TypeVar("Maker", bound=Callable[..., Any])


def block(name: str) -> Callable[[Maker], Maker]:
    """`Module(channels)`, for each Bottleneck of a stage or after a stage. It keeps the shape."""
    return _marking(name, Kind.BLOCK)


def stage(name: str) -> Callable[[Maker], Maker]:
    """`Module(c1, c2, n)`, for a whole stage of `n` repeats. It gives `c2` channels."""
    return _marking(name, Kind.STAGE)


def downsampler(name: str) -> Callable[[Maker], Maker]:
    """`Module(c1, c2)`, which halves a map's sides and gives `c2` channels."""
    return _marking(name, Kind.DOWNSAMPLER)


def upsampler(name: str) -> Callable[[Maker], Maker]:
    """`Module(channels)`, which doubles a map's sides and keeps its channels."""
    return _marking(name, Kind.UPSAMPLER)


def fusion(name: str) -> Callable[[Maker], Maker]:
    """`Module([channels of each map])`, which makes one map of a list of maps of one size."""
    return _marking(name, Kind.FUSION)


def pooling(name: str) -> Callable[[Maker], Maker]:
    """`Module(c1, c2)`, for the SPPF's place. It keeps the size, and gives `c2` channels."""
    return _marking(name, Kind.POOLING)


def head(name: str) -> Callable[[Maker], Maker]:
    """`Module(nc, ch)`, a subclass of `Detect`, or a head in its older form."""
    return _marking(name, Kind.HEAD)


def box_loss(name: str) -> Callable[[Maker], Maker]:
    """`function(predicted, truth)`, from rows of (left, top, right, bottom) to a loss for each."""
    return _marking(name, Kind.BOX_LOSS)


def _marking(name: str, kind: Kind) -> Callable[[Maker], Maker]:
    if not (isinstance(name, str) and re.fullmatch(r"[a-z][a-z0-9_-]*", name)):
        decorator = kind.replace(" ", "_")
        raise ValueError(f'Write @{decorator}("name"), with lower-case letters, digits, - and _')
    if name in (*(each.name for each in BUILT_IN), *SHAPE_SLOTS, PLAIN, STOCK_HEAD, "none"):
        raise ValueError(f"'{name}' is one of fmsd's own names")

    def marked(maker: Maker) -> Maker:
        setattr(maker, MARK, (name, kind))
        return maker

    return marked
