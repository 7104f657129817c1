"""Faster R-CNN (Ren et al., 2015) with a feature pyramid, from torchvision's parts.

Its anchors are 4 strides long and not 8, since defects are small. It takes fewer regions from an
input of under 640 pixels, in proportion to the area.
"""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.image_list import ImageList
from torchvision.ops import FeaturePyramidNetwork, MultiScaleRoIAlign, box_area, box_convert

from .head import FamilyHead, is_box

ANCHOR_STRIDES, ASPECTS = 4, (0.5, 1.0, 2.0)
# For an image: torchvision's own numbers at 640 pixels, and the least at any size.
TRAINING_REGIONS, PROPOSALS, LEAST_REGIONS = 512, 1000, 32


class FasterRCNNHead(FamilyHead):
    """It takes its levels from the finest."""

    rate_share = 0.2

    def __init__(self, classes: int, channels: Sequence[int], width: int = 256) -> None:
        super().__init__()
        self.names = [str(level) for level in range(len(channels))]
        pyramid: Any = FeaturePyramidNetwork(list(channels), width)
        self.pyramid, pyramid.out_channels = pyramid, width
        whole: Any = FasterRCNN(
            self.pyramid,
            classes + 1,  # with the background
            rpn_anchor_generator=AnchorGenerator([(1,)] * len(channels), [ASPECTS] * len(channels)),
            box_roi_pool=MultiScaleRoIAlign(self.names, output_size=7, sampling_ratio=2),
        )
        self.rpn, self.roi_heads = whole.rpn, whole.roi_heads

    def bias_init(self) -> None:
        sizes = [(ANCHOR_STRIDES * each,) for each in self.stride.tolist()]
        self.rpn.anchor_generator = AnchorGenerator(sizes, [ASPECTS] * len(sizes))

    def loss(self, maps: list[Tensor], targets: Tensor) -> Tensor:
        truths = [
            {"boxes": own[:, 1:], "labels": own[:, 0].long() + 1}
            for own in (rows[is_box(rows)] for rows in targets)
        ]
        features, images = self._features(maps)
        proposals, losses = self.rpn(images, features, truths)
        self.roi_heads.fg_bg_sampler.batch_size_per_image = self._share_of(TRAINING_REGIONS, maps)
        losses |= self.roi_heads(features, proposals, images.image_sizes, truths)[1]
        return torch.stack([*losses.values()]).sum() * len(targets)

    def decode(self, maps: list[Tensor]) -> Tensor:
        """A box for each proposal and class. Their number is fixed, so that an export's is too."""
        (features, images), heads = self._features(maps), self.roi_heads
        count = self._share_of(PROPOSALS, maps)
        proposals = [F.pad(own, (0, 0, 0, count))[:count] for own in self.rpn(images, features)[0]]
        pooled = heads.box_roi_pool(features, proposals, images.image_sizes)
        logits, changes = heads.box_predictor(heads.box_head(pooled))
        boxes = box_convert(heads.box_coder.decode(changes, proposals)[:, 1:], "xyxy", "cxcywh")
        scores = logits.softmax(1)[:, 1:] * (box_area(torch.cat(proposals)) > 0)[:, None]
        own_class = torch.eye(scores.shape[1], device=scores.device)
        rows = torch.cat([boxes, scores[..., None] * own_class], 2)
        return rows.reshape(len(proposals), -1, rows.shape[2]).transpose(1, 2)

    def _features(self, maps: list[Tensor]) -> tuple[Any, ImageList]:
        count, size = len(maps[0]), self.input_size(maps)
        # Only the images' size is read.
        images = ImageList(maps[0].new_zeros(count, 1, *size), [size] * count)
        return self.pyramid(OrderedDict(zip(self.names, maps, strict=True))), images

    def _share_of(self, regions: int, maps: list[Tensor]) -> int:
        height, width = self.input_size(maps)
        return min(max(regions * height * width // 640**2, LEAST_REGIONS), regions)
