"""YOLOX's decoupled head and its SimOTA assignment (Ge et al., 2021), in the Nano's form."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import box_convert
from ultralytics.nn.modules import Conv
from ultralytics.utils.metrics import bbox_iou
from ultralytics.utils.tal import make_anchors

from ..blocks.separable import SeparableConv
from ..training.assignment import rows_of
from .head import FamilyHead, is_box

PRIOR = 0.01
CENTRE_RADIUS = 1.5  # strides
MOST_CLAIMS, OVERLAP_COST, BOX_GAIN = 10, 3, 5
_FAR, _TINY = 1e6, 1e-7
_LARGEST_LOG = 10  # of a box's side in strides. An untrained head's could overflow.


class _Level(nn.Module):
    def __init__(self, channels: int, width: int, classes: int) -> None:
        super().__init__()
        self.stem = Conv(channels, width, 1)
        self.box, self.score = (
            nn.Sequential(
                SeparableConv(width, width), SeparableConv(width, width), nn.Conv2d(width, out, 1)
            )
            for out in (5, classes)  # The box's branch gives the objectness too.
        )
        for bias in (self.box.get_parameter("2.bias")[4:], self.score.get_parameter("2.bias")):
            nn.init.constant_(bias, math.log(PRIOR / (1 - PRIOR)))

    def forward(self, x: Tensor) -> Tensor:
        x = self.stem(x)
        return torch.cat([self.box(x), self.score(x)], 1).flatten(2)


class YOLOXHead(FamilyHead):
    def __init__(self, classes: int, channels: Sequence[int], width: int = 64) -> None:
        super().__init__()
        self.levels = nn.ModuleList(_Level(each, width, classes) for each in channels)

    def decode(self, maps: list[Tensor]) -> Tensor:
        boxes, objectness, logits = self._predictions(maps)
        return torch.cat([boxes, objectness.sigmoid() * logits.sigmoid()], 2).transpose(1, 2)

    def loss(self, maps: list[Tensor], targets: Tensor) -> Tensor:
        boxes, objectness, logits = self._predictions(maps)
        boxes, scores = (
            box_convert(boxes, "cxcywh", "xyxy"),
            objectness.sigmoid() * logits.sigmoid(),
        )
        centres, strides = make_anchors(maps, self.stride.tolist())
        owner, is_owned = sim_ota(boxes, scores, centres, strides, targets)
        truth = rows_of(targets, owner)
        overlap = bbox_iou(boxes, truth[..., 1:], xywh=False)
        aims = torch.zeros_like(logits).scatter_(2, truth[..., :1].long(), overlap.detach())
        class_loss = F.binary_cross_entropy_with_logits(logits, aims, reduction="none").sum(2)
        owned = ((BOX_GAIN * (1 - overlap[..., 0] ** 2) + class_loss) * is_owned).sum()
        anywhere = F.binary_cross_entropy_with_logits(objectness[..., 0], is_owned, reduction="sum")
        return (owned + anywhere) / is_owned.sum().clamp(min=1) * len(targets)

    def _predictions(self, maps: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """For each cell: its box as (x, y, width, height), its objectness and its classes."""
        raw = torch.cat([level(each) for level, each in zip(self.levels, maps, strict=True)], 2)
        raw = raw.transpose(1, 2)
        corners, strides = make_anchors(maps, self.stride.tolist(), 0)
        sizes = raw[..., 2:4].clamp(max=_LARGEST_LOG).exp()
        boxes = torch.cat([raw[..., :2] + corners, sizes], 2) * strides
        return boxes, raw[..., 4:5], raw[..., 5:]


@torch.no_grad()
def sim_ota(
    boxes: Tensor, scores: Tensor, centres: Tensor, strides: Tensor, targets: Tensor
) -> tuple[Tensor, Tensor]:
    """For each image and cell, the number of its box, and 1 if it has one.

    Each box claims its cheapest cells, as many as the sum of its best overlaps.
    """
    labels, truth, is_real = (
        targets[..., 0].long(),
        targets[:, :, None, 1:],
        is_box(targets)[..., None],
    )
    distances = ((truth[..., :2] + truth[..., 2:]) / 2 / strides - centres).abs()
    is_near = (distances < CENTRE_RADIUS).all(3) & is_real
    is_candidate = is_near.any(1, keepdim=True) & is_real
    overlaps = bbox_iou(truth, boxes[:, None], xywh=False)[..., 0] * is_candidate
    # The cross-entropy with each box's class, from that with no class at all.
    chances = scores.sqrt().clamp(_TINY, 1 - _TINY).mT
    class_cost = -(1 - chances).log().sum(1, keepdim=True) - rows_of(chances.logit(), labels)
    cost = class_cost - OVERLAP_COST * (overlaps + _TINY).log() + _FAR * ~is_near
    cost = cost.masked_fill(~is_candidate, math.inf)
    most = min(MOST_CLAIMS, len(centres))
    wanted = overlaps.topk(most).values.sum(2, keepdim=True).long().clamp(min=1)
    cheapest = cost.topk(most, largest=False).indices
    is_wanted = torch.arange(most, device=cost.device) < wanted
    claims = torch.zeros_like(is_near).scatter_(2, cheapest, is_wanted) & is_candidate
    owner = torch.where(claims.sum(1) > 1, cost.argmin(1), claims.byte().argmax(1))
    return owner, claims.any(1).float()
