"""Try it: fmsd show yolo11n+weighted --plugin examples/fusion.py"""

import torch
from torch import Tensor, nn

from fmsd.nas.api import fusion


@fusion("weighted")
class WeightedConcat(nn.Module):
    """Learns how much each level counts, as BiFPN does."""

    def __init__(self, channels: list[int]) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.zeros(len(channels)))

    def forward(self, maps: list[Tensor]) -> Tensor:
        shares = len(maps) * self.weights.softmax(0)
        return torch.cat([shares[n] * each for n, each in enumerate(maps)], 1)
