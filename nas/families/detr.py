"""RT-DETR (Zhao et al., 2024), with Ultralytics' decoder and loss."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torchvision.ops import box_convert
from ultralytics.nn.modules import RTDETRDecoder

from .head import FamilyHead, is_box

# On a small input, the usual 100 pairs of queries would take most of a step's time.
CELLS_PER_DENOISING_QUERY = 16


class RTDETRHead(FamilyHead, RTDETRDecoder):  # type: ignore[misc]
    end2end = True
    rate_share = 0.2

    def __init__(self, classes: int, channels: Sequence[int], *arguments: Any) -> None:
        RTDETRDecoder.__init__(self, classes, list(channels), *arguments)
        self._most_denoising = self.num_denoising

    def loss(self, maps: list[Tensor], targets: Tensor) -> Tensor:
        from ultralytics.models.utils.loss import RTDETRDetectionLoss  # It imports every model.

        cells = sum(each[0, 0].numel() for each in maps)
        self.num_denoising = min(self._most_denoising, cells // CELLS_PER_DENOISING_QUERY + 1)
        image, _ = (found := is_box(targets)).nonzero(as_tuple=True)
        truth = {
            "cls": targets[found][:, 0].long(),
            "bboxes": box_convert(targets[found][:, 1:] / self._extent(maps), "xyxy", "cxcywh"),
            "batch_idx": image,
            "gt_groups": found.sum(1).tolist(),
        }
        boxes, scores, first_boxes, first_scores, denoising = RTDETRDecoder.forward(
            self, maps, truth
        )
        noised: dict[str, Any] = {}
        if denoising:
            noised_boxes, boxes = boxes.split(denoising["dn_num_split"], dim=2)
            noised_scores, scores = scores.split(denoising["dn_num_split"], dim=2)
            noised = {"dn_bboxes": noised_boxes, "dn_scores": noised_scores, "dn_meta": denoising}
        layers = torch.cat([first_boxes[None], boxes]), torch.cat([first_scores[None], scores])
        losses = RTDETRDetectionLoss(nc=self.nc, use_vfl=True)(layers, truth, **noised)
        return torch.stack([each.sum() for each in losses.values()]).sum() * len(targets)

    def decode(self, maps: list[Tensor]) -> Tensor:
        output = RTDETRDecoder.forward(self, maps)
        rows = output if isinstance(output, Tensor) else output[0]
        boxes = box_convert(rows[..., :4], "cxcywh", "xyxy") * self._extent(maps)
        return torch.cat([boxes, rows[..., 4:]], -1)

    def _extent(self, maps: list[Tensor]) -> Tensor:
        return maps[0].new_tensor(self.input_size(maps)[::-1] * 2)
