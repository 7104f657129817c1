"""What an untrained head predicts.

Ultralytics' biases suit 80 classes at 640 pixels: next to no confidence, in boxes 15 cells wide. A
short run on small defects spends much of its time on getting away from them.
"""

import math
from collections.abc import Iterator
from typing import Any

import torch
from ultralytics.nn.modules import Detect


@torch.no_grad()
def set_priors(head: Any, confidence: float, reach: float) -> None:
    """`reach` is from a cell to each side of its box, in cells. Zero keeps the head's own prior."""
    for box, score in last_layers(head):
        if confidence:
            score.bias.fill_(math.log(confidence / (1 - confidence)))
        if reach:
            box.bias.copy_(_logits_with_mean(reach, head.reg_max).repeat(4))


def last_layers(head: Any) -> Iterator[tuple[Any, Any]]:
    """The pairs of convolutions that give a head's boxes and its scores. Only YOLO's has them."""
    if not isinstance(head, Detect):
        return
    if head.cv2 is None:  # one pair, shared by all levels
        yield head.box, head.score
        return
    for own in (head.one2many, *([head.one2one] if hasattr(head, "one2one_cv2") else [])):
        yield from ((b[-1], c[-1]) for b, c in zip(own["box_head"], own["cls_head"], strict=True))


def _logits_with_mean(reach: float, bins: int) -> torch.Tensor:
    """Of a geometric distribution over the distances. A lone bin is the distance itself."""
    if bins == 1:
        return torch.tensor([reach])
    return math.log(reach / (1 + reach)) * torch.arange(bins)
