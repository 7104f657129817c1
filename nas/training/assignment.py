"""Which box each cell must predict: task-aligned assignment, in shapes that no value decides.

It gives what Ultralytics' assigner gives, but a GPU can do it without the host.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from ultralytics.utils.metrics import bbox_iou

SCORE_POWER, OVERLAP_POWER = 0.5, 6
# Pairs of a box and a cell at once: what a CPU's cache holds, and what spares a GPU's memory.
PAIRS_ON_CPU, PAIRS_ON_GPU = 1 << 18, 1 << 24
_TINY = 1e-9


class Assignment(NamedTuple):
    """Each is images × cells."""

    box: Tensor  # its number in the image
    weight: Tensor  # the confidence to aim for, which is 0 on the background


class Assigner(NamedTuple):
    """Everything is in pixels. Scores and predicted boxes have their cells last."""

    claims: int  # the cells that a box asks for
    keeps_one: bool  # A box then keeps only its best cell.
    least_side: float  # A smaller box counts as this large, so that some cells lie in it.

    @torch.no_grad()
    def __call__(
        self, scores: Tensor, predicted: Tensor, centres: Tensor, labels: Tensor, boxes: Tensor
    ) -> Assignment:
        box, is_claimed = self._owners(scores, predicted, centres, labels, boxes)
        overlap = _overlaps(rows_of(boxes, box), predicted.mT) * is_claimed
        score = scores.gather(1, labels.gather(1, box)[:, None])[:, 0]
        alignment = score**SCORE_POWER * overlap**OVERLAP_POWER

        def most_in_box(values: Tensor) -> Tensor:
            return (
                values.new_zeros(labels.shape)
                .scatter_reduce_(1, box, values, "amax")
                .gather(1, box)
            )

        if self.keeps_one:
            order = torch.arange(box.shape[1], 0, -1, device=box.device)
            is_kept = most_in_box(order * (alignment == most_in_box(alignment))) == order
            alignment, overlap = alignment * is_kept, overlap * is_kept
        return Assignment(box, alignment * most_in_box(overlap) / (most_in_box(alignment) + _TINY))

    def _owners(
        self, scores: Tensor, predicted: Tensor, centres: Tensor, labels: Tensor, boxes: Tensor
    ) -> tuple[Tensor, Tensor]:
        """A cell that several boxes claim goes to the one that its prediction overlaps most."""
        images, _, cells = scores.shape
        if scores.is_cpu and images > 1 and labels.numel() * cells > PAIRS_ON_CPU:
            # A CPU waits for nothing, so in a crowded batch it can skip each image's padding.
            counts = boxes.any(2).sum(1).tolist()
            own = (
                self._owners(scores[[n]], predicted[[n]], centres, labels[[n], :k], boxes[[n], :k])
                for n, k in enumerate(counts)
            )
            box, is_claimed = map(torch.cat, zip(*own, strict=True))
            return box, is_claimed
        claimants, claimant, nearest = labels.new_zeros(3, images, cells)
        most_overlap = scores.new_zeros(images, cells)
        # This ranks cells as their alignment does, and needs no power of each pair.
        merits = scores ** (SCORE_POWER / OVERLAP_POWER)
        at_once = max((PAIRS_ON_CPU if scores.is_cpu else PAIRS_ON_GPU) // (images * cells), 1)
        for first in range(0, boxes.shape[1], at_once):
            some, their_labels = (each[:, first : first + at_once] for each in (boxes, labels))
            is_inside = self._inside(some, centres)
            overlaps = _overlaps(some[:, :, None], predicted.mT[:, None]).mul_(is_inside)
            best = (overlaps * rows_of(merits, their_labels)).topk(min(self.claims, cells)).indices
            claims = is_inside.gather(2, best).long()
            numbers = torch.arange(first, first + some.shape[1], device=boxes.device)[:, None]
            claimants.scatter_add_(1, best.flatten(1), claims.flatten(1))
            claimant.scatter_add_(1, best.flatten(1), (claims * numbers).flatten(1))
            overlap, number = overlaps.max(1)
            nearest = torch.where(overlap > most_overlap, first + number, nearest)
            most_overlap = most_overlap.maximum(overlap)
        box = torch.where(claimants > 1, nearest, claimant)
        return box, (claimants > 0) & (most_overlap > 0)

    def _inside(self, boxes: Tensor, centres: Tensor) -> Tensor:
        """Images × boxes × cells. No cell is inside the empty boxes that pad a batch."""
        start, end = boxes[..., :2, None], boxes[..., 2:, None]
        reach = (end - start).clamp(min=self.least_side) / 2 * (end > start)
        across, down = ((centres - (start + end) / 2).abs_() < reach).unbind(2)
        return across & down


def rows_of(table: Tensor, numbers: Tensor) -> Tensor:
    """For each image, these rows of its table."""
    return table.gather(1, numbers[..., None].expand(-1, -1, table.shape[2]))


def _overlaps(boxes: Tensor, predicted: Tensor) -> Tensor:
    return bbox_iou(boxes, predicted, xywh=False, CIoU=True)[..., 0].clamp_(min=0)
