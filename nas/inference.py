"""From images to boxes in their own pixels. Training, timing and deployment all take this path."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
import torchvision  # noqa: F401  (Ultralytics uses its far quicker NMS only if it is imported)
from torch import Tensor
from ultralytics.utils.nms import non_max_suppression

from ..results.metrics.matching import Floats
from ..search_spaces.recipe import Settings, Shape
from .data.images import Pixels
from .data.letterbox import letterbox, to_original
from .data.readers.raw_labels import MAX_BOXES
from .models.detector import Detector
from .runtimes.torch import CPU


@dataclass(frozen=True, kw_only=True)
class Predictor:
    """It gives rows of (left, top, right, bottom, confidence, label), the surest first.

    As made, it detects for scoring: down to the least confidence, with a box counted for every
    class that it might be. `above` gives the form that runs on a line.
    """

    network: Callable[[Tensor, int], Tensor]  # from a batch and `max_det` to the head's output
    end2end: bool
    input: Shape
    settings: Settings
    device: torch.device = CPU
    is_deployed: bool = False

    @classmethod
    def of(cls, model: Detector, shape: Shape, settings: Settings) -> Self:
        def network(images: Tensor, max_det: int) -> Tensor:
            model.head.max_det = max_det
            output: Tensor = model(images)[0]
            return output

        device = next(model.parameters()).device
        return cls(
            network=network, end2end=model.end2end, input=shape, settings=settings, device=device
        )

    def with_room_for(self, boxes: int) -> Self:
        return replace(self, settings=self.settings.room_for(boxes))

    def above(self, threshold: float) -> Self:
        """Each box gets its surest class alone, and is clipped to its image."""
        settings = self.settings.room_for(MAX_BOXES).model_copy(update={"conf": threshold})
        return replace(self, settings=settings, is_deployed=True)

    def __call__(self, pixels: Pixels) -> Floats:
        height, width, _ = pixels.shape
        (found,) = self.on_batch(as_input(pixels, self.input, self.device), [(width, height)])
        return found

    @torch.no_grad()
    def on_batch(self, letterboxed: Tensor, sizes: Sequence[Sequence[int]]) -> list[Floats]:
        """`sizes` are the original images' widths and heights."""
        detections = non_max_suppression(
            self.network(letterboxed, self.settings.max_det),
            self.settings.conf,
            self.settings.iou,
            multi_label=not self.is_deployed,
            max_det=self.settings.max_det,
            end2end=self.end2end,
            max_time_img=math.inf,  # Past its time limit, it returns no boxes for the other images.
        )
        found = []
        for rows, (width, height) in zip((d.cpu().numpy() for d in detections), sizes, strict=True):
            corners = to_original(rows[:, :4], width, height, self.input)
            corners = corners.clip(0, (width, height) * 2) if self.is_deployed else corners
            found.append(np.column_stack([corners, rows[:, 4:]]))
        return found


def as_input(pixels: Pixels, shape: Shape, device: torch.device = CPU) -> Tensor:
    letterboxed = torch.from_numpy(letterbox(pixels, shape)).to(device)
    return letterboxed.permute(2, 0, 1).contiguous()[None] / 255
