"""From a head's output to boxes, in rows of (left, top, right, bottom, confidence, label)."""

import torch
from torch import Tensor
from torchvision.ops import box_convert, nms

MOST_CANDIDATES = 30_000  # as in Ultralytics


def candidates(output: Tensor, conf: float, *, end2end: bool, multi_label: bool) -> Tensor:
    """Those of one pass above `conf`, the surest first."""
    if end2end:
        return output[output[:, 4] > conf].float()
    scores = output[4:].float()
    if not multi_label:
        scores = torch.zeros_like(scores).scatter_(0, *scores.max(0, keepdim=True)[::-1])
    label, cell = (scores > conf).nonzero(as_tuple=True)
    confidence, order = scores[label, cell].topk(min(len(cell), MOST_CANDIDATES))
    boxes = box_convert(output[:4, cell[order]].T.float(), "cxcywh", "xyxy")
    return torch.column_stack([boxes, confidence, label[order]])


def suppress(ranked: Tensor, iou: float, max_det: int) -> Tensor:
    """Non-maximum suppression within each class.

    Its time grows with the square of the boxes, and the less sure ones cannot change what becomes
    of the surer. So it takes in only as many as it needs to find `max_det`.
    """
    taken = 2 * max_det
    while len(rows := ranked[:taken]):
        apart = rows[:, 5:].double() * (rows[:, :4].max() - rows[:, :4].min() + 1)
        kept = nms(rows[:, :4] + apart, rows[:, 4].double(), iou)
        if len(kept) >= max_det or taken >= len(ranked):
            return rows[kept[:max_det]]
        taken *= 2
    return ranked
