"""What a detector family must give: a loss, a way to decode, and a way to fuse."""

from abc import ABC, abstractmethod
from typing import Any, Self

from torch import Tensor, nn


class FamilyHead(nn.Module, ABC):
    """The last layer of a graph, built as `Head(classes, channels of each level, *arguments)`.

    It keeps its own initial weights, and always works in 32 bits.
    """

    stride: Tensor  # of each level, set once it is built
    end2end = False  # whether it needs no NMS
    export = False
    max_det = 300
    # Of the recipe's learning rate, under AdamW and Muon. Those rates suit convolutions with norms.
    rate_share = 1.0

    @abstractmethod
    def loss(self, maps: list[Tensor], targets: Tensor) -> Tensor:
        """Summed over the images. `targets` are as in a `Batch`."""

    @abstractmethod
    def decode(self, maps: list[Tensor]) -> Tensor:
        """As Ultralytics has it: images × (x, y, width, height, each class's score) × boxes.

        With `end2end`, it is images × boxes × (left, top, right, bottom, confidence, label).
        """

    def fold(self) -> Self:
        """Fuse what only training needs. Ultralytics' `Conv` inside it fuses by itself."""
        return self

    def forward(self, maps: list[Tensor]) -> Any:
        if self.training:
            return maps
        return self.decode(maps) if self.export else (self.decode(maps), maps)

    def bias_init(self) -> None:
        """Ultralytics calls this on a head, once it has its strides."""

    def input_size(self, maps: list[Tensor]) -> tuple[int, int]:
        """Its height and width in pixels."""
        height, width = (int(side) * int(self.stride[0]) for side in maps[0].shape[2:])
        return height, width


def is_box(targets: Tensor) -> Tensor:
    """False for the rows that only pad a batch."""
    return (targets[..., 3:] > targets[..., 1:3]).all(-1)
