"""The boxes of overlapping tiles, as boxes of their frame. The arrays are small, so it is NumPy."""

import numpy as np

from ...results.metrics.matching import Bools, Floats
from ...search_spaces.shape import Shape

EDGE = 4  # A box that ends this many pixels from a tile's edge may go on beyond it.
AGREEMENT = 0.5  # the IoU of two pieces of one defect, within what both of their tiles show
FAINTEST_PIECE = 0.3  # that is joined, as a share of the surest piece's confidence


def merged(rows: Floats, tiles: Floats, frame: Shape, overlap: int, max_det: int) -> Floats:
    """`rows` are in the frame's pixels, the surest first, and `tiles` are the boxes of their tiles.

    A short piece at a tile's edge is dropped, since the neighbour shows that defect whole. Longer
    pieces are joined. Duplicates are left to NMS.
    """
    boxes, extent = rows[:, :4], (frame.width, frame.height)
    cut_before = (boxes[:, :2] < tiles[:, :2] + EDGE) & (tiles[:, :2] > 0)
    cut_after = (boxes[:, 2:] > tiles[:, 2:] - EDGE) & (tiles[:, 2:] < extent)
    neighbour_has_it = (cut_before & (boxes[:, 2:] < tiles[:, :2] + overlap - EDGE)) | (
        cut_after & (boxes[:, :2] > tiles[:, 2:] - overlap + EDGE)
    )
    kept = ~neighbour_has_it.any(axis=1)
    rows, tiles = rows[kept], tiles[kept]
    is_cut = np.asarray((cut_before | cut_after)[kept].any(axis=1))

    free, whole = np.ones(len(rows), bool), list[list[float]]()
    for seed in range(len(rows)):
        if free[seed] and len(whole) < 2 * max_det:
            pieces = rows[_pieces(seed, rows, tiles, is_cut, free)]
            whole.append([*pieces[:, :2].min(axis=0), *pieces[:, 2:4].max(axis=0), *rows[seed, 4:]])
    return np.array(whole, rows.dtype).reshape(-1, 6)


def _pieces(seed: int, rows: Floats, tiles: Floats, is_cut: Bools, free: Bools) -> list[int]:
    """Grow a defect from its surest piece, with at most one from each tile, and take them."""
    free[seed], pieces = False, [seed]
    alike = (rows[:, 5] == rows[seed, 5]) & (rows[:, 4] >= FAINTEST_PIECE * rows[seed, 4])
    unused = alike & (tiles != tiles[seed]).any(axis=1)
    for piece in pieces:
        others = np.flatnonzero(free & unused & (is_cut | is_cut[piece]))
        if not len(others):
            continue
        shared = _common(tiles[others], tiles[piece])
        own, theirs = _common(shared, rows[piece, :4]), _common(shared, rows[others, :4])
        both = _area(_common(own, theirs))
        for other in others[both > AGREEMENT * (_area(own) + _area(theirs) - both)]:
            if unused[other]:
                free[other] = False
                unused &= (tiles != tiles[other]).any(axis=1)
                pieces.append(other)
    return pieces


def _common(first: Floats, second: Floats) -> Floats:
    starts, ends = np.maximum(first, second)[:, :2], np.minimum(first, second)[:, 2:]
    return np.column_stack([starts, ends])


def _area(boxes: Floats) -> Floats:
    return np.asarray((boxes[:, 2:] - boxes[:, :2]).clip(min=0).prod(axis=1))
