"""An image cache's way onto the training device, by which the host never waits for a GPU."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...results.metrics.matching import Ints
from ...search_spaces.shape import Shape
from ..data.cache import ImageCache

MAX_SHARE_OF_FREE_MEMORY = 0.5
EARLY_SHARE = 0.2  # of that


@dataclass
class DeviceLoader:
    cache: ImageCache
    device: torch.device
    held: Tensor | None = None  # all of the pixels, once they are on the device

    def images(self, numbers: Ints) -> Tensor:
        """Images × RGB × height × width, from 0 to 1."""
        return self.patches(numbers, np.zeros((len(numbers), 2), int), self.cache.shape)

    def patches(self, numbers: Ints, corners: Ints, shape: Shape) -> Tensor:
        """From each of these images, the part with this shape, and this left and top."""
        if self.held is None:
            pixels = self.send(self.cache.cut(numbers, corners, shape))
        else:
            rows = self.send(corners[:, 1, None, None] + np.arange(shape.height)[:, None])
            columns = self.send(corners[:, 0, None, None] + np.arange(shape.width))
            pixels = self.held[self.send(numbers[:, None, None]), rows, columns]
        return pixels.permute(0, 3, 1, 2) / 255

    def send(self, values: NDArray[np.number], dtype: torch.dtype | None = None) -> Tensor:
        return sent(values, self.device, dtype)

    def hold_if_room(self, runs: int, *, has_trained: bool = True) -> None:
        """Keep the pixels on a GPU, if each of its `runs` could.

        Until training has reserved what it needs, they may take only a little of what is spare.
        """
        share = 1 if has_trained else EARLY_SHARE
        if self.held is None and self.cache.pixels.nbytes <= share * spare_bytes(self.device, runs):
            with suppress(torch.OutOfMemoryError):  # another process was quicker
                self.held = torch.tensor(self.cache.pixels, device=self.device)


def sent(values: NDArray[np.number], device: torch.device, dtype: torch.dtype | None) -> Tensor:
    tensor = torch.as_tensor(values, dtype=dtype)
    # A copy from ordinary memory would wait for all the work queued before it.
    staged = tensor.pin_memory() if device.type == "cuda" else tensor
    return staged.to(device, non_blocking=True)


def spare_bytes(device: torch.device, runs: int) -> float:
    """For one of the runs on a GPU, within its share. Those on a CPU share one mapped file."""
    if device.type != "cuda":
        return 0
    free, total = torch.cuda.mem_get_info(device.index)
    unused_share = total / runs - torch.cuda.memory_reserved(device)
    return MAX_SHARE_OF_FREE_MEMORY * min(free / runs, unused_share)
