"""Ultralytics' detection losses, for padded boxes and in shapes that no value decides."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from ultralytics.utils.loss import DFLoss
from ultralytics.utils.tal import bbox2dist, dist2bbox, make_anchors

from ...search_spaces.settings import STOCK_BOX_LOSS, Settings
from ...search_spaces.slots import Component
from ..blocks.builders import build
from ..families.head import FamilyHead
from .assignment import Assigner, rows_of

ONE_TO_MANY_CLAIMS, ONE_TO_ONE_CLAIMS = 10, 7
FIRST_SHARE, LAST_SHARE = 0.8, 0.1  # of the one-to-many head, where there are two


class Cells(NamedTuple):
    centres: Tensor  # cells × (x, y), in their own strides
    strides: Tensor  # cells × 1
    extent: Tensor  # the input's width and height, twice


def one_to_many_share(settings: Settings, epoch: int) -> float:
    """A network with two heads shifts its loss to the one that is deployed."""
    left = max(1 - epoch / max(settings.epochs - 1, 1), 0)
    return LAST_SHARE + left * (FIRST_SHARE - LAST_SHARE)


class FamilyLoss(nn.Module):
    """That of a head which has its own."""

    def __init__(self, head: FamilyHead) -> None:
        super().__init__()
        self._loss = head.loss

    def forward(self, maps: list[Tensor], targets: Tensor, _share: Tensor | float) -> Tensor:
        return self._loss([each.float() for each in maps], targets)


class DetectionLoss(nn.Module):
    """Summed over a batch's images."""

    def __init__(self, head: Any, settings: Settings) -> None:
        super().__init__()
        self.box_loss = build(Component(settings.box_loss))
        self._settings, self._bins, self._strides = settings, head.reg_max, head.stride.tolist()
        least_side = sorted(self._strides)[:2][-1]
        self._to_many = Assigner(ONE_TO_MANY_CLAIMS, keeps_one=False, least_side=least_side)
        self._to_one = Assigner(ONE_TO_ONE_CLAIMS, keeps_one=True, least_side=least_side)
        self._cells: dict[tuple[int, ...], Cells] = {}

    def forward(self, output: dict[str, Any], targets: Tensor, share: Tensor | float) -> Tensor:
        """`targets` are as in a `Batch`, and `share` is `one_to_many_share`."""
        if "one2one" not in output:
            return self._of_head(output, targets, self._to_many)
        many = self._of_head(output["one2many"], targets, self._to_many)
        return share * many + (1 - share) * self._of_head(output["one2one"], targets, self._to_one)

    def _of_head(self, output: dict[str, Any], targets: Tensor, assign: Assigner) -> Tensor:
        scores, sides = output["scores"].float(), output["boxes"].float()
        centres, strides, extent = self._cells_of(output["feats"])
        labels, boxes = targets[..., 0].long(), targets[..., 1:]
        with torch.no_grad():
            predicted = dist2bbox(self._distances(sides), centres.T, xywh=False, dim=1) * strides.T
        owner, weight = assign(scores.sigmoid(), predicted, (centres * strides).T, labels, boxes)
        aims = torch.zeros_like(scores).scatter_(
            1, labels.gather(1, owner)[:, None], weight[:, None]
        )
        class_loss = F.binary_cross_entropy_with_logits(scores, aims, reduction="sum")

        # No more cells than these can have a box. The others among them have no weight.
        weight, cell = weight.topk(min(boxes.shape[1] * assign.claims, len(centres)), sorted=False)
        sides, centres, strides = rows_of(sides.mT, cell), centres[cell], strides[cell]
        truth = rows_of(boxes, owner.gather(1, cell)) / strides
        distances = self._distances(sides.mT).mT
        box_loss = self._between(dist2bbox(distances, centres, xywh=False), truth, strides, weight)
        if self._bins > 1:
            reach = bbox2dist(centres, truth, self._bins - 1).flatten(0, 1)
            side_loss = DFLoss(self._bins)(sides.reshape(-1, self._bins), reach).view_as(weight)
        else:
            side_loss = ((distances - bbox2dist(centres, truth)) * strides / extent).abs().mean(2)
        gains = self._settings
        box_loss = (weight * (gains.box * box_loss + gains.dfl * side_loss)).sum()
        total: Tensor = (box_loss + gains.cls * class_loss) / weight.sum().clamp(min=1)
        return total * len(targets)

    def _between(self, predicted: Tensor, truth: Tensor, strides: Tensor, weight: Tensor) -> Tensor:
        """The box loss of each cell, from boxes in its strides.

        A loss may divide by a box's size or take the batch's mean, so it must see no padding. Cells
        with no weight repeat the others' boxes. CIoU is safe without that.
        """
        if self._settings.box_loss != STOCK_BOX_LOSS:
            is_real = weight.flatten() > 0
            count, places = is_real.sum(), torch.arange(len(is_real), device=weight.device)
            repeated = is_real.byte().argsort(descending=True, stable=True)[
                places % count.clamp(min=1)
            ]
            chosen = torch.where(is_real, places, repeated)
            any_box = torch.arange(4.0, device=weight.device)  # for a batch with no defect
            predicted, truth = (
                torch.where(count > 0, (each * strides).flatten(0, 1)[chosen], any_box)
                for each in (predicted, truth)
            )
        loss: Tensor = self.box_loss(predicted, truth)
        return loss.view_as(weight)

    def _distances(self, sides: Tensor) -> Tensor:
        """Images × (left, top, right, bottom) × cells: the mean of each side's distribution."""
        if self._bins == 1:
            return sides
        bins = torch.arange(self._bins, dtype=sides.dtype, device=sides.device)
        return (sides.reshape(len(sides), 4, self._bins, -1).softmax(2) * bins[:, None]).sum(2)

    def _cells_of(self, maps: list[Tensor]) -> Cells:
        """Made once for each shape, since that copies from the host."""
        if (shape := tuple(maps[0].shape[2:])) not in self._cells:
            centres, strides = make_anchors([each.float() for each in maps], self._strides)
            self._cells[shape] = Cells(
                centres, strides, centres.new_tensor(shape[::-1] * 2) * self._strides[0]
            )
        return self._cells[shape]


def loss_of(head: Any, settings: Settings) -> nn.Module:
    return FamilyLoss(head) if isinstance(head, FamilyHead) else DetectionLoss(head, settings)
