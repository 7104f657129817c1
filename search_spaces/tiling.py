"""How a frame is shown to a network: in one pass, or as overlapping tiles."""

import math
from itertools import product

from .candidate import Candidate
from .settings import Settings
from .shape import Shape, whole_strides

_PIXELS_AT_ONCE = 384**2  # Small tiles are run in batches of this many.


def input_shape(candidate: Candidate, settings: Settings) -> Shape:
    """Of one pass."""
    frame, seen = settings.frame, settings.large_window
    # Such a network would be misled by more surroundings than it has trained with.
    if seen == frame or not candidate.is_equivariant:
        return seen
    if frame.pixels <= settings.tile**2:
        return frame
    overlap = overlap_of(settings, largest := frame.within(settings.tile))
    sides = []
    for length, most in zip(frame, largest, strict=True):
        count = len(_starts(length, most, overlap))
        sides.append(whole_strides((length + (count - 1) * overlap) / count))
    return Shape(*sides)


def overlap_of(settings: Settings, tile: Shape) -> int:
    """The least that neighbours share. A defect no longer than this lies whole in one of them."""
    return min(max(settings.window) // 2, max(tile) // 3)


def tile_corners(settings: Settings, tile: Shape) -> list[tuple[int, int]]:
    """The left and top of each pass over a frame."""
    frame, overlap = settings.frame, overlap_of(settings, tile)
    lefts = _starts(frame.width, tile.width, overlap)
    return [(x, y) for y, x in product(_starts(frame.height, tile.height, overlap), lefts)]


def tiles_at_once(tile: Shape) -> int:
    return max(_PIXELS_AT_ONCE // tile.pixels, 1)


def _starts(length: int, side: int, overlap: int) -> list[int]:
    if side >= length:
        return [0]
    steps = math.ceil((length - side) / (side - overlap))
    return [step * (length - side) // steps for step in range(steps + 1)]
