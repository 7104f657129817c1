"""From a head's output to boxes, for a whole batch at once and on its device.

A row is (left, top, right, bottom, confidence, label, the number of its pass).
"""

import torch
from torch import Tensor
from torchvision.ops import batched_nms, box_convert

CONFIDENCE, LABEL, PASS = 4, 5, 6
MOST_CANDIDATES = 30_000  # in an image, as in Ultralytics


def candidates(output: Tensor, conf: float, *, end2end: bool) -> Tensor:
    """Those above `conf`. A box counts for every class that it might be."""
    if end2end:
        number, cell = (output[..., CONFIDENCE] > conf).nonzero(as_tuple=True)
        return torch.column_stack([output[number, cell], number])
    scores = output[:, 4:]
    is_candidate = scores > conf
    if scores[0].numel() > 4 * MOST_CANDIDATES:  # With many classes, the rows could fill memory.
        is_candidate &= scores >= scores.flatten(1).topk(MOST_CANDIDATES).values[:, -1, None, None]
    number, label, cell = is_candidate.nonzero(as_tuple=True)
    boxes = box_convert(output[number, :4, cell], "cxcywh", "xyxy")
    return torch.column_stack([boxes, scores[number, label, cell], label, number])


def surest(rows: Tensor, most: int, passes_per_image: int) -> Tensor:
    """So many for each image, the surest first."""
    ranked = rows[rows[:, CONFIDENCE].argsort(descending=True, stable=True)]
    if len(ranked) <= most:
        return ranked
    return ranked[_places(ranked[:, PASS].long() // passes_per_image) < most]


def suppress(ranked: Tensor, iou: float, max_det: int) -> Tensor:
    """Non-maximum suppression within each pass and class. Each pass's rows stay the surest first.

    Its time grows with the square of the boxes, and the less sure ones cannot change what becomes
    of the surer. So it takes in only as many as a pass needs to find `max_det`.
    """
    taken, found = 2 * max_det, [ranked[:0]]
    while len(ranked):
        places = _places(ranked[:, PASS])
        kept = _unsuppressed(ranked[places < taken], iou)
        kept_places = _places(kept[:, PASS])
        full = kept[kept_places == max_det - 1, PASS]
        longer = ranked[places == taken, PASS]
        unfinished = longer[~torch.isin(longer, full)]
        found.append(kept[(kept_places < max_det) & ~torch.isin(kept[:, PASS], unfinished)])
        ranked, taken = ranked[torch.isin(ranked[:, PASS], unfinished)], 2 * taken
    return torch.cat(found)


def _unsuppressed(rows: Tensor, iou: float) -> Tensor:
    groups = (rows[:, PASS] * (rows[:, LABEL].max() + 1) + rows[:, LABEL]).long()
    # It moves the groups apart, which needs boxes in the positive range, and their precision.
    corners = rows[:, :4].double() - rows[:, :4].min()
    kept: Tensor = batched_nms(corners, rows[:, CONFIDENCE].double(), groups, iou)
    return rows[kept.sort().values]


def _places(groups: Tensor) -> Tensor:
    """For each row, how many of its group come before it."""
    grouped, order = groups.sort(stable=True)
    places = torch.arange(len(order), device=order.device) - torch.searchsorted(grouped, grouped)
    return torch.empty_like(places).scatter_(0, order, places)
