"""Losses between boxes, each as its paper defines it.

Each takes two tensors of (left, top, right, bottom) in pixels, and gives a loss for each row.
"""

from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from ultralytics.utils.metrics import bbox_iou

_TINY = 1e-7


class _Pairs(NamedTuple):
    """All but `iou` end in (x, y)."""

    iou: Tensor
    offset: Tensor  # between the centres
    size: Tensor
    true_size: Tensor
    enclosure: Tensor  # the size of the smallest box around both

    @classmethod
    def of(cls, predicted: Tensor, truth: Tensor) -> Self:
        (start, end), (true_start, true_end) = predicted.chunk(2, -1), truth.chunk(2, -1)
        return cls(
            iou=bbox_iou(predicted, truth, xywh=False)[..., 0],
            offset=(start + end - true_start - true_end) / 2,
            size=end - start,
            true_size=true_end - true_start,
            enclosure=end.maximum(true_end) - start.minimum(true_start) + _TINY,
        )


class CIoU(nn.Module):
    """Zheng et al., 2020."""

    def forward(self, predicted: Tensor, truth: Tensor) -> Tensor:
        return 1 - bbox_iou(predicted, truth, xywh=False, CIoU=True)[..., 0]


class EIoU(nn.Module):
    """Zhang et al., 2022, without the focal weight."""

    def forward(self, predicted: Tensor, truth: Tensor) -> Tensor:
        iou, offset, size, true_size, enclosure = _Pairs.of(predicted, truth)
        distance = offset.square().sum(-1) / enclosure.square().sum(-1)
        return 1 - iou + distance + ((size - true_size) / enclosure).square().sum(-1)


class SIoU(nn.Module):
    """Gevorgyan, 2022, with θ = 4."""

    def forward(self, predicted: Tensor, truth: Tensor) -> Tensor:
        iou, offset, size, true_size, enclosure = _Pairs.of(predicted, truth)
        # The paper's angle cost is the sine of twice the angle, which needs no arcsine.
        angle = (
            2 * (offset[..., :1] * offset[..., 1:]).abs() / (offset.square().sum(-1, True) + _TINY)
        )
        distance = 1 - torch.exp((angle - 2) * (offset / enclosure).square())
        shape = (1 - torch.exp(-(size - true_size).abs() / size.maximum(true_size))) ** 4
        return 1 - iou + (distance + shape).sum(-1) / 2


class WiseIoU(nn.Module):
    """Tong et al., 2023, version 3."""

    ALPHA, DELTA, MOMENTUM = 1.9, 3, 0.01
    mean: Tensor  # of 1 − IoU, over the latest steps

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.ones(()))

    def forward(self, predicted: Tensor, truth: Tensor) -> Tensor:
        iou, offset, _, _, enclosure = _Pairs.of(predicted, truth)
        attention = torch.exp(offset.square().sum(-1) / enclosure.detach().square().sum(-1))
        with torch.no_grad():
            # A step that overflows in 16 bits is skipped, and must leave no trace here.
            self.mean.lerp_((1 - iou).mean().nan_to_num(1), self.MOMENTUM)
            outlierness = (1 - iou) / self.mean
            gain = outlierness / (self.DELTA * self.ALPHA ** (outlierness - self.DELTA))
        loss: Tensor = gain * attention * (1 - iou)
        return loss


class NWD(nn.Module):
    """Wang et al., 2021. Their constant is the data's mean box size, here that of the batch."""

    def forward(self, predicted: Tensor, truth: Tensor) -> Tensor:
        _, offset, size, true_size, _ = _Pairs.of(predicted, truth)
        squared = offset.square().sum(-1) + ((size - true_size) / 2).square().sum(-1)
        return 1 - torch.exp(-(squared + _TINY).sqrt() / true_size.prod(-1).sqrt().mean())
