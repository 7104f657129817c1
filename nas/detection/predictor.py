"""From images to boxes in their own pixels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ...results.metrics.matching import Floats
from ...search_spaces.settings import Settings
from ...search_spaces.shape import Shape
from ...search_spaces.tiling import overlap_of, tile_corners, tiles_at_once
from ..data.images import Pixels
from ..models.detector import Detector
from ..runtimes.torch import CPU
from ..standalone import letterbox, merged, to_original
from .nms import CONFIDENCE, MOST_CANDIDATES, PASS, candidates, suppress, surest

# For each of `max_det`, how many of all the tiles' boxes go into NMS, and then into merging.
CANDIDATES_PER_DETECTION, BOXES_PER_DETECTION = 16, 3


@dataclass(frozen=True, kw_only=True)
class Predictor:
    """It gives rows of (left, top, right, bottom, confidence, label), the surest first."""

    network: Callable[[Tensor, int], Tensor]  # from a batch and `max_det` to the head's output
    end2end: bool
    input: Shape  # of one pass: the frame, or a tile of it
    settings: Settings
    device: torch.device = CPU

    @classmethod
    def of(cls, model: Detector, shape: Shape, settings: Settings, *, half: bool = False) -> Self:
        def network(images: Tensor, max_det: int) -> Tensor:
            model.head.max_det = max_det
            return model.detect(images, half=half)

        device = next(model.parameters()).device
        return cls(
            network=network, end2end=model.end2end, input=shape, settings=settings, device=device
        )

    @cached_property
    def corners(self) -> list[tuple[int, int]]:
        return tile_corners(self.settings, self.input)

    @property
    def passes_at_once(self) -> int:
        """Up to as many pixels as a training batch has, which is known to fit."""
        fitting = self.settings.step_pixels // self.input.pixels
        return max(fitting, tiles_at_once(self.input))

    @property
    def needs_nms(self) -> bool:
        return not self.end2end or len(self.corners) > 1

    def with_room_for(self, boxes: int) -> Self:
        return replace(self, settings=self.settings.room_for(boxes))

    def with_iou(self, iou: float) -> Self:
        return replace(self, settings=self.settings.model_copy(update={"iou": iou}))

    def __call__(self, pixels: Pixels) -> Floats:
        height, width, _ = pixels.shape
        found = self.look_at(as_input(pixels, self.settings.frame, self.device))
        return self.boxes(found, [(width, height)])[0]

    @torch.no_grad()
    def look_at(self, frames: Tensor) -> Tensor:
        """The candidate boxes of all the passes over these letterboxed frames."""
        (height, width), settings, passes = self.input, self.settings, len(self.corners)
        tiles = (f[:, y : y + height, x : x + width] for f in frames for x, y in self.corners)
        found: list[Tensor] = []
        while batch := list(islice(tiles, self.passes_at_once)):
            output = self.network(torch.stack(batch), settings.max_det)
            rows = candidates(output, settings.conf, end2end=self.end2end)
            rows[:, PASS] += len(found) * self.passes_at_once
            found.append(rows)
        # Each tile has thousands of faint candidates, which would take longer than the network.
        most = CANDIDATES_PER_DETECTION * settings.max_det if passes > 1 else MOST_CANDIDATES
        return surest(torch.cat(found), most, passes)

    def boxes(self, found: Tensor, sizes: Sequence[Sequence[int]]) -> list[Floats]:
        """From what `look_at` found in images of these widths and heights."""
        rows = (found if self.end2end else self._suppress(found)).cpu().numpy()
        image = rows[:, PASS] // len(self.corners)
        return [self._in_image(rows[image == n], *size) for n, size in enumerate(sizes)]

    def _in_image(self, rows: Floats, width: int, height: int) -> Floats:
        rows = self._merge(rows) if self.corners[1:] else rows
        corners = to_original(rows[:, :4], width, height, self.settings.frame)
        return np.column_stack([corners, rows[:, CONFIDENCE:PASS]])

    def _suppress(self, ranked: Tensor) -> Tensor:
        return suppress(ranked, self.settings.nms_iou, self.settings.max_det)

    def _merge(self, rows: Floats) -> Floats:
        settings, most = self.settings, self.settings.max_det
        rows = rows[np.argsort(-rows[:, CONFIDENCE], kind="stable")[: BOXES_PER_DETECTION * most]]
        corners = np.array(self.corners)[rows[:, PASS].astype(int) % len(self.corners)]
        overlap = overlap_of(settings, self.input)
        whole = merged(rows[:, :PASS], corners, self.input, settings.frame, overlap, 2 * most)
        as_one_pass = np.pad(whole[whole[:, CONFIDENCE] > settings.conf], [(0, 0), (0, 1)])
        return self._suppress(torch.from_numpy(as_one_pass)).numpy()


def as_input(pixels: Pixels, shape: Shape, device: torch.device = CPU) -> Tensor:
    letterboxed = torch.from_numpy(letterbox(pixels, shape)).to(device)
    return letterboxed.permute(2, 0, 1).contiguous()[None] / 255
