"""A fused network in torch."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..gpus.setup import memory_format, use
from ..models.detector import Detector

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
