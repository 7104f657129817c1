"""A module for mine.yaml, written as for a fork of Ultralytics. It needs no decorator."""

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Conv


class GatedFusion(nn.Module):
    """Adds up several levels, with a share for each that depends on the place."""

    def __init__(self, c1: list[int], c2: int) -> None:
        super().__init__()
        self.views = nn.ModuleList(Conv(each, c2) for each in c1)
        self.gate = nn.Conv2d(sum(c1), len(c1), 1)

    def forward(self, maps: list[Tensor]) -> Tensor:
        shares = self.gate(torch.cat(maps, 1)).softmax(1)
        return sum(shares[:, n : n + 1] * view(maps[n]) for n, view in enumerate(self.views))
