"""The boxes of overlapping tiles, as boxes of their frame. The arrays are small, so it is NumPy."""

import numpy as np

from ...results.metrics.matching import Bools, Floats
from ...search_spaces.shape import Shape

EDGE = 4  # A box that ends this many pixels from a tile's edge may go on beyond it.
AGREEMENT = 0.5  # how far two pieces of one defect overlap, within what both of their tiles show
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
    is_long = (rows[:, 2:4] - rows[:, :2]).max(axis=1) > overlap

    free, whole = np.ones(len(rows), bool), list[list[float]]()
    for seed in range(len(rows)):
        if free[seed] and len(whole) < 2 * max_det:
            pieces = rows[_pieces(seed, rows, tiles, is_cut, is_long, free)]
            whole.append([*pieces[:, :2].min(axis=0), *pieces[:, 2:4].max(axis=0), *rows[seed, 4:]])
    return np.array(whole, rows.dtype).reshape(-1, 6)


def _pieces(
    seed: int, rows: Floats, tiles: Floats, is_cut: Bools, is_long: Bools, free: Bools
) -> list[int]:
    """Grow a defect from its surest piece, by one from each tile. All that agree are taken."""
    free[seed], pieces = False, [seed]
    alike = (rows[:, 5] == rows[seed, 5]) & (rows[:, 4] >= FAINTEST_PIECE * rows[seed, 4])
    used = {tuple(tiles[seed])}
    for piece in pieces:
        are_long = is_long & is_long[piece]
        others = np.flatnonzero(free & alike & (is_cut | is_cut[piece] | are_long))
        touches = _area(_common(rows[others, :4], rows[piece, :4])) > 0
        others = others[touches & (tiles[others] != tiles[piece]).any(axis=1)]
        if not len(others):
            continue
        shared = _common(tiles[others], tiles[piece])
        own, theirs = _common(shared, rows[piece, :4]), _common(shared, rows[others, :4])
        both, areas = _area(_common(own, theirs)), np.array([_area(own), _area(theirs)])
        # A network bounds the pieces of a large defect only roughly, so they need agree less.
        whole = np.where(are_long[others], areas.min(axis=0), areas.sum(axis=0) - both)
        for other in others[both > AGREEMENT * whole]:
            free[other] = False
            if (tile := tuple(tiles[other])) not in used:
                used.add(tile)
                pieces.append(other)
    return pieces


def _common(first: Floats, second: Floats) -> Floats:
    starts, ends = np.maximum(first, second)[:, :2], np.minimum(first, second)[:, 2:]
    return np.column_stack([starts, ends])


def _area(boxes: Floats) -> Floats:
    return np.asarray((boxes[:, 2:] - boxes[:, :2]).clip(min=0).prod(axis=1))
