"""A trained detector, in torch or as an ONNX file, from pictures to boxes in their own pixels."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ...results.evaluation import Floats
from ...results.records import PixelRange
from ...results.trained import Trained
from ...search_spaces.recipe import Settings
from ..data.images import Picture, Pixels
from ..data.labels import MAX_BOXES
from ..data.pack import letterbox, zoom_and_shift
from ..data.progress import Track, unseen
from ..model.detector import load_detector
from ..training.evaluate import suppress

CPU = torch.device("cpu")


@dataclass(frozen=True, kw_only=True)
class Runner:
    network: Callable[[Tensor], Tensor]
    end2end: bool
    classes: tuple[str, ...]
    settings: Settings
    pixel_range: PixelRange

    @classmethod
    def of(cls, trained: Trained, device: torch.device = CPU, most_boxes: int = MAX_BOXES) -> Self:
        """`most_boxes` is how many defects an image may have without reaching `max_det`."""
        protocol = trained.protocol
        settings = protocol.settings.room_for(most_boxes)
        model = load_detector(trained.workspace, trained.run, len(protocol.classes)).folded()
        model.to(device).head.max_det = settings.max_det
        return cls(
            network=lambda images: model(images.to(device))[0],
            end2end=model.end2end,
            classes=protocol.classes,
            settings=settings,
            pixel_range=protocol.pixel_range,
        )

    def for_scoring(self, pictures: Sequence[Picture], track: Track = unseen) -> Iterator[Floats]:
        """As training scores them: down to the least confidence, and not clipped."""
        for picture in track(pictures, "Detecting", len(pictures)):
            yield self._detect(picture.decode(), self.settings, every_class=True)

    def detect(self, pixels: Pixels, threshold: float) -> Floats:
        """Rows of (left, top, right, bottom, confidence, label), the surest first."""
        settings = self.settings.room_for(MAX_BOXES).model_copy(update={"conf": threshold})
        found = self._detect(pixels, settings, every_class=False)
        found[:, :4] = found[:, :4].clip(0, pixels.shape[1::-1] * 2)
        return found

    def _detect(self, pixels: Pixels, settings: Settings, *, every_class: bool) -> Floats:
        height, width, _ = pixels.shape
        output = self.network(as_input(pixels, settings.imgsz))
        (found,) = suppress(output, settings, end2end=self.end2end, every_class=every_class)
        zoom, shift = zoom_and_shift(width, height, settings.imgsz)
        return np.column_stack([(found[:, :4] - shift) / zoom, found[:, 4:]])


def as_input(pixels: Pixels, size: int, device: torch.device = CPU) -> Tensor:
    square = torch.from_numpy(letterbox(pixels, size)).to(device)
    return square.permute(2, 0, 1).contiguous()[None] / 255
