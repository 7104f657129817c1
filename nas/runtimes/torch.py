"""A fused network in torch."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from ...search_spaces.shape import Shape
from ...search_spaces.tiling import tiles_at_once
from ..gpus.setup import memory_format, use
from ..models.detector import Detector
from ..standalone import MOST_BOXES, Array

CPU = torch.device("cpu")

# Runs a network on fixed images, and returns only once the device has finished.
Call = Callable[[], object]


def in_torch(model: Detector, images: Tensor, device: torch.device) -> Call:
    use(device)
    model, images = model.to(device), images.to(device, memory_format=memory_format(device))

    def call() -> None:
        model(images)
        if device.type == "cuda":
            torch.cuda.synchronize(device)

    return call


def for_detector(model: Detector) -> Callable[[list[Array]], Iterator[Array]]:
    """As a deployed detector takes its network: from RGB tiles to arrays on the host."""
    device = next(model.parameters()).device

    @torch.no_grad()
    def network(tiles: list[Array]) -> Iterator[Array]:
        model.head.max_det = MOST_BOXES
        at_once = tiles_at_once(Shape(*tiles[0].shape[:2]))
        for start in range(0, len(tiles), at_once):
            batch = torch.from_numpy(np.stack(tiles[start : start + at_once])).to(device)
            yield from model.detect(batch.permute(0, 3, 1, 2) / 255).cpu().numpy()

    return network
